"""The real Karpenter controller on a stack, and the resources that it takes."""

import json
import re

from tests.e2e.kube import deployment, holds, name_of
from tests.e2e.programs import path_from
from tests.e2e.stack import CLUSTER

CAPACITY_TYPE = "karpenter.sh/capacity-type"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
FAMILY = "karpenter.k8s.aws/instance-family"
POOL = "karpenter.sh/nodepool"
ZONE = "topology.kubernetes.io/zone"

# Races between Karpenter's own controllers and its caches, in which neither AWS nor a kubelet has a part.
_OWN_RACES = ("^ignoring nodepool, not ready",)


def find_karpenter():
    """The binary and its CRDs' directory."""
    return path_from("E2E_KARPENTER"), path_from("E2E_KARPENTER_CRDS")


class Karpenter:
    """Karpenter with the given flags."""

    def __init__(self, stack, *flags, role=None):
        self._binary, crds = find_karpenter()
        self.stack, self.kube, self.flags = stack, stack.kube, flags
        self._role, self._log_offset = role, 0
        stack.kubectl("apply", "--server-side", "-f", crds)
        stack.kubectl("wait", "--for=condition=Established", "--timeout=100s", "crd", "--all")
        self.restart()

    def restart(self):
        self.stack.start_autoscaler("karpenter", self._binary, self.flags, self._role)

    def add_class(self, name, alias="al2023@latest", **spec):
        """Returns the EC2NodeClass once it is Ready."""
        discovery = [{"tags": {"karpenter.sh/discovery": CLUSTER}}]
        defaults = {
            "role": f"KarpenterNodeRole-{CLUSTER}",
            "amiSelectorTerms": [{"alias": alias}],
            "subnetSelectorTerms": discovery,
            "securityGroupSelectorTerms": discovery,
        }
        self.kube.create(_resource("karpenter.k8s.aws/v1", "EC2NodeClass", name, defaults | spec))
        return self._wait_until_ready("EC2NodeClass", name)

    def add_pool(self, name, requirements=None, node_class="default", consolidate_after="Never", **spec):
        """`requirements` maps a label to its allowed values. The default is on-demand capacity."""
        allowed = {CAPACITY_TYPE: ["on-demand"], **(requirements or {})}
        template = {
            "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": node_class},
            "requirements": [{"key": k, "operator": "In", "values": v} for k, v in allowed.items()],
            **spec,
        }
        disruption = {"consolidateAfter": consolidate_after, "budgets": [{"nodes": "100%"}]}
        pool = {"template": {"spec": template}, "disruption": disruption}
        self.kube.create(_resource("karpenter.sh/v1", "NodePool", name, pool))
        self._wait_until_ready("NodePool", name)

    def deploy(self, pool, replicas=1, requests=None, **pod_spec):
        """A Deployment that has the pool's name and runs only there."""
        self.kube.create(deployment(pool, replicas, requests, nodeSelector={POOL: pool}, **pod_spec))

    def settled_nodes(self, pool, pods=1, without=(), seconds=180):
        """Waits until that many pods run, the Nodes `without` are gone, and the others are initialized."""
        gone = {node["spec"]["providerID"] for node in without}

        def settled():
            claims, nodes = self.claims(pool), self.nodes(pool)
            providers = {node["spec"]["providerID"] for node in nodes}
            if not all(holds(c, "Initialized") and "deletionTimestamp" not in c["metadata"] for c in claims):
                return None
            if providers != {claim["status"]["providerID"] for claim in claims} or providers & gone:
                return None
            hosts = [pod["spec"]["nodeName"] for pod in self.kube.running_pods(pool)]
            return len(hosts) == pods and set(hosts) <= set(map(name_of, nodes)) and nodes

        return self.stack.wait(settled, f"{pods} pods to run on the initialized Nodes of {pool}", seconds)

    def nodes(self, pool):
        return self.kube.list("Node", f"{POOL}={pool}")

    def claims(self, pool):
        return self.kube.list("NodeClaim", f"{POOL}={pool}")

    def clear(self):
        """Remove every workload, pool and Node. EC2NodeClasses stay."""
        for kind in ("Deployment", "NodeClaim"):
            self.kube.delete(kind)
        self.stack.wait(lambda: not self.kube.list("Pod"), "the pods to go")

        def emptied():
            return not self.kube.delete("NodeClaim")["items"] and not self.kube.list("Node")

        self.stack.wait(emptied, "the Nodes to go")
        self.kube.delete("NodePool")

    def log(self, message=None):
        """The entries since the last `forget_log`."""
        lines = self.stack.autoscaler.log.read_bytes()[self._log_offset :].split(b"\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith(b"{")]
        return [entry for entry in entries if message in (None, entry["message"])]

    def forget_log(self):
        self._log_offset = self.stack.autoscaler.log.read_bytes().rfind(b"\n") + 1

    def errors(self, *expected):
        """What it logged as an error, other than its own races and whatever matches these patterns."""
        texts = [f"{e['message']}: {e.get('error')}" for e in self.log() if e["level"] == "ERROR"]
        return [text for text in texts if not any(re.search(p, text) for p in (*_OWN_RACES, *expected))]

    def _wait_until_ready(self, kind, name):
        self.stack.wait(lambda: holds(self.kube.get(kind, name), "Ready"), f"the {kind} {name} to be Ready")
        return self.kube.get(kind, name)


def one_per_node(pool):
    """Part of a pod spec."""
    term = {"labelSelector": {"matchLabels": {"app": pool}}, "topologyKey": "kubernetes.io/hostname"}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def _resource(api_version, kind, name, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}
