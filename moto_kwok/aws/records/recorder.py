"""Follow what changes, dump only that, and rebuild everything at start-up. All of it runs under the lock."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol

from moto.ec2.models import ec2_backends
from moto.utilities.utils import get_partition

from moto_kwok.aws.compat import private
from moto_kwok.aws.core.scope import Scope, Scopes
from moto_kwok.aws.core.transactions import Change
from moto_kwok.aws.ec2.tags import set_tags
from moto_kwok.aws.records.kind import Ec2Kind, Json, Kind, Records
from moto_kwok.aws.records.kinds import KINDS
from moto_kwok.aws.records.network import RegionKind, require_unused
from moto_kwok.aws.records.reach import Reach, ids_in, reach_of
from moto_kwok.errors import StateError

log = logging.getLogger(__name__)

Table = tuple[str, str, str]  # kind, account and region

_BY_NAME = {kind.name: kind for kind in KINDS}
_BY_PREFIX = {kind.prefix: kind for kind in KINDS if isinstance(kind, Ec2Kind)}


class Sink(Protocol):
    def tables(self) -> Collection[Table]: ...

    def ids(self, table: Table) -> Collection[str]: ...

    def put(self, table: Table, record_id: str, data: Json, shared: tuple[str, ...] = ()) -> None: ...

    def remove(self, table: Table, record_id: str) -> None: ...


class Recorder:
    """Turns reported changes into records for a sink, and records into resources."""

    def __init__(self, scopes: Scopes, sink: Sink) -> None:
        self._scopes = scopes
        self._sink = sink
        self._stale: dict[Table, dict[str, None]] = {}
        self._known_scopes: set[Scope] = set()
        self._parts: dict[tuple[Table, str], tuple[str, ...]] = {}  # as of each record's last dump

    def restore(self, tables: Mapping[Table, Records]) -> None:
        for name, account, region in tables:
            if name not in _BY_NAME:
                raise StateError(f"it holds {name} records, which a newer moto-kwok wrote")
            if name == RegionKind.name and (backend := private.existing(ec2_backends, account, region)):
                require_unused(backend)
        in_order = [(kind, table) for kind in KINDS for table in tables if table[0] == kind.name]
        for step in (_load, _resume):
            for kind, (_, account, region) in in_order:
                try:
                    step(kind, kind.backends[account][region], tables[kind.name, account, region])
                except Exception as error:
                    raise StateError(
                        f"its {kind.name} records for {account} in {region} are damaged: {error!r}"
                    ) from error

    def note_everything(self) -> None:
        """Have the next `record` look at every resource of every account."""
        live = [
            (kind.name, account, region)
            for kind in KINDS
            for account, regions in list(dict.items(kind.backends))
            for region in list(dict.keys(regions))
        ]
        for name, account, region in dict.fromkeys([*live, *self._sink.tables()]):
            if name in _BY_NAME:
                self._survey(_BY_NAME[name], account, region)

    def record(self, changes: Collection[Change]) -> None:
        """Hand every record that may have changed to the sink."""
        wide = [change for change in changes if not change.resource_id]
        for change in wide:  # a region is stored whole or not at all
            if private.existing(ec2_backends, change.account, change.region):
                self._scopes.get(change.account, change.region)
        # Surveys come before single ids, so that new records are numbered in moto's order.
        self._follow_scopes()
        for change in wide:
            self._follow(change)
        for account, region, resource_id, kind, _ in changes:
            if resource_id:
                self._note(account, region, resource_id, kind)
        stale_places = {table[1:] for table in self._stale}
        for scope in self._known_scopes:  # a launch may have made the region's default key
            if (scope.account, scope.region) in stale_places:
                self._note(scope.account, scope.region, RegionKind.only_id, RegionKind.name)
        failures: list[str] = []
        while self._stale:
            table = next(iter(self._stale))
            failures += self._dump(table, self._stale.pop(table))
        if failures:
            raise StateError(f"could not record {', '.join(failures[:3])}")

    def _follow(self, change: Change) -> None:
        account, region, request = change.account, change.region, change.request
        reach, ids = reach_of(change), ids_in(request)
        if reach is Reach.EVERYTHING:
            return self.note_everything()
        # A security group's rule is stored with its group, which the request need not name.
        if reach in (Reach.SERVICE, Reach.ALL_SERVICES) or any(named.startswith("sgr-") for named in ids):
            for kind in KINDS:
                if reach is Reach.ALL_SERVICES or (request and kind.service == request.service):
                    place = get_partition(region) if kind.service == "iam" else region
                    self._survey(kind, account, place, request.action if request else "")
        for resource_id in ids:
            self._note(account, region, resource_id)

    def _follow_scopes(self) -> None:
        """A region's default VPC is stored as soon as anyone has seen it, since its ids are random."""
        before, self._known_scopes = self._known_scopes, set(self._scopes)
        for scope in before ^ self._known_scopes:
            for kind in KINDS:
                if kind.service == "ec2":
                    self._survey(kind, scope.account, scope.region)

    def _note(self, account: str, region: str, resource_id: str, kind_name: str = "") -> None:
        if kind := _BY_NAME.get(kind_name) or _BY_PREFIX.get(resource_id.partition("-")[0]):
            self._stale.setdefault((kind.name, account, region), {})[resource_id] = None

    def _survey(self, kind: Kind, account: str, region: str, action: str | None = None) -> None:
        """Note all of a kind; after an action, only those of a numerous kind that it may have changed."""
        table, backend = (kind.name, account, region), private.existing(kind.backends, account, region)
        stored, live = self._sink.ids(table), kind.resources(backend) if backend else {}
        if action is not None and backend and kind.is_numerous:
            came = [record_id for record_id in list(live) if record_id not in stored]
            went = [record_id for record_id in stored if record_id not in live]
            ids = [*came, *went, *kind.suspects(backend, action)]
        else:
            ids = [*live, *stored]
        if ids:
            self._stale.setdefault(table, {}).update(dict.fromkeys(ids))

    def _dump(self, table: Table, ids: Iterable[str]) -> list[str]:
        """Returns the records that failed: one such must not keep all the others from being stored."""
        name, account, region = table
        kind = _BY_NAME[name]
        backend = private.existing(kind.backends, account, region)
        resources = kind.resources(backend) if backend else {}
        tags = backend.tags if backend and isinstance(kind, Ec2Kind) else {}
        has_parts = type(kind).parts is not Kind.parts
        failures = []
        for record_id in ids:
            resource = resources.get(record_id)
            try:
                if resource is None or (data := kind.dump(backend, resource)) is None:
                    self._sink.remove(table, record_id)
                else:
                    if own_tags := tags.get(record_id):
                        data["Tags"] = own_tags
                    self._sink.put(table, record_id, data, kind.shared)
                if has_parts:
                    self._follow_parts(table, record_id, () if resource is None else kind.parts(resource))
            except Exception:
                log.exception("%s %s could not be recorded", name, record_id)
                failures.append(f"{name} {record_id}")
        return failures

    def _follow_parts(self, table: Table, record_id: str, parts: tuple[str, ...]) -> None:
        for part in self._parts.pop((table, record_id), ()) + parts:
            self._note(table[1], table[2], part)
        if parts:
            self._parts[table, record_id] = parts


def _load(kind: Kind, backend: Any, records: Records) -> None:
    kind.load(backend, records)
    if isinstance(kind, Ec2Kind):
        for record_id, record in records.items():
            set_tags(backend.scope, record_id, record.get("Tags"))


def _resume(kind: Kind, backend: Any, records: Records) -> None:
    kind.resume(backend, records)
