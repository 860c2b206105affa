"""The figures of a run: their names in report.json, their words, and how they are worked out."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from moto_kwok.settings import values


def dollars(amount: float) -> str:
    """With at least three significant digits, since a short run costs fractions of a cent."""
    return f"${amount:,.{max(2, 2 - math.floor(math.log10(amount))) if amount > 1e-6 else 2}f}"


def count(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


def seconds(number: float) -> str:
    return f"{count(number)} s"


def share(fraction: float) -> str:
    return f"{fraction:.0%}"


class Figure(NamedTuple):
    """How to name and show a figure, and how to read a limit on it."""

    label: str
    show: Callable[[float], str] = count
    read: Callable[[object], float] = values.number


def _money(label: str) -> Figure:
    return Figure(label, dollars, lambda limit: values.number(str(limit).removeprefix("$")))


FIGURES = {
    "cost": _money("Cost of the run"),
    "on_demand_cost": _money("On-demand cost"),
    "spot_cost": _money("Spot cost"),
    "mean_hourly_cost": _money("Cost an hour, on average"),
    "final_hourly_cost": _money("Cost an hour, at the end"),
    "pending_seconds_p50": Figure("Pod wait, median", seconds, values.seconds),
    "pending_seconds_p95": Figure("Pod wait, 95th percentile", seconds, values.seconds),
    "pending_seconds_max": Figure("Pod wait, worst", seconds, values.seconds),
    "final_pending_pods": Figure("Pods pending at the end"),
    "lowest_availability": Figure("Lowest availability", share, values.fraction),
    "mean_availability": Figure("Availability, on average", share, values.fraction),
    "evictions": Figure("Evictions"),
    "peak_nodes": Figure("Nodes at the peak"),
    "final_nodes": Figure("Nodes at the end"),
    "nodes_added": Figure("Nodes added"),
    "nodes_removed": Figure("Nodes removed"),
    "cpu_requested_share": Figure("CPU requested, of allocatable", share, values.fraction),
    "memory_requested_share": Figure("Memory requested, of allocatable", share, values.fraction),
    "aws_calls": Figure("AWS calls"),
    "aws_throttles": Figure("AWS calls throttled"),
}


class Sample(NamedTuple):
    """One second's readings. CPU is in cores, and memory in GiB."""

    seconds: float
    cost: float
    hourly_cost: float
    spot_hourly_cost: float
    machine_load: float
    nodes: int
    running_pods: int
    pending_pods: int
    availability: float
    cpu_requested: float
    cpu_allocatable: float
    memory_requested: float
    memory_allocatable: float


def over_time(samples: Sequence[Sample]) -> dict[str, object]:
    """The figures that follow from the samples. The total cost is the server's meter, not an estimate."""
    last, spot = samples[-1], 0.0
    by_hour: dict[int, float] = defaultdict(float)
    for before, after in pairwise(samples):
        spent, rate = after.cost - before.cost, before.hourly_cost + after.hourly_cost
        by_hour[int(before.seconds // 3600)] += spent
        spot += spent * min(1, _ratio(before.spot_hourly_cost + after.spot_hourly_cost, rate))
    total = Sample._make(map(sum, zip(*samples, strict=True)))
    return {
        "cost": last.cost,
        "on_demand_cost": max(0, last.cost - spot),
        "spot_cost": spot,
        "mean_hourly_cost": total.hourly_cost / len(samples),
        "final_hourly_cost": last.hourly_cost,
        "cost_by_hour": {str(hour + 1): cost for hour, cost in by_hour.items()},
        "final_pending_pods": last.pending_pods,
        "mean_availability": total.availability / len(samples),
        "peak_nodes": max(sample.nodes for sample in samples),
        "final_nodes": last.nodes,
        "cpu_requested_share": _ratio(total.cpu_requested, total.cpu_allocatable),
        "memory_requested_share": _ratio(total.memory_requested, total.memory_allocatable),
    }


def percentile(numbers: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(numbers)[math.ceil(len(numbers) * percent / 100) - 1] if numbers else 0.0


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
