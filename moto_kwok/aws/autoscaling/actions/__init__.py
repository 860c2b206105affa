"""Auto Scaling's actions: each function that is named after one. Each checks before it changes anything."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from moto_kwok.aws.autoscaling.faults import check_range, fault
from moto_kwok.aws.ec2.launch_data import Data

T = TypeVar("T")
Result = Mapping[str, object]


def page(
    items: Sequence[T], params: Data, token_of: Callable[[T], str], default: int = 50, limit: int = 100
) -> tuple[Sequence[T], str | None]:
    """One page and the next token, which names its last item so that new items do not shift later pages."""
    size, token = params.get("MaxRecords", default), params.get("NextToken")
    check_range("MaxRecords", size, 1, limit)
    start = next((n for n, item in enumerate(items, 1) if token_of(item) == token), None) if token else 0
    if start is None:
        raise fault("InvalidNextToken", f"The token '{token}' is invalid.")
    shown = items[start : start + size]
    return shown, token_of(shown[-1]) if start + size < len(items) else None
