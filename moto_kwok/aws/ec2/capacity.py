"""What an instance draws on while it runs: its pool, quotas, a reservation, a placement group, the bill."""

from __future__ import annotations

import math
from collections.abc import Iterable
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


def limits_to_start(instance: Instance) -> list[Limit]:
    region, pool = instance.sim.region, _current_pool(instance)
    limits = region.placement_groups.limits(getattr(instance.placement, "group_id", None), pool.zone)
    if reservation := region.reservations.for_restart(instance, pool):
        return [*limits, *region.reservations.limits(reservation, pool)]
    return [*limits, *market_limits(region, pool)]


def reclaim(instance: Instance) -> None:
    """For a stopped instance, whose type may have been changed meanwhile."""
    require(limits_to_start(instance))
    sim = instance.sim
    sim.pool = _current_pool(instance)
    sim.price = sim.region.price(sim.pool)
    reservation = sim.region.reservations.for_restart(instance, sim.pool)
    instance.capacity_reservation_id = reservation.id if reservation else None
    hold(instance)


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
