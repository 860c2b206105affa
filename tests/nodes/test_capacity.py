import pytest
from moto.ec2.models.instance_types import INSTANCE_TYPES

from moto_kwok.nodes.view import Disk
from moto_kwok.settings import Settings
from tests.nodes.support import allocatable, bootstrap, capacity, node, node_config, powershell

BOTTLEROCKET = "[settings.kubernetes]\n"
POD_ENI = "vpc.amazonaws.com/pod-eni"


# As Karpenter's instance type reference publishes them.
@pytest.mark.parametrize(
    ("name", "cpu", "memory", "pods", "extended"),
    [
        ("m5.large", "1930m", "6903Mi", "29", {POD_ENI: "9"}),
        ("t3.medium", "1930m", "3246Mi", "17", {}),
        ("c6g.xlarge", "3920m", "6525Mi", "58", {POD_ENI: "18"}),
        ("g5.xlarge", "3920m", "14162Mi", "58", {POD_ENI: "4", "nvidia.com/gpu": "1"}),
        ("m7i.48xlarge", "191450m", "718987Mi", "737", {POD_ENI: "107"}),
    ],
)
def test_allocatable(name, cpu, memory, pods, extended):
    expected = {"cpu": cpu, "memory": memory, "pods": pods, "ephemeral-storage": "17Gi", **extended}
    assert allocatable(node(name)) == expected


def test_capacity():
    expected = {"cpu": "2", "memory": "7577Mi", "pods": "29", "ephemeral-storage": "20Gi", POD_ENI: "9"}
    assert capacity(node()) == expected


def test_every_type_can_run_pods():
    for name in INSTANCE_TYPES:
        built = node(name)
        assert allocatable(built).keys() == capacity(built).keys()
        assert int(allocatable(built)["pods"]) >= 4
        assert not any(amount.startswith("-") for amount in allocatable(built).values())


def test_an_unknown_type_gets_the_kubelets_default():
    assert capacity(node("zz9.huge")) == {
        "cpu": "2",
        "memory": "7577Mi",
        "pods": "110",
        "ephemeral-storage": "20Gi",
    }


def test_memory_overhead_is_a_setting():
    assert capacity(node(settings=Settings(memory_overhead=0)))["memory"] == "8Gi"
    assert capacity(node("c6g.xlarge", settings=Settings(memory_overhead=0.25)))["memory"] == "6096Mi"


def test_neuron():
    resources = allocatable(node("trn1.32xlarge"))
    assert (resources["aws.amazon.com/neuron"], resources["aws.amazon.com/neuroncore"]) == ("16", "32")


def test_efa_counts_only_when_attached():
    assert "vpc.amazonaws.com/efa" not in allocatable(node("p4d.24xlarge"))
    assert allocatable(node("p4d.24xlarge", efa_interfaces=4))["vpc.amazonaws.com/efa"] == "4"


def test_an_efa_only_interface_carries_no_pods():
    assert capacity(node("m7i.48xlarge", efa_interfaces=1, efa_only_on_first_card=1))["pods"] == "688"


def test_windows():
    resources = allocatable(node(windows=True))
    assert resources["pods"] == "110"
    assert resources["memory"] == f"{7577 - 255 - 11 * 110 - 100}Mi"
    assert resources["ephemeral-storage"] == "44Gi"
    assert resources["vpc.amazonaws.com/PrivateIPv4Address"] == "9"


@pytest.mark.parametrize(
    ("user_data", "reserved_for"),
    [
        (node_config(config={"maxPods": 50}), 29),
        (bootstrap("--max-pods=50"), 29),
        (BOTTLEROCKET + "max-pods = 50", 50),
        (powershell("--max-pods=50"), 50),
    ],
)
def test_max_pods_moves_reserved_memory_only_on_some_families(user_data, reserved_for):
    resources = allocatable(node(user_data=user_data))
    assert (resources["pods"], resources["memory"]) == ("50", f"{7577 - 255 - 11 * reserved_for - 100}Mi")


@pytest.mark.parametrize(
    ("user_data", "pods"),
    [
        (node_config(config={"podsPerCore": 4}), "8"),
        (node_config(config={"podsPerCore": 40, "maxPods": 50}), "50"),
        (node_config(config={"podsPerCore": 0, "maxPods": 0}), "29"),
        (bootstrap("--pods-per-core 5"), "10"),
        (bootstrap("", "--use-max-pods false"), "110"),
        (bootstrap("--max-pods=12", "--use-max-pods false"), "12"),
        (BOTTLEROCKET + "pods-per-core = 4", "29"),
    ],
)
def test_pods(user_data, pods):
    assert capacity(node(user_data=user_data))["pods"] == pods


@pytest.mark.parametrize(
    ("expression", "pods"),
    [
        ("((default_enis - 1) * (ips_per_eni - 1)) + 2", 20),
        ("max_pods < 30 ? max_pods - 1 : 30", 28),
        ("max_pods > 30 || default_enis != 3 ? 1 : 2 + 3 * 4", 14),
        ("20 + -7 / 2 + 7 % 4", 20),
    ],
)
def test_max_pods_expression_moves_pods_and_reserved_memory(expression, pods):
    resources = allocatable(node(user_data=node_config(maxPodsExpression=expression)))
    assert (resources["pods"], resources["memory"]) == (str(pods), f"{7577 - 255 - 11 * pods - 100}Mi")


@pytest.mark.parametrize(
    "expression", ["1 / 0", "3 - 4", "1 < 2", "cores", "(1", "1 2", "(" * 99, "-" * 5000 + "1"]
)
def test_a_bad_max_pods_expression_is_ignored(expression, caplog):
    assert capacity(node(user_data=node_config(maxPodsExpression=expression)))["pods"] == "29"
    assert "maxPodsExpression" in caplog.text


def test_reservations_replace_the_defaults_key_by_key():
    config = {
        "kubeReserved": {"cpu": "0.25"},
        "systemReserved": {"cpu": "100m", "memory": "1Gi", "ephemeral-storage": "2Gi", "pid": "1000"},
        "evictionHard": {"nodefs.available": "5%", "nodefs.inodesFree": "5%"},
        "evictionSoft": {"memory.available": "2Gi"},
    }
    resources = allocatable(node(user_data=node_config(config=config)))
    assert (resources["cpu"], resources["memory"], resources["ephemeral-storage"]) == (
        "1650m",
        "5879Mi",
        "16Gi",
    )


@pytest.mark.parametrize(
    ("threshold", "memory"), [("500Mi", "6503Mi"), ("100%", "7003Mi"), ("0%", "7003Mi"), ("50%", "3291648Ki")]
)
def test_memory_eviction_threshold(threshold, memory):
    built = node(user_data=bootstrap(f'--eviction-hard="memory.available<{threshold}"'))
    assert allocatable(built)["memory"] == memory


def test_allocatable_stops_at_zero():
    resources = allocatable(node(user_data=bootstrap("--kube-reserved=cpu=64,memory=1e12")))
    assert (resources["cpu"], resources["memory"]) == ("0", "0")


@pytest.mark.parametrize(
    ("user_data", "root", "disks", "size"),
    [
        (node_config(), "/dev/xvda", {"/dev/xvda": 100, "/dev/xvdb": 500}, "100Gi"),
        (bootstrap(""), "/dev/sda1", {"/dev/sda1": 30, "/dev/sdf": 500}, "30Gi"),
        (BOTTLEROCKET, "/dev/xvda", {"/dev/xvda": 4, "/dev/xvdb": 80}, "80Gi"),
        (BOTTLEROCKET, "/dev/xvda", {"/dev/xvda": 4}, "20Gi"),
        (powershell(""), "/dev/sda1", {"/dev/sda1": 75}, "75Gi"),
        ("", "/dev/sda1", {"/dev/sda1": 8, "/dev/sdf": 500}, "8Gi"),
        ("", "/dev/sda1", {"/dev/sdf": 500, "/dev/sdg": 1024}, "20Gi"),
    ],
)
def test_ephemeral_storage_follows_the_disk(user_data, root, disks, size):
    built = node(user_data=user_data, root_device=root, disks=tuple(Disk(*disk) for disk in disks.items()))
    assert capacity(built)["ephemeral-storage"] == size


@pytest.mark.parametrize(
    ("user_data", "huge", "memory"),
    [
        ("#!/bin/sh\nsudo sysctl -w vm.nr_hugepages=512", "1Gi", "5879Mi"),
        ("#!/bin/sh\necho 512 | sudo tee /proc/sys/vm/nr_hugepages", "1Gi", "5879Mi"),
        ("#cloud-config\nbootcmd: ['echo vm.nr_hugepages = 512 >> /etc/sysctl.conf']", "1Gi", "5879Mi"),
        ('[settings.kernel.sysctl]\n"vm.nr_hugepages" = "512"', "1Gi", "5879Mi"),
        ("#!/bin/sh\nsysctl vm.nr_hugepages=999999", "7576Mi", "0"),
        ("#!/bin/sh\n# sysctl vm.nr_hugepages=512", None, "6903Mi"),
    ],
)
def test_huge_pages_come_out_of_allocatable_memory(user_data, huge, memory):
    built = node(user_data=user_data)
    assert capacity(built).get("hugepages-2Mi") == allocatable(built).get("hugepages-2Mi") == huge
    assert (capacity(built)["memory"], allocatable(built)["memory"]) == ("7577Mi", memory)


def test_karpenters_custom_image_gets_its_last_disk():
    built = node(tags={"karpenter.sh/nodepool": "x"}, disks=(Disk("/dev/sdf", 500), Disk("/dev/sdg", 1024)))
    assert capacity(built)["ephemeral-storage"] == "1Ti"


@pytest.mark.parametrize(
    "user_data",
    [
        node_config(instance={"localStorage": {"strategy": "RAID0"}}),
        bootstrap("", "--local-disks raid0"),
        "#!/bin/sh\n/bin/setup-local-disks raid0",
        "[settings.bootstrap-commands.000-mount-instance-storage]\n"
        "commands = [['apiclient', 'ephemeral-storage', 'init'],\n"
        "  ['apiclient', 'ephemeral-storage', 'bind']]\n"
        "mode = 'always'",
    ],
)
def test_raid0_uses_the_instance_store_where_there_is_one(user_data):
    assert capacity(node("m5d.4xlarge", user_data=user_data))["ephemeral-storage"] == "600G"
    assert capacity(node("m5.4xlarge", user_data=user_data))["ephemeral-storage"] == "20Gi"


@pytest.mark.parametrize(("strategy", "size"), [("RAID10", "3800G"), ("Mount", "20Gi")])
def test_other_instance_store_policies(strategy, size):
    built = node("i3.8xlarge", user_data=node_config(instance={"localStorage": {"strategy": strategy}}))
    assert capacity(built)["ephemeral-storage"] == size
