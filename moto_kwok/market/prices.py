"""Built-in hourly prices in US dollars: list prices for on-demand, and a model for spot."""

from __future__ import annotations

import csv
import functools
import hashlib
from dataclasses import dataclass, field
from importlib import resources

from moto_kwok.instance_type import InstanceType
from moto_kwok.market.type_attributes import attributes_of, split_family

_MIN_DISCOUNT, _MAX_DISCOUNT = 0.5, 0.8

# For estimates. The first two reproduce m6i and r6i; the others are typical of the listed families.
_PER_VCPU = 0.033
_PER_GIB = 0.00375
_PER_STORAGE_GB = 0.0001
_PER_GPU_GIB = 0.04
_PER_OTHER_ACCELERATOR = 1.0
_PER_BURSTABLE_GIB = 0.0104
_RISE_PER_GENERATION = 1.09


@dataclass
class _Table:
    per_gib: dict[str, float] = field(default_factory=dict)  # by family
    per_type: dict[str, float] = field(default_factory=dict)
    estimated: set[str] = field(default_factory=set)


@functools.lru_cache(maxsize=4096)
def on_demand_price(t: InstanceType) -> float:
    price = _from_table(t)
    return round(_estimate(t) if price is None else price, 6)


@functools.lru_cache(maxsize=65536)
def spot_price(t: InstanceType, zone: str) -> float:
    """The on-demand price less a discount that depends only on the names of the type and the zone."""
    digest = hashlib.sha256(f"{t.name} {zone}".encode(errors="replace")).digest()
    share = int.from_bytes(digest[:4], "big") / 2**32
    # The margin keeps the cheapest types within the bounds after rounding.
    low, high = _MIN_DISCOUNT + 0.001, _MAX_DISCOUNT - 0.001
    return round(on_demand_price(t) * (1 - low - share * (high - low)), 6)


def is_listed(t: InstanceType) -> bool:
    """Whether the on-demand price is a list price, and not an estimate."""
    return _from_table(t) is not None and t.name not in _table().estimated


def _from_table(t: InstanceType) -> float | None:
    table = _table()
    if t.name in table.per_type:
        return table.per_type[t.name]
    if t.described and t.family in table.per_gib:  # the memory of an unknown type is a guess
        return table.per_gib[t.family] * t.memory_mib / 1024
    return None


def _estimate(t: InstanceType) -> float:
    attributes = attributes_of(t)
    memory_gib = t.memory_mib / 1024
    # Accelerators change too much between generations for an older family to be a guide.
    if t.described and not attributes.accelerators and (rate := _rate_from_predecessor(t.family)):
        return rate * memory_gib
    if attributes.burstable:
        return _PER_BURSTABLE_GIB * memory_gib
    host = _PER_VCPU * t.vcpus + _PER_GIB * memory_gib + _PER_STORAGE_GB * attributes.storage_gb
    if any(accelerator.kind == "gpu" for accelerator in attributes.accelerators):
        return host + _PER_GPU_GIB * attributes.accelerator_memory_mib / 1024
    return host + _PER_OTHER_ACCELERATOR * sum(accelerator.count for accelerator in attributes.accelerators)


def _rate_from_predecessor(family: str) -> float | None:
    if (parts := split_family(family)) is None:
        return None
    series, generation, options = parts
    for age in (1, 2):
        if rate := _table().per_gib.get(f"{series}{generation - age}{options}"):
            return rate * _RISE_PER_GENERATION**age
    return None


@functools.cache
def _table() -> _Table:
    text = resources.files("moto_kwok.market").joinpath("on_demand_prices.csv").read_text(encoding="utf-8")
    table = _Table()
    for row in csv.DictReader(line for line in text.splitlines() if not line.startswith("#")):
        if row["usd_per_gib_hour"]:
            table.per_gib[row["family"]] = float(row["usd_per_gib_hour"])
        for entry in row["sizes"].split():
            size, _, price = entry.partition("=")
            name = f"{row['family']}.{size}"
            table.per_type[name] = float(price.removeprefix("~"))
            if price.startswith("~"):
                table.estimated.add(name)
    return table
