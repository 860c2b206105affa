"""The accesses that a request needs: the table's rows, applied to its parameters."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jmespath
from moto.core.exceptions import ServiceException
from moto.ec2.models import EC2Backend

from moto_kwok.aws.api.permissions import resources
from moto_kwok.aws.api.permissions.policy import Access
from moto_kwok.aws.api.permissions.table import ROWS, Row
from moto_kwok.aws.core.request import Params, Request
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.choices import Choice, Chooser, Terms
from moto_kwok.aws.ec2.fleet_request import FleetRequest
from moto_kwok.aws.ec2.launch_data import LaunchSource, reservation_wanted
from moto_kwok.aws.ec2.launch_spec import resolve_image
from moto_kwok.aws.ec2.run_request import DEFAULT_TYPE
from moto_kwok.market.pool import ON_DEMAND, SPOT


def accesses(scope: Scope, request: Request) -> list[Access] | None:
    """None if the table lacks the action. Empty if the request is bound to fail."""
    action = f"{request.service}:{request.action}"
    rows = next((rows for pattern, rows in ROWS.items() if re.fullmatch(pattern, action)), None)
    if rows is None:
        return None
    try:
        documents = _launches(scope, request) if action in _LAUNCHES else [request.params]
    except ServiceException:
        return []
    if action == "ec2:CreateFleet" and request.params.get("DryRun"):  # it never gets as far as launching
        rows = [row for row in rows if row.action != "ec2:RunInstances"]
    return [access for each in documents for row in rows for access in _apply(scope, action, row, each)]


def _apply(scope: Scope, action: str, row: Row, params: Params) -> Iterator[Access]:
    names = jmespath.search(row.path, params) or []
    for name in names if isinstance(names, list) else [names]:
        if not (resource := name and resources.find(scope, row.kind, str(name), params)):
            continue
        tags = resources.as_tags(jmespath.search(row.tags, params) if row.tags else None)
        tags = {key: value for key, value in tags.items() if key != "aws:ec2:fleet-id"}  # EC2's own doing
        permission = row.action or action
        prefixes = ("aws", permission.partition(":")[0])
        values = {
            **{f"aws:RequestTag/{key}": value for key, value in tags.items()},
            **{f"{p}:ResourceTag/{key}": value for key, value in resource.tags.items() for p in prefixes},
            **{key: jmespath.search(path, params) for key, path in row.keys},
        }
        context = {key.lower(): [value] for key, value in values.items() if value is not None}
        yield Access(permission, resource.arn, context | {"aws:tagkeys": list(tags)})


def _launches(scope: Scope, request: Request) -> list[Params]:
    """The launch data of each pool, less those that differ only in their instance type."""
    choices = _LAUNCHES[f"ec2:{request.action}"](scope, request.params)
    distinct = {
        (id(each.source), id(each.subnet), each.pool.capacity_type, _without_type(each.override)): each
        for each in choices
    }
    return [_launch_data(scope, choice) for choice in distinct.values()]


def _without_type(override: Params) -> str:
    return repr({**override, "InstanceType": None, "Priority": None, "WeightedCapacity": None})


def _fleet_choices(scope: Scope, params: Any) -> list[Choice]:
    return [choice for choices in FleetRequest(scope, params).choices("").values() for choice in choices]


def _run_choices(scope: Scope, params: Params) -> list[Choice]:
    template = params.get("LaunchTemplate")
    source = LaunchSource.from_template(scope[EC2Backend], template) if template else LaunchSource({})
    source = source.under(params)
    market = SPOT if jmespath.search("InstanceMarketOptions.MarketType", source.data) == SPOT else ON_DEMAND
    pool = {"InstanceType": source.data.get("InstanceType") or DEFAULT_TYPE}
    return Chooser(scope, Terms(market)).choices(source, [pool])[:1]  # of the default subnets, it takes one


def _launch_data(scope: Scope, choice: Choice) -> Params:
    """With the defaults and names resolved that the table's rows need as ids."""
    ec2, source = scope[EC2Backend], choice.launch_source()
    data = {
        **source.data,
        "LaunchTemplateId": source.template_id,
        "IsSpot": choice.pool.capacity_type == SPOT,
        "CapacityReservationId": reservation_wanted(source.data.get("CapacityReservationSpecification"))[1],
    }
    with suppress(ServiceException):
        data["ImageId"] = resolve_image(scope, data.get("ImageId"))
    if subnet := choice.subnet:
        names = jmespath.search("[SecurityGroupIds, SecurityGroups, NetworkInterfaces[].Groups[]][]", data)
        groups = [
            ec2.get_security_group_by_name_or_id(name, subnet.vpc_id)
            or ec2.get_security_group_from_name(name)
            for name in names or ["default"]
        ]
        data |= {"SubnetId": subnet.id, "SecurityGroupIds": [group.id for group in groups if group]}
    return data


_LAUNCHES = {"ec2:RunInstances": _run_choices, "ec2:CreateFleet": _fleet_choices}
