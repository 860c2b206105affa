"""The `kwok` fixture. `@pytest.mark.kwok(registration_delay=30)` gives it settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING

import pytest

from moto_kwok.mock import mock_kwok, settings_on

if TYPE_CHECKING:
    from moto_kwok.simulator.handle import Simulator


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kwok(**settings): settings for the kwok fixture")


@pytest.fixture
def kwok(request: pytest.FixtureRequest) -> Iterator[Simulator]:
    """Mock AWS with moto-kwok for one test, and give its handle."""
    with mock_kwok(**_settings_of(request)) as handle:
        yield handle


@pytest.fixture(autouse=True)
def _mock_kwok_class(request: pytest.FixtureRequest) -> Iterator[None]:
    """For a class under @mock_kwok(): its fixtures, set-up, test and tear-down share one simulator."""
    with nullcontext() if settings_on(request.cls) is None else mock_kwok(**_settings_of(request)):
        yield


def _settings_of(request: pytest.FixtureRequest) -> Mapping[str, object]:
    settings: dict[str, object] = {}
    for marker in reversed(list(request.node.iter_markers("kwok"))):  # the nearest wins
        settings |= marker.kwargs
    return settings or settings_on(getattr(request.node, "function", None), request.cls) or {}
