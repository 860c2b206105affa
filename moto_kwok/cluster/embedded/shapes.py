"""The JSON types of well-known fields. Decoding checks them, and drops empty fields, as Go's does."""

from __future__ import annotations

import re

from moto_kwok.cluster.embedded.failures import bad_request
from moto_kwok.cluster.embedded.kinds import CONFIG_MAP, NAMESPACE, NODE, Kind
from moto_kwok.cluster.protocol import Json

_QUANTITY = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)

# A shape is a type, a pattern for a string, [shape] for a list, {"*": shape} for a map, or a dict of fields.
_TEXTS = {"*": str}
_METADATA = {
    **dict.fromkeys(("name", "generateName", "namespace", "uid", "resourceVersion"), str),
    "labels": _TEXTS,
    "annotations": _TEXTS,
    "finalizers": [str],
    "ownerReferences": [dict.fromkeys(("apiVersion", "kind", "name", "uid"), str)],
}
_CONDITION = {
    **dict.fromkeys(("type", "status", "reason", "message"), str),
    **dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), _TIME),
}
_SHAPES: dict[Kind, Json] = {
    NODE: {
        "metadata": _METADATA,
        "spec": {
            "providerID": str,
            "podCIDR": str,
            "podCIDRs": [str],
            "unschedulable": bool,
            "taints": [{"key": str, "value": str, "effect": str, "timeAdded": _TIME}],
        },
        "status": {
            "capacity": {"*": _QUANTITY},
            "allocatable": {"*": _QUANTITY},
            "phase": str,
            "conditions": [_CONDITION],
            "addresses": [{"type": str, "address": str}],
            "nodeInfo": {},
        },
    },
    CONFIG_MAP: {"metadata": _METADATA, "data": _TEXTS, "binaryData": _TEXTS, "immutable": bool},
    NAMESPACE: {"metadata": _METADATA, "spec": {}, "status": {"phase": str}},
}


def decoded(kind: Kind, body: object) -> Json:
    """A copy of `body` that the rest of the server can read without checking types."""
    if not isinstance(body, dict):
        raise bad_request(f"the request body must be a {kind.name}, as a JSON object")
    for key, expected in (("apiVersion", "v1"), ("kind", kind.name)):
        if (body.get(key) or expected) != expected:
            raise bad_request(f"the {key} in the request body must be {expected}, not {body[key]!r}")
    shape = _SHAPES[kind]
    fields = _conform_fields({key: body[key] for key in shape if key in body}, shape, kind.name)
    sections: Json = {key: {} for key in ("metadata", "spec", "status") if key in shape}
    return {"kind": kind.name, "apiVersion": "v1", **sections, **fields}


def _conform(value: object, shape: object, path: str) -> object:
    if isinstance(shape, dict) and isinstance(value, dict):
        return _conform_map(value, shape["*"], path) if "*" in shape else _conform_fields(value, shape, path)
    if isinstance(shape, list) and isinstance(value, list):
        return [_conform(item, shape[0], path) for item in value]
    if shape is _QUANTITY and type(value) in (int, float):
        return str(value)
    if isinstance(shape, re.Pattern):
        if isinstance(value, str) and shape.fullmatch(value):
            return value
    elif isinstance(shape, type) and isinstance(value, shape):
        return value
    raise bad_request(f"{path} cannot be {value!r:.80}: expected {_describe(shape)}")


def _conform_fields(value: Json, shape: Json, path: str) -> Json:
    conformed = {}
    for key, item in value.items():
        if item is not None and (inner := shape.get(key)) is not None:
            if type(item) is not inner:
                item = _conform(item, inner, f"{path}.{key}")
            if not item:
                continue
        if item is not None:
            conformed[key] = item
    return conformed


def _conform_map(value: Json, shape: object, path: str) -> Json:
    return {
        key: item if type(item) is shape else _conform("" if item is None else item, shape, f"{path}.{key}")
        for key, item in value.items()
    }


def _describe(shape: object) -> str:
    if isinstance(shape, (dict, list)):
        return "an object" if isinstance(shape, dict) else "a list"
    return {str: "a string", bool: "true or false", _QUANTITY: "a quantity", _TIME: "an RFC 3339 time"}[shape]
