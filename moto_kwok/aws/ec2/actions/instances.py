"""Launch, list, tag and terminate instances."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from moto.ec2.exceptions import InvalidParameterCombination, InvalidRequest, MissingParameterError
from moto.ec2.utils import parse_user_data

from moto_kwok.aws.ec2 import filters, instance_filters, tokens
from moto_kwok.aws.ec2.actions import stop_if_dry_run
from moto_kwok.aws.ec2.blueprint import check_user_data
from moto_kwok.aws.ec2.instance import Instance
from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.aws.ec2.launcher import Origin
from moto_kwok.aws.ec2.run_request import RunRequest
from moto_kwok.aws.errors import invalid_value
from moto_kwok.aws.region import Region

_NOT_LAUNCH_DATA = ("DryRun", "MinCount", "MaxCount", "LaunchTemplate")


def run_instances(region: Region, params: Data) -> object:
    least, most = params["MinCount"], params["MaxCount"]
    if not 1 <= least <= most:
        raise invalid_value(f"MinCount ({least}) must be at least 1 and at most MaxCount ({most}).")
    digest = tokens.digest(tokens.canonical(params))
    earlier = region.tokens.earlier_result("RunInstances", params.get("ClientToken"), digest)
    if earlier and not params.get("DryRun"):
        return region.backend.reservations[earlier]
    request = RunRequest(region, params.get("LaunchTemplate"), _launch_data(params), Origin(throttled=True))
    stop_if_dry_run(params)
    reservation = request.launch(least, most)
    region.tokens.remember("RunInstances", params.get("ClientToken"), digest, reservation.id)
    return reservation


def terminate_instances(region: Region, params: Data) -> object:
    return {
        "TerminatingInstances": _change(
            region, params, "terminate_instances", "shutting-down", 32, "terminated"
        )
    }


def stop_instances(region: Region, params: Data) -> object:
    return {"StoppingInstances": _change(region, params, "stop_instances", "stopping", 64, "stopped")}


def start_instances(region: Region, params: Data) -> object:
    return {"StartingInstances": _change(region, params, "start_instances", "pending", 0, "running")}


def describe_instances(region: Region, params: Data) -> object:
    instances, token = _page(region, params, instance_filters.FIELDS)
    reservations: dict[str, dict[str, Any]] = {}
    for instance in instances:
        reservation_id = instance.sim.reservation.id
        if reservation_id not in reservations:
            described = {
                "ReservationId": reservation_id,
                "OwnerId": region.account,
                "Groups": (),
                "Instances": [],
            }
            reservations[reservation_id] = described
        reservations[reservation_id]["Instances"].append(instance)
    return {"Reservations": reservations.values(), "NextToken": token}


def describe_instance_status(region: Region, params: Data) -> object:
    if not params.get("IncludeAllInstances"):
        running = {"Name": "instance-state-name", "Values": ["running"]}
        params = {**params, "Filters": [running, *params.get("Filters", ())]}
    instances, token = _page(region, params, instance_filters.STATUS_FIELDS)
    statuses = [
        {
            "InstanceId": instance.id,
            "AvailabilityZone": instance.availability_zone,
            "AvailabilityZoneId": getattr(instance.placement, "availability_zone_id", None),
            "InstanceState": instance.instance_state,
            "InstanceStatus": instance.instance_status,
            "SystemStatus": instance.system_status,
            "Events": instance.sim.scheduled_events or None,
        }
        for instance in instances
    ]
    return {"InstanceStatuses": statuses, "NextToken": token}


def _launch_data(params: Data) -> dict[str, Any]:
    if params.get("NetworkInterfaces") and params.get("SubnetId"):
        raise InvalidParameterCombination(
            "Network interfaces and an instance-level subnet ID may not be specified on the same request"
        )
    for mapping in params.get("BlockDeviceMappings", ()):
        if mapping.get("NoDevice"):
            raise InvalidRequest()
        if not mapping.keys() & {"Ebs", "VirtualName", "NoDevice"}:
            raise MissingParameterError("ebs")
    data = {name: value for name, value in params.items() if name not in _NOT_LAUNCH_DATA}
    data["UserData"] = parse_user_data(params.get("UserData"))
    check_user_data(data["UserData"], "InvalidParameterValue")
    return data


def _change(region: Region, params: Data, method: str, passing: str, code: int, goal: str) -> list[Data]:
    """The answer shows the passing state, even where the instance is through it already."""
    instance_ids = params.get("InstanceIds", [])
    stop_if_dry_run(params)
    region.backend.get_multi_instances_by_id(instance_ids)  # one unknown id changes nothing
    return [
        {
            "InstanceId": instance.id,
            "PreviousState": previous,
            "CurrentState": previous if previous.name == goal else {"Code": code, "Name": passing},
        }
        for instance, previous in getattr(region.backend, method)(instance_ids)
    ]


def _page(region: Region, params: Data, fields: filters.Fields) -> tuple[list[Instance], str | None]:
    size, instance_ids = filters.page_size(params), params.get("InstanceIds")
    if instance_ids and size:
        raise InvalidParameterCombination(
            "The parameter instancesSet cannot be used with the parameter maxResults"
        )
    tags = region.backend.tags
    passes = filters.compile_filters(
        params.get("Filters", ()), fields, lambda instance: tags.get(instance.id) or {}
    )
    stop_if_dry_run(params)
    candidates: Iterable[Instance]
    if instance_ids:
        candidates = sorted(
            region.backend.get_multi_instances_by_id(instance_ids), key=lambda i: i.sim.serial
        )
    else:
        candidates = region.instances.after(filters.read_token(params))
    found = list(itertools.islice(filter(passes, candidates), size and size + 1))
    if size and len(found) > size:
        return found[:size], str(found[size - 1].sim.serial)
    return found, None


ACTIONS = (
    run_instances,
    terminate_instances,
    stop_instances,
    start_instances,
    describe_instances,
    describe_instance_status,
)
