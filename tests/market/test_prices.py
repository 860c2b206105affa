import pytest
from moto.ec2.models.instance_types import INSTANCE_TYPES

from moto_kwok.instance_type import InstanceType
from moto_kwok.market.prices import is_listed, on_demand_price, spot_price

TYPES = {name: InstanceType.from_description(described) for name, described in INSTANCE_TYPES.items()}
ZONES = ("us-east-1a", "us-east-1b", "eu-west-1a")

LIST_PRICES = {
    "t2.small": 0.023,
    "t3.nano": 0.0052,
    "t3.medium": 0.0416,
    "t4g.micro": 0.0084,
    "m5.large": 0.096,
    "m5.metal": 4.608,
    "m6g.large": 0.077,
    "m7i.48xlarge": 9.6768,
    "c5.large": 0.085,
    "c6g.xlarge": 0.136,
    "r5.2xlarge": 0.504,
    "i3.large": 0.156,
    "x2gd.metal": 5.8784,
    "g4dn.xlarge": 0.526,
    "g4dn.12xlarge": 3.912,
    "g5.xlarge": 1.006,
    "p5.48xlarge": 55.04,
    "inf2.xlarge": 0.7582,
    "trn1.32xlarge": 21.5,
}


def renamed(name, like):
    return InstanceType.from_description({**INSTANCE_TYPES[like], "InstanceType": name})


@pytest.mark.parametrize("name", LIST_PRICES)
def test_list_price(name):
    assert on_demand_price(TYPES[name]) == pytest.approx(LIST_PRICES[name], rel=0.0005)
    assert is_listed(TYPES[name])


def test_every_type_has_a_plausible_price():
    for t in TYPES.values():
        assert 0.002 < on_demand_price(t) / t.vcpus < 2, t.name


@pytest.mark.parametrize(
    "name", ["zz9.huge", "m5.huge", "m6.large", "", "m" + "9" * 5000 + ".large"], ids=len
)
def test_an_unknown_type_costs_what_its_assumed_size_does(name):
    assert on_demand_price(InstanceType.unknown(name)) == 0.096
    assert not is_listed(InstanceType.unknown(name))


def test_a_new_generation_costs_a_little_more_than_the_last():
    new = renamed("z2d.large", like="z1d.large")
    assert 1 < on_demand_price(new) / on_demand_price(TYPES["z1d.large"]) < 1.2
    assert not is_listed(new)


@pytest.mark.parametrize(
    "like", ["c6i.large", "i4i.xlarge", "t3.small", "g5.xlarge", "p5.48xlarge", "trn1.32xlarge"]
)
def test_a_new_family_costs_about_what_its_hardware_does(like):
    assert 0.5 < on_demand_price(renamed("new1.size", like)) / on_demand_price(TYPES[like]) < 1.5


def test_spot_discounts_spread_over_their_range():
    discounts = [1 - spot_price(t, zone) / on_demand_price(t) for t in TYPES.values() for zone in ZONES]
    assert 0.5 <= min(discounts) < 0.51
    assert 0.79 < max(discounts) <= 0.8


def test_spot_prices_are_the_same_in_every_process():
    assert [spot_price(TYPES["m5.large"], zone) for zone in ZONES] == [0.037237, 0.030251, 0.039626]
