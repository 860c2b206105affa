"""The client's side of HTTP/1.1, on a socket that is already connected.

`http.client` writes a request in two parts and reads headers with the email parser, which together
cost more than building the Node that is sent.
"""

from __future__ import annotations

import re
import socket
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from io import BufferedReader
from typing import NamedTuple, cast

_BUFFER_BYTES = 1 << 16
_MOST_HEADERS = 100
_STATUS_LINE = re.compile(r"HTTP/1\.([01]) (\d{3}) ?(.*)")
_CHUNK_SIZE = re.compile(r"[0-9a-fA-F]{1,8}")
_CUT_SHORT = "the connection closed before the answer was complete"


class Head(NamedTuple):
    status: int
    reason: str
    headers: dict[str, str]  # by lower-case name
    keeps_alive: bool


class Channel:
    """Raises `OSError` or `HTTPException`, after which it can only be closed."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self._incoming = cast(BufferedReader, connected.makefile("rb", _BUFFER_BYTES))

    def exchange(self, method: str, target: str, headers: Mapping[str, str], payload: bytes) -> Head:
        """Read all of `body` before the next exchange. `target` and `headers` must be printable."""
        fields = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        request = f"{method} {target} HTTP/1.1\r\n{fields}Content-Length: {len(payload)}\r\n\r\n"
        self.socket.sendall(request.encode() + payload)
        while (head := self._head()).status < 200:
            pass
        return head

    def body(self, head: Head) -> Iterator[bytes]:
        """Each part as soon as it has come."""
        if head.status in (204, 304):
            return
        if _is_chunked(head.headers):
            while size := self._chunk_size():
                yield from self._parts(size)
                if self._line():
                    raise HTTPException("a chunk of the answer is longer than it says")
            self._fields()
        elif (length := head.headers.get("content-length")) is None:
            yield from iter(self._incoming.read1, b"")
        elif length.isdecimal() and len(length) < 20:
            yield from self._parts(int(length))
        else:
            raise HTTPException("the answer's Content-Length is not a number")

    def close(self) -> None:
        self._incoming.close()
        self.socket.close()

    def _head(self) -> Head:
        if (start := _STATUS_LINE.fullmatch(self._line())) is None:
            raise HTTPException("the answer is not HTTP")
        headers = self._fields()
        has_end = _is_chunked(headers) or "content-length" in headers
        stays = start[1] == "1" and "close" not in headers.get("connection", "").lower()
        return Head(int(start[2]), start[3], headers, has_end and stays)

    def _fields(self) -> dict[str, str]:
        fields: dict[str, str] = {}
        for _ in range(_MOST_HEADERS + 1):
            if not (line := self._line()):
                return fields
            name, _colon, value = line.partition(":")
            fields[name.lower()] = value.strip()
        raise HTTPException(f"the answer has over {_MOST_HEADERS} headers")

    def _chunk_size(self) -> int:
        if (size := _CHUNK_SIZE.fullmatch(self._line().partition(";")[0].strip())) is None:
            raise HTTPException("a chunk of the answer has no size")
        return int(size[0], 16)

    def _parts(self, size: int) -> Iterator[bytes]:
        while size:
            if not (part := self._incoming.read1(min(size, _BUFFER_BYTES))):
                raise HTTPException(_CUT_SHORT)
            size -= len(part)
            yield part

    def _line(self) -> str:
        line = self._incoming.readline(_BUFFER_BYTES)
        if not line.endswith(b"\n"):
            raise HTTPException("the answer is not HTTP" if len(line) == _BUFFER_BYTES else _CUT_SHORT)
        return line.decode("latin-1").rstrip("\r\n")


def _is_chunked(headers: Mapping[str, str]) -> bool:
    return headers.get("transfer-encoding", "").lower() == "chunked"
