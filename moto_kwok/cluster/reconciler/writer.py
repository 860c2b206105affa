"""Writes to our Nodes, in ways that are safe to repeat and that lose nobody else's change."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable

from moto_kwok.cluster.protocol import NODES, ApiError, Cluster, Json, find
from moto_kwok.cluster.reconciler.inventory import Inventory, KnownNode
from moto_kwok.cluster.reconciler.source import InstanceSource
from moto_kwok.errors import ClusterError
from moto_kwok.nodes.manifest import build_node, fallback_name
from moto_kwok.nodes.view import InstanceView
from moto_kwok.settings import Settings

_MAX_ATTEMPTS = 8


class NodeWriter:
    """The reconciler's calls on Nodes, whose answers also update the inventory."""

    def __init__(
        self, cluster: Cluster, inventory: Inventory, source: InstanceSource, settings: Settings
    ) -> None:
        self._cluster = cluster
        self._inventory = inventory
        self._source = source
        self._settings = settings

    def now(self) -> dt.datetime:
        return self._cluster.now()

    def manifest(self, view: InstanceView, name: str | None = None) -> Json:
        return build_node(view, self._settings, self._inventory.owner, self.now(), name)

    def fetch(self, known: KnownNode) -> Json | None:
        """The Node as it is now, or None if it is gone or no longer ours."""
        node = find(self._cluster, NODES, known.name)
        if node is None or node["metadata"]["uid"] != known.uid or not self._inventory.owns(node):
            self._inventory.forget(known.uid)
            return None
        self._inventory.observe(node)
        return node

    def create(self, view: InstanceView, manifest: Json, *, read_back: bool) -> Json:
        """Create a Node.

        A clash renames `manifest` in place, so that a retry after a lost answer uses the same name.
        Without `read_back`, the result lacks what admission added outside the metadata.
        """
        for _ in range(_MAX_ATTEMPTS):
            name = manifest["metadata"]["name"]
            if (node := self._create_if_free(view, manifest, read_back)) is not None:
                return node
            if (holder := find(self._cluster, NODES, name)) is None:
                continue
            if (holder.get("spec") or {}).get("providerID") == view.provider_id:
                if not self._inventory.owns(holder):
                    raise ClusterError(f"Node {name} has its provider id, but another owner")
                self._inventory.observe(holder)
                return holder
            if not self._reap_if_orphan(holder):
                if name == fallback_name(view):
                    break
                manifest.update(self.manifest(view, fallback_name(view)))
        raise ClusterError(f"another Node holds the name {name}")

    def edit(
        self, node: Json | None, change: Callable[[Json], Json | None], *, status: bool = False
    ) -> Json | None:
        """Applies the patch that `change` makes of the Node's latest version. None if the Node has gone."""
        for _ in range(_MAX_ATTEMPTS):
            if node is None or (patch := change(node)) is None:
                return node
            metadata = node["metadata"]
            # A patch replaces a whole list, so it must fail if someone wrote since we read.
            patch.setdefault("metadata", {})["resourceVersion"] = metadata["resourceVersion"]
            try:
                node = self._cluster.patch(NODES, metadata["name"], patch, status=status)
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
                known = self._inventory.with_uid(metadata["uid"])
                node = self.fetch(known) if known else None
            else:
                if known := self._inventory.with_uid(metadata["uid"]):
                    self._inventory.observe(node)
                return node
        raise ClusterError(f"Node {metadata['name']} keeps changing while we patch it")

    def delete(self, known: KnownNode) -> None:
        for _ in range(_MAX_ATTEMPTS):
            if known.deleting:
                return
            try:
                # The version proves that the Node still has our owner's label.
                self._cluster.delete(NODES, known.name, uid=known.uid, resource_version=known.version)
                known.deleting = True
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
                if self.fetch(known) is None or self._inventory.with_uid(known.uid) is not known:
                    return
        raise ClusterError(f"Node {known.name} keeps changing while we delete it")

    def _create_if_free(self, view: InstanceView, manifest: Json, read_back: bool) -> Json | None:
        claim = (view.instance_id, manifest["metadata"]["name"])
        self._inventory.being_created.add(claim)
        try:
            node = self._cluster.create(NODES, manifest, metadata_only=not read_back)
            node = node if read_back else {**manifest, "metadata": node["metadata"]}
            self._inventory.observe(node)
            return node
        except ApiError as error:
            if error.reason == "AlreadyExists":
                return None
            raise
        finally:
            self._inventory.being_created.discard(claim)

    def _reap_if_orphan(self, holder: Json) -> bool:
        """Delete a Node whose instance has gone: a new instance may have its address, and so its name."""
        if not self._inventory.owns(holder) or holder["metadata"].get("deletionTimestamp"):
            return False
        known = self._inventory.observe(holder)
        if self._source.views([known.key]):
            return False
        self.delete(known)
        return True
