"""A keep-alive WSGI server with a thread for each request in flight."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote

from cheroot import wsgi
from cheroot.workers.threadpool import ThreadPool

from moto_kwok.errors import SettingsError

log = logging.getLogger(__name__)

Application = Callable[[dict[str, Any], Callable[..., Any]], Iterable[bytes]]

MOST_THREADS = 1024
_IDLE_CONNECTION_SECONDS = 120  # longer than the SDKs keep one, so that they are the ones to close it
_DRAIN_SECONDS = 2


class _ElasticPool(ThreadPool):  # type: ignore[misc,unused-ignore]
    """Long polls hold their threads, so a fixed pool would let them starve everyone else."""

    def put(self, obj: Any) -> None:
        if self.qsize >= self.idle:
            self.grow(1)
        super().put(obj)


class HttpServer:
    """Binds at once, so that a busy port stops start-up before anything else has happened."""

    def __init__(self, host: str, port: int) -> None:
        self._application: Application
        self._server: Any = wsgi.Server(
            (host, port), self._handle, request_queue_size=1024, timeout=_IDLE_CONNECTION_SECONDS
        )
        self._server.requests = _ElasticPool(self._server, min=4, max=MOST_THREADS)
        self._server.keep_alive_conn_limit = None
        self._server.shutdown_timeout = _DRAIN_SECONDS
        self._server.max_request_header_size = 256 * 1024
        self._server.error_log = lambda msg="", level=20, traceback=False: log.debug(
            "%s", msg, exc_info=traceback
        )
        self._thread = threading.Thread(target=self._server.serve, name="moto-kwok-http", daemon=True)
        try:
            self._server.prepare()
        except (OSError, ValueError) as error:
            cause = str(error).rpartition("] ")[2].rstrip(")")
            raise SettingsError(f"cannot listen on {host}:{port}: {cause}") from None
        self.port: int = self._server.bind_addr[1]

    def start(self, application: Application) -> None:
        self._application = application
        self._thread.start()

    def stop(self) -> None:
        self._server.stop()
        if self._thread.is_alive():
            self._thread.join()

    def _handle(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        # moto expects these two as werkzeug's own server gives them.
        environ["RAW_URI"] = environ["REQUEST_URI"]
        environ["PATH_INFO"] = unquote(environ["REQUEST_URI"].partition("?")[0], "latin-1")
        return self._application(environ, start_response)
