"""The ways to switch the plugin on. moto is imported on first use, so importing this changes nothing."""

from __future__ import annotations

import functools
import inspect
import unittest
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from moto_kwok.errors import InstallError
from moto_kwok.settings import Settings, load_settings

if TYPE_CHECKING:
    from moto_kwok.simulator.handle import Simulator
    from moto_kwok.simulator.installation import Installation

Target = TypeVar("Target", bound=Callable[..., Any])


class KwokMock:
    """A decorator for functions and classes, a context manager, and start() / stop()."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        self._settings = settings
        self._stops: list[Callable[[], None]] = []

    def start(self) -> Simulator:
        simulator, stop = _installation().acquire_mocked(_settings_for(self._settings))
        self._stops.append(stop)
        return simulator

    def stop(self) -> None:
        if not self._stops:
            raise InstallError("stop() was called before start()")
        self._stops.pop()()

    def __enter__(self) -> Simulator:
        return self.start()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def __call__(self, target: Target) -> Target:
        if inspect.isclass(target):
            self._decorate_class(target)
            return target
        return cast(Target, self._decorate_function(target))

    def _decorate_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def mocked(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        @functools.wraps(function)
        async def mocked_coroutine(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        return mocked_coroutine if inspect.iscoroutinefunction(function) else mocked

    def _decorate_class(self, cls: Any) -> None:
        """Each test gets one simulator, which its set-up and tear-down share."""
        if issubclass(cls, unittest.TestCase):
            cls.run = self._decorate_function(cls.run)
            return
        set_up, tear_down = getattr(cls, "setup_method", None), getattr(cls, "teardown_method", None)
        for name, member in inspect.getmembers(cls, inspect.isfunction):
            is_static = isinstance(inspect.getattr_static(cls, name), staticmethod)
            if not (name.startswith("_") or is_static or member in (set_up, tear_down)):
                setattr(cls, name, self._decorate_function(member))

        def setup_method(test: object, method: object = None) -> None:
            self.start()
            try:
                _call_hook(set_up, test, method)
            except BaseException:
                self.stop()
                raise

        def teardown_method(test: object, method: object = None) -> None:
            try:
                _call_hook(tear_down, test, method)
            finally:
                self.stop()

        cls.setup_method, cls.teardown_method = setup_method, teardown_method


@overload
def mock_kwok(target: Target, /) -> Target: ...
@overload
def mock_kwok(**settings: object) -> KwokMock: ...
def mock_kwok(target: Any = None, /, **settings: object) -> Any:
    """Mock AWS with the plugin in place. The keyword arguments are the settings."""
    if target is not None and not callable(target):
        raise TypeError(f"mock_kwok takes its settings by name, not {target!r}")
    return KwokMock(settings) if target is None else KwokMock(settings)(target)


def install(**settings: object) -> Simulator:
    """Attach the plugin to this process's moto, and enter no mock. `uninstall` undoes it."""
    return _installation().acquire(_settings_for(settings))


def uninstall() -> None:
    _installation().release()


def current() -> Simulator:
    """The handle of the active mock_kwok, fixture or install()."""
    return _installation().current()


def _settings_for(given: Mapping[str, object]) -> Settings | None:
    return None if _installation().is_active and not given else load_settings(given)


def _installation() -> Installation:
    try:
        from moto_kwok.simulator.installation import INSTALLATION
    except (ImportError, AttributeError) as error:
        from importlib.metadata import version

        raise InstallError(f"moto-kwok cannot load with moto {version('moto')}: {error}") from error
    return INSTALLATION


def _call_hook(hook: Callable[..., object] | None, test: object, method: object) -> None:
    """pytest lets these hooks take the test method or not."""
    if hook is not None:
        hook(test, *[method][: len(inspect.signature(hook).parameters) - 1])
