"""Which instances join the cluster."""

from __future__ import annotations

from collections.abc import Mapping

JOIN_TAG = "moto-kwok/join"

_KOPS_BASTION = "k8s.io/role/bastion"
_CLUSTER_KEY_PREFIXES = ("kubernetes.io/cluster/", "k8s.io/cluster/", "k8s.io/cluster-autoscaler/")
_CLUSTER_NAME_TAGS = (
    "eks:cluster-name",
    "aws:eks:cluster-name",
    "eks:eks-cluster-name",  # Karpenter
    "karpenter.sh/managed-by",  # Karpenter before 1.0
    "KubernetesCluster",  # kops
    "alpha.eksctl.io/cluster-name",
    "eksctl.cluster.k8s.io/v1alpha1/cluster-name",
)


def joins(tags: Mapping[str, str], cluster_name: str | None) -> bool:
    if tags.get(JOIN_TAG, "").strip().lower() in ("false", "no", "off", "0") or _KOPS_BASTION in tags:
        return False
    return (
        cluster_name is None
        or any(prefix + cluster_name in tags for prefix in _CLUSTER_KEY_PREFIXES)
        or any(tags.get(key) == cluster_name for key in _CLUSTER_NAME_TAGS)
    )
