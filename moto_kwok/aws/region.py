"""Plugin state for one account in one region, beside the moto backend that it extends."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from moto_kwok.aws import catalog
from moto_kwok.aws.autoscaling.groups import Groups
from moto_kwok.aws.ec2.addresses import Addresses
from moto_kwok.aws.ec2.fleets import Fleets
from moto_kwok.aws.ec2.index import InstanceIndex
from moto_kwok.aws.ec2.placement_groups import PlacementGroups
from moto_kwok.aws.ec2.reservations import CapacityReservations
from moto_kwok.aws.ec2.tokens import ClientTokens
from moto_kwok.aws.eks.node_groups import NodeGroups
from moto_kwok.aws.load_balancers.membership import LoadBalancers
from moto_kwok.market.pool import Pool

if TYPE_CHECKING:
    from moto_kwok.aws.cloud import Cloud


class Region:
    def __init__(self, cloud: Cloud, backend: Any) -> None:
        self.cloud = cloud
        self.backend = backend  # safe to keep: a reset of moto drops this object too
        self.account: str = backend.account_id
        self.name: str = backend.region_name
        self.instances = InstanceIndex()
        self.addresses = Addresses()
        self.tokens = ClientTokens()
        self.fleets = Fleets(self)
        self.reservations = CapacityReservations(self)
        self.placement_groups = PlacementGroups(self)
        self.groups = Groups(self)
        self.node_groups = NodeGroups(self)
        self.load_balancers = LoadBalancers(self)
        self.usage: Counter[Pool] = Counter()  # instances and reservations that hold capacity
        self.unlisted_dhcp_options: set[str] = set()  # those of deleted VPCs

    @property
    def zones(self) -> list[str]:
        return catalog.ZONES.get(self.name, [])

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.backend.partition}:{service}:{self.name}:{self.account}:{resource}"

    def touch(self, resource_id: str) -> None:
        self.cloud.touch(self, resource_id)

    def tags_of(self, resource_id: str) -> dict[str, str]:
        """Read with `get`: moto's table would make an entry for each id that is asked for."""
        tags: dict[str, str] = self.backend.tags.get(resource_id) or {}
        return tags

    def price(self, pool: Pool) -> float:
        return self.cloud.price(self.account, self.name, pool)
