"""A small Kubernetes API inside this process: Nodes and ConfigMaps, but no pods or scheduler."""

from moto_kwok.cluster.embedded.cluster import EmbeddedCluster

__all__ = ["EmbeddedCluster"]
