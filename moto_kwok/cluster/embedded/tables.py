"""The Tables that `kubectl get` prints."""

from __future__ import annotations

import datetime as dt

from moto_kwok.cluster.embedded.kinds import CONFIG_MAP, NAMESPACE, NODE, Kind
from moto_kwok.cluster.protocol import Json

_COLUMNS = {
    NODE: ("Name", "Status", "Roles", "Age", "Version"),
    CONFIG_MAP: ("Name", "Data", "Age"),
    NAMESPACE: ("Name", "Status", "Age"),
}
_WIDE_COLUMNS = {NODE: ("Internal-IP", "External-IP", "OS-Image", "Kernel-Version", "Container-Runtime")}

_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_UNIT_LETTERS = {1: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d", _YEAR: "y"}
# Below each age, the units that kubectl shows it in.
_AGE_UNITS = (
    (2 * _MINUTE, (1,)),
    (10 * _MINUTE, (_MINUTE, 1)),
    (3 * _HOUR, (_MINUTE,)),
    (8 * _HOUR, (_HOUR, _MINUTE)),
    (2 * _DAY, (_HOUR,)),
    (8 * _DAY, (_DAY, _HOUR)),
    (2 * _YEAR, (_DAY,)),
    (8 * _YEAR, (_YEAR, _DAY)),
)


def partial_metadata(body: Json) -> Json:
    return {"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": body["metadata"]}


def table(kind: Kind, bodies: list[Json], metadata: Json, include_object: str, now: dt.datetime) -> Json:
    columns = [_column(name, 0) for name in _COLUMNS.get(kind, ("Name", "Age"))]
    columns += (_column(name, 1) for name in _WIDE_COLUMNS.get(kind, ()))
    rows = []
    for body in bodies:
        row: Json = {"cells": _cells(kind, body, now)}
        if include_object != "None":
            row["object"] = body if include_object == "Object" else partial_metadata(body)
        rows.append(row)
    return {
        "kind": "Table",
        "apiVersion": "meta.k8s.io/v1",
        "metadata": metadata,
        "columnDefinitions": columns,
        "rows": rows,
    }


def _column(name: str, priority: int) -> Json:
    column_format = "name" if name == "Name" else ""
    return {"name": name, "type": "string", "format": column_format, "description": "", "priority": priority}


def _cells(kind: Kind, body: Json, now: dt.datetime) -> list[object]:
    name, age = body["metadata"]["name"], _age(body["metadata"]["creationTimestamp"], now)
    if kind is CONFIG_MAP:
        return [name, len(body.get("data", ())) + len(body.get("binaryData", ())), age]
    if kind is NAMESPACE:
        return [name, body["status"]["phase"], age]
    info = body["status"]["nodeInfo"]
    addresses = {
        item.get("type"): item.get("address") for item in reversed(body["status"].get("addresses", ()))
    }
    return [
        *(name, _node_status(body), _roles(body["metadata"].get("labels", {})), age, info["kubeletVersion"]),
        *(addresses.get(key) or "<none>" for key in ("InternalIP", "ExternalIP")),
        *(info[key] or "<unknown>" for key in ("osImage", "kernelVersion", "containerRuntimeVersion")),
    ]


def _node_status(node: Json) -> str:
    status = "Unknown"
    for condition in node["status"].get("conditions", ()):
        if condition.get("type") == "Ready":
            status = "Ready" if condition.get("status") == "True" else "NotReady"
    return f"{status},SchedulingDisabled" if node["spec"].get("unschedulable") else status


def _roles(labels: dict[str, str]) -> str:
    prefix = "node-role.kubernetes.io/"
    roles = {key.removeprefix(prefix) for key in labels if key.startswith(prefix)}
    return ",".join(sorted((roles | {labels.get("kubernetes.io/role", "")}) - {""})) or "<none>"


def _age(created: str, now: dt.datetime) -> str:
    elapsed = now - dt.datetime.fromisoformat(created.replace("Z", "+00:00"))
    seconds = max(0, int(elapsed.total_seconds()))
    text = ""
    for unit in next((units for below, units in _AGE_UNITS if seconds < below), (_YEAR,)):
        count, seconds = divmod(seconds, unit)
        if count or not text:
            text += f"{count}{_UNIT_LETTERS[unit]}"
    return text
