"""Rules have ids, are lifted by them, and count their strikes."""

import boto3
import pytest
from botocore.config import Config

from moto_kwok import ScenarioError, mock_kwok
from tests.support.aws import error_of, ids_in


def strikes(kwok):
    return {rule["kind"]: rule["struck"] for rule in kwok.rules(rate_limits=True)}


def test_lift_takes_one_rule_of_any_kind_once(kwok):
    kwok.set_capacity("m5.large", 1)
    kwok.set_capacity("m5.*", 0)
    kwok.set_price("m5.large", 1)
    kwok.set_quota(8)
    kwok.fail_zone("us-east-1a")
    kwok.fail("CreateFleet", "InternalError")
    kwok.fail("CreateFleet", "InternalError")
    kwok.set_latency("CreateFleet", 1)
    kwok.delay_registration(None)
    kwok.set_rate_limits("aws")
    left = kwok.rules(rate_limits=True)
    assert len({rule["id"] for rule in left}) == 10
    while left:
        lifted = left.pop(len(left) // 2)["id"]
        kwok.lift(lifted)
        with pytest.raises(ScenarioError, match=f"no rule '{lifted}' is in force"):
            kwok.lift(lifted)
        assert kwok.rules(rate_limits=True) == left


def test_rate_limits_are_listed_and_cleared_only_on_request():
    with mock_kwok(rate_limits={"DescribeVpcs": "0/0"}) as kwok:
        ec2 = boto3.client("ec2", "us-east-1", config=Config(retries={"total_max_attempts": 1}))
        kwok.clear_rules()
        assert (error_of(ec2.describe_vpcs)["Code"], kwok.rules()) == ("RequestLimitExceeded", [])
        (rule,) = kwok.rules(rate_limits=True)
        assert (rule["limits"], rule["struck"]) == ({"DescribeVpcs": {"size": 0, "refill": 0}}, 1)
        kwok.lift(rule["id"])
        ec2.describe_vpcs()
        kwok.set_rate_limits(rule["limits"])
        error_of(ec2.describe_vpcs)
        kwok.clear_rules(rate_limits=True)
        ec2.describe_vpcs()


def test_an_id_lasts_across_a_restart_and_is_not_given_again(tmp_path):
    with mock_kwok(state=tmp_path / "state") as kwok:
        kwok.set_quota(8)
        kwok.lift(lifted := kwok.rules()[0]["id"])
        kwok.fail_zone("us-east-1a")
        kwok.set_rate_limits({"DescribeVpcs": "1/2"})
        before = kwok.rules(rate_limits=True)
    with mock_kwok(state=tmp_path / "state") as kwok:
        assert kwok.rules(rate_limits=True) == before
        kwok.set_quota(8)
        assert lifted not in [rule["id"] for rule in kwok.rules()]


def test_each_kind_counts_its_strikes(aws, kwok):
    (stopped,) = aws.run()
    aws.ec2.stop_instances(InstanceIds=[stopped])
    kwok.set_capacity("c5.*", 0)
    kwok.fail_zone("us-east-1b")
    kwok.set_quota(0, instance_type="r5.*")
    kwok.set_price("m5.large", 1)
    kwok.delay_registration(5)
    kwok.fail("DescribeVpcs", "InternalError", times=5)
    kwok.set_latency("DescribeVpcs", 0.001)
    kwok.set_rate_limits({"RunInstances": {"instance_size": 3, "instance_refill": 0}})
    assert set(strikes(kwok).values()) == {0}

    pools = ["c5.large@a", "c5.xlarge@a", "m5.large@b", "r5.large@a", "m5.large@a"]
    assert len(ids_in(aws.fleet(4, pools))) == 3
    error_of(aws.ec2.describe_vpcs)
    assert strikes(kwok) == dict.fromkeys(strikes(kwok), 1) | {"price": 3, "registration": 3}

    kwok.clear_rules(rate_limits=True)
    kwok.set_capacity("*", 0)
    error_of(aws.ec2.start_instances, InstanceIds=[stopped])
    assert strikes(kwok) == {"capacity": 1}
