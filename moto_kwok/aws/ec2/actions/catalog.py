"""Instance types, where they are offered, and their spot prices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moto.ec2.exceptions import InvalidInstanceTypeError
from moto.ec2.models.instance_types import INSTANCE_TYPE_OFFERINGS, InstanceTypeBackend

from moto_kwok.aws.core import catalog
from moto_kwok.aws.core.errors import invalid_value
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.core.wire.xml_writer import Constant
from moto_kwok.aws.ec2 import filters
from moto_kwok.aws.ec2.actions import stop_if_dry_run
from moto_kwok.aws.ec2.choices import types_meeting
from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.market.pool import SPOT, Pool

if TYPE_CHECKING:
    from types_boto3_ec2 import type_defs as api

_TYPES = {described["InstanceType"]: Constant(described) for described in InstanceTypeBackend.instance_types}
_LINUX = ("Linux/UNIX", "Linux/UNIX (Amazon VPC)")


def describe_instance_types(scope: Scope, params: api.DescribeInstanceTypesRequestTypeDef) -> object:
    names = list(dict.fromkeys(params.get("InstanceTypes") or _TYPES))
    if unknown := {name for name in names if name not in _TYPES}:
        raise InvalidInstanceTypeError(unknown, error_type="InvalidInstanceType")  # type: ignore[arg-type,unused-ignore]
    stop_if_dry_run(params)
    return {"InstanceTypes": [_TYPES[name] for name in names]}


def describe_instance_type_offerings(scope: Scope, params: Data) -> object:
    location_type = params.get("LocationType", "region")
    if location_type not in INSTANCE_TYPE_OFFERINGS:
        raise invalid_value(f"Invalid value '{location_type}' for LocationType.")
    stop_if_dry_run(params)
    return {"InstanceTypeOfferings": INSTANCE_TYPE_OFFERINGS[location_type].get(scope.region, [])}


def describe_spot_price_history(scope: Scope, params: api.DescribeSpotPriceHistoryRequestTypeDef) -> object:
    """One row a pool, at the price that a fleet would pay now."""
    stop_if_dry_run(params)
    asked = [*params.get("ProductDescriptions", ()), *filters.values_of(params, "product-description")]
    product = next((name for name in _LINUX if filters.value_test(asked or _LINUX)(name)), None)
    since = scope.clock.timestamp().replace(minute=0, second=0, microsecond=0)
    wanted = set(params.get("InstanceTypes", ()))
    rows = (
        {
            "AvailabilityZone": zone,
            "AvailabilityZoneId": catalog.ZONE_IDS[zone],
            "InstanceType": name,
            "ProductDescription": product,
            "SpotPrice": f"{scope.price(Pool(name, zone, SPOT)):f}",
            "Timestamp": since,
        }
        for zone in scope.zones
        if product and params.get("AvailabilityZone", zone) == zone
        if params.get("AvailabilityZoneId", catalog.ZONE_IDS[zone]) == catalog.ZONE_IDS[zone]
        for name in sorted(catalog.types_in_zone(scope.region, zone))
        if not wanted or name in wanted
    )
    return {"SpotPriceHistory": list(rows)}


def get_instance_types_from_instance_requirements(scope: Scope, params: Data) -> object:
    architectures, virtualization = params.get("ArchitectureTypes", ()), params.get("VirtualizationTypes", ())
    matches = types_meeting(scope, params.get("InstanceRequirements", {}), architectures, virtualization)
    stop_if_dry_run(params)
    return {"InstanceTypes": [{"InstanceType": match.name} for match in matches]}
