"""ARC zonal shift: every EKS cluster is shifted away from each zone that a scenario has taken down."""

from __future__ import annotations

import datetime as dt
import uuid
from typing import Any
from urllib.parse import unquote

from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult
from moto.eks.models import eks_backends

from moto_kwok.aws.core import catalog
from moto_kwok.aws.core.response import ExtendedResponse

_MAX_SHIFT = dt.timedelta(days=3)  # ARC's limit; ours moves with the clock until the outage ends


class ZonalShiftResponse(ExtendedResponse):
    INVALID_CODE = MISSING_CODE = NEXT_TOKEN_CODE = "ValidationException"

    def __init__(self) -> None:
        super().__init__(service_name="arc-zonal-shift")

    def get_managed_resource(self) -> ActionResult:
        arn = unquote(self.raw_path.partition("/managedresources/")[2])
        for resource in self._resources():
            if resource["arn"] == arn:
                return ActionResult(resource)
        raise ServiceException("ResourceNotFoundException", f"No managed resource has the ARN {arn}.")

    def list_managed_resources(self) -> ActionResult:
        return ActionResult({"items": self._resources()})

    def list_zonal_shifts(self) -> ActionResult:
        return ActionResult(
            {"items": [shift for resource in self._resources() for shift in resource["zonalShifts"]]}
        )

    def _resources(self) -> list[dict[str, Any]]:
        now, zones = self.tenant.clock.timestamp(), catalog.ZONES.get(self.region, [])
        down = [
            catalog.ZONE_IDS[zone] for zone in zones if self.tenant.rules.is_down(self.current_account, zone)
        ]
        zone_ids = [catalog.ZONE_IDS[zone] for zone in zones]
        return [
            {
                "arn": cluster.arn,
                "name": cluster.name,
                "availabilityZones": zone_ids,
                "appliedWeights": {zone_id: float(zone_id not in down) for zone_id in zone_ids},
                "zonalShifts": [
                    {
                        "zonalShiftId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{cluster.arn} {zone_id}")),
                        "resourceIdentifier": cluster.arn,
                        "awayFrom": zone_id,
                        "appliedStatus": "APPLIED",
                        "status": "ACTIVE",
                        "startTime": now,
                        "expiryTime": now + _MAX_SHIFT,
                        "comment": "Simulated zone outage",
                    }
                    for zone_id in down
                ],
            }
            for cluster in eks_backends[self.current_account][self.region].clusters.values()
        ]
