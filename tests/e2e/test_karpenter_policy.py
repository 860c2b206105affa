"""Karpenter as a role that has the policies of its own CloudFormation template."""

import json
import re

import pytest
import yaml

from tests.e2e.karpenter import CAPACITY_TYPE, Karpenter, find_karpenter
from tests.e2e.programs import path_from
from tests.e2e.stack import CLUSTER, Stack
from tests.support.aws import instance_id_of, tags_of

ROLE, ACCOUNT = "karpenter", "123456789012"
SUBSTITUTIONS = {
    "AWS::Partition": "aws",
    "AWS::Region": "us-east-1",
    "AWS::AccountId": ACCOUNT,
    "ClusterName": CLUSTER,
    "KarpenterNodeRole.Arn": f"arn:aws:iam::{ACCOUNT}:role/KarpenterNodeRole-{CLUSTER}",
    "KarpenterInterruptionQueue.Arn": f"arn:aws:sqs:us-east-1:{ACCOUNT}:{CLUSTER}",
}


def put_policies(aws, without=None):
    template = yaml.load(path_from("E2E_KARPENTER_TEMPLATE").read_text(), yaml.BaseLoader)
    for name, resource in template["Resources"].items():
        if resource["Type"] == "AWS::IAM::ManagedPolicy":
            text = resource["Properties"]["PolicyDocument"]
            policy = json.loads(re.sub(r"\$\{(.+?)\}", lambda found: SUBSTITUTIONS[found[1]], text))
            policy["Statement"] = [each for each in policy["Statement"] if each["Sid"] != without]
            aws.iam.put_role_policy(RoleName=ROLE, PolicyName=name, PolicyDocument=json.dumps(policy))


def refusals(stack):
    calls = stack.server.get("calls")
    return [call for call in calls if re.match("Unauthorized|AccessDenied|Unsupported", call["error"] or "")]


@pytest.fixture(scope="module")
def karpenter(tmp_path_factory):
    find_karpenter(), path_from("E2E_KARPENTER_TEMPLATE")  # skip before the stack starts
    with Stack(tmp_path_factory.mktemp("stack"), ["--enforce-iam"]) as stack:
        stack.aws.iam.create_role(RoleName=ROLE, AssumeRolePolicyDocument="{}")
        put_policies(stack.aws)
        running = Karpenter(stack, role=ROLE)
        running.add_class("default")
        yield running


def test_its_published_policy_is_enough(karpenter):
    stack = karpenter.stack
    karpenter.add_pool("spot", {CAPACITY_TYPE: ["spot"]})
    karpenter.deploy("spot")
    (first,) = karpenter.settled_nodes("spot")
    instance_id = instance_id_of(first)
    stack.wait(lambda: "karpenter.sh/nodeclaim" in tags_of(stack.aws.instance(instance_id)), "its tags")
    stack.server.step("interrupt", instance_id=instance_id)
    karpenter.settled_nodes("spot", without=[first])
    karpenter.clear()
    assert (stack.aws.live_ids(), refusals(stack)) == ([], [])


def test_without_the_tagging_statement_it_launches_nothing(karpenter):
    def validation():
        conditions = stack.kube.get("EC2NodeClass", "narrow").get("status", {}).get("conditions", ())
        return [
            c["reason"] for c in conditions if (c["type"], c["status"]) == ("ValidationSucceeded", "False")
        ]

    stack = karpenter.stack
    put_policies(stack.aws, without="AllowScopedResourceCreationTagging")
    karpenter.add_pool("refused")
    karpenter.deploy("refused")
    refused = "UnauthorizedOperation.*assumed-role/karpenter/.* not authorized to perform: ec2:CreateTags on"
    stack.wait(lambda: any(re.search(refused, error) for error in karpenter.errors()), "a refusal")
    assert stack.aws.live_ids() == []

    spec = stack.kube.get("EC2NodeClass", "default")["spec"] | {"tags": {"not": "validated"}}
    head = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "narrow"}}
    stack.kube.create(head | {"spec": spec})
    assert stack.wait(validation, "its dry runs to fail") == ["CreateLaunchTemplateAuthCheckFailed"]

    put_policies(stack.aws)
    karpenter.settled_nodes("refused")
