"""A drain handler must let an instance go only once its pods have left."""

import json

import boto3
import pytest
from kubernetes import client

from examples.drain_handler import handler


@pytest.fixture
def event(kwok, scaling, add_group, add_pod):
    """The event of a scale-in, which waits at a hook while a pod runs on its Node."""
    add_group("demo", 1)
    add_pod("web", kwok.nodes()[0])
    scaling.put_lifecycle_hook(
        AutoScalingGroupName="demo",
        LifecycleHookName="drain",
        LifecycleTransition="autoscaling:EC2_INSTANCE_TERMINATING",
    )
    sqs, events = (
        boto3.client("sqs", region_name="us-east-1"),
        boto3.client("events", region_name="us-east-1"),
    )
    queue = sqs.create_queue(QueueName="drain")["QueueUrl"]
    events.put_rule(Name="drain", EventPattern='{"detail-type": ["EC2 Instance-terminate Lifecycle Action"]}')
    events.put_targets(Rule="drain", Targets=[{"Id": "1", "Arn": "arn:aws:sqs:us-east-1:123456789012:drain"}])
    scaling.set_desired_capacity(AutoScalingGroupName="demo", DesiredCapacity=0)
    return json.loads(sqs.receive_message(QueueUrl=queue)["Messages"][0]["Body"])


def test_the_instance_goes_after_its_pod(kwok, event):
    started = kwok.now()

    handler(event)

    assert kwok.nodes() == []
    assert (kwok.now() - started).total_seconds() >= 30  # the pod's grace period


def test_a_disruption_budget_keeps_the_instance(kwok, event):
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    client.PolicyV1Api().create_namespaced_pod_disruption_budget(
        "default", {"metadata": {"name": "web"}, "spec": budget}
    )

    with pytest.raises(TimeoutError):
        handler(event)

    (node,) = kwok.nodes()
    assert node["spec"]["unschedulable"]
    assert client.CoreV1Api().read_namespaced_pod("web", "default").status.phase == "Running"
