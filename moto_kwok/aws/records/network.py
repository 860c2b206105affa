"""A region's own settings, and its VPCs, subnets and security groups."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from typing import Any

from moto.ec2.models import ec2_backends
from moto.ec2.models.security_groups import SecurityGroup, SecurityGroupRule
from moto.ec2.models.subnets import Subnet, SubnetCidrReservation
from moto.ec2.models.vpcs import VPC

from moto_kwok.aws.compat import private
from moto_kwok.aws.ec2.tags import set_tags, tags_of
from moto_kwok.aws.records.kind import Ec2Kind, Fields, Json, Kind, Records
from moto_kwok.errors import StateError

_REGION = Fields(
    EbsEncryptionByDefault="ebs_encryption_by_default",
    EbsDefaultKmsKeyId="default_kms_key_id",
    DeregisteredImageIds="deleted_amis",
)
_VPC = Fields(
    State="state",
    InstanceTenancy="instance_tenancy",
    EnableDnsSupport="enable_dns_support",
    EnableDnsHostnames="enable_dns_hostnames",
    EnableNetworkAddressUsageMetrics="enable_network_address_usage_metrics",
    ClassicLinkEnabled="classic_link_enabled",
    ClassicLinkDnsSupported="classic_link_dns_supported",
)
_SUBNET = Fields(
    State="state",
    DefaultForAz="default_for_az",
    MapPublicIpOnLaunch="map_public_ip_on_launch",
    AssignIpv6AddressOnCreation="assign_ipv6_address_on_creation",
    Ipv6Native="ipv6_native",
    PrivateDnsNameOptionsOnLaunch="private_dns_name_options_on_launch",
)
_RULE = Fields(
    SecurityGroupRuleId="id",
    IsEgress="is_egress",
    IpProtocol="ip_protocol",
    FromPort="from_port",
    ToPort="to_port",
    IpRange="ip_range",
    UserIdGroupPair="source_group",
    PrefixListId="prefix_list_id",
)
_IPV6_POOL = {"Ipv6Pool": "ipv6_pool", "NetworkBorderGroup": "ipv6_cidr_block_network_border_group"}


def require_unused(backend: Any) -> None:
    """Restoring replaces the default VPC, which would strand whatever was built on it."""
    if backend.reservations or backend.enis or any(not vpc.is_default for vpc in backend.vpcs.values()):
        raise StateError(
            f"moto already holds instances or VPCs of {backend.account_id} in {backend.region_name}; "
            "start moto-kwok before creating any, or reset moto first"
        )


class RegionKind(Kind):
    name, service, backends = "Region", "ec2", ec2_backends
    only_id = "ec2"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return {self.only_id: backend}

    def dump(self, backend: Any, resource: Any) -> Json:
        return {"DefaultVpcId": backend.default_vpc.id, **_REGION.dump(backend)}

    def load(self, backend: Any, records: Records) -> None:
        """The stored default VPC, if there still is one, takes the place of the one that moto just made."""
        record = records[self.only_id]
        for table in ("vpcs", "subnets", "groups", "route_tables", "network_acls"):
            getattr(backend, table).clear()
        backend.default_vpc.id = record["DefaultVpcId"]
        _REGION.load(backend, record)
        for image_id in backend.deleted_amis:
            backend.amis.pop(image_id, None)


class VpcKind(Ec2Kind):
    name, prefix = "Vpc", "vpc"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.vpcs)

    def dump(self, backend: Any, vpc: Any) -> Json:
        associations = [
            {
                "AssociationId": entry["association_id"],
                "CidrBlock": entry["cidr_block"],
                "State": entry["cidr_block_state"]["state"],
                **{name: entry[key] for name, key in _IPV6_POOL.items() if key in entry},
            }
            for entry in private.cidr_associations.of(vpc).values()
        ]
        identity = {"CidrBlock": vpc.cidr_block, "IsDefault": vpc.is_default}
        return {**identity, **_VPC.dump(vpc), "CidrBlockAssociations": associations}

    def load(self, backend: Any, records: Records) -> None:
        for vpc_id, record in records.items():
            vpc = backend.vpcs[vpc_id] = VPC(backend, vpc_id, record["CidrBlock"], record["IsDefault"])
            _VPC.load(vpc, record)
            private.cidr_associations.set(
                vpc,
                {
                    entry["AssociationId"]: {
                        "association_id": entry["AssociationId"],
                        "cidr_block": entry["CidrBlock"],
                        "cidr_block_state": {"state": entry["State"], "StatusMessage": None},
                        **{key: entry[name] for name, key in _IPV6_POOL.items() if name in entry},
                    }
                    for entry in record["CidrBlockAssociations"]
                },
            )
            if vpc_id == backend.default_vpc.id:
                backend.default_vpc = vpc


class SubnetKind(Ec2Kind):
    name, prefix = "Subnet", "subnet"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return _flattened(backend.subnets)

    def dump(self, backend: Any, subnet: Any) -> Json:
        ipv6 = [
            {"AssociationId": key, "Ipv6CidrBlock": entry["ipv6CidrBlock"], **entry["ipv6CidrBlockState"]}
            for key, entry in subnet.ipv6_cidr_block_associations.items()
        ]
        reserved = [
            {
                "SubnetCidrReservationId": entry.id,
                "Cidr": str(entry.cidr),
                "ReservationType": entry.reservation_type,
                "TagSpecifications": entry.tag_specifications,
            }
            for entry in private.cidr_reservations.of(subnet)
        ]
        return {
            **refer_to_subnet(subnet),
            **_SUBNET.dump(subnet),
            "Ipv6CidrBlockAssociations": ipv6,
            "CidrReservations": reserved,
        }

    def load(self, backend: Any, records: Records) -> None:
        for subnet_id, record in records.items():
            subnet = backend.subnets[record["AvailabilityZone"]][subnet_id] = _new_subnet(backend, record)
            _SUBNET.load(subnet, record)
            subnet.ipv6_cidr_block_associations = {
                entry["AssociationId"]: {
                    "associationId": entry["AssociationId"],
                    "ipv6CidrBlock": entry["Ipv6CidrBlock"],
                    "ipv6CidrBlockState": {"State": entry["State"]},
                }
                for entry in record["Ipv6CidrBlockAssociations"]
            }
            private.cidr_reservations.set(
                subnet,
                [
                    SubnetCidrReservation(
                        backend,
                        subnet_id,
                        ipaddress.ip_network(entry["Cidr"]),
                        entry["ReservationType"],
                        backend.account_id,
                        entry["TagSpecifications"],
                        entry["SubnetCidrReservationId"],
                    )
                    for entry in record["CidrReservations"]
                ],
            )
            for reservation in private.cidr_reservations.of(subnet):
                private.reserved_addresses.of(subnet).update(reservation.cidr)
                if reservation.reservation_type == "prefix":
                    private.address_count.set(
                        subnet, private.address_count.of(subnet) - reservation.cidr.num_addresses
                    )


class SecurityGroupKind(Ec2Kind):
    name, prefix = "SecurityGroup", "sg"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return _flattened(backend.groups)

    def dump(self, backend: Any, group: Any) -> Json:
        def rules(listed: list[Any]) -> list[Json]:
            return [{**_RULE.dump(rule), "Tags": tags_of(backend.scope, rule.id)} for rule in listed]

        return {
            "GroupName": group.name,
            "Description": group.description,
            "VpcId": group.vpc_id,
            "IsDefault": group.is_default,
            "IngressRules": rules(group.ingress_rules),
            "EgressRules": rules(group.egress_rules),
        }

    def load(self, backend: Any, records: Records) -> None:
        for group_id, record in records.items():
            name, description, vpc_id = record["GroupName"], record["Description"], record["VpcId"]
            group = SecurityGroup(
                backend, group_id, name, description, vpc_id, is_default=record["IsDefault"]
            )
            group.ingress_rules = [_new_rule(backend, group_id, rule) for rule in record["IngressRules"]]
            group.egress_rules = [_new_rule(backend, group_id, rule) for rule in record["EgressRules"]]
            backend.groups[vpc_id][group_id] = group


# moto lets a subnet or a group be deleted while in use, so a reference holds enough to stand in for it.


def refer_to_subnet(subnet: Any) -> Json:
    return {
        "SubnetId": subnet.id,
        "VpcId": subnet.vpc_id,
        "CidrBlock": subnet.cidr_block or str(subnet.cidr),
        "AvailabilityZone": subnet.availability_zone,
    }


def referred_subnet(backend: Any, reference: Json) -> Any:
    in_zone = backend.subnets.get(reference["AvailabilityZone"], {})
    return in_zone.get(reference["SubnetId"]) or _new_subnet(backend, reference)


def refer_to_groups(groups: list[Any]) -> dict[str, str]:
    return {group.id: group.name for group in groups if group}


def referred_groups(backend: Any, names: Mapping[str, str]) -> list[Any]:
    return [
        backend.get_security_group_from_id(group_id) or SecurityGroup(backend, group_id, name, name)
        for group_id, name in names.items()
    ]


def _new_subnet(backend: Any, record: Json) -> Any:
    name, block = record["AvailabilityZone"], record["CidrBlock"]
    zone = next(zone for zones in backend.zones.values() for zone in zones if zone.name == name)
    ipv4: Any = None if ":" in block else block
    ipv6 = None if ipv4 else block
    return Subnet(backend, record["SubnetId"], record["VpcId"], ipv4, ipv6, zone, False, False)


def _new_rule(backend: Any, group_id: str, record: Json) -> Any:
    rule = SecurityGroupRule(backend, "-1", group_id, None, None, None)
    _RULE.load(rule, record)
    set_tags(backend.scope, rule.id, record["Tags"])
    return rule


def _flattened(tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {key: value for table in list(tables.values()) for key, value in list(table.items())}


KINDS = (RegionKind(), VpcKind(), SubnetKind(), SecurityGroupKind())
