"""A blue and green upgrade must fill the new cluster before it empties the old one."""

import contextlib

import boto3
import pytest
from kubernetes import client, config

from examples.drain_handler import drain, wait_until


def connect(name):
    """A client for an EKS cluster, by its name. Against AWS, the token would be a signed STS request."""
    found = boto3.client("eks", region_name="us-east-1").describe_cluster(name=name)["cluster"]
    where = {"server": found["endpoint"], "certificate-authority-data": found["certificateAuthority"]["data"]}
    kubeconfig = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": where}],
        "users": [{"name": name, "user": {"token": "k8s-aws-v1.example"}}],
    }
    return client.CoreV1Api(config.new_client_from_config_dict(kubeconfig))


def upgrade(scaling, old, new):
    """The code under test. Each cluster has a group of its own name."""
    old_api, new_api = connect(old), connect(new)
    (group,) = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[old])["AutoScalingGroups"]
    scaling.set_desired_capacity(AutoScalingGroupName=new, DesiredCapacity=group["DesiredCapacity"])
    wait_until(lambda: len(new_api.list_node().items) == group["DesiredCapacity"], f"the Nodes of {new}")
    for instance in group["Instances"]:
        drain(old_api, instance["InstanceId"])
    scaling.set_desired_capacity(AutoScalingGroupName=old, DesiredCapacity=0)


@pytest.mark.kwok(clusters=["blue", "green"], registration_delay=45)
@pytest.mark.parametrize(("capacity", "blue_nodes", "green_nodes"), [(4, 0, 2), (3, 2, 1)])
def test_blue_goes_only_once_green_is_whole(kwok, scaling, add_group, capacity, blue_nodes, green_nodes):
    kwok.set_capacity("m5.large", capacity)
    add_group("blue", 2)
    add_group("green", 0)

    with contextlib.suppress(TimeoutError):
        upgrade(scaling, "blue", "green")

    assert len(kwok.cluster("blue").nodes()) == blue_nodes
    assert len(kwok.cluster("green").nodes()) == green_nodes
