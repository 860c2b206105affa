"""The released Cluster Autoscaler spreads a scale-up over like groups, though their prices differ."""

from moto_kwok.clock import real_seconds
from tests.autoscaling.support import Group, group_tags
from tests.e2e.cluster_autoscaler import DISCOVERY, ClusterAutoscaler, find_cluster_autoscaler
from tests.e2e.kube import deployment

TRUSTED_AFTER_SECONDS = 65  # it ignores the labels of a Node that has been Ready for less than a minute


def test_like_spot_groups_in_two_zones_are_balanced(request):
    find_cluster_autoscaler()  # skip before the stack starts
    stack = request.getfixturevalue("stack")
    image = stack.aws.ssm.get_parameter(
        Name="/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"
    )["Parameter"]["Value"]
    template = stack.aws.template(
        ImageId=image, InstanceType="m5.large", InstanceMarketOptions={"MarketType": "spot"}
    )
    groups = []
    for zone, price in (("us-east-1a", 0.03), ("us-east-1b", 0.04)):
        stack.server.step("set_price", instance_type="m5.large", price=price, zone=zone, capacity_type="spot")
        sizes = {"MinSize": 1, "MaxSize": 5, "DesiredCapacity": 1}
        tags = group_tags(DISCOVERY, propagate=False)
        groups.append(
            Group.create(stack.aws, LaunchTemplate=template, AvailabilityZones=[zone], Tags=tags, **sizes)
        )
    stack.kube.create(deployment("web", 6, {"cpu": "1500m"}))  # one pod to a Node
    stack.wait(lambda: len(stack.kube.running_pods("web")) == 2, "pods on the first Nodes")
    ready = real_seconds()
    stack.wait(lambda: real_seconds() > ready + TRUSTED_AFTER_SECONDS, "the Nodes to age")

    ClusterAutoscaler(stack, "--balance-similar-node-groups")

    stack.wait(lambda: len(stack.kube.running_pods("web")) == 6, "all the pods to run", 300)
    assert [len(group.ids()) for group in groups] == [3, 3]
