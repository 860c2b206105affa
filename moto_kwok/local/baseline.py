"""What a new cluster holds, and the way back to that."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from moto_kwok.clock import wait_until
from moto_kwok.cluster.protocol import ApiError, Json
from moto_kwok.cluster.real.objects import Kind, Objects

_CLEAN_SECONDS = 20


class Baseline:
    """The objects that the cluster holds now, other than Events and those named `without`."""

    def __init__(self, objects: Objects, without: str) -> None:
        self._objects = objects
        self._versions = {
            metadata["uid"]: _version(kind, metadata)
            for kind, metadata in self._everything()
            if kind.name != "Event" and metadata["name"] != without
        }
        self._is_intact = True

    def restore(self) -> bool:
        """Delete every other object. False if some stay, or if one of the baseline has changed or gone."""
        return wait_until(self._sweep, _CLEAN_SECONDS) and self._is_intact

    def _sweep(self) -> bool:
        """True if nothing was left to delete. Controllers may make more until their objects are gone."""
        everything = list(self._everything())
        found = {metadata["uid"]: _version(kind, metadata) for kind, metadata in everything}
        self._is_intact = self._versions.items() <= found.items()
        added = [(kind, metadata) for kind, metadata in everything if metadata["uid"] not in self._versions]
        for kind, metadata in added:
            with contextlib.suppress(ApiError):  # it has gone, or a webhook that is yet to go refuses
                self._delete(kind, metadata)
        return not added

    def _everything(self) -> Iterator[tuple[Kind, Json]]:
        for kind in self._objects.deletable_kinds():
            with contextlib.suppress(ApiError):  # its definition has just gone
                yield from ((kind, item["metadata"]) for item in self._objects.list(kind, metadata_only=True))

    def _delete(self, kind: Kind, metadata: Json) -> None:
        name = metadata["name"]
        path = kind.path(metadata.get("namespace"), name)
        self._objects.call("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        if metadata.get("finalizers"):
            self._objects.merge(path, {"metadata": {"finalizers": None}})
        if kind.name == "Namespace":  # its controller would take 5 s, and the sweep empties it anyway
            self._objects.call("PUT", f"{path}/finalize", {"metadata": {"name": name}})


def _version(kind: Kind, metadata: Json) -> object:
    """What changes when someone edits the object. Leases are renewed all the time."""
    return None if kind.name == "Lease" else metadata["resourceVersion"]
