"""Counts and listings for people to look at. The lock is held only to copy references."""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from moto_kwok.aws import catalog
from moto_kwok.aws.cloud import Cloud
from moto_kwok.aws.ec2.instance import Instance
from moto_kwok.aws.ec2.lifecycle import ACTIVE
from moto_kwok.market.decisions import explain
from moto_kwok.market.pool import SPOT, Pool

OTHER = "other"
MOST_CALL_KINDS = 1000
_MOST_WORDS = 20


class Cohort(NamedTuple):
    account: str
    pool: Pool
    state: str


@dataclass(slots=True)
class Tally:
    instances: int = 0
    nodes: int = 0
    hourly_cost: float = 0.0

    def add(self, other: Tally) -> None:
        self.instances += other.instances
        self.nodes += other.nodes
        self.hourly_cost += other.hourly_cost


def count(cloud: Cloud, node_names: Mapping[str, str]) -> dict[Cohort, Tally]:
    tallies: dict[tuple[str, Pool, str], Tally] = {}
    for instance in _instances(cloud):
        sim = instance.sim
        key = (sim.region.account, sim.pool, instance._state.name)
        tally = tallies.get(key) or tallies.setdefault(key, Tally())
        tally.instances += 1
        tally.nodes += instance.id in node_names
        if sim.holds_capacity:
            tally.hourly_cost += sim.price
    return {Cohort(*key): tally for key, tally in tallies.items()}


def catalogued(pool: Pool) -> Pool:
    """With the names that a caller made up folded into one."""
    return Pool(
        pool.instance_type if pool.instance_type in catalog.TYPES else OTHER,
        pool.zone if pool.zone in catalog.ZONE_IDS else OTHER,
        pool.capacity_type,
    )


def zones_down(cloud: Cloud, places: Iterable[tuple[str, str]]) -> set[str]:
    """Among `places`, which are accounts and zones, and the default account's zones in the home region."""
    home = [(catalog.default_account(), zone) for zone in home_zones(cloud)]
    with cloud.lock:
        return {zone for account, zone in (*places, *home) if cloud.rules.is_down(account, zone)}


def home_zones(cloud: Cloud) -> list[str]:
    return catalog.ZONES.get(cloud.settings.region, [])


def call_totals(cloud: Cloud) -> Counter[tuple[str, str, str | None]]:
    """By service, action and error. Callers choose those names, so late kinds are folded into one."""
    with cloud.lock:
        kinds = iter(list(cloud.journal.totals.items()))
    totals = Counter(dict(itertools.islice(kinds, MOST_CALL_KINDS)))
    for (_, _, error), calls in kinds:
        totals[OTHER, OTHER, error and OTHER] += calls
    return totals


def search(
    cloud: Cloud, node_names: Mapping[str, str], query: str, offset: int, limit: int
) -> dict[str, Any]:
    """Newest first. Each word must occur somewhere. Terminated instances show only by state or id."""
    words = query.lower().split()[:_MOST_WORDS]
    found = _instances(cloud)[::-1]
    if not any(word == "terminated" or word.startswith("i-") for word in words):
        found = [instance for instance in found if instance._state.name != "terminated"]
    if words:
        texts = ((instance, _text_of(instance, node_names)) for instance in found)
        found = [instance for instance, text in texts if all(map(text.__contains__, words))]
    with cloud.lock:
        rows = [_row(instance, node_names) for instance in found[offset : offset + limit]]
    return {"total": len(found), "offset": offset, "instances": rows}


def launches(cloud: Cloud, last: int, most_pools: int) -> list[dict[str, Any]]:
    """The latest decisions, newest first. Each has the pools that were tried, then the best of the rest."""
    with cloud.lock:
        rounds = list(itertools.islice(reversed(cloud.journal._rounds), last))
    described = []
    for time, account, region, requester, demand, allocation in rounds:
        tried = dict.fromkeys([*allocation.counts, *allocation.refusals])
        untried = (offer for offer in allocation.ranked if offer not in tried)
        shown = list(itertools.islice(itertools.chain(tried, untried), most_pools))
        described.append(
            {
                "time": time,
                "account": account,
                "region": region,
                "requester": requester,
                "strategy": demand.strategy,
                "target": demand.target,
                "fulfilled": allocation.fulfilled,
                "pool_count": len(allocation.ranked),
                "pools": explain(dataclasses.replace(allocation, ranked=shown), demand),
            }
        )
    return described


def _instances(cloud: Cloud) -> list[Instance]:
    with cloud.lock:
        return list(cloud.instances.values())


def _text_of(instance: Instance, node_names: Mapping[str, str]) -> str:
    sim = instance.sim
    tags = map("=".join, instance.tags_by_key.copy().items())  # a copy, since the lock is not held
    known = (instance.id, instance._state.name, node_names.get(instance.id, ""), sim.fleet_id or "")
    return " ".join((*known, sim.region.account, *sim.pool, *tags)).lower()


def _row(instance: Instance, node_names: Mapping[str, str]) -> dict[str, Any]:
    sim = instance.sim
    can_be_reclaimed = instance.lifecycle in (SPOT, "interruptible-capacity-reservation")
    return {
        "id": instance.id,
        "account": sim.region.account,
        **sim.pool._asdict(),
        "state": instance.state,
        "node": node_names.get(instance.id),
        "price": sim.price,
        "interruptible": can_be_reclaimed and instance.state in ACTIVE and not sim.warned,
        "interrupted": sim.warned and instance.state in ACTIVE,
        "tags": dict(instance.tags_by_key),
    }
