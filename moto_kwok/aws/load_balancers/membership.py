"""Register and deregister instances in one region. Each costs the same however many there are."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from moto.elb.models import elb_backends
from moto.elbv2.models import elbv2_backends

from moto_kwok.aws.ec2 import lifecycle
from moto_kwok.aws.ec2.launch_data import Data

if TYPE_CHECKING:
    from moto_kwok.aws.ec2.instance import Instance
    from moto_kwok.aws.region import Region

_DELAY = "deregistration_delay.timeout_seconds"


class InstanceIds(dict[str, None]):
    """An ordered set that moto can go on using as the list that it replaces."""

    def extend(self, instance_ids: Iterable[str]) -> None:
        self.update(dict.fromkeys(instance_ids))

    def __radd__(self, others: list[str]) -> list[str]:
        return list(dict.fromkeys([*others, *self]))


class LoadBalancers:
    """`attached` holds LoadBalancerNames and TargetGroupARNs. Those that no longer exist are skipped."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._ended: set[str] = set()

    @property
    def classic(self) -> dict[str, Any]:
        return self._table(elb_backends, "load_balancers")

    @property
    def target_groups(self) -> dict[str, Any]:
        return self._table(elbv2_backends, "target_groups")

    def join(self, attached: Data, instance_ids: Collection[str]) -> None:
        for balancer in _among(self.classic, attached["LoadBalancerNames"]):
            _group_members(balancer).extend(instance_ids)
        for target_group in _among(self.target_groups, attached["TargetGroupARNs"]):
            target_group.targets.update({key: {"Id": key, "Port": target_group.port} for key in instance_ids})

    def leave(self, attached: Data, instance_ids: Collection[str]) -> None:
        for balancer in _among(self.classic, attached["LoadBalancerNames"]):
            deregister_classic(balancer, instance_ids)
        for target_group in _among(self.target_groups, attached["TargetGroupARNs"]):
            deregister_targets(target_group, instance_ids)

    def note_end(self, instance_id: str) -> None:
        self._ended.add(instance_id)
        self._region.cloud.soon(self, self._drop_ended)

    def _drop_ended(self) -> None:
        """A terminated target drains for its group's deregistration delay."""
        ended, self._ended = self._ended, set()
        for balancer in self.classic.values():
            deregister_classic(balancer, ended)
        for target_group in self.target_groups.values():
            for key in ended & target_group.targets.keys():
                target_group.terminated_targets[key] = target_group.targets.pop(key)
                self._end_draining_later(target_group, key)

    def _end_draining_later(self, target_group: Any, key: str) -> None:
        delay = str(target_group.attributes.get(_DELAY))
        self._region.cloud.timers.after(
            int(delay) if delay.isdecimal() else 0,
            (target_group.arn, key),
            lambda: target_group.terminated_targets.pop(key, None),
        )

    def _table(self, backends: Any, name: str) -> dict[str, Any]:
        backend = dict.get(dict.get(backends, self._region.account) or {}, self._region.name)  # creates none
        return getattr(backend, name, {})


def follow_instance(instance: Instance) -> None:
    if instance.state in lifecycle.ENDING:
        instance.sim.region.load_balancers.note_end(instance.id)


def deregister_classic(balancer: Any, instance_ids: Collection[str]) -> None:
    """moto keeps a group's registrations apart, where deregistration does not look."""
    members = _group_members(balancer)
    for key in instance_ids:
        members.pop(key, None)
    balancer.instance_sparse_ids = [key for key in balancer.instance_sparse_ids if key not in instance_ids]


def deregister_targets(target_group: Any, target_ids: Iterable[str]) -> None:
    """No connection is open, so there is nothing to wait for."""
    for key in target_ids:
        target_group.terminated_targets.pop(key, None)
        target = target_group.targets.pop(key, None)
        if target and not key.startswith("i-"):  # moto needs the note only to call an address `unused`
            target_group.deregistered_targets[key] = target


def _group_members(balancer: Any) -> InstanceIds:
    if not isinstance(balancer.instance_autoscaling_ids, InstanceIds):
        balancer.instance_autoscaling_ids = InstanceIds.fromkeys(balancer.instance_autoscaling_ids)
    members: InstanceIds = balancer.instance_autoscaling_ids
    return members


def _among(table: dict[str, Any], keys: Iterable[str]) -> Iterator[Any]:
    return (table[key] for key in keys if key in table)
