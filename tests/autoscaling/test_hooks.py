import datetime as dt

import pytest

from tests.autoscaling.support import ROLE, Group, code_of, listen


def test_a_launch_waits_for_every_hook_and_announces_each_step(aws):
    events, group = listen(aws), Group.create(aws)
    group.hook("LAUNCHING", "first", NotificationMetadata="note")
    group.hook("LAUNCHING", "second")
    group.resize(1)
    first, _ = events()
    assert first["detail-type"] == "EC2 Instance-launch Lifecycle Action"
    assert first["detail"]["NotificationMetadata"] == "note"
    assert group.activities()[0]["StatusCode"] == "MidLifecycleAction"
    group.complete(name="first", LifecycleActionToken=first["detail"]["LifecycleActionToken"])
    assert group.states() == ["Pending:Wait"]
    group.complete(name="second", InstanceId=group.ids()[0])
    assert group.states() == ["InService"]
    assert [event["detail-type"] for event in events()] == ["EC2 Instance Launch Successful"]
    assert code_of(group.complete, name="second", InstanceId=group.ids()[0]) == "ValidationError"


@pytest.mark.parametrize(("result", "survives"), [("CONTINUE", True), ("ABANDON", False)])
def test_a_time_out_takes_the_default_result(aws, kwok, result, survives):
    group = Group.create(aws)
    group.hook("LAUNCHING", HeartbeatTimeout=60, DefaultResult=result)
    group.resize(1)
    (first,) = group.ids()
    kwok.advance(61)
    assert (first in group.ids()) is survives
    assert group.states() == ["InService" if survives else "Pending:Wait"]


def test_heartbeats_hold_a_termination_but_not_past_the_global_timeout(aws, kwok):
    group = Group.create(aws, 1)
    group.hook("TERMINATING", HeartbeatTimeout=30)
    (leaving,) = group.ids()
    group.resize(0)
    deadline = kwok.now() + dt.timedelta(seconds=100 * 30)
    while (deadline - kwok.now()).total_seconds() > 25:
        kwok.advance(20)
        group.record_lifecycle_action_heartbeat(LifecycleHookName="hook", InstanceId=leaving)
    assert (group.states(), len(kwok.nodes())) == (["Terminating:Wait"], 1)
    kwok.advance(25)
    assert (group.ids(), kwok.nodes()) == ([], [])


def test_a_hook_notifies_its_queue_even_of_an_instance_that_is_gone(aws):
    aws.sqs.create_queue(QueueName="hooks")
    group = Group.create(aws, 1)
    group.hook("TERMINATING", NotificationTargetARN="arn:aws:sqs:us-east-1:123456789012:hooks", RoleARN=ROLE)
    (gone,) = group.ids()
    aws.ec2.terminate_instances(InstanceIds=[gone])
    test, action = aws.drain_events("hooks")
    assert (test["Event"], action["EC2InstanceId"]) == ("autoscaling:TEST_NOTIFICATION", gone)
    assert group.states() == ["Terminating:Wait", "InService"]
    group.delete_lifecycle_hook(LifecycleHookName="hook")
    assert group.states() == ["InService"]


@pytest.mark.parametrize(
    "settings",
    [
        {"HeartbeatTimeout": 5},
        {"DefaultResult": "MAYBE"},
        {"NotificationTargetARN": "arn:aws:sqs:us-east-1:123456789012:q"},
    ],
)
def test_bad_hooks_are_refused(aws, settings):
    group = Group.create(aws)
    assert code_of(group.hook, "LAUNCHING", **settings) == "ValidationError"
    assert group.describe_lifecycle_hooks()["LifecycleHooks"] == []


def test_a_group_that_does_not_exist_yet_has_no_hooks(aws):
    assert Group(aws, "absent").describe_lifecycle_hooks()["LifecycleHooks"] == []


def test_launches_slow_down_while_a_hook_keeps_timing_out(aws, kwok):
    def launches():
        return sum(activity["Description"].startswith("Launching") for activity in group.activities())

    group = Group.create(aws)
    group.hook("LAUNCHING", HeartbeatTimeout=60)
    group.resize(1)
    kwok.advance(5 * 60 + 1)
    assert (launches(), group.states()) == (6, ["Pending:Wait"])
    kwok.advance(20 * 3600)
    assert 10 < launches() < 20
    assert group.states() == []
    (hook,) = group.describe_lifecycle_hooks()["LifecycleHooks"]
    group.delete_lifecycle_hook(LifecycleHookName=hook["LifecycleHookName"])
    assert group.states() == ["InService"]
