"""A small client of the Kubernetes API, in plain dicts: kubectl would cost a process for each poll."""

import threading
from urllib.parse import urlencode

from moto_kwok.clock import real_seconds

_COLLECTIONS = {
    "Node": "api/v1/nodes",
    "Namespace": "api/v1/namespaces",
    "Pod": "api/v1/namespaces/default/pods",
    "Event": "api/v1/namespaces/default/events",
    "Deployment": "apis/apps/v1/namespaces/default/deployments",
    "NodePool": "apis/karpenter.sh/v1/nodepools",
    "NodeClaim": "apis/karpenter.sh/v1/nodeclaims",
    "EC2NodeClass": "apis/karpenter.k8s.aws/v1/ec2nodeclasses",
}


class Kube:
    def __init__(self, objects):
        self._call = objects.call

    def list(self, kind, labels="", fields=""):
        return self._request("GET", kind, params={"labelSelector": labels, "fieldSelector": fields})["items"]

    def any(self, kind):
        return bool(self._request("GET", kind, params={"limit": 1})["items"])

    def get(self, kind, name):
        return self._request("GET", kind, name)

    def create(self, manifest):
        return self._request("POST", manifest["kind"], json=manifest)

    def patch(self, kind, name, changes):
        return self._request("PATCH", kind, name, json=changes, content_type="application/merge-patch+json")

    def delete(self, kind, name=""):
        """Without a name, all of that kind."""
        return self._request("DELETE", kind, name)

    def scale(self, deployment, replicas):
        self.patch("Deployment", deployment, {"spec": {"replicas": replicas}})

    def running_pods(self, deployment):
        pods = self.list("Pod", f"app={deployment}", "status.phase=Running")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def _request(self, method, kind, name="", params=(), json=None, **options):
        path = f"/{_COLLECTIONS[kind]}/{name}".rstrip("/")
        return self._call(method, f"{path}?{urlencode(params)}", json, **options)


def deployment(name, replicas, requests=None, **pod_spec):
    """Its pods carry the label `app=<name>`. kwok never pulls the image."""
    requests = requests or {"cpu": "1"}
    limits = {resource: count for resource, count in requests.items() if "/" in resource}
    container = {"name": "main", "image": "fake", "resources": {"requests": requests, "limits": limits}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [container], "terminationGracePeriodSeconds": 0, **pod_spec},
            },
        },
    }


def name_of(resource):
    return resource["metadata"]["name"]


def labels_of(resource):
    return resource["metadata"].get("labels", {})


def taint_keys(node):
    return {taint["key"] for taint in node["spec"].get("taints", [])}


def holds(resource, condition):
    conditions = resource.get("status", {}).get("conditions", [])
    return any(each["type"] == condition and each["status"] == "True" for each in conditions)


def poll(check, what, seconds, pause=0.5):
    """Until `check` returns something true, and returns that. Slowly, to leave the CPU to the programs."""
    deadline = real_seconds() + seconds
    while not (result := check()):
        if real_seconds() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        threading.Event().wait(pause)
    return result
