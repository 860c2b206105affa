"""The Auto Scaling group, launch template and instance profile behind each of moto's node groups."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from moto.core.utils import camelcase_to_underscores
from moto.ec2.models import EC2Backend
from moto.iam.models import iam_backends

from moto_kwok.aws.autoscaling import launch_settings, refresh
from moto_kwok.aws.autoscaling.actions import groups, refreshes
from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.autoscaling.member import Document, Member
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.images import provider
from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.aws.eks import plan as planning
from moto_kwok.aws.eks.plan import Plan
from moto_kwok.nodes.view import GroupView, Taint

_MAX_UPDATES = 100
_SIZES = {"minSize": "MinSize", "maxSize": "MaxSize", "desiredSize": "DesiredCapacity"}
_RESOURCE_TAG = "k8s.io/cluster-autoscaler/node-template/resources/"


@dataclass(eq=False)
class ManagedNodegroup:
    nodegroup: Any  # moto's
    updates: deque[Document] = field(default_factory=lambda: deque(maxlen=_MAX_UPDATES))  # oldest first
    # The version update in progress: its id, its refresh's, its template version and the fields to show.
    rolling: Document | None = None

    @property
    def group_name(self) -> str:
        return str(self.nodegroup.resources["autoScalingGroups"][0]["name"])

    @property
    def own_name(self) -> str:
        """Of its launch template and its instance profile."""
        return f"eks-{self.nodegroup.uuid}"


class NodeGroups:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.by_group: dict[str, ManagedNodegroup] = {}

    def of(self, nodegroup: Any) -> ManagedNodegroup:
        found = ManagedNodegroup(nodegroup)
        return self.by_group.setdefault(found.group_name, found)

    def group_of(self, managed: ManagedNodegroup) -> Group | None:
        group = self._scope[Groups].by_name.get(managed.group_name)
        return None if group is None or group.is_deleting else group

    def back(self, cluster: Any, nodegroup: Any, plan: Plan) -> None:
        """Create all that stands behind a new node group, or nothing."""
        scope = self._scope
        nodegroup.resources = {
            "autoScalingGroups": [{"name": f"eks-{nodegroup.nodegroup_name}-{nodegroup.uuid}"}]
        }
        nodegroup.remote_access, nodegroup.instance_types = plan.request.remote_access, plan.instance_types
        if plan.request.source and plan.request.source.data.get("InstanceType"):
            nodegroup.instance_types = None
        _show(nodegroup, shown_fields(plan))
        managed = self.of(nodegroup)
        try:
            self._create_profile(managed)
            tags = {"eks:cluster-name": cluster.name, "eks:nodegroup-name": nodegroup.nodegroup_name}
            template = scope[EC2Backend].create_launch_template(
                managed.own_name, "", self._data(cluster, managed, plan), {}
            )
            template.add_tags(tags)
            groups.create_auto_scaling_group(scope, _group_request(managed, plan, tags))
        except BaseException:
            self.release(nodegroup)
            raise
        scope.report()

    def release(self, nodegroup: Any) -> None:
        scope, managed = self._scope, self.of(nodegroup)
        if group := self.group_of(managed):
            groups.delete(group)
        if managed.own_name in scope[EC2Backend].launch_template_name_to_ids:
            scope[EC2Backend].delete_launch_template(managed.own_name, None)
        self._iam.instance_profiles.pop(managed.own_name, None)
        del self.by_group[managed.group_name]
        scope.report()

    def resize(self, managed: ManagedNodegroup, scaling: Data) -> None:
        if group := self.group_of(managed):
            sizes = {name: scaling[key] for key, name in _SIZES.items()}
            groups.update_auto_scaling_group(self._scope, {"AutoScalingGroupName": group.name, **sizes})

    def roll(self, cluster: Any, managed: ManagedNodegroup, group: Group, plan: Plan) -> Document:
        """Replace the members, new ones first. The group keeps its settings unless that succeeds."""
        scope, nodegroup = self._scope, managed.nodegroup
        template = scope[EC2Backend].get_launch_template_by_name(managed.own_name)
        data = self._data(cluster, managed, plan)
        if data != template.latest_version().data:
            template.create_version(data, "")
            scope.report(template.id)
        version = str(template.latest_version_number)
        desired = launch_settings.checked(scope, group.config, _launch_settings(managed, plan, version))
        pace = nodegroup.update_config or {}
        share = pace.get("maxUnavailablePercentage") or math.ceil(
            100 * pace.get("maxUnavailable", 1) / max(1, group.desired)
        )
        share = min(100, share)
        surges = pace.get("updateStrategy") != "MINIMAL"
        preferences = {
            "MinHealthyPercentage": 100 if surges else 100 - share,
            "MaxHealthyPercentage": 100 + share if surges else 100,
            "InstanceWarmup": math.ceil(scope.settings.registration_delay or 0),
            "SkipMatching": True,
            "ScaleInProtectedInstances": "Refresh",
            "StandbyInstances": "Ignore",
        }
        started = refresh.start(
            group, refreshes.checked_preferences(group, preferences), desired, listed=False
        )
        return {"refresh": started.id, "templateVersion": version, "fields": shown_fields(plan)}

    def catch_up(self, nodegroup: Any) -> Any:
        """Copy in what has happened to the group: Cluster Autoscaler resizes it without telling EKS."""
        managed = self.of(nodegroup)
        group = self.group_of(managed)
        if managed.rolling:
            _follow_update(managed, managed.rolling, group)
        if group:
            nodegroup.scaling_config = {key: group.config[name] for key, name in _SIZES.items()}
        if managed.group_name != managed.own_name:  # else it never had a group, and says why already
            issues = _issues(managed, group)
            nodegroup.health = {"issues": issues}
            nodegroup.status = "UPDATING" if managed.rolling else "DEGRADED" if issues else "ACTIVE"
        return nodegroup

    def view_of(self, group: Group, member: Member) -> GroupView:
        if (managed := self.by_group.get(group.name)) is None:
            return GroupView(dict(group.tags))
        nodegroup = managed.nodegroup
        rolling, template = managed.rolling, member.launched_from.get("LaunchTemplate", {})
        is_updated = rolling and rolling.get("templateVersion") == template.get("Version")
        shown = vars(nodegroup) | _as_attributes(rolling["fields"] if rolling and is_updated else {})
        source = shown["launch_template"] or {}
        predicted = {
            "amiType": shown["ami_type"],
            "diskSize": shown["disk_size"],
            "k8sVersion": shown["version"],
            "eks.amazonaws.com/sourceLaunchTemplateId": source.get("id"),
            "eks.amazonaws.com/sourceLaunchTemplateVersion": source.get("version"),
        }
        return GroupView(
            group.tags | {key: value for key, value in nodegroup.tags.items() if _RESOURCE_TAG in key},
            {key: str(value) for key, value in predicted.items() if value} | nodegroup.labels,
            tuple(
                Taint(taint["key"], taint.get("value") or "", taint["effect"]) for taint in nodegroup.taints
            ),
        )

    @property
    def _iam(self) -> Any:
        return iam_backends[self._scope.account][self._scope.partition]

    def _create_profile(self, managed: ManagedNodegroup) -> None:
        """Only for a role that exists: moto accepts any ARN."""
        if role := next((r for r in self._iam.get_roles() if r.arn == managed.nodegroup.node_role), None):
            self._iam.create_instance_profile(managed.own_name, "/", [role.name])

    def _data(self, cluster: Any, managed: ManagedNodegroup, plan: Plan) -> Document:
        data = planning.launch_data(plan, cluster, managed.nodegroup.nodegroup_name)
        if plan.image:
            data["ImageId"] = provider.provide(self._scope, plan.image)
        if managed.own_name in self._iam.instance_profiles:
            data["IamInstanceProfile"] = {"Name": managed.own_name}
        shared = (cluster.resources_vpc_config or {}).get("clusterSecurityGroupId")
        has_own = data.get("SecurityGroupIds") or any(
            nic.get("Groups") for nic in data.get("NetworkInterfaces", ())
        )
        if shared and not has_own and self._scope[EC2Backend].get_security_group_from_id(shared):
            data["SecurityGroupIds"] = [shared]
        return data


def shown_fields(plan: Plan) -> Document:
    """The fields of DescribeNodegroup that a plan decides."""
    source = plan.request.source
    return {
        "amiType": plan.ami_type,
        "diskSize": plan.disk_size,
        "releaseVersion": plan.release,
        "version": plan.request.version,
        "launchTemplate": source
        and {"id": source.template_id, "name": source.template_name, "version": source.version},
    }


def _as_attributes(fields: Data) -> Document:
    return {camelcase_to_underscores(name): value for name, value in fields.items()}


def _show(nodegroup: Any, fields: Data) -> None:
    vars(nodegroup).update(_as_attributes(fields))


def _group_request(managed: ManagedNodegroup, plan: Plan, tags: dict[str, str]) -> Document:
    nodegroup = managed.nodegroup
    tags = tags | {
        "k8s.io/cluster-autoscaler/enabled": "true",
        f"k8s.io/cluster-autoscaler/{nodegroup.cluster_name}": "owned",
        f"kubernetes.io/cluster/{nodegroup.cluster_name}": "owned",
    }
    return {
        "AutoScalingGroupName": managed.group_name,
        "VPCZoneIdentifier": ",".join(nodegroup.subnets),
        "CapacityRebalance": True,
        "HealthCheckGracePeriod": 15,
        "TerminationPolicies": ["AllocationStrategy", "OldestLaunchTemplate", "OldestInstance"],
        "Tags": [{"Key": key, "Value": value, "PropagateAtLaunch": True} for key, value in tags.items()],
        **{name: nodegroup.scaling_config[key] for key, name in _SIZES.items()},
        **_launch_settings(managed, plan, "1"),
    }


def _launch_settings(managed: ManagedNodegroup, plan: Plan, version: str) -> Document:
    template = {
        "LaunchTemplateSpecification": {"LaunchTemplateName": managed.own_name, "Version": version},
        "Overrides": [{"InstanceType": name} for name in dict.fromkeys(plan.instance_types)],
    }
    shares = {
        "OnDemandPercentageAboveBaseCapacity": 0 if managed.nodegroup.capacity_type == "SPOT" else 100,
        "SpotAllocationStrategy": "price-capacity-optimized",
    }
    return {"MixedInstancesPolicy": {"LaunchTemplate": template, "InstancesDistribution": shares}}


def _follow_update(managed: ManagedNodegroup, rolling: Document, group: Group | None) -> None:
    roll = next((each for each in (group.refreshes if group else ()) if each.id == rolling["refresh"]), None)
    if roll and roll.ended is None:
        return
    managed.rolling = None
    update = next(each for each in managed.updates if each["id"] == rolling["update"])
    if roll and roll.status == "Successful":
        update["status"] = "Successful"
        _show(managed.nodegroup, rolling["fields"] | {"modifiedAt": roll.ended})
    else:
        message = roll.reason if roll else "The Auto Scaling group is gone."
        error = {
            "errorCode": "NodeCreationFailure",
            "errorMessage": message,
            "resourceIds": [managed.group_name],
        }
        update.update(status="Failed", errors=[error])


def _issues(managed: ManagedNodegroup, group: Group | None) -> list[Document]:
    if group is None:
        code, message = "AutoScalingGroupNotFound", f"AutoScalingGroup {managed.group_name} was not found."
    elif "retry" in group.due and (
        failed := next((a for a in group.activities if a["StatusCode"] == "Failed"), None)
    ):
        code, message = "AsgInstanceLaunchFailures", failed["StatusMessage"]
    else:
        return []
    return [{"code": code, "message": message, "resourceIds": [managed.group_name]}]
