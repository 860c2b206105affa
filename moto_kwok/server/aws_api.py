"""What a request must pass before moto sees it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from http import HTTPStatus
from typing import TYPE_CHECKING

from moto_kwok.aws.api.wsgi import MOTO_API, MotoApplication, claimed_service, is_form, refuse, spell_headers
from moto_kwok.web.bodies import MIB, Bodies, BodyRefused
from moto_kwok.web.exchange import UNDERSCORED
from moto_kwok.webguard import Guard, from_browser

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIEnvironment

MAX_BODY_BYTES = 16 * MIB
MAX_FORM_BYTES = 8 * MIB
MAX_UPLOAD_BYTES = 512 * MIB
MAX_FIELDS = 100_000

_UPLOAD_SERVICES = frozenset({"s3", "glacier", "lambda", "ecr"})
_RAW_BODY_SERVICES = frozenset({"s3", "glacier"})  # moto splits any other body at each &, even JSON
# What web applications call from the browser. Others can launch instances, and so write to a real cluster.
_BROWSER_SERVICES = frozenset({"s3", "cognitoidp", "cognitoidentity"})


class AwsApi:
    """The WSGI application for AWS calls: limits and guards, then moto."""

    def __init__(self, guard: Guard, bodies: Bodies) -> None:
        self._guard = guard
        self._bodies = bodies
        self._moto = MotoApplication(cors_services=_BROWSER_SERVICES)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        spell_headers(environ, environ[UNDERSCORED])
        service, form = claimed_service(environ), is_form(environ)
        limit = (
            MAX_FORM_BYTES if form else MAX_UPLOAD_BYTES if service in _UPLOAD_SERVICES else MAX_BODY_BYTES
        )
        try:
            # S3 stores a compressed object as it is.
            with self._bodies.read(environ, limit, unzip=service != "s3") as content:
                if (form or service not in _RAW_BODY_SERVICES) and content.count(b"&") >= MAX_FIELDS:
                    message = f"The request has more than {MAX_FIELDS} fields."
                    raise BodyRefused(413, "RequestEntityTooLarge", message)
                return self._moto.answer(environ, start_response, self._refusal)
        except BodyRefused as refusal:
            return refuse(environ, start_response, refusal.code, refusal.message, refusal.status)

    def _refusal(
        self, service: str, environ: WSGIEnvironment, start_response: StartResponse
    ) -> list[bytes] | None:
        """A refusal, if any. It goes by the service that moto chose, so no spelling gets around it."""
        if service == MOTO_API:
            # Some of these routes act on a GET, so a link may lead only to the dashboard.
            if refusal := self._guard.refusal(environ, linkable=environ["PATH_INFO"] == "/moto-api/"):
                status, body = HTTPStatus(refusal[0]), json.dumps({"error": refusal[1]}).encode()
                headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
                start_response(f"{status.value} {status.phrase}", headers)
                return [body]
        elif service not in _BROWSER_SERVICES and from_browser(environ):
            return refuse(environ, start_response, "AccessDenied", "Web pages may call only S3 and Cognito.")
        return None
