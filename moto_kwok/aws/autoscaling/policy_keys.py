"""moto files policies and scheduled actions by name alone, but each group may use the same names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Table = dict[str, Any]


def put(table: Table, stock_put: Callable[[], Any]) -> Any:
    """The first of a name keeps moto's key, so that stock moto still finds it after uninstalling."""
    before = dict(table)
    entry = stock_put()
    table.clear()
    table.update(before)
    group, name = entry.auto_scaling_group_name, _name_of(entry)
    table[key_of(table, group, name) or (f"{group}:{name}" if name in table else name)] = entry
    return entry


def key_of(table: Table, group: str | None, name_or_arn: str) -> str | None:
    for key, entry in table.items():
        is_named = _name_of(entry) == name_or_arn and group in (None, entry.auto_scaling_group_name)
        if is_named or getattr(entry, "arn", None) == name_or_arn:
            return key
    return None


def _name_of(entry: Any) -> str:
    return str(getattr(entry, "policy_name", None) or entry.scheduled_action_name)
