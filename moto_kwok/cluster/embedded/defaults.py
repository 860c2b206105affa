"""The values that kube-apiserver fills in."""

from __future__ import annotations

import base64

from moto_kwok.cluster.embedded import kinds
from moto_kwok.cluster.embedded.kinds import Kind
from moto_kwok.cluster.protocol import Json

_POD_SPEC = {
    "restartPolicy": "Always",
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "securityContext": {},
}
_SPECS: dict[Kind, Json] = {
    kinds.DEPLOYMENT: {"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600},
    kinds.REPLICA_SET: {"replicas": 1},
    kinds.STATEFUL_SET: {"replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady"},
    kinds.DAEMON_SET: {"revisionHistoryLimit": 10},
    kinds.JOB: {"parallelism": 1, "backoffLimit": 6, "completionMode": "NonIndexed", "suspend": False},
}
# Each kind's field for its strategy, and the settings of a rolling update.
_STRATEGIES: dict[Kind, tuple[str, Json]] = {
    kinds.DEPLOYMENT: ("strategy", {"maxUnavailable": "25%", "maxSurge": "25%"}),
    kinds.STATEFUL_SET: ("updateStrategy", {"partition": 0}),
    kinds.DAEMON_SET: ("updateStrategy", {"maxUnavailable": 1, "maxSurge": 0}),
}
FIRST_STATUS = {
    kinds.NAMESPACE: {"status": {"phase": "Active"}},
    **{kind: {"status": {"phase": "Pending"}} for kind in (kinds.POD, kinds.CLAIM, kinds.VOLUME)},
}


def fill_in(kind: Kind, body: Json) -> None:
    if kind is kinds.NODE and "capacity" in body["status"]:
        body["status"].setdefault("allocatable", body["status"]["capacity"])
    elif kind is kinds.NAMESPACE and (name := body["metadata"].get("name")):
        body["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = name
    elif kind is kinds.SECRET:
        body.setdefault("type", "Opaque")
        for key, text in body.pop("stringData", {}).items():
            body.setdefault("data", {})[key] = base64.b64encode(text.encode(errors="replace")).decode()
    elif kind is kinds.CRD:
        name = body["spec"]["names"]["kind"]
        _fill(body["spec"]["names"], {"singular": name.lower(), "listKind": f"{name}List"})
        _fill(body["spec"], {"conversion": {"strategy": "None"}})
    elif kind is kinds.POD:
        for resources in (container["resources"] for container in _fill_pod_spec(body["spec"])):
            if "limits" in resources:
                _fill(resources.setdefault("requests", {}), resources["limits"])
    elif kind in _SPECS:
        spec = body["spec"]
        if kind is kinds.JOB and "parallelism" not in spec:
            spec.setdefault("completions", 1)
        _fill(spec, _SPECS[kind])
        _fill_pod_spec(spec["template"]["spec"])
        if kind in _STRATEGIES:
            key, settings = _STRATEGIES[kind]
            if spec[key].setdefault("type", "RollingUpdate") == "RollingUpdate":
                _fill(spec[key].setdefault("rollingUpdate", {}), settings)


def _fill_pod_spec(spec: Json) -> list[Json]:
    """Returns the containers. The grace period stays unset, as only a pod that asks for one takes it."""
    _fill(spec, _POD_SPEC)
    containers = [*spec.get("initContainers", ()), *spec.get("containers", ())]
    for container in containers:
        tag = container.get("image", "").rpartition("/")[2].partition(":")[2]
        container.setdefault("imagePullPolicy", "Always" if tag in ("", "latest") else "IfNotPresent")
        for port in container.get("ports", ()):
            port.setdefault("protocol", "TCP")
    return containers


def _fill(target: Json, defaults: Json) -> None:
    target.update(defaults | target)
