"""Errors, worded as kube-apiserver words them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from moto_kwok.cluster.protocol import ApiError


class Problem(NamedTuple):
    """One cause of a validation failure."""

    field: str
    message: str
    reason: str = "FieldValueInvalid"


def bad_request(message: str) -> ApiError:
    return ApiError(400, "BadRequest", message)


def not_found(plural: str, name: str) -> ApiError:
    return ApiError(404, "NotFound", f'{plural} "{name}" not found', {"name": name, "kind": plural})


def no_such_path() -> ApiError:
    return ApiError(404, "NotFound", "the server could not find the requested resource")


def not_allowed(message: str) -> ApiError:
    return ApiError(405, "MethodNotAllowed", message)


def already_exists(plural: str, name: str) -> ApiError:
    return ApiError(409, "AlreadyExists", f'{plural} "{name}" already exists', {"name": name, "kind": plural})


def conflict(plural: str, name: str, cause: str) -> ApiError:
    message = f'Operation cannot be fulfilled on {plural} "{name}": {cause}'
    return ApiError(409, "Conflict", message, {"name": name, "kind": plural})


def expired(message: str) -> ApiError:
    return ApiError(410, "Expired", message)


def too_large(message: str) -> ApiError:
    return ApiError(413, "RequestEntityTooLarge", f"Request entity too large: {message}")


def invalid(kind: str, name: str, problems: Sequence[Problem]) -> ApiError:
    listed = ", ".join(f"{problem.field}: {problem.message}" for problem in problems)
    message = f'{kind} "{name}" is invalid: ' + (listed if len(problems) == 1 else f"[{listed}]")
    causes = [problem._asdict() for problem in problems]
    return ApiError(422, "Invalid", message, {"name": name, "kind": kind, "causes": causes})
