"""EC2's filter semantics: filters are ANDed, even repeated ones; values are ORed; * and ? are wildcards."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import translate
from re import compile as compile_regex
from typing import Any, TypeVar

from moto_kwok.aws.core.errors import ec2_error, invalid_value
from moto_kwok.aws.ec2.launch_data import Data

T = TypeVar("T")
Test = Callable[[Any], bool]
Fields = Mapping[str, str]  # each filter's dotted path; an empty path is a field that nothing has


def value_test(patterns: Sequence[str]) -> Callable[[str], bool]:
    exact = frozenset(patterns)
    wild = [_as_glob(pattern) for pattern in patterns if any(mark in pattern for mark in "*?\\")]
    if not wild:
        return exact.__contains__
    match = compile_regex("|".join(map(translate, wild))).match
    return lambda value: match(value) is not None or value in exact


def compile_filters(
    filters: Iterable[Data], fields: Fields, tags_of: Callable[[Any], Mapping[str, str]]
) -> Test:
    tests = [
        _one_filter(entry.get("Name"), value_test(entry.get("Values", ())), fields, tags_of)
        for entry in filters
    ]

    def passes(item: Any) -> bool:
        for test in tests:  # noqa: SIM110  # all() costs twice as much, for each of 50,000 instances
            if not test(item):
                return False
        return True

    return passes


def select(described: Iterable[dict[str, Any]], params: Data, fields: Fields) -> list[dict[str, Any]]:
    """Filter resources that are in the shape of the answer already."""
    test = compile_filters(params.get("Filters", ()), fields, _tags_in)
    return [item for item in described if test(item)]


def page(items: Sequence[T], params: Data, key: str) -> dict[str, Any]:
    """For lists that rarely change. The token is an offset."""
    start = read_token(params)
    end = start + (page_size(params) or len(items))
    return {key: items[start:end], "NextToken": str(end) if end < len(items) else None}


def read_token(params: Data) -> int:
    token: str = params.get("NextToken") or "0"
    if not (token.isascii() and token.isdigit() and len(token) < 20):
        raise ec2_error("InvalidPaginationToken", f"The pagination token '{token}' is not valid.")
    return int(token)


def page_size(params: Data) -> int | None:
    size: int | None = params.get("MaxResults")
    if size is not None and size < 0:
        raise invalid_value(f"Value ({size}) for parameter maxResults is invalid.")
    return size or None


def texts(value: Any) -> Iterator[str]:
    """A field's values as filters spell them."""
    if isinstance(value, (list, tuple, set)):
        for item in value:
            yield from texts(item)
    elif isinstance(value, bool):
        yield str(value).lower()
    elif isinstance(value, dt.datetime):
        yield value.isoformat()[:19] + ".000Z"
    elif value is not None:
        yield str(value)


def _one_filter(
    name: str | None,
    accepts: Callable[[str], bool],
    fields: Fields,
    tags_of: Callable[[Any], Mapping[str, str]],
) -> Test:
    if name == "tag-key":
        return lambda item: any(map(accepts, tags_of(item)))
    if name == "tag-value":
        return lambda item: any(map(accepts, tags_of(item).values()))
    if name and name.startswith("tag:"):
        key = name[4:]
        return lambda item: (value := tags_of(item).get(key)) is not None and accepts(value)
    if name is None or name not in fields:
        raise invalid_value(f"The filter '{name or 'null'}' is invalid")
    path = fields[name].split(".")

    def test(item: Any) -> bool:
        value = _follow(item, path)
        return accepts(value) if type(value) is str else any(map(accepts, texts(value)))

    return test


def _follow(value: Any, path: Sequence[str]) -> Any:
    for depth, step in enumerate(path):
        if isinstance(value, (list, tuple, set)):
            return [_follow(item, path[depth:]) for item in value]
        value = value.get(step) if isinstance(value, dict) else getattr(value, step, None)
    return value


def _tags_in(described: Data) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in described.get("Tags", ())}


def _as_glob(pattern: str) -> str:
    """EC2 has no character classes, and a backslash makes the next character plain."""
    glob, characters = [], iter(pattern)
    for character in characters:
        plain = next(characters, "\\") if character == "\\" else None
        literal = plain or character
        glob.append(f"[{literal}]" if literal == "[" or (plain and literal in "*?") else literal)
    return "".join(glob)
