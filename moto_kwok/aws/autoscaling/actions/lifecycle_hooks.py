"""Define lifecycle hooks and answer their actions."""

from __future__ import annotations

from moto_kwok.aws.autoscaling import hooks, transitions
from moto_kwok.aws.autoscaling.faults import check_one_of, fault, invalid
from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.autoscaling.member import Document, Member
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.launch_data import Data


def put_lifecycle_hook(scope: Scope, params: Data) -> None:
    group, name = scope[Groups].to_change(params["AutoScalingGroupName"]), params["LifecycleHookName"]
    if name not in group.hooks and len(group.hooks) >= hooks.MAX_HOOKS:
        raise fault(
            "LimitExceeded", f"An Auto Scaling group can have at most {hooks.MAX_HOOKS} lifecycle hooks."
        )
    hooks.put(group, hooks.checked(group.hooks.get(name, {}), params))


def describe_lifecycle_hooks(scope: Scope, params: Data) -> Document:
    """An unknown group is no error: kops asks before it creates one."""
    if (group := scope[Groups].by_name.get(params["AutoScalingGroupName"])) is None:
        return {"LifecycleHooks": []}
    names = params.get("LifecycleHookNames") or group.hooks
    described = [
        hook | {"AutoScalingGroupName": group.name} for name, hook in group.hooks.items() if name in names
    ]
    return {"LifecycleHooks": described}


def delete_lifecycle_hook(scope: Scope, params: Data) -> None:
    """Its open actions end first: launches are abandoned, and terminations continue."""
    group, name = scope[Groups].to_change(params["AutoScalingGroupName"]), params["LifecycleHookName"]
    if group.hooks.pop(name, None) is None:
        raise invalid(f"No Lifecycle Hook found with name {name} for group {group.name}")
    for member in group.members.values():
        if name in member.actions:
            transitions.complete_action(
                group, member, name, hooks.CONTINUE if member.is_leaving else hooks.ABANDON
            )


def complete_lifecycle_action(scope: Scope, params: Data) -> None:
    result = params["LifecycleActionResult"]
    check_one_of("LifecycleActionResult", result, (hooks.CONTINUE, hooks.ABANDON))
    transitions.complete_action(*_waiting(scope, params), params["LifecycleHookName"], result)


def record_lifecycle_action_heartbeat(scope: Scope, params: Data) -> None:
    hooks.extend(*_waiting(scope, params), params["LifecycleHookName"])


def _waiting(scope: Scope, params: Data) -> tuple[Group, Member]:
    group, name = scope[Groups].to_change(params["AutoScalingGroupName"]), params["LifecycleHookName"]
    instance_id, token = params.get("InstanceId"), params.get("LifecycleActionToken")
    if not instance_id and not token:
        raise invalid("Either InstanceId or LifecycleActionToken must be specified.")
    for member in [group.members.get(instance_id)] if instance_id else group.members.values():
        if member and name in member.actions and token in (None, member.actions[name].token):
            return group, member
    named = f"token {token}" if token else f"instance ID {instance_id}"
    raise invalid(f"No active Lifecycle Action found with {named}")


ACTIONS = (
    put_lifecycle_hook,
    describe_lifecycle_hooks,
    delete_lifecycle_hook,
    complete_lifecycle_action,
    record_lifecycle_action_heartbeat,
)
