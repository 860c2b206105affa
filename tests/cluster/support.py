"""Stand-ins and shorthands for the cluster tests."""

import dataclasses
import itertools
import json
import threading
import uuid

from moto_kwok.cluster.protocol import NODES, PatchType, list_all
from moto_kwok.instance_type import InstanceType
from moto_kwok.nodes.view import InstanceView

OWNER = "tests"
_serials = itertools.count(1)
_INSTANCE_TYPE = InstanceType.unknown("m5.large")


def node(name, labels=None, *, finalizers=(), **spec):
    metadata = {"name": name, "labels": labels or {}, "finalizers": list(finalizers)}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec}


def names(nodes):
    return sorted(item["metadata"]["name"] for item in nodes)


def taint_keys(body):
    """Without the one that a real server's admission adds."""
    return {taint["key"] for taint in body["spec"].get("taints", ())} - {"node.kubernetes.io/not-ready"}


def add_taint(cluster, name, key):
    taints = [*cluster.get(NODES, name)["spec"].get("taints", ()), {"key": key, "effect": "NoSchedule"}]
    cluster.patch(NODES, name, {"spec": {"taints": taints}})


def remove_all_nodes(cluster):
    for body in list_all(cluster, NODES):
        name = body["metadata"]["name"]
        if body["metadata"].get("finalizers"):
            cluster.patch(NODES, name, {"metadata": {"finalizers": None}})
        if not body["metadata"].get("deletionTimestamp"):
            cluster.delete(NODES, name)


def our_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("moto-kwok")}


def new_view(**changes):
    serial = next(_serials)
    address = f"10.{serial >> 16}.{serial >> 8 & 255}.{serial & 255}"
    view = InstanceView(
        instance_id=f"i-{serial:017x}",
        region="us-east-1",
        zone="us-east-1a",
        zone_id="use1-az6",
        instance_type=_INSTANCE_TYPE,
        capacity_type="on-demand",
        private_ip=address,
        private_dns_name=f"ip-{address.replace('.', '-')}.ec2.internal",
    )
    return dataclasses.replace(view, **changes)


class Instances:
    """An InstanceSource that marks each change, as the simulator does."""

    def __init__(self):
        self.live = {}
        self.mark = lambda ids: None
        self.largest_batch = 0

    def views(self, ids):
        self.largest_batch = max(self.largest_batch, len(ids))
        return {key: view for key in ids if (view := self.live.get(key))}

    def live_ids(self):
        return list(self.live)

    def launch(self, **changes):
        return self.change(new_view(**changes))

    def change(self, view, **changes):
        view = self.live[view.instance_id] = dataclasses.replace(
            self.live.get(view.instance_id, view), **changes
        )
        self.mark([view.instance_id])
        return view

    def terminate(self, view):
        del self.live[view.instance_id]
        self.mark([view.instance_id])


class Tapped:
    """A cluster that records its writes, and lets a test replace any method with `wrap`."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._wrappers = {}
        self.writes = []

    def wrap(self, method, wrapper):
        """`wrapper(call, *arguments)` runs in its place, and may `call()` the real one. None undoes it."""
        self._wrappers[method] = wrapper

    def __getattr__(self, name):
        if not callable(attribute := getattr(self._cluster, name)):
            return attribute

        def tapped(*arguments, **options):
            if name in ("create", "replace", "patch", "delete"):
                self.writes.append(name)
            wrapper = self._wrappers.get(name) or (lambda call, *_: call())
            return wrapper(lambda: attribute(*arguments, **options), *arguments)

        return tapped


class Rest:
    """Plain requests to a cluster's API, where `~` in a path stands for a namespace of the test's own."""

    def __init__(self, cluster):
        self.namespace = f"test-{uuid.uuid4().hex[:8]}"
        self.api_client = cluster.api_client()
        self("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})

    def raw(self, method, path, content=None, **headers):
        url = self.api_client.configuration.host + path.replace("~", f"namespaces/{self.namespace}")
        pool = self.api_client.rest_client.pool_manager
        return pool.request(method, url, body=content, headers=headers, retries=False)

    def send(self, method, path, body=None, content_type="application/json"):
        """The answer's status and body."""
        content = body if body is None or isinstance(body, str) else json.dumps(body)
        response = self.raw(method, path, content, **{"Content-Type": content_type})
        return response.status, json.loads(response.data)

    def __call__(self, *request):
        status, body = self.send(*request)
        assert status < 300, body
        return body

    def status(self, *request):
        return self.send(*request)[0]

    def patch(self, path, patch, patch_type=PatchType.MERGE):
        return self("PATCH", path, patch, patch_type.value)


def pod(name, node_name=None, labels=None, *, finalizers=(), owner=None, **spec):
    metadata = {"name": name, "labels": labels or {"app": "web"}, "finalizers": list(finalizers)}
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        metadata["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    spec = {"nodeName": node_name, "containers": [{"name": "main", "image": "web:1"}], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def workload(kind, name="web", **spec):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod("")["spec"]}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def budget(name="web", **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}, **spec}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": spec,
    }


def eviction(name, **options):
    return {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name},
        "deleteOptions": options,
    }


def ready(status="True"):
    """An object's status, with that Ready condition."""
    return {"status": {"conditions": [{"type": "Ready", "status": status}]}}


def conditions(body):
    return {condition["type"]: condition["status"] for condition in body["status"].get("conditions") or ()}
