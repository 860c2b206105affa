"""A whole cluster from one `moto-kwok serve`."""

from pathlib import Path

from tests.autoscaling.support import NodeGroup
from tests.e2e.cluster_autoscaler import find_cluster_autoscaler
from tests.e2e.karpenter import find_karpenter
from tests.e2e.kube import deployment, name_of
from tests.e2e.programs import require_isolation
from tests.e2e.stack import CLUSTER, Stack
from tests.support.aws import instance_id_of

EXAMPLES = Path(__file__).parents[2] / "examples" / "karpenter"


def test_a_pod_runs_on_an_instance_until_it_is_terminated(stack):
    (instance_id,) = stack.aws.run()
    stack.kube.create(deployment("web", 1))

    (pod,) = stack.wait(lambda: stack.kube.running_pods("web"), "the pod to run")

    (node,) = stack.kube.list("Node")
    assert (pod["spec"]["nodeName"], instance_id_of(node)) == (name_of(node), instance_id)
    stack.aws.ec2.terminate_instances(InstanceIds=[instance_id])
    stack.wait(lambda: not stack.kube.list("Node"), "the Node to go")


def test_karpenter_makes_room_for_the_example(tmp_path):
    program, crds = find_karpenter()
    require_isolation()
    flags = ["--autoscaler=karpenter", "--autoscaler-program", program, "--apply", EXAMPLES, "--apply", crds]
    with Stack(tmp_path, flags) as stack:
        stack.wait(lambda: len(stack.kube.running_pods("web")) == 50, "the pods to run")
        assert stack.server.get("calls", action="CreateFleet")


def test_cluster_autoscaler_grows_a_node_group(tmp_path):
    flags = ["--autoscaler=cluster-autoscaler", "--autoscaler-program", find_cluster_autoscaler()]
    require_isolation()
    with Stack(tmp_path, [*flags, "--autoscaler-args=--scan-interval=2s"]) as stack:
        NodeGroup.create(stack.aws, stack.server.step("bootstrap", name=CLUSTER), size=0)
        stack.kube.create(deployment("web", 2))
        stack.wait(lambda: len(stack.kube.running_pods("web")) == 2, "the pods to run", 300)
        assert stack.server.get("calls", action="SetDesiredCapacity")
