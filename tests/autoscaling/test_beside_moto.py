import json

from moto import mock_aws
from moto.autoscaling.models import autoscaling_backends

from moto_kwok import mock_kwok
from tests.autoscaling.support import ROLE, ZONES, Group, NodeGroup, group_tags, mixed
from tests.support.aws import Account


def test_groups_are_adopted_and_handed_back(boto_session):
    aws = Account(boto_session)
    with mock_aws():
        plain = Group.create(aws, 1, Tags=group_tags({"team": "ml"}))
        policy = Group.create(
            aws, MixedInstancesPolicy=mixed(aws.template(), "c5.large", OnDemandBaseCapacity=1)
        )
        plain.hook("LAUNCHING")
        before = plain.described()
        with mock_kwok() as kwok:
            assert len(kwok.nodes()) == 1
            plain.resize(2)
            policy.resize(1)
            assert (plain.states(), policy.each("InstanceType")) == (
                ["InService", "Pending:Wait"],
                ["c5.large"],
            )
            newcomer, ids = Group.create(aws, 1), plain.ids()
        after = plain.described()
        assert [after[key] for key in ("AutoScalingGroupARN", "Tags")] == [
            before["AutoScalingGroupARN"],
            before["Tags"],
        ]
        assert (plain.ids(), len(plain.describe_lifecycle_hooks()["LifecycleHooks"])) == (ids, 1)
        newcomer.resize(3)
        assert len(newcomer.ids()) == 3


def test_a_node_group_is_adopted_once(boto_session):
    aws = Account(boto_session)
    with mock_aws():
        aws.eks.create_cluster(name="demo", roleArn=ROLE, resourcesVpcConfig={})
        NodeGroup.create(aws, {"node_role_arn": ROLE, "subnet_ids": [aws.subnet()]}, 2)
        for _ in range(2):
            with mock_kwok() as kwok:
                labels = [node["metadata"]["labels"] for node in kwok.nodes()]
                assert [each["eks.amazonaws.com/nodegroup"] for each in labels] == ["workers"] * 2


def test_a_stack_creates_and_deletes_a_group(aws, kwok):
    properties = {
        "MinSize": "2",
        "MaxSize": "2",
        "AvailabilityZones": ZONES,
        "LaunchTemplate": aws.template(),
    }
    resource = {"Type": "AWS::AutoScaling::AutoScalingGroup", "Properties": properties}
    aws.cloudformation.create_stack(
        StackName="nodes", TemplateBody=json.dumps({"Resources": {"Group": resource}})
    )
    assert len(kwok.nodes()) == 2
    aws.cloudformation.delete_stack(StackName="nodes")
    assert kwok.nodes() == aws.autoscaling.describe_auto_scaling_groups()["AutoScalingGroups"] == []


def test_the_backend_still_answers_direct_callers(aws):
    group = Group.create(aws, 2)
    backend = autoscaling_backends["123456789012"]["us-east-1"]
    activity = backend.terminate_instance(group.ids()[0], True)
    (model,) = backend.describe_auto_scaling_groups([group.name])
    assert (activity.auto_scaling_group_name, model.desired_capacity) == (group.name, 1)
    assert [state.instance_id for state in model.instance_states] == group.ids()
