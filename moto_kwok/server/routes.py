"""The control routes: a POST for each scenario step, and GETs for what the simulator knows."""

from __future__ import annotations

import dataclasses
import datetime as dt
import json
from collections.abc import Callable, Iterable
from typing import Any

from werkzeug.exceptions import BadRequest, HTTPException, MethodNotAllowed, NotFound
from werkzeug.wrappers import Request, Response

from moto_kwok.errors import MotoKwokError, ScenarioError
from moto_kwok.settings import values
from moto_kwok.simulator.handle import STEPS, Simulator
from moto_kwok.webguard import Guard

PREFIX = "/moto-kwok/"
_LARGEST_BODY = 1 << 20


class ControlRoutes:
    def __init__(self, simulator: Simulator, guard: Guard) -> None:
        self._simulator = simulator
        self._guard = guard
        self._readers: dict[str, Callable[[Request], object]] = {
            "nodes": lambda request: simulator.nodes(),
            "rules": lambda request: simulator.rules(),
            "calls": lambda request: [call._asdict() for call in simulator.calls(request.args.get("action"))],
            "decisions": lambda request: simulator.decisions(request.args.get("requester")),
        }

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        request = Request(environ)
        request.max_content_length = _LARGEST_BODY
        try:
            response = self._respond(request)
        except HTTPException as error:
            response = _json({"error": error.description}, error.code or 400)
        except MotoKwokError as error:
            response = _json({"error": str(error)}, 400 if isinstance(error, ScenarioError) else 503)
        return response(environ, start_response)

    def _respond(self, request: Request) -> Response:
        name = values.key_of(request.path.removeprefix(PREFIX))
        if name == "healthz":  # open to probes, and tells nothing
            return _json({"status": "ok"})
        if refusal := self._guard.refusal(request.environ):
            return _json({"error": refusal[1]}, refusal[0])
        if name in self._readers:
            _require_method(request, "GET")
            return _json(self._readers[name](request))
        if name in STEPS:
            _require_method(request, "POST")
            return _json(self._simulator.run_step(name, _arguments(request)) or {})
        raise NotFound(f"no route {name!r}{values.suggest(name, [*self._readers, *STEPS])}")


def _require_method(request: Request, method: str) -> None:
    if request.method != method:
        raise MethodNotAllowed(description=f"{request.path} takes {method}")


def _arguments(request: Request) -> dict[str, object]:
    try:
        arguments = json.loads(request.get_data().strip() or b"{}")
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the body is not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise BadRequest("the body must be a JSON object of the step's arguments")
    return arguments


def _json(content: object, status: int = 200) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return Response(
        json.dumps(content, default=_plain) + "\n", status, headers, content_type="application/json"
    )


def _plain(value: Any) -> object:
    return f"{value.isoformat()}Z" if isinstance(value, dt.datetime) else dataclasses.asdict(value)
