"""ClientToken idempotency."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from moto_kwok.aws.core.errors import ec2_error, invalid_value

_MAX_TOKEN = 64


def canonical(params: Mapping[str, Any]) -> bytes:
    """The same bytes for the same arguments, in whatever order they came."""
    arguments = {name: value for name, value in params.items() if name != "DryRun"}
    return json.dumps(arguments, sort_keys=True, separators=(",", ":"), default=str).encode()


def digest(request: bytes) -> str:
    return hashlib.sha1(request, usedforsecurity=False).hexdigest()[:20]


class ClientTokens:
    """A token lives as long as the resource that it made."""

    def __init__(self) -> None:
        self._made: dict[str, str] = {}
        self.by_resource: dict[str, tuple[str, str]] = {}  # action and token, and the request's digest

    def earlier_result(self, action: str, token: str | None, request_digest: str) -> str | None:
        if token and len(token) > _MAX_TOKEN:
            raise invalid_value(f"The client token is longer than {_MAX_TOKEN} characters.")
        resource_id = self._made.get(f"{action} {token}") if token else None
        if resource_id and self.by_resource[resource_id][1] != request_digest:
            raise ec2_error(
                "IdempotentParameterMismatch",
                "Arguments on this idempotent request are inconsistent with arguments used in previous "
                "request(s).",
            )
        return resource_id

    def remember(self, action: str, token: str | None, request_digest: str, resource_id: str) -> None:
        if token:
            self.restore(resource_id, f"{action} {token}", request_digest)

    def restore(self, resource_id: str, key: str, request_digest: str) -> None:
        self._made[key] = resource_id
        self.by_resource[resource_id] = (key, request_digest)

    def forget(self, resource_id: str) -> None:
        if entry := self.by_resource.pop(resource_id, None):
            del self._made[entry[0]]
