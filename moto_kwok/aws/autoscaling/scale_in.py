"""Choose the members that a group can do without, and let them go."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable

from moto_kwok.aws.autoscaling import activities, launch_settings, sources, transitions, warm_pool
from moto_kwok.aws.autoscaling.group import Group
from moto_kwok.aws.autoscaling.member import IN_SERVICE, Member

_HOUR = 3600
_DEFAULT_POLICIES = ("OldestLaunchConfiguration", "OldestLaunchTemplate", "ClosestToNextInstanceHour")

Rank = tuple[object, ...]


def trim(group: Group) -> None:
    if group.capacity <= group.desired or "Terminate" in group.suspended:
        return
    cause = activities.resize_cause(group, "taken out of service", "shrinking")
    for member in surplus(group):
        selected = activities.timestamped(group, f"instance {member.id} was selected for termination")
        leave = transitions.return_to_pool if warm_pool.can_reuse(group, member) else transitions.retire
        leave(group, member, f"{cause}  {selected}")


def release_outgoing(group: Group, ready_units: int) -> None:
    """Terminate members that are being replaced, as far as the ready ones cover the desired capacity."""
    while group.outgoing and "Terminate" not in group.suspended:
        member = next(iter(group.outgoing.values()))
        if ready_units + group.outgoing_units - member.units < group.desired:
            return
        transitions.retire(group, member, activities.timestamped(group, str(member.outgoing)))


def surplus(group: Group, rebalancing: bool = False) -> list[Member]:
    """The members to remove: from the market over its share, then the fullest zone, then by policy."""
    rank = _ranking(group)
    queues: dict[tuple[str, str], list[tuple[Rank, Member]]] = defaultdict(list)
    for member in group.members.values():
        is_eligible = member.state == IN_SERVICE if rebalancing else member.is_active
        if is_eligible and not member.protected and not member.outgoing:
            queues[member.zone, member.market].append((rank(member), member))
    for queue in queues.values():
        queue.sort(key=lambda entry: entry[0], reverse=True)
    spare = Counter({market: -lacking for market, lacking in sources.shortfalls(group).items()})
    is_mixed, zones = len(spare) > 1, group.config["AvailabilityZones"]
    by_zone, excess, chosen = Counter(group.by_zone), group.capacity - group.desired, []

    def urgency(key: tuple[str, str]) -> Rank:
        rank, member = queues[key][-1]
        return (
            is_mixed and spare[member.market] < member.units,
            member.zone in zones,
            -by_zone[member.zone],
            rank,
        )

    while queues and excess > 0:
        key = min(queues, key=urgency)
        _, member = queues[key].pop()
        if not queues[key]:
            del queues[key]
        # With weights, each market may be over its share by less than one instance.
        # Rebalancing must not take from the market that it is filling.
        room = spare[member.market] if rebalancing and is_mixed else max(spare.values())
        if member.units <= min(excess, room):
            chosen.append(member)
            excess -= member.units
            by_zone[member.zone] -= member.units
            spare[member.market if is_mixed else next(iter(spare))] -= member.units
    return chosen


def _ranking(group: Group) -> Callable[[Member], Rank]:
    """A sort key from the termination policies: the lowest goes first. A Lambda function is not called."""
    current, now = sources.current_sources(group), group.now
    templates = {
        source["LaunchTemplate"]["LaunchTemplateId"] for source in current if "LaunchTemplate" in source
    }
    types = [override.get("InstanceType") for override in launch_settings.overrides(group.launch_settings)]

    def template_age(member: Member) -> Rank:
        template = member.launched_from.get("LaunchTemplate", {})
        return (
            member.launched_from in current,
            template.get("LaunchTemplateId") in templates,
            int(template.get("Version", 0)),
        )

    def configuration_age(member: Member) -> bool:
        return "LaunchConfigurationName" not in member.launched_from or member.launched_from in current

    keys: dict[str, Callable[[Member], object]] = {
        "AllocationStrategy": lambda m: -[*types, m.instance_type].index(m.instance_type),  # unlisted first
        "ClosestToNextInstanceHour": lambda m: -((now - m.joined) % _HOUR),
        "NewestInstance": lambda m: -m.joined,
        "OldestInstance": lambda m: m.joined,
        "OldestLaunchConfiguration": configuration_age,
        "OldestLaunchTemplate": template_age,
    }
    policies = [
        keys[name]
        for policy in (*group.config["TerminationPolicies"], "Default")
        for name in (_DEFAULT_POLICIES if policy == "Default" else (policy,))
        if name in keys
    ]
    return lambda member: (member.state == IN_SERVICE, *(key(member) for key in policies))
