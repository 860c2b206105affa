"""What user data tells the kubelet. Every form is read into this, and checked on the way in."""

from __future__ import annotations

import enum
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

from moto_kwok.nodes import syntax
from moto_kwok.nodes.metadata import UNRESOLVED, masked
from moto_kwok.nodes.quantity import parse_quantity
from moto_kwok.nodes.view import Taint

_MAX_PROBLEMS = 20  # kept with the cached result; a warning shows only the first few
_RESERVABLE = ("cpu", "memory", "ephemeral-storage", "pid")
_EVICTED_RESOURCES = {"memory.available": "memory", "nodefs.available": "ephemeral-storage"}
_INSTANCE_STORE_SHARES = {"raid0": Fraction(1), "raid10": Fraction(1, 2), "mount": Fraction(0)}
_PERCENTAGE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,20})?)%")

# The kubelet refuses to give itself any other label under kubernetes.io or k8s.io.
_KUBELET_DOMAINS = (".kubelet.kubernetes.io", ".node.kubernetes.io")
_KUBELET_LABELS = frozenset(
    {
        *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
        *(f"beta.kubernetes.io/{name}" for name in ("os", "arch", "instance-type")),
        *(f"topology.kubernetes.io/{name}" for name in ("zone", "region")),
        *(f"failure-domain.beta.kubernetes.io/{name}" for name in ("zone", "region")),
    }
)


class Family(enum.Enum):
    """A family of machine images."""

    AL2 = "AL2"
    AL2023 = "AL2023"
    BOTTLEROCKET = "Bottlerocket"
    WINDOWS = "Windows"
    CUSTOM = "Custom"


@dataclass(frozen=True)
class Threshold:
    """An eviction threshold: an amount, or a share of the capacity."""

    amount: Fraction = Fraction(0)
    share: Fraction = Fraction(0)

    def of(self, capacity: int) -> int:
        return math.ceil(self.amount + self.share * capacity)


@dataclass(eq=False)
class KubeletOptions:
    """A kubelet's settings. Instances with the same user data share one, so it is read-only once built."""

    family: Family | None = None
    node_name: str = ""  # this and the values of labels may hold markers of instance metadata
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Taint] = field(default_factory=list)
    max_pods: int | None = None
    max_pods_formula: Callable[[dict[str, int]], int] | None = None
    pods_per_core: int = 0
    kube_reserved: dict[str, Fraction] = field(default_factory=dict)
    system_reserved: dict[str, Fraction] = field(default_factory=dict)
    eviction_hard: dict[str, Threshold] = field(default_factory=dict)  # by resource
    instance_store_share: Fraction = Fraction(0)  # of the instance store, that holds the kubelet's data
    huge_pages: int = 0  # of 2 MiB
    problems: list[str] = field(default_factory=list)

    def add_label(self, key: str, value: str) -> None:
        try:
            syntax.check_label(key, masked(value))
            _check_kubelet_may_set(key)
        except ValueError as error:
            self.refuse("label", f"{key}={value}", error)
        else:
            self.labels[key] = value

    def add_taint(self, taint: Taint) -> None:
        try:
            syntax.check_taint(taint)
        except ValueError as error:
            self.refuse("taint", syntax.format_taint(taint), error)
        else:
            self.taints.append(taint)

    def set_node_name(self, name: str) -> None:
        if syntax.is_dns_name(masked(name.lower())):
            self.node_name = name.lower()
        elif name:
            self.refuse("node name", name, "expected a DNS name")

    def set_max_pods(self, text: str) -> None:
        # To the kubelet, 0 means unset. An empty value comes from a branch that the script would not take.
        if count := self._count("max pods", text or "0"):
            self.max_pods = count

    def set_pods_per_core(self, text: str) -> None:
        if (count := self._count("pods per core", text)) is not None:
            self.pods_per_core = count

    def reserve_for_kube(self, resource: str, text: str) -> None:
        self._reserve(self.kube_reserved, resource, text)

    def reserve_for_system(self, resource: str, text: str) -> None:
        self._reserve(self.system_reserved, resource, text)

    def set_eviction_threshold(self, signal: str, text: str) -> None:
        if signal not in _EVICTED_RESOURCES:
            return  # the other signals take nothing from allocatable
        try:
            self.eviction_hard[_EVICTED_RESOURCES[signal]] = _threshold(text)
        except ValueError as error:
            self.refuse("eviction threshold", f"{signal}<{text}", error)

    def set_instance_store_policy(self, policy: str) -> None:
        if policy.lower() in _INSTANCE_STORE_SHARES:
            self.instance_store_share = _INSTANCE_STORE_SHARES[policy.lower()]
        else:
            self.refuse("instance store policy", policy, "expected RAID0, RAID10 or Mount")

    def refuse(self, what: str, text: object, cause: object) -> None:
        if isinstance(text, str) and UNRESOLVED in text:
            text, cause = text.replace(UNRESOLVED, "$(...)"), "only running the script would tell its value"
        text = masked(text, "$(...)") if isinstance(text, str) else text
        self.note(f"{what} {syntax.quoted(text)} in user data: {cause}")

    def note(self, problem: str) -> None:
        if len(self.problems) < _MAX_PROBLEMS and problem not in self.problems:
            self.problems.append(problem)

    def _count(self, what: str, text: str) -> int | None:
        if re.fullmatch(r"[0-9]{1,9}", text):
            return int(text)
        self.refuse(what, text, "expected a whole number")
        return None

    def _reserve(self, reserved: dict[str, Fraction], resource: str, text: str) -> None:
        try:
            if resource not in _RESERVABLE:
                raise ValueError(f"only {', '.join(_RESERVABLE)} can be reserved")
            reserved[resource] = parse_quantity(text)
        except ValueError as error:
            self.refuse("reservation", f"{resource}={text}", error)


def _check_kubelet_may_set(key: str) -> None:
    domain = "." + key.rpartition("/")[0]
    restricted = domain.endswith((".kubernetes.io", ".k8s.io")) and not domain.endswith(_KUBELET_DOMAINS)
    if restricted and key not in _KUBELET_LABELS:
        raise ValueError(f"a kubelet may not give itself a label under {domain[1:]}")


def _threshold(text: str) -> Threshold:
    if not text.endswith("%"):
        return Threshold(amount=parse_quantity(text))
    parts = _PERCENTAGE.fullmatch(text)
    if not parts or (share := Fraction(parts[1]) / 100) > 1:
        raise ValueError("expected a percentage from 0% to 100%")
    return Threshold() if share == 1 else Threshold(share=share)  # 100% turns the threshold off
