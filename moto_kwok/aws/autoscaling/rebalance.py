"""Even out zones and markets that have drifted: launch first, and terminate once the new members serve."""

from __future__ import annotations

from moto_kwok.aws.autoscaling import activities, scale_in, scale_out, sources
from moto_kwok.aws.autoscaling.group import Group

DELAY_SECONDS = 60


def plan(group: Group) -> None:
    if (
        "rebalance" not in group.due
        and _is_settled(group)
        and (_uneven_market(group, 1) or _uneven_zones(group, 1))
    ):
        group.schedule("rebalance", group.now + DELAY_SECONDS)


def run(group: Group) -> None:
    """Moves at most a tenth of the group at a time. A zone without capacity is left short, silently."""
    movable = [member for member in group.members.values() if member.is_active and not member.protected]
    if not movable or not _is_settled(group):
        return
    largest = max(member.units for member in movable)
    step, before = max(1, group.desired // 10), group.capacity
    if market := _uneven_market(group, largest):
        if any(member.market != market for member in movable):
            reason = "a difference between the desired and actual purchase options"
            cause = activities.at_this_time(group, f"an instance was launched in response to {reason}")
            scale_out.launch(group, market, min(step, sources.shortfalls(group)[market]), cause)
            _mark_surplus(group, before, f"an instance was taken out of service in response to {reason}")
        return
    zones = group.config["AvailabilityZones"]
    if _uneven_zones(group, largest):
        fullest = max(
            (member.zone for member in movable), key=lambda zone: (zone not in zones, group.by_zone[zone])
        )
        held = group.by_zone[fullest]
        short = [zone for zone in zones if fullest not in zones or held - group.by_zone[zone] > largest]
        if short:
            gap = (held - max(group.by_zone[zone] for zone in short)) // 2 if fullest in zones else held
            market = next(member.market for member in movable if member.zone == fullest)
            market = market if len(sources.shortfalls(group)) > 1 else sources.only_market(group)
            cause = activities.at_this_time(
                group, "an instance was launched to aid in balancing the group's zones"
            )
            scale_out.launch(group, market, min(step, gap), cause, zones=short)
            _mark_surplus(
                group, before, "an instance was taken out of service to aid in balancing the group's zones"
            )


def _mark_surplus(group: Group, capacity_before: int, reason: str) -> None:
    if group.capacity == capacity_before:
        return
    for member in scale_in.surplus(group, in_service_only=True):
        group.set_outgoing(member, reason)


def _is_settled(group: Group) -> bool:
    is_busy = group.outgoing or group.refresh or group.suspended.keys() & {"Launch", "Terminate"}
    return not is_busy and group.desired <= group.capacity == group.serving


def _uneven_market(group: Group, units: int) -> str | None:
    """The market that is short while the other has an instance to spare."""
    if "MixedInstancesPolicy" not in group.config:
        return None
    lacking = sources.shortfalls(group)
    short = max(lacking, key=lacking.__getitem__)
    return short if lacking[short] > 0 and -min(lacking.values()) >= units else None


def _uneven_zones(group: Group, units: int) -> bool:
    if "AZRebalance" in group.suspended:
        return False
    held = [group.by_zone[zone] for zone in group.config["AvailabilityZones"]]
    return max(held) - min(held) > units or sum(held) < group.capacity
