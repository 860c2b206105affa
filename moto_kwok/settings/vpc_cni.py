"""The `vpc_cni` setting: how many addresses the Amazon VPC CNI holds on a Node."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields

from moto_kwok.settings import values


@dataclass(frozen=True)
class WarmPool:
    """The CNI's own variables, and the pods that each Node is taken to run off the host's network."""

    warm_eni_target: int = 1
    warm_ip_target: int = 0
    minimum_ip_target: int = 0
    pods: int = 1

    def addresses(self, per_interface: int) -> int:
        """The secondary addresses to hold. Either target for addresses overrules the one for interfaces."""
        if self.warm_ip_target or self.minimum_ip_target:
            return max(self.pods + self.warm_ip_target, self.minimum_ip_target)
        return max(math.ceil(self.pods / per_interface) + self.warm_eni_target, 1) * per_interface


def read_warm_pool(value: object) -> WarmPool | None:
    table = values.parse_object(value)
    if not isinstance(table, Mapping):
        return WarmPool() if values.flag(table) else None
    names, given = [field.name for field in fields(WarmPool)], {values.key_of(k): v for k, v in table.items()}
    for name in given.keys() - names:
        raise ValueError(f"unknown key {name!r}{values.suggest(name, names)}")
    return WarmPool(**{name: values.count(count) for name, count in given.items()})
