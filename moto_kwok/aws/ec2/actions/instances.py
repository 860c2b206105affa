"""Launch, list, tag and terminate instances."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from moto.ec2.exceptions import InvalidParameterCombination, InvalidRequest, MissingParameterError
from moto.ec2.models import EC2Backend
from moto.ec2.utils import parse_user_data

from moto_kwok.aws.core.errors import invalid_value
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2 import filters, instance_filters, tokens
from moto_kwok.aws.ec2.actions import stop_if_dry_run
from moto_kwok.aws.ec2.backend import KwokEC2Backend, StateChanges
from moto_kwok.aws.ec2.index import InstanceIndex
from moto_kwok.aws.ec2.instance import Instance
from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.aws.ec2.launch_spec import check_user_data
from moto_kwok.aws.ec2.launcher import Origin
from moto_kwok.aws.ec2.run_request import RunRequest
from moto_kwok.aws.ec2.tokens import ClientTokens

_NOT_LAUNCH_DATA = ("DryRun", "MinCount", "MaxCount", "LaunchTemplate")


def run_instances(scope: Scope, params: Data) -> object:
    least, most = params["MinCount"], params["MaxCount"]
    if not 1 <= least <= most:
        raise invalid_value(f"MinCount ({least}) must be at least 1 and at most MaxCount ({most}).")
    digest = tokens.digest(tokens.canonical(params))
    earlier = scope[ClientTokens].earlier_result("RunInstances", params.get("ClientToken"), digest)
    if earlier and not params.get("DryRun"):
        return scope[EC2Backend].reservations[earlier]
    request = RunRequest(scope, params.get("LaunchTemplate"), _launch_data(params), Origin(throttled=True))
    stop_if_dry_run(params)
    reservation = request.launch(least, most)
    scope[ClientTokens].remember("RunInstances", params.get("ClientToken"), digest, reservation.id)
    return reservation


def terminate_instances(scope: Scope, params: Data) -> object:
    changes = scope[KwokEC2Backend].terminate_instances(_checked_ids(scope, params))
    return {"TerminatingInstances": _described(changes, "shutting-down", 32, "terminated")}


def stop_instances(scope: Scope, params: Data) -> object:
    changes = scope[KwokEC2Backend].stop_instances(_checked_ids(scope, params))
    return {"StoppingInstances": _described(changes, "stopping", 64, "stopped")}


def start_instances(scope: Scope, params: Data) -> object:
    changes = scope[KwokEC2Backend].start_instances(_checked_ids(scope, params))
    return {"StartingInstances": _described(changes, "pending", 0, "running")}


def describe_instances(scope: Scope, params: Data) -> object:
    instances, token = _page(scope, params, instance_filters.FIELDS)
    reservations: dict[str, dict[str, Any]] = {}
    for instance in instances:
        reservation_id = instance.sim.reservation.id
        if reservation_id not in reservations:
            described = {
                "ReservationId": reservation_id,
                "OwnerId": scope.account,
                "Groups": (),
                "Instances": [],
            }
            reservations[reservation_id] = described
        reservations[reservation_id]["Instances"].append(instance)
    return {"Reservations": reservations.values(), "NextToken": token}


def describe_instance_status(scope: Scope, params: Data) -> object:
    if not params.get("IncludeAllInstances"):
        running = {"Name": "instance-state-name", "Values": ["running"]}
        params = {**params, "Filters": [running, *params.get("Filters", ())]}
    instances, token = _page(scope, params, instance_filters.STATUS_FIELDS)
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


def _checked_ids(scope: Scope, params: Data) -> list[str]:
    instance_ids: list[str] = params.get("InstanceIds", [])
    stop_if_dry_run(params)
    scope[EC2Backend].get_multi_instances_by_id(instance_ids)  # one unknown id changes nothing
    return instance_ids


def _described(changes: StateChanges, passing: str, code: int, goal: str) -> list[Data]:
    """The answer shows the passing state, even where the instance is through it already."""
    return [
        {
            "InstanceId": instance.id,
            "PreviousState": previous,
            "CurrentState": previous if previous.name == goal else {"Code": code, "Name": passing},
        }
        for instance, previous in changes
    ]


def _page(scope: Scope, params: Data, fields: filters.Fields) -> tuple[list[Instance], str | None]:
    size, instance_ids = filters.page_size(params), params.get("InstanceIds")
    if instance_ids and size:
        raise InvalidParameterCombination(
            "The parameter instancesSet cannot be used with the parameter maxResults"
        )
    tags = scope[EC2Backend].tags
    passes = filters.compile_filters(
        params.get("Filters", ()), fields, lambda instance: tags.get(instance.id) or {}
    )
    stop_if_dry_run(params)
    candidates: Iterable[Instance]
    if instance_ids:
        candidates = sorted(
            scope[KwokEC2Backend].get_multi_instances_by_id(instance_ids), key=lambda i: i.sim.serial
        )
    else:
        candidates = scope[InstanceIndex].after(filters.read_token(params))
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
