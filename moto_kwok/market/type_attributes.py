"""An instance type's attributes, in the words that InstanceRequirements uses for them."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from moto_kwok.instance_type import InstanceType

_FAMILY_NAME = re.compile(r"([a-z]+)(\d{1,2})(\D.*|)")

# Kind, section of the description, its list, its total memory. Neuron comes first because Inferentia
# chips are listed both there and as inference accelerators.
_ACCELERATOR_SECTIONS = (
    ("inference", "NeuronInfo", "NeuronDevices", "TotalNeuronDeviceMemoryInMiB"),
    ("inference", "InferenceAcceleratorInfo", "Accelerators", "TotalInferenceMemoryInMiB"),
    ("gpu", "GpuInfo", "Gpus", "TotalGpuMemoryInMiB"),
    ("fpga", "FpgaInfo", "Fpgas", "TotalFpgaMemoryInMiB"),
    ("media", "MediaAcceleratorInfo", "Accelerators", "TotalMediaMemoryInMiB"),
)

# AWS does not publish its CPU scores. We rank a processor by the generation of the C, M and R families
# that share it; these families count their generations differently.
_CPU_GENERATIONS = {
    3: "cr1 d2 i2",
    4: "h1 i3 t2 x1 x1e p2 p3 f1",
    5: "a1 d3 d3en dl1 dl2q g4ad g4dn g5 i3en inf1 p4de t3 t3a vt1 x2iezn z1d",
    6: "f2 g5g g6 g6e g6f gr6 gr6f i4g i4i im4gn inf2 is4gen p5e t4g trn1 trn1n x2gd x2idn x2iedn",
    7: "g7e p5en p6-b200 p6-b300 trn2 trn2u trn3",
    8: "g7 p7-rubin",
}
_CPU_GENERATION_OF = {family: rank for rank, names in _CPU_GENERATIONS.items() for family in names.split()}
# The families that the API reference excludes from performance protection.
_UNRANKED = re.compile(r"c1|g3s?|hpc7g|m[12]|mac.*|p3dn|p4d|p5|t1|u-\d+tb1|u7in?-\d+tb")


@dataclass(frozen=True)
class Accelerator:
    kind: str
    manufacturer: str
    name: str
    count: int


@dataclass(frozen=True)
class Attributes:
    architectures: frozenset[str]
    virtualization_types: frozenset[str]
    cpu_manufacturer: str
    cpu_generation: int | None
    current_generation: bool
    bare_metal: bool
    burstable: bool
    hibernates: bool
    encrypts_in_transit: bool
    network_interfaces: int
    network_gbps: float
    ebs_mbps: int
    storage_gb: int
    storage_types: frozenset[str]
    accelerators: tuple[Accelerator, ...]
    accelerator_memory_mib: int


@functools.lru_cache(maxsize=4096)
def attributes_of(instance_type: InstanceType) -> Attributes:
    described = instance_type.described
    processor = described.get("ProcessorInfo", {})
    network = described.get("NetworkInfo", {})
    storage = described.get("InstanceStorageInfo", {})
    accelerators, accelerator_memory_mib = _accelerators(described)
    return Attributes(
        architectures=frozenset(processor.get("SupportedArchitectures", [instance_type.architecture])),
        virtualization_types=frozenset(described.get("SupportedVirtualizationTypes", ["hvm"])),
        cpu_manufacturer=_manufacturer(processor.get("Manufacturer", "")),
        cpu_generation=cpu_generation(instance_type.family),
        current_generation=described.get("CurrentGeneration", True),
        bare_metal=described.get("BareMetal", False),
        burstable=described.get("BurstablePerformanceSupported", False),
        hibernates=described.get("HibernationSupported", False),
        encrypts_in_transit=network.get("EncryptionInTransitSupported", False),
        network_interfaces=network.get("MaximumNetworkInterfaces", 0),
        network_gbps=sum(card.get("BaselineBandwidthInGbps", 0) for card in network.get("NetworkCards", ())),
        ebs_mbps=described.get("EbsInfo", {}).get("EbsOptimizedInfo", {}).get("BaselineBandwidthInMbps", 0),
        storage_gb=storage.get("TotalSizeInGB", 0),
        storage_types=frozenset(disk["Type"] for disk in storage.get("Disks", ())),
        accelerators=accelerators,
        accelerator_memory_mib=accelerator_memory_mib,
    )


def split_family(family: str) -> tuple[str, int, str] | None:
    """`m7i-flex` is series `m`, generation 7, options `i-flex`."""
    parts = _FAMILY_NAME.fullmatch(family)
    return (parts[1], int(parts[2]), parts[3]) if parts else None


def cpu_generation(family: str) -> int | None:
    """A modelled rank of the family's processor, or None where EC2 has no baseline for it."""
    parts = split_family(family)
    if parts is None or _UNRANKED.fullmatch(family):
        return None
    return _CPU_GENERATION_OF.get(family, parts[1])


def _accelerators(described: Mapping[str, Any]) -> tuple[tuple[Accelerator, ...], int]:
    for kind, section, devices, total_memory in _ACCELERATOR_SECTIONS:
        if section in described:
            return tuple(_devices(kind, described[section][devices])), described[section].get(total_memory, 0)
    return (), 0


def _devices(kind: str, devices: list[Mapping[str, Any]]) -> Iterator[Accelerator]:
    for device in devices:
        name = device["Name"].lower().replace(" ", "-")
        count = device["Count"] or device.get("LogicalGpuCount", 0)  # a slice of a GPU has a Count of 0
        yield Accelerator(kind, _manufacturer(device.get("Manufacturer", "AWS")), name, count)


def _manufacturer(described: str) -> str:
    return "amazon-web-services" if described in ("AWS", "Annapurna") else described.lower()
