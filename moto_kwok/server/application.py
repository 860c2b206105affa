"""The WSGI application of a simulator: its control routes beside the AWS API."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from moto_kwok.handle.wire import PREFIX
from moto_kwok.server.aws_api import AwsApi
from moto_kwok.server.history import History
from moto_kwok.server.routes import ControlRoutes
from moto_kwok.simulator.engine import Engine
from moto_kwok.simulator.status import Status
from moto_kwok.web.bodies import Bodies
from moto_kwok.web.server import HttpServer
from moto_kwok.webguard import Guard

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIEnvironment


class Application:
    """It samples the charts' history until `close`."""

    def __init__(self, engine: Engine) -> None:
        guard, bodies = Guard(engine.settings.token), Bodies()
        self._history = History(Status(engine).gauges)
        self._aws = AwsApi(guard, bodies)
        self._control = ControlRoutes(engine, self._history, guard, bodies)
        self._history.start()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        is_ours = (environ["PATH_INFO"] + "/").startswith(PREFIX)
        if is_ours and not _is_signed(environ):  # an S3 bucket may have our name
            return self._control(environ, start_response)
        return self._aws(environ, start_response)

    def close(self) -> None:
        self._history.stop()


@contextmanager
def served_on_loopback(engine: Engine) -> Iterator[str]:
    """A URL for the child processes of a test."""
    with closing(Application(engine)) as application:
        http = HttpServer("127.0.0.1", 0)
        try:
            http.start(application)
            yield f"http://127.0.0.1:{http.port}"
        finally:
            http.stop(drain=True)


def _is_signed(environ: WSGIEnvironment) -> bool:
    return environ.get("HTTP_AUTHORIZATION", "").startswith("AWS") or "Signature=" in environ["QUERY_STRING"]
