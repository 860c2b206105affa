"""Parse an EC2 form in one pass over its fields. moto walks the whole API shape for each list item."""

from __future__ import annotations

import base64
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from moto.core.parse import default_timestamp_parser

_MAX_ROUTES = 60_000  # field names come from callers
_CONVERTERS: dict[str, Callable[[str], Any]] = {
    "integer": int,
    "long": int,
    "float": float,
    "double": float,
    "boolean": lambda text: text.lower() == "true",
    "timestamp": default_timestamp_parser,
    "blob": base64.b64decode,
}


class FieldError(ValueError):
    def __init__(self, name: str, value: str) -> None:
        super().__init__(f"Invalid value '{value[:200]}' for {name}.")


@dataclass(slots=True)
class _Route:
    """Where a field name's value goes: under `key` in the container at `parent`."""

    parent: str
    key: str | int
    shape: Any
    convert: Callable[[str], Any] | None
    is_leaf: bool


class QueryParser:
    def __init__(self, input_shape: Any) -> None:
        self._root = _Route("", "", input_shape, None, False)
        self._routes: dict[str, _Route | None] = {}

    def parse(self, fields: Iterable[tuple[str, str]]) -> dict[str, Any]:
        if self._root.shape is None:
            return {}
        if len(self._routes) > _MAX_ROUTES:
            self._routes = {}
        known = self._routes.get
        containers: dict[str, dict[Any, Any]] = {"": {}}
        lists: list[tuple[dict[Any, Any], str | int]] = []
        for name, value in fields:
            route = known(name) or self._route(name)
            if route is None or not route.is_leaf:
                continue
            parent, key, convert = route.parent, route.key, route.convert
            container = containers.get(parent)
            if container is None:
                container = self._open(parent, containers, lists)
            try:
                container[key] = value if convert is None else convert(value)
            except (ValueError, OverflowError, RuntimeError):
                raise FieldError(name, value) from None
        _close(lists)
        return _pruned(containers[""]) if any(key not in holder for holder, key in lists) else containers[""]

    def _open(
        self, name: str, containers: dict[str, dict[Any, Any]], lists: list[tuple[dict[Any, Any], str | int]]
    ) -> dict[Any, Any]:
        route = self._route(name)
        assert route is not None  # its child has a route
        holder = containers.get(route.parent)
        if holder is None:
            holder = self._open(route.parent, containers, lists)
        container: dict[Any, Any] = {}
        containers[name] = holder[route.key] = container
        if route.shape.type_name == "list":
            lists.append((holder, route.key))
        return container

    def _route(self, name: str) -> _Route | None:
        if name in self._routes:
            return self._routes[name]
        if len(name) > 500 or name.count(".") > 20 or name.startswith("."):
            return None
        parent, _, step = name.rpartition(".")
        above = self._route(parent) if parent else self._root
        key: str | int = ""
        shape = None
        if above and above.shape.type_name == "structure":
            key, shape = _members(above.shape).get(step, ("", None))
        elif above and above.shape.type_name == "list" and step.isascii() and step.isdigit():
            key, shape = int(step), None if step.startswith("0") else above.shape.member
        if shape is None:
            return None
        is_leaf = shape.type_name not in ("structure", "list", "map")
        route = self._routes[name] = _Route(parent, key, shape, _CONVERTERS.get(shape.type_name), is_leaf)
        return route


def _close(lists: list[tuple[dict[Any, Any], str | int]]) -> None:
    """Turn numbered items into lists, inner ones first. As in moto, a list ends at its first gap."""
    for holder, key in reversed(lists):
        numbered, items = holder[key], []
        for number in range(1, len(numbered) + 1):
            if number not in numbered:
                break
            items.append(numbered[number])
        if items:
            holder[key] = items
        else:
            del holder[key]


def _pruned(value: Any) -> Any:
    """Without the containers that a dropped list left empty."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _pruned(item)) not in ({}, [])}
    if isinstance(value, list):
        items = [_pruned(item) for item in value]
        return items[: items.index({})] if {} in items else items
    return value


@functools.lru_cache(maxsize=4096)
def _members(structure: Any) -> dict[str, tuple[str, Any]]:
    members = {}
    for name, shape in structure.members.items():
        located = shape.serialization.get("name", name)
        members[shape.serialization.get("queryName") or located[0].upper() + located[1:]] = (name, shape)
    return members
