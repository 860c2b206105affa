"""The Cluster protocol, spoken to a real API server."""

from __future__ import annotations

import json
import os
import threading
import weakref
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any
from urllib.parse import quote, urlencode

from moto_kwok.cluster.kubeconfig import Kubeconfig
from moto_kwok.cluster.protocol import NODES, PAGE_SIZE, ApiError, Event, Json, Page, PatchType, Resource
from moto_kwok.cluster.real.credentials import Credentials
from moto_kwok.cluster.real.official_client import ApiClients
from moto_kwok.cluster.real.transport import ANSWER_SECONDS, JSON, Transport, error_from_status
from moto_kwok.errors import ClusterError

_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_WATCH_SECONDS = 120  # also bounds how long a silently dead connection goes unnoticed


class RealCluster:
    in_process = False

    def __init__(self, config: Kubeconfig) -> None:
        self._config = config
        self._credentials = Credentials(config)
        self._transport = Transport(self._credentials)
        self._api_clients = ApiClients(self._credentials, self._transport.proxy)
        self._watches: weakref.WeakSet[_Watch] = weakref.WeakSet()

    @classmethod
    def connect(cls, kubeconfig: str | None, in_cluster: bool = False) -> RealCluster:
        """Reads only the named file, or the pod's service account, and checks that it can list Nodes."""
        if bool(kubeconfig) == in_cluster:
            raise ClusterError("a real cluster needs either kubeconfig or in_cluster")
        cluster = cls(Kubeconfig.read(kubeconfig) if kubeconfig else Kubeconfig.of_this_pod())
        try:
            cluster.list_page(NODES, limit=1, metadata_only=True)
        except BaseException as error:
            cluster.close()
            if isinstance(error, ApiError):
                raise ClusterError(f"cannot list Nodes at {cluster._config.server}: {error}") from error
            raise
        return cluster

    @property
    def description(self) -> str:
        return f"{self._config.server} (context {self._config.name})"

    def now(self) -> datetime:
        return datetime.now(timezone.utc)

    def get(self, resource: Resource, name: str) -> Json:
        return self._transport.call("GET", _path(resource, name))

    def list_page(
        self,
        resource: Resource,
        *,
        label_selector: str = "",
        limit: int = PAGE_SIZE,
        continue_token: str = "",
        metadata_only: bool = False,
    ) -> Page:
        query = urlencode({"labelSelector": label_selector, "limit": limit, "continue": continue_token})
        accept = _METADATA_LIST if metadata_only else JSON
        answer = self._transport.call("GET", f"{_path(resource)}?{query}", accept=accept)
        try:
            metadata, items, kind = answer["metadata"], answer["items"] or [], answer["kind"]
            for item in items:  # a list's items come without these
                item.update(apiVersion=answer["apiVersion"], kind=kind.removesuffix("List"))
            return Page(items, metadata["resourceVersion"], metadata.get("continue", ""))
        except (AttributeError, KeyError, TypeError):
            raise ClusterError(f"{self._config.server} is not a Kubernetes API server") from None

    def watch(self, resource: Resource, resource_version: str, *, label_selector: str = "") -> _Watch:
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": resource_version,
            "labelSelector": label_selector,
            "timeoutSeconds": _WATCH_SECONDS,
        }
        watch = _Watch(self._transport, f"{_path(resource)}?{urlencode(query)}")
        self._watches.add(watch)
        return watch

    def create(self, resource: Resource, body: Json, *, metadata_only: bool = False) -> Json:
        return self._transport.call(
            "POST", _path(resource), body, accept=_METADATA if metadata_only else JSON
        )

    def replace(self, resource: Resource, body: Json) -> Json:
        return self._transport.call("PUT", _path(resource, body["metadata"]["name"]), body)

    def patch(
        self,
        resource: Resource,
        name: str,
        patch: Json | list[Json],
        patch_type: PatchType = PatchType.MERGE,
        *,
        status: bool = False,
    ) -> Json:
        path = _path(resource, name) + ("/status" if status else "")
        return self._transport.call("PATCH", path, patch, content_type=patch_type.value)

    def delete(
        self, resource: Resource, name: str, *, uid: str | None = None, resource_version: str | None = None
    ) -> None:
        options = {"preconditions": {"uid": uid, "resourceVersion": resource_version}}
        self._transport.call("DELETE", _path(resource, name), options)

    def kubeconfig_path(self) -> str:
        return self._credentials.kubeconfig_file()

    def write_kubeconfig(self, path: str | os.PathLike[str]) -> None:
        self._config.write(path)

    def api_client(self) -> Any:
        return self._api_clients.new()

    def close(self) -> None:
        for watch in list(self._watches):
            watch.close()
        self._transport.close()
        self._api_clients.close()
        self._credentials.close()


class _Watch:
    def __init__(self, transport: Transport, path: str) -> None:
        self._transport = transport
        self._connection, response = transport.open("GET", path, b"", JSON, JSON)
        self._connection.socket.settimeout(_WATCH_SECONDS + ANSWER_SECONDS)
        self._parts = self._connection.body(response)
        self._reading = threading.Lock()
        self._closed = False

    def __iter__(self) -> Iterator[Event]:
        unfinished = b""
        while received := self._receive():
            *lines, unfinished = (unfinished + received).split(b"\n")
            for line in filter(None, lines):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise error_from_status(event["object"])
                yield Event(event["type"], event["object"])

    def close(self) -> None:
        self._closed = True
        self._connection.interrupt()
        with self._reading:
            self._transport.discard(self._connection)

    def _receive(self) -> bytes:
        try:
            with self._reading, self._transport.discarding_on_failure(self._connection):
                return b"" if self._closed else next(self._parts, b"")
        except ClusterError:
            if self._closed:
                return b""
            raise


def _path(resource: Resource, name: str | None = None) -> str:
    if name == "":  # the path would be the collection's, and a DELETE of that takes every object
        raise ApiError(400, "BadRequest", "resource name may not be empty")
    scope = f"/namespaces/{quote(resource.namespace, safe='')}" if resource.namespace else ""
    return f"/api/v1{scope}/{resource.plural}" + (f"/{quote(name, safe='')}" if name else "")
