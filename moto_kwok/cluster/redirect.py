"""Makes Kubernetes clients that look for a cluster by themselves find ours. It imports none of them."""

from __future__ import annotations

import asyncio
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from unittest.mock import patch

# The official client and its asynchronous forms, which read $KUBECONFIG once, on import.
_CONFIG_PACKAGES = ("kubernetes.config", "kubernetes.aio.config", "kubernetes_asyncio.config")
_LOCATION = "KUBE_CONFIG_DEFAULT_LOCATION"


@contextmanager
def redirected_kubeconfig(kubeconfig_path: Callable[[], str]) -> Iterator[None]:
    """While it lasts, that file stands in for the user's kubeconfig and for the pod's service account."""
    path, own_path = kubeconfig_path(), os.environ.get("KUBECONFIG", "~/.kube/config")
    with ExitStack() as undo:

        def redirect_on_import(config: ModuleType) -> None:
            for module in (config, config.kube_config):
                setattr(module, _LOCATION, own_path)  # what it would have read, and keeps afterwards
            _redirect(config, path, undo)

        # Without the service's address, a test that runs in a pod does not take that pod's cluster.
        variables = {"KUBECONFIG": path, "KUBERNETES_SERVICE_HOST": None, "KUBERNETES_SERVICE_PORT": None}
        for name, value in variables.items():
            undo.callback(_set_variable, name, os.environ.get(name))
            _set_variable(name, value)
        for name in _CONFIG_PACKAGES:
            if hasattr(sys.modules.get(name), "kube_config"):  # a suite may have put a stub in its place
                _redirect(sys.modules[name], path, undo)
        sys.meta_path.insert(0, hook := _ImportHook(redirect_on_import))
        undo.callback(sys.meta_path.remove, hook)
        yield


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _redirect(config: ModuleType, path: str, undo: ExitStack) -> None:
    """Patch what the package's functions look up, as a caller may have imported those by name."""

    def load(client_configuration: object = None) -> None:
        loading = config.kube_config.load_kube_config(path, client_configuration=client_configuration)
        if inspect.iscoroutine(loading):
            with ThreadPoolExecutor() as pool:  # this thread may be running a loop already
                pool.submit(asyncio.run, loading).result()

    for owner, name, value in (
        (config, _LOCATION, path),
        (config.kube_config, _LOCATION, path),
        (config.incluster_config.InClusterConfigLoader, "load_and_set", staticmethod(load)),
        (config.kube_config.Configuration, "_default", _LoadedOnUse(load)),
    ):
        undo.enter_context(patch.object(owner, name, value, create=True))


class _LoadedOnUse:
    """The client's default Configuration, for code that loaded its kubeconfig before the mock began."""

    def __init__(self, load: Callable[[], None]) -> None:
        self._load = load

    def __get__(self, instance: object, owner: type) -> object:
        self._load()  # which puts a real default in our place
        return inspect.getattr_static(owner, "_default")


class _ImportHook:
    """Tells of each config package once it has been imported."""

    def __init__(self, on_import: Callable[[ModuleType], None]) -> None:
        self._on_import = on_import

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _CONFIG_PACKAGES else None
        if spec and (loader := spec.loader):

            def exec_module(module: ModuleType) -> None:
                del loader.exec_module
                loader.exec_module(module)
                self._on_import(module)

            loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
