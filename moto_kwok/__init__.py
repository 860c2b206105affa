"""A moto plugin that gives EC2 a capacity market and mirrors its instances as kwok Nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from moto_kwok.errors import (
    BackgroundError,
    ClusterError,
    InstallError,
    MotoKwokError,
    ScenarioError,
    SettingsError,
    StateError,
)
from moto_kwok.mock import KwokMock, current, install, mock_kwok, uninstall
from moto_kwok.version import VERSION as __version__

if TYPE_CHECKING:
    from moto_kwok.simulator.handle import Simulator

__all__ = [
    "BackgroundError",
    "ClusterError",
    "InstallError",
    "KwokMock",
    "MotoKwokError",
    "ScenarioError",
    "SettingsError",
    "Simulator",
    "StateError",
    "__version__",
    "current",
    "install",
    "mock_kwok",
    "uninstall",
]


def __getattr__(name: str) -> Any:
    """pytest imports this package in every run, and moto's EC2 takes over a second to load."""
    if name == "Simulator":
        from moto_kwok.simulator.handle import Simulator

        return Simulator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
