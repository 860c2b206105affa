"""Take over the instances that moto launched before the plugin came, and hand all back when it goes."""

from __future__ import annotations

from typing import Any

from moto.ec2.models import instances as stock

from moto_kwok.aws import catalog
from moto_kwok.aws.ec2 import addresses, capacity
from moto_kwok.aws.ec2.instance import Instance, Simulated
from moto_kwok.aws.region import Region
from moto_kwok.market.pool import ON_DEMAND, SPOT, Pool


def adopt(region: Region) -> None:
    backend = region.backend
    for interface in backend.enis.values():
        addresses.mark_interface(interface)
    requests = {request.instance.id: request.id for request in backend.spot_instance_requests.values()}
    for reservation in backend.reservations.values():
        for instance in reservation.instances:
            _adopt_one(region, reservation, instance)
            instance.spot_instance_request_id = requests.get(instance.id)


def hand_back(region: Region) -> None:
    for instance in region.instances:
        instance.__class__ = stock.Instance  # type: ignore[assignment]
        del instance.sim


def _adopt_one(region: Region, reservation: Any, instance: Any) -> None:
    pool = Pool(
        instance.instance_type, instance.placement.zone, SPOT if instance.lifecycle == SPOT else ON_DEMAND
    )
    instance.__class__ = Instance
    instance.sim = Simulated(
        region, reservation, pool, region.price(pool), registered=True, startup_finished=True
    )
    instance.sim.default_root = True
    instance.capacity_reservation_id = None
    instance.placement.availability_zone_id = catalog.ZONE_IDS.get(pool.zone)
    region.instances.add(instance)
    region.cloud.instances[instance.id] = instance
    if instance.state in ("pending", "running", "shutting-down"):
        capacity.hold(instance)
    region.touch(instance.id)
