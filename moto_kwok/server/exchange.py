"""One connection's requests, as moto expects them, with each body left unread until it is admitted."""

from __future__ import annotations

import contextlib
import re
import socket
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from cheroot import server, wsgi

from moto_kwok.aws.wsgi import spell_headers
from moto_kwok.clock import real_seconds

BODY = "moto_kwok.body"  # the environ's key for the request's `Body`

_BLOCK = 1 << 20
_LINGER_SECONDS = 5
_LONGEST_LINE = 4096
_MOST_TRAILERS = 100
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,16})[ \t]*(;.*)?\r\n")


class BrokenBody(Exception):
    """The body ends early, or its chunks are malformed."""


class _Request(server.HTTPRequest):  # type: ignore[misc,unused-ignore]
    expects_continue = False

    def __init__(self, http_server: Any, connection: Any) -> None:
        super().__init__(http_server, connection, strict_mode=False)  # an S3 key may start with a slash

    def header_reader(self, stream: Any, headers: dict[bytes, bytes]) -> None:  # type: ignore[override,unused-ignore]
        """cheroot's own keeps only the last of a repeated header, and invites the body at once."""
        while (line := stream.readline()) != b"\r\n":
            name, colon, value = line.partition(b":")
            if not colon or not name or name != name.strip() or not line.endswith(b"\r\n"):
                raise ValueError("Malformed header line.")
            name, value = name.title(), value.strip()
            # WSGI would let X_Foo pass for X-Foo. Only S3's metadata needs the underscore.
            if b"_" not in name or name.startswith(b"X-Amz-Meta-"):
                headers[name] = headers[name] + b"," + value if name in headers else value
        if not headers.get(b"Content-Length", b"0").isdigit():
            raise ValueError("Malformed Content-Length header.")
        self.expects_continue = headers.pop(b"Expect", b"").lower() == b"100-continue"


class Body:
    """What the client has yet to send."""

    def __init__(self, request: Any) -> None:
        self._request = request
        self._stream = request.conn.rfile
        self.length: int | None = None if request.chunked_read else request.rfile.remaining
        self.is_read = self.length == 0

    def blocks(self) -> Iterator[bytes]:
        if self._request.expects_continue:
            self._request.conn.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self._request.conn.wfile.flush()
        try:
            yield from self._chunks() if self.length is None else self._exactly(self.length)
        except OSError as error:
            raise BrokenBody(f"the body did not arrive: {error}") from None
        self.is_read = True
        self._request.rfile.remaining = 0  # or cheroot would wait for it again

    def _exactly(self, count: int) -> Iterator[bytes]:
        while count:
            if not (block := self._stream.read(min(count, _BLOCK))):
                raise BrokenBody("the body is shorter than announced")
            count -= len(block)
            yield block

    def _chunks(self) -> Iterator[bytes]:
        """cheroot's own reader holds a whole chunk, of any size, and leaves the trailer unread."""
        while size := _CHUNK_SIZE.fullmatch(self._stream.readline(_LONGEST_LINE)):
            if count := int(size[1], 16):
                yield from self._exactly(count)
                if self._stream.read(2) != b"\r\n":
                    break
            elif any(self._stream.readline(_LONGEST_LINE) == b"\r\n" for _ in range(_MOST_TRAILERS)):
                return
            else:
                break
        raise BrokenBody("the body's chunks are malformed")


class Gateway(wsgi.Gateway_10):  # type: ignore[misc,unused-ignore]
    req: Any

    def get_environ(self) -> Any:
        environ: dict[str, Any] = super().get_environ()  # type: ignore[no-untyped-call,unused-ignore]
        # moto expects these two as werkzeug's own server gives them.
        uri = environ["RAW_URI"] = environ["REQUEST_URI"]
        path = uri.partition("?")[0] if uri.startswith("/") else urlsplit(uri).path or "/"
        environ["PATH_INFO"] = unquote(path, "latin-1")
        environ["wsgi.url_scheme"] = "http"
        environ[BODY] = self._body = Body(self.req)
        if underscored := [name.decode("latin-1") for name in self.req.inheaders if b"_" in name]:
            spell_headers(environ, underscored)
        return environ

    def start_response(self, status: str, headers: Any, exc_info: Any = None) -> Callable[[bytes], None]:
        if not self._body.is_read:
            self.req.close_connection = True
        self.started_response, self.req.outheaders = False, []  # an error may replace a half-made answer
        write: Callable[[bytes], None] = super().start_response(status, headers, exc_info)  # type: ignore[no-untyped-call,unused-ignore]
        return write

    def write(self, chunk: bytes) -> None:
        if self.req.method != b"HEAD":
            super().write(chunk)  # type: ignore[no-untyped-call,unused-ignore]


class Connection(server.HTTPConnection):  # type: ignore[misc,unused-ignore]
    RequestHandlerClass = _Request
    rfile: Any
    wfile: Any
    socket: Any

    def __init__(self, http_server: Any, accepted: Any, makefile: object = None) -> None:
        # cheroot's streams are pure Python, and copy what is left of an answer for each piece that they send.
        super().__init__(http_server, accepted, lambda sock, mode, size: sock.makefile(mode, 1 << 15))

    def serve(self) -> None:
        """Answer requests until either side closes, or the client is idle for too long."""
        with contextlib.suppress(OSError):
            while self.rfile.peek(1):
                stays_open = self.communicate()  # type: ignore[no-untyped-call,unused-ignore]
                self.wfile.flush()
                if not stays_open:
                    return self._discard_input()

    def close(self) -> None:
        for closable in (self.wfile, self.rfile, self.socket):
            with contextlib.suppress(OSError):
                closable.close()

    def _discard_input(self) -> None:
        """Closing on unread input resets the connection, and the client would lose our answer."""
        self.socket.shutdown(socket.SHUT_WR)
        deadline = real_seconds() + _LINGER_SECONDS
        while (left := deadline - real_seconds()) > 0:
            self.socket.settimeout(left)
            if not self.socket.recv(1 << 16):
                return
