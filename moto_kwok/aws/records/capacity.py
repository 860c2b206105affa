"""Placement groups, capacity reservations and fleets. Each instance finds its own way back into them."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.fleet import Fleet
from moto_kwok.aws.ec2.fleets import Fleets
from moto_kwok.aws.ec2.placement_groups import PlacementGroup, PlacementGroups
from moto_kwok.aws.ec2.reservations import CapacityReservation, CapacityReservations
from moto_kwok.aws.ec2.tokens import ClientTokens
from moto_kwok.aws.ec2.usage import Usage
from moto_kwok.aws.records.kind import Ec2Kind, Fields, Json, Records, moment

_GROUP = Fields(
    GroupName="name", Strategy="strategy", PartitionCount="partition_count", SpreadLevel="spread_level"
)
_RESERVATION = Fields(
    InstanceType="instance_type",
    AvailabilityZone="zone",
    TotalInstanceCount="total",
    CreateDate=("created", moment),
    StartDate=("start", moment),
    EndDate=("end", moment),
    ReservationType="kind",
    InstanceMatchCriteria="match",
    InstancePlatform="platform",
    Tenancy="tenancy",
    State="state",
    SourceCapacityReservationId="source_id",
)
_FLEET = Fields(FleetState="state", ActivityStatus="activity_status")


class PlacementGroupKind(Ec2Kind):
    name, prefix = "PlacementGroup", "pg"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.scope[PlacementGroups].by_id)

    def dump(self, backend: Any, group: PlacementGroup) -> Json:
        return _GROUP.dump(group)

    def load(self, backend: Any, records: Records) -> None:
        for group_id, record in records.items():
            group = backend.scope[PlacementGroups].by_id[group_id] = PlacementGroup(group_id, "", "")
            _GROUP.load(group, record)


class ReservationKind(Ec2Kind):
    name, prefix = "CapacityReservation", "cr"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        scope: Scope = backend.scope
        return scope[CapacityReservations].by_id

    def dump(self, backend: Any, reservation: CapacityReservation) -> Json:
        return _RESERVATION.dump(reservation) | dump_token(backend.scope, reservation.id)

    def load(self, backend: Any, records: Records) -> None:
        for reservation_id, record in records.items():
            created = moment(record["CreateDate"])
            reservation = CapacityReservation(reservation_id, "", "", 0, created, created)
            _RESERVATION.load(reservation, record)
            backend.scope[CapacityReservations].by_id[reservation_id] = reservation
            if reservation.state == "active":
                backend.scope[Usage].add(reservation.pool, reservation.total)
            load_token(backend.scope, reservation_id, record)

    def resume(self, backend: Any, records: Records) -> None:
        """After the instances, since one that ended meanwhile evicts its members."""
        reservations = backend.scope[CapacityReservations]
        for reservation_id in records:
            reservations.follow_clock(reservations.by_id[reservation_id])


class FleetKind(Ec2Kind):
    """A request with hundreds of overrides is stored as the fleet holds it: JSON, deflated."""

    name, prefix, is_numerous = "Fleet", "fleet", True
    shared = ("DeflatedRequest", "Tags")

    def resources(self, backend: Any) -> Mapping[str, Any]:
        fleets: Mapping[str, Any] = backend.fleets
        return fleets

    def dump(self, backend: Any, fleet: Any) -> Json | None:
        if not isinstance(fleet, Fleet):  # moto made it before the plugin came
            return None
        return {
            "Type": fleet.fleet_type,
            "CreateTime": fleet.create_time,
            **_FLEET.dump(fleet),
            "Due": backend.scope.timers.pending(fleet),
            "DeflatedRequest": base64.b64encode(fleet.packed_request).decode(),
            "DeflatedOutcome": base64.b64encode(fleet.packed_outcome).decode(),
            **dump_token(backend.scope, fleet.id),
        }

    def load(self, backend: Any, records: Records) -> None:
        scope: Scope = backend.scope
        for fleet_id, record in records.items():
            fleet = Fleet(backend, fleet_id, record["Type"], b"", moment(record["CreateTime"]))
            _FLEET.load(fleet, record)
            fleet.packed_request = base64.b64decode(record["DeflatedRequest"])
            fleet.packed_outcome = base64.b64decode(record["DeflatedOutcome"])
            backend.fleets[fleet_id] = fleet
            load_token(scope, fleet_id, record)
            for step, deadline in record["Due"].items():
                scope[Fleets].schedule(fleet, step, deadline)


def dump_token(scope: Scope, resource_id: str) -> Json:
    entry = scope[ClientTokens].by_resource.get(resource_id)
    return {"Idempotency": {"Token": entry[0], "RequestDigest": entry[1]}} if entry else {}


def load_token(scope: Scope, resource_id: str, record: Json) -> None:
    if entry := record.get("Idempotency"):
        scope[ClientTokens].restore(resource_id, entry["Token"], entry["RequestDigest"])


KINDS = (PlacementGroupKind(), ReservationKind(), FleetKind())
