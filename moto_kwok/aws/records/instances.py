"""Instances and their spot requests. What a launch gives all its instances alike is stored once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.ec2.models import EC2Backend
from moto.ec2.models import instances as stock
from moto.iam.models import InstanceProfile, iam_backends

from moto_kwok.aws.compat import private
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2 import builder, capacity, lifecycle
from moto_kwok.aws.ec2.index import InstanceIndex
from moto_kwok.aws.ec2.instance import ENDING, Instance, Simulated
from moto_kwok.aws.ec2.spot_requests import SpotInstanceRequest
from moto_kwok.aws.records import attachments, network
from moto_kwok.aws.records.capacity import dump_token, load_token
from moto_kwok.aws.records.kind import Ec2Kind, Fields, Json, Records, dump_user_data, load_user_data, moment
from moto_kwok.market.pool import Pool

_SETTINGS = Fields(
    ImageId="image_id",
    InstanceType="instance_type",
    InstanceLifecycle="lifecycle",
    SubnetId=private.subnet_id.name,
    KeyName="key_name",
    Architecture="architecture",
    Platform="platform",
    VirtualizationType="virtualization_type",
    KernelId="kernel_id",
    Kernel="kernel",
    Ramdisk="ramdisk",
    RootDeviceName="root_device_name",
    SriovNetSupport="sriov_net_support",
    EbsOptimized="ebs_optimized",
    Monitoring="monitoring_state",
    SourceDestCheck="source_dest_check",
    AssociatePublicIpAddress="associate_public_ip",
    DisableApiTermination="disable_api_termination",
    DisableApiStop="disable_api_stop",
    InstanceInitiatedShutdownBehavior="instance_initiated_shutdown_behavior",
    HibernationOptions="hibernation_options",
    CpuOptions="cpu_options",
    EnclaveOptions="enclave_options",
    MaintenanceOptions="maintenance_options",
    PrivateDnsNameOptions="private_dns_name_options",
    CapacityReservationSpecification="capacity_reservation_specification",
    CapacityReservationId="capacity_reservation_id",
    Tenancy="placement.tenancy",
    HostId="placement.host_id",
    HttpTokens="metadata_options.http_tokens",
    HttpPutResponseHopLimit="metadata_options.http_put_response_hop_limit",
    HttpEndpoint="metadata_options.http_endpoint",
    HttpProtocolIpv6="metadata_options.http_protocol_ipv6",
    InstanceMetadataTags="metadata_options.instance_metadata_tags",
    HourlyPrice="sim.price",
    WeightedCapacity="sim.weight",
    HasDefaultRoot="sim.default_root",
    EfaOnlyOnFirstCard="sim.efa_only_on_first_card",
)
_STATUS = Fields(
    State="instance_state.name",
    StateCode="instance_state.code",
    StateTransitionReason=private.transition_reason.name,
    StateReasonCode="state_reason.code",
    StateReasonMessage="state_reason.message",
    Boot="sim.boot",
    Registered="sim.registered",
    StartupFinished="sim.startup_finished",
    RebalanceRecommended="sim.at_risk",
    Warned="sim.warned",
    HoldsCapacity="sim.holds_capacity",
    ImpairedSince=("sim.impaired", lambda checks: {check: moment(since) for check, since in checks.items()}),
    Events=("sim.scheduled_events", lambda events: tuple(map(_scheduled_event, events))),
)
_OWN = Fields(
    Serial="sim.serial",
    LaunchTime=("launch_time", moment),
    AmiLaunchIndex="ami_launch_index",
    ClientToken="client_token",
    FleetId="sim.fleet_id",
    SpotInstanceRequestId="spot_instance_request_id",
)
_PLACEMENT = Fields(GroupName="group_name", GroupId="group_id", PartitionNumber="partition_number")
_SPOT_REQUEST = Fields(
    State="state",
    StatusCode=private.status_code.name,
    StatusMessage="status_message",
    SpotPrice="price",
    Type="type",
    ValidFrom=("valid_from", moment),
    ValidUntil=("valid_until", moment),
    LaunchGroup="launch_group",
    AvailabilityZoneGroup="availability_zone_group",
    InstanceInterruptionBehavior="instance_interruption_behaviour",
    InstanceType="launch_specification.instance_type",
    AvailabilityZone="launch_specification.availability_zone",
    SubnetId="launch_specification.subnet_id",
    KernelId="launch_specification.kernel_id",
    RamdiskId="launch_specification.ramdisk_id",
    Monitoring="launch_specification.monitored",
)


class InstanceKind(Ec2Kind):
    name, prefix, is_numerous = "Instance", "i", True
    shared = ("Settings", "Status", "UserData", "Tags")

    def resources(self, backend: Any) -> Mapping[str, Any]:
        scope: Scope = backend.scope
        return scope[InstanceIndex].by_id

    def suspects(self, backend: Any, action: str) -> list[str]:
        """These actions name only the association."""
        is_indirect = action in ("DisassociateIamInstanceProfile", "ReplaceIamInstanceProfileAssociation")
        return list(self.resources(backend)) if is_indirect else []

    def parts(self, instance: Instance) -> tuple[str, ...]:
        parts = [interface.id for interface in instance.nics.values()]
        parts += [block.volume_id for block in instance.block_device_mapping.values()]
        return (*parts, request_id) if (request_id := instance.spot_instance_request_id) else tuple(parts)

    def dump(self, backend: Any, instance: Instance) -> Json:
        sim = instance.sim
        record, settings = _OWN.dump(instance), _SETTINGS.dump(instance)
        settings["Pool"] = sim.pool
        settings["SecurityGroups"] = network.refer_to_groups(instance.security_groups)
        if instance.placement.group_name:
            settings["Placement"] = _PLACEMENT.dump(instance.placement)
        if association := backend.iam_instance_profile_associations.get(instance.id):
            record["IamInstanceProfileAssociationId"] = association.association_id
            settings["IamInstanceProfile"] = _refer_to_profile(association.iam_instance_profile)
            settings["ShownProfileArn"] = (instance.iam_instance_profile or {}).get("Arn")
        if due := sim.scope.timers.pending(instance):
            record["Due"] = due
        if instance.state == "terminated" and 0 in instance.nics:
            record["LastInterface"] = attachments.dump_released(instance.nics[0])
        record["ReservationId"] = sim.reservation.id
        record["Settings"], record["Status"] = settings, _STATUS.dump(instance)
        record["UserData"] = dump_user_data(instance.user_data)
        record.update(dump_token(sim.scope, sim.reservation.id))
        return record

    def load(self, backend: Any, records: Records) -> None:
        for instance_id in sorted(records, key=lambda instance_id: records[instance_id]["Serial"]):
            instance = _new_instance(backend.scope, instance_id, records[instance_id])
            sim = instance.sim
            if sim.holds_capacity:
                capacity.hold(instance)
            if (fleet := backend.fleets.get(sim.fleet_id)) and instance.state not in ENDING:
                fleet.members[instance_id] = instance
            for step, deadline in records[instance_id].get("Due", {}).items():
                lifecycle.schedule(instance, step, deadline)


class SpotRequestKind(Ec2Kind):
    name, prefix, is_numerous = "SpotInstanceRequest", "sir", True
    shared = ("Settings", "Tags")

    def resources(self, backend: Any) -> Mapping[str, Any]:
        requests: Mapping[str, Any] = backend.spot_instance_requests
        return requests

    def dump(self, backend: Any, request: Any) -> Json:
        settings = _SPOT_REQUEST.dump(request)
        settings["SecurityGroups"] = network.refer_to_groups(request.launch_specification.groups)
        settings["LaunchedAvailabilityZone"] = getattr(request, "launched_availability_zone", None)
        return {"InstanceId": request.instance.id, "CreateTime": request.create_time, "Settings": settings}

    def load(self, backend: Any, records: Records) -> None:
        for request_id, record in records.items():
            if instance := backend.get_instance_by_id(record["InstanceId"]):
                settings = record["Settings"]
                request = SpotInstanceRequest(instance, request_id, settings["Type"])
                _SPOT_REQUEST.load(request, settings)
                request.created = moment(record["CreateTime"])
                request.launched_availability_zone = settings["LaunchedAvailabilityZone"]
                groups = network.referred_groups(backend, settings["SecurityGroups"])
                request.launch_specification.groups = groups
                backend.spot_instance_requests[request_id] = request


def _new_instance(scope: Scope, instance_id: str, record: Json) -> Instance:
    backend, settings, reservation_id = scope[EC2Backend], record["Settings"], record["ReservationId"]
    reservation = backend.reservations.get(reservation_id)
    reservation = reservation or stock.Reservation(reservation_id, scope.account)  # type: ignore[attr-defined,unused-ignore]
    sim = Simulated(scope, reservation, Pool(*settings["Pool"]), settings["HourlyPrice"])
    groups = network.referred_groups(backend, settings["SecurityGroups"])
    instance = builder.new_instance(sim, {}, settings["ImageId"], groups)
    instance.id, instance.user_data = instance_id, load_user_data(record["UserData"])
    _OWN.load(instance, record)
    _SETTINGS.load(instance, settings)
    _STATUS.load(instance, record["Status"])
    _PLACEMENT.load(instance.placement, settings.get("Placement", {}))
    builder.register(instance)
    load_token(scope, reservation_id, record)
    if association_id := record.get("IamInstanceProfileAssociationId"):
        builder.attach_profile(
            instance, association_id, _referred_profile(scope, settings["IamInstanceProfile"])
        )
        instance.iam_instance_profile = {"Arn": settings["ShownProfileArn"], "Id": association_id}
    if "LastInterface" in record:
        instance.nics[0] = attachments.load_released(backend, record["LastInterface"])
    return instance


def _refer_to_profile(profile: Any) -> Json:
    return {"Id": profile.id, "Name": profile.name, "Path": profile.path}


def _referred_profile(scope: Scope, reference: Json) -> Any:
    """IAM lets a profile be deleted while an instance has it."""
    profile = iam_backends[scope.account][scope.partition].instance_profiles.get(reference["Name"])
    if profile and profile.id == reference["Id"]:
        return profile
    return InstanceProfile(
        scope.account, scope.region, reference["Id"], reference["Name"], reference["Path"], []
    )


def _scheduled_event(stored: Json) -> Json:
    return {**stored, "NotBefore": moment(stored["NotBefore"])}


KINDS = (InstanceKind(), SpotRequestKind())
