"""A group's tags."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from moto_kwok.aws.autoscaling import shapes
from moto_kwok.aws.autoscaling.actions import Result
from moto_kwok.aws.autoscaling.faults import check_one_of, fault, invalid
from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.autoscaling.member import Document
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.launch_data import Data, is_true

_MAX_TAGS = 50
_FIELDS = {
    "auto-scaling-group": "ResourceId",
    "key": "Key",
    "value": "Value",
    "propagate-at-launch": "PropagateAtLaunch",
}


def create_or_update_tags(scope: Scope, params: shapes.CreateOrUpdateTagsTypeTypeDef) -> None:
    by_group = _by_group(scope, params.get("Tags", ()))
    for group, tags in by_group.items():
        check(group, tags)
    for group, tags in by_group.items():
        put(group, tags)


def delete_tags(scope: Scope, params: shapes.DeleteTagsTypeTypeDef) -> None:
    for group, tags in _by_group(scope, params.get("Tags", ())).items():
        remove(group, tags)


def describe_tags(scope: Scope, params: shapes.DescribeTagsTypeTypeDef) -> Result:
    """List tags. Filters are ANDed, but those that share a name are ORed, which kops relies on."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for entry in params.get("Filters", ()):
        check_one_of("Filters.Name", entry.get("Name"), _FIELDS)
        field, values = _FIELDS[entry["Name"]], entry.get("Values", ())
        wanted[field].update(map(str.capitalize, values) if field == "PropagateAtLaunch" else values)
    matching = [
        tag
        for group in scope[Groups].by_name.values()
        for tag in described(group)
        if all(str(tag[field]) in values for field, values in wanted.items())
    ]
    return {"Tags": matching}


def check(group: Group, tags: Sequence[Data]) -> None:
    for tag in tags:
        if not 0 < len(tag.get("Key", "")) <= 128 or len(str(tag.get("Value", ""))) > 256:
            raise invalid("A tag's key must have 1 to 128 characters, and its value at most 256.")
        if tag["Key"].startswith("aws:"):
            group.scope.aws_refuses(invalid("Tag keys starting with 'aws:' are reserved for internal use"))
    keys = {*group.tags, *(tag["Key"] for tag in tags)}
    if sum(not key.startswith("aws:") for key in keys) > _MAX_TAGS:
        raise fault("LimitExceeded", f"An Auto Scaling group can have at most {_MAX_TAGS} tags.")


def put(group: Group, tags: Sequence[Data]) -> None:
    for tag in tags:
        group.tags[tag["Key"]] = "" if tag.get("Value") is None else str(tag["Value"])
        if is_true(tag.get("PropagateAtLaunch")):
            group.propagated.add(tag["Key"])
        else:
            group.propagated.discard(tag["Key"])


def remove(group: Group, tags: Sequence[Data]) -> None:
    for tag in tags:
        group.tags.pop(tag.get("Key", ""), None)
        group.propagated.discard(tag.get("Key", ""))


def described(group: Group) -> list[Document]:
    resource = {"ResourceId": group.name, "ResourceType": "auto-scaling-group"}
    return [
        {**resource, "Key": key, "Value": value, "PropagateAtLaunch": key in group.propagated}
        for key, value in group.tags.items()
    ]


def _by_group(scope: Scope, tags: Sequence[Data]) -> dict[Group, list[Data]]:
    by_group = defaultdict(list)
    for tag in tags:
        by_group[scope[Groups].to_change(tag.get("ResourceId", ""))].append(tag)
    return by_group
