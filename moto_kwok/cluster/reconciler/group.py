"""Several clusters' Node syncs, run as one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack

from moto_kwok.cluster.protocol import Json
from moto_kwok.cluster.reconciler.controller import Reconciler, SyncStatus


class Reconcilers:
    """A `Reconciler` for each cluster, by name. The source of each gives it only that cluster's instances."""

    def __init__(self, by_name: Mapping[str, Reconciler]) -> None:
        self._by_name = by_name
        self._all = list(by_name.values())

    def only(self, name: str | None) -> Reconcilers:
        """That cluster's, or all of them without a name."""
        return Reconcilers({name: self._by_name[name]}) if name else self

    def start(self, new_store: str | None) -> None:
        for reconciler in self._all:
            reconciler.start(new_store)

    def mark(self, ids: Collection[str]) -> None:
        for reconciler in self._all:
            reconciler.mark(ids)

    def mark_all(self) -> None:
        for reconciler in self._all:
            reconciler.mark_all()

    def flush(self, real: bool = True) -> None:
        """Wait for the embedded clusters and, with `real`, for the others too."""
        for reconciler in self._all:
            if real or reconciler.in_process:
                reconciler.flush()

    def sync(self) -> None:
        with ExitStack() as each:  # all of them, even if one cluster is down
            for reconciler in self._all:
                each.callback(reconciler.sync)

    def stop(self, remove_nodes: bool) -> None:
        for reconciler in self._all:  # an embedded API takes its Nodes with it
            reconciler.stop(remove_nodes and not reconciler.in_process)

    def nodes(self) -> Iterator[Json]:
        return (node for reconciler in self._all for node in reconciler.nodes())

    def node_names(self) -> Mapping[str, str]:
        return {key: name for reconciler in self._all for key, name in reconciler.node_names().items()}

    def not_ready(self) -> Mapping[str, str]:
        return {key: why for reconciler in self._all for key, why in reconciler.not_ready().items()}

    def status(self) -> SyncStatus:
        each = [reconciler.status() for reconciler in self._all]
        return SyncStatus(
            sum(status.nodes for status in each),
            sum(status.backlog for status in each),
            sum(status.errors for status in each),
            next((status.last_error for status in each if status.last_error), None),
        )
