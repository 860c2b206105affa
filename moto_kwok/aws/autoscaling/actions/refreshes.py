"""Start, follow, cancel and roll back instance refreshes."""

from __future__ import annotations

from moto_kwok.aws.autoscaling import configuration, launch_settings, refresh, warm_pool
from moto_kwok.aws.autoscaling.actions import page
from moto_kwok.aws.autoscaling.faults import check_one_of, check_range, fault, invalid
from moto_kwok.aws.autoscaling.group import Group, Groups, Refresh
from moto_kwok.aws.autoscaling.member import Document
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.launch_data import Data

_MAX_WAIT = 172_800


def start_instance_refresh(scope: Scope, params: Data) -> Document:
    group = scope[Groups].to_change(params["AutoScalingGroupName"])
    if params.get("Strategy") == "ReplaceRootVolume":
        raise NotImplementedError("the strategy ReplaceRootVolume")
    check_one_of("Strategy", params.get("Strategy", "Rolling"), ("Rolling",))
    if group.refresh:
        message = (
            "An Instance Refresh is already in progress and blocks the execution of this Instance Refresh."
        )
        raise fault("InstanceRefreshInProgress", message)
    asked = params.get("DesiredConfiguration")
    desired = launch_settings.checked(scope, group.config, asked) if asked else None
    if desired and group.warm_pool:
        warm_pool.check_fits(group, desired)
    preferences = checked_preferences(group, params.get("Preferences", {}))
    if preferences["AutoRollback"] and (obstacle := _obstacle_to_rollback(group, desired)):
        raise invalid(obstacle)
    return {"InstanceRefreshId": refresh.start(group, preferences, desired).id}


def cancel_instance_refresh(scope: Scope, params: Data) -> Document:
    group, running = _running(scope, params)
    refresh.finish(group, running, "Cancelled", "The instance refresh was cancelled by a user request.")
    return {"InstanceRefreshId": running.id}


def rollback_instance_refresh(scope: Scope, params: Data) -> Document:
    group, running = _running(scope, params)
    if (
        obstacle := "It is rolling back already."
        if running.rollback
        else _obstacle_to_rollback(group, running.desired)
    ):
        raise fault("IrreversibleInstanceRefresh", obstacle)
    refresh.roll_back(group, running, "The rollback was started by a user request.")
    return {"InstanceRefreshId": running.id}


def describe_instance_refreshes(scope: Scope, params: Data) -> Document:
    group, wanted = scope[Groups].get(params["AutoScalingGroupName"]), params.get("InstanceRefreshIds")
    matching = [each for each in group.refreshes if each.listed and (not wanted or each.id in wanted)]
    shown, token = page(matching, params, lambda each: each.id)
    return {"InstanceRefreshes": [_described(group, each) for each in shown], "NextToken": token}


def checked_preferences(group: Group, given: Data) -> Document:
    config = group.config
    configuration.check_healthy_percentages(given)
    preferences = {
        "MinHealthyPercentage": 90,
        "MaxHealthyPercentage": 100,
        "InstanceWarmup": config.get("DefaultInstanceWarmup", config["HealthCheckGracePeriod"]),
        "SkipMatching": False,
        "AutoRollback": False,
        "ScaleInProtectedInstances": "Wait",
        "StandbyInstances": "Wait",
        **config.get("InstanceMaintenancePolicy", {}),
        **given,
    }
    check_range("InstanceWarmup", preferences["InstanceWarmup"], 0)
    check_one_of(
        "ScaleInProtectedInstances", preferences["ScaleInProtectedInstances"], ("Refresh", "Ignore", "Wait")
    )
    check_one_of("StandbyInstances", preferences["StandbyInstances"], ("Terminate", "Ignore", "Wait"))
    for name in ("CheckpointDelay", "BakeTime"):
        check_range(name, preferences.get(name), 0, _MAX_WAIT)
    if checkpoints := preferences.get("CheckpointPercentages"):
        if checkpoints != sorted(set(checkpoints)) or checkpoints[0] < 1 or checkpoints[-1] > 100:
            raise invalid("CheckpointPercentages must be unique, in ascending order and from 1 to 100.")
        preferences.setdefault("CheckpointDelay", 3600)
    elif "CheckpointDelay" in preferences:
        raise invalid("CheckpointDelay needs CheckpointPercentages.")
    return preferences


def _obstacle_to_rollback(group: Group, desired: Data | None) -> str | None:
    if desired is None:
        return "An instance refresh without a desired configuration cannot be rolled back."
    template = launch_settings.template_of(group.config)
    if template and not template.get("Version", "").isdecimal():
        return "A group that uses its launch template's $Latest or $Default version cannot be rolled back."
    return None


def _running(scope: Scope, params: Data) -> tuple[Group, Refresh]:
    group = scope[Groups].to_change(params["AutoScalingGroupName"])
    if group.refresh is None or not group.refresh.listed:
        message = f"No in progress or pending Instance Refresh found for Auto Scaling group {group.name}"
        raise fault("ActiveInstanceRefreshNotFound", message)
    return group, group.refresh


def _described(group: Group, each: Refresh) -> Document:
    percentage = each.percentage
    if each.rollback:  # it counts back down to nothing
        percentage = each.rollback["PercentageCompleteOnRollback"] * (100 - percentage) // 100
    return {
        "InstanceRefreshId": each.id,
        "AutoScalingGroupName": group.name,
        "Status": each.status,
        "StatusReason": each.reason,
        "StartTime": each.started,
        "EndTime": each.ended,
        "PercentageComplete": percentage,
        "InstancesToUpdate": each.left,
        "Preferences": each.preferences,
        "DesiredConfiguration": each.desired,
        "RollbackDetails": each.rollback,
        "Strategy": "Rolling",
    }


ACTIONS = (
    start_instance_refresh,
    cancel_instance_refresh,
    rollback_instance_refresh,
    describe_instance_refreshes,
)
