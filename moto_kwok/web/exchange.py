"""One connection's requests, with each body left unread until it is admitted."""

from __future__ import annotations

import contextlib
import logging
import re
import socket
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import unquote, urlsplit

from cheroot import server, wsgi
from werkzeug.wsgi import ClosingIterator

from moto_kwok.clock import real_seconds

if TYPE_CHECKING:
    from _typeshed import OptExcInfo
    from _typeshed.wsgi import WSGIApplication, WSGIEnvironment

log = logging.getLogger(__name__)

# Our keys in the environ.
BODY = "moto_kwok.body"  # the request's `Body`
SOCKET = "moto_kwok.socket"  # the client's socket
UNDERSCORED = "moto_kwok.underscored"  # the names of headers that have underscores where WSGI shows dashes

MAX_HEAD_BYTES = 256 * 1024
_IDLE_SECONDS = 120  # longer than the SDKs keep a connection, so that they are the ones to close it
_BLOCK = 1 << 20
_LINGER_SECONDS = 5
_MAX_LINE_BYTES = 4096
_MAX_TRAILERS = 100
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,16})[ \t]*(;.*)?\r\n")


class BrokenBody(Exception):
    """A body that ends early, or whose chunks are malformed."""


class _Request(server.HTTPRequest):
    expects_continue = False

    def __init__(self, site: Site, connection: Connection) -> None:
        super().__init__(site, connection, strict_mode=False)  # an S3 key may start with a slash

    def header_reader(self, stream: BinaryIO, headers: dict[bytes, bytes]) -> None:
        """Read the headers. cheroot's own drops repeated ones, and invites the body at once."""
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
    """A request's body, which is read only on demand."""

    def __init__(self, request: _Request) -> None:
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
        """A chunked body. cheroot's own reader holds a whole chunk in memory, and skips the trailer."""
        while size := _CHUNK_SIZE.fullmatch(self._stream.readline(_MAX_LINE_BYTES)):
            if count := int(size[1], 16):
                yield from self._exactly(count)
                if self._stream.read(2) != b"\r\n":
                    break
            elif any(self._stream.readline(_MAX_LINE_BYTES) == b"\r\n" for _ in range(_MAX_TRAILERS)):
                return
            else:
                break
        raise BrokenBody("the body's chunks are malformed")


class _Gateway(wsgi.Gateway_10):
    def get_environ(self) -> WSGIEnvironment:
        environ: WSGIEnvironment = super().get_environ()
        # moto expects these two as werkzeug's own server gives them.
        uri = environ["RAW_URI"] = environ["REQUEST_URI"]
        path = uri.partition("?")[0] if uri.startswith("/") else urlsplit(uri).path or "/"
        environ["PATH_INFO"] = unquote(path, "latin-1")
        environ["wsgi.url_scheme"] = "http"
        environ[BODY] = self._body = Body(self.req)
        environ[SOCKET] = self.req.conn.socket
        environ[UNDERSCORED] = [name.decode("latin-1") for name in self.req.inheaders if b"_" in name]
        return environ

    def start_response(
        self, status: str, headers: list[tuple[str, str]], exc_info: OptExcInfo | None = None
    ) -> Callable[[bytes], None]:
        if not self._body.is_read:
            self.req.close_connection = True
        self.started_response, self.req.outheaders = False, []  # an error may replace a half-made answer
        write: Callable[[bytes], None] = super().start_response(status, headers, exc_info)
        return write

    def respond(self) -> None:
        """Send the answer. cheroot's own skips an empty chunk, with which a stream sends its headers."""
        chunks = self.req.server.wsgi_app(self.env, self.start_response)
        with contextlib.closing(ClosingIterator(chunks)):
            for chunk in chunks:
                self.write(chunk)

    def write(self, chunk: bytes) -> None:
        if self.req.method != b"HEAD":
            super().write(chunk)
        if self.req.chunked_write:
            self.req.conn.wfile.flush()


class Site(wsgi.Server):
    """The application and limits, where cheroot's connections look for them. It is never started."""

    max_request_header_size = MAX_HEAD_BYTES
    can_add_keepalive_connection = True

    def __init__(self, host: str, port: int, application: WSGIApplication) -> None:
        super().__init__((host, port), application, server_name="moto-kwok", timeout=_IDLE_SECONDS)
        self.gateway, self.software = _Gateway, "moto-kwok"

    def answer(self, client: socket.socket, address: tuple[str, int]) -> None:
        Connection(self, client, address).serve()

    def clear_stats(self) -> None:
        """Keep no statistics. cheroot's are in a global, which would keep every mock's cluster alive."""
        self.stats = {"Enabled": False}

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log.debug("%s", msg, exc_info=traceback)


class Connection(server.HTTPConnection):
    """One client's requests. The caller closes the socket."""

    RequestHandlerClass = _Request

    def __init__(self, site: Site, client: socket.socket, address: tuple[str, int]) -> None:
        # cheroot's streams are pure Python, and copy what is left of an answer for each piece that they send.
        super().__init__(site, client, lambda sock, mode, size: sock.makefile(mode, 1 << 15))
        self.remote_addr, self.remote_port = address[:2]

    def serve(self) -> None:
        """Answer requests until either side closes, or the client is idle for too long."""
        with contextlib.suppress(OSError), self.rfile, self.wfile:
            while self.rfile.peek(1):
                stays_open = self.communicate()
                self.wfile.flush()
                if not stays_open:
                    return self._discard_input()

    def _discard_input(self) -> None:
        """Drain the client's input. Closing on it would reset the connection, and lose our answer."""
        self.socket.shutdown(socket.SHUT_WR)
        deadline = real_seconds() + _LINGER_SECONDS
        while (left := deadline - real_seconds()) > 0:
            self.socket.settimeout(left)
            if not self.socket.recv(1 << 16):
                return
