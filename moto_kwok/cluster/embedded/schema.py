"""The fields of each built-in kind. Decoding, protobuf, merging and OpenAPI all follow this one table.

`fields.csv` has their names, numbers and types in Kubernetes 1.34 (github.com/kubernetes/api).
"""

from __future__ import annotations

import csv
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from moto_kwok.cluster.embedded.kinds import Kind

TABLE = Path(__file__).with_name("fields.csv")

# The types that are not messages, each with what a value must be.
SCALARS = {
    "string": "a string",
    "bool": "true or false",
    "int32": "a whole number",
    "int64": "a whole number",
    "float64": "a number",
    "bytes": "base64",
    "Quantity": "a quantity",
    "IntOrString": "a whole number or a string",
    "Time": "an RFC 3339 time",
    "MicroTime": "an RFC 3339 time with microseconds",
    "JSON": "JSON",
    "JSONSchemaPropsOrBool": "a schema, true or false",
}
CUSTOM = "CustomResource"  # the message of which only `metadata` is known


class Field(NamedTuple):
    """One field of a message."""

    name: str  # empty if JSON has the inner message's fields in its place
    number: int
    type: str  # of the value, or of each item
    form: str  # "[]" for a list, "{}" for a map, "*" if unset differs from empty, or nothing
    always: bool = False  # whether it is written even when empty
    patch_strategy: str = ""
    merge_keys: tuple[str, ...] = ()  # what tells a merged list's items apart; a patch uses only the first

    @property
    def merges(self) -> bool:
        return self.form == "[]" and "merge" in self.patch_strategy


UNKNOWN = Field("", 0, "JSON", "")


def message_of(kind: Kind) -> str:
    return CUSTOM if kind.custom else kind.name


@functools.cache
def by_number(message: str) -> Mapping[int, Field]:
    fields = {}
    for _, name, number, go_type, always, strategy, keys in csv.reader(_lines().get(message, ())):
        form = go_type[:2] if go_type[0] in "[{" else "*" * go_type.startswith("*")
        inner = go_type.removeprefix(form)
        fields[int(number)] = Field(name, int(number), inner, form, bool(always), strategy, (*keys.split(),))
    return fields


@functools.cache
def by_name(message: str) -> Mapping[str, Field]:
    """The fields as JSON has them. A scalar has none."""
    fields: dict[str, Field] = {}
    for field in by_number(message).values():
        fields.update({field.name: field} if field.name else by_name(field.type))
    return fields


@functools.cache
def _lines() -> dict[str, list[str]]:
    lines = {CUSTOM: [f"{CUSTOM},metadata,1,ObjectMeta,,,"]}
    for line in TABLE.read_text().splitlines()[1:]:
        lines.setdefault(line.partition(",")[0], []).append(line)
    return lines
