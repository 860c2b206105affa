"""Follow what changes, dump only that, and rebuild everything at start-up. All of it runs under the lock."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol

from moto.utilities.utils import get_partition

from moto_kwok.aws.cloud import Cloud
from moto_kwok.aws.ec2 import builder
from moto_kwok.aws.records.changes import Change, Reach
from moto_kwok.aws.records.kind import Ec2Kind, Json, Kind, Records
from moto_kwok.aws.records.kinds import KINDS
from moto_kwok.aws.records.network import RegionKind, require_unused
from moto_kwok.aws.region import Region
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
    def __init__(self, cloud: Cloud, sink: Sink) -> None:
        self._cloud = cloud
        self._sink = sink
        self._changes: list[Change] = []
        self._stale: dict[Table, dict[str, None]] = {}
        self._regions: dict[tuple[str, str], Region] = {}
        self._parts: dict[tuple[Table, str], tuple[str, ...]] = {}  # as of each record's last dump

    def restore(self, tables: Mapping[Table, Records]) -> None:
        for name, account, region in tables:
            if name not in _BY_NAME:
                raise StateError(f"it holds {name} records, which a newer moto-kwok wrote")
            if name == RegionKind.name and (backend := _existing(_BY_NAME[name], account, region)):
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

    def note(self, change: Change) -> None:
        """Its effects are looked for when the transaction ends."""
        self._changes.append(change)

    def note_record(self, table: Table, record_id: str) -> None:
        self._stale.setdefault(table, {})[record_id] = None

    def note_everything(self) -> None:
        self.note(Change("", "", Reach.EVERYTHING))

    def record(self, touched: Mapping[str, Region]) -> None:
        """Hand every record that may have changed to the sink."""
        changes, self._changes = self._changes, []
        for change in changes:  # a region is stored whole or not at all
            if backend := _existing(_BY_NAME[RegionKind.name], change.account, change.region):
                self._cloud.region_of(backend)
        # Surveys come before single ids, so that new records are numbered in moto's order.
        self._follow_regions()
        for change in changes:
            self._follow(change)
        for resource_id, region in touched.items():
            self._note_id(region.account, region.name, resource_id)
        # A launch may have made the region's default key.
        for account, name in self._regions.keys() & {table[1:] for table in self._stale}:
            self.note_record((RegionKind.name, account, name), RegionKind.only_id)
        failures: list[str] = []
        while self._stale:
            table = next(iter(self._stale))
            failures += self._dump(table, self._stale.pop(table))
        if failures:
            raise StateError(f"could not record {', '.join(failures[:3])}")

    def _follow(self, change: Change) -> None:
        account, region, reach = change.account, change.region, change.reach
        if reach is Reach.EVERYTHING:
            return self._survey_everything()
        # A security group's rule is stored with its group, which the request need not name.
        if reach is not Reach.NAMED or any(named.startswith("sgr-") for named in change.ids):
            for kind in KINDS:
                if reach is Reach.ALL_SERVICES or kind.service == change.service:
                    place = get_partition(region) if kind.service == "iam" else region
                    self._survey(kind, account, place, change)
        for resource_id in change.ids:
            self._note_id(account, region, resource_id)

    def _survey_everything(self) -> None:
        live = [
            (kind.name, account, region)
            for kind in KINDS
            for account, regions in list(dict.items(kind.backends))
            for region in list(dict.keys(regions))
        ]
        for name, account, region in dict.fromkeys([*live, *self._sink.tables()]):
            if name in _BY_NAME:
                self._survey(_BY_NAME[name], account, region)

    def _follow_regions(self) -> None:
        """A region's default VPC is stored as soon as anyone has seen it, since its ids are random."""
        if self._regions == self._cloud.regions:
            return
        before, self._regions = self._regions, dict(self._cloud.regions)
        for scope in before.keys() | self._regions.keys():
            if before.get(scope) is not self._regions.get(scope):
                for kind in KINDS:
                    if kind.service == "ec2":
                        self._survey(kind, *scope)

    def _note_id(self, account: str, region: str, resource_id: str) -> None:
        if kind := _BY_PREFIX.get(resource_id.partition("-")[0]):
            self._stale.setdefault((kind.name, account, region), {})[resource_id] = None

    def _survey(self, kind: Kind, account: str, region: str, change: Change | None = None) -> None:
        table, backend = (kind.name, account, region), _existing(kind, account, region)
        stored, live = self._sink.ids(table), kind.resources(backend) if backend else {}
        if change and backend and kind.is_numerous:
            came = [record_id for record_id in list(live) if record_id not in stored]
            went = [record_id for record_id in stored if record_id not in live]
            ids = [*came, *went, *kind.suspects(backend, change.action)]
        else:
            ids = [*live, *stored]
        if ids:
            self._stale.setdefault(table, {}).update(dict.fromkeys(ids))

    def _dump(self, table: Table, ids: Iterable[str]) -> list[str]:
        """Returns the records that failed: one such must not keep all the others from being stored."""
        name, account, region = table
        kind = _BY_NAME[name]
        backend = _existing(kind, account, region)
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
            self._note_id(table[1], table[2], part)
        if parts:
            self._parts[table, record_id] = parts


def _existing(kind: Kind, account: str, region: str) -> Any:
    """Indexing moto's tables would create the backend."""
    return dict.get(dict.get(kind.backends, account) or {}, region)


def _load(kind: Kind, backend: Any, records: Records) -> None:
    kind.load(backend, records)
    if isinstance(kind, Ec2Kind):
        region = backend.here
        for record_id, record in records.items():
            builder.set_tags(region, record_id, record.get("Tags"))


def _resume(kind: Kind, backend: Any, records: Records) -> None:
    kind.resume(backend, records)
