"""The embedded API as seen from outside: a listening server, and the kubeconfig that reaches it."""

from __future__ import annotations

import base64
from collections.abc import Callable

from moto_kwok.cluster.embedded.api import Api
from moto_kwok.cluster.embedded.registry import Registry
from moto_kwok.cluster.kubeconfig import Kubeconfig, server_url
from moto_kwok.cluster.protocol import Json
from moto_kwok.cluster.real.access import Access
from moto_kwok.errors import ClusterError, SettingsError
from moto_kwok.web.server import HttpServer
from moto_kwok.webguard import Guard, is_loopback

_WILDCARDS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
_TLS_NAME = "moto-kwok"


class Endpoint:
    """An HTTP server for one registry, listening until `close`."""

    def __init__(
        self, registry: Registry, host: str, port: int, token: str | None, before_request: Callable[[], None]
    ) -> None:
        if not token and not is_loopback(host):
            raise ClusterError(f"the embedded Kubernetes API needs a token to listen on {host}")
        host = host.strip("[]")
        client_host = _WILDCARDS.get(host, host)
        cluster: Json = {}
        tls = None
        if token:  # client-go sends no token over plain HTTP
            from moto_kwok.cluster.embedded.certificate import self_signed

            tls, certificate = self_signed([_TLS_NAME, "localhost", client_host])
            cluster["certificate-authority-data"] = base64.b64encode(certificate).decode()
            cluster["tls-server-name"] = _TLS_NAME  # so that a copy still works with another address

        try:
            self._server = HttpServer(host, port, tls)
        except SettingsError as error:
            raise ClusterError(f"the embedded Kubernetes API {error}") from None
        self._server.start(Api(registry, Guard(token), before_request))
        cluster["server"] = server_url("https" if tls else "http", client_host, self._server.port)
        self.config = Kubeconfig(cluster, {"token": token} if token else {})
        self.access = Access(self.config)

    def close(self) -> None:
        self.access.close()
        self._server.stop()
