"""The kinds that the embedded API serves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

_READ = ("get", "list", "watch")
_ALL = ("create", "delete", "deletecollection", "get", "list", "patch", "update", "watch")


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of object, with the verbs that it allows."""

    name: str
    plural: str
    short_name: str
    namespaced: bool
    verbs: tuple[str, ...]
    has_status: bool = False
    # Fields that a selector may name beside the name and namespace, each with its value when unset.
    selectable: Mapping[str, str] = field(default_factory=dict)

    @property
    def always_empty(self) -> bool:
        return "create" not in self.verbs


NODE = Kind("Node", "nodes", "no", False, _ALL, has_status=True, selectable={"spec.unschedulable": "false"})
CONFIG_MAP = Kind("ConfigMap", "configmaps", "cm", True, _ALL)
NAMESPACE = Kind("Namespace", "namespaces", "ns", False, ("create", *_READ, "patch", "update"))
# `kubectl describe node` and `drain` list these.
POD = Kind("Pod", "pods", "po", True, _READ)
EVENT = Kind("Event", "events", "ev", True, _READ)

KINDS = {kind.plural: kind for kind in (NODE, CONFIG_MAP, NAMESPACE, POD, EVENT)}
