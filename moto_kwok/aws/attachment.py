"""How moto's objects, which moto builds and discards as it likes, reach the installed plugin."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from moto_kwok.aws.cloud import Cloud


class Attached:
    cloud: ClassVar[Cloud]  # exists only while the seams are installed
