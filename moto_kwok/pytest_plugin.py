"""The `kwok` fixture. `@pytest.mark.kwok(registration_delay=30)` gives it settings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from moto_kwok.mock import mock_kwok

if TYPE_CHECKING:
    from moto_kwok.simulator.handle import Simulator


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kwok(**settings): settings for the kwok fixture")


@pytest.fixture
def kwok(request: pytest.FixtureRequest) -> Iterator[Simulator]:
    """Mock AWS with moto-kwok for one test, and give its handle."""
    settings: dict[str, object] = {}
    for marker in reversed(list(request.node.iter_markers("kwok"))):  # the nearest wins
        settings |= marker.kwargs
    with mock_kwok(**settings) as handle:
        yield handle
