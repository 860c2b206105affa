"""A row for each group, node group and fleet: what it wants, what it has, and why it is short."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Set
from typing import Any

from moto.ec2.models import EC2Backend

from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.core.scope import Scope, Scopes
from moto_kwok.aws.core.tenant import Tenant
from moto_kwok.aws.ec2.fleet import Fleet
from moto_kwok.aws.ec2.fleet_request import INSTANT
from moto_kwok.aws.ec2.instance import Instance
from moto_kwok.aws.eks.node_groups import NodeGroups
from moto_kwok.market.journal import Round

MAX_INSTANT_FLEETS = 20  # of each scope, since Karpenter makes one for each Node

Row = dict[str, Any]


def rows(tenant: Tenant, scopes: Scopes, ready: Container[str], within: Set[str] | None) -> list[Row]:
    """Those that are short come first. `ready` holds the ids of the instances with a Ready Node.

    `within` holds one cluster's ids, and leaves out those whose instances are all elsewhere.
    """

    def is_shown(launcher: Group | Fleet) -> bool:
        return within is None or not launcher.members or not within.isdisjoint(launcher.members)

    found: list[Row] = []
    for scope in scopes:
        with tenant.lock:
            place = {"account": scope.account, "region": scope.region}
            refusals = {r.requester: r for r in tenant.journal.rounds if _fell_short(r, scope)}
            groups = filter(is_shown, scope[Groups].by_name.values())
            found += [place | _group_row(group, ready, refusals.get(group.name)) for group in groups]
            fleets = [
                (fleet, list(fleet.members.values())) for fleet in _shown_fleets(scope) if is_shown(fleet)
            ]
        found += [
            place | _fleet_row(fleet, members, ready, refusals.get(fleet.id)) for fleet, members in fleets
        ]
    return sorted(found, key=lambda row: not row["short"])


def _group_row(group: Group, ready: Container[str], refused: Round | None) -> Row:
    members = ((group.instance_of(m), m.units) for m in group.members.values() if not m.is_warm)
    running, are_ready = _units(members, ready)
    failure = None
    if failed := next((one for one in group.activities if one["StatusCode"] == "Failed"), None):
        message = failed.get("StatusMessage", "")
        causes = (cause for cause in _causes(refused) if cause["message"].rstrip(".") in message)
        failure = next(causes, {}) | {"time": failed["StartTime"], "message": message}
    managed = group.scope[NodeGroups].by_group.get(group.name)
    return {
        "kind": "node group" if managed else "group",
        "name": f"{managed.nodegroup.cluster_name}/{managed.nodegroup.nodegroup_name}"
        if managed
        else group.name,
        "desired": group.desired,
        "running": running,
        "ready": are_ready,
        "short": are_ready < group.desired,
        "failure": failure,
    }


def _fleet_row(fleet: Fleet, members: list[Instance], ready: Container[str], refused: Round | None) -> Row:
    desired = fleet.request["TargetCapacitySpecification"]["TotalTargetCapacity"]
    running, are_ready = _units(((member, member.sim.weight) for member in members), ready)
    failure = next(_causes(refused), None)
    if not failure and fleet.activity_status == "error" and (errors := fleet.outcome.get("Errors")):
        failure = {
            "time": fleet.create_time,
            "code": errors[0]["ErrorCode"],
            "message": errors[0]["ErrorMessage"],
        }
    return {
        "kind": f"{fleet.fleet_type} fleet",
        "name": fleet.id,
        "desired": desired,
        "running": running,
        "ready": are_ready,
        "short": fleet.activity_status == "error" or are_ready < running,
        "failure": failure,
    }


def _shown_fleets(scope: Scope) -> list[Fleet]:
    fleets = reversed(scope[EC2Backend].fleets.values())
    live = [fleet for fleet in fleets if isinstance(fleet, Fleet) and not fleet.state.startswith("deleted")]
    instant = [f for f in live if f.fleet_type == INSTANT and (f.members or f.activity_status == "error")]
    return [fleet for fleet in live if fleet.fleet_type != INSTANT] + instant[:MAX_INSTANT_FLEETS]


def _units(members: Iterable[tuple[Instance | None, float]], ready: Container[str]) -> tuple[float, float]:
    """The units of capacity that are running, and those of them that are Ready."""
    running = [
        (instance.id, units) for instance, units in members if instance and instance.state == "running"
    ]
    return sum(units for _, units in running), sum(units for name, units in running if name in ready)


def _fell_short(launch: Round, scope: Scope) -> bool:
    is_here = (launch.account, launch.region) == (scope.account, scope.region)
    return is_here and launch.allocation.fulfilled < launch.demand.target


def _causes(launch: Round | None) -> Iterator[Row]:
    """The refusals of a launch. A pool that said no explains more than one that could never be used."""
    if launch:
        refusals = launch.allocation.refusals
        for offer in sorted(refusals, key=lambda offer: offer.blocked is not None):
            rule = launch.allocation.rules.get(offer)
            yield {"time": launch.time, **refusals[offer]._asdict(), "rule": rule and rule.dump()}
