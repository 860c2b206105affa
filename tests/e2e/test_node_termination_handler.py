"""aws-node-termination-handler drains a Node, from the metadata service and from the queue."""

import base64
import contextlib
import subprocess
from urllib.parse import urlsplit

import pytest

from moto_kwok.cluster.kubeconfig import Kubeconfig
from tests.autoscaling.support import ROLE, Group
from tests.e2e.kube import deployment, holds, name_of
from tests.e2e.programs import path_from, require_isolation
from tests.e2e.stack import CLUSTER, Stack
from tests.support.aws import ids_in, instance_id_of, tag_specs

MANAGED = tag_specs({"aws-node-termination-handler/managed": "true"})
# It takes no kubeconfig, so it gets a pod's service account folder, in a mount namespace of its own.
AS_A_POD = """mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
    cp -r "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@" """


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    path_from("E2E_NODE_TERMINATION_HANDLER"), require_isolation()  # before the stack starts
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        stack.kubectl("create", "serviceaccount", "handler")
        binding = ["handler", "--clusterrole=cluster-admin", "--serviceaccount=default:handler"]
        stack.kubectl("create", "clusterrolebinding", *binding)
        (account := stack.directory / "serviceaccount").mkdir()
        (account / "token").write_text(stack.kubectl("create", "token", "handler").strip())
        authority = Kubeconfig.read(str(stack.kubeconfig)).cluster["certificate-authority-data"]
        (account / "ca.crt").write_bytes(base64.b64decode(authority))
        yield stack


@contextlib.contextmanager
def handler(stack, *flags):
    api, log = urlsplit(Kubeconfig.read(str(stack.kubeconfig)).server), stack.directory / "handler.log"
    flags += (f"--kubernetes-service-host={api.hostname}", f"--kubernetes-service-port={api.port}")
    program = [stack.directory / "serviceaccount", path_from("E2E_NODE_TERMINATION_HANDLER"), *flags]
    with log.open("w") as output:
        command = ["unshare", "--mount", "sh", "-c", AS_A_POD, *program]
        process = subprocess.Popen(command, env=stack.client_environment(), stdout=output, stderr=output)
    try:
        stack.wait(
            lambda: process.poll() is not None or "Started monitoring" in log.read_text(), "the handler"
        )
        assert process.poll() is None, log.read_text()
        yield log
    finally:
        process.kill()
        process.wait()


def node_with_a_pod(stack, instance_id, app):
    def ready():
        return [n for n in stack.kube.list("Node") if instance_id_of(n) == instance_id and holds(n, "Ready")]

    (node,) = stack.wait(ready, "the Node")
    host = {"kubernetes.io/hostname": node["metadata"]["labels"]["kubernetes.io/hostname"]}
    stack.kube.create(deployment(app, 1, nodeSelector=host))
    stack.wait(lambda: stack.kube.running_pods(app), "its pod")
    return name_of(node)


def test_it_drains_on_a_spot_notice_in_the_metadata(stack):
    template = stack.aws.template(MetadataOptions={"HttpTokens": "required"})
    (instance_id,) = ids_in(stack.aws.fleet(market="spot", template=template))
    node = node_with_a_pod(stack, instance_id, "spot")
    url = stack.server.get("metadata-url", instance_id=instance_id)
    with handler(stack, f"--node-name={node}", f"--metadata-url={url}") as log:
        assert not stack.kube.get("Node", node)["spec"].get("unschedulable")
        stack.server.step("interrupt", instance_id=instance_id)
        stack.wait(lambda: "successfully cordoned and drained" in log.read_text(), "the drain")
    assert stack.kube.get("Node", node)["spec"]["unschedulable"]
    assert (stack.kube.running_pods("spot"), stack.aws.state(instance_id)) == ([], "running")
    assert " ERR " not in log.read_text()


def test_it_drains_on_events_in_the_queue_and_completes_a_lifecycle_action(stack):
    aws = stack.aws
    queue = aws.sqs.get_queue_url(QueueName=CLUSTER)["QueueUrl"]
    target = aws.sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"][
        "QueueArn"
    ]
    aws.sqs.purge_queue(QueueUrl=queue)
    template = aws.template(TagSpecifications=MANAGED)
    (spot,) = ids_in(aws.fleet(market="spot", template=template))
    group = Group.create(aws, 1, LaunchTemplate=template)
    group.hook("TERMINATING", NotificationTargetARN=target, RoleARN=ROLE)
    (member,) = group.ids()
    spot_node, _ = node_with_a_pod(stack, spot, "warned"), node_with_a_pod(stack, member, "held")
    flags = [
        "--enable-sqs-termination-draining",
        f"--queue-url={queue}",
        f"--aws-endpoint={stack.server.url}",
    ]
    # This mode reads no metadata, but the flag's default is the real address.
    with handler(stack, "--node-name=elsewhere", f"--metadata-url={stack.server.url}", *flags) as log:
        stack.server.step("interrupt", instance_id=spot)
        stack.wait(lambda: "successfully cordoned and drained" in log.read_text(), "the drain")
        assert stack.kube.get("Node", spot_node)["spec"]["unschedulable"]
        assert (stack.kube.running_pods("warned"), aws.state(spot)) == ([], "running")

        group.resize(0)
        stack.wait(lambda: aws.state(member) == "terminated", "it to end the hook's wait of an hour")
        assert stack.kube.running_pods("held") == []
