"""EC2 actions that we replace or add: each takes the region and the parsed request, and gives the result."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from types import ModuleType

from moto.ec2.exceptions import DryRunClientError

from moto_kwok.aws.core.response import Action


def actions_in(module: ModuleType) -> dict[str, Action]:
    """A module's actions, which are the public functions that it defines."""
    functions = inspect.getmembers(module, inspect.isfunction)
    return {name: f for name, f in functions if f.__module__ == module.__name__ and not name.startswith("_")}


def stop_if_dry_run(params: Mapping[str, object]) -> None:
    if params.get("DryRun"):
        raise DryRunClientError()
