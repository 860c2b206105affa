"""Actions on single members."""

from __future__ import annotations

from collections.abc import Callable, Collection

from moto.ec2.models import EC2Backend

from moto_kwok.aws.autoscaling import activities, refresh, scale_out, sources, transitions
from moto_kwok.aws.autoscaling.faults import check_one_of, fault, invalid
from moto_kwok.aws.autoscaling.group import NAME_TAG, Group, Groups
from moto_kwok.aws.autoscaling.member import IN_SERVICE, STANDBY, Document, Member
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.index import InstanceIndex
from moto_kwok.aws.ec2.instance import Instance
from moto_kwok.aws.ec2.launch_data import Data


def terminate_instance_in_auto_scaling_group(scope: Scope, params: Data) -> Document:
    if in_bulk := bool(params.get("InstanceIds")):
        if params.get("InstanceId") or not params.get("AutoScalingGroupName"):
            raise invalid("InstanceIds needs AutoScalingGroupName, and cannot be used with InstanceId.")
        group, members = _named(scope, params)
    else:
        group, member = _managed(scope, params.get("InstanceId"))
        members = [member]
    for member in members:
        if member.is_warm:
            raise invalid(
                f"The instance {member.id} is in a warm pool, and cannot be terminated by this action."
            )
        if member.is_leaving:
            raise fault("ScalingActivityInProgress", f"The instance {member.id} is already being terminated.")
    begun = _take_out(group, members, params, "taken out of service", transitions.retire)
    return {"Activities": begun} if in_bulk else {"Activity": begun[0]}


def detach_instances(scope: Scope, params: Data) -> Document:
    group, members = _named(scope, params, (IN_SERVICE, STANDBY))
    return {"Activities": _take_out(group, members, params, "detached", transitions.detach)}


def enter_standby(scope: Scope, params: Data) -> Document:
    group, members = _named(scope, params, (IN_SERVICE,))
    return {"Activities": _take_out(group, members, params, "moved to standby", transitions.enter_standby)}


def exit_standby(scope: Scope, params: Data) -> Document:
    group, members = _named(scope, params, (STANDBY,))
    change = _grow(group, sum(member.units for member in members))
    causes = (
        f"instance {member.id} was moved out of standby in response to a user request{change}"
        for member in members
    )
    begun = [
        transitions.exit_standby(group, member, activities.at_this_time(group, cause))
        for member, cause in zip(members, causes, strict=True)
    ]
    return {"Activities": begun}


def attach_instances(scope: Scope, params: Data) -> None:
    group = scope[Groups].to_change(params["AutoScalingGroupName"])
    launched_from = next(iter(sources.current_sources(group)), {})
    members = [
        scale_out.new_member(group, _attachable(group, instance_id), launched_from)
        for instance_id in dict.fromkeys(params.get("InstanceIds", ()))
    ]
    change = _grow(group, sum(member.units for member in members))
    cause = activities.at_this_time(group, f"an instance was added in response to a user request{change}")
    for member in members:
        scope[EC2Backend].create_tags([member.id], {NAME_TAG: group.name})
        group.add(member)
        activities.begin(group, member, "Attaching an existing EC2 instance", cause)
        group.notice(member)


def set_instance_health(scope: Scope, params: Data) -> None:
    check_one_of("HealthStatus", params["HealthStatus"], ("Healthy", "Unhealthy"))
    group, member = _managed(scope, params["InstanceId"])
    if member.is_leaving:
        raise invalid(f"The instance {member.id} is terminating, so its health cannot be set.")
    member.healthy = params["HealthStatus"] == "Healthy"
    if not params.get("ShouldRespectGracePeriod", True):
        member.grace_ends = 0.0
    group.notice(member)


def set_instance_protection(scope: Scope, params: Data) -> None:
    group, members = _named(scope, params)
    for member in members:
        if member.is_leaving or member.is_warm:
            raise invalid(f"The instance {member.id} is not in InService or EnteringStandby or Standby.")
    for member in members:
        member.protected = bool(params["ProtectedFromScaleIn"])
        if member.state == IN_SERVICE:
            transitions.set_lifetime(group, member)  # protection may have kept it past its lifetime
        refresh.honour_protection(group, member)
        group.touch(member)
    group.review()


def _take_out(
    group: Group,
    members: list[Member],
    params: Data,
    how: str,
    leave: Callable[[Group, Member, str], Document],
) -> list[Document]:
    change = ""
    if params.get("ShouldDecrementDesiredCapacity"):
        least, desired = (
            group.config["MinSize"],
            max(0, group.desired - sum(member.units for member in members)),
        )
        if desired < least or not group.desired:
            raise invalid(
                f"Currently, desiredSize is {group.desired} and minSize is {least}. Removing an instance "
                "without replacement will violate group's min size constraint. Either set "
                "shouldDecrementDesiredCapacity flag to false or lower group's min size."
            )
        change = f", shrinking the capacity from {group.desired} to {desired}"
        group.config["DesiredCapacity"] = desired
    group.review()
    cause = f"was {how} in response to a user request{change}"
    return [leave(group, m, activities.at_this_time(group, f"instance {m.id} {cause}")) for m in members]


def _grow(group: Group, units: int) -> str:
    before, most = group.desired, group.config["MaxSize"]
    if before + units > most:
        raise invalid(
            f"AutoScalingGroup {group.name} has min-size={group.config['MinSize']}, max-size={most}, and "
            f"desired-size={before}. To add {units}, please update the AutoScalingGroup sizes appropriately."
        )
    group.config["DesiredCapacity"] += units
    return f", increasing the capacity from {before} to {group.desired}"


def _attachable(group: Group, instance_id: str) -> Instance:
    if (instance := group.scope[InstanceIndex].by_id.get(instance_id)) is None:
        raise invalid(f"Invalid Instance ID(s): [{instance_id}] specified")
    if other := group.scope[Groups].of_instance.get(instance_id):
        raise invalid(f"The instance {instance_id} is already part of AutoScalingGroup {other.name}.")
    if instance.state != "running":
        raise invalid(
            f"Instance {instance_id} is not in correct state. Instance(s) must be in 'running' state."
        )
    if instance.sim.pool.zone not in group.config["AvailabilityZones"]:
        raise invalid(
            f"The instance {instance_id} is not in an Availability Zone of AutoScalingGroup {group.name}."
        )
    return instance


def _managed(scope: Scope, instance_id: str | None) -> tuple[Group, Member]:
    if instance_id not in scope[Groups].of_instance:
        raise invalid(f"Instance Id not found - No managed instance found for instance ID: {instance_id}")
    group = scope[Groups].of_instance[instance_id]
    return group, group.members[instance_id]


def _named(scope: Scope, params: Data, states: Collection[str] = ()) -> tuple[Group, list[Member]]:
    group, members = scope[Groups].to_change(params["AutoScalingGroupName"]), []
    for instance_id in dict.fromkeys(params.get("InstanceIds", ())):
        if (member := group.members.get(instance_id)) is None:
            raise invalid(f"The instance {instance_id} is not part of Auto Scaling group {group.name}.")
        if states and member.state not in states:
            raise invalid(f"The instance {instance_id} is not in {' or '.join(states)}.")
        members.append(member)
    return group, members


ACTIONS = (
    terminate_instance_in_auto_scaling_group,
    detach_instances,
    enter_standby,
    exit_standby,
    attach_instances,
    set_instance_health,
    set_instance_protection,
)
