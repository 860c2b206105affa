"""The control routes: the page, a POST for each scenario step, and GETs for what the simulator knows."""

from __future__ import annotations

import dataclasses
import datetime as dt
import json
import logging
import os
import time
from collections.abc import Callable, Iterable
from importlib import resources
from typing import TYPE_CHECKING

from werkzeug.exceptions import BadRequest, HTTPException, MethodNotAllowed, NotFound
from werkzeug.wrappers import Request, Response

from moto_kwok.errors import MotoKwokError, ScenarioError
from moto_kwok.server import metrics
from moto_kwok.server.history import History
from moto_kwok.settings import values
from moto_kwok.simulator.handle import STEPS, Simulator
from moto_kwok.simulator.status import Status
from moto_kwok.web.bodies import MIB, Bodies, BodyRefused
from moto_kwok.webguard import Guard

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from _typeshed.wsgi import StartResponse, WSGIEnvironment

log = logging.getLogger(__name__)

PREFIX = "/moto-kwok/"
MAX_PAGE_SIZE = 500
_MAX_BODY_BYTES = MIB
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class ControlRoutes:
    """The WSGI application under /moto-kwok/."""

    def __init__(self, simulator: Simulator, history: History, guard: Guard, bodies: Bodies) -> None:
        self._simulator = simulator
        self._guard = guard
        self._bodies = bodies
        self._page = _page_files()
        status = Status(simulator)
        exporter = metrics.Metrics(status)
        self._readers: dict[str, Callable[[Request], object]] = {
            "status": lambda request: status.summary(),
            "instances": lambda request: status.instances(
                request.args.get("q", ""),
                _count(request, "offset", 0),
                min(_count(request, "limit", 50), MAX_PAGE_SIZE),
            ),
            "launches": lambda request: status.launches(),
            "history": lambda request: history.last(_count(request, "seconds", 900), time.time()),
            "metrics": lambda request: Response(exporter.render(), content_type=metrics.CONTENT_TYPE),
            "settings": lambda request: _settings_for_clients(simulator),
            "nodes": lambda request: simulator.nodes(),
            "rules": lambda request: simulator.rules(),
            "calls": lambda request: [call.to_json() for call in simulator.calls(request.args.get("action"))],
            "decisions": lambda request: simulator.decisions(request.args.get("requester")),
        }

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            response = self._respond(Request(environ, populate_request=False))
        except HTTPException as error:
            response = _json({"error": error.description}, error.code or 400)
        except BodyRefused as error:
            response = _json({"error": error.message}, error.status)
        except MotoKwokError as error:
            response = _json({"error": str(error)}, 400 if isinstance(error, ScenarioError) else 503)
        except Exception as error:
            log.exception("The route %r failed", environ["PATH_INFO"])
            response = _json({"error": f"{type(error).__name__}: {error}"}, 500)
        response.headers.update(_HEADERS)
        if response.status_code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response(environ, start_response)

    def _respond(self, request: Request) -> Response:
        if not request.path.startswith(PREFIX):
            return Response(status=302, headers={"Location": PREFIX[1:]})
        name = request.path.removeprefix(PREFIX) or "index.html"
        if name == "healthz":  # open to probes, and tells nothing
            return _json({"status": "ok"})
        if name in self._page:  # holds no data, and must load before it can ask for the token
            _require_method(request, "GET")
            return Response(self._page[name], mimetype=_MEDIA_TYPES[name.rpartition(".")[2]])
        if refusal := self._guard.refusal(request.environ):
            return _json({"error": refusal[1]}, refusal[0])
        name = values.key_of(name[:100])
        if name in self._readers:
            _require_method(request, "GET")
            content = self._readers[name](request)
            return content if isinstance(content, Response) else _json(content)
        if name in STEPS:
            _require_method(request, "POST")
            with self._bodies.read(request.environ, _MAX_BODY_BYTES) as body:
                return _json(self._simulator.run_step(name, _arguments(body)) or {})
        raise NotFound(f"no route {name!r}{values.suggest(name, [*self._readers, *STEPS])}")


def _settings_for_clients(simulator: Simulator) -> dict[str, str | None]:
    settings = simulator.settings
    kubeconfig = settings.kubeconfig_out or settings.kubeconfig
    return {
        "region": settings.region,
        "bootstrap": settings.bootstrap,
        "cluster_name": settings.cluster_name,
        "kubeconfig": kubeconfig and os.path.abspath(kubeconfig),
    }


def _page_files() -> dict[str, bytes]:
    files = resources.files("moto_kwok.server.page").iterdir()
    return {file.name: file.read_bytes() for file in files if file.name.rpartition(".")[2] in _MEDIA_TYPES}


def _require_method(request: Request, method: str) -> None:
    if request.method.replace("HEAD", "GET") != method:
        raise MethodNotAllowed(description=f"{request.path} takes {method}")


def _count(request: Request, name: str, default: int) -> int:
    try:
        return values.count(request.args.get(name, default))
    except ValueError as error:
        raise BadRequest(f"{name}: {error}") from None


def _arguments(body: bytes) -> dict[str, object]:
    try:
        arguments = json.loads(body.strip() or b"{}")
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the body is not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise BadRequest("the body must be a JSON object of the step's arguments")
    return arguments


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content, default=_plain) + "\n", status, content_type="application/json")


def _plain(value: dt.datetime | DataclassInstance) -> object:
    return f"{value.isoformat()}Z" if isinstance(value, dt.datetime) else dataclasses.asdict(value)
