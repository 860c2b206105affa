"""A group and its members, as plain data in AWS's terms."""

from __future__ import annotations

import datetime as dt
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moto_kwok.aws.ec2.instance import Instance
    from moto_kwok.aws.region import Region

NAME_TAG = "aws:autoscaling:groupName"
LAUNCH_KEYS = ("LaunchConfigurationName", "LaunchTemplate", "MixedInstancesPolicy")
MOST_ACTIVITIES = 1000
MOST_REFRESHES = 100
GROUP_RECORD, HISTORY_RECORD, MEMBER_RECORD = "AutoScalingGroup", "AutoScalingHistory", "AutoScalingInstance"

PENDING, IN_SERVICE, STANDBY, TERMINATING = "Pending", "InService", "Standby", "Terminating"
WARMED, WAIT, PROCEED = "Warmed:", ":Wait", ":Proceed"

LAUNCHES_ABANDONED = "Replacement instances failed to complete their launch lifecycle action."

Document = dict[str, Any]


@dataclass(slots=True)
class LifecycleAction:
    token: str
    deadline: float
    last_deadline: float  # heartbeats cannot take it past this


@dataclass(slots=True, eq=False)
class Member:
    """It can outlive its instance, while a hook or a suspended process holds it."""

    id: str
    instance_type: str
    zone: str
    market: str
    launched_from: Document  # LaunchTemplate with a numbered version, or LaunchConfigurationName
    joined: float
    state: str = PENDING
    origin: str = "EC2"  # or WarmPool or AutoScalingGroup: where it was before its current transition
    weight: int | None = None
    protected: bool = False
    healthy: bool = True
    grace_ends: float = 0.0
    outgoing: str | None = None  # why it will be terminated once its replacement is in service
    activity: Document | None = None  # the one in progress
    actions: dict[str, LifecycleAction] = field(default_factory=dict)  # by hook
    due: dict[str, float] = field(default_factory=dict)

    @property
    def units(self) -> int:
        return self.weight or 1

    @property
    def is_warm(self) -> bool:
        return self.state.startswith(WARMED)

    @property
    def has_node(self) -> bool:
        """One that returns to the warm pool keeps it while a hook holds it, to be drained."""
        return not self.is_warm or (self.origin == "AutoScalingGroup" and self.state.endswith(WAIT))

    @property
    def is_leaving(self) -> bool:
        return TERMINATING in self.state

    @property
    def is_active(self) -> bool:
        return self.state == IN_SERVICE or self.state.startswith(PENDING)


@dataclass(eq=False)
class Refresh:
    id: str
    preferences: Document
    desired: Document | None  # the configuration to move to
    started: dt.datetime
    remaining: dict[str, None]  # the ids of members still to replace
    total: int
    left_at_end: int = 0
    status: str = "InProgress"
    reason: str | None = None
    ended: dt.datetime | None = None
    checkpoints_passed: int = 0
    rollback: Document | None = None
    listed: bool = True  # EKS rolls a node group without an instance refresh to show for it

    @property
    def left(self) -> int:
        return self.left_at_end if self.ended else len(self.remaining)

    @property
    def percentage(self) -> int:
        return 100 * (self.total - self.left) // self.total if self.total else 100


@dataclass(eq=False)
class Group:
    region: Region
    name: str
    arn: str
    created: dt.datetime
    config: Document  # the settings that DescribeAutoScalingGroups gives back
    tags: dict[str, str] = field(default_factory=dict)
    propagated: set[str] = field(default_factory=set)
    suspended: set[str] = field(default_factory=set)
    metrics: list[str] = field(default_factory=list)
    hooks: dict[str, Document] = field(default_factory=dict)
    warm_pool: Document | None = None
    members: dict[str, Member] = field(default_factory=dict)
    activities: deque[Document] = field(default_factory=lambda: deque(maxlen=MOST_ACTIVITIES))  # newest first
    refreshes: deque[Refresh] = field(default_factory=lambda: deque(maxlen=MOST_REFRESHES))  # newest first
    is_deleting: bool = False
    cause: str = ""  # the request behind the scaling that is still to come
    cooldown_ends: float = 0.0
    last_entered_service: float = 0.0
    due: dict[str, float] = field(default_factory=dict)

    # Tallies, so that a change to one member never visits the others.
    by_zone: Counter[str] = field(default_factory=Counter)  # units that count towards the desired capacity
    by_market: Counter[str] = field(default_factory=Counter)  # the same units
    serving: int = 0  # those of them that are in service
    outgoing: dict[str, Member] = field(default_factory=dict)
    outgoing_units: int = 0
    largest_units: int = 1  # of any member so far
    warm: dict[str, Member] = field(default_factory=dict)

    # Work for the end of the transaction.
    noticed: dict[str, Member] = field(default_factory=dict)
    may_have_excess: bool = False

    @property
    def desired(self) -> int:
        return int(self.config["DesiredCapacity"])

    @property
    def capacity(self) -> int:
        return self.by_market.total()

    @property
    def now(self) -> float:
        return self.region.cloud.clock.now()

    @property
    def refresh(self) -> Refresh | None:
        """The one that is running."""
        return self.refreshes[0] if self.refreshes and self.refreshes[0].ended is None else None

    @property
    def launch_settings(self) -> Document:
        """While a refresh runs, every launch uses its desired configuration."""
        refresh = self.refresh
        return refresh.desired if refresh and refresh.desired and not refresh.rollback else self.config

    def instance_of(self, member: Member) -> Instance | None:
        return self.region.instances.by_id.get(member.id)

    def add(self, member: Member) -> None:
        self.members[member.id] = self.region.groups.members[member.id] = member
        self.region.groups.of_instance[member.id] = self
        self._tally(member, +1)

    def remove(self, member: Member) -> None:
        self._tally(member, -1)
        del (
            self.members[member.id],
            self.region.groups.members[member.id],
            self.region.groups.of_instance[member.id],
        )
        self.noticed.pop(member.id, None)
        if self.refresh:
            self.refresh.remaining.pop(member.id, None)
        for step in list(member.due):
            self.cancel(step, member)
        self.region.touch(member.id)

    @contextmanager
    def changing(self, member: Member) -> Iterator[None]:
        """Wraps each change to a member's state, weight or `outgoing`."""
        self._tally(member, -1)
        yield
        self._tally(member, +1)

    def set_state(self, member: Member, state: str) -> None:
        with self.changing(member):
            member.state = state
            if not member.is_active:
                member.outgoing = None
        self.region.touch(member.id)

    def set_outgoing(self, member: Member, reason: str | None) -> None:
        with self.changing(member):
            member.outgoing = reason

    def schedule(self, step: str, deadline: float, member: Member | None = None) -> None:
        """Steps go by name, so that a pending one can be stored and resumed."""
        (member or self).due[step] = deadline
        self.touch(member)
        self.region.cloud.timers.at(
            deadline, self._timer(step, member), lambda: self.region.groups.take(self, step, member)
        )

    def cancel(self, step: str, member: Member | None = None) -> None:
        if (member or self).due.pop(step, None) is not None:
            self.region.cloud.timers.cancel(self._timer(step, member))
            self.touch(member)

    def touch(self, member: Member | None = None) -> None:
        """Have the member, or else the group, stored again."""
        for kind in [MEMBER_RECORD] if member else [GROUP_RECORD, HISTORY_RECORD]:
            self.region.cloud.touch_record(self.region, kind, member.id if member else self.name)

    def notice(self, member: Member) -> None:
        """Look at this member, and then at the group, before the transaction ends."""
        self.noticed[member.id] = member
        self.touch(member)
        self.wake()

    def wake(self) -> None:
        self.region.cloud.soon(self.arn, lambda: self.region.groups.converge(self))

    def review(self) -> None:
        """After a request: a launch that failed is tried again at once, and excess is looked for."""
        self.cancel("retry")
        self.may_have_excess = True
        self.wake()

    def _timer(self, step: str, member: Member | None) -> tuple[str, str | None, str]:
        return self.arn, member.id if member else None, step

    def _tally(self, member: Member, sign: int) -> None:
        self.touch(member)
        self.largest_units = max(self.largest_units, member.units)
        units = sign * member.units
        if member.outgoing:
            self.outgoing_units += units
            _index(self.outgoing, member, sign)
        elif member.is_active:
            self.by_zone[member.zone] += units
            self.by_market[member.market] += units
            self.serving += units if member.state == IN_SERVICE else 0
        elif member.is_warm and not member.is_leaving:
            _index(self.warm, member, sign)


def _index(index: dict[str, Member], member: Member, sign: int) -> None:
    if sign > 0:
        index[member.id] = member
    else:
        del index[member.id]
