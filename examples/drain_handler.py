"""A Lambda handler that drains a Node before Auto Scaling terminates it. It knows nothing of moto-kwok."""

from time import sleep

import boto3
from kubernetes import client, config


def handler(event, context=None):
    """Answer an "EC2 Instance-terminate Lifecycle Action" event."""
    detail = event["detail"]
    config.load_incluster_config()
    drain(client.CoreV1Api(), detail["EC2InstanceId"])
    boto3.client("autoscaling", region_name=event["region"]).complete_lifecycle_action(
        AutoScalingGroupName=detail["AutoScalingGroupName"],
        LifecycleHookName=detail["LifecycleHookName"],
        InstanceId=detail["EC2InstanceId"],
        LifecycleActionResult="CONTINUE",
    )


def drain(core, instance_id):
    """Cordon the instance's Node, and evict its pods within their disruption budgets."""
    name = node_of(core, instance_id).metadata.name
    core.patch_node(name, {"spec": {"unschedulable": True}})
    wait_until(lambda: not evict_pods(core, name), f"{name} to be empty")


def node_of(core, instance_id):
    nodes = core.list_node().items
    return next((node for node in nodes if node.spec.provider_id.endswith(f"/{instance_id}")), None)


def evict_pods(core, node_name):
    """Ask each pod to leave, except those of DaemonSets. Returns the pods that were asked."""
    pods = [
        pod.metadata
        for pod in core.list_pod_for_all_namespaces(field_selector=f"spec.nodeName={node_name}").items
        if not any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references or ())
    ]
    for pod in pods:
        try:
            core.create_namespaced_pod_eviction(pod.name, pod.namespace, {"metadata": {"name": pod.name}})
        except client.ApiException as error:
            if error.status not in (404, 429):  # it has gone, or its budget says to try later
                raise
    return pods


def wait_until(check, what):
    for _ in range(20):
        if check():
            return
        sleep(10)
    raise TimeoutError(f"waited 200 s for {what}")
