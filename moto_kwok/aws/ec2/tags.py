"""A resource's tags in moto's table."""

from __future__ import annotations

from collections.abc import Mapping

from moto.ec2.models import EC2Backend

from moto_kwok.aws.core.scope import Scope


def tags_of(scope: Scope, resource_id: str) -> dict[str, str]:
    """A resource's tags. Indexing moto's table would make an entry for each id that is asked for."""
    return scope[EC2Backend].tags.get(resource_id) or {}


def set_tags(scope: Scope, resource_id: str, tags: Mapping[str, str] | None) -> None:
    if tags:
        scope[EC2Backend].tags[resource_id] = dict(tags)
