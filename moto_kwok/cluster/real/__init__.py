"""Any Kubernetes cluster, by kubeconfig or from inside a pod."""

from moto_kwok.cluster.real.cluster import RealCluster

__all__ = ["RealCluster"]
