"""Make an EC2NodeClass from another account work in the simulated one."""

from __future__ import annotations

import contextlib
import copy
import json

import boto3
from botocore.exceptions import ClientError

from moto_kwok.cluster.manifests import Manifest
from moto_kwok.cluster.protocol import Json

# For each selector: the call that lists its resources, and the filters for a term's `id` and `name`.
_SELECTORS = {
    "subnetSelectorTerms": ("describe_subnets", "Subnets", "subnet-id", ""),
    "securityGroupSelectorTerms": ("describe_security_groups", "SecurityGroups", "group-id", "group-name"),
    "amiSelectorTerms": ("describe_images", "Images", "image-id", "name"),
}
_WITHOUT_STAND_IN = ("capacityReservationSelectorTerms", "placementGroupSelector")
_TRUST = {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}


def provide_for(node_class: Manifest, session: boto3.Session, cluster: Json) -> tuple[Manifest, list[str]]:
    """Create its role or profile. Returns it with stand-ins for what else is missing, and a list of those."""
    body = copy.deepcopy(node_class.body)
    spec, iam, missing = body.setdefault("spec", {}), session.client("iam"), []
    with contextlib.suppress(ClientError):  # it exists
        if role := spec.get("role"):
            policy = json.dumps({"Version": "2012-10-17", "Statement": [_TRUST]})
            iam.create_role(RoleName=role.rpartition("/")[2], AssumeRolePolicyDocument=policy)
        if profile := spec.get("instanceProfile"):
            iam.create_instance_profile(InstanceProfileName=profile)
            iam.add_role_to_instance_profile(InstanceProfileName=profile, RoleName=cluster["node_role"])
    family = spec.get("amiFamily", "Custom").replace("Custom", "AL2023").lower()
    ours = {"tags": {"karpenter.sh/discovery": cluster["cluster_name"]}}
    for selector in _SELECTORS:
        terms = spec.get(selector) or []
        if terms and not any(_selects_something(session, selector, term) for term in terms):
            spec[selector] = [{"alias": f"{family}@latest"} if selector == "amiSelectorTerms" else ours]
            missing.append(f"{selector} {json.dumps(terms)} became {json.dumps(spec[selector])}")
    missing += [f"{selector} was removed" for selector in _WITHOUT_STAND_IN if spec.pop(selector, None)]
    return node_class._replace(body=body), missing


def _selects_something(session: boto3.Session, selector: str, term: Json) -> bool:
    if "alias" in term or "ssmParameter" in term:  # the public ones are all there
        return bool(term.get("ssmParameter", "/aws/service/").startswith("/aws/service/"))
    action, result, by_id, by_name = _SELECTORS[selector]
    filters = {by_id: term.get("id"), by_name: term.get("name")}
    filters |= {f"tag:{key}": value for key, value in (term.get("tags") or {}).items()}
    query: Json = {
        "Filters": [{"Name": name, "Values": [str(v)]} for name, v in filters.items() if name and v]
    }
    if owner := term.get("owner"):
        query["Owners"] = [str(owner)]
    return bool(getattr(session.client("ec2"), action)(**query)[result])
