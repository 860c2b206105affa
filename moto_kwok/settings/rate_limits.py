"""The `rate_limits` setting: EC2's documented token buckets, or the user's own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from moto_kwok.settings import values


@dataclass(frozen=True)
class Limit:
    """The size and refill rate of a token bucket."""

    size: float
    refill: float  # tokens a second


@dataclass(frozen=True)
class RateLimits:
    """Limits by `Action` (EC2's) or `service:Action`. Either may be a glob."""

    requests: Mapping[str, Limit]
    instances: Mapping[str, Limit]

    def as_setting(self) -> object:
        """What `read_rate_limits` reads these from."""
        rows: dict[str, dict[str, float]] = {}
        for prefix, limits in (("", self.requests), ("instance_", self.instances)):
            for action, limit in limits.items():
                rows.setdefault(action, {}).update({prefix + key: v for key, v in vars(limit).items()})
        return "aws" if self == AWS else rows


UNFILTERED = "/unfiltered"  # suffix of the stricter bucket for a listing with no filter, id or paging

# From "Request throttling for the Amazon EC2 API" in the Amazon EC2 Developer Guide, for what is simulated.
_REQUESTS = {
    Limit(100, 20): "Describe* Get* List* Search*",
    Limit(
        50, 10
    ): """DescribeInstances/unfiltered DescribeInstanceStatus/unfiltered DescribeVolumes/unfiltered
        DescribeNetworkInterfaces/unfiltered DescribeSecurityGroups/unfiltered DescribeSnapshots/unfiltered
        DescribeSpotInstanceRequests/unfiltered""",
    Limit(50, 5): "*",
    Limit(100, 10): "CreateTags DeleteTags",
    Limit(100, 5): """AssignIpv6Addresses AssignPrivateIpAddresses AssociateIamInstanceProfile
        CreateLaunchTemplateVersion CreateNetworkInterface CreateSnapshot CreateSnapshots CreateVolume
        DeleteNetworkInterface DeleteSnapshot DeleteVolume DeregisterImage DescribeSpotFleetInstances
        DisassociateIamInstanceProfile ModifyImageAttribute ModifyInstanceMetadataOptions ModifyLaunchTemplate
        ModifyNetworkInterfaceAttribute ModifySnapshotAttribute TerminateInstances
        UnassignPrivateIpAddresses""",
    Limit(100, 1): "CopyImage",
    Limit(50, 3): "DescribeSpotFleetRequests",
    Limit(10, 10): "DescribeReservedInstancesOfferings",
    Limit(10, 1): """CreateNatGateway DeleteNatGateway CreateVpcEndpointServiceConfiguration
        DeleteVpcEndpointServiceConfigurations ModifyVpcEndpointServiceConfiguration""",
    Limit(10, 0.15): "DescribeCapacityBlockOfferings PurchaseCapacityBlock",
    Limit(5, 2): "RunInstances StartInstances",
    Limit(5, 1): "CreateSubnetCidrReservation DeleteSubnetCidrReservation",
    Limit(4, 0.3): "CreateVpcEndpoint DeleteVpcEndpoints ModifyVpcEndpoint",
    Limit(1, 1): "CreateDefaultSubnet CreateDefaultVpc",
}
AWS = RateLimits(
    requests={action: limit for limit, actions in _REQUESTS.items() for action in actions.split()},
    instances={
        "RunInstances": Limit(1000, 2),
        "StartInstances": Limit(1000, 2),
        "TerminateInstances": Limit(1000, 20),
        "StopInstances": Limit(1000, 20),
    },
)
_KEYS = ("size", "refill", "instance_size", "instance_refill")


def read_rate_limits(value: object) -> RateLimits | None:
    if isinstance(value, RateLimits):
        return value
    value = values.parse_object(value)
    if not isinstance(value, Mapping):
        spelled = str(value).strip().lower()
        if spelled not in ("aws", "off", "false", "none"):
            raise ValueError(f"expected 'aws', 'off' or a table of actions, not {value!r}")
        return AWS if spelled == "aws" else None
    requests, instances = {}, {}
    for action, row in value.items():
        fields = _row(str(action), row)
        if "size" in fields:
            requests[str(action)] = Limit(fields["size"], fields["refill"])
        if "instance_size" in fields:
            instances[str(action)] = Limit(fields["instance_size"], fields["instance_refill"])
    return RateLimits(requests, instances)


def _row(action: str, row: object) -> dict[str, float]:
    if isinstance(row, str):
        row = row.split("/")
    if isinstance(row, (list, tuple)) and len(row) == 2:
        row = dict(zip(_KEYS, row, strict=False))
    if not isinstance(row, Mapping) or not row:
        raise ValueError(f"{action}: expected {{size: N, refill: N}} or `size/refill`, not {row!r}")
    fields = {}
    for name, amount in row.items():
        if (key := values.key_of(name)) not in _KEYS:
            raise ValueError(f"{action}: unknown key {name!r}{values.suggest(key, _KEYS)}")
        try:
            fields[key] = values.number(amount)
        except ValueError as error:
            raise ValueError(f"{action}: {key}: {error}") from None
    for size, refill in (_KEYS[:2], _KEYS[2:]):
        if (size in fields) != (refill in fields):
            raise ValueError(f"{action}: {size} and {refill} go together")
    return fields
