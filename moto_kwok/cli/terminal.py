"""Text that others wrote, made safe for a terminal."""

from __future__ import annotations


def printable(value: object) -> str:
    """The text with its control characters escaped, so that none moves the cursor or starts a line."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in str(value)
    )
