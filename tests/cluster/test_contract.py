"""What both clusters must do alike, through our protocol and through the official client."""

import contextlib
import itertools
import os
import stat
import threading

import pytest

from moto_kwok.cluster.protocol import (
    NODES,
    ApiError,
    PatchType,
    config_maps,
    ensure_namespace,
    find,
    list_all,
)
from moto_kwok.cluster.real import RealCluster
from tests.cluster.support import names, node, taint_keys


@contextlib.contextmanager
def refused(status, reason):
    with pytest.raises(ApiError) as caught:
        yield
    assert (caught.value.status, caught.value.reason) == (status, reason)


def changes(watch, count):
    with contextlib.closing(watch):
        events = (event for event in watch if event.type != "BOOKMARK")
        return [(event.type, event.object["metadata"]["name"]) for event in itertools.islice(events, count)]


@pytest.fixture
def core(cluster):
    api_client = cluster.api_client()
    from kubernetes.client import CoreV1Api

    return CoreV1Api(api_client)


def test_create_get_delete(cluster):
    created = cluster.create(NODES, node("a"))
    assert {"uid", "resourceVersion", "creationTimestamp"} <= created["metadata"].keys()
    assert cluster.get(NODES, "a") == created
    assert list_all(cluster, NODES) == [created]
    with refused(409, "AlreadyExists"):
        cluster.create(NODES, node("a"))
    for precondition in ({"uid": "another"}, {"resource_version": "1"}):
        with refused(409, "Conflict"):
            cluster.delete(NODES, "a", **precondition)
    cluster.delete(NODES, "a", uid=created["metadata"]["uid"])
    with refused(404, "NotFound"):
        cluster.delete(NODES, "a")


def test_an_empty_name_deletes_nothing(cluster):
    cluster.create(NODES, node("a"))
    with pytest.raises(ApiError):
        cluster.delete(NODES, "")
    assert find(cluster, NODES, "a")


def test_label_selectors(cluster):
    for name, labels in {"a": {"x": "1", "y": "p"}, "b": {"x": "12"}, "c": {"ax": "1", "y": ""}}.items():
        cluster.create(NODES, node(name, labels))
    expected = {
        "x=1": "a",
        "x == 12": "b",
        "x!=1": "bc",
        "x": "ab",
        "!x": "c",
        "y=": "c",
        "x in (1, 12),y": "a",
        "x notin (1,2)": "bc",
        "x>5": "b",
        "x<5": "a",
    }
    found = {text: "".join(names(list_all(cluster, NODES, label_selector=text))) for text in expected}
    assert found == expected
    for malformed in ("x in 1", "=1", "x=a b", "!x=1", "x>y", "x,"):
        with refused(400, "BadRequest"):
            cluster.list_page(NODES, label_selector=malformed)


def test_paging(cluster):
    for name in "edcba":
        cluster.create(NODES, node(name))
    first = cluster.list_page(NODES, limit=2)
    cluster.delete(NODES, "b")
    second = cluster.list_page(NODES, limit=3, continue_token=first.continue_token)
    assert (names(first.items), names(second.items)) == (["a", "b"], ["c", "d", "e"])
    assert (second.continue_token, second.resource_version) == ("", first.resource_version)
    with refused(400, "BadRequest"):
        cluster.list_page(NODES, continue_token="nonsense")


def test_stale_writes_conflict_and_idle_ones_keep_the_version(cluster):
    stale = cluster.create(NODES, node("a"))
    fresh = cluster.patch(NODES, "a", {"metadata": {"labels": {"x": "1"}}})
    with refused(409, "Conflict"):
        cluster.replace(NODES, stale)
    with refused(409, "Conflict"):
        cluster.patch(NODES, "a", {"metadata": {"resourceVersion": stale["metadata"]["resourceVersion"]}})
    assert (
        cluster.replace(NODES, fresh)["metadata"]["resourceVersion"] == fresh["metadata"]["resourceVersion"]
    )


def test_status_is_a_subresource(cluster):
    cluster.create(NODES, {**node("a"), "status": {"capacity": {"cpu": 2}}})
    both = {"spec": {"unschedulable": True}, "status": {"phase": "Running"}}
    after = cluster.patch(NODES, "a", both, status=True)
    assert (after["spec"].get("unschedulable"), after["status"]["phase"]) == (None, "Running")
    after = cluster.patch(NODES, "a", {**both, "status": {"phase": "Pending"}})
    assert (after["spec"]["unschedulable"], after["status"]["phase"]) == (True, "Running")
    assert after["status"]["allocatable"] == {"cpu": "2"}


def test_strategic_patch_merges_conditions_and_finalizers_but_replaces_taints(cluster):
    conditions = [{"type": kind, "status": "True", "reason": "Old"} for kind in ("Ready", "A", "B")]
    body = node("a", finalizers=["x.io/1", "x.io/2"], taints=[{"key": "old", "effect": "NoSchedule"}])
    cluster.create(NODES, {**body, "status": {"conditions": conditions}})

    edit = [
        {"type": "Ready", "status": "False"},
        {"type": "A", "$patch": "delete"},
        {"type": "C", "status": "True"},
    ]
    order = [{"type": kind} for kind in ("B", "Ready", "C")]
    patch = {"status": {"conditions": edit, "$setElementOrder/conditions": order}}
    after = cluster.patch(NODES, "a", patch, PatchType.STRATEGIC, status=True)
    assert [(c["type"], c["status"], c.get("reason")) for c in after["status"]["conditions"]] == [
        ("B", "True", "Old"),
        ("Ready", "False", "Old"),
        ("C", "True", None),
    ]

    metadata = {"finalizers": ["x.io/3"], "$deleteFromPrimitiveList/finalizers": ["x.io/1"]}
    patch = {"metadata": metadata, "spec": {"taints": [{"key": "new", "effect": "NoSchedule"}]}}
    after = cluster.patch(NODES, "a", patch, PatchType.STRATEGIC)
    assert (sorted(after["metadata"]["finalizers"]), taint_keys(after)) == (["x.io/2", "x.io/3"], {"new"})


def test_json_patch_is_all_or_nothing(cluster):
    cluster.create(NODES, node("a", {"x.io/a": "1", "b": "2"}, finalizers=["x.io/1"]))
    operations = [
        {"op": "test", "path": "/metadata/labels/b", "value": "2"},
        {"op": "test", "path": "/metadata/labels/absent", "value": None},
        {"op": "copy", "from": "/metadata/labels/b", "path": "/metadata/labels/c"},
        {"op": "move", "from": "/metadata/labels/x.io~1a", "path": "/metadata/labels/d"},
        {"op": "replace", "path": "/metadata/labels/b", "value": "3"},
        {"op": "add", "path": "/metadata/finalizers/-", "value": "x.io/2"},
        {"op": "remove", "path": "/metadata/finalizers/0"},
    ]
    after = cluster.patch(NODES, "a", operations, PatchType.JSON)
    assert after["metadata"]["labels"] == {"b": "3", "c": "2", "d": "1"}
    assert after["metadata"]["finalizers"] == ["x.io/2"]
    for failing in (
        operations[0],
        {"op": "remove", "path": "/spec/absent"},
        {"op": "test", "path": "/metadata/labels/b", "value": None},
        {"op": "test", "path": "/metadata/labels/absent", "value": "1"},
        {"op": "add", "path": "/metadata/finalizers/5", "value": "x.io/3"},
        {"op": "add", "path": "/metadata/name/x", "value": "1"},
    ):
        with refused(422, "Invalid"):
            cluster.patch(
                NODES, "a", [{"op": "remove", "path": "/metadata/labels/c"}, failing], PatchType.JSON
            )
    assert cluster.get(NODES, "a") == after


def test_finalizers_hold_a_deleted_object(cluster):
    cluster.create(NODES, node("a", finalizers=["x.io/1"]))
    cluster.delete(NODES, "a")
    assert cluster.get(NODES, "a")["metadata"]["deletionTimestamp"]
    with refused(422, "Invalid"):
        cluster.patch(NODES, "a", {"metadata": {"finalizers": ["x.io/1", "x.io/2"]}})
    cluster.patch(NODES, "a", {"metadata": {"finalizers": []}})
    assert find(cluster, NODES, "a") is None


def test_validation(cluster):
    taint = {"key": "k", "effect": "NoSchedule"}
    for body in (
        node(""),
        node("Upper"),
        node("a" * 254),
        node("a\n"),
        node("a", {"a/b/c": "1"}),
        node("a", {"UPPER.io/b": "1"}),
        node("a", {"x": "a b"}),
        node("a", {"x": "v" * 64}),
        node("a", finalizers=["bare"]),
        node("a", taints=[taint, taint]),
        node("a", taints=[{**taint, "effect": "Sometimes"}]),
        node("a", taints=[{**taint, "value": "a b"}]),
        node("a", taints=[{"effect": "NoSchedule"}]),
    ):
        with refused(422, "Invalid"):
            cluster.create(NODES, body)
    for body in (
        node("a", {"x": 1}),
        node("a", taints="none"),
        {**node("a"), "status": {"capacity": {"cpu": "x"}}},
    ):
        with refused(400, "BadRequest"):
            cluster.create(NODES, body)
    cluster.create(NODES, node("a", providerID="aws:///z/i-1"))
    with refused(422, "Invalid"):
        cluster.patch(NODES, "a", {"spec": {"providerID": "aws:///z/i-2"}})


def test_a_watch_resumes_and_follows_objects_in_and_out_of_its_selector(cluster):
    version = cluster.list_page(NODES).resource_version
    cluster.create(NODES, node("a", {"x": "1"}))
    cluster.create(NODES, node("b"))
    cluster.patch(NODES, "b", {"metadata": {"labels": {"x": "1"}}})
    watch = cluster.watch(NODES, version, label_selector="x=1")
    cluster.patch(NODES, "a", {"spec": {"unschedulable": True}})
    cluster.patch(NODES, "a", {"metadata": {"labels": {"x": None}}})
    cluster.delete(NODES, "b")
    assert changes(watch, 5) == [
        ("ADDED", "a"),
        ("ADDED", "b"),
        ("MODIFIED", "a"),
        ("DELETED", "a"),
        ("DELETED", "b"),
    ]


def test_another_thread_can_close_a_watch(cluster):
    watch = cluster.watch(NODES, cluster.list_page(NODES).resource_version)
    reader = threading.Thread(target=list, args=(watch,))
    reader.start()
    watch.close()
    reader.join(10)
    assert not reader.is_alive()


def test_config_maps(cluster):
    maps, body = config_maps("contract"), {"metadata": {"name": "m"}, "data": {"k": "v"}}
    with refused(404, "NotFound"):
        cluster.create(maps, body)
    ensure_namespace(cluster, "contract")
    ensure_namespace(cluster, "contract")
    created = cluster.create(maps, body)
    assert cluster.replace(maps, {**created, "binaryData": {"b": "AAE="}})["binaryData"] == {"b": "AAE="}
    assert names(list_all(cluster, maps)) == ["m"]
    assert "m" not in names(list_all(cluster, config_maps("default")))
    for data in ({"k": "v" * (1 << 20)}, {"a/b": ""}, {"b": "also binary"}):
        with refused(422, "Invalid"):
            cluster.patch(maps, "m", {"data": data})
    cluster.patch(maps, "m", {"immutable": True})
    with refused(422, "Invalid"):
        cluster.patch(maps, "m", {"data": {"k": "w"}})
    cluster.delete(maps, "m")
    assert list_all(cluster, maps) == []


def test_written_kubeconfig_is_private_and_works(cluster, tmp_path):
    cluster.create(NODES, node("a"))
    path = tmp_path / "config"
    path.write_text("old")
    cluster.write_kubeconfig(path)
    assert (stat.S_IMODE(path.stat().st_mode), os.listdir(tmp_path)) == (0o600, ["config"])
    with contextlib.closing(RealCluster.connect(str(path), False)) as second:
        assert names(list_all(second, NODES)) == ["a"]


def test_official_client_reads_and_writes(core):
    from kubernetes import client

    core.create_node(client.V1Node(metadata=client.V1ObjectMeta(name="a", labels={"x": "1"})))
    generated = core.create_node({"metadata": {"generateName": "b-"}}).metadata.name
    core.create_node({"metadata": {"name": "dry"}}, dry_run="All")
    assert core.patch_node("a", {"spec": {"unschedulable": True}}).spec.unschedulable
    core.patch_node_status("a", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    read = core.read_node("a")
    read.metadata.labels["y"] = "2"
    assert core.replace_node("a", read).status.conditions[0].type == "Ready"
    with pytest.raises(client.ApiException) as caught:
        core.replace_node("a", read)
    assert caught.value.status == 409

    def listed(**options):
        return [item.metadata.name for item in core.list_node(**options).items]

    assert listed() == ["a", generated]
    assert listed(label_selector="y=2") == listed(field_selector="spec.unschedulable=true") == ["a"]
    assert listed(field_selector="metadata.name!=a") == [generated]
    assert core.list_node(limit=1).metadata.remaining_item_count == 1
    core.delete_node("a")
    assert listed() == [generated]
    core.delete_collection_node()
    assert listed() == []


def test_official_client_watches(cluster, core):
    from kubernetes import watch

    cluster.create(NODES, node("a"))
    version = cluster.list_page(NODES).resource_version
    cluster.delete(NODES, "a")
    events = watch.Watch().stream(core.list_node, resource_version=version, timeout_seconds=1)
    assert [(event["type"], event["object"].metadata.name) for event in events] == [("DELETED", "a")]


def test_official_client_default_configuration_is_left_alone(core):
    from kubernetes import client

    assert client.Configuration.get_default_copy().host == client.Configuration().host
    assert client.VersionApi(core.api_client).get_code().major == "1"
