"""EC2's words for each way that a pool says no."""

from __future__ import annotations

from moto_kwok.market.pool import SPOT, Pool, Refusal

THROTTLED = Refusal("RequestLimitExceeded", "Request limit exceeded.")
BELOW_MINIMUM = Refusal(
    "UnfulfillableCapacity",
    "Unable to fulfill request due to MinTargetCapacity constraints. Please adjust your request.",
)
UNFULFILLABLE = Refusal(
    "UnfulfillableCapacity",
    "Unable to fulfill capacity due to your request configuration. Please adjust your request and try again.",
)
RESERVATION_FULL = Refusal(
    "ReservationCapacityExceeded",
    "The requested reservation does not have sufficient compatible and available capacity for this request.",
)


def no_capacity(pool: Pool) -> Refusal:
    if pool.capacity_type == SPOT:
        message = "There is no Spot capacity available that matches your request."
    else:
        message = (
            f"We currently do not have sufficient {pool.instance_type} capacity in the Availability Zone "
            f"you requested ({pool.zone}). Our system will be working on provisioning additional capacity."
        )
    return Refusal("InsufficientInstanceCapacity", message)


def not_offered(pool: Pool, code: str) -> Refusal:
    return Refusal(
        code,
        f"Your requested instance type ({pool.instance_type}) is not supported in your requested "
        f"Availability Zone ({pool.zone}).",
    )


def over_quota(pool: Pool, vcpus: int) -> Refusal:
    return Refusal(
        "MaxSpotInstanceCountExceeded" if pool.capacity_type == SPOT else "VcpuLimitExceeded",
        f"You have requested more vCPU capacity than your current vCPU limit of {vcpus} allows for the "
        "instance bucket that the specified instance type belongs to.",
    )


def subnet_full(subnet_id: str) -> Refusal:
    return Refusal(
        "InsufficientFreeAddressesInSubnet",
        f"There are not enough free addresses in subnet '{subnet_id}' to satisfy the requested number of "
        "instances.",
    )


def price_too_low(ceiling: float, price: float) -> Refusal:
    return Refusal(
        "SpotMaxPriceTooLow",
        f"Your Spot request price of {ceiling:g} is lower than the minimum required Spot request "
        f"fulfillment price of {price:g}.",
    )


def too_many_instances(limit: int) -> Refusal:
    return Refusal(
        "InstanceLimitExceeded",
        f"You have requested more instances than the limit of {limit} allows (setting max_instances).",
    )
