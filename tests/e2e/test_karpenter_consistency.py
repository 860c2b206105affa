"""Karpenter when EC2 does not yet know what it has just made."""

from tests.e2e.karpenter import Karpenter, find_karpenter, one_per_node
from tests.e2e.kube import holds
from tests.e2e.stack import Stack
from tests.support.aws import instance_id_of

NOT_FOUND = "InvalidInstanceID.NotFound"


def test_karpenter_leaks_no_instance(tmp_path):
    def errors(action):
        return {call["error"] for call in stack.server.get("calls", action=action)}

    def alive():
        """By the events, since a listing would leave out a new instance."""
        events = stack.server.get("events", detail_type="*State-change*")
        states = {event["detail"]["instance-id"]: event["detail"]["state"] for event in events}
        return {instance_id for instance_id, state in states.items() if state != "terminated"}

    find_karpenter()  # skip before the stack starts
    with Stack(tmp_path, ["--consistency-delay", "20"]) as stack:
        karpenter = Karpenter(stack)
        karpenter.add_class("default")
        karpenter.add_pool("new")
        karpenter.deploy("new", 2, **one_per_node("new"))
        kept = set(map(instance_id_of, karpenter.settled_nodes("new", 2)))
        assert alive() == kept
        assert "InvalidLaunchTemplateName.NotFoundException" in errors("CreateFleet")

        # A NodeClaim that is deleted while its instance is invisible goes without terminating it.
        karpenter.add_pool("brief")
        karpenter.deploy("brief")
        (claim,) = stack.wait(
            lambda: [c for c in karpenter.claims("brief") if holds(c, "Launched")], "a launch"
        )
        stack.kube.delete("Deployment", "brief")
        stack.kube.delete("NodePool", "brief")
        stack.kube.delete("NodeClaim", claim["metadata"]["name"])
        stack.wait(lambda: not karpenter.claims("brief"), "the NodeClaim to go")
        assert NOT_FOUND in errors("DescribeInstances")
        assert claim["status"]["providerID"].rpartition("/")[2] in alive()

        stack.wait(lambda: alive() == kept, "Karpenter to collect the instance", seconds=400, pause=2)
        stack.wait(lambda: set(map(instance_id_of, stack.kube.list("Node"))) == kept, "its Node to go")
