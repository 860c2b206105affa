"""The pages of every listing, with the sizes that botocore's model gives it."""

from __future__ import annotations

import functools
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from moto.core.utils import get_service_model

Result = Mapping[str, object]

NO_LIMIT = 2**31 - 1
_SIZES = ("MaxResults", "MaxRecords", "MaxItems", "maxResults")
_TOKENS = ("NextToken", "Marker", "nextToken")
# Many limits are only in a parameter's description, and some not even there.
_RANGE = r"between (\d+) and (\d+)|maximum (?:value )?is ()(\d+)|limit of ()(\d+)"
_DEFAULT = r"(?:[Dd]efault(?: value)?(?: is|:)|defaults to) (\d+)|(\d+) results and a nextToken"
_UNDESCRIBED = {
    "DescribeInstances": {"min": 5},
    "DescribeInstanceStatus": {"min": 5, "max": 1000},
    "DescribeInstanceTypes": {"default": 100},
    "DescribeInstanceTypeOfferings": {"default": 1000},
    "DescribeLaunchTemplates": {"default": 200},
    "DescribeLaunchTemplateVersions": {"default": 200},
    "DescribeSpotPriceHistory": {"default": 1000},
    "DescribeTrafficSources": {"default": 100, "max": 100},
    "DescribeWarmPool": {"default": 50},
    "GetProducts": {"default": 100},
}
_NAMES = re.compile(r"(?i)(id|name|arn|key|identifier)$")


class Described(NamedTuple):
    """A list whose entries are costly, so that only those on the page are made."""

    items: Sequence[Any]
    describe: Callable[[Any], object]


class Paging(NamedTuple):
    """How one listing is paged: the names of its two parameters, and its sizes."""

    size: str
    token: str
    minimum: int
    maximum: int
    default: int

    def cut(self, result: Result, size: int, token: str | None) -> Result:
        """One page of a whole result. Its lists count as one, in their order."""
        lists = {key: _as_described(value) for key, value in result.items() if is_list(value)}
        everything = [item for listed in lists.values() for item in listed.items]
        start = _position(everything, token) if token else 0
        end, page = start + size, dict(result)
        page["IsTruncated"] = is_truncated = end < len(everything)
        page[self.token] = f"{end}-{_identity(everything[end])}" if is_truncated else None
        for key, (items, describe) in lists.items():
            page[key] = list(map(describe, items[max(0, start) : max(0, end)]))
            start, end = start - len(items), end - len(items)
        return page


@functools.cache
def paging_of(service: str, action: str) -> Paging | None:
    """None for an action that is no listing."""
    members = getattr(get_service_model(service).operation_model(action).input_shape, "members", {})
    size, token = (next(filter(members.__contains__, names), None) for names in (_SIZES, _TOKENS))
    if not (size and token):
        return None
    text = re.sub("<.*?>", "", members[size].documentation)
    limits: dict[str, int] = {}
    if found := re.search(_RANGE, text):
        least, most = (number for number in found.groups() if number is not None)
        limits |= {"min": int(least or 1), "max": int(most)}
    if found := re.search(_DEFAULT, text):
        limits["default"] = int(found[1] or found[2])
    limits |= members[size].metadata | _UNDESCRIBED.get(action, {})
    return Paging(
        size, token, limits.get("min", 1), limits.get("max", NO_LIMIT), limits.get("default", NO_LIMIT)
    )


def is_token(token: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,10}-[0-9a-f]{8}", token))


def _position(items: Sequence[object], token: str) -> int:
    """Where a page starts. The token names its first item, so that changes before it shift nothing."""
    number, _, identity = token.partition("-")
    offset = int(number)
    if offset < len(items) and _identity(items[offset]) == identity:
        return offset
    moved = (position for position, item in enumerate(items) if _identity(item) == identity)
    return min(moved, key=lambda position: abs(position - offset), default=offset)


def _identity(item: object) -> str:
    names: object = item
    if isinstance(item, dict):
        names = [value for key, value in item.items() if _NAMES.search(key) and isinstance(value, str)]
    elif not isinstance(item, str):
        names = [str(getattr(item, name, "")) for name in ("id", "name")]
    return f"{zlib.crc32(ascii(names).encode()):08x}"


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping))


def _as_described(value: Any) -> Described:
    return value if isinstance(value, Described) else Described(list(value), lambda item: item)
