"""Replace a group's outdated instances one at a time. It knows nothing of moto-kwok."""

import boto3
from kubernetes import client, config

from examples.drain_handler import drain, node_of, wait_until


def roll(name, region):
    config.load_kube_config()
    core, scaling = client.CoreV1Api(), boto3.client("autoscaling", region_name=region)

    def group():
        return scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"][0]

    def is_ready(instance):
        node = node_of(core, instance["InstanceId"])
        return node and any(each.type == "Ready" and each.status == "True" for each in node.status.conditions)

    before = group()
    size = before["DesiredCapacity"]
    for old in before["Instances"]:
        if old["LaunchTemplate"]["Version"] != before["LaunchTemplate"]["Version"]:
            scaling.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=size + 1)
            wait_until(lambda: len(list(filter(is_ready, group()["Instances"]))) > size, "a new Node")
            drain(core, old["InstanceId"])
            scaling.terminate_instance_in_auto_scaling_group(
                InstanceId=old["InstanceId"], ShouldDecrementDesiredCapacity=True
            )
