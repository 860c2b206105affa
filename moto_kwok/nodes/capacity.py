"""Capacity and allocatable resources, by the rules that EKS's images follow and Karpenter predicts."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from moto_kwok.instance_type import InstanceType
from moto_kwok.nodes.devices import extended_resources
from moto_kwok.nodes.kubelet import Family, KubeletOptions, Threshold
from moto_kwok.nodes.quantity import GIB, MIB, format_bytes, format_cpu
from moto_kwok.nodes.tags import NODE_POOL
from moto_kwok.nodes.view import InstanceView

KUBELET_MAX_PODS = 110

_GRAVITON_RESERVED_MIB = 64
_HUGE_PAGE = 2 * MIB
_DEFAULT_EVICTION = {
    "cpu": Threshold(),
    "memory": Threshold(amount=Fraction(100 * MIB)),
    "ephemeral-storage": Threshold(share=Fraction(1, 10)),
}
_KUBELET_DEVICES = {
    Family.AL2: "/dev/xvda",
    Family.AL2023: "/dev/xvda",
    Family.BOTTLEROCKET: "/dev/xvdb",
    Family.WINDOWS: "/dev/sda1",
}


@dataclass(frozen=True)
class Resources:
    """A Node's resources, and the problems met in working them out."""

    capacity: Mapping[str, str]
    allocatable: Mapping[str, str]
    problems: tuple[str, ...]


def node_resources(
    view: InstanceView, kubelet: KubeletOptions, family: Family, memory_overhead: float
) -> Resources:
    return _resources(
        view.instance_type,
        kubelet,
        family,
        memory_overhead,
        _disk_gib(view, family),
        view.efa_interfaces,
        view.efa_only_on_first_card,
        view.group.max_pods if view.group and family is not Family.WINDOWS else None,
    )


def managed_max_pods(instance_type: InstanceType) -> int:
    """The pods that EKS allows on a type in a managed node group."""
    by_addresses = _default_pods(instance_type, KubeletOptions(), Family.AL2023, 0, [])
    return min(by_addresses, KUBELET_MAX_PODS if instance_type.vcpus < 30 else 250)


def _disk_gib(view: InstanceView, family: Family) -> int:
    sizes = {disk.device: disk.size_gib for disk in view.disks}
    if size := sizes.get(_KUBELET_DEVICES.get(family, view.root_device)):
        return size
    if sizes and family is not Family.BOTTLEROCKET:  # whose root volume holds only the system
        if view.root_device in sizes:
            return sizes[view.root_device]
        if NODE_POOL in view.tags:  # Karpenter predicts a custom image's last disk
            return view.disks[-1].size_gib
    return 50 if family is Family.WINDOWS else 20


@functools.lru_cache(maxsize=4096)
def _resources(
    instance_type: InstanceType,
    kubelet: KubeletOptions,
    family: Family,
    memory_overhead: float,
    disk_gib: int,
    efa_interfaces: int,
    efa_only_on_first_card: int,
    managed_pods: int | None,
) -> Resources:
    problems: list[str] = []
    default_pods = _default_pods(instance_type, kubelet, family, efa_only_on_first_card, problems)
    # On AL2, EKS's own call of bootstrap.sh comes last. Elsewhere the user's settings are merged over EKS's.
    pods = (
        (managed_pods if family is Family.AL2 else None) or kubelet.max_pods or managed_pods or default_pods
    )
    if kubelet.pods_per_core and family is not Family.BOTTLEROCKET:
        pods = min(pods, kubelet.pods_per_core * instance_type.vcpus)
    # Amazon Linux works its reservation out before it looks at the user's limit.
    reserved_pods = pods if family in (Family.BOTTLEROCKET, Family.WINDOWS) else default_pods

    totals = {
        "cpu": instance_type.vcpus,
        "memory": _memory_mib(instance_type, memory_overhead) * MIB,
        "ephemeral-storage": _storage_bytes(instance_type, kubelet, disk_gib),
    }
    kube_reserved: dict[str, Fraction | int] = {
        "cpu": Fraction(_reserved_millicores(instance_type.vcpus), 1000),
        "memory": (255 + 11 * reserved_pods) * MIB,
        "ephemeral-storage": GIB,
        **kubelet.kube_reserved,
    }
    eviction = _DEFAULT_EVICTION | kubelet.eviction_hard

    huge_bytes = min(kubelet.huge_pages, totals["memory"] // _HUGE_PAGE) * _HUGE_PAGE

    capacity = {"hugepages-2Mi": format_bytes(huge_bytes)} if huge_bytes else {}
    allocatable = dict(capacity)
    for name, total in totals.items():
        withheld = kube_reserved[name] + kubelet.system_reserved.get(name, 0) + eviction[name].of(total)
        withheld += huge_bytes if name == "memory" else 0
        formatted = format_cpu if name == "cpu" else format_bytes
        capacity[name], allocatable[name] = formatted(total), formatted(max(total - withheld, 0))
    counts = {"pods": pods, **extended_resources(instance_type, efa_interfaces, family is Family.WINDOWS)}
    for name, count in counts.items():
        capacity[name] = allocatable[name] = str(count)
    return Resources(capacity, allocatable, tuple(problems))


def _default_pods(
    instance_type: InstanceType, kubelet: KubeletOptions, family: Family, efa_only: int, problems: list[str]
) -> int:
    """One pod for each secondary address on the default network card, and two on the host's network."""
    network = instance_type.described.get("NetworkInfo")
    if family is Family.WINDOWS or not network:
        return KUBELET_MAX_PODS
    interfaces: int = network["NetworkCards"][network["DefaultNetworkCardIndex"]]["MaximumNetworkInterfaces"]
    addresses: int = network["Ipv4AddressesPerInterface"]
    pods = max(interfaces - efa_only, 1) * (addresses - 1) + 2
    if kubelet.max_pods_formula:
        try:
            return kubelet.max_pods_formula(
                {"default_enis": interfaces, "ips_per_eni": addresses, "max_pods": pods}
            )
        except ValueError as error:
            problems.append(f"maxPodsExpression in user data: {error}")
    return pods


def _memory_mib(instance_type: InstanceType, overhead: float) -> int:
    nominal = instance_type.memory_mib
    if instance_type.architecture == "arm64":
        nominal -= _GRAVITON_RESERVED_MIB
    return nominal - math.ceil(nominal * overhead)


def _storage_bytes(instance_type: InstanceType, kubelet: KubeletOptions, disk_gib: int) -> int:
    store_gb: int = instance_type.described.get("InstanceStorageInfo", {}).get("TotalSizeInGB", 0)
    return int(store_gb * 10**9 * kubelet.instance_store_share) or disk_gib * GIB


def _reserved_millicores(vcpus: int) -> int:
    """6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest."""
    return sum((60, 10, 5, 5)[:vcpus]) + max(vcpus - 4, 0) * 5 // 2
