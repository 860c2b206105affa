"""What becomes of a request that AWS would refuse, and that suites written for moto rely on."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from moto.core.exceptions import ServiceException

log = logging.getLogger(__name__)

_MAX_LOGGED = 1000
_MAX_NOTES = 10  # on one call
_MAX_NOTE_LENGTH = 500
_notes: ContextVar[list[str]] = ContextVar("notes")


class Strictness:
    """One tenant's `strict` setting, and what it has logged."""

    def __init__(self, is_strict: bool) -> None:
        self._is_strict = is_strict
        self._logged: set[str] = set()

    def aws_refuses(self, *errors: ServiceException) -> None:
        """Raise AWS's first error under `strict`. Otherwise note each, on the call and once in the log."""
        for error in errors:
            if self._is_strict:
                raise error
            self._note(f"AWS would refuse this with {error.code}: {error.message}"[:_MAX_NOTE_LENGTH])

    def _note(self, note: str) -> None:
        notes = _notes.get([])
        if note not in notes and len(notes) < _MAX_NOTES:
            notes.append(note)
        if note not in self._logged and len(self._logged) < _MAX_LOGGED:
            self._logged.add(note)
            log.warning("%s (accepted, since `strict` is off)", " ".join(note.split()))

    def clear(self) -> None:
        self._logged.clear()


@contextmanager
def collecting(notes: list[str]) -> Iterator[None]:
    """A block whose notes go to this list, and to no outer one."""
    token = _notes.set(notes)
    try:
        yield
    finally:
        _notes.reset(token)
