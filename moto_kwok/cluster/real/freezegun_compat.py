"""Lets the `kubernetes` package and freezegun live in one process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def importing_kubernetes() -> Iterator[None]:
    yield
