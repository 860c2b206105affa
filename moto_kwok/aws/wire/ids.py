"""Random ids in one draw. moto draws once per character."""

from __future__ import annotations

from moto.moto_api._internal import mock_random


def random_hex(size: int = 8) -> str:
    return f"{mock_random.getrandbits(4 * size):0{size}x}" if size else ""


def resource_id(prefix: str) -> str:
    return f"{prefix}-{random_hex(17)}"


def uuid() -> str:
    digits = random_hex(32)
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
