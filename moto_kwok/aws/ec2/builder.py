"""Turn a checked blueprint into moto's objects, for the launch path and for restore."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from moto.ec2.models.elastic_block_store import Volume
from moto.ec2.models.iam_instance_profile import IamInstanceProfileAssociation

from moto_kwok.aws import catalog
from moto_kwok.aws.ec2 import addresses
from moto_kwok.aws.ec2.blueprint import Blueprint, fixed_addresses
from moto_kwok.aws.ec2.instance import Instance, Simulated
from moto_kwok.aws.ec2.launch_data import Data, is_true
from moto_kwok.aws.wire import ids

if TYPE_CHECKING:
    from moto_kwok.aws.region import Region

_GP3_IOPS = 3000
_SLOTS_PER_CARD = 100
_OPEN = {"CapacityReservationPreference": "open"}


def new_instance(sim: Simulated, data: Data, image_id: str, groups: list[Any]) -> Instance:
    """An instance with no interface or volume yet, and in no registry."""
    region, placement = sim.region, data.get("Placement") or {}
    instance = Instance(
        region.backend,
        image_id,
        data.get("UserData"),
        list(groups),
        instance_type=sim.pool.instance_type,
        region_name=region.name,
        placement=sim.pool.zone,
        placement_hostid=placement.get("HostId"),
        key_name=data.get("KeyName"),
        ebs_optimized=is_true(data.get("EbsOptimized")),
        monitoring_state="enabled" if is_true((data.get("Monitoring") or {}).get("Enabled")) else "disabled",
        disable_api_termination=is_true(data.get("DisableApiTermination")),
        disable_api_stop=is_true(data.get("DisableApiStop")),
        instance_initiated_shutdown_behavior=data.get("InstanceInitiatedShutdownBehavior"),
        hibernation_options=data.get("HibernationOptions") or None,
        metadata_options=data.get("MetadataOptions"),
        client_token=data.get("ClientToken"),
    )
    instance.sim = sim
    instance.launch_time = region.cloud.clock.timestamp()
    instance.capacity_reservation_specification = (
        dict(data.get("CapacityReservationSpecification") or {}) or _OPEN
    )
    instance.enclave_options = data.get("EnclaveOptions")
    instance.maintenance_options = data.get("MaintenanceOptions")
    instance.private_dns_name_options = data.get("PrivateDnsNameOptions")
    instance.cpu_options = data.get("CpuOptions")
    if image_id not in region.backend.amis:
        instance.architecture = catalog.instance_type(sim.pool.instance_type).architecture
    instance.placement.tenancy = placement.get("Tenancy") or "default"
    instance.placement.availability_zone_id = catalog.ZONE_IDS.get(sim.pool.zone)  # type: ignore[attr-defined]
    return instance


def enrol(instance: Instance) -> None:
    sim = instance.sim
    sim.region.backend.reservations[sim.reservation.id] = sim.reservation
    sim.reservation.instances.append(instance)
    sim.region.instances.add(instance)
    sim.region.cloud.instances[instance.id] = instance


def equip(instance: Instance, blueprint: Blueprint, subnet: Any) -> None:
    region = instance.sim.region
    instance._subnet_id = subnet.id
    if (
        not instance.private_dns_name_options
        and subnet.private_dns_name_options_on_launch["HostnameType"] != "ip-name"
    ):
        instance.private_dns_name_options = dict(subnet.private_dns_name_options_on_launch)
    instance.root_device_name = blueprint.root_device
    instance.sim.default_root = blueprint.default_root
    set_tags(region, instance.id, blueprint.tags.get("instance"))
    for specification in blueprint.interfaces:
        _attach_interface(instance, specification, blueprint, subnet)
    instance.associate_public_ip = bool(instance.public_ip)
    for disk in blueprint.disks:
        volume = attach_disk(instance, ids.resource_id("vol"), disk)
        set_tags(region, volume.id, blueprint.tags.get("volume"))
    if blueprint.profile:
        attach_profile(instance, ids.resource_id("iip-assoc"), blueprint.profile)
    if blueprint.placement_group:
        blueprint.placement_group.place(instance, blueprint.data["Placement"].get("PartitionNumber"))


def set_tags(region: Region, resource_id: str, tags: Mapping[str, str] | None) -> None:
    if tags:
        region.backend.tags[resource_id] = dict(tags)


def attach_disk(instance: Instance, volume_id: str, disk: Data) -> Any:
    backend = instance.ec2_backend
    if disk["Encrypted"] and not disk.get("KmsKeyId") and not backend.default_kms_key_id:
        backend._create_default_encryption_key()
    volume = backend.volumes[volume_id] = Volume(
        backend,
        volume_id,
        disk["VolumeSize"],
        backend.get_zone_by_name(instance.sim.pool.zone),
        snapshot_id=disk.get("SnapshotId"),
        encrypted=disk["Encrypted"],
        kms_key_id=disk.get("KmsKeyId") or (backend.default_kms_key_id if disk["Encrypted"] else None),
        volume_type=disk.get("VolumeType"),
        iops=disk.get("Iops") or (_GP3_IOPS if disk.get("VolumeType") == "gp3" else None),
        throughput=disk.get("Throughput"),
    )
    backend.attach_volume(volume_id, instance.id, disk["DeviceName"], disk["DeleteOnTermination"])
    return volume


def attach_profile(instance: Instance, association_id: str, profile: Any) -> None:
    backend = instance.ec2_backend
    association = IamInstanceProfileAssociation(backend, association_id, instance, profile)
    backend.iam_instance_profile_associations[instance.id] = association


def plug_in(instance: Instance, interface: Any, card: int, device: int) -> None:
    """moto keys interfaces by device index alone, which repeats from one network card to the next."""
    instance.attach_eni(interface, device + _SLOTS_PER_CARD * card)
    interface.device_index = device


def describe_attachment(stock: Callable[..., None], attachment: Any, interface: Any) -> None:
    """moto reports card 0 for every interface."""
    stock(attachment, interface)
    for slot, attached in interface.instance.nics.items():
        if attached is interface:
            attachment.network_card_index = int(slot) // _SLOTS_PER_CARD


def _attach_interface(instance: Instance, specification: Data, blueprint: Blueprint, subnet: Any) -> None:
    region = instance.sim.region
    backend = region.backend
    card, device = int(specification.get("NetworkCardIndex", 0)), int(specification.get("DeviceIndex", 0))
    if interface_id := specification.get("NetworkInterfaceId"):
        interface = backend.get_network_interface(interface_id)
        interface.public_ip_auto_assign = False
        plug_in(instance, interface, card, device)
        return
    subnet = backend.get_subnet(specification["SubnetId"]) if specification.get("SubnetId") else subnet
    fixed = fixed_addresses(specification)
    for address in fixed:  # again, since an earlier interface of this request may have taken it
        addresses.check(subnet, address, in_range=False)
    public = specification.get("AssociatePublicIpAddress")
    if public is None:
        public = len(blueprint.interfaces) == 1 and subnet.map_public_ip_on_launch
    delete = specification.get("DeleteOnTermination")
    own_groups = specification.get("Groups") if (card, device) != (0, 0) else None
    interface = backend.create_network_interface(
        subnet,
        fixed[0] if fixed else None,
        [{"Primary": address == fixed[0], "PrivateIpAddress": address} for address in fixed],
        group_ids=own_groups or [group.id for group in blueprint.groups],
        description=specification.get("Description"),
        delete_on_termination=delete is None or is_true(delete),
        public_ip_auto_assign=is_true(public),
        secondary_ips_count=specification.get("SecondaryPrivateIpAddressCount"),
        ipv6_addresses=[entry["Ipv6Address"] for entry in specification.get("Ipv6Addresses") or ()],
        ipv6_address_count=int(
            specification.get("Ipv6AddressCount") or subnet.assign_ipv6_address_on_creation
        ),
    )
    interface.interface_type = specification.get("InterfaceType") or "interface"
    instance.sim.efa_only_on_first_card += card == 0 and interface.interface_type == "efa-only"
    set_tags(region, interface.id, blueprint.tags.get("network-interface"))
    plug_in(instance, interface, card, device)
