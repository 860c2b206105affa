"""A stack's group. moto's own update would delete it, instances and all, before checking the new one."""

from __future__ import annotations

from typing import Any

from moto.autoscaling.models import autoscaling_backends
from moto.core.utils import get_service_model

from moto_kwok.aws.autoscaling import hooks
from moto_kwok.aws.autoscaling.actions import groups, lifecycle_hooks, tags, traffic
from moto_kwok.aws.autoscaling.backend import LiveGroup
from moto_kwok.aws.autoscaling.faults import invalid
from moto_kwok.aws.autoscaling.group import Groups
from moto_kwok.aws.autoscaling.member import Document
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.launch_data import Data, is_true

_HOOKS = "LifecycleHookSpecificationList"


def create(
    resource_name: str, cloudformation_json: Data, account_id: str, region_name: str, **_: object
) -> LiveGroup:
    backend: Any = autoscaling_backends[account_id][region_name]
    request = _request(resource_name, cloudformation_json["Properties"])
    with backend.transaction():
        groups.create_auto_scaling_group(backend.scope, request)
    return _resource(backend, request)


def update(
    original_resource: Any,
    new_resource_name: str,
    cloudformation_json: Data,
    account_id: str,
    region_name: str,
) -> LiveGroup:
    backend: Any = autoscaling_backends[account_id][region_name]
    name, properties = original_resource.name, cloudformation_json["Properties"]
    if properties.get("AutoScalingGroupName", name) != name:
        replacement = create(new_resource_name, cloudformation_json, account_id, region_name)
        backend.delete_auto_scaling_group(name)
        return replacement
    request = _request(name, properties)
    with backend.transaction():
        _update_in_place(backend.scope, vars(original_resource).get("stack_request", {}), request)
    return _resource(backend, request)


def _update_in_place(scope: Scope, before: Data, request: Data) -> None:
    """Tags, hooks and load balancers that the stack never named are left alone."""
    group = scope[Groups].to_change(request["AutoScalingGroupName"])
    named = {"AutoScalingGroupName": group.name}
    tags.check(group, request.get("Tags", ()))
    new_hooks = [hooks.checked({}, hook) for hook in request.get(_HOOKS, ())]
    attached = traffic.checked(scope, request)
    groups.update_auto_scaling_group(scope, request)

    for tag in before.get("Tags", ()):
        group.tags.pop(tag["Key"], None)
        group.propagated.discard(tag["Key"])
    tags.put(group, request.get("Tags", ()))
    kept = {hook["LifecycleHookName"] for hook in new_hooks}
    for name in {hook["LifecycleHookName"] for hook in before.get(_HOOKS, ())} & group.hooks.keys() - kept:
        lifecycle_hooks.delete_lifecycle_hook(scope, named | {"LifecycleHookName": name})
    for hook in new_hooks:
        hooks.put(group, hook)
    dropped = {
        key: [name for name in before.get(key, ()) if name not in names and name in group.config[key]]
        for key, names in attached.items()
    }
    traffic.detach_traffic_sources(scope, named | dropped)
    traffic.attach_traffic_sources(scope, named | attached)


def _resource(backend: Any, request: Data) -> LiveGroup:
    resource = LiveGroup(backend, request["AutoScalingGroupName"])
    vars(resource)["stack_request"] = request
    return resource


def _request(name: str, properties: Data) -> Document:
    differing = {
        "AutoScalingGroupName": name,
        "DefaultCooldown": properties.get("Cooldown"),
        "VPCZoneIdentifier": ",".join(properties.get("VPCZoneIdentifier") or ()) or None,
    }
    shape = get_service_model("autoscaling").operation_model("CreateAutoScalingGroup").input_shape
    request: Document = _typed({**properties, **differing}, shape)
    return request


def _typed(value: Any, shape: Any) -> Any:
    """A template may spell numbers and booleans as text, and text as numbers."""
    try:
        match shape.type_name:
            case "structure":
                members = {name: item for name, item in value.items() if item is not None}
                return {
                    n: _typed(item, shape.members[n]) for n, item in members.items() if n in shape.members
                }
            case "list":
                return [_typed(item, shape.member) for item in value]
            case "boolean":
                return is_true(value)
            case "integer" | "long":
                return int(value)
            case "double":
                return float(value)
            case _:
                return str(value)
    except (AttributeError, TypeError, ValueError):
        raise invalid(f"{value!r} is not a valid {shape.name}.") from None
