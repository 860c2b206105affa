"""What one small test costs, with the plugin and under plain mock_aws. The client is made once."""

import statistics

import boto3
from moto import mock_aws

from benchmarks.report import ms
from benchmarks.workload import IMAGE, median_seconds
from moto_kwok import mock_kwok


def small_test(mock, ec2):
    with mock():
        launched = ec2.run_instances(ImageId=IMAGE, InstanceType="m5.large", MinCount=1, MaxCount=1)
        ec2.terminate_instances(InstanceIds=[launched["Instances"][0]["InstanceId"]])


def run(report):
    ec2 = boto3.Session("testing", "testing", region_name="us-east-1").client("ec2")
    tests = [lambda _, mock=mock: small_test(mock, ec2) for mock in (mock_kwok, mock_aws)]
    rounds = [[median_seconds(test, 1) for test in tests] for _ in range(15)]
    ours, stock = map(statistics.median, zip(*rounds, strict=True))
    report.at_most(
        "A one-instance test, over plain mock_aws",
        ours / stock,
        1 / 8,
        "x",
        f"{ms(ours)} against {ms(stock)}",
    )
