"""The fixed documents from which clients learn what the server offers."""

from __future__ import annotations

from moto_kwok.cluster.embedded.kinds import KINDS, Kind
from moto_kwok.cluster.protocol import Json

_VERSION = {
    "major": "1",
    "minor": "34",
    "gitVersion": "v1.34.0+moto-kwok",
    **dict.fromkeys(("gitCommit", "gitTreeState", "buildDate", "goVersion", "compiler", "platform"), ""),
}


def _resources(kind: Kind) -> list[Json]:
    common = {"kind": kind.name, "namespaced": kind.namespaced}
    names = {"name": kind.plural, "singularName": kind.name.lower(), "shortNames": [kind.short_name]}
    status = {"name": f"{kind.plural}/status", "singularName": "", "verbs": ["get", "patch", "update"]}
    return [{**common, **names, "verbs": kind.verbs}, *([{**common, **status}] if kind.has_status else [])]


def _patch_operation(kind: Kind) -> Json:
    """All that kubectl needs of OpenAPI to leave a manifest's validation to the server."""
    return {
        "x-kubernetes-group-version-kind": {"group": "", "version": "v1", "kind": kind.name},
        "parameters": [{"name": "fieldValidation", "in": "query", "schema": {"type": "string"}}],
        "requestBody": {"content": {"application/merge-patch+json": {}}},
    }


DOCUMENTS: dict[str, Json] = {
    "/version": _VERSION,
    "/api": {"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []},
    "/apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": []},
    "/api/v1": {
        "kind": "APIResourceList",
        "groupVersion": "v1",
        "resources": [resource for kind in KINDS.values() for resource in _resources(kind)],
    },
    "/openapi/v3": {"paths": {"api/v1": {"serverRelativeURL": "/openapi/v3/api/v1"}}},
    "/openapi/v3/api/v1": {
        "openapi": "3.0.0",
        "info": {"title": "moto-kwok", "version": _VERSION["gitVersion"]},
        "components": {"schemas": {}},
        "paths": {
            f"/api/v1{'/namespaces/{namespace}' * kind.namespaced}/{kind.plural}/{{name}}": {
                "patch": _patch_operation(kind)
            }
            for kind in KINDS.values()
            if "patch" in kind.verbs
        },
    },
}
