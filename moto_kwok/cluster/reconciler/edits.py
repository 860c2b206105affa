"""The few changes that we make to an existing Node. Each returns a merge patch, or None if it is made."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable

from moto_kwok.cluster.protocol import Json
from moto_kwok.nodes.manifest import KWOK_KEY
from moto_kwok.nodes.syntax import format_time

NOT_READY_TAINT = "node.kubernetes.io/not-ready"
SHUTDOWN_TAINT = "node.cloudprovider.kubernetes.io/shutdown"
STOPPED_ANNOTATION = "moto-kwok/stopped"
# For a kwok that manages all Nodes, but has --disregard-status-with-annotation-selector.
_KWOK_STATUS_ANNOTATION = "kwok.x-k8s.io/status"


def taints_of(node: Json) -> list[Json]:
    return (node.get("spec") or {}).get("taints") or []


def is_stopped(node: Json) -> bool:
    return STOPPED_ANNOTATION in (node["metadata"].get("annotations") or {})


def why_not_ready(node: Json) -> str | None:
    conditions = (node.get("status") or {}).get("conditions") or []
    ready: Json = next((condition for condition in conditions if condition.get("type") == "Ready"), {})
    if ready.get("status") == "True":
        return None
    return ": ".join(filter(None, (ready.get("reason"), ready.get("message")))) or "it reports no readiness"


def lift_taints(node: Json, should_lift: Callable[[str], bool]) -> Json | None:
    kept = [taint for taint in taints_of(node) if not should_lift(taint["key"])]
    return {"spec": {"taints": kept or None}} if len(kept) < len(taints_of(node)) else None


def take_from_kwok(node: Json) -> Json | None:
    if is_stopped(node):
        return None
    return {
        "metadata": {
            "labels": {KWOK_KEY: None},
            "annotations": {KWOK_KEY: None, _KWOK_STATUS_ANNOTATION: "custom", STOPPED_ANNOTATION: "true"},
        },
        "spec": {"taints": [*_without_shutdown(node), {"key": SHUTDOWN_TAINT, "effect": "NoSchedule"}]},
    }


def return_to_kwok(node: Json) -> Json | None:
    if not is_stopped(node):
        return None
    return {
        "metadata": {
            "labels": {KWOK_KEY: "fake"},
            "annotations": {KWOK_KEY: "fake", _KWOK_STATUS_ANNOTATION: None, STOPPED_ANNOTATION: None},
        },
        "spec": {"taints": _without_shutdown(node) or None},
    }


def report_not_ready(node: Json, now: dt.datetime) -> Json | None:
    conditions = _conditions(node)
    if not any(c.get("type") == "Ready" and c.get("status") == "True" for c in conditions):
        return None
    change = {"status": "False", "reason": "KubeletNotReady", "message": "the instance is stopped"}
    change["lastTransitionTime"] = format_time(now)
    return {"status": {"conditions": [c | change if c.get("type") == "Ready" else c for c in conditions]}}


def report_ready(node: Json, manifest: Json) -> Json:
    """A patch to fresh conditions and addresses, as a start changes the public address."""
    # The node controller turns all of a silent kubelet's conditions Unknown, not only Ready.
    fresh = {condition["type"]: condition for condition in manifest["status"]["conditions"]}
    others = [condition for condition in _conditions(node) if condition.get("type") not in fresh]
    return {
        "status": {"conditions": [*others, *fresh.values()], "addresses": manifest["status"]["addresses"]}
    }


def _without_shutdown(node: Json) -> list[Json]:
    return [taint for taint in taints_of(node) if taint["key"] != SHUTDOWN_TAINT]


def _conditions(node: Json) -> list[Json]:
    return (node.get("status") or {}).get("conditions") or []
