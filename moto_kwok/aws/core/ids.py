"""Random ids, from moto's source so that its seed holds."""

from __future__ import annotations

from moto_kwok.aws.compat.seams import random_hex


def resource_id(prefix: str) -> str:
    return f"{prefix}-{random_hex(17)}"


def uuid() -> str:
    digits = random_hex(32)
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
