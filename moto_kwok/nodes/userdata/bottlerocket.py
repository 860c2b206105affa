"""Bottlerocket's TOML settings."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from moto_kwok.nodes.kubelet import Family, KubeletOptions
from moto_kwok.nodes.userdata.documents import as_text, list_at, mapping_at
from moto_kwok.nodes.userdata.state import MAX_NESTING, ParseError, ParseState
from moto_kwok.nodes.view import Taint

_SETTINGS = re.compile(r"""^[ \t]{0,80}(?:\[[ \t]{0,80})?["']?settings["']?[ \t]{0,80}[.\]=]""", re.MULTILINE)
# The parser's cost grows with the square of the number of parts in a dotted key.
_MAX_DOTS_IN_A_LINE = 256
_MAX_CHARACTERS = 64 * 1024


def matches(text: str) -> bool:
    return _SETTINGS.search(text) is not None


def read(text: str, state: ParseState) -> None:
    state.written_for(Family.BOTTLEROCKET)
    document = _load(text)
    options = state.options
    kubernetes = mapping_at(document, "settings", "kubernetes")
    if "max-pods" in kubernetes:
        options.set_max_pods(as_text(kubernetes["max-pods"]))
    for table, apply_entry in (
        ("node-labels", options.add_label),
        ("kube-reserved", options.reserve_for_kube),
        ("system-reserved", options.reserve_for_system),
        ("eviction-hard", options.set_eviction_threshold),
    ):
        with state.part():
            for key, value in _entries(mapping_at(kubernetes, table)):
                apply_entry(key, as_text(value))
    with state.part():
        for key, taints in _entries(mapping_at(kubernetes, "node-taints")):
            _add_taints(options, key, taints)
    for command in mapping_at(document, "settings", "bootstrap-commands").values():
        if _sets_up_instance_store(command):
            options.set_instance_store_policy("raid0")


def _load(text: str) -> dict[str, object]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    if len(text) > _MAX_CHARACTERS or any(line.count(".") > _MAX_DOTS_IN_A_LINE for line in text.split("\n")):
        raise ParseError("is TOML that is too large or too deeply nested")
    try:
        document: dict[str, object] = tomllib.loads(text)
    except ValueError as error:
        place = re.search(r"\(at (line \d+)", str(error))
        raise ParseError("is not valid TOML" + (f" ({place[1]})" if place else "")) from None
    except RecursionError:
        raise ParseError("is TOML that is too deeply nested") from None
    return document


def _entries(table: dict[str, object], path: tuple[str, ...] = ()) -> Iterator[tuple[str, object]]:
    """A table's entries, flattened: TOML nests an unquoted `memory.available`, which is meant as one key."""
    for key, value in table.items():
        if isinstance(value, dict) and len(path) < MAX_NESTING:
            yield from _entries(value, (*path, key))
        else:
            yield ".".join((*path, key)), value


def _add_taints(options: KubeletOptions, key: str, taints: object) -> None:
    for taint in taints if isinstance(taints, list) else [taints]:
        value, _, effect = as_text(taint).rpartition(":")
        options.add_taint(Taint(key, value, effect))


def _sets_up_instance_store(command: object) -> bool:
    if not isinstance(command, dict) or command.get("mode") == "off":
        return False
    lines = list_at(command, "commands")
    return any(isinstance(line, list) and line[1:3] == ["ephemeral-storage", "init"] for line in lines)
