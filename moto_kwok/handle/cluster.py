"""The handle on one of several clusters."""

from __future__ import annotations

from typing import Any, cast

from moto_kwok.handle.members import QUERIES
from moto_kwok.handle.transport import Transport


class ClusterHandle:
    """One of the clusters that the `clusters` setting names. Get it from `Simulator.cluster`."""

    def __init__(self, transport: Transport, name: str) -> None:
        self._transport = transport
        self.name = name

    def nodes(self) -> list[dict[str, Any]]:
        """Our Nodes in this cluster, after settling."""
        return cast("list[dict[str, Any]]", self._transport.call(QUERIES["nodes"], {"cluster": self.name}))

    @property
    def kubeconfig(self) -> str:
        """The path of a kubeconfig for this cluster."""
        return self._transport.cluster(self.name).kubeconfig_path()

    def write_kubeconfig(self, path: str) -> None:
        """Write a kubeconfig for this cluster, readable by its owner only."""
        self._transport.cluster(self.name).write_kubeconfig(path)

    def api_client(self) -> Any:
        """A `kubernetes.client.ApiClient` for this cluster."""
        return self._transport.cluster(self.name).api_client()
