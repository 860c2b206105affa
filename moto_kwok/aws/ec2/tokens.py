"""ClientToken idempotency."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping

from moto_kwok.aws.core.errors import ec2_error, invalid_value
from moto_kwok.aws.core.scope import Scope

_MAX_TOKEN_LENGTH = 64
_MISMATCH = (
    "Arguments on this idempotent request are inconsistent with arguments used in previous request(s)."
)


def canonical(params: Mapping[str, object]) -> bytes:
    """The same bytes for the same arguments, in whatever order they came."""
    arguments = {name: value for name, value in params.items() if name != "DryRun"}
    return json.dumps(arguments, sort_keys=True, separators=(",", ":"), default=str).encode()


class ClientToken:
    """One request's token, if it has one. `earlier_result` is the id of what the same request made before."""

    def __init__(self, scope: Scope, action: str, params: Mapping[str, object]) -> None:
        token = str(params.get("ClientToken") or "")
        if len(token) > _MAX_TOKEN_LENGTH:
            raise invalid_value(f"The client token is longer than {_MAX_TOKEN_LENGTH} characters.")
        self.request = canonical(params)
        self._tokens, self._key = scope[ClientTokens], token and f"{action} {token}"
        self._digest = hashlib.sha1(self.request, usedforsecurity=False).hexdigest()[:20]
        self.earlier_result = self._tokens.by_key.get(self._key)
        if self.earlier_result and self._tokens.by_resource[self.earlier_result][1] != self._digest:
            raise ec2_error("IdempotentParameterMismatch", _MISMATCH)

    def remember(self, resource_id: str) -> None:
        if self._key:
            self._tokens.restore(resource_id, self._key, self._digest)


class ClientTokens:
    """One scope's tokens. Each lives as long as the resource that it made."""

    def __init__(self) -> None:
        self.by_key: dict[str, str] = {}  # each resource's id, by action and token
        self.by_resource: dict[str, tuple[str, str]] = {}  # that key, and the request's digest

    def restore(self, resource_id: str, key: str, request_digest: str) -> None:
        self.by_key[key] = resource_id
        self.by_resource[resource_id] = (key, request_digest)

    def forget(self, resource_id: str) -> None:
        if entry := self.by_resource.pop(resource_id, None):
            del self.by_key[entry[0]]
