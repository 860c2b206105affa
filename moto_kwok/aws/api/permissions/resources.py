"""Find the ARN and tags of each kind of resource that the table names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from moto.ec2.models import EC2Backend
from moto.ec2.utils import EC2_PREFIX_TO_RESOURCE
from moto.eks.models import eks_backends
from moto.iam.models import IAMBackend, iam_backends
from moto.sqs.models import sqs_backends
from moto.ssm.models import ssm_backends

from moto_kwok.aws.autoscaling.group import Groups
from moto_kwok.aws.compat import private
from moto_kwok.aws.core.request import Params
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.index import InstanceIndex
from moto_kwok.aws.ec2.placement_groups import PlacementGroups
from moto_kwok.aws.ec2.tags import tags_of

Tags = Mapping[str, str]


@dataclass
class Resource:
    """What a policy can ask of a resource."""

    arn: str
    tags: Tags = field(default_factory=dict)


def find(scope: Scope, kind: str, name: str, params: Params) -> Resource | None:
    """None for a missing resource that makes the action fail anyway."""
    return _FINDERS[kind](scope, name, params) if kind in _FINDERS else _in_ec2(scope, kind, name)


def as_tags(tags: Tags | Iterable[Tags] | None) -> Tags:
    """From either of the forms that AWS's services use."""
    return tags if isinstance(tags, Mapping) else {t.get("Key", ""): t.get("Value", "") for t in tags or ()}


def _in_ec2(scope: Scope, kind: str, name: str, tagged_as: str = "") -> Resource:
    account = "" if kind in ("image", "snapshot") else scope.account
    arn = f"arn:{scope.partition}:ec2:{scope.region}:{account}:{kind}/{name}"
    return Resource(arn, tags_of(scope, tagged_as or name))


def _by_id(scope: Scope, resource_id: str, params: Params) -> Resource | None:
    prefix = resource_id.partition("-")[0]
    kind = "spot-instances-request" if prefix == "sir" else EC2_PREFIX_TO_RESOURCE.get(prefix, prefix)
    return _instance(scope, resource_id, params) if prefix == "i" else _in_ec2(scope, kind, resource_id)


def _instance(scope: Scope, instance_id: str, params: Params) -> Resource | None:
    return _in_ec2(scope, "instance", instance_id) if instance_id in scope[InstanceIndex].by_id else None


def _template(scope: Scope, name: str, params: Params) -> Resource | None:
    ec2 = scope[EC2Backend]
    template_id = name if name in ec2.launch_templates else ec2.launch_template_name_to_ids.get(name)
    return _in_ec2(scope, "launch-template", template_id) if template_id else None


def _placement_group(scope: Scope, name: str, params: Params) -> Resource | None:
    group = next((g for g in scope[PlacementGroups].by_id.values() if name in (g.id, g.name)), None)
    return _in_ec2(scope, "placement-group", group.name, group.id) if group else None


def _key_pair(scope: Scope, name: str, params: Params) -> Resource:
    return _in_ec2(scope, "key-pair", name, getattr(scope[EC2Backend].key_pairs.get(name), "id", ""))


def _group(scope: Scope, name: str, params: Params) -> Resource:
    if group := scope[Groups].by_name.get(name):
        return Resource(group.arn, group.tags)
    return Resource(scope.arn("autoscaling", f"autoScalingGroup:*:autoScalingGroupName/{name}"))


def _group_of(scope: Scope, instance_id: str, params: Params) -> Resource | None:
    group = scope[Groups].of_instance.get(instance_id)
    return Resource(group.arn, group.tags) if group else None


def _cluster(scope: Scope, name: str, params: Params) -> Resource:
    cluster = eks_backends[scope.account][scope.region].clusters.get(name)
    return Resource(scope.arn("eks", f"cluster/{name}"), (cluster and cluster.tags) or {})


def _nodegroup(scope: Scope, name: str, params: Params) -> Resource | None:
    cluster = eks_backends[scope.account][scope.region].clusters.get(params["clusterName"])
    nodegroup = cluster.nodegroups.get(name) if cluster else None
    return Resource(nodegroup.arn, nodegroup.tags or {}) if nodegroup else None


def _iam(scope: Scope) -> IAMBackend:
    return iam_backends[scope.account][scope.partition]


def _in_iam(scope: Scope, resource: str) -> str:
    return f"arn:{scope.partition}:iam::{scope.account}:{resource}"


def _role(scope: Scope, name: str, params: Params) -> Resource:
    for role in _iam(scope).roles.values():
        if name in (role.name, role.arn):
            tags: Any = role.tags  # by key, unless CloudFormation made the role
            return Resource(role.arn, as_tags(tags.values() if isinstance(tags, dict) else tags))
    return Resource(name if name.startswith("arn:") else _in_iam(scope, f"role/{name}"))


def _role_of_profile(scope: Scope, name: str, params: Params) -> Resource | None:
    profile = _iam(scope).instance_profiles.get(name.rpartition("/")[2])
    return _role(scope, profile.roles[0].name, params) if profile and profile.roles else None


def _profile(scope: Scope, name: str, params: Params) -> Resource:
    if profile := _iam(scope).instance_profiles.get(name):
        return Resource(profile.arn, as_tags(profile.tags))
    return Resource(_in_iam(scope, f"instance-profile/{name}"))


def _new_profile(scope: Scope, path: str, params: Params) -> Resource:
    return Resource(_in_iam(scope, f"instance-profile{path}"), as_tags(params.get("Tags")))


def _parameter(scope: Scope, name: str, params: Params) -> Resource:
    name = name.rpartition(":parameter")[2].partition(":")[0]  # it may be an ARN, and have a version
    account = "" if name.startswith("/aws/service/") else scope.account
    tags = private.resource_tags.of(ssm_backends[scope.account][scope.region]).get("Parameter", {})
    arn = f"arn:{scope.partition}:ssm:{scope.region}:{account}:parameter/{name.removeprefix('/')}"
    return Resource(arn, tags.get(name, {}))


def _queue(scope: Scope, url: str, params: Params) -> Resource:
    name = url.rpartition("/")[2]
    queue = sqs_backends[scope.account][scope.region].queues.get(name)
    return Resource(scope.arn("sqs", name), queue.tags if queue else {})


# Any other kind is one of EC2's, named by its id.
_FINDERS: dict[str, Callable[[Scope, str, Params], Resource | None]] = {
    "any": lambda scope, name, params: Resource("*"),
    "new": lambda scope, kind, params: _in_ec2(scope, kind, "*"),
    "by-id": _by_id,
    "instance": _instance,
    "launch-template": _template,
    "placement-group": _placement_group,
    "key-pair": _key_pair,
    "group": _group,
    "group-of": _group_of,
    "cluster": _cluster,
    "nodegroup": _nodegroup,
    "role": _role,
    "role-of-profile": _role_of_profile,
    "profile": _profile,
    "new-profile": _new_profile,
    "parameter": _parameter,
    "queue": _queue,
}
