"""moto is one per process, so the simulator attached to it is too."""

from __future__ import annotations

import threading
from collections.abc import Callable

from moto_kwok.aws.compat.mocking import start_mock_aws
from moto_kwok.cluster.embedded import EmbeddedCluster
from moto_kwok.errors import InstallError
from moto_kwok.settings import Settings
from moto_kwok.simulator.handle import Simulator


class Installation:
    """Counts its users. They share one simulator, unless they ask for different settings."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._simulator: Simulator | None = None
        self._users = 0

    def current(self) -> Simulator:
        if self._simulator is None:
            raise InstallError("moto-kwok is not active: use mock_kwok(), the kwok fixture or install()")
        return self._simulator

    def acquire(
        self,
        settings: Settings | None,
        embedded: EmbeddedCluster | None = None,
        default_owner: str | None = None,
    ) -> Simulator:
        """`settings` may be None to join whichever simulator is active."""
        with self._lock:
            if self._simulator is None:
                self._simulator = Simulator(settings or Settings(), embedded, default_owner)
            elif settings not in (None, self._simulator.settings):
                raise InstallError(
                    "moto-kwok is active already, with other settings; "
                    "give the kwok fixture its settings with @pytest.mark.kwok(...)"
                )
            self._users += 1
            return self._simulator

    def release(self, before_detaching: Callable[[], None] = lambda: None) -> None:
        with self._lock:
            simulator = self.current()
            self._users -= 1
            if self._users:
                return before_detaching()
            self._simulator = None
            try:
                simulator._stop()
            finally:
                try:
                    before_detaching()
                finally:
                    simulator._detach()

    def acquire_mocked(self, settings: Settings | None) -> tuple[Simulator, Callable[[], None]]:
        """Enter mock_aws too. Returns the simulator, and what undoes both."""
        stop_mock = start_mock_aws()
        try:
            simulator = self.acquire(settings)
        except BaseException:
            stop_mock()
            raise
        # moto resets as its mock stops, and does so much faster while our backends are in place.
        return simulator, lambda: self.release(stop_mock)

    @property
    def is_active(self) -> bool:
        return self._simulator is not None


INSTALLATION = Installation()
