"""werkzeug's server with a thread for each connection, made silent and quick to close."""

from __future__ import annotations

import contextlib
import logging
import selectors
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from typing import Any

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler

from moto_kwok.clock import real_seconds

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 2000
_STALL_SECONDS = 60


class _Handler(WSGIRequestHandler):
    protocol_version = "HTTP/1.1"  # watches need chunked answers
    disable_nagle_algorithm = True
    error_content_type = "application/json"
    error_message_format = '{"kind":"Status","apiVersion":"v1","status":"Failure","code":%(code)d}'

    def log(self, type: str, message: str, *args: Any) -> None:
        log.debug(message, *args)


class _Server(BaseWSGIServer):
    multithread = True

    def log(self, type: str, message: str, *args: Any) -> None:
        log.debug(message, *args)


class HttpServer:
    """Serves on a copy of `listener`, from construction until `close`."""

    def __init__(
        self, listener: socket.socket, app: Callable[..., Iterable[bytes]], tls: ssl.SSLContext | None
    ) -> None:
        host, port = listener.getsockname()[:2]
        self._server = _Server(host, port, app, _Handler, fd=listener.fileno())
        self._server.socket.setblocking(False)
        self._tls = tls
        self._lock = threading.Lock()  # a socket is not closed while it is being shut down
        self._connections: dict[threading.Thread, socket.socket] = {}
        self._woken, self._waker = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, name="moto-kwok-api", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        self._waker.close()
        self._acceptor.join()
        self._woken.close()
        self._server.server_close()
        with self._lock:
            for connection in self._connections.values():
                with contextlib.suppress(OSError):
                    # Not SSLSocket's own method, which drops the TLS state under the serving thread.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
        deadline = real_seconds() + 5
        for thread in self._connections:
            thread.join(max(0.0, deadline - real_seconds()))

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._server.socket, selectors.EVENT_READ)
            selector.register(self._woken, selectors.EVENT_READ)
            while all(key.fileobj is not self._woken for key, _ in selector.select()):
                try:
                    self._admit(*self._server.socket.accept())
                except (OSError, RuntimeError) as error:
                    log.debug("cannot accept a connection: %s", error)
                    threading.Event().wait(0.05)  # out of descriptors or threads: do not spin

    def _admit(self, connection: socket.socket, address: Any) -> None:
        self._connections = {thread: held for thread, held in self._connections.items() if thread.is_alive()}
        if len(self._connections) >= MOST_CONNECTIONS:
            connection.close()
            return
        connection.settimeout(_STALL_SECONDS)
        if self._tls is not None:
            # Shake hands later, where a silent client holds up only its own thread.
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        thread = threading.Thread(
            target=self._serve, args=(connection, address), name="moto-kwok-api-request", daemon=True
        )
        thread.start()
        self._connections[thread] = connection

    def _serve(self, connection: socket.socket, address: Any) -> None:
        try:
            if isinstance(connection, ssl.SSLSocket):
                connection.do_handshake()
            self._server.finish_request(connection, address)
        except (OSError, ValueError) as error:
            log.debug("connection from %s failed: %s", address, error)
        finally:
            with self._lock:
                connection.close()
