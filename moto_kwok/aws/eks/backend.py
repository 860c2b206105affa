"""The EKS backend that stands in for moto's."""

from __future__ import annotations

import inspect
from typing import Any

from moto.core.exceptions import ServiceException
from moto.ec2.models import EC2Backend
from moto.eks.models import EKSBackend

from moto_kwok.aws.autoscaling.member import Document
from moto_kwok.aws.core import ids
from moto_kwok.aws.core.scope import Scoped
from moto_kwok.aws.ec2.launch_data import Data, LaunchSource
from moto_kwok.aws.eks import node_image, plan
from moto_kwok.aws.eks.faults import in_use, invalid
from moto_kwok.aws.eks.node_groups import ManagedNodegroup, NodeGroups

_CREATE = inspect.signature(EKSBackend.create_nodegroup)


class KwokEKSBackend(EKSBackend, Scoped):
    def create_cluster(
        self,
        name: str,
        role_arn: str,
        resources_vpc_config: Any,
        version: str | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Its nodes take its version, and moto's default is 1.19."""
        version = version or self.tenant.settings.kubernetes_minor
        return super().create_cluster(name, role_arn, resources_vpc_config, version, *args, **kwargs)

    def create_nodegroup(self, *args: Any, **kwargs: Any) -> Any:
        asked = _CREATE.bind(self, *args, **kwargs).arguments
        with self.transaction():
            nodegroup = super().create_nodegroup(*args, **kwargs)
            try:
                plan.check_scaling(nodegroup.scaling_config)
                plan.check_taints(nodegroup.taints)
                self._back(nodegroup, asked)
            except BaseException:
                super().delete_nodegroup(nodegroup.cluster_name, nodegroup.nodegroup_name)
                raise
            return nodegroup

    def adopt_nodegroups(self) -> None:
        """Those made before the plugin came. One that cannot be launched says why in its health."""
        for cluster in self.clusters.values():
            for nodegroup in cluster.nodegroups.values():
                managed = ManagedNodegroup(nodegroup)
                if managed.group_name != managed.own_name:  # an earlier installation gave it a group
                    self.scope[NodeGroups].of(nodegroup)
                    continue
                asked: Document = {"ami_type": nodegroup.ami_type, "version": nodegroup.version}
                if not nodegroup.launch_template:
                    asked |= {
                        "disk_size": int(nodegroup.disk_size),
                        "instance_types": nodegroup.instance_types,
                    }
                try:
                    self._back(nodegroup, asked)
                except Exception as error:
                    _report(nodegroup, "Unknown", str(error), [])

    def describe_nodegroup(self, cluster_name: str, nodegroup_name: str) -> Any:
        with self.transaction():
            return self.scope[NodeGroups].catch_up(super().describe_nodegroup(cluster_name, nodegroup_name))

    def list_nodegroups(self, cluster_name: str, *args: Any, **kwargs: Any) -> Any:
        self.describe_cluster(cluster_name)  # moto raises KeyError
        return super().list_nodegroups(cluster_name, *args, **kwargs)

    def delete_nodegroup(self, cluster_name: str, nodegroup_name: str) -> Any:
        with self.transaction():
            nodegroup = super().delete_nodegroup(cluster_name, nodegroup_name)
            had_group = self.scope[NodeGroups].group_of(self.scope[NodeGroups].of(nodegroup))
            self.scope[NodeGroups].release(self.scope[NodeGroups].catch_up(nodegroup))
            if had_group:
                nodegroup.status = "DELETING"
            return nodegroup

    def update_nodegroup_config(
        self,
        cluster_name: str,
        nodegroup_name: str,
        labels: Any = None,
        taints: Any = None,
        scaling_config: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Document:
        with self.transaction():
            managed = self._idle(cluster_name, nodegroup_name)
            scaling = managed.nodegroup.scaling_config | (scaling_config or {})
            plan.check_scaling(scaling)
            plan.check_taints((taints or {}).get("addOrUpdateTaints"))
            if scaling_config:
                self.scope[NodeGroups].resize(managed, scaling)
            managed.nodegroup.scaling_config = scaling  # it may have been moto's default, which all share
            update = super().update_nodegroup_config(
                cluster_name, nodegroup_name, labels, taints, scaling_config, *args, **kwargs
            )
            managed.updates.append(update)
            return update

    def update_nodegroup_version(self, cluster_name: str, nodegroup_name: str, params: Data) -> Document:
        with self.transaction():
            token = params.get("clientRequestToken")
            for earlier in self.updates_of(cluster_name, nodegroup_name):
                if token and earlier.get("clientRequestToken") == token:
                    return earlier
            managed, cluster = self._idle(cluster_name, nodegroup_name), self.describe_cluster(cluster_name)
            if (group := self.scope[NodeGroups].group_of(managed)) is None:
                raise invalid(f"Nodegroup {nodegroup_name} has no Auto Scaling group to update.")
            if group.refresh:
                raise in_use(f"An instance refresh is active on {group.name}.")
            new = plan.make_plan(self.scope, self._request_for_update(cluster, managed.nodegroup, params))
            try:
                rolling = self.scope[NodeGroups].roll(cluster, managed, group, new)
            except ServiceException as error:  # its own template was deleted
                raise invalid(error.message) from None
            changes = {"Version": new.request.version, "ReleaseVersion": new.release}
            if source := new.request.source:
                changes |= {
                    "LaunchTemplateName": str(source.template_name),
                    "LaunchTemplateVersion": str(source.version),
                }
            update = {
                "id": ids.uuid(),
                "status": "InProgress",
                "type": "VersionUpdate",
                "params": [{"type": kind, "value": value} for kind, value in changes.items()],
                "createdAt": self.tenant.clock.timestamp(),
                "errors": [],
                "clientRequestToken": token,
            }
            managed.updates.append(update)
            managed.rolling = rolling | {"update": update["id"]}
            return update

    def updates_of(self, cluster_name: str, nodegroup_name: str | None) -> list[Document]:
        """moto keeps none for the cluster itself."""
        self.describe_cluster(cluster_name)
        if not nodegroup_name:
            return []
        with self.transaction():
            return list(
                self.scope[NodeGroups].of(self.describe_nodegroup(cluster_name, nodegroup_name)).updates
            )

    def tag_resource(self, resource_arn: str, tags: dict[str, str]) -> None:
        if nodegroup := self._nodegroup_at(resource_arn):
            nodegroup.tags.update(tags)
        else:
            super().tag_resource(resource_arn, tags)

    def untag_resource(self, resource_arn: str, tag_keys: list[str]) -> None:
        if nodegroup := self._nodegroup_at(resource_arn):
            nodegroup.tags = {key: value for key, value in nodegroup.tags.items() if key not in tag_keys}
        else:
            super().untag_resource(resource_arn, tag_keys)

    def list_tags_for_resource(self, resource_arn: str) -> dict[str, str]:
        nodegroup = self._nodegroup_at(resource_arn)
        return dict(nodegroup.tags) if nodegroup else super().list_tags_for_resource(resource_arn)

    def _nodegroup_at(self, arn: str) -> Any:
        everyone = (group for cluster in self.clusters.values() for group in cluster.nodegroups.values())
        return next((nodegroup for nodegroup in everyone if nodegroup.arn == arn), None)

    def _idle(self, cluster_name: str, nodegroup_name: str) -> ManagedNodegroup:
        managed = self.scope[NodeGroups].of(self.describe_nodegroup(cluster_name, nodegroup_name))
        if managed.rolling:
            raise in_use("Nodegroup cannot be updated as it is currently not in Active State")
        return managed

    def _back(self, nodegroup: Any, asked: Data) -> None:
        """EKS refuses made-up subnets and templates. moto's users rely on them, so here they are issues."""
        scope, cluster = self.scope, self.clusters[nodegroup.cluster_name]
        known = {key for in_zone in scope[EC2Backend].subnets.values() for key in in_zone}
        if unknown := [key for key in nodegroup.subnets or ["(none)"] if key not in known]:
            _report(nodegroup, "Ec2SubnetNotFound", f"The subnet ID '{unknown[0]}' does not exist", unknown)
            return
        try:
            source = self._source(nodegroup.launch_template) if nodegroup.launch_template else None
        except ServiceException as error:
            _report(nodegroup, "Ec2LaunchTemplateNotFound", error.message, [])
            return
        request = plan.NodegroupRequest(
            asked.get("version") or cluster.version,
            asked.get("ami_type"),
            asked.get("release_version"),
            asked.get("disk_size"),
            asked.get("instance_types"),
            asked.get("remote_access"),
            source,
        )
        new = plan.make_plan(scope, request)
        try:
            scope[NodeGroups].back(cluster, nodegroup, new)
        except ServiceException as error:  # Auto Scaling refused the group
            raise invalid(error.message) from None

    def _source(self, template: Data) -> LaunchSource:
        named = {"LaunchTemplateId": template.get("id"), "LaunchTemplateName": template.get("name")}
        return LaunchSource.from_template(
            self.scope[EC2Backend], named | {"Version": template.get("version")}
        )

    def _request_for_update(self, cluster: Any, nodegroup: Any, params: Data) -> plan.NodegroupRequest:
        current, asked = nodegroup.launch_template, params.get("launchTemplate")
        try:
            source = self._source(asked or current) if asked or current else None
        except ServiceException as error:
            raise invalid(error.message) from None
        if source and source.template_id != (current or {}).get("id"):
            raise invalid("The launch template must be the one that the node group was created with.")
        is_custom = nodegroup.ami_type == node_image.CUSTOM
        version = params.get("version") or (nodegroup.version if is_custom else cluster.version)
        numbers = node_image.as_numbers(version)
        if numbers < node_image.as_numbers(nodegroup.version):
            raise invalid(
                f"Requested Nodegroup Kubernetes version {version} "
                f"is older than its current version {nodegroup.version}"
            )
        if numbers > node_image.as_numbers(cluster.version):
            raise invalid(
                "Nodegroup Kubernetes version should be equal to "
                f"Cluster kubernetes version {cluster.version} "
                f"or NodeGroup kubernetes version {nodegroup.version}"
            )
        return plan.NodegroupRequest(
            version,
            nodegroup.ami_type,
            params.get("releaseVersion"),
            nodegroup.disk_size,
            nodegroup.instance_types,
            nodegroup.remote_access,
            source,
        )


def _report(nodegroup: Any, code: str, message: str, resource_ids: list[str]) -> None:
    nodegroup.health = {"issues": [{"code": code, "message": message, "resourceIds": resource_ids}]}
