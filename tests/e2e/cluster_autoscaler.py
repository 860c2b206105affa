"""The real Cluster Autoscaler on a stack."""

import re

import yaml

from tests.e2e.programs import path_from
from tests.e2e.stack import CLUSTER

DISCOVERY = {"k8s.io/cluster-autoscaler/enabled": "true", f"k8s.io/cluster-autoscaler/{CLUSTER}": "owned"}
NODE_TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"
REFRESH_SECONDS = 60  # how long it caches its listing of groups; no flag changes that

_IMPATIENCE = (
    "--scan-interval=2s",
    "--scale-down-unneeded-time=5s",
    "--scale-down-delay-after-add=0s",
    "--unremovable-node-recheck-timeout=2s",
    "--node-delete-delay-after-taint=1s",
)


def find_cluster_autoscaler():
    return path_from("E2E_CLUSTER_AUTOSCALER")


class ClusterAutoscaler:
    """Cluster Autoscaler, which sees at once the groups that exist when it starts."""

    def __init__(self, stack, *flags):
        self._stack = stack
        stack.start_autoscaler(
            "cluster-autoscaler", find_cluster_autoscaler(), ("--v=2", *_IMPATIENCE, *flags)
        )

    def groups(self):
        """What its status ConfigMap says of each group, by name."""
        found = self._stack.kubectl(
            *("get", "configmap", "cluster-autoscaler-status", "--namespace=kube-system"),
            *("--ignore-not-found", "--output=jsonpath={.data.status}"),
        )
        return {group["name"]: group for group in (yaml.safe_load(found) or {}).get("nodeGroups", [])}

    def errors(self):
        """The lines that it logged as errors."""
        return re.findall(r"^[EF]\d{4} .*", self._stack.autoscaler.log.read_text(), re.MULTILINE)
