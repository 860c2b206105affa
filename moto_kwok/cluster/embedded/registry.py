"""What each verb means, whether it comes over HTTP or by a direct call."""

from __future__ import annotations

import base64
import datetime as dt
import secrets
import uuid
from collections.abc import Callable
from typing import NamedTuple

from moto_kwok.cluster.embedded import failures
from moto_kwok.cluster.embedded.kinds import KINDS, NAMESPACE, NODE, Kind
from moto_kwok.cluster.embedded.patching import patched
from moto_kwok.cluster.embedded.selectors import Selector, index_of
from moto_kwok.cluster.embedded.shapes import decoded
from moto_kwok.cluster.embedded.storage import Cursor, Entry, Storage, encode
from moto_kwok.cluster.embedded.validation import validate
from moto_kwok.cluster.protocol import Json, PatchType, Resource
from moto_kwok.nodes.syntax import format_time

MAX_OBJECT_BYTES = 3 << 20

_SET_BY_SERVER = (
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
)
_MODIFIED = "the object has been modified; please apply your changes to the latest version and try again"
# The official client refuses a nodeInfo that lacks any of these, and Go always writes them.
_BLANK_NODE_INFO = dict.fromkeys(
    (
        *("architecture", "bootID", "containerRuntimeVersion", "kernelVersion", "kubeProxyVersion"),
        *("kubeletVersion", "machineID", "operatingSystem", "osImage", "systemUUID"),
    ),
    "",
)


class Listing(NamedTuple):
    """One page of a list."""

    entries: list[Entry]
    version: str
    continue_token: str
    remaining: int | None


class Registry:
    """The objects of every kind, and the clock that stamps them."""

    def __init__(self, now: Callable[[], dt.datetime]) -> None:
        self.now = now
        self.storage = {plural: Storage() for plural in KINDS}
        for name in ("default", "kube-system"):
            self.collection(Resource(NAMESPACE.plural)).create({"metadata": {"name": name}})

    def collection(self, resource: Resource, *, dry_run: bool = False) -> Collection:
        kind = KINDS.get(resource.plural)
        if kind is None or (resource.namespace and not kind.namespaced):
            raise failures.no_such_path()
        return Collection(self, kind, resource.namespace, dry_run)

    def close(self) -> None:
        for storage in self.storage.values():
            storage.close()


class Collection:
    """The objects of one kind, in one namespace or in all."""

    def __init__(self, registry: Registry, kind: Kind, namespace: str, dry_run: bool) -> None:
        self.kind = kind
        self._namespace = namespace
        self._storage = registry.storage[kind.plural]
        self._namespaces = registry.storage[NAMESPACE.plural]
        self._now = registry.now
        self._dry_run = dry_run

    def get(self, name: str) -> Entry:
        if (entry := self._storage.get(self._key(name))) is None:
            raise failures.not_found(self.kind.plural, name)
        return entry

    def select(self, labels: str = "", fields: str = "", limit: int = 0, continue_token: str = "") -> Listing:
        """One page. Later ones carry the first page's version, so that a watch from it misses no change."""
        first_version, after_key = _read_token(continue_token) if continue_token else ("", "")
        found = self._storage.select(Selector(self.kind, self._namespace, labels, fields), after_key, limit)
        version = first_version or str(found.version)
        token = (
            base64.urlsafe_b64encode(f"{version} {found.last_key}".encode()).decode()
            if found.last_key
            else ""
        )
        return Listing(found.entries, version, token, found.remaining)

    def watch(self, version: str, labels: str = "", fields: str = "") -> tuple[list[Entry], Cursor]:
        """The present objects, unless a version is given, and a cursor for later changes."""
        selector = Selector(self.kind, self._namespace, labels, fields)
        if version in ("", "0"):
            present = self._storage.select(selector)
            return present.entries, Cursor(self._storage, selector, present.version)
        if not version.isdecimal() or len(version) > 20:
            raise failures.bad_request(f"invalid resource version {version!r}")
        return [], Cursor(self._storage, selector, int(version))

    def create(self, body: object) -> Entry:
        new = self._decoded(body)
        metadata = new["metadata"]
        if "resourceVersion" in metadata:
            raise failures.bad_request("resourceVersion should not be set on objects to be created")
        if self.kind.namespaced and self._namespaces.get(f"/{self._namespace}") is None:
            raise failures.not_found(NAMESPACE.plural, self._namespace)
        if "name" not in metadata and "generateName" in metadata:
            metadata["name"] = metadata["generateName"][:58] + secrets.token_hex(3)[:5]
        for key in _SET_BY_SERVER:
            metadata.pop(key, None)
        metadata.update(uid=str(uuid.uuid4()), creationTimestamp=format_time(self._now()))
        validate(self.kind, new)
        with self._storage.changed:
            if self._storage.get(self._key(metadata["name"])) is not None:
                raise failures.already_exists(self.kind.plural, metadata["name"])
            return self._commit(new)

    def replace(self, name: str, body: object, *, status: bool = False) -> Entry:
        return self._update(name, lambda _: body, status)

    def patch(self, name: str, patch: object, patch_type: PatchType, *, status: bool = False) -> Entry:
        return self._update(name, lambda entry: patched(entry.decode(), patch, patch_type), status)

    def delete(self, name: str, uid: object = None, version: object = None) -> tuple[Entry, bool]:
        """The object's last state, and whether it is gone rather than held by a finalizer."""
        with self._storage.changed:
            entry = self.get(name)
            body = entry.decode()
            metadata = body["metadata"]
            self._require(metadata, "uid", uid)
            self._require(metadata, "resourceVersion", version)
            if "finalizers" not in metadata:
                return self._commit(body, deleted=True), True
            if "deletionTimestamp" not in metadata:
                metadata.update(deletionTimestamp=format_time(self._now()), deletionGracePeriodSeconds=0)
                entry = self._commit(body)
            return entry, False

    def _update(self, name: str, propose: Callable[[Entry], object], status: bool) -> Entry:
        if status and not self.kind.has_status:
            raise failures.no_such_path()
        with self._storage.changed:
            entry = self.get(name)
            old, new = entry.decode(), self._decoded(propose(entry))
            before, metadata = old["metadata"], new["metadata"]
            if metadata.get("name") != name:
                raise failures.bad_request(
                    f"the name of the object does not match the name on the URL ({name})"
                )
            if metadata.get("resourceVersion") not in (None, before["resourceVersion"]):
                raise failures.conflict(self.kind.plural, name, _MODIFIED)
            self._require(before, "uid", metadata.get("uid"))
            for key in _SET_BY_SERVER:
                metadata.pop(key, None)
                if key in before:
                    metadata[key] = before[key]
            if self.kind.has_status:
                kept = "spec" if status else "status"
                new[kept] = old[kept]
            validate(self.kind, new, old)
            if new == old:
                return entry
            return self._commit(new, deleted="deletionTimestamp" in metadata and "finalizers" not in metadata)

    def _decoded(self, body: object) -> Json:
        new = decoded(self.kind, body)
        metadata = new["metadata"]
        if not self.kind.namespaced:
            metadata.pop("namespace", None)
        elif metadata.setdefault("namespace", self._namespace) != self._namespace:
            raise failures.bad_request(
                "the namespace of the object does not match the namespace on the request"
            )
        if self.kind is NAMESPACE:
            new["status"] = {"phase": "Active"}
        elif self.kind is NODE:
            status = new["status"]
            status["nodeInfo"] = {**_BLANK_NODE_INFO, **status.get("nodeInfo", {})}
            if "capacity" in status:
                status.setdefault("allocatable", status["capacity"])
        return new

    def _require(self, metadata: Json, key: str, expected: object) -> None:
        if expected is not None and expected != metadata[key]:
            cause = f"Precondition failed: {key} in precondition: {expected}, in object meta: {metadata[key]}"
            raise failures.conflict(self.kind.plural, metadata["name"], cause)

    def _commit(self, body: Json, *, deleted: bool = False) -> Entry:
        if not self._dry_run:
            body["metadata"]["resourceVersion"] = str(self._storage.version + 1)
        try:
            entry = Entry(encode(body), index_of(self.kind, body))
        except (RecursionError, TypeError, ValueError) as error:
            raise failures.bad_request(f"the object is not JSON: {error}") from None
        if len(entry.encoded) > MAX_OBJECT_BYTES and not deleted:
            raise failures.too_large(f"limit is {MAX_OBJECT_BYTES}")
        if not self._dry_run:
            self._storage.commit(self._key(body["metadata"]["name"]), entry, deleted=deleted)
        return entry

    def _key(self, name: str) -> str:
        return f"{self._namespace}/{name}"


def _read_token(token: str) -> tuple[str, str]:
    try:
        version, key = base64.urlsafe_b64decode(token).decode().split(" ")
        return str(int(version)), key
    except ValueError:
        raise failures.bad_request("invalid continue token") from None
