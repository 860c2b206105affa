"""boto3's values as JSON, and back. What JSON lacks becomes an object of one key, such as `$bytes`."""

from __future__ import annotations

import base64
import datetime as dt
import math
from collections.abc import Callable
from typing import Any

_READERS: dict[str, Callable[[str], object]] = {
    "$time": dt.datetime.fromisoformat,
    "$bytes": base64.b64decode,
    "$float": float,
}


def encode(value: object) -> object:
    if isinstance(value, dict):  # a caller's key that begins with $ gets a second one
        return {f"${key}" if key.startswith("$") else key: encode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, dt.datetime):
        return {"$time": value.isoformat()}
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    return value


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    for tag in value.keys() & _READERS:
        return _READERS[tag](value[tag])
    return {key.removeprefix("$"): decode(item) for key, item in value.items()}


def write_time(time: dt.datetime) -> str:
    """The time of a log's entry, which is naive and in UTC."""
    return f"{time.isoformat()}Z"


def read_time(text: str) -> dt.datetime:
    return dt.datetime.fromisoformat(text.removesuffix("Z"))
