"""Every stored kind, in the order of loading: each comes after those that it refers to."""

from __future__ import annotations

from moto_kwok.aws.records import (
    attachments,
    capacity,
    clusters,
    groups,
    iam,
    images,
    instances,
    messaging,
    network,
    parameters,
    routing,
    templates,
)
from moto_kwok.aws.records.kind import Kind

_FAMILIES = (
    iam,
    network,
    images,
    templates,
    capacity,
    instances,
    attachments,
    routing,
    clusters,
    messaging,
    parameters,
    groups,
)
KINDS: tuple[Kind, ...] = tuple(kind for family in _FAMILIES for kind in family.KINDS)
