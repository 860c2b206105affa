"""A server that restarts from its stored state, under a Karpenter that keeps running."""

import pytest

from moto_kwok.local.plane import borrowed_plane
from tests.e2e.karpenter import CAPACITY_TYPE, INSTANCE_TYPE, Karpenter, find_karpenter
from tests.e2e.kube import holds
from tests.e2e.stack import Stack
from tests.support.aws import LIVE, instance_id_of, tags_of
from tests.support.control_plane import require_local_plane

UNREACHABLE = "connection refused|connection reset|EOF"


def uids(resources):
    return sorted(resource["metadata"]["uid"] for resource in resources)


@pytest.mark.parametrize(("store", "abruptly"), [("--state", True), ("--backup-namespace", False)])
def test_a_restart_replaces_no_node(tmp_path, store, abruptly):
    find_karpenter()  # skip before the stack starts
    require_local_plane()
    flags = (store, tmp_path / "state.db" if store == "--state" else "moto-kwok")
    with borrowed_plane("1.34") as plane, Stack(tmp_path, flags, plane) as stack:
        kube, karpenter = stack.kube, Karpenter(stack)
        karpenter.add_class("default")
        for market in ("spot", "on-demand"):
            karpenter.add_pool(market, {CAPACITY_TYPE: [market], INSTANCE_TYPE: ["m5.large"]})
            karpenter.deploy(market, 3)
        spot, _ = (karpenter.settled_nodes(market, 3) for market in ("spot", "on-demand"))
        stack.wait(lambda: all("Name" in tags_of(i) for i in stack.aws.instances(LIVE)), "Karpenter's tags")
        before = {kind: uids(kube.list(kind)) for kind in ("Node", "NodeClaim", "Pod")}
        instance_ids = stack.aws.live_ids()

        stack.stop_server(abruptly)
        stack.start_server(*flags)

        def called(action):
            return stack.server.get("calls", action=action)

        # Garbage collection and the class's refresh, whose answers decide what is missing or has drifted.
        refreshes = ("DescribeInstances", "DescribeImages", "DescribeSubnets", "DescribeSecurityGroups")
        stack.wait(lambda: all(map(called, refreshes)), "Karpenter to look again", 300, pause=2)
        kube.scale("on-demand", 4)
        karpenter.settled_nodes("on-demand", 4)

        for kind, earlier in before.items():
            assert set(earlier) < set(uids(kube.list(kind))), kind
        assert set(instance_ids) < set(stack.aws.live_ids())
        assert not any(holds(claim, "Drifted") for claim in kube.list("NodeClaim"))
        assert called("TerminateInstances") == []

        stack.server.step("interrupt", instance_id=instance_id_of(spot[0]))  # the queue's rules are back too
        stack.wait(lambda: called("TerminateInstances"), "Karpenter to act on the warning", 110)
        assert karpenter.errors(UNREACHABLE) == []
