"""Attach classic load balancers and target groups to a group, by either family of actions."""

from __future__ import annotations

from moto_kwok.aws.autoscaling.actions import page
from moto_kwok.aws.autoscaling.faults import invalid
from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.autoscaling.member import IN_SERVICE, Document
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.aws.load_balancers.membership import LoadBalancers

_KEYS = {"elb": "LoadBalancerNames", "elbv2": "TargetGroupARNs"}


def attach_traffic_sources(scope: Scope, params: Data) -> None:
    group = scope[Groups].to_change(params["AutoScalingGroupName"])
    named = checked(scope, params)
    added = {key: [name for name in names if name not in group.config[key]] for key, names in named.items()}
    group.config |= {key: [*group.config[key], *names] for key, names in added.items()}
    scope[LoadBalancers].join(added, [m.id for m in group.members.values() if m.state == IN_SERVICE])


def detach_traffic_sources(scope: Scope, params: Data) -> None:
    group, named = scope[Groups].to_change(params["AutoScalingGroupName"]), _named(params)
    for key, names in named.items():
        if strangers := [name for name in names if name not in group.config[key]]:
            raise invalid(f"Trying to remove {key} that are not part of the group: {', '.join(strangers)}")
    group.config |= {key: [n for n in group.config[key] if n not in names] for key, names in named.items()}
    scope[LoadBalancers].leave(named, group.members)


def describe_traffic_sources(scope: Scope, params: Data) -> Document:
    shown, token = _page(scope, params, params.get("TrafficSourceType"))
    return {"TrafficSources": [{**s, "TrafficSource": s["Identifier"]} for s in shown], "NextToken": token}


def describe_load_balancers(scope: Scope, params: Data) -> Document:
    shown, token = _page(scope, params, "elb")
    return {"LoadBalancers": [{**s, "LoadBalancerName": s["Identifier"]} for s in shown], "NextToken": token}


def describe_load_balancer_target_groups(scope: Scope, params: Data) -> Document:
    shown, token = _page(scope, params, "elbv2")
    described = [{**source, "LoadBalancerTargetGroupARN": source["Identifier"]} for source in shown]
    return {"LoadBalancerTargetGroups": described, "NextToken": token}


def checked(scope: Scope, params: Data) -> dict[str, list[str]]:
    """Classic names go unchecked, as in moto, whose CloudFormation may create the load balancer later."""
    named = _named(params)
    for arn in named["TargetGroupARNs"]:
        if (target_group := scope[LoadBalancers].target_groups.get(arn)) is None:
            raise invalid("Provided Target Groups may not be valid. Please ensure they exist and try again.")
        if target_group.target_type != "instance":
            raise invalid(
                f"Provided Target Groups '{arn}' have invalid target type. "
                "Please ensure all provided Target Groups have target type of instance."
            )
    return named


def sources_of(group: Group) -> list[Document]:
    return [{"Identifier": name, "Type": kind} for kind, key in _KEYS.items() for name in group.config[key]]


def _named(params: Data) -> dict[str, list[str]]:
    named = {key: list(params.get(key) or ()) for key in _KEYS.values()}
    for source in params.get("TrafficSources", ()):
        identifier = source.get("Identifier", "")
        named[_KEYS["elbv2" if identifier.startswith("arn:") else "elb"]].append(identifier)
    return {key: list(dict.fromkeys(names)) for key, names in named.items()}


def _page(scope: Scope, params: Data, kind: str | None) -> tuple[list[Document], str | None]:
    group = scope[Groups].get(params["AutoScalingGroupName"])
    matching = [source for source in sources_of(group) if kind in (None, source["Type"])]
    shown, token = page(matching, params, lambda source: str(source["Identifier"]), default=100)
    return [{**source, "State": "InService" if group.serving else "Added"} for source in shown], token


ACTIONS = (
    attach_traffic_sources,
    detach_traffic_sources,
    describe_traffic_sources,
    describe_load_balancers,
    describe_load_balancer_target_groups,
)
ALIASES = {
    "attach_load_balancers": attach_traffic_sources,
    "attach_load_balancer_target_groups": attach_traffic_sources,
    "detach_load_balancers": detach_traffic_sources,
    "detach_load_balancer_target_groups": detach_traffic_sources,
}
