"""A Kubernetes API inside this process, with a stand-in kubelet but no scheduler or workload controller."""

from moto_kwok.cluster.embedded.cluster import EmbeddedCluster

__all__ = ["EmbeddedCluster"]
