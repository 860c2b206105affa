"""Which pools an instant fleet takes."""

from collections import Counter

import pytest

from tests.support.aws import error_of, ids_in, where


def pools(aws, fleet):
    instances = aws.instances(InstanceIds=ids_in(fleet)) if ids_in(fleet) else []
    return Counter(f"{i['InstanceType']}@{i['Placement']['AvailabilityZone'][-1]}" for i in instances)


def codes(fleet):
    return [error["ErrorCode"] for error in fleet["Errors"]]


@pytest.fixture
def spot_prices(kwok):
    for price, name in enumerate(["m5.large", "m5.xlarge", "m5.2xlarge"], 1):
        kwok.set_price(name, price / 100, capacity_type="spot")
    return ["m5.2xlarge", "m5.large", "m5.xlarge"]


def test_the_cheapest_pool_of_all_configs_wins(aws):
    configs = [
        {"LaunchTemplateSpecification": aws.template(), "Overrides": [aws.override(name) for name in names]}
        for names in (["m5.24xlarge", "m5.xlarge"], ["c5.xlarge", "t3.medium", "m5.large"])
    ]
    fleet = aws.fleet(2, LaunchTemplateConfigs=configs)
    assert pools(aws, fleet) == {"t3.medium@a": 2}
    assert fleet["Errors"] == []


def test_set_price_changes_the_winner_until_it_is_lifted(aws, kwok):
    kwok.set_price("m5.xlarge", 0.01, zone="us-east-1b")
    offered = ["m5.large", "m5.xlarge", "m5.xlarge@b"]
    assert pools(aws, aws.fleet(1, offered)) == {"m5.xlarge@b": 1}
    kwok.set_price("m5.xlarge", None)
    assert pools(aws, aws.fleet(1, offered)) == {"m5.large@a": 1}


@pytest.mark.parametrize("strategy", ["lowest-price", "lowestPrice"])
def test_lowest_price_ignores_priority(aws, strategy):
    offered = [aws.override("m5.xlarge", Priority=0), aws.override("m5.large", Priority=9)]
    assert pools(aws, aws.fleet(1, offered, OnDemandOptions={"AllocationStrategy": strategy})) == {
        "m5.large@a": 1
    }


def test_prioritized_takes_the_lowest_number_and_puts_none_last(aws, kwok):
    kwok.set_capacity("m5.2xlarge", 1)
    offered = ["t3.micro", aws.override("m5.xlarge", Priority=2), aws.override("m5.2xlarge", Priority=1)]
    fleet = aws.fleet(3, offered, OnDemandOptions={"AllocationStrategy": "prioritized"})
    assert pools(aws, fleet) == {"m5.2xlarge@a": 1, "m5.xlarge@a": 2}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"m5.large@a": 3, "m5.xlarge@a": 3}),
        ({"InstancePoolsToUseCount": 2}, {"m5.large@a": 3, "m5.xlarge@a": 3}),
        ({"InstancePoolsToUseCount": 3}, {"m5.large@a": 2, "m5.xlarge@a": 2, "m5.2xlarge@a": 2}),
        ({"AllocationStrategy": "diversified"}, {"m5.large@a": 2, "m5.xlarge@a": 2, "m5.2xlarge@a": 2}),
        ({"AllocationStrategy": "capacity-optimized"}, {"m5.2xlarge@a": 6}),
        ({"AllocationStrategy": "price-capacity-optimized"}, {"m5.xlarge@a": 6}),
    ],
)
def test_spot_strategies(aws, kwok, spot_prices, options, expected):
    kwok.set_capacity("m5.large", 3)
    kwok.set_capacity("m5.xlarge", 10)
    assert (
        pools(aws, aws.fleet(6, spot_prices, "spot", SpotOptions=options or {"InstancePoolsToUseCount": 1}))
        == expected
    )


def test_capacity_optimized_prioritized_follows_priority_among_deep_pools(aws, kwok):
    kwok.set_capacity("m5.2xlarge", 1)
    offered = [
        aws.override(name, Priority=n) for n, name in enumerate(["m5.2xlarge", "m5.xlarge", "m5.large"])
    ]
    options = {"AllocationStrategy": "capacity-optimized-prioritized"}
    assert pools(aws, aws.fleet(2, offered, "spot", SpotOptions=options)) == {"m5.xlarge@a": 2}


def test_weights_round_up_and_price_goes_by_unit(aws):
    offered = [aws.override("m5.large", WeightedCapacity=1), aws.override("m5.xlarge", WeightedCapacity=4)]
    fleet = aws.fleet(9, offered)
    assert pools(aws, fleet) == {"m5.xlarge@a": 3}
    assert aws.ec2.describe_fleets(FleetIds=[fleet["FleetId"]])["Fleets"][0]["FulfilledCapacity"] == 12


def test_price_goes_by_instance_when_every_weight_exceeds_the_target(aws):
    offered = [aws.override("m5.large", WeightedCapacity=2), aws.override("m5.xlarge", WeightedCapacity=16)]
    assert pools(aws, aws.fleet(1, offered)) == {"m5.large@a": 1}


@pytest.mark.parametrize(("unit", "target", "count"), [("vcpu", 10, 3), ("memory-mib", 32768, 2)])
def test_target_units(aws, unit, target, count):
    fleet = aws.fleet(target, ["m5.xlarge"], target={"TargetCapacityUnitType": unit})
    assert pools(aws, fleet) == {"m5.xlarge@a": count}


def test_split_targets_give_the_rest_to_the_default_market(aws):
    fleet = aws.fleet(6, market="spot", target={"OnDemandTargetCapacity": 2, "SpotTargetCapacity": 1})
    assert {entry["Lifecycle"]: len(entry["InstanceIds"]) for entry in fleet["Instances"]} == {
        "on-demand": 2,
        "spot": 4,
    }


def test_max_price_rules_a_spot_pool_out(aws, spot_prices):
    offered = [aws.override("m5.large", MaxPrice="0.005"), aws.override("m5.xlarge", MaxPrice="0.02")]
    fleet = aws.fleet(1, offered, "spot")
    assert (pools(aws, fleet), codes(fleet)) == ({"m5.xlarge@a": 1}, ["SpotMaxPriceTooLow"])


def test_max_total_price_stops_the_fleet_short_with_an_error(aws):
    fleet = aws.fleet(5, ["m5.large"], OnDemandOptions={"MaxTotalPrice": "0.2"})
    assert (pools(aws, fleet), codes(fleet)) == ({"m5.large@a": 2}, ["UnfulfillableCapacity"])


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("SingleAvailabilityZone", {"m5.large@b": 2, "m5.xlarge@b": 3}),
        ("SingleInstanceType", {"m5.xlarge@b": 5}),
    ],
)
def test_single_options_move_the_whole_fleet(aws, kwok, option, expected):
    kwok.set_capacity("m5.large", 2)
    fleet = aws.fleet(5, ["m5.large@a", "m5.large@b", "m5.xlarge@b"], OnDemandOptions={option: True})
    assert pools(aws, fleet) == expected


@pytest.mark.parametrize(("minimum", "launched"), [(2, 2), (3, 0)])
def test_min_target_capacity_is_all_or_nothing(aws, kwok, minimum, launched):
    kwok.set_capacity("m5.large", 2)
    fleet = aws.fleet(
        5, ["m5.large"], OnDemandOptions={"SingleInstanceType": True, "MinTargetCapacity": minimum}
    )
    assert len(aws.live_ids()) == launched
    assert codes(fleet) == ["InsufficientInstanceCapacity" if launched else "UnfulfillableCapacity"]


def test_requirements_launch_the_cheapest_type_that_the_matcher_lists(aws, kwok):
    needs = {
        "VCpuCount": {"Min": 4, "Max": 4},
        "MemoryMiB": {"Min": 16384},
        "AllowedInstanceTypes": ["m*", "r5.*"],
    }
    listed = aws.ec2.get_instance_types_from_instance_requirements(
        ArchitectureTypes=["x86_64"], VirtualizationTypes=["hvm"], InstanceRequirements=needs
    )["InstanceTypes"]
    assert {"m5.xlarge", "r5.xlarge"} <= {entry["InstanceType"] for entry in listed}
    kwok.set_price("r5.xlarge", 0.001)
    kwok.set_price("m6g.xlarge", 0.0001)  # cheaper still, but not of the image's architecture
    fleet = aws.fleet(1, [{"InstanceRequirements": needs, "AvailabilityZone": "us-east-1a"}])
    assert pools(aws, fleet) == {"r5.xlarge@a": 1}


def test_requirements_that_nothing_meets_are_an_error_entry(aws):
    fleet = aws.fleet(1, [{"InstanceRequirements": {"VCpuCount": {"Min": 9999}, "MemoryMiB": {"Min": 1}}}])
    assert (ids_in(fleet), codes(fleet)) == ([], ["InvalidFleetConfiguration"])


def test_with_no_zone_given_any_default_subnet_will_do(aws, kwok):
    kwok.fail_zone("us-east-1a")
    assert pools(aws, aws.fleet(1, [{"InstanceType": "m7i.large"}])) == {"m7i.large@b": 1}


def test_spot_price_history_gives_the_prices_that_fleets_choose_by(aws):
    rows = aws.ec2.describe_spot_price_history(InstanceTypes=["m5.large", "c5.large"])["SpotPriceHistory"]
    offered = [
        {"InstanceType": row["InstanceType"], "AvailabilityZone": row["AvailabilityZone"]} for row in rows
    ]
    cheapest = min(rows, key=lambda row: float(row["SpotPrice"]))
    (entry,) = aws.fleet(1, offered, "spot")["Instances"]
    assert entry["LaunchTemplateAndOverrides"]["Overrides"] == offered[rows.index(cheapest)]
    assert all(
        0.2 * 0.096 <= float(r["SpotPrice"]) <= 0.5 * 0.096 for r in rows if r["InstanceType"] == "m5.large"
    )


def test_spot_price_history_pages_and_filters(aws):
    pages = aws.ec2.get_paginator("describe_spot_price_history").paginate(
        Filters=[where("instance-type", "m5.*"), where("availability-zone", "us-east-1a")],
        PaginationConfig={"PageSize": 5},
    )
    names = [row["InstanceType"] for page in pages for row in page["SpotPriceHistory"]]
    assert len(names) == len(set(names)) == 9


def test_each_pool_has_a_reason(aws, kwok):
    kwok.set_capacity("t3.medium", 0)
    fleet = aws.fleet(1, ["m5.xlarge", "m5.large", "t3.medium"])
    (decision,) = kwok.decisions(fleet["FleetId"])
    assert [(pool.instance_type, pool.launched, pool.error) for pool in decision.pools] == [
        ("t3.medium", 0, "InsufficientInstanceCapacity"),
        ("m5.large", 1, None),
        ("m5.xlarge", 0, None),
    ]
    assert decision.pools[2].reason == "lost: dearer than m5.large in us-east-1a"


def test_an_unknown_strategy_is_refused(aws):
    assert (
        error_of(aws.fleet, SpotOptions={"AllocationStrategy": "random"})["Code"] == "InvalidParameterValue"
    )
