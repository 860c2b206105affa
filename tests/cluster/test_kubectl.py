"""What both clusters must do alike for kubectl."""

import contextlib
import functools
import json

import pytest

from moto_kwok.cluster.embedded import EmbeddedCluster
from moto_kwok.cluster.protocol import NODES, config_maps, find
from moto_kwok.nodes.manifest import build_node
from moto_kwok.settings import Settings
from tests.cluster.support import OWNER, new_view, node, taint_keys
from tests.support.control_plane import wait_until


@pytest.fixture
def run(cluster, kubectl):
    return functools.partial(kubectl, cluster.kubeconfig_path())


@pytest.fixture
def view(cluster):
    view = new_view()
    cluster.create(NODES, build_node(view, Settings(), OWNER, cluster.now(), "a"))
    return view


def test_get_wide_and_describe(run, view):
    header, row = (line.split() for line in run("get", "no", "-o", "wide").splitlines())
    assert " ".join(header) == (
        "NAME STATUS ROLES AGE VERSION INTERNAL-IP EXTERNAL-IP OS-IMAGE KERNEL-VERSION CONTAINER-RUNTIME"
    )
    assert row[:3] + row[5:7] == ["a", "Ready", "<none>", view.private_ip, "<none>"]
    described = run("describe", "node", "a")
    assert view.provider_id in described
    assert "Non-terminated Pods:" in described


def test_label_taint_cordon_delete(cluster, run, view):
    run("label", "node", "a", "node-role.kubernetes.io/worker=")
    run("taint", "node", "a", "team=x:NoSchedule")
    run("cordon", "a")
    assert taint_keys(cluster.get(NODES, "a")) == {"team"}
    row = run("get", "node", "a", "--no-headers", "-L", "topology.kubernetes.io/zone").split()
    assert (*row[:3], row[-1]) == ("a", "Ready,SchedulingDisabled", "worker", view.zone)
    run("delete", "node", "a")
    assert find(cluster, NODES, "a") is None


def test_get_watch(cluster, kubectl, view, tmp_path):
    log = tmp_path / "log"
    watcher = kubectl.start(
        cluster.kubeconfig_path(), "get", "nodes", "-w", "--output-watch-events", log_path=log
    )
    try:
        wait_until(lambda: "ADDED" in log.read_text(), "the first list")
        cluster.create(NODES, node("b"))
        cluster.delete(NODES, "a")
        wait_until(lambda: "DELETED" in log.read_text(), "the deletion")
    finally:
        watcher.kill()
    rows = [line.split()[:3] for line in log.read_text().splitlines()[1:]]
    assert rows == [["ADDED", "a", "Ready"], ["ADDED", "b", "Unknown"], ["DELETED", "a", "Ready"]]


def test_apply(cluster, run):
    for value in ("1", "2"):
        body = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "applied"},
            "data": {value: "v"},
        }
        run("apply", "-f", "-", stdin=json.dumps(body))
    assert cluster.get(config_maps("default"), "applied")["data"] == {"2": "v"}
    cluster.delete(config_maps("default"), "applied")


def test_with_a_token_over_tls(kubectl):
    with contextlib.closing(EmbeddedCluster(token="secret")) as cluster:
        cluster.create(NODES, node("a"))
        assert kubectl(cluster.kubeconfig_path(), "get", "nodes", "-o", "name") == "node/a\n"
        assert "logged in" in kubectl.run(cluster.kubeconfig_path(), "get", "nodes", "--token=wrong").stderr
