"""The WSGI application: Kubernetes' URLs and options, mapped onto the registry."""

from __future__ import annotations

import contextlib
import json
import logging
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from werkzeug.wrappers import Request, Response

from moto_kwok.cluster.embedded import failures
from moto_kwok.cluster.embedded.discovery import DOCUMENTS
from moto_kwok.cluster.embedded.registry import MAX_OBJECT_BYTES, Collection, Registry
from moto_kwok.cluster.embedded.rendering import Renderer
from moto_kwok.cluster.embedded.storage import encode
from moto_kwok.cluster.embedded.streaming import WatchOptions, stream
from moto_kwok.cluster.protocol import ApiError, Json, PatchType, Resource
from moto_kwok.web.bodies import Bodies, BodyRefused
from moto_kwok.web.exchange import SOCKET
from moto_kwok.webguard import Guard

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIEnvironment

log = logging.getLogger(__name__)

_PATH = re.compile(
    r"/api/v1(?:/namespaces/(?P<namespace>[^/]+))?/(?P<plural>[a-z]+)(?:/(?P<name>[^/]+)(?P<status>/status)?)?"
)
_COLLECTION_VERBS = {"GET": "list", "POST": "create", "DELETE": "deletecollection"}
_OBJECT_VERBS = {"GET": "get", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_DEFAULT_WATCH_SECONDS = 1800
_MAX_BODY_DEPTH = 64


class Api:
    """The WSGI application that serves a registry."""

    def __init__(self, registry: Registry, guard: Guard, before_request: Callable[[], None]) -> None:
        self._registry = registry
        self._guard = guard
        self._before_request = before_request

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            if refusal := self._guard.refusal(environ):
                raise ApiError(refusal[0], "Unauthorized" if refusal[0] == 401 else "Forbidden", refusal[1])
            self._before_request()
            response = self._route(Request(environ, populate_request=False))
        except ApiError as error:
            response = _answer(encode(error.as_status()), error.status)
        except Exception as error:
            log.exception("the embedded Kubernetes API failed on %s", environ.get("PATH_INFO"))
            response = _answer(encode(ApiError(500, "InternalError", repr(error)).as_status()), 500)
        return response(environ, start_response)

    def _route(self, request: Request) -> Response:
        path = request.path.rstrip("/")
        if request.method == "GET" and path in DOCUMENTS:
            return _answer(encode(DOCUMENTS[path]))
        if request.method == "GET" and path in ("/healthz", "/livez", "/readyz"):
            return Response("ok", mimetype="text/plain")
        if not (match := _PATH.fullmatch(path)):
            raise failures.no_such_path()

        name, status = match["name"], bool(match["status"])
        verb = (_OBJECT_VERBS if name else _COLLECTION_VERBS).get(request.method, request.method)
        resource = Resource(match["plural"], match["namespace"] or "")
        kind = self._registry.collection(resource).kind
        if (status and not kind.has_status) or (kind.namespaced and name and not resource.namespace):
            raise failures.no_such_path()
        needs_namespace = kind.namespaced and not resource.namespace and verb != "list"
        if verb not in kind.verbs or needs_namespace or (status and verb == "delete"):
            raise failures.not_allowed(f"moto-kwok's embedded API does not allow {verb} on {path}")

        body = None if request.method == "GET" else _read_body(request)
        options = _delete_options(body) if request.method == "DELETE" else {}
        dry_run = _is_dry_run(request.args.getlist("dryRun") or options.get("dryRun"))
        collection = self._registry.collection(resource, dry_run=dry_run)
        accept, include_object = request.headers.get("Accept", ""), request.args.get("includeObject", "")
        renderer = Renderer(kind, accept, include_object, self._registry.now)
        if verb == "get":
            return _answer(renderer.one(collection.get(name)))
        if verb == "list":
            return (_watch if _flag(request, "watch") else _list)(request, collection, renderer)
        if verb == "create":
            return _answer(renderer.one(collection.create(body)), 201)
        if verb == "update":
            return _answer(renderer.one(collection.replace(name, body, status=status)))
        if verb == "patch":
            return _answer(
                renderer.one(collection.patch(name, body, PatchType(request.mimetype), status=status))
            )
        if verb == "delete":
            return _delete(collection, name, options.get("preconditions") or {}, renderer)
        return _delete_all(request, collection, renderer)


def _answer(body: bytes | Iterable[bytes], status: int = 200) -> Response:
    return Response(body, status, {"X-Content-Type-Options": "nosniff"}, content_type="application/json")


def _list(request: Request, collection: Collection, renderer: Renderer) -> Response:
    token = request.args.get("continue", "")
    return _answer(renderer.many(collection.select(*_selectors(request), _count(request, "limit"), token)))


def _watch(request: Request, collection: Collection, renderer: Renderer) -> Response:
    send_initial = _flag(request, "sendInitialEvents")
    version = "" if send_initial else request.args.get("resourceVersion", "")
    present, cursor = collection.watch(version, *_selectors(request))
    if "sendInitialEvents" in request.args and not send_initial:
        present = []
    timeout = _count(request, "timeoutSeconds") or _DEFAULT_WATCH_SECONDS
    options = WatchOptions(timeout, _flag(request, "allowWatchBookmarks"), send_initial)
    return _answer(stream(present, cursor, renderer, options, request.environ[SOCKET]))


def _delete(collection: Collection, name: str, preconditions: Json, renderer: Renderer) -> Response:
    entry, gone = collection.delete(name, preconditions.get("uid"), preconditions.get("resourceVersion"))
    if not gone:
        return _answer(renderer.one(entry))
    details = {"name": name, "kind": collection.kind.plural, "uid": entry.decode()["metadata"]["uid"]}
    success = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details}
    return _answer(encode(success))


def _delete_all(request: Request, collection: Collection, renderer: Renderer) -> Response:
    listing = collection.select(*_selectors(request))
    for entry in listing.entries:
        metadata = entry.decode()["metadata"]
        with contextlib.suppress(ApiError):  # someone else was quicker
            collection.delete(metadata["name"], metadata["uid"])
    return _answer(renderer.many(listing))


def _selectors(request: Request) -> tuple[str, str]:
    return request.args.get("labelSelector", ""), request.args.get("fieldSelector", "")


def _flag(request: Request, name: str) -> bool:
    return request.args.get(name, "false").lower() not in ("false", "0")


def _count(request: Request, name: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", text := request.args.get(name) or "0"):
        raise failures.bad_request(f"{name} must be a whole number")
    return max(0, int(text))


def _is_dry_run(values: object) -> bool:
    if values and values != ["All"]:
        raise ApiError(422, "Invalid", 'dryRun: supported values: "All"')
    return bool(values)


def _delete_options(body: object) -> Json:
    options = body or {}
    if not isinstance(options, dict) or not isinstance(options.get("preconditions") or {}, dict):
        raise failures.bad_request("the request body must be DeleteOptions")
    return options


def _read_body(request: Request) -> object:
    if request.method == "PATCH":
        accepted = [patch_type.value for patch_type in PatchType]
    else:
        accepted = ["application/json", ""]  # the official client may send no Content-Type
    if request.mimetype not in accepted:
        message = (
            f"the body's media type must be {' or '.join(filter(None, accepted))}, not {request.mimetype!r}"
        )
        raise ApiError(415, "UnsupportedMediaType", message)
    try:
        with Bodies().read(request.environ, MAX_OBJECT_BYTES) as content:
            body = json.loads(content) if content else None
    except BodyRefused as error:
        if error.status == 413:
            raise failures.too_large(f"limit is {MAX_OBJECT_BYTES}") from None
        raise failures.bad_request(error.message) from None
    except (RecursionError, ValueError) as error:
        raise failures.bad_request(f"the request body is not JSON: {error}") from None
    _check_depth(body)
    return body


def _check_depth(body: object) -> None:
    level = [body]
    for _ in range(_MAX_BODY_DEPTH):
        containers = [
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, (dict, list))
        ]
        if not (level := [item for container in containers for item in container]):
            return
    raise failures.bad_request(f"the request body is nested more than {_MAX_BODY_DEPTH} deep")
