"""EKS clusters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.eks.models import Cluster, eks_backends

from moto_kwok.aws.records.kind import Fields, Json, Kind, Records, moment

_CLUSTER = Fields(
    Arn="arn",
    CreatedAt=("created_at", moment),
    Version="version",
    PlatformVersion="platformVersion",
    Status="status",
    Endpoint="endpoint",
    RoleArn="role_arn",
    ResourcesVpcConfig="resources_vpc_config",
    KubernetesNetworkConfig="kubernetes_network_config",
    RemoteNetworkConfig="remote_network_config",
    EncryptionConfig="encryption_config",
    Logging="logging",
    Identity="identity",
    CertificateAuthority="certificate_authority",
    ClientRequestToken="client_request_token",
    Tags="tags",
)


class ClusterKind(Kind):
    name, service, backends = "Cluster", "eks", eks_backends

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.clusters)

    def dump(self, backend: Any, cluster: Any) -> Json:
        return _CLUSTER.dump(cluster)

    def load(self, backend: Any, records: Records) -> None:
        for name, record in records.items():
            cluster = Cluster(name, "", {}, backend.account_id, backend.region_name, backend.partition)
            _CLUSTER.load(cluster, record)
            backend.clusters[name] = cluster
        backend.cluster_count = len(backend.clusters)


KINDS = (ClusterKind(),)
