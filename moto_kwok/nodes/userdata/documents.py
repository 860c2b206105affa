"""YAML and JSON, read within bounds. Scalars stay text, so that a label 1.30 does not become 1.3."""

from __future__ import annotations

import json
from collections.abc import Iterator

import yaml

from moto_kwok.nodes.userdata.state import MAX_NESTING, ParseError, ParseState

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


def load_documents(text: str, what: str, state: ParseState) -> list[object]:
    if text.lstrip().startswith("{"):
        try:
            return [json.loads(text, parse_int=str, parse_float=str)]  # YAML would refuse its tabs
        except (ValueError, RecursionError):
            pass  # it may yet be YAML in flow style
    try:
        return _Builder(yaml.parse(text, Loader=_LOADER), state).documents()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" (line {mark.line + 1} of the {what})" if mark else f" (in the {what})"
        raise ParseError(f"is not valid YAML{place}") from None


def section(document: object, *path: str) -> object:
    """What is at `path`, or None where the document stops short of it."""
    for depth, key in enumerate(path):
        if document is None:
            return None
        if not isinstance(document, dict):
            raise ParseError(f"has no mapping at {'.'.join(path[:depth]) or 'its top level'}")
        document = document.get(key)
    return document


def mapping_at(document: object, *path: str) -> dict[str, object]:
    found = section(document, *path)
    if found is not None and not isinstance(found, dict):
        raise ParseError(f"has no mapping at {'.'.join(path)}")
    return found or {}


def list_at(document: object, *path: str) -> list[object]:
    found = section(document, *path)
    if found is not None and not isinstance(found, list):
        raise ParseError(f"has no list at {'.'.join(path)}")
    return found or []


def as_text(value: object) -> str:
    """A scalar as it was written. A list or a mapping comes out as text that every check refuses."""
    if isinstance(value, (list, dict)):
        return "[...]" if isinstance(value, list) else "{...}"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int) and value.bit_length() > 256:  # str() refuses the very longest
        return "<a huge number>"
    return "" if value is None else str(value)


class _Builder:
    """Builds from events, since PyYAML's own composers bound neither nesting nor aliases."""

    def __init__(self, events: Iterator[yaml.Event], state: ParseState) -> None:
        self._events = events
        self._state = state
        self._anchors: dict[str, tuple[object, int]] = {}
        self._size = 0  # of all that was built so far, with aliases written out

    def documents(self) -> list[object]:
        return [self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]

    def _node(self, event: yaml.NodeEvent, depth: int) -> object:
        if depth > MAX_NESTING:
            raise ParseError(f"is nested more than {MAX_NESTING} deep")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor))
        size_before = self._size
        self._size += 1
        value: object
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._children(depth)
        else:
            value = _mapping(self._children(depth))
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before)
        return value

    def _children(self, depth: int) -> list[object]:
        children = []
        while isinstance(event := next(self._events), yaml.NodeEvent):  # until the collection's end
            children.append(self._node(event, depth + 1))
        return children

    def _alias(self, anchor: str) -> object:
        if anchor not in self._anchors:
            raise ParseError("has a YAML alias with no finished anchor before it")
        value, size = self._anchors[anchor]
        self._state.grow(size)
        self._size += size
        return value


def _mapping(keys_and_values: list[object]) -> dict[str, object]:
    mapping = dict(zip(map(as_text, keys_and_values[::2]), keys_and_values[1::2], strict=True))
    merged = mapping.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if isinstance(defaults, dict):
            for key, value in defaults.items():
                mapping.setdefault(key, value)
    return mapping
