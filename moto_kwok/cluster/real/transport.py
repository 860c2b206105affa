"""JSON over keep-alive connections.

It costs a fraction of the official client's CPU per call, and neither moto nor `responses` intercepts it.
"""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import socket
import threading
import urllib.request
from collections.abc import Iterator
from urllib.parse import SplitResult, unquote, urlsplit

from requests.utils import should_bypass_proxies
from urllib3.util.wait import wait_for_read

from moto_kwok.cluster.kubeconfig import url_host
from moto_kwok.cluster.protocol import ApiError, Json, Unreachable
from moto_kwok.cluster.real.credentials import Credentials, Identity
from moto_kwok.cluster.real.http1 import Channel, Head
from moto_kwok.errors import ClusterError
from moto_kwok.version import VERSION
from moto_kwok.webguard import is_loopback

JSON = "application/json"
CONNECT_SECONDS = 5.0
ANSWER_SECONDS = 35.0  # an admission webhook may take 30
_ATTEMPTS_WHEN_THROTTLED = 5
_FAILURES = (OSError, http.client.HTTPException)


class Connection(Channel):
    """One that another thread can interrupt."""

    def __init__(self, connected: socket.socket, identity: Identity) -> None:
        super().__init__(connected)
        self.identity = identity

    def interrupt(self) -> None:
        with contextlib.suppress(OSError):
            # Not SSLSocket's own method, which drops the TLS state under the reading thread.
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)


class Transport:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        config = credentials.config
        self._server = config.server
        self._url = _checked_url(config.server, "server", ("http", "https"))
        self._port = self._url.port or (443 if self._url.scheme == "https" else 80)
        self.proxy = config.cluster.get("proxy-url") or _proxy_from_environment(self._url)
        self._proxy_url = _checked_url(self.proxy, "proxy", ("http",)) if self.proxy else None
        self._headers = {"Host": _host_header(self._url), "User-Agent": f"moto-kwok/{VERSION}"}
        if config.user.get("as-groups") or config.user.get("as"):
            # Ignoring it would act with more rights than the file asks for.
            raise ClusterError("the kubeconfig impersonates a user (`as`), which is not supported")
        self._lock = threading.Lock()
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self._closed = threading.Event()

    def call(
        self, method: str, path: str, body: object = None, *, content_type: str = JSON, accept: str = JSON
    ) -> Json:
        payload = b"" if body is None else json.dumps(body, separators=(",", ":")).encode()
        connection, response = self.open(method, path, payload, content_type, accept)
        content = self._finish(connection, response)
        with contextlib.suppress(ValueError):
            if isinstance(answer := json.loads(content), dict):
                return answer
        raise ClusterError(f"{self._server} is not a Kubernetes API server: its answer is not a JSON object")

    def open(
        self, method: str, path: str, payload: bytes, content_type: str, accept: str
    ) -> tuple[Connection, Head]:
        """A successful response with its body unread. The caller finishes or discards the connection."""
        attempt = 0
        while True:
            attempt += 1
            try:
                identity = self._credentials.current()
            except ClusterError as error:  # as with a lost connection, no other call would fare better
                raise Unreachable(str(error)) from error
            headers = {**self._headers, "Accept": accept, "Content-Type": content_type}
            if identity.authorization:
                headers["Authorization"] = identity.authorization
            connection = self._acquire(identity)
            with self.discarding_on_failure(connection):
                response = connection.exchange(method, self._url.path + path, headers, payload)
            if response.status < 300:
                return connection, response
            content = self._finish(connection, response)
            if response.status == 401 and attempt == 1:
                self._credentials.reject(identity)
            elif response.status == 429 and attempt < _ATTEMPTS_WHEN_THROTTLED:
                delay = response.headers.get("retry-after", "")
                self._closed.wait(min(int(delay), 5) if delay.isdecimal() else 1)
            else:
                raise self._refusal(response, content)

    @contextlib.contextmanager
    def discarding_on_failure(self, connection: Connection) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.discard(connection)
            if not isinstance(error, _FAILURES):
                raise
            raise self._unreachable(error) from error

    def discard(self, connection: Connection) -> None:
        with self._lock:
            self._busy.discard(connection)
        connection.close()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for connection in self._busy:
                connection.interrupt()
            while self._idle:
                self._idle.pop().close()

    def _acquire(self, identity: Identity) -> Connection:
        while True:
            with self._lock:
                self._require_open()
                if not self._idle:
                    break
                connection = self._idle.pop()
                self._busy.add(connection)
            # An idle connection with something to read is one that the server has closed.
            if connection.identity.tls is identity.tls and not wait_for_read(connection.socket, timeout=0):
                return connection
            self.discard(connection)
        try:
            connection = Connection(self._dial(identity), identity)
        except _FAILURES as error:
            raise self._unreachable(error) from error
        with self.discarding_on_failure(connection), self._lock:
            self._require_open()
            self._busy.add(connection)
        return connection

    def _require_open(self) -> None:
        if self._closed.is_set():
            raise ClusterError("the cluster has been closed")

    def _dial(self, identity: Identity) -> socket.socket:
        host = self._url.hostname or ""
        if (proxy := self._proxy_url) is None:
            dialer = http.client.HTTPConnection(host, self._port, timeout=CONNECT_SECONDS)
        else:
            dialer = http.client.HTTPConnection(
                proxy.hostname or "", proxy.port or 80, timeout=CONNECT_SECONDS
            )
            login = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}"
            headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
            dialer.set_tunnel(host, self._port, headers if proxy.username else None)
        with contextlib.closing(dialer):
            dialer.connect()
            connected: socket.socket = dialer.sock
            if identity.tls is not None:
                name = self._credentials.config.cluster.get("tls-server-name") or host
                connected = identity.tls.wrap_socket(connected, server_hostname=name)
            dialer.sock = None
        connected.settimeout(ANSWER_SECONDS)
        return connected

    def _finish(self, connection: Connection, response: Head) -> bytes:
        with self.discarding_on_failure(connection):
            content = b"".join(connection.body(response))
        with self._lock:
            self._busy.discard(connection)
            if response.keeps_alive and not self._closed.is_set():
                self._idle.append(connection)
            else:
                connection.close()
        return content

    def _unreachable(self, error: BaseException) -> Unreachable:
        cause = " ".join((getattr(error, "strerror", None) or str(error) or repr(error)).split())
        return Unreachable(f"cannot reach the Kubernetes API at {self._server}: {cause}")

    def _refusal(self, response: Head, content: bytes) -> ApiError:
        if response.status == 401:
            return ApiError(401, "Unauthorized", f"{self._server} does not accept our credentials (401)")
        with contextlib.suppress(ValueError, KeyError, TypeError):
            return error_from_status(json.loads(content))
        return ApiError(response.status, "", f"{self._server} answered {response.status} {response.reason}")


def error_from_status(status: Json) -> ApiError:
    message = " ".join(str(status["message"]).split())
    return ApiError(int(status["code"]), status.get("reason", ""), message, status.get("details"))


def _checked_url(text: str, role: str, schemes: tuple[str, ...]) -> SplitResult:
    with contextlib.suppress(ValueError):
        url = urlsplit(str(text))
        if (
            url.scheme in schemes
            and url.hostname
            and url.port != 0
            and " " not in text
            and text.isprintable()
        ):
            url.hostname.encode("idna")
            return url
    raise ClusterError(f"the cluster's {role} must be a URL that starts with {':// or '.join(schemes)}://")


def _host_header(url: SplitResult) -> str:
    host = (url.hostname or "").encode("idna").decode()
    return url_host(host) + (f":{url.port}" if url.port else "")


def _proxy_from_environment(url: SplitResult) -> str | None:
    """As kubectl: HTTPS_PROXY and NO_PROXY count, and loopback is never proxied."""
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or is_loopback(url.hostname or "") or should_bypass_proxies(url.geturl(), None):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
