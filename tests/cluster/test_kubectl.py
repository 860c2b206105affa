"""What both clusters must do alike for kubectl."""

import contextlib
import functools
import json

import pytest

from moto_kwok.cluster.embedded import EmbeddedCluster
from moto_kwok.cluster.protocol import NODES, PatchType, config_maps, find
from moto_kwok.nodes.manifest import build_node
from moto_kwok.settings import Settings
from tests.cluster.support import OWNER, Rest, budget, new_view, node, pod, ready, taint_keys, workload
from tests.cluster.test_kinds import BUDGETS, DEPLOYMENTS, PODS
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


def test_create_sends_protobuf_and_scale_and_get_follow(run, rest):
    run = functools.partial(run, "-n", rest.namespace)
    run("create", "deployment", "web", "--image=web:1", "--port=80", "--replicas=0", "--", "serve", "é")
    run("create", "pdb", "web", "--selector=app=web", "--min-available=50%")
    run("create", "secret", "generic", "s", "--from-literal=k=v")
    run("scale", "deployment", "web", "--current-replicas=0", "--replicas=3")
    (container,) = rest("GET", f"{DEPLOYMENTS}/web")["spec"]["template"]["spec"]["containers"]
    assert (container["command"], container["ports"]) == (
        ["serve", "é"],
        [{"containerPort": 80, "protocol": "TCP"}],
    )
    assert rest("GET", "/api/v1/~/secrets/s")["data"] == {"k": "dg=="}
    rows = [line.split()[:2] for line in run("get", "deploy,pdb", "--no-headers").splitlines() if line]
    assert rows == [["deployment.apps/web", "0/3"], ["poddisruptionbudget.policy/web", "50%"]]


def test_apply_merges_lists_and_refuses_a_misspelt_field(cluster, kubectl, run, rest):
    apply, body = ("apply", "-n", rest.namespace, "-f", "-"), workload("Deployment")
    body["spec"]["template"]["spec"] = {"containers": [{"name": "main", "image": "web:1"}]}
    assert [run(*apply, stdin=json.dumps(body)).split()[-1] for _ in range(2)] == ["created", "unchanged"]
    sidecar = {"spec": {"template": {"spec": {"containers": [{"name": "sidecar", "image": "s"}]}}}}
    rest.patch(f"{DEPLOYMENTS}/web", sidecar, PatchType.STRATEGIC)
    body["spec"]["strategy"] = {"type": "Recreate"}
    body["spec"]["template"]["spec"] = {"containers": [{"name": "main", "image": "web:2"}]}
    run(*apply, stdin=json.dumps(body))
    spec = rest("GET", f"{DEPLOYMENTS}/web")["spec"]
    assert {container["image"] for container in spec["template"]["spec"]["containers"]} == {"s", "web:2"}
    assert spec["strategy"] == {"type": "Recreate"}
    misspelt = json.dumps(workload("Deployment", "other", replica=2))
    refused = kubectl.run(cluster.kubeconfig_path(), *apply, stdin=misspelt)
    assert 'unknown field "spec.replica"' in refused.stderr


def test_drain_waits_on_a_budget(embedded, kubectl, tmp_path):
    rest, log = Rest(embedded), tmp_path / "log"
    for name in "ab":
        embedded.create(NODES, node(name) | ready())
    agent = rest("POST", "/apis/apps/v1/~/daemonsets", workload("DaemonSet", "agent"))
    rest("POST", PODS, pod("agent", "a", {"app": "agent"}, owner=agent))
    rest("POST", PODS, pod("old", "a"))
    rest("POST", BUDGETS, budget(minAvailable=1))
    drain = kubectl.start(
        embedded.kubeconfig_path(), "drain", "a", "--force", "--ignore-daemonsets", log_path=log
    )
    try:
        wait_until(lambda: "violate the pod's disruption budget" in log.read_text(), "the refusal")
        rest("POST", PODS, pod("new", "b"))
        assert drain.popen.wait(60) == 0, log.read_text()
    finally:
        drain.kill()
    rows = [
        line.split() for line in kubectl(embedded.kubeconfig_path(), "get", "po", "-Aowide").splitlines()[1:]
    ]
    assert [(*row[1:4], row[-1]) for row in rows] == [
        ("agent", "1/1", "Running", "a"),
        ("new", "1/1", "Running", "b"),
    ]


def test_with_a_token_over_tls(kubectl):
    with contextlib.closing(EmbeddedCluster(token="secret")) as cluster:
        cluster.create(NODES, node("a"))
        assert kubectl(cluster.kubeconfig_path(), "get", "nodes", "-o", "name") == "node/a\n"
        assert "logged in" in kubectl.run(cluster.kubeconfig_path(), "get", "nodes", "--token=wrong").stderr
