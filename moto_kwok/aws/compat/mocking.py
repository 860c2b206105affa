"""moto's in-process mock, for the layers that may not import moto."""

from __future__ import annotations

from collections.abc import Callable

from moto import mock_aws, settings

from moto_kwok.errors import InstallError


def start_mock_aws() -> Callable[[], None]:
    """Returns what stops it."""
    if settings.TEST_SERVER_MODE or settings.is_test_proxy_mode():
        raise InstallError(
            "moto is set to use a server in another process, which mock_kwok cannot reach; "
            "run `moto-kwok serve` as that server instead"
        )
    mock = mock_aws()
    mock.start()
    return mock.stop
