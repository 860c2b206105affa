"""cheroot's HTTP/1.1, with a thread for each connection."""

from __future__ import annotations

import contextlib
import logging
import queue
import socket
import threading
from collections.abc import Callable, Iterable
from typing import Any

from cheroot import wsgi

from moto_kwok.clock import real_seconds
from moto_kwok.errors import SettingsError
from moto_kwok.server.exchange import Connection, Gateway

log = logging.getLogger(__name__)

Application = Callable[[dict[str, Any], Callable[..., Any]], Iterable[bytes]]

MOST_CONNECTIONS = 2000
LARGEST_HEAD = 256 * 1024
_IDLE_SECONDS = 120  # longer than the SDKs keep a connection, so that they are the ones to close it
_DRAIN_SECONDS = 1.0


class _ConnectionThreads:
    """In place of cheroot's pool, which long polls would fill, and which waits for them when it stops."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._open: set[Connection] = set()

    def start(self) -> None:
        """Threads start with their connections."""

    def put(self, connection: Connection) -> None:
        with self._changed:
            if len(self._open) >= MOST_CONNECTIONS:
                raise queue.Full  # cheroot answers 503
            thread = threading.Thread(
                target=self._serve, args=(connection,), name="moto-kwok-connection", daemon=True
            )
            try:
                thread.start()
            except RuntimeError:  # the system has no more threads
                raise queue.Full from None
            self._open.add(connection)

    def stop(self, timeout: float) -> None:
        """Requests in flight get `timeout` seconds to answer. The rest, such as long polls, are cut off."""
        deadline = real_seconds() + timeout
        with self._changed:
            self._shut_all(socket.SHUT_RD)
            while self._open and (left := deadline - real_seconds()) > 0:
                self._changed.wait(left)
            self._shut_all(socket.SHUT_RDWR)

    def _shut_all(self, how: int) -> None:
        for connection in self._open:
            with contextlib.suppress(OSError):
                connection.socket.shutdown(how)

    def _serve(self, connection: Connection) -> None:
        try:
            connection.serve()
        finally:
            with self._changed:
                self._open.discard(connection)
                self._changed.notify()
            connection.close()


class HttpServer:
    """Binds at once, so that a busy port stops start-up before anything else has happened."""

    def __init__(self, host: str, port: int) -> None:
        server: Any = wsgi.Server(
            (host.strip("[]"), port),
            None,  # type: ignore[arg-type,unused-ignore]
            server_name="moto-kwok",
            request_queue_size=1024,
            timeout=_IDLE_SECONDS,
        )
        server.ConnectionClass, server.gateway, server.requests = Connection, Gateway, _ConnectionThreads()
        server.keep_alive_conn_limit = None
        server.shutdown_timeout = _DRAIN_SECONDS
        server.max_request_header_size = LARGEST_HEAD
        server.error_log = lambda msg="", level=20, traceback=False: log.debug("%s", msg, exc_info=traceback)
        try:
            server.prepare()
        except (OSError, ValueError) as error:
            cause = str(error).rpartition("] ")[2].rstrip(")")
            raise SettingsError(f"cannot listen on {host}:{port}: {cause}") from None
        self._server = server
        self._thread = threading.Thread(target=server.serve, name="moto-kwok-http", daemon=True)
        self.port: int = server.bind_addr[1]

    def start(self, application: Application) -> None:
        self._server.wsgi_app = application
        self._thread.start()

    def stop(self) -> None:
        self._server.stop()
        if self._thread.is_alive():
            self._thread.join()
