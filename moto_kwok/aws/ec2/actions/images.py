"""Register and list images. moto drops most of what RegisterImage is given."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moto.ec2.models import EC2Backend

from moto_kwok.aws.core import ids
from moto_kwok.aws.core.errors import invalid_value
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2 import filters
from moto_kwok.aws.ec2.actions import stop_if_dry_run
from moto_kwok.aws.ec2.images import provider
from moto_kwok.aws.ec2.images.ami import Ami
from moto_kwok.aws.ec2.launch_data import tags_by_type
from moto_kwok.aws.ec2.tags import set_tags

if TYPE_CHECKING:
    from types_boto3_ec2 import type_defs as api

_ARCHITECTURES = ("i386", "x86_64", "arm64", "x86_64_mac", "arm64_mac")


def register_image(scope: Scope, params: api.RegisterImageRequestTypeDef) -> object:
    architecture = params.get("Architecture", "x86_64")
    if architecture not in _ARCHITECTURES:
        raise invalid_value(f"Invalid value '{architecture}' for architecture.")
    stop_if_dry_run(params)
    image = Ami(
        scope[EC2Backend],
        ids.resource_id("ami"),
        name=params["Name"],
        description=params.get("Description", ""),
        architecture=architecture,
        virtualization_type=params.get("VirtualizationType", "hvm"),
        root_device_name=params.get("RootDeviceName", "/dev/sda1"),
        root_device_type="ebs",
        creation_date=scope.clock.timestamp(),  # type: ignore[arg-type,unused-ignore]
    )
    # Snapshots are left out of what a launch inherits, since they are often made up.
    image.launch_mappings = [
        {**mapping, "Ebs": {name: value for name, value in mapping["Ebs"].items() if name != "SnapshotId"}}
        for mapping in params.get("BlockDeviceMappings", ())
        if mapping.get("DeviceName") and mapping.get("Ebs", {}).get("VolumeSize")
    ]
    scope[EC2Backend].amis[image.id] = image
    set_tags(scope, image.id, tags_by_type(params.get("TagSpecifications")).get("image"))
    return {"ImageId": image.id}


def describe_images(scope: Scope, params: api.DescribeImagesRequestTypeDef) -> object:
    stop_if_dry_run(params)
    provider.provide_named(scope, filters.values_of(params, "name"))
    image_ids, users = list(params.get("ImageIds", ())), list(params.get("ExecutableUsers", ()))
    return {"Images": scope[EC2Backend].describe_images(image_ids, {}, users, list(params.get("Owners", ())))}
