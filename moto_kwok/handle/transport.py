"""What a handle needs of the simulator behind it, in this process or on a server."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from moto_kwok.cluster.protocol import Cluster
from moto_kwok.handle.members import Member
from moto_kwok.settings import Settings


@dataclass(frozen=True)
class About:
    """The facts behind a handle's properties."""

    settings: Settings
    owner: str
    account: str
    access_key: str
    sandbox: str | None
    cluster_description: str
    store_description: str | None
    store_problem: str | None


class Transport(Protocol):
    """The engine itself, or a connection to a server's."""

    @property
    def is_mocked(self) -> bool:
        """Whether a mock leads this process's AWS clients to it."""

    @property
    def url(self) -> str:
        """Where other processes reach the AWS API and the control routes."""

    def cluster(self, name: str | None = None) -> Cluster:
        """That one of the `clusters`, or the cluster in use."""

    def call(self, member: Member, given: Mapping[str, object]) -> object: ...

    def open_sandbox(self, name: str | None, settings: Mapping[str, object]) -> Transport: ...

    def close(self) -> None: ...
