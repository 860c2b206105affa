"""The Cluster protocol, by direct calls to the registry. HTTP starts only when someone needs it."""

from __future__ import annotations

import datetime as dt
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from moto_kwok.cluster.embedded.registry import Registry
from moto_kwok.cluster.embedded.storage import Cursor
from moto_kwok.cluster.protocol import PAGE_SIZE, Event, Json, Page, PatchType, Resource
from moto_kwok.errors import ClusterError

if TYPE_CHECKING:
    from moto_kwok.cluster.embedded.endpoint import Endpoint


class EmbeddedCluster:
    """A `Cluster` whose objects live in this process."""

    in_process = True

    def __init__(self, host: str = "127.0.0.1", port: int = 0, token: str | None = None) -> None:
        # The simulator replaces these two, so they are passed on through lambdas.
        self.before_read: Callable[[], None] = lambda: None  # runs before each HTTP request is handled
        self.now: Callable[[], dt.datetime] = lambda: dt.datetime.now(dt.timezone.utc)
        self._host, self._port, self._token = host, port, token
        self._registry = Registry(lambda: self.now())
        self._lock = threading.Lock()
        self._endpoint: Endpoint | None = None
        self._closed = False

    @property
    def description(self) -> str:
        endpoint = self._endpoint
        return f"embedded API at {endpoint.config.server}" if endpoint else "embedded API"

    def start_server(self) -> str:
        """Listen, unless already listening, and return the URL."""
        return self._listening().config.server

    def get(self, resource: Resource, name: str) -> Json:
        return self._registry.collection(resource).get(name).decode()

    def list_page(
        self,
        resource: Resource,
        *,
        label_selector: str = "",
        limit: int = PAGE_SIZE,
        continue_token: str = "",
        metadata_only: bool = False,
    ) -> Page:
        listing = self._registry.collection(resource).select(label_selector, "", limit, continue_token)
        return Page([entry.decode() for entry in listing.entries], listing.version, listing.continue_token)

    def watch(self, resource: Resource, resource_version: str, *, label_selector: str = "") -> _Watch:
        present, cursor = self._registry.collection(resource).watch(resource_version, label_selector)
        return _Watch([Event("ADDED", entry.decode()) for entry in present], cursor)

    def create(self, resource: Resource, body: Json, *, metadata_only: bool = False) -> Json:
        return self._registry.collection(resource).create(body).decode()

    def replace(self, resource: Resource, body: Json) -> Json:
        return self._registry.collection(resource).replace(body["metadata"]["name"], body).decode()

    def patch(
        self,
        resource: Resource,
        name: str,
        patch: Json | list[Json],
        patch_type: PatchType = PatchType.MERGE,
        *,
        status: bool = False,
    ) -> Json:
        return self._registry.collection(resource).patch(name, patch, patch_type, status=status).decode()

    def delete(
        self, resource: Resource, name: str, *, uid: str | None = None, resource_version: str | None = None
    ) -> None:
        self._registry.collection(resource).delete(name, uid, resource_version)

    def kubeconfig_path(self) -> str:
        return self._listening().access.kubeconfig_path()

    def write_kubeconfig(self, path: str | os.PathLike[str]) -> None:
        self._listening().config.write(path)

    def api_client(self) -> Any:
        return self._listening().access.api_client()

    def close(self) -> None:
        with self._lock:
            endpoint, self._endpoint, self._closed = self._endpoint, None, True
        self._registry.close()
        if endpoint is not None:
            endpoint.close()

    def _listening(self) -> Endpoint:
        from moto_kwok.cluster.embedded.endpoint import Endpoint  # most tests never pay for this

        with self._lock:
            if self._closed:
                raise ClusterError("the cluster has been closed")
            if self._endpoint is None:
                self._endpoint = Endpoint(
                    self._registry, self._host, self._port, self._token, lambda: self.before_read()
                )
            return self._endpoint


class _Watch:
    def __init__(self, initial: list[Event], cursor: Cursor) -> None:
        self._initial = deque(initial)
        self._cursor = cursor

    def __iter__(self) -> Iterator[Event]:
        while self._initial:
            yield self._initial.popleft()
        while True:
            events = self._cursor.advance(timeout=None)
            if self._cursor.closed:
                return
            for event_type, entry in events:
                yield Event(event_type, entry.decode())
            yield Event("BOOKMARK", {"metadata": {"resourceVersion": str(self._cursor.version)}})

    def close(self) -> None:
        self._cursor.close()
