"""Network ACLs, internet gateways, route tables and Elastic IPs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.ec2.models.elastic_ip_addresses import ElasticAddress
from moto.ec2.models.internet_gateways import InternetGateway
from moto.ec2.models.network_acls import NetworkAcl, NetworkAclAssociation, NetworkAclEntry
from moto.ec2.models.route_tables import Route, RouteTable

from moto_kwok.aws.compat import private
from moto_kwok.aws.records.kind import Ec2Kind, Fields, Json, Records

_ENTRY_FIELDS = {
    "RuleNumber": "rule_number",
    "Protocol": "protocol",
    "RuleAction": "rule_action",
    "Egress": "egress",
    "CidrBlock": "cidr_block",
    "Ipv6CidrBlock": "ipv6_cidr_block",
    "IcmpCode": "icmp_code",
    "IcmpType": "icmp_type",
    "FromPort": "port_range_from",
    "ToPort": "port_range_to",
}
_ENTRY = Fields(**_ENTRY_FIELDS)


class NetworkAclKind(Ec2Kind):
    name, prefix = "NetworkAcl", "acl"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.network_acls)

    def dump(self, backend: Any, acl: Any) -> Json:
        return {
            "VpcId": acl.vpc_id,
            "IsDefault": acl.default,
            "Entries": [_ENTRY.dump(entry) for entry in acl.network_acl_entries],
            "Associations": {
                key: association.subnet_id for key, association in private.acl_associations.of(acl).items()
            },
        }

    def load(self, backend: Any, records: Records) -> None:
        for acl_id, record in records.items():
            acl = NetworkAcl(backend, acl_id, record["VpcId"], record["IsDefault"])
            acl.network_acl_entries = [
                NetworkAclEntry(backend, acl_id, **{key: entry[name] for name, key in _ENTRY_FIELDS.items()})
                for entry in record["Entries"]
            ]
            for key, subnet_id in record["Associations"].items():
                private.acl_associations.of(acl)[key] = NetworkAclAssociation(backend, key, subnet_id, acl_id)
            backend.network_acls[acl_id] = acl


class InternetGatewayKind(Ec2Kind):
    name, prefix = "InternetGateway", "igw"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.internet_gateways)

    def dump(self, backend: Any, gateway: Any) -> Json:
        return {"VpcId": _id_of(gateway.vpc)}

    def load(self, backend: Any, records: Records) -> None:
        for gateway_id, record in records.items():
            gateway = backend.internet_gateways[gateway_id] = InternetGateway(backend)
            gateway.id, gateway.vpc = gateway_id, backend.vpcs.get(record["VpcId"])


class RouteTableKind(Ec2Kind):
    name, prefix = "RouteTable", "rtb"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.route_tables)

    def dump(self, backend: Any, table: Any) -> Json:
        routes = [
            {
                "DestinationCidrBlock": route.destination_cidr_block,
                "DestinationIpv6CidrBlock": route.destination_ipv6_cidr_block,
                "GatewayId": "local" if route.local else _id_of(route.gateway),
                "InstanceId": _id_of(route.instance),
                "NetworkInterfaceId": _id_of(route.interface),
            }
            for route in private.routes.of(table).values()
            if not route.destination_prefix_list
        ]
        return {
            "VpcId": table.vpc_id,
            "MainAssociationId": table.main_association_id,
            "Associations": private.subnet_associations.of(table),
            "Routes": routes,
        }

    def load(self, backend: Any, records: Records) -> None:
        for table_id, record in records.items():
            table = backend.route_tables[table_id] = RouteTable(backend, table_id, record["VpcId"])
            table.main_association_id = record["MainAssociationId"]
            private.subnet_associations.set(table, record["Associations"])
            for entry in record["Routes"]:
                target = {
                    "local": entry["GatewayId"] == "local",
                    "gateway": backend.internet_gateways.get(entry["GatewayId"]),
                    "instance": backend.get_instance_by_id(entry["InstanceId"]),
                    "interface": backend.enis.get(entry["NetworkInterfaceId"]),
                }
                if any(target.values()):  # other targets are not stored
                    blocks = entry["DestinationCidrBlock"], entry["DestinationIpv6CidrBlock"]
                    route = Route(table, *blocks, **target)
                    private.routes.of(table)[route.id] = route


class AddressKind(Ec2Kind):
    name, prefix = "Address", "eipalloc"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return {address.allocation_id or address.public_ip: address for address in list(backend.addresses)}

    def dump(self, backend: Any, address: Any) -> Json:
        return {
            "PublicIp": address.public_ip,
            "Domain": address.domain,
            "AllocationId": address.allocation_id,
            "AssociationId": address.association_id,
            "InstanceId": _id_of(address.instance),
            "NetworkInterfaceId": _id_of(address.eni),
        }

    def parts(self, address: Any) -> tuple[str, ...]:
        return (address.eni.id,) if address.eni else ()

    def load(self, backend: Any, records: Records) -> None:
        for record in records.values():
            address = ElasticAddress(backend, record["Domain"], record["PublicIp"])
            address.id = address.allocation_id = record["AllocationId"]
            # Termination ends an association without touching this record, so the interface decides.
            interface = backend.enis.get(record["NetworkInterfaceId"])
            if interface and interface.public_ip == address.public_ip:
                address.eni, address.association_id = interface, record["AssociationId"]
                address.instance = backend.get_instance_by_id(record["InstanceId"])
            backend.addresses.append(address)


def _id_of(resource: Any) -> str | None:
    return resource.id if resource else None


KINDS = (NetworkAclKind(), InternetGatewayKind(), RouteTableKind(), AddressKind())
