"""The names of services and actions, as botocore spells them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import botocore.session
from moto.backend_index import backend_url_patterns
from moto.core.responses import BaseResponse
from moto.core.utils import get_service_model

from moto_kwok.aws.compat.responses import action_of
from moto_kwok.errors import ScenarioError
from moto_kwok.settings.values import suggest

UNKNOWN = "Unknown"

_COMMON = ("ec2", "autoscaling", "eks", "iam", "ssm", "sqs", "events", "sts", "pricing", "elb", "elbv2", "s3")
_ALIASES = {"awslambda": "lambda"}


@functools.cache
def _session() -> Any:
    return botocore.session.get_session()


@functools.cache
def _services() -> dict[str, str]:
    """botocore's names, by their letters alone: moto's packages drop the hyphens."""
    return {name.replace("-", ""): name for name in _session().get_available_services()}


@functools.lru_cache(maxsize=512)
def _service_name(spelled: str) -> str:
    spelled = _ALIASES.get(spelled, spelled)
    return spelled if spelled in _COMMON else _services().get(spelled.replace("-", ""), spelled)


@functools.lru_cache(maxsize=512)
def _operations(service: str) -> frozenset[str]:
    # A session of its own, so that the loader's cache does not keep each whole model alive.
    return frozenset(botocore.session.get_session().get_service_model(service).operation_names)


@functools.cache
def operation_names(service: str) -> frozenset[str]:
    """For a service in use, whose model moto has loaded anyway."""
    return frozenset(get_service_model(service).operation_names)


def named_by(response: BaseResponse) -> tuple[str, str]:
    service = _service_name(response.service_name or type(response).__module__.split(".")[1])
    try:
        action = action_of(response)
        # Made-up names would each get a bucket, a counter and a metric.
        return service, action if action in operation_names(service) else UNKNOWN
    except Exception:  # moto reports it in its own way when it handles the request
        return service, UNKNOWN


def resolve(spelled: str) -> tuple[str, str]:
    """The service and action patterns that `CreateFleet`, `create_fleet` or `sqs:Receive*` stands for."""
    service, _, action = spelled.rpartition(":")
    if service and (service := _service_name(service.lower())) not in _services().values():
        raise ScenarioError(f"unknown service {service!r}{suggest(service, _services().values())}")
    wanted = action.replace("_", "").replace("-", "").lower()
    for candidate in [service] if service else _moto_services():
        matches = [name for name in _operations(candidate) if fnmatchcase(name.lower(), wanted)]
        if matches and not any(character in action for character in "*?["):
            return service or "*", matches[0]
        if any(fnmatchcase(name, action) for name in matches):
            return service or "*", action
    known = [name for candidate in ([service] if service else _COMMON) for name in _operations(candidate)]
    raise ScenarioError(f"no action matches {spelled!r}{suggest(action, known)}")


def _moto_services() -> Iterator[str]:
    yield from _COMMON
    names = {_service_name(package) for package, _ in backend_url_patterns}
    yield from sorted(names.intersection(_services().values()))
