"""Patches that let the `kubernetes` package and freezegun live in one process.

The changes are harmless and stay, as the import that makes them necessary cannot be undone either.
"""

from __future__ import annotations

import functools
import importlib
import sys
import types

_LAZY_PACKAGES = ("kubernetes.client", "kubernetes.client.api", "kubernetes.client.models")


@functools.cache
def prepare_kubernetes() -> None:
    """Apply the patches, if freezegun is installed. Call it before importing `kubernetes`."""
    try:
        freezegun = importlib.import_module("freezegun.api")
    except ImportError:
        return

    # A model that is first used in frozen time has freezegun's class as the type of its timestamps.
    freezegun.FakeDatetime.__get_pydantic_core_schema__ = classmethod(lambda *_: {"type": "datetime"})

    # freezegun reads every attribute of every module, which here would load each model and API.
    for name in _LAZY_PACKAGES:
        vars(importlib.import_module(name)).pop("__dir__", None)

    # The client knows a timestamp by comparing `datetime.datetime` with what that was at import.
    api_client = importlib.import_module("kubernetes.client.api_client")
    real = {"date": freezegun.real_date, "datetime": freezegun.real_datetime}
    api_client.ApiClient.NATIVE_TYPES_MAPPING.update(real)
    vars(api_client)["datetime"] = types.SimpleNamespace(**{**vars(sys.modules["datetime"]), **real})
