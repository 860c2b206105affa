"""Placement groups, which moto does not have."""

from __future__ import annotations

from moto_kwok.aws.ec2 import builder, filters, lifecycle
from moto_kwok.aws.ec2.actions import stop_if_dry_run
from moto_kwok.aws.ec2.launch_data import Data, tags_by_type
from moto_kwok.aws.ec2.placement_groups import MOST_PER_ZONE, PlacementGroup
from moto_kwok.aws.errors import ec2_error, invalid_value, missing
from moto_kwok.aws.region import Region
from moto_kwok.aws.wire import ids

_FIELDS = {
    "group-name": "GroupName",
    "group-arn": "GroupArn",
    "spread-level": "SpreadLevel",
    "state": "State",
    "strategy": "Strategy",
}


def create_placement_group(region: Region, params: Data) -> object:
    name, strategy = params.get("GroupName"), params.get("Strategy", "cluster")
    if not name:
        raise missing("groupName")
    if strategy not in ("cluster", "spread", "partition"):
        raise invalid_value(f"Invalid value '{strategy}' for Strategy.")
    partitions = params.get("PartitionCount", 2 if strategy == "partition" else None)
    if partitions is not None and (strategy != "partition" or not 1 <= partitions <= MOST_PER_ZONE):
        raise invalid_value(
            f"PartitionCount needs the partition strategy, and a value from 1 to {MOST_PER_ZONE}."
        )
    if region.placement_groups.find(name):
        raise ec2_error("InvalidPlacementGroup.Duplicate", f"The placement group '{name}' already exists.")
    stop_if_dry_run(params)
    level = params.get("SpreadLevel", "rack") if strategy == "spread" else None
    group = PlacementGroup(ids.resource_id("pg"), name, strategy, partitions, level)
    region.placement_groups.by_id[group.id] = group
    builder.set_tags(region, group.id, tags_by_type(params.get("TagSpecifications")).get("placement-group"))
    return {"PlacementGroup": region.placement_groups.describe(group)}


def describe_placement_groups(region: Region, params: Data) -> object:
    stop_if_dry_run(params)
    groups = region.placement_groups
    wanted = [*params.get("GroupNames", ()), *params.get("GroupIds", ())] or groups.by_id
    described = [groups.describe(group) for group in dict.fromkeys(map(groups.get, wanted))]
    return {"PlacementGroups": filters.select(described, params, _FIELDS)}


def delete_placement_group(region: Region, params: Data) -> object:
    group = region.placement_groups.get(params["GroupName"])
    members = (i for i in region.instances if getattr(i.placement, "group_id", None) == group.id)
    if any(member.state not in lifecycle.ENDING for member in members):
        raise ec2_error("InvalidPlacementGroup.InUse", f"The placement group '{group.name}' is in use.")
    stop_if_dry_run(params)
    del region.placement_groups.by_id[group.id]
    region.backend.tags.pop(group.id, None)
    return {}


ACTIONS = (create_placement_group, describe_placement_groups, delete_placement_group)
