"""Auto Scaling's errors."""

from __future__ import annotations

from collections.abc import Collection

from moto.autoscaling.exceptions import AutoscalingClientError


def fault(code: str, message: str) -> AutoscalingClientError:
    return AutoscalingClientError(code, message)


def invalid(message: str) -> AutoscalingClientError:
    return fault("ValidationError", message)


def check_one_of(name: str, value: object, valid: Collection[str]) -> None:
    if value not in valid:
        raise invalid(f"Value '{value}' at '{name}' is not valid. Valid values: [{', '.join(valid)}]")


def check_range(name: str, value: int | None, low: int, high: int = 2**31 - 1) -> None:
    if value is not None and not low <= value <= high:
        raise invalid(f"Value '{value}' at '{name}' is not valid. It must be between {low} and {high}.")
