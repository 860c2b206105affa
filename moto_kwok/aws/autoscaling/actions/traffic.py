"""Attach classic load balancers and target groups to a group, by either family of actions."""

from __future__ import annotations

from moto_kwok.aws.autoscaling.actions import Result
from moto_kwok.aws.autoscaling.faults import invalid
from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.autoscaling.member import IN_SERVICE
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.aws.load_balancers.membership import LoadBalancers

_KEYS = {"elb": "LoadBalancerNames", "elbv2": "TargetGroupARNs"}


def attach_traffic_sources(scope: Scope, params: Data) -> None:
    group, named = scope[Groups].to_change(params["AutoScalingGroupName"]), checked(scope, params)
    added = {key: [name for name in names if name not in group.config[key]] for key, names in named.items()}
    group.config |= {key: [*group.config[key], *names] for key, names in added.items()}
    scope[LoadBalancers].join(added, [m.id for m in group.members.values() if m.state == IN_SERVICE])


def detach_traffic_sources(scope: Scope, params: Data) -> None:
    group, named = scope[Groups].to_change(params["AutoScalingGroupName"]), _named(params)
    for key, names in named.items():
        if unknown := [name for name in names if name not in group.config[key]]:
            raise invalid(f"Trying to remove {key} that are not part of the group: {', '.join(unknown)}")
    group.config |= {key: [n for n in group.config[key] if n not in names] for key, names in named.items()}
    scope[LoadBalancers].leave(named, group.members)


attach_load_balancers = attach_load_balancer_target_groups = attach_traffic_sources
detach_load_balancers = detach_load_balancer_target_groups = detach_traffic_sources


def describe_traffic_sources(scope: Scope, params: Data) -> Result:
    return _listing(scope, params, params.get("TrafficSourceType"), "TrafficSources", "TrafficSource")


def describe_load_balancers(scope: Scope, params: Data) -> Result:
    return _listing(scope, params, "elb", "LoadBalancers", "LoadBalancerName")


def describe_load_balancer_target_groups(scope: Scope, params: Data) -> Result:
    return _listing(scope, params, "elbv2", "LoadBalancerTargetGroups", "LoadBalancerTargetGroupARN")


def checked(scope: Scope, params: Data) -> dict[str, list[str]]:
    """The sources that a request names."""
    named = _named(params)
    if not scope[LoadBalancers].classic.keys() >= set(named["LoadBalancerNames"]):
        message = "Provided Load Balancers may not be valid. Please ensure they exist and try again."
        scope.aws_refuses(invalid(message))
    for arn in named["TargetGroupARNs"]:
        if (target_group := scope[LoadBalancers].target_groups.get(arn)) is None:
            raise invalid("Provided Target Groups may not be valid. Please ensure they exist and try again.")
        if target_group.target_type != "instance":
            raise invalid(
                f"Provided Target Groups '{arn}' have invalid target type. "
                "Please ensure all provided Target Groups have target type of instance."
            )
    return named


def sources_of(group: Group) -> list[dict[str, str]]:
    return [{"Identifier": name, "Type": kind} for kind, key in _KEYS.items() for name in group.config[key]]


def _named(params: Data) -> dict[str, list[str]]:
    named = {key: list(params.get(key) or ()) for key in _KEYS.values()}
    for source in params.get("TrafficSources", ()):
        identifier = source.get("Identifier", "")
        named[_KEYS["elbv2" if identifier.startswith("arn:") else "elb"]].append(identifier)
    return {key: list(dict.fromkeys(names)) for key, names in named.items()}


def _listing(scope: Scope, params: Data, kind: str | None, key: str, name_key: str) -> Result:
    group = scope[Groups].get(params["AutoScalingGroupName"])
    matching = [source for source in sources_of(group) if kind in (None, source["Type"])]
    state = "InService" if group.serving else "Added"
    return {key: [each | {name_key: each["Identifier"], "State": state} for each in matching]}
