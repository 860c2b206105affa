"""Attribute-based instance type selection: InstanceRequirements, as EC2 and Auto Scaling define it."""

from __future__ import annotations

import fnmatch
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from moto_kwok.instance_type import InstanceType
from moto_kwok.market.type_attributes import Attributes, attributes_of, cpu_generation, split_family

Requirements = Mapping[str, Any]
_Test = Callable[[InstanceType, Attributes], bool]

_RANGES: dict[str, Callable[[InstanceType, Attributes], float]] = {
    "VCpuCount": lambda t, _: t.vcpus,
    "MemoryMiB": lambda t, _: t.memory_mib,
    "MemoryGiBPerVCpu": lambda t, _: t.memory_mib / 1024 / t.vcpus,
    "NetworkInterfaceCount": lambda _, a: a.network_interfaces,
    "NetworkBandwidthGbps": lambda _, a: a.network_gbps,
    "BaselineEbsBandwidthMbps": lambda _, a: a.ebs_mbps,
    "TotalLocalStorageGB": lambda _, a: a.storage_gb,
    "AcceleratorCount": lambda _, a: sum(accelerator.count for accelerator in a.accelerators),
    "AcceleratorTotalMemoryMiB": lambda _, a: a.accelerator_memory_mib,
}
# A type needs one of the listed values.
_LISTS: dict[str, Callable[[Attributes], Iterable[str]]] = {
    "CpuManufacturers": lambda a: [a.cpu_manufacturer],
    "InstanceGenerations": lambda a: ["current" if a.current_generation else "previous"],
    # Whether a type may do without local storage is for LocalStorage to say.
    "LocalStorageTypes": lambda a: a.storage_types or ["hdd", "ssd"],
    "AcceleratorTypes": lambda a: [accelerator.kind for accelerator in a.accelerators],
    "AcceleratorManufacturers": lambda a: [accelerator.manufacturer for accelerator in a.accelerators],
    "AcceleratorNames": lambda a: [accelerator.name for accelerator in a.accelerators],
}
# Each is included, excluded or required, and has its own default.
_TRAITS: dict[str, tuple[str, Callable[[Attributes], bool]]] = {
    "BareMetal": ("excluded", lambda a: a.bare_metal),
    "BurstablePerformance": ("excluded", lambda a: a.burstable),
    "LocalStorage": ("included", lambda a: a.storage_gb > 0),
}
# Accelerators' names and makers are left open: AWS adds to them with each new chip.
_VALID_VALUES = {
    "CpuManufacturers": ("intel", "amd", "amazon-web-services", "apple"),
    "InstanceGenerations": ("current", "previous"),
    "LocalStorageTypes": ("hdd", "ssd"),
    "AcceleratorTypes": ("gpu", "fpga", "inference", "media"),
    **dict.fromkeys(_TRAITS, ("included", "excluded", "required")),
}

_ON_DEMAND_OVER_LOWEST = "OnDemandMaxPricePercentageOverLowestPrice"
_SPOT_OVER_LOWEST = "SpotMaxPricePercentageOverLowestPrice"
_SPOT_OF_ON_DEMAND = "MaxSpotPriceAsPercentageOfOptimalOnDemandPrice"
_MAX_TYPE_PATTERNS = 400


def validate_requirements(requirements: Requirements) -> None:
    """Raise ValueError, with a message for the AWS caller, if EC2 would refuse them."""
    for name in ("VCpuCount", "MemoryMiB"):
        if requirements.get(name) is None:
            raise ValueError(f"The request must contain the parameter InstanceRequirements.{name}.")
    for name in _RANGES:
        low, high = _bounds(requirements, name)
        if low > high:
            raise ValueError(f"Invalid {name}: Min ({low:.15g}) must not be greater than Max ({high:.15g}).")
    for name in (_ON_DEMAND_OVER_LOWEST, _SPOT_OVER_LOWEST, _SPOT_OF_ON_DEMAND):
        _number(requirements, name, 0)
    for name, valid in _VALID_VALUES.items():
        given = requirements.get(name) or []
        for value in [given] if isinstance(given, str) else given:
            if value not in valid:
                raise ValueError(f"Invalid value '{value}' for {name}. Valid values: {', '.join(valid)}.")
    for name in ("AllowedInstanceTypes", "ExcludedInstanceTypes"):
        if len(requirements.get(name) or ()) > _MAX_TYPE_PATTERNS:
            raise ValueError(f"You can specify up to {_MAX_TYPE_PATTERNS} values for {name}.")
    if requirements.get("AllowedInstanceTypes") and requirements.get("ExcludedInstanceTypes"):
        raise ValueError(
            "You can specify either AllowedInstanceTypes or ExcludedInstanceTypes, but not both."
        )
    if requirements.get(_SPOT_OVER_LOWEST) is not None and requirements.get(_SPOT_OF_ON_DEMAND) is not None:
        raise ValueError(f"You can specify either {_SPOT_OVER_LOWEST} or {_SPOT_OF_ON_DEMAND}, but not both.")
    if len(_baseline_families(requirements)) > 1:
        raise ValueError("You can specify only one instance family in BaselinePerformanceFactors.")


def matching_types(
    requirements: Requirements,
    types: Iterable[InstanceType],
    architectures: Collection[str] = (),
    virtualization_types: Collection[str] = (),
) -> list[InstanceType]:
    """The types that have every attribute, by name. Prices play no part."""
    tests = list(_tests(requirements))
    if architectures:
        tests.append(lambda _, a: not a.architectures.isdisjoint(architectures))
    if virtualization_types:
        tests.append(lambda _, a: not a.virtualization_types.isdisjoint(virtualization_types))
    candidates = [(t, attributes_of(t)) for t in types]
    for test in tests:
        candidates = [candidate for candidate in candidates if test(*candidate)]
    return sorted((t for t, _ in candidates), key=lambda t: t.name)


def within_price_protection(
    requirements: Requirements,
    matches: Sequence[InstanceType],
    capacity_type: str,
    price_of: Callable[[InstanceType, str], float],
    unit_of: Callable[[InstanceType], float] = lambda t: 1,
) -> list[InstanceType]:
    """Those of `matches` whose price for one unit of capacity is within the threshold."""
    if not matches:
        return []
    market = "spot" if capacity_type == "spot" else "on-demand"
    if market == "on-demand":
        reference_market, percent = market, 100 + _number(requirements, _ON_DEMAND_OVER_LOWEST, 20)
    elif requirements.get(_SPOT_OF_ON_DEMAND) is not None:
        reference_market, percent = "on-demand", _number(requirements, _SPOT_OF_ON_DEMAND, 100)
    else:
        reference_market, percent = market, 100 + _number(requirements, _SPOT_OVER_LOWEST, 100)
    identified = min(price_of(t, reference_market) / unit_of(t) for t in _price_references(matches))
    threshold = identified * percent / 100 * (1 + 1e-9)  # a price right on it stays in, despite rounding
    return [t for t in matches if price_of(t, market) / unit_of(t) <= threshold]


def _price_references(matches: Sequence[InstanceType]) -> Sequence[InstanceType]:
    current = [t for t in matches if attributes_of(t).current_generation]
    mainstream = [t for t in current if (parts := split_family(t.family)) and parts[0] in ("c", "m", "r")]
    return mainstream or current or matches


def _tests(requirements: Requirements) -> Iterator[_Test]:
    for name, measure in _RANGES.items():
        if requirements.get(name):
            yield _in_range(measure, *_bounds(requirements, name))
    for name, values_of in _LISTS.items():
        if requirements.get(name):
            yield _one_of(values_of, frozenset(requirements[name]))
    for name, (default, has_trait) in _TRAITS.items():
        if (choice := requirements.get(name) or default) != "included":
            yield _trait_is(has_trait, choice == "required")
    if requirements.get("RequireHibernateSupport"):
        yield lambda _, a: a.hibernates
    if requirements.get("RequireEncryptionInTransit"):
        yield lambda _, a: a.encrypts_in_transit
    if allowed := requirements.get("AllowedInstanceTypes"):
        yield _name_matches(allowed, True)
    if excluded := requirements.get("ExcludedInstanceTypes"):
        yield _name_matches(excluded, False)
    for family in _baseline_families(requirements):
        yield _as_fast_as(cpu_generation(family))


def _in_range(measure: Callable[[InstanceType, Attributes], float], low: float, high: float) -> _Test:
    return lambda t, a: low <= measure(t, a) <= high


def _one_of(values_of: Callable[[Attributes], Iterable[str]], wanted: frozenset[str]) -> _Test:
    return lambda _, a: not wanted.isdisjoint(values_of(a))


def _trait_is(has_trait: Callable[[Attributes], bool], wanted: bool) -> _Test:
    return lambda _, a: has_trait(a) == wanted


def _name_matches(patterns: Iterable[str], wanted: bool) -> _Test:
    # Only * is a wildcard. fnmatch's translation does not backtrack, however many there are.
    globs = (re.sub(r"[?\[]", r"[\g<0>]", pattern) for pattern in patterns)
    expressions = [re.compile(fnmatch.translate(glob)) for glob in globs]
    return lambda t, _: any(expression.match(t.name) for expression in expressions) == wanted


def _as_fast_as(baseline: int | None) -> _Test:
    return lambda _, a: baseline is not None and a.cpu_generation is not None and a.cpu_generation >= baseline


def _baseline_families(requirements: Requirements) -> list[str]:
    cpu = (requirements.get("BaselinePerformanceFactors") or {}).get("Cpu") or {}
    return [entry["InstanceFamily"] for entry in cpu.get("References") or () if entry.get("InstanceFamily")]


def _bounds(requirements: Requirements, name: str) -> tuple[float, float]:
    given = requirements.get(name) or {}
    return _number(given, "Min", 0, f"{name}."), _number(given, "Max", math.inf, f"{name}.")


def _number(given: Requirements, name: str, default: float, prefix: str = "") -> float:
    if (value := given.get(name)) is None:
        return default
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not number >= 0:
        raise ValueError(f"Invalid value '{value}' for {prefix}{name}. It must be a number of at least 0.")
    return number
