"""Network interfaces and volumes. Each holds its own attachment to an instance."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from moto.ec2.models.elastic_block_store import Volume
from moto.ec2.models.elastic_network_interfaces import NetworkInterface

from moto_kwok.aws.compat import private
from moto_kwok.aws.ec2 import addresses
from moto_kwok.aws.ec2.addresses import Addresses
from moto_kwok.aws.records import network
from moto_kwok.aws.records.kind import Ec2Kind, Fields, Json, Records, moment

_INTERFACE = Fields(
    PrivateIpAddresses="private_ip_addresses",
    PrivateIpAddress="private_ip_address",
    Ipv6Addresses="ipv6_addresses",
    PublicIp="public_ip",
    MacAddress="mac_address",
    AttachmentId="attachment_id",
    AttachTime=("attach_time", moment),
)
_INTERFACE_SETTINGS = Fields(
    Status="status",
    Description="description",
    InterfaceType="interface_type",
    DeviceIndex="device_index",
    DeleteOnTermination="delete_on_termination",
    SourceDestCheck="source_dest_check",
    AssociatePublicIpAddress="public_ip_auto_assign",
    RequesterManaged="requester_managed",
)
_VOLUME_SETTINGS = Fields(
    Size="size",
    VolumeType="volume_type",
    SnapshotId="snapshot_id",
    Encrypted="encrypted",
    KmsKeyId="kms_key_id",
    Iops="iops",
    Throughput="throughput",
    MultiAttachEnabled="multi_attach_enabled",
)

# What moto's constructor asks of a backend. The real one would raise if the VPC has been deleted.
_NO_BACKEND: Any = SimpleNamespace(
    get_vpc=lambda vpc_id: SimpleNamespace(id=vpc_id, enable_dns_hostnames=False),
    get_default_security_group=lambda vpc_id: None,
)


class InterfaceKind(Ec2Kind):
    name, prefix, is_numerous = "NetworkInterface", "eni", True
    shared = ("Settings", "Tags")

    def resources(self, backend: Any) -> Mapping[str, Any]:
        interfaces: Mapping[str, Any] = backend.enis
        return interfaces

    def suspects(self, backend: Any, action: str) -> list[str]:
        """Detaching names only the attachment."""
        if action != "DetachNetworkInterface":
            return []
        return [key for key, interface in backend.enis.items() if interface.instance is None]

    def dump(self, backend: Any, interface: Any) -> Json:
        record, settings = _INTERFACE.dump(interface), _INTERFACE_SETTINGS.dump(interface)
        settings["Subnet"] = network.refer_to_subnet(interface.subnet)
        settings["Groups"] = network.refer_to_groups(private.security_groups.of(interface))
        if name := getattr(interface, "private_dns_name", None):
            record["PrivateDnsName"] = name
        if instance := interface.instance:
            record["InstanceId"] = instance.id
            settings["Slots"] = [slot for slot, plugged in instance.nics.items() if plugged is interface]
        record["Settings"] = settings
        return record

    def load(self, backend: Any, records: Records) -> None:
        for interface_id, record in records.items():
            settings = record["Settings"]
            interface = _new_interface(backend, settings["Subnet"], record["PrivateIpAddress"])
            interface.id, interface.private_dns_name = interface_id, record.get("PrivateDnsName")
            _INTERFACE.load(interface, record)
            _INTERFACE_SETTINGS.load(interface, settings)
            private.security_groups.set(interface, network.referred_groups(backend, settings["Groups"]))
            backend.enis[interface_id] = interface
            addresses.mark_interface(interface)
            if instance := backend.get_instance_by_id(record.get("InstanceId")):
                interface.instance = instance
                own = {group.id: group for group in instance.security_groups}  # stand-ins too, not twins
                private.security_groups.set(
                    interface, [own.get(group.id, group) for group in private.security_groups.of(interface)]
                )
                instance.nics.update(dict.fromkeys(settings["Slots"], interface))
                _sort_by_attach_time(instance.nics)
            else:
                interface.attachment_id, interface.attach_time, interface.status = None, None, "available"


class VolumeKind(Ec2Kind):
    name, prefix, is_numerous = "Volume", "vol", True
    shared = ("Settings", "Tags")

    def resources(self, backend: Any) -> Mapping[str, Any]:
        volumes: Mapping[str, Any] = backend.volumes
        return volumes

    def dump(self, backend: Any, volume: Any) -> Json:
        settings = _VOLUME_SETTINGS.dump(volume)
        settings["AvailabilityZone"] = volume.zone and volume.zone.name
        record = {"CreateTime": volume.create_time, "Settings": settings}
        if attachment := volume.attachment:
            record["InstanceId"], record["AttachTime"] = attachment.instance.id, attachment.attach_time
            settings["Device"] = attachment.device
            block = attachment.instance.block_device_mapping.get(attachment.device)
            if block and block.volume_id == volume.id:  # moto lets a second volume take the device
                settings["DeleteOnTermination"] = block.delete_on_termination
                record["MappedTime"] = block.attach_time
        return record

    def load(self, backend: Any, records: Records) -> None:
        zones = {zone.name: zone for zone in backend.describe_availability_zones()}
        for volume_id, record in records.items():
            settings = record["Settings"]
            zone: Any = zones.get(settings["AvailabilityZone"])
            volume = backend.volumes[volume_id] = Volume(backend, volume_id, settings["Size"], zone)
            _VOLUME_SETTINGS.load(volume, settings)
            volume.create_time = moment(record["CreateTime"])
            if instance := backend.get_instance_by_id(record.get("InstanceId")):
                _attach_volume(backend, volume_id, instance, record)


def dump_released(interface: Any) -> Json:
    """moto goes on reading a terminated instance's primary interface."""
    return {
        "Subnet": network.refer_to_subnet(interface.subnet),
        "PrivateIpAddress": interface.private_ip_address,
        "PublicIp": interface.public_ip,
    }


def load_released(backend: Any, record: Json) -> Any:
    interface = _new_interface(backend, record["Subnet"], record["PrivateIpAddress"])
    interface.public_ip = record["PublicIp"]
    return interface


def _new_interface(backend: Any, subnet: Json, address: str) -> Any:
    interface = NetworkInterface(_NO_BACKEND, network.referred_subnet(backend, subnet), address)
    interface.ec2_backend = backend
    with suppress(ValueError):  # moto takes any text for an address
        backend.scope[Addresses].resume_after(interface.subnet, address)
    return interface


def _attach_volume(backend: Any, volume_id: str, instance: Any, record: Json) -> None:
    settings, mapping = record["Settings"], instance.block_device_mapping
    device = settings["Device"]
    displaced = mapping.get(device)
    attachment = backend.attach_volume(volume_id, instance.id, device, settings.get("DeleteOnTermination"))
    attachment.attach_time = moment(record["AttachTime"])
    if "MappedTime" in record:
        mapping[device].attach_time = moment(record["MappedTime"])
        _sort_by_attach_time(mapping)
    elif displaced:
        mapping[device] = displaced
    else:
        del mapping[device]


def _sort_by_attach_time(attached: dict[Any, Any]) -> None:
    """Records come in the order of creation."""
    if len(attached) > 1:
        for key in sorted(attached, key=lambda key: attached[key].attach_time):
            attached[key] = attached.pop(key)


KINDS = (InterfaceKind(), VolumeKind())
