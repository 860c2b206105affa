"""Kubernetes resource quantities, as exact numbers."""

from __future__ import annotations

import functools
import math
import re
from fractions import Fraction

MIB = 2**20
GIB = 2**30

_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": GIB, "Mi": MIB, "Ki": 2**10}
_DECIMAL = {"E": 10**18, "P": 10**15, "T": 10**12, "G": 10**9, "M": 10**6, "k": 10**3}
_SCALES: dict[str, Fraction | int] = {
    **_BINARY,
    **_DECIMAL,
    "": 1,
    "m": Fraction(1, 10**3),
    "u": Fraction(1, 10**6),
    "n": Fraction(1, 10**9),
}
_QUANTITY = re.compile(
    r"\+?([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE]([-+]?[0-9]{1,2})|([a-zA-Z]{0,2}))"
)


@functools.lru_cache(maxsize=1024)
def parse_quantity(text: str) -> Fraction:
    parts = _QUANTITY.fullmatch(text)
    if parts and (parts[2] or parts[3] in _SCALES):
        amount = Fraction(parts[1]) * (Fraction(10) ** int(parts[2]) if parts[2] else _SCALES[parts[3]])
        if amount < 2**63:
            return amount
    raise ValueError("expected a quantity such as 2, 500m or 1Gi")


def format_cpu(cores: Fraction | int) -> str:
    millicores = math.ceil(cores * 1000)
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)


def format_bytes(amount: Fraction | int) -> str:
    """The shortest exact spelling, which the API server keeps as it is."""
    count = math.ceil(amount)
    spellings = [
        f"{count // scale}{suffix}"
        for suffix, scale in (*_BINARY.items(), *_DECIMAL.items())
        if count and count % scale == 0
    ]
    return min(spellings, key=len, default=str(count))
