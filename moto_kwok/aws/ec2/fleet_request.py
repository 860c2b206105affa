"""Read and check CreateFleet's arguments."""

from __future__ import annotations

import math
from collections.abc import Sequence

from moto.ec2.models import EC2Backend

from moto_kwok.aws.core.errors import ec2_error, invalid_value, missing
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.choices import Choice, Chooser, Terms, dollars
from moto_kwok.aws.ec2.launch_data import Data, LaunchSource, tag_specifications, tags_by_type
from moto_kwok.aws.ec2.launch_spec import check_tags
from moto_kwok.market import allocator
from moto_kwok.market.allocator import Demand
from moto_kwok.market.pool import ON_DEMAND, SPOT

INSTANT, MAINTAIN, REQUEST = "instant", "maintain", "request"
MAX_OVERRIDES = 10_000
MAX_TARGET_UNITS = 100_000
_MAX_MIN_TARGET = 1000
_UNIT_SCALE = {"units": 1, "vcpu": 100, "memory-mib": 20_000}
_RESERVED_MARKETS = ("capacity-block", "reserved-capacity")
_OPTIONS = {ON_DEMAND: "OnDemandOptions", SPOT: "SpotOptions"}
_STRATEGIES = {ON_DEMAND: allocator.ON_DEMAND_STRATEGIES, SPOT: allocator.SPOT_STRATEGIES}


class FleetRequest:
    def __init__(self, scope: Scope, params: Data) -> None:
        self._scope = scope
        self._params = params
        self.type = _one_of(params.get("Type", MAINTAIN), (INSTANT, MAINTAIN, REQUEST), "Type")
        specification = params.get("TargetCapacitySpecification") or {}
        self._unit = _one_of(
            specification.get("TargetCapacityUnitType", "units"), _UNIT_SCALE, "TargetCapacityUnitType"
        )
        self._default_market = _one_of(
            specification.get("DefaultTargetCapacityType", ON_DEMAND),
            (ON_DEMAND, SPOT, *_RESERVED_MARKETS),
            "DefaultTargetCapacityType",
        )
        self.targets = self._read_targets(specification)
        self.demands = {market: self._read_demand(market) for market in self.targets}
        self.tags = self._read_tags()

    def choices(self, market: str, fleet_id: str) -> list[Choice]:
        """Raises what is wrong with the call as a whole; a fault of one pool stays with that pool."""
        configs = self._params.get("LaunchTemplateConfigs")
        if not configs:
            raise missing("LaunchTemplateConfigs")
        if sum(len(config.get("Overrides", ())) for config in configs) > MAX_OVERRIDES:
            raise ec2_error("InvalidFleetConfig", f"A fleet can have at most {MAX_OVERRIDES} overrides.")
        usage = ((self._params.get("OnDemandOptions") or {}).get("CapacityReservationOptions") or {}).get(
            "UsageStrategy"
        )
        terms = Terms(
            market,
            self._unit,
            reservations_first=usage == "use-capacity-reservations-first",
            reservations_only=self._default_market in _RESERVED_MARKETS,
            is_fleet=True,
        )
        chooser = Chooser(self._scope, terms)
        tags = self.tags | {"instance": self.tags.get("instance", {}) | {"aws:ec2:fleet-id": fleet_id}}
        from_fleet = {"TagSpecifications": tag_specifications(tags)}
        choices = []
        for config in configs:
            specification = config.get("LaunchTemplateSpecification") or {}
            source = LaunchSource.from_template(self._scope[EC2Backend], specification).under(from_fleet)
            if user_data := specification.get("LaunchTemplateSpecificationUserData"):
                source = source.under({"UserData": user_data})
            overrides = config.get("Overrides", ())
            if any("InstanceType" in o and "InstanceRequirements" in o for o in overrides):
                raise ec2_error(
                    "InvalidFleetConfig",
                    "An override cannot have both InstanceType and InstanceRequirements.",
                )
            choices += chooser.choices(source, overrides)
        return _without_duplicates(choices)

    def _read_targets(self, specification: Data) -> dict[str, float]:
        if "TotalTargetCapacity" not in specification:
            raise missing("TotalTargetCapacity")
        total = specification["TotalTargetCapacity"]
        targets = {
            ON_DEMAND: specification.get("OnDemandTargetCapacity", 0),
            SPOT: specification.get("SpotTargetCapacity", 0),
        }
        most = MAX_TARGET_UNITS * _UNIT_SCALE[self._unit]
        if min(total, *targets.values()) < 0 or total > most:
            raise ec2_error(
                "InvalidTargetCapacitySpecification", f"Target capacity must be between 0 and {most}."
            )
        if sum(targets.values()) > total:
            message = (
                "The total target capacity must be at least the On-Demand plus the Spot target capacity."
            )
            raise ec2_error("InvalidTargetCapacitySpecification", message)
        targets[SPOT if self._default_market == SPOT else ON_DEMAND] += total - sum(targets.values())
        return targets

    def _read_demand(self, market: str) -> Demand:
        name = _OPTIONS[market]
        options = self._params.get(name) or {}
        spelled = options.get("AllocationStrategy", allocator.LOWEST_PRICE)
        hyphenated = "".join(f"-{letter.lower()}" if letter.isupper() else letter for letter in spelled)
        if hyphenated not in _STRATEGIES[market]:
            raise invalid_value(f"Invalid value '{spelled}' for {name}.AllocationStrategy.")
        single_type, single_zone = (
            options.get("SingleInstanceType", False),
            options.get("SingleAvailabilityZone", False),
        )
        minimum = options.get("MinTargetCapacity", 0)
        if not 0 <= minimum <= _MAX_MIN_TARGET:
            raise invalid_value(f"{name}.MinTargetCapacity must be between 0 and {_MAX_MIN_TARGET}.")
        if minimum and not (single_type or single_zone):
            message = f"{name}.MinTargetCapacity needs SingleInstanceType or SingleAvailabilityZone."
            raise ec2_error("InvalidFleetConfig", message)
        if (single_type or single_zone) and self.type != INSTANT:
            message = f"{name}: SingleInstanceType and SingleAvailabilityZone need an instant fleet."
            raise ec2_error("InvalidFleetConfig", message)
        budget = (
            dollars(options["MaxTotalPrice"], "MaxTotalPrice") if "MaxTotalPrice" in options else math.inf
        )
        pools = options.get("InstancePoolsToUseCount", 1)
        return Demand(self.targets[market], hyphenated, pools, minimum, budget, single_type, single_zone)

    def _read_tags(self) -> dict[str, dict[str, str]]:
        tags = tags_by_type(self._params.get("TagSpecifications"))
        allowed = ("fleet", "instance", "volume", "network-interface", "spot-instances-request")
        for kind, pairs in tags.items():
            if kind not in (allowed if self.type == INSTANT else allowed[:1]):
                raise invalid_value(
                    f"'{kind}' is not a valid taggable resource type for a fleet of type {self.type}."
                )
            check_tags(pairs)
        return tags


def _one_of(value: str, valid: Sequence[str] | dict[str, int], name: str) -> str:
    if value not in valid:
        raise invalid_value(f"Invalid value '{value}' for {name}. Valid values: {', '.join(valid)}.")
    return value


def _without_duplicates(choices: list[Choice]) -> list[Choice]:
    """Requirements may overlap; naming one type twice in one zone is an error."""
    first_in_pool: dict[object, Choice] = {}
    kept = []
    for choice in choices:
        first = first_in_pool.setdefault(choice.pool, choice) if choice.subnet else choice
        if first is choice or (first.override is choice.override and first.source is choice.source):
            kept.append(choice)
        elif _names_its_type(first) and _names_its_type(choice):
            raise ec2_error(
                "InvalidFleetConfig", "The fleet configuration contains duplicate instance pools."
            )
    return kept


def _names_its_type(choice: Choice) -> bool:
    override = choice.override or {}
    return "InstanceType" in override or (
        "InstanceRequirements" not in override and "InstanceType" in choice.source.data
    )
