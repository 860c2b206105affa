"""Ties the cloud to a store: restores it at start-up, and then records each transaction."""

from __future__ import annotations

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from moto_kwok.aws.cloud import Cloud
from moto_kwok.aws.records.changes import Change
from moto_kwok.aws.records.recorder import Recorder
from moto_kwok.aws.region import Region
from moto_kwok.cluster.protocol import Cluster
from moto_kwok.errors import StateError
from moto_kwok.settings import Settings
from moto_kwok.simulator.persistence_run import TABLE, RunRecords
from moto_kwok.state.config_map_store import ConfigMapStore
from moto_kwok.state.file_store import FileStore
from moto_kwok.state.ledger import Ledger, Tables
from moto_kwok.state.store import Store, damaged

log = logging.getLogger(__name__)


def store_for(settings: Settings, cluster: Cluster, on_replaced: Callable[[], None]) -> Store | None:
    if settings.backup_namespace:
        return ConfigMapStore(cluster, settings.backup_namespace, settings.owner, on_replaced)
    return FileStore(settings.state) if settings.state else None


@contextmanager
def collection_paused() -> Iterator[None]:
    """A restore builds no garbage, and looking for some took a quarter of its time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


class Persistence:
    """`open` and `close` may wait for the cluster. Call the rest inside a transaction."""

    def __init__(self, cloud: Cloud, store: Store) -> None:
        self.store = store
        self.run = RunRecords(cloud)
        self._cloud = cloud
        self._ledger = Ledger(store)
        self._recorder = Recorder(cloud, self._ledger)
        self._stored: Tables = {}
        self._is_recording = False

    def open(self) -> None:
        self._stored = self._ledger.open()
        try:
            self.run.read(self._stored.pop(TABLE, {}))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise damaged(self.store.description, f"its Simulator records: {error!r}") from error

    def restore(self) -> None:
        stored, self._stored = self._stored, {}
        try:
            self._recorder.restore(stored)
        except StateError as error:
            raise StateError(f"{self.store.description} cannot be restored: {error}") from error
        self.run.resume_meter()
        if stored:
            log.info("Restored %d instances from %s", len(self._cloud.instances), self.store.description)

    def start_recording(self) -> None:
        """Nothing is written before this, so a start that fails leaves the store as it was."""
        cloud = self._cloud
        cloud.on_commit, cloud.on_change = self._commit, self._recorder.note
        cloud.on_record_touched = self._recorder.note_record
        self._is_recording = True
        self.note_everything()

    def note_everything(self) -> None:
        self._recorder.note_everything()

    def close(self) -> None:
        try:
            if self._is_recording:
                self._stop_recording()
        finally:
            self.store.close()

    def _stop_recording(self) -> None:
        cloud = self._cloud
        with cloud.lock:
            try:
                with cloud.transaction():
                    self.note_everything()  # a host may have changed moto's backends without a request
            finally:
                self._is_recording = False
                cloud.on_commit, cloud.on_change = lambda touched: None, self._refuse
                cloud.on_record_touched = lambda table, record_id: None

    def _commit(self, touched: dict[str, Region]) -> None:
        try:
            self._recorder.record(touched)
        finally:
            self.run.record(self._ledger)
            self._write()

    def _write(self) -> None:
        known_problem = self.store.problem
        try:
            self._ledger.commit()
        except StateError as error:
            if str(error) != known_problem:
                log.error("%s; calls that change anything will fail until it can", error)
            raise

    def _refuse(self, change: Change) -> None:
        raise StateError(f"{self.store.description} is closed")
