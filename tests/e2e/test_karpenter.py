"""The released Karpenter controller against `moto-kwok serve`.

The tests share one controller, which avoids a pool for three minutes after it has failed there. So each test
that makes a pool fail keeps to instance families of its own. None calls `advance`, which would put the
server's timestamps in Karpenter's future.
"""

from collections import Counter
from pathlib import Path

import pytest

from tests.e2e.karpenter import (
    CAPACITY_TYPE,
    FAMILY,
    INSTANCE_TYPE,
    ZONE,
    Karpenter,
    find_karpenter,
    one_per_node,
)
from tests.e2e.kube import holds, labels_of, name_of, taint_keys
from tests.support.aws import LIVE, instance_id_of, tags_of, where

SERVER_FLAGS = ("--startup-taints", "example.com/agent-not-ready", "--startup-taint-delay", "8")

EXAMPLES = Path(__file__).parents[2] / "examples" / "karpenter"
RESERVATION = "karpenter.k8s.aws/capacity-reservation-id"
NO_CAPACITY = "insufficient capacity"


@pytest.fixture(scope="module")
def controller(request):
    find_karpenter()  # skip before the stack starts
    controller = Karpenter(request.getfixturevalue("stack"), "--log-level=debug", "--enable-zonal-shift")
    controller.add_class("default")
    return controller


@pytest.fixture
def expected_errors():
    """Patterns for the errors that a test provokes."""
    return []


@pytest.fixture
def karpenter(controller, expected_errors):
    """Fails a test in which Karpenter logs any other error, or the server fails a call by accident."""
    yield controller
    controller.stack.server.step("clear_rules")
    controller.clear()
    errors = controller.errors(*expected_errors)
    controller.forget_log()
    assert errors == []
    assert "Traceback" not in controller.stack.server.output


def label(nodes, key):
    """The values that these Nodes have for it."""
    return {labels_of(node).get(key) for node in nodes}


def reserve(stack, instance_type, count):
    made = stack.aws.ec2.create_capacity_reservation(
        InstanceType=instance_type,
        InstancePlatform="Linux/UNIX",
        AvailabilityZone="us-east-1b",
        InstanceCount=count,
        InstanceMatchCriteria="targeted",
    )
    return made["CapacityReservation"]["CapacityReservationId"]


def add_reserved_pool(karpenter, name, reservation_id, instance_type):
    karpenter.add_class(name, capacityReservationSelectorTerms=[{"id": reservation_id}])
    karpenter.add_pool(name, {CAPACITY_TYPE: ["reserved", "on-demand"], INSTANCE_TYPE: [instance_type]}, name)


def interruptions(karpenter):
    """The kinds of message that made Karpenter delete a NodeClaim."""
    return {entry["messageKind"] for entry in karpenter.log("initiating delete from interruption message")}


def test_each_image_family_passes_validation_and_runs_pods(karpenter, stack):
    systems = {"al2023": "Amazon Linux 2023", "bottlerocket": "Bottlerocket", "windows2022": "Windows Server"}
    for family in systems:
        node_class = karpenter.add_class(family, f"{family}@latest")
        assert holds(node_class, "ValidationSucceeded")
        system = "windows" if family.startswith("windows") else "linux"
        karpenter.add_pool(family, {FAMILY: ["m6i"], "kubernetes.io/os": [system]}, family)
        karpenter.deploy(family)

    for family, system in systems.items():
        (node,), (claim,) = karpenter.settled_nodes(family), karpenter.claims(family)
        assert system in node["status"]["nodeInfo"]["osImage"]
        for resource in ("cpu", "memory", "pods", "ephemeral-storage"):
            assert node["status"]["allocatable"][resource] == claim["status"]["allocatable"][resource]
    for action in ("CreateFleet", "RunInstances"):
        assert "DryRunOperation" in {call["error"] for call in stack.server.get("calls", action=action)}


def test_200_pending_pods_run_and_no_node_drifts(karpenter, stack):
    stack.kubectl("apply", "-f", EXAMPLES)
    stack.kube.scale("web", 200)
    stack.kube.patch("NodePool", "default", {"spec": {"disruption": {"consolidateAfter": "Never"}}})

    stack.wait(lambda: len(stack.kube.running_pods("web")) == 200, "200 pods to run")
    stack.wait(lambda: all(holds(c, "Initialized") for c in karpenter.claims("default")), "initialization")
    stack.wait(lambda: all("Name" in tags_of(i) for i in stack.aws.instances(LIVE)), "Karpenter's tags")

    claims = karpenter.claims("default")
    assert len(claims) >= 200 / 16
    assert sorted(map(instance_id_of, karpenter.nodes("default"))) == stack.aws.live_ids()
    assert len(stack.aws.live_ids()) == len(claims)
    for claim in claims:
        actual = stack.kube.get("Node", claim["status"]["nodeName"])["status"]["allocatable"]
        assert all(actual[name] == claim["status"]["allocatable"][name] for name in ("cpu", "memory", "pods"))
    assert not any(holds(claim, "Drifted") for claim in claims)
    assert karpenter.log("marking drifted") == []


def test_spot_arm64_gpu_and_tainted_pools_get_the_right_nodes(karpenter, stack):
    taint = {"key": "example.com/team", "value": "ml", "effect": "NoSchedule"}
    karpenter.add_pool("spot", {CAPACITY_TYPE: ["spot"]})
    karpenter.add_pool("arm", {"kubernetes.io/arch": ["arm64"]})
    karpenter.add_pool("gpu", {FAMILY: ["g5"]})
    karpenter.add_pool("tainted", taints=[taint])
    karpenter.deploy("spot")
    karpenter.deploy("arm")
    karpenter.deploy("gpu", requests={"nvidia.com/gpu": "4"})
    karpenter.deploy("tainted", tolerations=[taint])

    (spot,), (arm,), (gpu,), (tainted,) = map(karpenter.settled_nodes, ("spot", "arm", "gpu", "tainted"))

    def image_of(node):
        image_id = stack.aws.instance(instance_id_of(node))["ImageId"]
        return stack.aws.ec2.describe_images(ImageIds=[image_id])["Images"][0]

    assert labels_of(spot)[CAPACITY_TYPE] == stack.aws.instance(instance_id_of(spot))["InstanceLifecycle"]
    assert labels_of(spot)[CAPACITY_TYPE] == "spot"
    assert arm["status"]["nodeInfo"]["architecture"] == image_of(arm)["Architecture"] == "arm64"
    assert labels_of(gpu)[INSTANCE_TYPE] == "g5.12xlarge"
    assert gpu["status"]["allocatable"]["nvidia.com/gpu"] == "4"
    assert "nvidia" in image_of(gpu)["Name"]
    assert tainted["spec"]["taints"] == [taint]
    assert not taint_keys(spot) | taint_keys(arm) | taint_keys(gpu)


def test_nodes_have_the_extended_resources_that_karpenter_waits_for(karpenter):
    resources = {
        "neuron": "aws.amazon.com/neuron",
        "neuroncore": "aws.amazon.com/neuroncore",
        "efa": "vpc.amazonaws.com/efa",
        "pod-eni": "vpc.amazonaws.com/pod-eni",
    }
    for pool, resource in resources.items():
        karpenter.add_pool(pool)
        karpenter.deploy(pool, requests={resource: "1"})

    for pool, resource in resources.items():
        (node,), (claim,) = karpenter.settled_nodes(pool), karpenter.claims(pool)
        assert node["status"]["allocatable"][resource] == claim["status"]["allocatable"][resource]


def test_only_the_startup_taints_that_the_setting_names_are_lifted(karpenter, stack):
    for pool, key in (("lifted", "example.com/agent-not-ready"), ("stuck", "example.com/other")):
        karpenter.add_pool(pool, {FAMILY: ["m6i"]}, startupTaints=[{"key": key, "effect": "NoSchedule"}])
    karpenter.deploy("stuck")
    stack.wait(lambda: karpenter.nodes("stuck"), "a Node")
    karpenter.deploy("lifted")

    (young,) = stack.wait(lambda: karpenter.nodes("lifted"), "a Node")
    (lifted,) = karpenter.settled_nodes("lifted")

    assert "example.com/agent-not-ready" in taint_keys(young) - taint_keys(lifted)
    assert taint_keys(*karpenter.nodes("stuck")) == {"example.com/other"}
    assert not holds(*karpenter.claims("stuck"), "Initialized")


def test_pods_run_on_dearer_types_when_the_cheapest_run_out(karpenter, stack):
    stack.server.step("set_capacity", instance_type="c5a.large", count=1, zone="us-east-1a")
    karpenter.add_pool("types", {INSTANCE_TYPE: ["c5a.large", "c5.large", "c5n.large"], ZONE: ["us-east-1a"]})

    karpenter.deploy("types", 3)

    nodes = karpenter.settled_nodes("types", 3)
    assert Counter(labels_of(node)[INSTANCE_TYPE] for node in nodes) == {"c5a.large": 1, "c5.large": 2}


def test_pods_run_on_demand_when_spot_runs_out(karpenter, stack, expected_errors):
    expected_errors.append(NO_CAPACITY)
    stack.server.step("set_capacity", instance_type="r6a.*", count=0, capacity_type="spot")
    karpenter.add_pool("fallback", {CAPACITY_TYPE: ["spot", "on-demand"], FAMILY: ["r6a"]})

    karpenter.deploy("fallback")

    assert label(karpenter.settled_nodes("fallback"), CAPACITY_TYPE) == {"on-demand"}
    assert any(NO_CAPACITY in error for error in karpenter.errors())


def test_pods_run_elsewhere_when_their_preferred_zone_runs_out(karpenter, stack, expected_errors):
    expected_errors.append(NO_CAPACITY)
    stack.server.step("set_capacity", instance_type="*", count=0, zone="us-east-1a")
    karpenter.add_pool("zones", {FAMILY: ["r5"]})
    zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["us-east-1a"]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": zone}]}

    karpenter.deploy("zones", 3, affinity={"nodeAffinity": preferred})

    assert label(karpenter.settled_nodes("zones", 3), ZONE) <= {"us-east-1b", "us-east-1c"}
    assert any(NO_CAPACITY in error for error in karpenter.errors())


def test_an_interrupted_spot_node_is_drained_and_replaced(karpenter, stack):
    karpenter.add_pool("interrupted", {CAPACITY_TYPE: ["spot"], FAMILY: ["c6a"]})
    karpenter.deploy("interrupted")
    (old,) = karpenter.settled_nodes("interrupted")
    (pod,) = stack.kube.running_pods("interrupted")

    stack.server.step("interrupt", instance_id=instance_id_of(old))

    (new,) = karpenter.settled_nodes("interrupted", without=[old], seconds=110)  # within the notice
    assert interruptions(karpenter) == {"spot_interrupted"}
    assert stack.kube.list("Event", fields=f"reason=Evicted,involvedObject.name={name_of(pod)}")
    assert stack.aws.live_ids() == [instance_id_of(new)]
    assert label([old, new], ZONE) != label([old], ZONE) or len(label([old, new], INSTANCE_TYPE)) == 2


@pytest.mark.parametrize("action", ["terminate", "stop"])
def test_an_instance_ended_behind_karpenters_back_is_replaced(karpenter, stack, action):
    karpenter.add_pool(action, {FAMILY: ["m6i"]})
    karpenter.deploy(action)
    (old,) = karpenter.settled_nodes(action)

    getattr(stack.aws.ec2, f"{action}_instances")(InstanceIds=[instance_id_of(old)])

    (new,) = karpenter.settled_nodes(action, without=[old])
    assert stack.aws.live_ids() == [instance_id_of(new)]


def test_a_node_with_a_scheduled_health_event_is_replaced(karpenter, stack):
    karpenter.add_pool("retiring", {FAMILY: ["m6i"]})
    karpenter.deploy("retiring")
    (old,) = karpenter.settled_nodes("retiring")

    stack.server.step("schedule_event", instance_id=instance_id_of(old))

    (new,) = karpenter.settled_nodes("retiring", without=[old])
    assert "scheduled_change" in interruptions(karpenter)
    assert stack.aws.live_ids() == [instance_id_of(new)]


def test_an_impaired_node_is_replaced(karpenter, stack):
    karpenter.add_pool("impaired", {FAMILY: ["m6i"]})
    karpenter.deploy("impaired")
    (old,) = karpenter.settled_nodes("impaired")

    stack.server.step("impair", instance_id=instance_id_of(old), since=120)  # Karpenter ignores a younger one

    (new,) = karpenter.settled_nodes("impaired", without=[old], seconds=300)
    assert stack.aws.live_ids() == [instance_id_of(new)]


def test_a_reservation_fills_before_on_demand(karpenter, stack):
    reservation_id = reserve(stack, "m5.large", 2)
    add_reserved_pool(karpenter, "reserved", reservation_id, "m5.large")

    karpenter.deploy("reserved", 2)
    assert label(karpenter.settled_nodes("reserved", 2), CAPACITY_TYPE) == {"reserved"}
    stack.kube.scale("reserved", 3)
    nodes = karpenter.settled_nodes("reserved", 3)

    assert Counter(labels_of(node)[CAPACITY_TYPE] for node in nodes) == {"reserved": 2, "on-demand": 1}
    for node in nodes:
        instance = stack.aws.instance(instance_id_of(node))
        assert instance.get("CapacityReservationId") == labels_of(node).get(RESERVATION)
    described = stack.aws.ec2.describe_capacity_reservations(CapacityReservationIds=[reservation_id])
    assert described["CapacityReservations"][0]["AvailableInstanceCount"] == 0


def test_a_capacity_block_is_used(karpenter, stack):
    ec2 = stack.aws.ec2
    found = ec2.describe_capacity_block_offerings(
        InstanceType="p5.48xlarge", InstanceCount=1, CapacityDurationHours=24
    )
    bought = ec2.purchase_capacity_block(
        CapacityBlockOfferingId=found["CapacityBlockOfferings"][0]["CapacityBlockOfferingId"],
        InstancePlatform="Linux/UNIX",
    )
    block_id = bought["CapacityReservation"]["CapacityReservationId"]
    add_reserved_pool(karpenter, "block", block_id, "p5.48xlarge")

    karpenter.deploy("block", requests={"nvidia.com/gpu": "8"})

    nodes = karpenter.settled_nodes("block")
    assert label(nodes, RESERVATION) == {block_id}
    assert label(nodes, "karpenter.k8s.aws/capacity-reservation-type") == {"capacity-block"}


def test_a_node_leaves_an_interruptible_reservation_that_is_taken_back(karpenter, stack):
    ec2, source_id = stack.aws.ec2, reserve(stack, "m5d.large", 2)
    ec2.create_interruptible_capacity_reservation_allocation(CapacityReservationId=source_id, InstanceCount=1)
    reservations = ec2.describe_capacity_reservations()["CapacityReservations"]
    (lent_id,) = (each["CapacityReservationId"] for each in reservations if each.get("Interruptible"))
    add_reserved_pool(karpenter, "lent", lent_id, "m5d.large")
    karpenter.deploy("lent")
    (old,) = karpenter.settled_nodes("lent")
    assert labels_of(old)[RESERVATION] == lent_id

    ec2.update_interruptible_capacity_reservation_allocation(
        CapacityReservationId=source_id, TargetInstanceCount=0
    )

    assert label(karpenter.settled_nodes("lent", without=[old]), CAPACITY_TYPE) == {"on-demand"}
    assert interruptions(karpenter) == {"capacity_reservation_interrupted"}


def test_nodes_spread_over_the_partitions_of_a_placement_group(karpenter, stack):
    partition = "karpenter.k8s.aws/placement-group-partition"
    stack.aws.ec2.create_placement_group(GroupName="racks", Strategy="partition", PartitionCount=3)
    karpenter.add_class("racks", placementGroupSelector={"name": "racks"})
    karpenter.add_pool("racks", {FAMILY: ["m6i"]}, "racks")

    karpenter.deploy("racks", 3, **one_per_node("racks"))

    for node in karpenter.settled_nodes("racks", 3):
        placement = stack.aws.instance(instance_id_of(node))["Placement"]
        assert placement["GroupName"] == "racks"
        assert labels_of(node)[partition] == str(placement["PartitionNumber"])


def test_scaling_down_consolidates_and_zero_leaves_nothing(karpenter, stack):
    ec2 = stack.aws.ec2
    karpenter.add_pool("shrinking", {INSTANCE_TYPE: ["m6i.large", "m6i.2xlarge"]}, consolidate_after="0s")
    karpenter.deploy("shrinking", 21)
    big = karpenter.settled_nodes("shrinking", 21)
    assert label(big, INSTANCE_TYPE) == {"m6i.2xlarge"}
    assert len(ec2.describe_network_interfaces()["NetworkInterfaces"]) == len(big)
    assert len(ec2.describe_volumes()["Volumes"]) == len(big)

    stack.kube.scale("shrinking", 1)

    (small,) = karpenter.settled_nodes("shrinking", 1, without=big, seconds=300)
    assert labels_of(small)[INSTANCE_TYPE] == "m6i.large"

    stack.kube.scale("shrinking", 0)

    stack.wait(lambda: not stack.kube.list("NodeClaim"), "the last NodeClaim to go")
    assert stack.kube.list("Node") == stack.aws.live_ids() == []
    assert ec2.describe_network_interfaces()["NetworkInterfaces"] == []
    assert ec2.describe_volumes()["Volumes"] == []


def test_deleting_a_class_removes_its_templates_and_only_its_own_profile(karpenter, stack):
    def profiles():
        return {p["InstanceProfileName"] for p in stack.aws.iam.list_instance_profiles()["InstanceProfiles"]}

    def templates():
        of_class = where("tag:karpenter.k8s.aws/ec2nodeclass", "doomed")
        return stack.aws.ec2.describe_launch_templates(Filters=[of_class])["LaunchTemplates"]

    own = karpenter.add_class("doomed", tags={"fate": "doomed"})["status"]["instanceProfile"]
    before = profiles()
    assert own in before and templates()

    stack.kube.delete("EC2NodeClass", "doomed")

    stack.wait(lambda: "doomed" not in map(name_of, stack.kube.list("EC2NodeClass")), "the class to go")
    assert profiles() == before - {own}
    assert templates() == []


def test_karpenter_shifts_away_from_a_failed_zone(karpenter, stack):
    def shift_events(reason):
        return stack.kube.list("Event", fields=f"reason={reason}")

    karpenter.add_pool("shifted", {FAMILY: ["m6i"]})
    stack.server.step("fail_zone", zone="us-east-1a")
    stack.wait(lambda: shift_events("ZonalShiftActive"), "Karpenter to see the shift")

    karpenter.deploy("shifted")

    (node,) = karpenter.settled_nodes("shifted")
    decision = stack.server.get("decisions")[-1]
    assert labels_of(node)[ZONE] != "us-east-1a"
    assert "us-east-1b" in str(decision) and "us-east-1a" not in str(decision)  # it did not even ask
    stack.server.step("restore_zone")
    stack.wait(lambda: shift_events("ZonalShiftCleared"), "Karpenter to see the shift end")


def test_a_new_image_release_replaces_nodes_by_drift(karpenter, stack):
    def image_of(node):
        return stack.aws.instance(instance_id_of(node))["ImageId"]

    by_name = [{"name": "amazon-eks-node-al2023-x86_64-standard-*"}]
    karpenter.add_class("by-name", amiFamily="AL2023", amiSelectorTerms=by_name)
    for pool, node_class in (("by-name", "by-name"), ("by-alias", "default")):
        karpenter.add_pool(pool, {FAMILY: ["m6i"]}, node_class)
        karpenter.deploy(pool)
    (old_by_name,), (old_by_alias,) = map(karpenter.settled_nodes, ("by-name", "by-alias"))
    old_image = image_of(old_by_alias)

    stack.server.step("publish_image", family="al2023")

    (new_by_name,) = karpenter.settled_nodes("by-name", without=[old_by_name], seconds=300)
    karpenter.restart()  # it checks what an alias stands for only every 30 minutes
    (new_by_alias,) = karpenter.settled_nodes("by-alias", without=[old_by_alias], seconds=300)

    assert image_of(new_by_name) == image_of(new_by_alias) != old_image
    assert [entry["reason"] for entry in karpenter.log("marking drifted")] == ["AMIDrift"] * 2
