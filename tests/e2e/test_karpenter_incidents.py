"""Karpenter, with node repair, meets Nodes that fail, a zone outage and a wave of interruptions."""

import pytest

from tests.e2e.karpenter import CAPACITY_TYPE, INSTANCE_TYPE, ZONE, Karpenter, find_karpenter
from tests.e2e.kube import holds, labels_of, name_of, taint_keys
from tests.support.aws import instance_id_of

SERVER_FLAGS = ("--seed", "1")

UNREACHABLE = "node.kubernetes.io/unreachable"


@pytest.fixture(scope="module")
def controller(request):
    find_karpenter()  # skip before the stack starts
    controller = Karpenter(request.getfixturevalue("stack"), "--feature-gates=NodeRepair=true")
    controller.add_class("default")
    return controller


@pytest.fixture
def karpenter(controller):
    """Fails a test that leaves an instance behind."""
    yield controller
    controller.stack.server.step("clear_rules")
    controller.clear()
    controller.forget_log()
    assert controller.stack.aws.live_ids() == []
    assert "Traceback" not in controller.stack.server.output


@pytest.fixture
def bystander(karpenter, stack):
    """A Node in a zone of its own, since Kubernetes evicts nothing while every Node is unreachable."""
    ids = stack.aws.run(Placement={"AvailabilityZone": "us-east-1d"})
    yield
    stack.aws.ec2.terminate_instances(InstanceIds=ids)
    stack.kube.delete("Pod")


@pytest.mark.parametrize(
    ("instance_type", "step", "arguments"),
    [
        ("m5.large", "disconnect", {"since": "31m"}),
        ("g5.xlarge", "set_condition", {"type": "AcceleratedHardwareReady", "status": False, "since": "11m"}),
    ],
    ids=["disconnected", "accelerator"],
)
def test_node_repair_replaces_a_node(karpenter, stack, instance_type, step, arguments):
    pool = step.replace("_", "-")
    karpenter.add_pool(pool, {INSTANCE_TYPE: [instance_type]})
    karpenter.deploy(pool)
    (sick,) = karpenter.settled_nodes(pool)

    stack.server.step(step, instance_id=instance_id_of(sick), **arguments)

    (new,) = karpenter.settled_nodes(pool, without=[sick], seconds=300)
    assert [entry["Node"]["name"] for entry in karpenter.log("deleting unhealthy node")][:1] == [
        name_of(sick)
    ]
    assert stack.aws.live_ids() == [instance_id_of(new)]


def test_pods_move_out_of_a_zone_that_is_down_and_its_node_comes_back(karpenter, stack, bystander):
    def cut_off():
        return stack.kube.get("Node", name_of(hit))

    def pinned_is_ready():
        return holds(stack.kube.get("Pod", "pinned"), "Ready")

    karpenter.add_pool("zonal", {INSTANCE_TYPE: ["c5.large"]})
    impatient = {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}
    karpenter.deploy("zonal", tolerations=[impatient], terminationGracePeriodSeconds=1)
    (hit,) = karpenter.settled_nodes("zonal")
    spec = {"nodeName": name_of(hit), "containers": [{"name": "main", "image": "fake"}]}
    stack.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pinned"}, "spec": spec})
    stack.wait(pinned_is_ready, "the pinned pod to start")

    stack.server.step("fail_zone", zone=labels_of(hit)[ZONE], disconnect=True)

    stack.wait(lambda: UNREACHABLE in taint_keys(cut_off()), "Kubernetes to find the Node unreachable")
    (moved,) = stack.wait(
        lambda: [pod for pod in stack.kube.running_pods("zonal") if pod["spec"]["nodeName"] != name_of(hit)],
        "the pod to move",
    )
    assert labels_of(stack.kube.get("Node", moved["spec"]["nodeName"]))[ZONE] != labels_of(hit)[ZONE]
    assert (stack.aws.state(instance_id_of(hit)), pinned_is_ready()) == ("running", False)
    assert len(stack.kube.list("Pod", "app=zonal")) == 2  # no kubelet confirms that the old one has ended

    stack.server.step("restore_zone")

    stack.wait(lambda: holds(cut_off(), "Ready") and not taint_keys(cut_off()), "the Node to come back")
    stack.wait(lambda: len(stack.kube.list("Pod", "app=zonal")) == 1, "the old pod to end")
    assert pinned_is_ready()


def test_half_of_the_spot_nodes_are_replaced(karpenter, stack):
    karpenter.add_pool(
        "spot", {CAPACITY_TYPE: ["spot"], INSTANCE_TYPE: ["r5.large", "r5a.large", "r6i.large"]}
    )
    karpenter.deploy("spot", 4)
    before = karpenter.settled_nodes("spot", 4)

    warned = stack.server.step("interrupt", filters={"instance-lifecycle": "spot"}, share="50%")

    lost = [node for node in before if instance_id_of(node) in warned]
    after = set(map(instance_id_of, karpenter.settled_nodes("spot", 4, without=lost)))
    assert (len(before), len(lost), len(after)) == (4, 2, 4)
    assert after == set(stack.aws.live_ids()) > set(map(instance_id_of, before)) - set(warned)
    assert {stack.aws.instance(each)["StateReason"]["Code"] for each in warned} == {
        "Client.UserInitiatedShutdown"
    }
