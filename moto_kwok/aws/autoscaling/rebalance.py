"""Even out zones and markets that have drifted: launch first, and terminate once the new members serve."""

from __future__ import annotations

from collections.abc import Collection

from moto_kwok.aws.autoscaling import activities, scale_in, scale_out, sources
from moto_kwok.aws.autoscaling.group import Group
from moto_kwok.aws.autoscaling.member import Member

DELAY_SECONDS = 60


def plan(group: Group) -> None:
    may_start = "rebalance" not in group.due and _is_settled(group)
    if may_start and (_uneven_market(group) or _uneven_zones(group)):
        group.schedule("rebalance", group.now + DELAY_SECONDS)


def run(group: Group) -> None:
    """Move at most a tenth of the group. A zone without capacity is left short, silently."""
    movable = [member for member in group.members.values() if member.is_active and not member.protected]
    if not movable or not _is_settled(group):
        return
    short_market = _uneven_market(group)
    if short_market and any(member.market != short_market for member in movable):
        lacking = sources.shortfalls(group)[short_market]
        if _move(group, short_market, lacking, (), "to match the group's purchase options"):
            return
    if _uneven_zones(group):
        _balance_zones(group, movable)


def _balance_zones(group: Group, movable: list[Member]) -> None:
    zones, held = group.config["AvailabilityZones"], group.by_zone
    donor = max(movable, key=lambda member: (member.zone not in zones, held[member.zone]))
    is_dropped = donor.zone not in zones
    if short := [zone for zone in zones if is_dropped or held[donor.zone] - held[zone] > group.largest_units]:
        gap = held[donor.zone] if is_dropped else (held[donor.zone] - max(held[zone] for zone in short)) // 2
        market = donor.market if "MixedInstancesPolicy" in group.config else sources.only_market(group)
        _move(group, market, gap, short, "to aid in balancing the group's zones")


def _move(group: Group, market: str, units: int, zones: Collection[str], purpose: str) -> bool:
    before, cause = group.capacity, activities.timestamped(group, f"an instance was launched {purpose}")
    scale_out.launch(group, market, min(units, max(1, group.desired // 10)), cause, zones=zones)
    if group.capacity == before:
        return False
    for member in scale_in.surplus(group, rebalancing=True):
        group.set_outgoing(member, f"an instance was taken out of service {purpose}")
    return True


def _is_settled(group: Group) -> bool:
    is_busy = group.outgoing or group.refresh or group.suspended & {"Launch", "Terminate"}
    return not is_busy and group.desired <= group.capacity == group.serving


def _uneven_market(group: Group) -> str | None:
    """The market that is short while the other has an instance to spare."""
    if "MixedInstancesPolicy" not in group.config:
        return None
    lacking = sources.shortfalls(group)
    short = max(lacking, key=lacking.__getitem__)
    return short if lacking[short] > 0 and -min(lacking.values()) >= group.largest_units else None


def _uneven_zones(group: Group) -> bool:
    if "AZRebalance" in group.suspended:
        return False
    held = [group.by_zone[zone] for zone in group.config["AvailabilityZones"]]
    return max(held) - min(held) > group.largest_units or sum(held) < group.capacity
