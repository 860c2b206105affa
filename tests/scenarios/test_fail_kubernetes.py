"""`fail_kubernetes` strikes the clients of the embedded API."""

import contextlib
import json

import boto3
import pytest

from moto_kwok import ScenarioError, mock_kwok
from moto_kwok.cluster.embedded import EmbeddedCluster
from tests.cluster.support import Rest, eviction, pod

MERGE = "application/merge-patch+json"


def test_it_strikes_only_its_verb_and_resource_and_changes_nothing(kwok):
    rest, path = Rest(kwok), "/api/v1/~/pods/p"
    rest("POST", "/api/v1/~/pods", pod("p"))
    kwok.fail_kubernetes("patch", "pods", status=409, times=2)
    kwok.fail_kubernetes("create", "pods/eviction", status=429)
    rest.patch(f"{path}/status", {})
    status, body = rest.send("PATCH", path, {"metadata": {"labels": {"x": "1"}}}, MERGE)
    assert (status, body["reason"]) == (409, "Conflict")
    assert "x" not in rest("GET", path)["metadata"]["labels"]
    assert [(rule["kind"], rule["struck"]) for rule in kwok.rules()] == [("kubernetes", 1), ("kubernetes", 0)]
    assert [rest.status("PATCH", path, {}, MERGE) for _ in range(2)] == [409, 200]
    assert [rest.status("POST", f"{path}/eviction", eviction("p")) for _ in range(2)] == [429, 201]
    assert kwok.rules() == []


def test_the_sync_is_not_struck_and_the_rule_is_lifted_like_others(kwok):
    rest = Rest(kwok)
    for lift in (
        lambda: kwok.lift(kwok.rules()[0]["id"]),
        lambda: kwok.fail_kubernetes("*", "*", times=0),
        kwok.clear_rules,
    ):
        kwok.fail_kubernetes("*", "nodes", times=None)
        boto3.client("ec2", "us-east-1").run_instances(ImageId="ami-12c6146b", MinCount=1, MaxCount=1)
        count = len(kwok.nodes())
        assert (rest.status("GET", "/api/v1/nodes"), kwok.rules()[0]["struck"]) == (500, 1)
        lift()
        assert len(rest("GET", "/api/v1/nodes")["items"]) == count
    assert count == 3


def test_a_watch_expires_whether_it_is_open_or_new(kwok):
    from kubernetes import client

    def watch():
        return client.CoreV1Api(kwok.api_client()).list_node(
            watch=True, timeout_seconds=4, _preload_content=False
        )

    already_open = watch()
    kwok.fail_kubernetes("watch", "nodes", status=410, times=2)
    for response in (already_open, watch()):
        event = json.loads(response.data)
        assert (response.status, event["type"], event["object"]["code"]) == (200, "ERROR", 410)
    assert kwok.rules() == []


def test_it_is_stored_with_its_strikes_and_stays_in_its_sandbox(tmp_path):
    with mock_kwok(state=tmp_path / "state") as kwok:
        kwok.fail_kubernetes("list", "nodes", times=2)
        with kwok.sandbox() as sandbox:
            assert Rest(sandbox).status("GET", "/api/v1/nodes") == 200
        assert Rest(kwok).status("GET", "/api/v1/nodes") == 500
        before = kwok.rules()
    with mock_kwok(state=tmp_path / "state") as kwok:
        assert kwok.rules() == before
        assert [Rest(kwok).status("GET", "/api/v1/nodes") for _ in range(2)] == [500, 200]


def test_bad_arguments_are_refused(kwok):
    for cause, *arguments in (
        ("no verb matches 'post'", "post", "nodes"),
        ("no resource matches 'node'.*nodes", "get", "Node"),
        ("no resource matches 'pods/evict'", "create", "pods/evict"),
        ("without its group", "get", "nodepools.karpenter.sh"),
        ("not 404", "get", "nodes", 404),
        ("410 for watch", "get", "nodes", 410),
    ):
        with pytest.raises(ScenarioError, match=cause):
            kwok.fail_kubernetes(*arguments)
    assert kwok.rules() == []


def test_a_real_cluster_refuses_it():
    with (
        contextlib.closing(EmbeddedCluster()) as other,
        mock_kwok(kubeconfig=other.kubeconfig_path()) as kwok,
    ):
        with pytest.raises(ScenarioError, match="only on the embedded API"):
            kwok.fail_kubernetes("get", "nodes")
        assert kwok.rules() == []


@pytest.mark.parametrize("name", ["eviction", "evictions"])
def test_a_subresource_alone_is_refused(kwok, name):
    with pytest.raises(ScenarioError, match="did you mean 'pods/eviction'"):
        kwok.fail_kubernetes("create", name, status=429)
