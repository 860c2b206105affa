"""Define lifecycle hooks and answer their actions."""

from __future__ import annotations

from moto_kwok.aws.autoscaling import hooks, shapes, transitions
from moto_kwok.aws.autoscaling.actions import Result
from moto_kwok.aws.autoscaling.faults import check_one_of, fault, invalid
from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.autoscaling.member import Member
from moto_kwok.aws.core.scope import Scope


def put_lifecycle_hook(scope: Scope, params: shapes.PutLifecycleHookTypeTypeDef) -> None:
    group, name = scope[Groups].to_change(params["AutoScalingGroupName"]), params["LifecycleHookName"]
    if name not in group.hooks and len(group.hooks) >= hooks.MAX_HOOKS:
        raise fault(
            "LimitExceeded", f"An Auto Scaling group can have at most {hooks.MAX_HOOKS} lifecycle hooks."
        )
    hooks.put(group, hooks.checked(group.hooks.get(name, {}), params))
    group.review()


def describe_lifecycle_hooks(scope: Scope, params: shapes.DescribeLifecycleHooksTypeTypeDef) -> Result:
    """List a group's hooks. An unknown group is no error: kops asks before it creates one."""
    group = scope[Groups].by_name.get(params["AutoScalingGroupName"])
    return {"LifecycleHooks": hooks.described(group, params.get("LifecycleHookNames")) if group else []}


def delete_lifecycle_hook(scope: Scope, params: shapes.DeleteLifecycleHookTypeTypeDef) -> None:
    """Delete a hook and end its open actions: launches are abandoned, and terminations continue."""
    group, name = scope[Groups].to_change(params["AutoScalingGroupName"]), params["LifecycleHookName"]
    if group.hooks.pop(name, None) is None:
        raise invalid(f"No Lifecycle Hook found with name {name} for group {group.name}")
    for member in group.members.values():
        if name in member.actions:
            result = hooks.CONTINUE if member.is_leaving else hooks.ABANDON
            transitions.complete_action(group, member, name, result)
    group.review()


def complete_lifecycle_action(scope: Scope, params: shapes.CompleteLifecycleActionTypeTypeDef) -> None:
    result = params["LifecycleActionResult"]
    check_one_of("LifecycleActionResult", result, (hooks.CONTINUE, hooks.ABANDON))
    transitions.complete_action(*_waiting(scope, params), params["LifecycleHookName"], result)


def record_lifecycle_action_heartbeat(
    scope: Scope, params: shapes.RecordLifecycleActionHeartbeatTypeTypeDef
) -> None:
    hooks.extend(*_waiting(scope, params), params["LifecycleHookName"])


def _waiting(scope: Scope, params: shapes.RecordLifecycleActionHeartbeatTypeTypeDef) -> tuple[Group, Member]:
    group, name = scope[Groups].to_change(params["AutoScalingGroupName"]), params["LifecycleHookName"]
    instance_id, token = params.get("InstanceId"), params.get("LifecycleActionToken")
    if not instance_id and not token:
        raise invalid("Either InstanceId or LifecycleActionToken must be specified.")
    for member in [group.members.get(instance_id)] if instance_id else group.members.values():
        if member and name in member.actions and token in (None, member.actions[name].token):
            return group, member
    named = f"token {token}" if token else f"instance ID {instance_id}"
    raise invalid(f"No active Lifecycle Action found with {named}")
