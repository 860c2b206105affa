"""A rolling update must evict each pod, and only once there is room for it."""

import boto3
import pytest
from kubernetes import client

from examples.rolling_update import roll

pytestmark = pytest.mark.kwok(registration_delay=45)


@pytest.fixture(autouse=True)
def outdated_group(kwok, scaling, add_group, add_pod):
    add_group("demo", 2)
    for number, node in enumerate(kwok.nodes()):
        add_pod(f"web-{number}", node)
    boto3.client("ec2", region_name="us-east-1").create_launch_template_version(
        LaunchTemplateName="demo", SourceVersion="1", LaunchTemplateData={"InstanceType": "m6i.large"}
    )
    scaling.update_auto_scaling_group(
        AutoScalingGroupName="demo", LaunchTemplate={"LaunchTemplateName": "demo", "Version": "2"}
    )


def instance_types(kwok):
    return [node["metadata"]["labels"]["node.kubernetes.io/instance-type"] for node in kwok.nodes()]


def test_every_node_is_replaced(kwok):
    started = kwok.now()

    roll("demo", "us-east-1")

    assert instance_types(kwok) == ["m6i.large"] * 2
    assert (kwok.now() - started).total_seconds() >= 2 * (45 + 30)  # each boot, and each grace period


def test_nothing_is_drained_without_capacity_for_a_new_node(kwok):
    kwok.set_capacity("m6i.large", 0)

    with pytest.raises(TimeoutError, match="a new Node"):
        roll("demo", "us-east-1")

    assert instance_types(kwok) == ["m5.large"] * 2
    assert len(client.CoreV1Api().list_namespaced_pod("default").items) == 2
