"""What one small test costs, with the fixture's work and under plain mock_aws."""

import statistics

import boto3
from moto import mock_aws

from benchmarks.report import ms
from benchmarks.workload import IMAGE, median_seconds
from moto_kwok import mock_kwok


def launch():
    boto3.client("ec2", region_name="us-east-1").run_instances(
        ImageId=IMAGE, InstanceType="m5.large", MinCount=1, MaxCount=1
    )


def with_plugin(_):
    with mock_kwok() as kwok:
        launch()
        assert len(kwok.nodes()) == 1


def plain(_):
    with mock_aws():
        launch()


def run(report):
    rounds = [[median_seconds(test, 1) for test in (with_plugin, plain)] for _ in range(15)]
    ours, stock = map(statistics.median, zip(*rounds, strict=True))
    report.at_most(
        "A one-instance test, over plain mock_aws", ours / stock, 1, "x", f"{ms(ours)} against {ms(stock)}"
    )
