"""The kinds that the embedded API serves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from moto_kwok.cluster.protocol import Json

VERBS = ("create", "delete", "deletecollection", "get", "list", "patch", "update", "watch")


@dataclass(frozen=True, eq=False)
class Kind:
    """One version of a kind of object."""

    api_version: str
    name: str
    plural: str = ""
    short_names: tuple[str, ...] = ()
    subresources: tuple[str, ...] = ()
    namespaced: bool = True
    categories: tuple[str, ...] = ()
    verbs: tuple[str, ...] = VERBS
    # Fields that a selector may name beside the name and namespace, each with its value when unset.
    selectable: Mapping[str, str] = field(default_factory=dict)
    custom: Json = field(default_factory=dict)  # of a custom resource, its entry in the CRD's `versions`

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def resource(self) -> str:
        """The name that all versions share, such as `deployments.apps`."""
        return f"{self.plural}.{self.group}".removesuffix(".")

    @property
    def counts_generations(self) -> bool:
        return bool(self.custom) or self is POD or (bool(self.group) and "status" in self.subresources)

    def verbs_of(self, subresource: str) -> tuple[str, ...]:
        if subresource in ("binding", "eviction"):
            return ("create",)
        return ("get", "patch", "update") if subresource else self.verbs


_STATUS, _SCALED, _ALL = ("status",), ("status", "scale"), ("all",)
_RBAC, _STORAGE = "rbac.authorization.k8s.io/v1", "storage.k8s.io/v1"
_POD_FIELDS = {
    **dict.fromkeys(("spec.nodeName", "spec.restartPolicy", "spec.schedulerName"), ""),
    **dict.fromkeys(("spec.serviceAccountName", "status.phase", "status.podIP"), ""),
    "status.nominatedNodeName": "",
    "spec.hostNetwork": "false",
}
_EVENT_FIELDS = {
    **dict.fromkeys(("reason", "type", "reportingComponent"), ""),
    **{
        f"involvedObject.{key}": "" for key in ("apiVersion", "kind", "namespace", "name", "uid", "fieldPath")
    },
}

_TABLE = (
    NODE := Kind("v1", "Node", "nodes", ("no",), _STATUS, False, selectable={"spec.unschedulable": "false"}),
    NAMESPACE := Kind(
        "v1", "Namespace", "namespaces", ("ns",), (), False,
        verbs=tuple(verb for verb in VERBS if verb != "deletecollection"), selectable={"status.phase": ""},
    ),
    POD := Kind(
        "v1", "Pod", "pods", ("po",), ("status", "binding", "eviction"), True, _ALL, selectable=_POD_FIELDS
    ),
    BINDING := Kind("v1", "Binding", "bindings", verbs=("create",)),
    CONFIG_MAP := Kind("v1", "ConfigMap", "configmaps", ("cm",)),
    SECRET := Kind("v1", "Secret", "secrets", selectable={"type": ""}),
    EVENT := Kind("v1", "Event", "events", ("ev",), selectable=_EVENT_FIELDS),
    SERVICE_ACCOUNT := Kind("v1", "ServiceAccount", "serviceaccounts", ("sa",)),
    DEPLOYMENT := Kind("apps/v1", "Deployment", "deployments", ("deploy",), _SCALED, True, _ALL),
    REPLICA_SET := Kind("apps/v1", "ReplicaSet", "replicasets", ("rs",), _SCALED, True, _ALL),
    STATEFUL_SET := Kind("apps/v1", "StatefulSet", "statefulsets", ("sts",), _SCALED, True, _ALL),
    DAEMON_SET := Kind("apps/v1", "DaemonSet", "daemonsets", ("ds",), _STATUS, True, _ALL),
    JOB := Kind("batch/v1", "Job", "jobs", (), _STATUS, True, _ALL),
    BUDGET := Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", ("pdb",), _STATUS),
    LEASE := Kind("coordination.k8s.io/v1", "Lease", "leases"),
    CRD := Kind(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions",
        ("crd", "crds"), _STATUS, False,
    ),
    # These do nothing here, but manifests come with them, and drain code looks at volumes.
    CLAIM := Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", ("pvc",), _STATUS),
    VOLUME := Kind("v1", "PersistentVolume", "persistentvolumes", ("pv",), _STATUS, False),
    Kind(_STORAGE, "StorageClass", "storageclasses", ("sc",), namespaced=False),
    Kind(_STORAGE, "VolumeAttachment", "volumeattachments", (), _STATUS, False),
    Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", ("pc",), namespaced=False),
    Kind("batch/v1", "CronJob", "cronjobs", ("cj",), _STATUS, True, _ALL),
    SERVICE := Kind("v1", "Service", "services", ("svc",), _STATUS, True, _ALL),
    Kind(_RBAC, "Role", "roles"),
    Kind(_RBAC, "RoleBinding", "rolebindings"),
    Kind(_RBAC, "ClusterRole", "clusterroles", namespaced=False),
    Kind(_RBAC, "ClusterRoleBinding", "clusterrolebindings", namespaced=False),
)  # fmt: skip
KINDS = {(kind.api_version, kind.plural): kind for kind in _TABLE}
SCALED = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET)

# Bodies of requests, which are never stored.
SCALE = Kind("autoscaling/v1", "Scale")
EVICTION = Kind("policy/v1", "Eviction")
DELETE_OPTIONS = Kind("v1", "DeleteOptions")
SUBRESOURCE_KINDS = {"scale": SCALE, "eviction": EVICTION, "binding": BINDING}
