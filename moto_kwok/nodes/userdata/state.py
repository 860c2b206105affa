"""The state that the parts of one user data share while they are read."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from moto_kwok.nodes.kubelet import Family, KubeletOptions

MAX_LAYERS = 8  # of gzip, base64, MIME and here-documents
MAX_NESTING = 32  # within one document or script
# EC2 takes 16 KiB, and honest text does not grow much more than tenfold.
MAX_GROWTH = 256 * 1024


class ParseError(Exception):
    """A part that cannot be read. The message completes "user data that ..."."""


@dataclass
class ParseState:
    """The options read so far, and how much the text has expanded."""

    options: KubeletOptions = field(default_factory=KubeletOptions)
    # Command lines wait until the end, because the kubelet lets flags override its configuration file.
    kubelet_arguments: list[str] = field(default_factory=list)
    default_max_pods: int | None = None
    texts: list[str] = field(default_factory=list)  # each part and file, unwrapped
    keys_read: set[str] = field(default_factory=set)  # of configuration files
    files: dict[str, str] = field(default_factory=dict)  # that cloud-init writes, by path
    sourced: set[str] = field(default_factory=set)  # the paths of those that a script has read in
    _growth: int = 0

    def grow(self, size: int) -> None:
        """Account for text that decompression, an alias or a variable has added."""
        self._growth += size
        if self._growth > MAX_GROWTH:
            raise ParseError(f"expands by more than {MAX_GROWTH // 1024} KiB")

    def written_for(self, family: Family) -> None:
        # Scripts left over from AL2 often travel beside a NodeConfig.
        if self.options.family is None or family is not Family.AL2:
            self.options.family = family

    @contextlib.contextmanager
    def part(self) -> Iterator[None]:
        """A block whose ParseError costs the Node only that part."""
        try:
            yield
        except ParseError as error:
            self.options.note(f"user data that {error}")
