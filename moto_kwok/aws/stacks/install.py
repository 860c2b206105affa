"""Gives moto's CloudFormation our resources."""

from __future__ import annotations

from moto_kwok.aws.compat import seams
from moto_kwok.aws.compat.patches import Patches
from moto_kwok.aws.stacks import eks, groups, iam

_RESOURCE_TYPES = {
    "AWS::EKS::Cluster": eks.Cluster,
    "AWS::EKS::Nodegroup": eks.Nodegroup,
    "AWS::IAM::ManagedPolicy": iam.ManagedPolicy,
}


def attach(patches: Patches) -> None:
    def mend() -> None:
        from moto_kwok.aws.compat import cloudformation

        cloudformation.mend(patches, _RESOURCE_TYPES)

    seams.intercept_stack_groups(patches, groups.create, groups.update)
    seams.before_first_stack(patches, mend)
