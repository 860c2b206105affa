"""The released Cluster Autoscaler against `moto-kwok serve`.

One process serves all the tests, and each test has groups of its own. None calls `advance`: the autoscaler
compares the times of scaling activities with its own clock.
"""

from types import SimpleNamespace

import pytest

from moto_kwok.clock import real_seconds
from tests.autoscaling.support import Group, NodeGroup, group_tags, mixed
from tests.e2e.cluster_autoscaler import (
    DISCOVERY,
    NODE_TEMPLATE,
    REFRESH_SECONDS,
    ClusterAutoscaler,
    find_cluster_autoscaler,
)
from tests.e2e.kube import deployment, labels_of, name_of
from tests.e2e.stack import CLUSTER
from tests.support.aws import instance_id_of

GPU = "nvidia.com/gpu"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"


@pytest.fixture(scope="module")
def groups(request):
    find_cluster_autoscaler()  # skip before the stack starts
    stack = request.getfixturevalue("stack")
    aws, cluster = stack.aws, stack.server.step("bootstrap", name=CLUSTER)
    image = aws.ssm.get_parameter(
        Name="/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"
    )["Parameter"]["Value"]

    def group(team, instance_type=None, template_tags=(), discovery=DISCOVERY, overrides=()):
        template = aws.template(ImageId=image, InstanceType=instance_type)
        source = (
            {"MixedInstancesPolicy": mixed(template, *overrides)}
            if overrides
            else {"LaunchTemplate": template}
        )
        predicted = {"label/team": team, **dict(template_tags)}
        tags = discovery | {NODE_TEMPLATE + key: value for key, value in predicted.items()}
        subnets = ",".join(cluster["subnet_ids"])
        return Group.create(aws, VPCZoneIdentifier=subnets, Tags=group_tags(tags, propagate=False), **source)

    requirements = {"VCpuCount": {"Min": 8, "Max": 8}, "MemoryMiB": {"Min": 32768, "Max": 32768}}
    return SimpleNamespace(
        gpu=group("ml", "g5.xlarge", {"taint/dedicated": "ml:NoSchedule"}),
        without_gpu=group("ml", "m5.xlarge"),
        untagged=group("ml", "g5.xlarge", discovery={}),
        # The autoscaler turns MemoryMiB into bytes in 32 bits, so from 2 GiB up it needs the tag.
        by_requirements=group(
            "batch", None, {"resources/memory": "28Gi"}, overrides=[{"InstanceRequirements": requirements}]
        ),
        snug=group("web", "c5.large"),
        roomy=group("web", "c5.2xlarge"),
        managed=NodeGroup.create(
            aws,
            cluster,
            size=0,
            instanceTypes=["m6i.large"],
            capacityType="SPOT",
            labels={"team": "data"},
            taints=[{"key": "dedicated", "value": "data", "effect": "NO_SCHEDULE"}],
        ),
    )


@pytest.fixture(scope="module")
def process(groups, request):
    stack = request.getfixturevalue("stack")
    autoscaler = ClusterAutoscaler(stack)
    stack.wait(autoscaler.groups, "the autoscaler's first status", 300, pause=2)
    return autoscaler


@pytest.fixture
def autoscaler(process, stack):
    """Fails a test in which the autoscaler logs an error, or one of its calls fails."""
    earlier = len(process.errors())
    yield process
    stack.kube.delete("Deployment")
    assert process.errors()[earlier:] == []
    assert [call for call in stack.server.get("calls") if call["status"] >= 400] == []


def toleration(team):
    return {"key": "dedicated", "value": team, "effect": "NoSchedule"}


def hosts(stack, name, pods):
    """Waits until that many pods of the Deployment run, and returns their Nodes."""
    stack.wait(lambda: len(stack.kube.running_pods(name)) == pods, f"{pods} pods of {name} to run")
    names = {pod["spec"]["nodeName"] for pod in stack.kube.running_pods(name)}
    return [node for node in stack.kube.list("Node") if name_of(node) in names]


def scale_to_zero(stack, name, group):
    members = group.ids()
    stack.kube.scale(name, 0)
    stack.wait(lambda: not set(members) & set(map(instance_id_of, stack.kube.list("Node"))), "Nodes to go")
    stack.wait(lambda: not group.members(), "the group to empty")
    assert group.described()["DesiredCapacity"] == 0
    assert {stack.aws.state(member) for member in members} == {"terminated"}


def test_groups_are_discovered_by_tag(autoscaler, groups):
    tagged = [groups.gpu, groups.without_gpu, groups.by_requirements, groups.snug, groups.roomy]

    assert autoscaler.groups().keys() == {group.name for group in (*tagged, groups.managed.group())}


def test_a_group_goes_from_zero_and_back_for_its_label_taint_and_gpu(autoscaler, groups, stack):
    needs = {"requests": {GPU: "1"}, "nodeSelector": {"team": "ml"}}
    stack.kube.create(deployment("intolerant", 1, **needs))

    def refusals():
        return [event["message"] for event in stack.kube.list("Event", fields="reason=NotTriggerScaleUp")]

    assert "untolerated taint" in stack.wait(refusals, "the autoscaler to turn the pod down")[0]
    assert stack.aws.live_ids() == []

    stack.kube.create(deployment("training", 2, tolerations=[toleration("ml")], **needs))

    nodes = hosts(stack, "training", 2)
    assert sorted(map(instance_id_of, nodes)) == sorted(groups.gpu.ids()) == stack.aws.live_ids()
    assert [node["status"]["allocatable"][GPU] for node in nodes] == ["1", "1"]
    assert all(toleration("ml") in node["spec"]["taints"] for node in nodes)
    scale_to_zero(stack, "training", groups.gpu)
    assert stack.kube.running_pods("intolerant") == []


def test_a_managed_node_group_goes_from_zero_and_back(autoscaler, groups, stack):
    def desired_size():
        return groups.managed.described()["scalingConfig"]["desiredSize"]

    # No tag of the group holds these: the autoscaler has to learn them from DescribeNodegroup.
    selector = {"team": "data", "eks.amazonaws.com/capacityType": "SPOT"}

    stack.kube.create(deployment("etl", 2, nodeSelector=selector, tolerations=[toleration("data")]))

    nodes = hosts(stack, "etl", 2)
    assert sorted(map(instance_id_of, nodes)) == sorted(groups.managed.group().ids())
    assert all(toleration("data") in node["spec"]["taints"] for node in nodes)
    assert desired_size() == len(nodes) == 2
    scale_to_zero(stack, "etl", groups.managed.group())
    assert desired_size() == 0


def test_a_group_with_instance_requirements_goes_from_zero_and_back(autoscaler, groups, stack):
    stack.kube.create(deployment("batch", 1, {"cpu": "7", "memory": "24Gi"}, nodeSelector={"team": "batch"}))

    (node,) = hosts(stack, "batch", 1)

    assert groups.by_requirements.ids() == [instance_id_of(node)]
    assert node["status"]["capacity"]["cpu"] == "8"
    scale_to_zero(stack, "batch", groups.by_requirements)


def test_it_backs_off_from_a_group_without_capacity_and_uses_another(autoscaler, groups, stack):
    def back_off():
        scale_up = autoscaler.groups()[groups.snug.name]["scaleUp"]
        return scale_up["status"] == "Backoff" and scale_up["backoffInfo"]

    stack.server.step("set_capacity", instance_type="c5.large", count=0)
    started = real_seconds()

    stack.kube.create(deployment("web", 1, nodeSelector={"team": "web"}))  # wastes least in the snug group

    reason = stack.wait(back_off, "the back-off", 5 * REFRESH_SECONDS, pause=2)
    assert real_seconds() - started < 2 * REFRESH_SECONDS
    assert reason["errorCode"] == "placeholder-cannot-be-fulfilled"
    (node,) = hosts(stack, "web", 1)
    assert labels_of(node)[INSTANCE_TYPE] == "c5.2xlarge"
    assert groups.roomy.ids() == [instance_id_of(node)]
    assert {activity["StatusCode"] for activity in groups.snug.activities()} == {"Failed"}
    stack.wait(lambda: groups.snug.described()["DesiredCapacity"] == 0, "the request to be withdrawn")
    scale_to_zero(stack, "web", groups.roomy)
