import botocore.session
import pytest
from moto.ec2.models.instance_types import INSTANCE_TYPES

from moto_kwok.instance_type import InstanceType
from moto_kwok.market.requirements import matching_types, validate_requirements, within_price_protection

TYPES = {name: InstanceType.from_description(described) for name, described in INSTANCE_TYPES.items()}
ANY_SIZE = {"VCpuCount": {"Min": 0}, "MemoryMiB": {"Min": 0}}
ON_DEMAND_OVER_LOWEST = "OnDemandMaxPricePercentageOverLowestPrice"
SPOT_OVER_LOWEST = "SpotMaxPricePercentageOverLowestPrice"
SPOT_OF_ON_DEMAND = "MaxSpotPriceAsPercentageOfOptimalOnDemandPrice"


def baseline(*families):
    return {"Cpu": {"References": [{"InstanceFamily": family} for family in families]}}


# A field, its value, types that match and types that do not.
CASES = [
    ("VCpuCount", {"Min": 4, "Max": 8}, "m5.2xlarge m5.xlarge", "m5.large m5.4xlarge"),
    ("MemoryMiB", {"Min": 8192, "Max": 8192}, "c5.xlarge m5.large", "c5.large r5.large"),
    ("MemoryGiBPerVCpu", {"Min": 3.5, "Max": 4}, "m5.large", "c5.large r5.large"),
    ("CpuManufacturers", ["amd", "amazon-web-services"], "m6a.large m6g.large", "m6i.large"),
    ("InstanceGenerations", ["previous"], "m3.large", "m7i.large"),
    ("InstanceGenerations", ["current"], "m7i.large", "m3.large"),
    ("AllowedInstanceTypes", ["c5*", "m5a.*"], "c5.large c5n.large m5a.large", "m5ad.large m5.large"),
    ("AllowedInstanceTypes", ["m?.large", "m[5].large", "m5", "*" * 40 + "z"], "", "m5.large"),
    ("ExcludedInstanceTypes", ["*3*", "r*"], "m5.large", "i3.large r5.large m6i.32xlarge"),
    ("BareMetal", None, "m5.large", "m5.metal"),
    ("BareMetal", "included", "m5.large m5.metal", ""),
    ("BareMetal", "required", "m5.metal", "m5.large"),
    ("BurstablePerformance", None, "m5.large", "t3.large"),
    ("BurstablePerformance", "required", "t3.large", "m5.large"),
    ("LocalStorage", None, "m5.large m5d.large", ""),
    ("LocalStorage", "excluded", "m5.large", "m5d.large"),
    ("LocalStorage", "required", "m5d.large", "m5.large"),
    ("LocalStorageTypes", ["hdd"], "d3.xlarge m5.large", "m5d.large"),
    ("TotalLocalStorageGB", {"Min": 100, "Max": 200}, "m5d.xlarge", "m5.large m5d.large m5d.2xlarge"),
    ("RequireHibernateSupport", True, "m5.large", "g5.xlarge"),
    ("RequireHibernateSupport", False, "g5.xlarge m5.large", ""),
    ("RequireEncryptionInTransit", True, "m6i.large", "m5.large"),
    ("NetworkInterfaceCount", {"Min": 4, "Max": 4}, "m5.xlarge", "m5.large m5.4xlarge"),
    ("NetworkBandwidthGbps", {"Min": 5}, "m5.4xlarge", "m5.large"),
    ("NetworkBandwidthGbps", {"Min": 400}, "p4d.24xlarge", "c5n.18xlarge"),
    ("BaselineEbsBandwidthMbps", {"Min": 1000}, "m5.xlarge", "m5.large m3.large"),
    ("AcceleratorCount", {"Max": 0}, "m5.large", "g5.xlarge g6f.large inf1.xlarge trn1.2xlarge f2.6xlarge"),
    ("AcceleratorCount", {"Min": 1, "Max": 1}, "g5.xlarge inf1.xlarge", "g5.12xlarge m5.large"),
    ("AcceleratorTypes", ["gpu", "fpga"], "f2.6xlarge g5.xlarge", "inf2.xlarge m5.large"),
    ("AcceleratorTypes", ["inference", "media"], "inf2.xlarge vt1.3xlarge", "g5.xlarge"),
    ("AcceleratorManufacturers", ["amazon-web-services"], "inf1.xlarge trn1.2xlarge", "g5.xlarge m6g.large"),
    (
        "AcceleratorNames",
        ["t4", "inferentia2", "u30"],
        "g4dn.xlarge inf2.xlarge vt1.3xlarge",
        "g5g.xlarge inf1.xlarge",
    ),
    ("AcceleratorTotalMemoryMiB", {"Min": 40000}, "g5.12xlarge", "g5.xlarge m5.large"),
    ("BaselinePerformanceFactors", baseline("c6i"), "c6i.large i4i.large m7a.large", "c5.large p5.48xlarge"),
    ("BaselinePerformanceFactors", baseline("m1"), "", "m1.large m7i.large"),
]


def matches(requirements, names, **options):
    return [
        t.name for t in matching_types(ANY_SIZE | requirements, [TYPES[name] for name in names], **options)
    ]


@pytest.mark.parametrize(("field", "value", "included", "excluded"), CASES)
def test_attribute(field, value, included, excluded):
    validate_requirements(ANY_SIZE | {field: value})
    assert matches({field: value}, [*excluded.split(), *reversed(included.split())]) == included.split()


@pytest.mark.parametrize(
    ("service", "shape"), [("ec2", "InstanceRequirementsRequest"), ("autoscaling", "InstanceRequirements")]
)
def test_the_cases_name_only_real_fields(service, shape):
    fields = set(botocore.session.get_session().get_service_model(service).shape_for(shape).members)
    assert {case[0] for case in CASES} - fields <= {"RequireEncryptionInTransit"}  # EC2's alone, and recent


def test_all_attributes_must_hold():
    requirements = {
        "VCpuCount": {"Min": 2, "Max": 2},
        "CpuManufacturers": ["amd"],
        "AllowedInstanceTypes": ["?6*", "m6*"],
    }
    assert matches(requirements, TYPES) == ["m6a.large"]


def test_architecture_and_virtualization():
    names = ["m1.small", "m5.large", "m6g.large"]
    assert matches({}, names, architectures=["arm64"]) == ["m6g.large"]
    assert matches({}, names, architectures=["i386"]) == ["m1.small"]
    assert matches({}, names, virtualization_types=["paravirtual"]) == ["m1.small"]


def test_an_unknown_type_matches_by_its_assumed_size():
    unknown = InstanceType.unknown("zz9.huge")
    assert matching_types(ANY_SIZE, [unknown], ["x86_64"], ["hvm"]) == [unknown]


@pytest.mark.parametrize(
    ("requirements", "message"),
    [
        ({"VCpuCount": None}, "must contain the parameter InstanceRequirements.VCpuCount"),
        ({"MemoryMiB": None}, "must contain the parameter InstanceRequirements.MemoryMiB"),
        ({"VCpuCount": {"Min": 8, "Max": 4}}, r"VCpuCount: Min \(8\) must not be greater than Max \(4\)"),
        ({"MemoryGiBPerVCpu": {"Min": 0.5, "Max": 0}}, "MemoryGiBPerVCpu"),
        ({"AcceleratorCount": {"Min": -1}}, "AcceleratorCount.Min"),
        ({"AllowedInstanceTypes": ["m*"], "ExcludedInstanceTypes": ["c*"]}, "not both"),
        ({"AllowedInstanceTypes": ["m*"] * 401}, "up to 400"),
        ({SPOT_OVER_LOWEST: 0, SPOT_OF_ON_DEMAND: 50}, "not both"),
        ({ON_DEMAND_OVER_LOWEST: -5}, "at least 0"),
        ({"BareMetal": "yes"}, "Valid values: included, excluded, required"),
        ({"CpuManufacturers": ["intel", "arm"]}, "'arm' for CpuManufacturers"),
        ({"BaselinePerformanceFactors": baseline("c6i", "m6i")}, "only one instance family"),
    ],
)
def test_invalid_requirements(requirements, message):
    with pytest.raises(ValueError, match=message):
        validate_requirements(ANY_SIZE | requirements)


PRICES = {  # on-demand, spot
    "m3.large": (0.01, 0.01),
    "t3.large": (0.05, 0.02),
    "c7i.large": (0.10, 0.04),
    "m7i.large": (0.12, 0.08),
    "r7i.large": (0.13, 0.09),
    "c7i.xlarge": (0.20, 0.10),
}


def protected(requirements, capacity_type, names=PRICES, **options):
    def price_of(t, market):
        return PRICES[t.name][market == "spot"]

    kept = within_price_protection(
        requirements, [TYPES[name] for name in names], capacity_type, price_of, **options
    )
    return [t.name for t in kept]


@pytest.mark.parametrize(
    ("requirements", "capacity_type", "count"),
    [
        ({}, "on-demand", 4),
        ({ON_DEMAND_OVER_LOWEST: 0}, "on-demand", 3),
        ({ON_DEMAND_OVER_LOWEST: 999999}, "on-demand", 6),
        ({SPOT_OVER_LOWEST: 0}, "on-demand", 4),
        ({}, "spot", 4),
        ({SPOT_OVER_LOWEST: 125}, "spot", 5),
        ({SPOT_OF_ON_DEMAND: 40}, "spot", 3),
        ({SPOT_OF_ON_DEMAND: 100}, "spot", 6),
        ({SPOT_OF_ON_DEMAND: 0}, "spot", 0),
    ],
)
def test_thresholds_count_from_the_cheapest_current_c_m_or_r(requirements, capacity_type, count):
    assert protected(requirements, capacity_type) == list(PRICES)[:count]


def test_the_identified_price_falls_back_to_current_then_previous_types():
    assert protected({}, "on-demand", ["m3.large", "t3.large"]) == ["m3.large", "t3.large"]
    assert protected({}, "on-demand", ["m3.large"]) == ["m3.large"]
    assert protected({}, "on-demand", []) == []


def test_protection_counts_in_the_unit_of_capacity():
    kept = protected({}, "on-demand", ["c7i.large", "r7i.large", "c7i.xlarge"], unit_of=lambda t: t.vcpus)
    assert kept == ["c7i.large", "c7i.xlarge"]
