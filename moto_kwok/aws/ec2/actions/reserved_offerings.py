"""Reserved instance offerings, by which kops learns whether its zones have a type."""

from __future__ import annotations

import uuid

from moto_kwok.aws.core import catalog
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2 import filters
from moto_kwok.aws.ec2.actions import stop_if_dry_run
from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.market.pool import ON_DEMAND, Pool

_YEAR = 31_536_000
_SHARE_OF_ON_DEMAND = 0.63  # modelled
_SHARE_UP_FRONT = {"No Upfront": 0.0, "Partial Upfront": 0.5, "All Upfront": 1.0}
_LISTED_BY_DEFAULT = ("t2.micro", "t3.small", "m5.large")  # as in moto: all types would make 20,000 rows


def describe_reserved_instances_offerings(scope: Scope, params: Data) -> object:
    stop_if_dry_run(params)
    patterns = filters.values_of(params, "instance-type") or _LISTED_BY_DEFAULT
    wanted = filters.value_test([params["InstanceType"]] if "InstanceType" in params else patterns)
    offerings = (
        _offering(scope, params, name, zone, payment)
        for name in sorted(filter(wanted, catalog.types_in_region(scope.region)))
        for zone in (*scope.zones, None)
        if params.get("AvailabilityZone", zone) == zone
        if zone is None or name in catalog.types_in_zone(scope.region, zone)
        for payment in _SHARE_UP_FRONT
        if params.get("OfferingType", payment) == payment
    )
    return {"ReservedInstancesOfferings": offerings}


def _offering(scope: Scope, params: Data, name: str, zone: str | None, payment: str) -> dict[str, object]:
    hourly = _SHARE_OF_ON_DEMAND * scope.price(Pool(name, zone or "", ON_DEMAND))
    up_front = _SHARE_UP_FRONT[payment]
    offering_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{scope.region} {zone} {name} {payment}")
    return {
        "ReservedInstancesOfferingId": str(offering_id),
        "InstanceType": name,
        "AvailabilityZone": zone,
        "Scope": "Availability Zone" if zone else "Region",
        "ProductDescription": params.get("ProductDescription", "Linux/UNIX"),
        "InstanceTenancy": params.get("InstanceTenancy", "default"),
        "OfferingClass": params.get("OfferingClass", "standard"),
        "OfferingType": payment,
        "Duration": _YEAR,
        "FixedPrice": round(hourly * up_front * _YEAR / 3600, 2),
        "UsagePrice": 0.0,
        "RecurringCharges": [{"Amount": round(hourly * (1 - up_front), 4), "Frequency": "Hourly"}],
        "CurrencyCode": "USD",
        "Marketplace": False,
    }
