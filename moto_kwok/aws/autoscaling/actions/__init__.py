"""Auto Scaling's actions. Each takes the region and the parameters, and checks before it changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from moto_kwok.aws.autoscaling.faults import check_range, fault
from moto_kwok.aws.ec2.launch_data import Data

T = TypeVar("T")


def page(
    items: Sequence[T], params: Data, token_of: Callable[[T], str], default: int = 50, most: int = 100
) -> tuple[Sequence[T], str | None]:
    """The token names the last item given, so that items added meanwhile do not shift the next page."""
    size = params.get("MaxRecords", default)
    check_range("MaxRecords", size, 1, most)
    start: Any = 0
    if token := params.get("NextToken"):
        start = next((n for n, item in enumerate(items, 1) if token_of(item) == token), None)
        if start is None:
            raise fault("InvalidNextToken", f"The token '{token}' is invalid.")
    shown = items[start : start + size]
    return shown, token_of(shown[-1]) if start + size < len(items) else None
