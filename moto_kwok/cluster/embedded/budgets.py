"""The status of each PodDisruptionBudget, worked out from the pods."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from moto_kwok.cluster.embedded.collection import Collection
from moto_kwok.cluster.embedded.kinds import BUDGET, POD, SCALED
from moto_kwok.cluster.embedded.objects import controller_of, is_ready, set_condition
from moto_kwok.cluster.embedded.registry import Registry, Write
from moto_kwok.cluster.embedded.selectors import Selector, index_of, selector_text
from moto_kwok.cluster.protocol import Json

_SCALED = {kind.name: kind for kind in SCALED}


class _Pod(NamedTuple):
    selectable: str
    healthy: bool
    owner: tuple[str, str]  # its controller's kind and name, if it has one


class Budgets:
    """Keeps every budget's status current."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._pods: dict[str, dict[str, _Pod]] = {}  # by namespace and name, so that counting decodes none

    def notice(self, write: Write) -> None:
        if write.kind not in (POD, BUDGET, *SCALED):
            return
        body, metadata = write.body, write.body["metadata"]
        if write.kind is POD:
            pods = self._pods.setdefault(metadata["namespace"], {})
            healthy = is_ready(body) and "deletionTimestamp" not in metadata
            pods[metadata["name"]] = _Pod(index_of(POD, body), healthy, _owner(body))
            if write.deleted:
                del pods[metadata["name"]]
        budgets = Collection(self._registry, BUDGET, metadata["namespace"])
        for budget in budgets.bodies(f"metadata.name={metadata['name']}" if write.kind is BUDGET else ""):
            self._count(budget)
            budgets.save(budget)

    def _count(self, budget: Json) -> None:
        spec, namespace = budget["spec"], budget["metadata"]["namespace"]
        selector = selector_of(budget)
        pods = [
            pod
            for pod in self._pods.get(namespace, {}).values()
            if selector and selector.matches(pod.selectable)
        ]
        healthy = sum(pod.healthy for pod in pods)
        if isinstance(least := spec.get("minAvailable"), int):
            expected, desired = len(pods), least
        elif least is None and "maxUnavailable" not in spec:
            expected = desired = 0
        else:
            expected = self._expected(namespace, pods)
            desired = (
                _share(least, expected)
                if least
                else max(0, expected - _share(spec["maxUnavailable"], expected))
            )
        allowed = max(0, healthy - desired) if expected else 0
        generation = budget["metadata"]["generation"]
        budget["status"].update(
            observedGeneration=generation,
            expectedPods=expected,
            currentHealthy=healthy,
            desiredHealthy=desired,
            disruptionsAllowed=allowed,
        )
        reason = "SufficientPods" if allowed else "InsufficientPods"
        details = {"reason": reason, "message": "", "observedGeneration": generation}
        set_condition(budget, "DisruptionAllowed", allowed > 0, self._registry.now(), **details)

    def _expected(self, namespace: str, pods: list[_Pod]) -> int:
        """The replicas of the pods' workloads. A pod whose workload is not stored counts for itself."""
        replicas: dict[str, int] = {}
        unowned = 0
        for owner, count in Counter(pod.owner for pod in pods).items():
            if workload := self._find(namespace, *owner):
                workload = self._find(namespace, *_owner(workload)) or workload  # a ReplicaSet's Deployment
                replicas[workload["metadata"]["uid"]] = workload["spec"]["replicas"]
            else:
                unowned += count
        return sum(replicas.values()) + unowned

    def _find(self, namespace: str, kind: str, name: str) -> Json | None:
        return Collection(self._registry, _SCALED[kind], namespace).find(name) if kind in _SCALED else None


def selector_of(budget: Json) -> Selector | None:
    """An empty selector covers every pod of the namespace, and a missing one covers none."""
    selector = budget["spec"].get("selector")
    return None if selector is None else Selector(POD, labels=selector_text(selector))


def _owner(body: Json) -> tuple[str, str]:
    owner = controller_of(body)
    return owner.get("kind", ""), owner.get("name", "")


def _share(limit: int | str, total: int) -> int:
    """A count, or a percentage of `total` rounded up."""
    return limit if isinstance(limit, int) else -(-int(limit.removesuffix("%")) * total // 100)
