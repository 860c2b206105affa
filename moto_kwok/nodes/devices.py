"""Extended resources, which device plugins and the VPC resource controller would advertise."""

from __future__ import annotations

import csv
import functools
from collections import Counter
from importlib import resources

from moto_kwok.instance_type import InstanceType

_GPU_RESOURCES = {"NVIDIA": "nvidia.com/gpu", "AMD": "amd.com/gpu", "Habana": "habana.ai/gaudi"}


def extended_resources(instance_type: InstanceType, efa_interfaces: int, windows: bool) -> dict[str, int]:
    described = instance_type.described
    counts: Counter[str] = Counter()
    for gpu in described.get("GpuInfo", {}).get("Gpus", ()):
        if resource := _GPU_RESOURCES.get(gpu["Manufacturer"]):
            counts[resource] += gpu["Count"]
    for device in described.get("NeuronInfo", {}).get("NeuronDevices", ()):
        counts["aws.amazon.com/neuron"] += device["Count"]
        counts["aws.amazon.com/neuroncore"] += device["Count"] * device["CoreInfo"]["Count"]
    counts["vpc.amazonaws.com/efa"] = efa_interfaces
    counts["vpc.amazonaws.com/pod-eni"] = _pod_enis(instance_type)
    if windows and "NetworkInfo" in described:
        addresses = described["NetworkInfo"]["Ipv4AddressesPerInterface"]
        counts["vpc.amazonaws.com/PrivateIPv4Address"] = addresses - 1
    return {resource: count for resource, count in counts.items() if count > 0}


def _pod_enis(instance_type: InstanceType) -> int:
    family, _, size = instance_type.name.partition(".")
    table = _pod_eni_table()
    if family not in table:
        return 0
    return table[family].get(size, table["*"].get(size, 0))


@functools.cache
def _pod_eni_table() -> dict[str, dict[str, int]]:
    text = resources.files("moto_kwok.nodes").joinpath("pod_enis.csv").read_text(encoding="utf-8")
    table: dict[str, dict[str, int]] = {}
    for row in csv.DictReader(line for line in text.splitlines() if not line.startswith("#")):
        entries = (entry.split("=") for entry in row["sizes"].split())
        counts = {size: int(count) for size, count in entries}
        for family in row["families"].split():
            table[family] = counts
    return table
