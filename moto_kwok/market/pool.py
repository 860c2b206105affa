"""A pool is EC2's unit of capacity and price: one instance type, in one zone, in one market."""

from __future__ import annotations

from typing import NamedTuple

ON_DEMAND = "on-demand"
SPOT = "spot"
CAPACITY_TYPES = (ON_DEMAND, SPOT)


class Pool(NamedTuple):
    instance_type: str
    zone: str
    capacity_type: str


class Refusal(NamedTuple):
    """Why a pool gave no more instances, as AWS says it."""

    code: str
    message: str
