"""Builds Nodes from moto's instance type data, and user data in each form."""

import datetime as dt
import functools
import itertools
import json

from moto.ec2.models.instance_types import INSTANCE_TYPES

from moto_kwok.instance_type import InstanceType
from moto_kwok.nodes.manifest import build_node
from moto_kwok.nodes.view import InstanceView
from moto_kwok.settings import Settings

NOW = dt.datetime(2025, 1, 2, 3, 4, 5, tzinfo=dt.timezone.utc)
_serials = itertools.count()


@functools.cache
def instance_type(name):
    if name not in INSTANCE_TYPES:
        return InstanceType.unknown(name)
    return InstanceType.from_description(INSTANCE_TYPES[name])


def view(type_name="m5.large", user_data=b"", **fields):
    defaults = {
        "instance_id": f"i-{next(_serials):017x}",
        "region": "us-east-1",
        "zone": "us-east-1a",
        "zone_id": "use1-az6",
        "instance_type": instance_type(type_name),
        "capacity_type": "on-demand",
        "private_ip": "10.0.1.7",
        "private_dns_name": "ip-10-0-1-7.ec2.internal",
        "user_data": user_data.encode() if isinstance(user_data, str) else user_data,
    }
    return InstanceView(**defaults | fields)


def node(type_name="m5.large", settings=None, **fields):
    return build_node(view(type_name, **fields), settings or Settings(), "tests", NOW)


def labels(built):
    return built["metadata"]["labels"]


def added_labels(built):
    """The labels that a plain instance's Node lacks."""
    usual = {*labels(node()), "node.kubernetes.io/windows-build"}
    return {key: value for key, value in labels(built).items() if key not in usual}


def taints(built):
    return [(t["key"], t.get("value", ""), t["effect"]) for t in built["spec"].get("taints", [])]


def capacity(built):
    return built["status"]["capacity"]


def allocatable(built):
    return built["status"]["allocatable"]


def info(built):
    return built["status"]["nodeInfo"]


def node_config(instance=None, **kubelet):
    spec = {"kubelet": kubelet, "instance": instance}
    return json.dumps({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec})


def bootstrap(kubelet_arguments, options=""):
    return f"#!/bin/bash\n/etc/eks/bootstrap.sh demo {options} --kubelet-extra-args '{kubelet_arguments}'\n"


def powershell(kubelet_arguments):
    return (
        "<powershell>\n"
        '[string]$Script = "$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1"\n'
        f"& $Script -EKSClusterName 'demo' -KubeletExtraArgs '{kubelet_arguments}' -DNSClusterIP 10.0.0.10\n"
        "</powershell>"
    )


def multipart(*parts, boundary="//"):
    """Each part is its content type, with any further headers, and its body."""
    bodies = "".join(f"--{boundary}\nContent-Type: {headers}\n\n{body}\n" for headers, body in parts)
    return (
        f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{boundary}"\n\n{bodies}--{boundary}--\n'
    )
