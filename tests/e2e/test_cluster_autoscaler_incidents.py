"""Cluster Autoscaler meets a Node that never becomes Ready."""

from tests.autoscaling.support import Group, group_tags
from tests.e2e.cluster_autoscaler import DISCOVERY, ClusterAutoscaler, find_cluster_autoscaler
from tests.e2e.kube import deployment, name_of
from tests.e2e.stack import Stack
from tests.support.aws import instance_id_of


def test_a_node_that_never_becomes_ready_is_replaced(tmp_path):
    find_cluster_autoscaler()  # skip before the stack starts
    with Stack(tmp_path) as stack:
        group = Group.create(stack.aws, Tags=group_tags(DISCOVERY))
        ClusterAutoscaler(stack, "--max-node-startup-time=20s", "--scale-down-unready-time=10s")
        stack.server.step("delay_registration", seconds=15, times=1)
        stack.kube.create(deployment("web", 1))
        (broken,) = stack.wait(group.ids, "the first launch", 300)
        stack.server.step(
            "set_condition", instance_id=broken, type="Ready", message="cni plugin not initialized"
        )
        (node,) = stack.wait(lambda: stack.kube.list("Node"), "the Node to register")

        (pod,) = stack.wait(lambda: stack.kube.running_pods("web"), "the pod to run", 300)
        stack.wait(lambda: stack.aws.state(broken) == "terminated", "the broken instance to go", 300)

        assert pod["spec"]["nodeName"] != name_of(node)
        assert group.ids() == [instance_id_of(stack.kube.get("Node", pod["spec"]["nodeName"]))]
        assert group.described()["DesiredCapacity"] == 1
