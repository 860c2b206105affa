"""The groups of one region, and the loop that brings each to its desired state."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from moto_kwok.aws.autoscaling import health, rebalance, refresh, scale_in, scale_out, transitions, warm_pool
from moto_kwok.aws.autoscaling.faults import invalid
from moto_kwok.aws.autoscaling.group import Document, Group, Member

if TYPE_CHECKING:
    from moto_kwok.aws.ec2.instance import Instance
    from moto_kwok.aws.region import Region

_MOST_DELETED_ACTIVITIES = 1000

# A step that is in neither table only ends a wait: retry, warm_up, checkpoint and check.
_GROUP_STEPS: dict[str, Callable[[Group], None]] = {
    "rebalance": rebalance.run,
    "give_up": refresh.give_up,
    "bake": refresh.end_baking,
}
_MEMBER_STEPS: dict[str, Callable[[Group, Member], None]] = {
    "time_out": transitions.time_out,
    "expire": health.expire,
}


class Groups:
    def __init__(self, region: Region) -> None:
        self._region = region
        self.by_name: dict[str, Group] = {}
        self.members: dict[str, Member] = {}
        self.of_instance: dict[str, Group] = {}
        self.deleted_activities: deque[Document] = deque(maxlen=_MOST_DELETED_ACTIVITIES)

    def get(self, name: str) -> Group:
        if name not in self.by_name:
            raise invalid(f"AutoScalingGroup name not found - AutoScalingGroup '{name}' not found")
        return self.by_name[name]

    def to_change(self, name: str) -> Group:
        """The group converges when the transaction ends."""
        group = self.get(name)
        if group.is_deleting:
            raise invalid(f"AutoScalingGroup {name} is pending delete.")
        group.wake()
        return group

    def converge(self, group: Group) -> None:
        """Each phase is cheap when it has nothing to do, and wakes the group again when it does something."""
        if not self._is_live(group):
            return
        group.touch()
        while group.noticed:
            noticed, group.noticed = group.noticed, {}
            for member in noticed.values():
                if member.id in group.members:
                    transitions.follow(group, member)
                    health.check(group, member)
        if group.is_deleting:
            if not group.members:
                self.forget(group)
            return
        scale_out.fill(group, warm_pool.draw)
        if group.may_have_excess:
            group.may_have_excess = False
            scale_in.trim(group)
        scale_in.release_outgoing(group, 0 if refresh.is_warming_up(group) else group.serving)
        warm_pool.level(group)
        refresh.advance(group)
        rebalance.plan(group)
        if group.capacity >= group.desired:
            group.cause = ""

    def take(self, group: Group, step: str, member: Member | None) -> None:
        """A deadline has come."""
        del (member or group).due[step]
        if not self._is_live(group):
            return
        group.wake()
        if member:
            group.notice(member)
            if step in _MEMBER_STEPS:
                _MEMBER_STEPS[step](group, member)
        elif step in _GROUP_STEPS:
            _GROUP_STEPS[step](group)

    def forget(self, group: Group) -> None:
        """Instances that it still has go on running."""
        for member in list(group.members.values()):
            group.remove(member)
        for step in list(group.due):
            group.cancel(step)
        self.deleted_activities.extendleft(
            activity | {"AutoScalingGroupState": "Deleted"} for activity in reversed(group.activities)
        )
        del self.by_name[group.name]
        group.touch()

    def _is_live(self, group: Group) -> bool:
        """EC2 can be reset by itself, which drops the region."""
        region = self._region
        return (
            self.by_name.get(group.name) is group
            and region.cloud.regions.get((region.account, region.name)) is region
        )


def follow_instance(instance: Instance) -> None:
    if group := instance.sim.region.groups.of_instance.get(instance.id):
        group.notice(group.members[instance.id])
