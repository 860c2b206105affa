"""The released kops against `moto-kwok serve`.

The tests share one cluster, which kops itself builds, and which the last of them deletes.
"""

import json
from collections import Counter

import pytest

from tests.autoscaling.support import Group
from tests.e2e.kops import NAME, Kops, find_kops
from tests.e2e.kube import deployment, labels_of, name_of
from tests.support.aws import instance_id_of, tags_of, where

UBUNTU = "ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260218"
NODES = "nodes-us-east-1a"
# An InstanceGroup's name: its image as kops spells it, and how the name of the image starts.
IMAGES = {
    "parameter": (
        "ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id",
        "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-",
    ),
    "debian": ("debian/debian-12-amd64-*", "debian-12-amd64-"),
    "flatcar": ("flatcar/Flatcar-stable-*-hvm", "Flatcar-stable-"),
    "amazon": ("amazon/al2023-ami-2023.*-kernel-6.1-x86_64", "al2023-ami-2023."),
}


@pytest.fixture(scope="module")
def kops(request):
    find_kops()  # skip before the stack starts
    stack = request.getfixturevalue("stack")
    kops = Kops(stack)
    # The version that Nodes report: kops holds workers at that of the control plane's kubelets.
    kops(
        *("create", "cluster", "--zones=us-east-1a", "--node-count=2", f"--image={UBUNTU}"),
        *("--kubernetes-version=1.34.0", "--channel=none", "--dns=none", "--networking=cni"),
    )
    for name, (image, _) in IMAGES.items():
        kops.put_group(name, image=image, machineType="m5.large", minSize=0, maxSize=1)
    kops.apply()
    kops.stand_in_for_static_pods()
    stack.wait(lambda: len(stack.kube.list("Node")) == 3, "the Nodes")
    return kops


def group_of(stack, instance_group):
    return Group(stack.aws, f"{instance_group}.{NAME}")


def add_load_balancers(aws):
    """A classic load balancer and a target group in the cluster's VPC. Returns the target group's ARN."""
    (subnet,) = aws.ec2.describe_subnets(Filters=[where("tag:KubernetesCluster", NAME)])["Subnets"]
    listener = {"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 30080}
    aws.elb.create_load_balancer(LoadBalancerName="web", Listeners=[listener], Subnets=[subnet["SubnetId"]])
    made = aws.elbv2.create_target_group(Name="web", Protocol="TCP", Port=30080, VpcId=subnet["VpcId"])
    return made["TargetGroups"][0]["TargetGroupArn"]


def test_kops_finds_its_groups_and_their_nodes(kops, stack):
    nodes = stack.kube.list("Node")

    found = kops.instances()

    assert {i["id"]: i["nodeName"] for i in found} == {instance_id_of(node): name_of(node) for node in nodes}
    assert {i["status"] for i in found} == {"UpToDate"}
    groups = Counter(labels_of(node)["kops.k8s.io/instancegroup"] for node in nodes)
    assert groups == {"control-plane-us-east-1a": 1, NODES: 2}


def test_the_cluster_validates(kops):
    report = json.loads(kops("validate", "cluster", "--use-kubeconfig", "--wait=2m", "--output=json"))

    assert Counter(node["role"] for node in report["nodes"]) == {"control-plane": 1, "node": 2}


def test_a_second_update_has_nothing_to_change(kops):
    assert "No changes need to be applied" in kops("update", "cluster")


def test_the_default_instance_type_comes_from_reserved_offerings(kops, stack):
    group = json.loads(kops("get", "instancegroup", "control-plane-us-east-1a", "--output=json"))

    assert group["spec"]["machineType"] == "t3.medium"
    assert stack.server.get("calls", action="DescribeReservedInstancesOfferings")


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_is_resolved(kops, stack, name):
    ec2 = stack.aws.ec2
    versions = ec2.describe_launch_template_versions(LaunchTemplateName=f"{name}.{NAME}")
    image_id = versions["LaunchTemplateVersions"][0]["LaunchTemplateData"]["ImageId"]

    (image,) = ec2.describe_images(ImageIds=[image_id])["Images"]

    assert image["Name"].startswith(IMAGES[name][1])


def test_a_rolling_update_detaches_deregisters_and_deletes_stale_members(kops, stack):
    aws, group = stack.aws, group_of(stack, NODES)
    target_group = add_load_balancers(aws)

    def registered():
        classic = aws.elb.describe_instance_health(LoadBalancerName="web")["InstanceStates"]
        targets = aws.elbv2.describe_target_health(TargetGroupArn=target_group)["TargetHealthDescriptions"]
        return {state["InstanceId"] for state in classic}, {target["Target"]["Id"] for target in targets}

    def stale():
        return {instance["id"] for instance in kops.instances() if instance["status"] != "UpToDate"}

    old = set(group.ids())
    stack.kube.create(deployment("web", 2, nodeSelector={"kops.k8s.io/instancegroup": NODES}))
    stack.wait(lambda: len(stack.kube.running_pods("web")) == 2, "the pods to run")
    kops.put_group(
        NODES,
        image=UBUNTU,
        machineType="m5.large",
        minSize=2,
        maxSize=2,
        rollingUpdate={"maxSurge": 1},
        externalLoadBalancers=[{"loadBalancerName": "web"}, {"targetGroupArn": target_group}],
    )
    kops.apply()
    assert registered() == (old, old)
    assert stale() == old
    earlier = Counter(call["action"] for call in stack.server.get("calls"))

    kops(
        *("rolling-update", "cluster", "--yes", "--use-kubeconfig"),
        *("--node-interval=3s", "--post-drain-delay=1s", "--validate-count=1"),
        seconds=600,
    )

    states = dict(zip(group.ids(), group.states(), strict=True))
    new = states.keys() - old
    assert stale() == set()
    assert [states[member] for member in new] == ["InService"] * 2
    # kops gives each group a hook for its node termination handler, which does not run here.
    assert [states[member] for member in old & states.keys()] == ["Terminating:Wait"]
    assert [instance["InstanceType"] for instance in aws.instances(InstanceIds=[*new])] == ["m5.large"] * 2
    assert registered() == (new, new)
    retired = aws.instances(InstanceIds=[*old])
    assert [instance["State"]["Name"] for instance in retired] == ["terminated"] * 2
    assert sum("kops.k8s.io/detached-from-asg" in tags_of(instance) for instance in retired) == 1
    made = Counter(call["action"] for call in stack.server.get("calls")) - earlier
    assert (made["DetachInstances"], made["TerminateInstances"]) == (1, 2)
    # Only the member that was not detached was still registered.
    assert (made["DeregisterInstancesFromLoadBalancer"], made["DeregisterTargets"]) == (1, 1)
    stack.wait(lambda: len(stack.kube.running_pods("web")) == 2, "the pods to run again")
    hosts = {instance_id_of(node): name_of(node) for node in stack.kube.list("Node")}
    assert not old & hosts.keys()
    assert {pod["spec"]["nodeName"] for pod in stack.kube.running_pods("web")} <= {hosts[i] for i in new}


def test_deleting_the_cluster_leaves_nothing(kops, stack):
    aws, of_cluster = stack.aws, [where("tag:KubernetesCluster", NAME)]
    aws.elb.delete_load_balancer(LoadBalancerName="web")  # not kops' own, and in its subnet
    assert len(aws.ec2.describe_vpcs(Filters=of_cluster)["Vpcs"]) == 1

    kops("delete", "cluster", "--yes")

    assert aws.live_ids() == []
    assert aws.autoscaling.describe_auto_scaling_groups()["AutoScalingGroups"] == []
    assert aws.ec2.describe_vpcs(Filters=of_cluster)["Vpcs"] == []
    stack.wait(lambda: not stack.kube.list("Node"), "the Nodes to go")
    assert "Traceback" not in stack.server.output
