"""Describe groups, their members and their activities."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence

from moto_kwok.aws.autoscaling import shapes
from moto_kwok.aws.autoscaling.actions import Result, tags, traffic
from moto_kwok.aws.autoscaling.faults import check_one_of, invalid
from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.autoscaling.member import Document, Member
from moto_kwok.aws.core import catalog
from moto_kwok.aws.core.paging import described
from moto_kwok.aws.core.scope import Scope

_MAX_INSTANCE_IDS = 50


def describe_auto_scaling_groups(scope: Scope, params: shapes.AutoScalingGroupNamesTypeTypeDef) -> Result:
    known = scope[Groups].by_name
    names = dict.fromkeys(params.get("AutoScalingGroupNames") or known)
    matching = [known[name] for name in names if name in known]
    for entry in params.get("Filters", ()):
        matching = list(filter(_tag_test(entry.get("Name", ""), set(entry.get("Values", ()))), matching))
    with_members = params.get("IncludeInstances", True)
    return {"AutoScalingGroups": described(matching, lambda group: _described(group, with_members))}


def describe_auto_scaling_instances(
    scope: Scope, params: shapes.DescribeAutoScalingInstancesTypeTypeDef
) -> Result:
    if len(params.get("InstanceIds", ())) > _MAX_INSTANCE_IDS:
        scope.aws_refuses(invalid(f"The number of instance ids is limited to {_MAX_INSTANCE_IDS}."))
    known, groups = scope[Groups].members, scope[Groups].of_instance
    wanted = [known[key] for key in dict.fromkeys(params.get("InstanceIds") or known) if key in known]

    def describe(member: Member) -> Result:
        own = {"AutoScalingGroupName": groups[member.id].name, "HealthStatus": member.health.upper()}
        return described_member(member) | own

    return {"AutoScalingInstances": described(wanted, describe)}


def describe_scaling_activities(scope: Scope, params: shapes.DescribeScalingActivitiesTypeTypeDef) -> Result:
    known, name = scope[Groups].by_name, params.get("AutoScalingGroupName")
    found = [each for group in known.values() if name in (None, group.name) for each in group.activities]
    if params.get("IncludeDeletedGroups"):
        deleted = scope[Groups].deleted_activities
        found += [each for each in deleted if name in (None, each["AutoScalingGroupName"])]
    if name is None:
        found.sort(key=lambda activity: activity["StartTime"], reverse=True)
    if wanted := params.get("ActivityIds"):
        found = [activity for activity in found if activity["ActivityId"] in wanted]
    for entry in params.get("Filters", ()):
        found = list(filter(_activity_test(entry.get("Name"), entry.get("Values", [])), found))
    return {"Activities": found}


def described_member(member: Member) -> dict[str, object]:
    return {
        "InstanceId": member.id,
        "InstanceType": member.instance_type,
        "AvailabilityZone": member.zone,
        "AvailabilityZoneId": catalog.ZONE_IDS.get(member.zone),
        "LifecycleState": member.state,
        "HealthStatus": member.health,
        "ProtectedFromScaleIn": member.protected,
        "WeightedCapacity": member.weight,
        **member.launched_from,
    }


def _described(group: Group, with_members: bool) -> Result:
    members = group.members.values() if with_members else ()
    zones = group.config["AvailabilityZones"]
    return {
        "HealthCheckGracePeriod": 0,
        **group.config,
        "AutoScalingGroupName": group.name,
        "AutoScalingGroupARN": group.arn,
        "AvailabilityZoneIds": [catalog.ZONE_IDS[zone] for zone in zones if zone in catalog.ZONE_IDS],
        "CreatedTime": group.created,
        "EnabledMetrics": [{"Metric": metric, "Granularity": "1Minute"} for metric in group.metrics],
        "Instances": [described_member(member) for member in members if not member.is_warm],
        "Status": "Delete in progress" if group.is_deleting else None,
        "SuspendedProcesses": [
            {"ProcessName": process, "SuspensionReason": ""} for process in sorted(group.suspended)
        ],
        "Tags": tags.described(group),
        "TrafficSources": traffic.sources_of(group),
        "WarmPoolConfiguration": group.warm_pool,
        "WarmPoolSize": len(group.warm) if group.warm_pool else None,
    }


def _tag_test(name: str, values: set[str]) -> Callable[[Group], bool]:
    if name.startswith("tag:"):
        return lambda group: group.tags.get(name[4:]) in values
    check_one_of("Filters.Name", name, ("tag-key", "tag-value", "tag:<key>"))
    return lambda group: not values.isdisjoint(group.tags if name == "tag-key" else group.tags.values())


def _activity_test(name: str | None, values: Sequence[str]) -> Callable[[Document], bool]:
    check_one_of("Filters.Name", name, ("Status", "StartTimeLowerBound", "StartTimeUpperBound"))
    if name == "Status":
        return lambda activity: activity["StatusCode"] in values
    try:
        (text,) = values
        bound = dt.datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        raise invalid(f"The filter {name} takes one time in ISO 8601 format.") from None
    bound = bound.replace(tzinfo=None) - (bound.utcoffset() or dt.timedelta())
    if name == "StartTimeLowerBound":
        return lambda activity: bool(activity["StartTime"] >= bound)
    return lambda activity: bool(activity["StartTime"] <= bound)
