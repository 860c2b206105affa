"""Define, list and delete a group's warm pool."""

from __future__ import annotations

from moto_kwok.aws.autoscaling import activities, shapes, transitions, warm_pool
from moto_kwok.aws.autoscaling.actions import Result
from moto_kwok.aws.autoscaling.actions.listings import described_member
from moto_kwok.aws.autoscaling.faults import check_one_of, check_range, invalid
from moto_kwok.aws.autoscaling.group import Groups
from moto_kwok.aws.autoscaling.member import Document
from moto_kwok.aws.core.scope import Scope


def put_warm_pool(scope: Scope, params: shapes.PutWarmPoolTypeTypeDef) -> None:
    group = scope[Groups].to_change(params["AutoScalingGroupName"])
    given = {name: value for name, value in params.items() if name in warm_pool.SETTINGS}
    pool: Document = {"MinSize": 0, "PoolState": "Stopped", **(group.warm_pool or {}), **given}
    if pool.get("Status") == warm_pool.PENDING_DELETE:
        raise invalid(f"The warm pool of AutoScalingGroup {group.name} is being deleted.")
    if pool.get("MaxGroupPreparedCapacity") == -1:
        del pool["MaxGroupPreparedCapacity"]
    check_range("MinSize", pool["MinSize"], 0)
    check_range("MaxGroupPreparedCapacity", pool.get("MaxGroupPreparedCapacity"), 0)
    check_one_of("PoolState", pool["PoolState"], ("Stopped", "Running", "Hibernated"))
    warm_pool.check_fits(group, group.launch_settings)
    group.warm_pool = pool
    group.review()


def describe_warm_pool(scope: Scope, params: shapes.DescribeWarmPoolTypeTypeDef) -> Result:
    group = scope[Groups].get(params["AutoScalingGroupName"])
    warm = [member for member in group.members.values() if member.is_warm]
    return {"WarmPoolConfiguration": group.warm_pool, "Instances": map(described_member, warm)}


def delete_warm_pool(scope: Scope, params: shapes.DeleteWarmPoolTypeTypeDef) -> None:
    group = scope[Groups].to_change(params["AutoScalingGroupName"])
    if group.warm_pool is None:
        raise invalid(f"No warm pool found for AutoScalingGroup {group.name}.")
    group.warm_pool["Status"] = warm_pool.PENDING_DELETE
    if params.get("ForceDelete"):
        cause = activities.timestamped(group, "a user request force deleted the warm pool")
        for member in group.members.values():
            if member.is_warm:
                transitions.retire_at_once(group, member, cause)
