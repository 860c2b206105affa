"""What an instance draws on while it runs: its pool, quotas, a reservation, a placement group, the bill."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from moto_kwok.aws import catalog
from moto_kwok.aws.errors import refused
from moto_kwok.market import refusals
from moto_kwok.market.allocator import Limit
from moto_kwok.market.pool import Pool
from moto_kwok.market.rules import QuotaRule

if TYPE_CHECKING:
    from moto_kwok.aws.ec2.instance import Instance
    from moto_kwok.aws.region import Region


def depth(region: Region, pool: Pool) -> float:
    """How many more instances the pool has."""
    count = region.cloud.rules.capacity(region.account, pool)
    return math.inf if count is None else max(0, count - region.usage[pool])


def market_limits(region: Region, pool: Pool) -> list[Limit]:
    limits = []
    if (left := depth(region, pool)) < math.inf:
        limits.append(Limit(pool, left, 1, refusals.no_capacity(pool)))
    scope = (region.account, pool.instance_type, region.name, pool.capacity_type)
    for quota in region.cloud.rules.matching(QuotaRule, *scope):
        used = sum(
            count * catalog.instance_type(other.instance_type).vcpus
            for other, count in region.usage.items()
            if quota.covers(region.account, other.instance_type, region.name, other.capacity_type)
        )
        vcpus = catalog.instance_type(pool.instance_type).vcpus
        limits.append(
            Limit(quota.patterns, quota.vcpus - used, vcpus, refusals.over_quota(pool, quota.vcpus))
        )
    return limits


def require(limits: Iterable[Limit]) -> None:
    """Raise unless there is room for all: limits that share a key add up."""
    needed: dict[object, float] = {}
    for limit in limits:
        needed[limit.key] = needed.get(limit.key, 0) + limit.cost
        if needed[limit.key] > limit.available:
            raise refused(limit.refusal)


def limits_to_start(instances: Sequence[Instance]) -> Iterator[Limit]:
    planned: Counter[str] = Counter()  # places taken in each reservation
    for instance in instances:
        region, pool = instance.sim.region, _current_pool(instance)
        yield from region.placement_groups.limits(getattr(instance.placement, "group_id", None), pool.zone)
        if reservation := region.reservations.for_restart(instance, pool, planned):
            planned[reservation.id] += 1
            yield from region.reservations.limits(reservation, pool)
        else:
            yield from market_limits(region, pool)


def reclaim(instance: Instance) -> None:
    """For a stopped instance, whose type may have been changed meanwhile."""
    require(limits_to_start([instance]))
    follow_type(instance)
    reservation = instance.sim.region.reservations.for_restart(instance, instance.sim.pool, Counter())
    instance.capacity_reservation_id = reservation.id if reservation else None
    hold(instance)


def follow_type(instance: Instance) -> None:
    sim = instance.sim
    sim.pool = _current_pool(instance)
    sim.price = sim.region.price(sim.pool)


def hold(instance: Instance) -> None:
    sim = instance.sim
    sim.holds_capacity = True
    sim.region.cloud.meter.add(sim.price)
    sim.region.placement_groups.count(instance, +1)
    if not sim.region.reservations.join(instance):
        use(sim.region, sim.pool, +1)


def release(instance: Instance) -> None:
    sim = instance.sim
    if not sim.holds_capacity:
        return
    sim.holds_capacity = False
    sim.region.cloud.meter.add(-sim.price)
    sim.region.placement_groups.count(instance, -1)
    if not sim.region.reservations.leave(instance):
        use(sim.region, sim.pool, -1)


def use(region: Region, pool: Pool, count: int) -> None:
    region.usage[pool] += count
    if not region.usage[pool]:
        del region.usage[pool]


def _current_pool(instance: Instance) -> Pool:
    return instance.sim.pool._replace(instance_type=instance.instance_type)
