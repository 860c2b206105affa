"""Snapshots and images, other than the samples that moto loads by itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.ec2.models.elastic_block_store import Snapshot, Volume

from moto_kwok.aws.ec2.images.ami import Ami
from moto_kwok.aws.ec2.images.spec import ImageSpec
from moto_kwok.aws.records.kind import Ec2Kind, Fields, Json, Records, moment

_SNAPSHOT = Fields(
    SnapshotId="id",
    Description="description",
    StartTime=("start_time", moment),
    State="status",
    Encrypted="encrypted",
    KmsKeyId="kms_key_id",
    OwnerId="owner_id",
    ImageId="from_ami",
    VolumeId="volume.id",
    VolumeSize="volume.size",
    PermittedGroups=("create_volume_permission_groups", set),
    PermittedUserIds=("create_volume_permission_userids", set),
)
_IMAGE = Fields(
    Name="name",
    Description="description",
    State="state",
    ImageType="image_type",
    ImageLocation="image_location",
    OwnerId="owner_id",
    ImageOwnerAlias="owner_alias",
    VirtualizationType="virtualization_type",
    Architecture="architecture",
    KernelId="kernel_id",
    Platform="platform",
    Hypervisor="hypervisor",
    RootDeviceName="root_device_name",
    RootDeviceType="root_device_type",
    SriovNetSupport="sriov",
    CreationDate=("creation_date", moment),
    ProductCodes=("product_codes", set),
    BootMode="boot_mode",
    SourceInstanceId="instance_id",
    LaunchPermissions="launch_permissions",
    BlockDeviceMappings="launch_mappings",
    DeprecationTime="deprecation_time",
)


class SnapshotKind(Ec2Kind):
    name, prefix, is_numerous = "Snapshot", "snap", True

    def resources(self, backend: Any) -> Mapping[str, Any]:
        snapshots: Mapping[str, Any] = backend.snapshots
        return snapshots

    def dump(self, backend: Any, snapshot: Any) -> Json | None:
        image = backend.amis.get(snapshot.from_ami)
        is_stored = not _is_sample(image) if image else snapshot.owner_id == backend.account_id
        return _SNAPSHOT.dump(snapshot) if is_stored else None

    def load(self, backend: Any, records: Records) -> None:
        for snapshot_id, record in records.items():
            backend.snapshots[snapshot_id] = _new_snapshot(backend, record)


class ImageKind(Ec2Kind):
    name, prefix = "Image", "ami"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return {key: image for key, image in list(backend.amis.items()) if _is_stored(backend, image)}

    def dump(self, backend: Any, image: Any) -> Json:
        if _is_sample(image):
            return {}  # for its tags
        record = {**_IMAGE.dump(image), "Snapshot": _SNAPSHOT.dump(image.ebs_snapshot)}
        return record | ({"Family": image.spec.family} if getattr(image, "spec", None) else {})

    def parts(self, image: Any) -> tuple[str, ...]:
        return (image.ebs_snapshot.id,)

    def load(self, backend: Any, records: Records) -> None:
        for image_id, record in records.items():
            if "Snapshot" not in record:
                continue
            image = backend.amis[image_id] = Ami(backend, image_id)
            _IMAGE.load(image, record)
            del backend.snapshots[image.ebs_snapshot.id]
            stored = record["Snapshot"]
            image.ebs_snapshot = backend.snapshots.get(stored["SnapshotId"]) or _new_snapshot(backend, stored)
            if "Family" in record:
                image.spec = _spec(record)


def _is_sample(image: Any) -> bool:
    return image.owner_alias == "amazon" and not getattr(image, "spec", None)


def _is_stored(backend: Any, image: Any) -> bool:
    return not _is_sample(image) or bool(backend.tags.get(image.id))


def _new_snapshot(backend: Any, record: Json) -> Any:
    """On a volume of its own, as the one that it was taken from may be gone."""
    no_zone: Any = None
    volume = Volume(backend, record["VolumeId"], record["VolumeSize"], no_zone, encrypted=record["Encrypted"])
    snapshot = Snapshot(backend, record["SnapshotId"], volume, "")
    _SNAPSHOT.load(snapshot, record)
    return snapshot


def _spec(record: Json) -> ImageSpec:
    return ImageSpec(
        record["Family"],
        record["Name"],
        record["OwnerId"],
        record["Architecture"],
        moment(record["CreationDate"]),
        tuple((disk["DeviceName"], disk["Ebs"]["VolumeSize"]) for disk in record["BlockDeviceMappings"]),
        record["Platform"],
        record["ImageOwnerAlias"],
    )


KINDS = (SnapshotKind(), ImageKind())
