"""The `kwok` fixture. `@pytest.mark.kwok(registration_delay=30)` gives it settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING

import pytest

from moto_kwok.errors import SettingsError
from moto_kwok.mock import KwokMock, settings_on

if TYPE_CHECKING:
    from moto_kwok.handle.simulator import Simulator


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kwok(**settings): settings for the kwok fixture")


@pytest.fixture
def kwok(request: pytest.FixtureRequest) -> Iterator[Simulator]:
    """Mock AWS with moto-kwok for one test, and give its handle."""
    with KwokMock(_settings_of(request)) as handle:
        yield handle


@pytest.fixture(autouse=True)
def _mock_kwok_without_fixture(request: pytest.FixtureRequest) -> Iterator[None]:
    """The mock of a test that has the marker but no `kwok` fixture, or whose class is under @mock_kwok().

    It covers the test's fixtures, set-up and tear-down too.
    """
    is_marked = any(marker.name == "kwok" for marker in request.node.own_markers)
    is_wanted = (is_marked and "kwok" not in request.fixturenames) or settings_on(request.cls) is not None
    with KwokMock(_settings_of(request)) if is_wanted else nullcontext():
        yield


def _settings_of(request: pytest.FixtureRequest) -> Mapping[str, object]:
    settings: dict[str, object] = {}
    for marker in reversed(list(request.node.iter_markers("kwok"))):  # the nearest wins
        if marker.args:
            raise SettingsError(f"@pytest.mark.kwok takes its settings by name, not {marker.args[0]!r}")
        settings |= marker.kwargs
    return settings or settings_on(getattr(request.node, "function", None), request.cls) or {}
