"""The mapping between a resource's attributes and the fields of its record."""

from __future__ import annotations

import datetime as dt
import functools
from collections.abc import Callable, Collection
from contextlib import suppress
from operator import attrgetter
from typing import Any, TypeVar

from moto.core.types import Base64EncodedString
from moto.core.utils import camelcase_to_underscores

Json = dict[str, Any]
Value = TypeVar("Value")
_TIMES = ("Time", "createdAt", "NotBefore")


class Fields:
    """The stored names of a record, each with the attribute that holds it.

    `names` are those whose attribute is the same in snake case. Each of `others` gives its attribute and, if
    need be, what parses its JSON. An attribute that a resource lacks is an error, unless it is `optional`.
    """

    def __init__(
        self,
        names: str = "",
        optional: Collection[str] = (),
        **others: str | tuple[str, Callable[[Any], object]],
    ) -> None:
        fields = {name: camelcase_to_underscores(name) for name in names.split()} | others
        specs = {name: (spec, None) if isinstance(spec, str) else spec for name, spec in fields.items()}
        self.paths = {name: path for name, (path, _) in specs.items()}
        self._optional = {name: self.paths[name] for name in optional}
        self._required = {name: attrgetter(path) for name, path in self.paths.items() if name not in optional}
        self._setters = []
        for name, (path, parse) in specs.items():
            parent, _, attribute = path.rpartition(".")
            self._setters.append((name, attrgetter(parent) if parent else None, attribute, parse))

    def dump(self, resource: object) -> Json:
        record = {name: get(resource) for name, get in self._required.items()}
        for name, path in self._optional.items():
            with suppress(AttributeError):
                record[name] = attrgetter(path)(resource)
        return record

    def load(self, resource: Value, record: Json) -> Value:
        """Fill in the resource and return it. A field that the record lacks keeps moto's value."""
        for name, parent_of, attribute, parse in self._setters:
            if name in record:
                owner, value = parent_of(resource) if parent_of else resource, record[name]
                if name in self._required:
                    getattr(owner, attribute)  # raises, where setattr would create it
                setattr(owner, attribute, value if parse is None or value is None else parse(value))
        return resource


def parse_time(stored: Value) -> dt.datetime | Value:
    """A datetime from its stored text. Some of moto's times are numbers or free text, and stay so."""
    try:
        return dt.datetime.fromisoformat(stored) if isinstance(stored, str) else stored
    except ValueError:
        return stored


def parse_times(record: Json) -> Json:
    """One of AWS's structures, with its times as datetimes again."""
    return {name: parse_time(value) if name.endswith(_TIMES) else value for name, value in record.items()}


@functools.lru_cache(maxsize=64)
def parse_user_data(text: str) -> Base64EncodedString | str:
    """User data as moto holds it. CloudFormation and some direct callers leave it unencoded."""
    try:
        return text and Base64EncodedString(text)
    except ValueError:
        return text
