"""Register and list images. moto drops most of what RegisterImage is given."""

from __future__ import annotations

from moto.ec2.models import EC2Backend

from moto_kwok.aws.core import ids
from moto_kwok.aws.core.errors import invalid_value
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2 import filters
from moto_kwok.aws.ec2.actions import stop_if_dry_run
from moto_kwok.aws.ec2.images import provider
from moto_kwok.aws.ec2.images.ami import Ami
from moto_kwok.aws.ec2.launch_data import Data, tags_by_type
from moto_kwok.aws.ec2.tags import set_tags, tags_of

_ARCHITECTURES = ("i386", "x86_64", "arm64", "x86_64_mac", "arm64_mac")
_PLAIN = """architecture creation-date description hypervisor image-type is-public kernel-id name owner-alias
    owner-id platform root-device-name root-device-type source-instance-id state virtualization-type"""
_FIELDS = {
    **{name: name.replace("-", "_") for name in _PLAIN.split()},
    "image-id": "id",
    "product-code": "product_codes",
    "sriov-net-support": "sriov",
    "block-device-mapping.device-name": "block_device_mappings.DeviceName",
    "block-device-mapping.snapshot-id": "block_device_mappings.Ebs.SnapshotId",
    "block-device-mapping.volume-size": "block_device_mappings.Ebs.VolumeSize",
    "block-device-mapping.volume-type": "block_device_mappings.Ebs.VolumeType",
}


def register_image(scope: Scope, params: Data) -> object:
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
    sized = [
        m
        for m in params.get("BlockDeviceMappings", ())
        if m.get("DeviceName") and m.get("Ebs", {}).get("VolumeSize")
    ]
    image.launch_mappings = [
        {**m, "Ebs": {k: v for k, v in m["Ebs"].items() if k != "SnapshotId"}} for m in sized
    ]
    scope[EC2Backend].amis[image.id] = image
    set_tags(scope, image.id, tags_by_type(params.get("TagSpecifications")).get("image"))
    return {"ImageId": image.id}


def describe_images(scope: Scope, params: Data) -> object:
    stop_if_dry_run(params)
    backend, entries = scope[EC2Backend], params.get("Filters", ())
    for entry in entries:
        if entry.get("Name") == "name":
            provider.provide_named(scope, entry.get("Values", ()))
    ours = [e for e in entries if e.get("Name") in _FIELDS or e.get("Name", "tag").startswith("tag")]
    motos = {entry["Name"]: entry.get("Values", []) for entry in entries if entry not in ours}
    images = backend.describe_images(
        params.get("ImageIds"), motos, params.get("ExecutableUsers"), params.get("Owners")
    )
    passes = filters.compile_filters(ours, _FIELDS, lambda image: tags_of(scope, image.id))
    return filters.page(list(filter(passes, images)), params, "Images")


ACTIONS = (register_image, describe_images)
