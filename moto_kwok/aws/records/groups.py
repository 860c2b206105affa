"""Auto Scaling groups, with their launch configurations, members and histories."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

from moto.autoscaling.models import FakeLaunchConfiguration, autoscaling_backends

from moto_kwok.aws.autoscaling.group import (
    GROUP_RECORD,
    HISTORY_RECORD,
    MEMBER_RECORD,
    Group,
    Groups,
    Refresh,
)
from moto_kwok.aws.autoscaling.member import LifecycleAction, Member
from moto_kwok.aws.records import groups_eks
from moto_kwok.aws.records.kind import Fields, Json, Kind, Records, dump_user_data, load_user_data, moment

RECENT_ACTIVITIES = 50
RECENT_REFRESHES = 10

_CONFIGURATION = Fields(
    LaunchConfigurationARN="arn",
    CreatedTime=("created_time", moment),
    ImageId="image_id",
    InstanceType="instance_type",
    KeyName="key_name",
    KernelId="kernel_id",
    RamdiskId="ramdisk_id",
    SecurityGroups="security_groups",
    InstanceMonitoring="instance_monitoring_enabled",
    IamInstanceProfile="iam_instance_profile",
    SpotPrice="spot_price",
    EbsOptimized="ebs_optimized",
    AssociatePublicIpAddress="associate_public_ip_address",
    BlockDeviceMappings="block_device_mapping_dict",
    MetadataOptions="metadata_options",
    ClassicLinkVPCId="classic_link_vpc_id",
    ClassicLinkVPCSecurityGroups="classic_link_vpc_security_groups",
)
_GROUP = Fields(
    AutoScalingGroupARN="arn",
    CreatedTime=("created", moment),
    Settings="config",
    Tags="tags",
    PropagatedTags=("propagated", set),
    SuspendedProcesses=("suspended", set),
    EnabledMetrics="metrics",
    LifecycleHooks="hooks",
    WarmPoolConfiguration="warm_pool",
    DeleteInProgress="is_deleting",
    Cause="cause",
    CooldownEnds="cooldown_ends",
    LastEnteredService="last_entered_service",
)
_MEMBER = Fields(
    InstanceType="instance_type",
    AvailabilityZone="zone",
    CapacityType="market",
    LaunchedFrom="launched_from",
    Joined="joined",
    LifecycleState="state",
    Origin="origin",
    WeightedCapacity="weight",
    ProtectedFromScaleIn="protected",
    Healthy="healthy",
    GracePeriodEnds="grace_ends",
    ReplacedBecause="outgoing",
)
_ACTION = Fields(LifecycleActionToken="token", Deadline="deadline", GlobalDeadline="last_deadline")
_REFRESH = Fields(
    InstanceRefreshId="id",
    Preferences="preferences",
    DesiredConfiguration="desired",
    StartTime=("started", moment),
    EndTime=("ended", moment),
    Status="status",
    StatusReason="reason",
    InstancesAtStart="total",
    InstancesLeftAtEnd="left_at_end",
    CheckpointsPassed="checkpoints_passed",
    RollbackDetails=("rollback", lambda details: _with_times(details)),
    Listed="listed",
)


class _AutoScalingKind(Kind):
    service, backends = "autoscaling", autoscaling_backends


class LaunchConfigurationKind(_AutoScalingKind):
    name, shared = "LaunchConfiguration", ("UserData",)

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.launch_configurations)

    def dump(self, backend: Any, configuration: Any) -> Json:
        return _CONFIGURATION.dump(configuration) | {"UserData": dump_user_data(configuration.user_data)}

    def load(self, backend: Any, records: Records) -> None:
        for name, record in records.items():
            configuration = backend.launch_configurations[name] = object.__new__(FakeLaunchConfiguration)
            configuration.name, configuration.user_data = name, load_user_data(record.get("UserData"))
            _CONFIGURATION.load(configuration, record)


class _PerGroupKind(_AutoScalingKind):
    is_numerous = True  # a group touches its records each time that it converges

    def resources(self, backend: Any) -> Mapping[str, Any]:
        by_name: dict[str, Group] = backend.scope[Groups].by_name
        return by_name


class GroupKind(_PerGroupKind):
    name = GROUP_RECORD

    def dump(self, backend: Any, group: Group) -> Json:
        return _GROUP.dump(group) | {"Due": group.due}

    def load(self, backend: Any, records: Records) -> None:
        scope = backend.scope
        for name, record in records.items():
            group = scope[Groups].by_name[name] = Group(scope, name, "", moment(record["CreatedTime"]), {})
            _GROUP.load(group, record)

    def resume(self, backend: Any, records: Records) -> None:
        for name, record in records.items():
            group = backend.scope[Groups].by_name[name]
            for step, deadline in record["Due"].items():
                group.schedule(step, deadline)
            group.wake()


class HistoryKind(_PerGroupKind):
    name = HISTORY_RECORD

    def dump(self, backend: Any, group: Group) -> Json:
        refreshes = itertools.islice(group.refreshes, RECENT_REFRESHES)
        return {
            "Activities": list(itertools.islice(group.activities, RECENT_ACTIVITIES)),
            "InstanceRefreshes": [_REFRESH.dump(refresh) for refresh in refreshes],
        }

    def load(self, backend: Any, records: Records) -> None:
        for name, record in records.items():
            group = backend.scope[Groups].by_name[name]
            group.activities.extend(map(_with_times, record["Activities"]))
            for stored in record["InstanceRefreshes"]:
                group.refreshes.append(Refresh("", {}, None, group.created, {}, 0))
                _REFRESH.load(group.refreshes[-1], stored)


class MemberKind(_AutoScalingKind):
    name, is_numerous, shared = MEMBER_RECORD, True, ("LaunchedFrom",)

    def resources(self, backend: Any) -> Mapping[str, Any]:
        members: dict[str, Member] = backend.scope[Groups].members
        return members

    def dump(self, backend: Any, member: Member) -> Json:
        group = backend.scope[Groups].of_instance[member.id]
        pending = {
            "Activity": member.activity,
            "LifecycleActions": {hook: _ACTION.dump(action) for hook, action in member.actions.items()},
            "AwaitsRefresh": group.refresh and member.id in group.refresh.remaining and group.refresh.id,
            "Due": group.scope.timers.pending(member),
        }
        record = _MEMBER.dump(member) | {"AutoScalingGroupName": group.name}
        return record | {name: value for name, value in pending.items() if value}

    def load(self, backend: Any, records: Records) -> None:
        groups = backend.scope[Groups].by_name
        listed = {
            activity["ActivityId"]: activity for group in groups.values() for activity in group.activities
        }
        for instance_id, record in records.items():
            member = Member(instance_id, "", "", "", {}, 0.0)
            _MEMBER.load(member, record)
            if activity := record.get("Activity"):
                member.activity = listed.get(activity["ActivityId"]) or _with_times(activity)
            for hook, stored in record.get("LifecycleActions", {}).items():
                member.actions[hook] = LifecycleAction("", 0.0, 0.0)
                _ACTION.load(member.actions[hook], stored)
            groups[record["AutoScalingGroupName"]].add(member)

    def resume(self, backend: Any, records: Records) -> None:
        groups = backend.scope[Groups]
        for member in sorted(groups.members.values(), key=lambda member: member.is_warm):
            group, record = groups.of_instance[member.id], records[member.id]
            if group.refresh and group.refresh.id == record.get("AwaitsRefresh"):
                group.refresh.remaining[member.id] = None
            for step, deadline in record.get("Due", {}).items():
                group.schedule(step, deadline, member)


def _with_times(record: Json) -> Json:
    return {name: moment(value) if name.endswith("Time") else value for name, value in record.items()}


KINDS = (LaunchConfigurationKind(), GroupKind(), HistoryKind(), MemberKind(), *groups_eks.KINDS)
