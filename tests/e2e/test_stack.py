"""The stack alone, with no autoscaler."""

from tests.e2e.kube import deployment, name_of
from tests.support.aws import instance_id_of


def test_a_pod_runs_on_an_instance_until_it_is_terminated(stack):
    (instance_id,) = stack.aws.run()
    stack.kube.create(deployment("web", 1))

    (pod,) = stack.wait(lambda: stack.kube.running_pods("web"), "the pod to run")

    (node,) = stack.kube.list("Node")
    assert (pod["spec"]["nodeName"], instance_id_of(node)) == (name_of(node), instance_id)
    stack.aws.ec2.terminate_instances(InstanceIds=[instance_id])
    stack.wait(lambda: not stack.kube.list("Node"), "the Node to go")
