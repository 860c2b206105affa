"""What commands need of a terminal: text that is safe to print, and the signals that stop them."""

from __future__ import annotations

import signal
from collections.abc import Callable
from types import FrameType


def printable(value: object) -> str:
    """The text with its control characters escaped, so that none moves the cursor or starts a line."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in str(value)
    )


def printable_lines(value: object) -> str:
    return "\n".join(map(printable, str(value).split("\n")))


def on_stop_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    """Handle Ctrl-C, a request to terminate and, unless under nohup, the terminal's closing."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handler)
