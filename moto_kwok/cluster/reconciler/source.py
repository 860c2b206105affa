"""The interface through which the reconciler reads instances."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Protocol

from moto_kwok.nodes.view import InstanceView


class InstanceSource(Protocol):
    """A source of instances. Its callers hold no lock that `Reconciler.mark` needs."""

    def views(self, ids: Collection[str]) -> Mapping[str, InstanceView]:
        """The live instances among `ids` that should have a Node. `ids` may hold any text."""

    def live_ids(self) -> Collection[str]:
        """A snapshot that holds at least every id for which `views` has an answer."""
