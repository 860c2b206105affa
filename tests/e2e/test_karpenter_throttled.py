"""Karpenter under AWS's rate limits, with Nodes that take their time to register."""

import contextlib
import datetime as dt
import threading

from tests.e2e.karpenter import INSTANCE_TYPE, Karpenter, find_karpenter
from tests.e2e.stack import Stack
from tests.support.aws import error_of, instance_id_of

NODES = 30  # for more, see "On an overloaded machine" in docs/karpenter.md
THROTTLED = "RequestLimitExceeded"


@contextlib.contextmanager
def busy_neighbour(aws):
    """Keeps CreateFleet's bucket empty, which Karpenter's batches alone never would. Yields its errors."""
    template, codes, done = aws.template(), [], threading.Event()

    def call_without_end():
        while not done.wait(0.01):
            codes.append(error_of(aws.fleet, template=template, DryRun=True)["Code"])

    thread = threading.Thread(target=call_without_end)
    thread.start()
    try:
        yield codes
    finally:
        done.set()
        thread.join()


def test_karpenter_converges_without_launching_twice(tmp_path):
    find_karpenter()  # skip before the stack starts
    with Stack(tmp_path, ["--rate-limits", "aws", "--registration-delay", "30"]) as stack:
        karpenter = Karpenter(stack)
        karpenter.add_class("default")
        karpenter.add_pool("slow", {INSTANCE_TYPE: ["m5.large"]})

        with busy_neighbour(stack.aws) as codes:
            stack.wait(lambda: THROTTLED in codes, "the bucket to empty")
            karpenter.deploy("slow", NODES)
            stack.wait(lambda: any(THROTTLED in e for e in karpenter.errors()), "Karpenter to be throttled")
        nodes = karpenter.settled_nodes("slow", NODES, seconds=400)

        launched = {instance["InstanceId"]: instance["LaunchTime"] for instance in stack.aws.instances()}
        assert len(nodes) == NODES
        assert launched.keys() == set(map(instance_id_of, nodes))
        for node in nodes:
            registered = dt.datetime.strptime(node["metadata"]["creationTimestamp"], "%Y-%m-%dT%H:%M:%S%z")
            assert (registered - launched[instance_id_of(node)]).total_seconds() >= 29  # in whole seconds
        assert karpenter.errors(THROTTLED, "waiting on cluster sync") == []  # it waits for those launches
