"""The recorder, which dumps only what changed and rebuilds everything at start-up, all under the lock."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from moto.ec2.models import ec2_backends
from moto.utilities.utils import get_partition

from moto_kwok.aws.compat import private
from moto_kwok.aws.core.scope import Scope, Scopes
from moto_kwok.aws.core.transactions import Change
from moto_kwok.aws.records.fields import Json
from moto_kwok.aws.records.kind import Records, StoredKind
from moto_kwok.aws.records.kinds import KINDS
from moto_kwok.aws.records.network import REGION, REGION_ID, require_unused
from moto_kwok.aws.records.reach import Reach, ids_in, reach_of
from moto_kwok.errors import StateError

log = logging.getLogger(__name__)

Table = tuple[str, str, str]  # kind, account and region

_BY_NAME = {kind.name: kind for kind in KINDS}
_BY_PREFIX = {kind.prefix: kind for kind in KINDS if kind.prefix}


class Sink(Protocol):
    """Where records go: a store's ledger."""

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
            if name == REGION.name and (backend := private.existing(ec2_backends, account, region)):
                require_unused(backend)
        in_order = [(kind, table) for kind in KINDS for table in tables if table[0] == kind.name]
        steps = [(kind.load, table) for kind, table in in_order]
        steps += [(kind.finish, table) for kind, table in in_order]
        for step, (name, account, region) in steps:
            try:
                step(account, region, tables[name, account, region])
            except Exception as error:
                raise StateError(
                    f"its {name} records for {account} in {region} are damaged: {error!r}"
                ) from error

    def mark_all_stale(self) -> None:
        """Have the next `record` look at every resource of every account but the sandboxes'."""
        live = [
            (kind.name, *place) for kind in KINDS for place in kind.places() if self._scopes.owns(place[0])
        ]
        for name, account, region in dict.fromkeys([*live, *self._sink.tables()]):
            if name in _BY_NAME:
                self._scan(_BY_NAME[name], account, region)

    def record(self, changes: Collection[Change]) -> None:
        """Hand every record that may have changed to the sink."""
        wide = [change for change in changes if not change.resource_id]
        for change in wide:  # a region is stored whole or not at all
            if private.existing(ec2_backends, change.account, change.region):
                self._scopes.get(change.account, change.region)
        # Scans come before single ids, so that new records are numbered in moto's order.
        self._scan_changed_scopes()
        for change in wide:
            self._scan_reach(change)
        for account, region, resource_id, kind, _ in changes:
            if resource_id:
                self._mark_stale(account, region, resource_id, kind)
        stale_places = {table[1:] for table in self._stale}
        for scope in self._known_scopes:  # a launch may have made the region's default key
            if (scope.account, scope.region) in stale_places:
                self._mark_stale(scope.account, scope.region, REGION_ID, REGION.name)
        failures: list[str] = []
        while self._stale:
            table = next(iter(self._stale))
            failures += self._dump(table, self._stale.pop(table))
        if failures:
            raise StateError(f"could not record {', '.join(failures[:3])}")

    def _scan_reach(self, change: Change) -> None:
        account, region, request = change.account, change.region, change.request
        reach, ids = reach_of(change), ids_in(request)
        if change.kind:
            return self._scan(_BY_NAME[change.kind], account, region, "")
        if reach is Reach.EVERYTHING:
            return self.mark_all_stale()
        # A security group's rule is stored with its group, which the request need not name.
        if reach in (Reach.SERVICE, Reach.ALL_SERVICES) or any(named.startswith("sgr-") for named in ids):
            for kind in KINDS:
                if reach is Reach.ALL_SERVICES or (request and kind.service == request.service):
                    place = get_partition(region) if kind.service == "iam" else region
                    self._scan(kind, account, place, request.action if request else "")
        for resource_id in ids:
            self._mark_stale(account, region, resource_id)

    def _scan_changed_scopes(self) -> None:
        """Store a region's default VPC as soon as anyone has seen it, since its ids are random."""
        before, self._known_scopes = self._known_scopes, set(self._scopes)
        for scope in before ^ self._known_scopes:
            for kind in KINDS:
                if kind.service == "ec2":
                    self._scan(kind, scope.account, scope.region)

    def _mark_stale(self, account: str, region: str, resource_id: str, kind_name: str = "") -> None:
        if kind := _BY_NAME.get(kind_name) or _BY_PREFIX.get(resource_id.partition("-")[0]):
            self._stale.setdefault((kind.name, account, region), {})[resource_id] = None

    def _scan(self, kind: StoredKind, account: str, region: str, action: str | None = None) -> None:
        """Mark all of a kind as stale, or those that an action may have changed."""
        table = (kind.name, account, region)
        if ids := kind.stale_ids(account, region, self._sink.ids(table), action):
            self._stale.setdefault(table, {}).update(dict.fromkeys(ids))

    def _dump(self, table: Table, ids: Iterable[str]) -> list[str]:
        """Hand records to the sink, and return those that failed, which must not hold up the others."""
        name, account, region = table
        kind, failures = _BY_NAME[name], []
        dump = kind.dumper(account, region)
        for record_id in ids:
            try:
                record, parts = dump(record_id)
                if record is None:
                    self._sink.remove(table, record_id)
                else:
                    self._sink.put(table, record_id, record, kind.shared)
                for part in self._parts.pop((table, record_id), ()) + parts:
                    self._mark_stale(account, region, part)
                if parts:
                    self._parts[table, record_id] = parts
            except Exception:
                log.exception("%s %s could not be recorded", name, record_id)
                failures.append(f"{name} {record_id}")
        return failures
