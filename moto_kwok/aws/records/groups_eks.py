"""EKS node groups. What stands behind each is stored as the group, template and profile that it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.eks.models import Nodegroup, eks_backends

from moto_kwok.aws.eks.node_groups import NodeGroups
from moto_kwok.aws.records.kind import Fields, Json, Kind, Records, moment

_NODEGROUP = Fields(
    NodegroupArn="arn",
    CreatedAt=("created_at", moment),
    ModifiedAt=("modified_at", moment),
    Status="status",
    Health="health",
    Resources="resources",
    AmiType="ami_type",
    CapacityType="capacity_type",
    DiskSize="disk_size",
    InstanceTypes="instance_types",
    Version="version",
    ReleaseVersion="release_version",
    RemoteAccess="remote_access",
    ScalingConfig="scaling_config",
    LaunchTemplate="launch_template",
    NodeRole="node_role",
    Subnets="subnets",
    Labels="labels",
    Taints="taints",
    Tags="tags",
    UpdateConfig="update_config",
    NodeRepairConfig="node_repair_config",
    ClientRequestToken="client_request_token",
)


class NodegroupKind(Kind):
    name, service, backends = "Nodegroup", "eks", eks_backends

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return {
            f"{cluster.name}/{name}": nodegroup
            for cluster in backend.clusters.values()
            for name, nodegroup in cluster.nodegroups.items()
        }

    def dump(self, backend: Any, nodegroup: Any) -> Json:
        managed = backend.scope[NodeGroups].of(nodegroup)
        return _NODEGROUP.dump(nodegroup) | {
            "Updates": list(managed.updates),
            "UpdateInProgress": managed.rolling,
        }

    def load(self, backend: Any, records: Records) -> None:
        for key, record in records.items():
            cluster_name, _, name = key.partition("/")
            nodegroup = Nodegroup(
                cluster_name, "", name, [], backend.account_id, backend.region_name, backend.partition
            )
            _NODEGROUP.load(nodegroup, record)
            nodegroup.uuid = nodegroup.arn.rpartition("/")[2]
            cluster = backend.clusters[cluster_name]
            cluster.nodegroups[name] = nodegroup
            cluster.nodegroup_count = len(cluster.nodegroups)
            managed = backend.scope[NodeGroups].of(nodegroup)
            managed.updates.extend(
                update | {"createdAt": moment(update["createdAt"])} for update in record["Updates"]
            )
            managed.rolling = record["UpdateInProgress"]


KINDS = (NodegroupKind(),)
