"""Put a public image into a region when somebody first asks for it."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING

from moto_kwok.aws.ec2.filters import value_test
from moto_kwok.aws.ec2.image import Ami
from moto_kwok.aws.images import eks, linux
from moto_kwok.aws.images.spec import ImageSpec, release_date

if TYPE_CHECKING:
    from moto_kwok.aws.cloud import Cloud
    from moto_kwok.aws.region import Region

FAMILIES = (*eks.FAMILIES, *linux.FAMILIES)


def provide(region: Region, spec: ImageSpec) -> str:
    image_id = spec.id_in(region.name)
    if image_id not in region.backend.amis:
        image = region.backend.amis[image_id] = Ami(
            region.backend,
            image_id,
            name=spec.name,
            description=f"Simulated {spec.family} image",
            owner_id=spec.owner,
            owner_alias=spec.owner_alias,
            public=True,
            virtualization_type="hvm",
            architecture=spec.architecture,
            creation_date=spec.created,  # type: ignore[arg-type,unused-ignore]
            platform=spec.platform,
            hypervisor="xen",
            root_device_type="ebs",
            root_device_name=spec.disks[0][0],
        )
        image.spec = spec
        image.launch_mappings = [
            {
                "DeviceName": device,
                "Ebs": {"VolumeSize": size, "VolumeType": "gp3", "DeleteOnTermination": True},
            }
            for device, size in spec.disks
        ]
        region.touch(image_id)
    return image_id


def parameter(region: Region, path: str) -> tuple[str, dt.datetime] | None:
    """A public parameter's value and when it was set."""
    releases = region.cloud.image_releases
    spec = eks.at_path(path, releases) or linux.at_path(path, releases)
    return (provide(region, spec), spec.created) if spec else None


def provide_named(region: Region, patterns: Sequence[str]) -> None:
    """Only for patterns that name a family, so that a wide listing does not conjure images up."""
    version, releases = region.cloud.settings.kubernetes_minor, region.cloud.image_releases
    for pattern in patterns:
        if pattern.startswith(eks.NAME_PREFIXES):
            candidates = eks.candidates(pattern, version, releases)
        elif pattern.startswith(linux.NAME_PREFIXES):
            candidates = linux.candidates(pattern, releases)
        else:
            continue
        matches = value_test([pattern])
        for spec in candidates:
            if matches(spec.name):
                provide(region, spec)


def publish(cloud: Cloud, family: str) -> None:
    """Older images become deprecated, which is what makes Karpenter drop its cached `latest`."""
    cloud.image_releases[family] += 1
    newest = release_date(cloud.image_releases, family)
    now = cloud.clock.timestamp() - dt.timedelta(seconds=cloud.clock.skipped)  # clients use their own clock
    for region in cloud.regions.values():
        for image in region.backend.amis.values():
            spec = getattr(image, "spec", None)
            if spec and spec.family == family and spec.created < newest:
                image.deprecation_time = image.deprecation_time or f"{now.isoformat()[:19]}.000Z"
                region.touch(image.id)
