"""Which instances join the cluster."""

from __future__ import annotations

from collections.abc import Collection, Mapping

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
    return cluster_name is None or cluster_of(tags, [cluster_name]) is not None


def cluster_of(tags: Mapping[str, str], names: Collection[str]) -> str | None:
    """The one of these clusters that the tags name. A value beats a key, as keys can name several."""
    by_value = (tags[key] for key in _CLUSTER_NAME_TAGS if tags.get(key) in names)
    by_key = (name for prefix in _CLUSTER_KEY_PREFIXES for name in names if prefix + name in tags)
    return next(by_value, None) or next(by_key, None)
