"""moto's WSGI application, for every service that it has."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from typing import Any

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

from moto_kwok.aws import errors

log = logging.getLogger(__name__)

Environ = dict[str, Any]


class MotoApplication:
    """Where moto would answer with an HTML 500, the caller gets an AWS error document."""

    def __init__(self) -> None:
        self._moto = DomainDispatcherApplication(create_backend_app)

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        try:
            body: Iterable[bytes] = self._moto(environ, start_response)
        except NotImplementedError as error:
            return refuse(environ, start_response, "UnsupportedOperation", str(error))
        except ImportError as error:
            message = f"This service needs one of moto's extras (pip install 'moto[all]'): {error}"
            return refuse(environ, start_response, "UnsupportedOperation", message)
        except Exception as error:
            log.exception("moto failed on a request for %r", signed_service(environ))
            return refuse(environ, start_response, "InternalError", f"{type(error).__name__}: {error}")
        return body


def signed_service(environ: Environ) -> str:
    """The service in the request's credential scope."""
    scope = str(environ.get("HTTP_AUTHORIZATION", "")).partition(",")[0].split("/")
    return scope[3].lower() if len(scope) == 5 else ""


def refuse(environ: Environ, start_response: Callable[..., Any], code: str, message: str) -> list[bytes]:
    request_headers = {
        "X-Amz-Target": environ.get("HTTP_X_AMZ_TARGET"),
        "smithy-protocol": environ.get("HTTP_SMITHY_PROTOCOL"),
        "Content-Type": environ.get("CONTENT_TYPE"),
    }
    protocol = errors.protocol_of(signed_service(environ) or "ec2", request_headers)
    status, headers, body = errors.error_document(protocol, code, message)
    encoded = body.encode() if isinstance(body, str) else body
    start_response(f"{status} {code}", [*headers.items(), ("Content-Length", str(len(encoded)))])
    return [encoded]
