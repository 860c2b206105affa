"""The managed policies of a node's role. moto loads all of AWS's thousand on request, or none."""

from __future__ import annotations

import functools
import json
from typing import Any

from moto.iam.aws_managed_policies import aws_managed_policies_data
from moto.iam.models import AWSManagedPolicy, IAMBackend

_NAMES = (
    "AmazonEC2ContainerRegistryPullOnly",
    "AmazonEC2ContainerRegistryReadOnly",
    "AmazonEKS_CNI_Policy",
    "AmazonEKSWorkerNodePolicy",
    "AmazonSSMManagedInstanceCore",
)


def provide(iam: IAMBackend, arn: str) -> None:
    """Load the policy, if it is one of these."""
    name = arn.partition(":iam::aws:policy/")[2]
    if name in _NAMES and arn not in iam.managed_policies and (data := _documents().get(name)):
        iam.managed_policies[arn] = AWSManagedPolicy.from_data(name, iam.account_id, iam.region_name, data)


@functools.cache
def _documents() -> dict[str, Any]:
    return {name: data for name, data in json.loads(aws_managed_policies_data).items() if name in _NAMES}
