"""A public image's facts, from which its id follows."""

from __future__ import annotations

import datetime as dt
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

FIRST_RELEASE = dt.datetime(2026, 8, 1)  # each release that a scenario publishes is a day later

Releases = Mapping[str, int]  # how many a scenario has published, by family


@dataclass(frozen=True)
class ImageSpec:
    family: str
    name: str
    owner: str
    architecture: str
    created: dt.datetime
    disks: tuple[tuple[str, int], ...] = (("/dev/xvda", 20),)  # device and GiB, the root first
    platform: str | None = None
    owner_alias: str | None = "amazon"

    def id_in(self, region: str) -> str:
        return "ami-" + hashlib.sha256(f"{region} {self.owner} {self.name}".encode()).hexdigest()[:17]


def release_date(releases: Releases, family: str) -> dt.datetime:
    return FIRST_RELEASE + dt.timedelta(days=releases.get(family, 0))
