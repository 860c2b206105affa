"""How one kind of resource is stored. `kinds.KINDS` lists them all."""

from __future__ import annotations

import datetime as dt
import functools
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Any, ClassVar

from moto.core.types import Base64EncodedString
from moto.ec2.models import ec2_backends

Json = dict[str, Any]
Records = Mapping[str, Json]  # by id, in the order in which they were first stored


class Kind:
    """`backend` is always moto's backend of this kind's service, for one account and region."""

    name: ClassVar[str]  # part of the stored format
    service: ClassVar[str]  # as botocore spells it
    backends: ClassVar[Any]  # moto's BackendDict
    # Top-level fields that many records have in common. Each value is stored once, so `load` must copy
    # one that will be changed in place.
    shared: ClassVar[tuple[str, ...]] = ()
    # Too many to dump after each request. A change to one needs `Scope.report`.
    is_numerous: ClassVar[bool] = False

    def resources(self, backend: Any) -> Mapping[str, Any]:
        """By id. A numerous kind must return a table that exists already."""
        raise NotImplementedError

    def dump(self, backend: Any, resource: Any) -> Json | None:
        """None if this one is not stored. Datetimes become ISO text, and sets sorted lists."""
        raise NotImplementedError

    def load(self, backend: Any, records: Records) -> None:
        """Rebuild the resources without side effects. The kinds listed earlier are loaded already."""
        raise NotImplementedError

    def resume(self, backend: Any, records: Records) -> None:
        """Runs once every kind is loaded, for references to later kinds."""

    def parts(self, resource: Any) -> tuple[str, ...]:
        """The ids of the EC2 resources that may change along with this one."""
        return ()

    def suspects(self, backend: Any, action: str) -> Iterable[str]:
        """Those of a numerous kind that the action may have changed without naming or touching them."""
        return ()


class Ec2Kind(Kind):
    """A resource with an EC2 id. Its tags are dumped and loaded for it."""

    service = "ec2"
    backends = ec2_backends
    prefix: ClassVar[str]  # of its ids


class Fields:
    """Stored names, each with the attribute that holds it and, if need be, what reads its JSON back."""

    def __init__(self, **fields: str | tuple[str, Callable[[Any], Any]]) -> None:
        specs = {name: (spec, None) if isinstance(spec, str) else spec for name, spec in fields.items()}
        self._paths = {name: path for name, (path, _) in specs.items()}
        self._get_all = attrgetter(*self._paths.values())
        self._setters = []
        for name, (path, read) in specs.items():
            parent, _, attribute = path.rpartition(".")
            self._setters.append((name, attrgetter(parent) if parent else None, attribute, read))

    def dump(self, resource: Any) -> Json:
        try:
            values = self._get_all(resource)
        except AttributeError:  # one that this release of moto lacks, or sets only at times
            dumped = {}
            for name, path in self._paths.items():
                with suppress(AttributeError):
                    dumped[name] = attrgetter(path)(resource)
            return dumped
        return dict(zip(self._paths, values if len(self._paths) > 1 else [values], strict=True))

    def load(self, resource: Any, record: Json) -> None:
        """A field that the record lacks keeps the value that moto gave it."""
        for name, parent_of, attribute, read in self._setters:
            if name in record:
                value = record[name]
                value = value if read is None or value is None else read(value)
                setattr(parent_of(resource) if parent_of else resource, attribute, value)


def moment(text: Any) -> Any:
    """A datetime from its stored text. Some of moto's times are numbers or free text, and stay so."""
    try:
        return dt.datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return text


def dump_user_data(user_data: object) -> str | None:
    return None if user_data is None else str(user_data)


@functools.lru_cache(maxsize=64)
def load_user_data(text: str | None) -> Any:
    """CloudFormation and some direct callers leave it unencoded."""
    try:
        return text and Base64EncodedString(text)
    except ValueError:
        return text
