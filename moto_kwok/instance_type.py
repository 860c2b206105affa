"""An EC2 instance type, read from its DescribeInstanceTypes entry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class InstanceType:
    name: str
    vcpus: int
    memory_mib: int
    architecture: str  # EC2's spelling: x86_64, arm64, x86_64_mac, arm64_mac
    described: Mapping[str, Any] = field(repr=False)  # the whole entry, for the rarer facts

    @classmethod
    def from_description(cls, described: Mapping[str, Any]) -> InstanceType:
        architectures = described["ProcessorInfo"]["SupportedArchitectures"]
        return cls(
            name=described["InstanceType"],
            vcpus=described["VCpuInfo"]["DefaultVCpus"],
            memory_mib=described["MemoryInfo"]["SizeInMiB"],
            architecture=next((a for a in architectures if a != "i386"), "x86_64"),
            described=described,
        )

    @classmethod
    def unknown(cls, name: str) -> InstanceType:
        """moto launches any type name. One that it has no data for gets the size of an m5.large."""
        return cls(name, vcpus=2, memory_mib=8192, architecture="x86_64", described={})

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]
