"""Start and stop the whole server."""

from __future__ import annotations

import dataclasses
import re
import secrets
import socket
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

from moto_kwok.aws.wsgi import MotoApplication
from moto_kwok.cluster.embedded import EmbeddedCluster
from moto_kwok.server.http import HttpServer
from moto_kwok.server.routes import PREFIX, ControlRoutes
from moto_kwok.settings import Settings
from moto_kwok.simulator.installation import INSTALLATION
from moto_kwok.webguard import Guard, is_loopback


class Server:
    """Answers no request until the simulator is ready and `kubeconfig_out` is written."""

    def __init__(self, settings: Settings) -> None:
        with ExitStack() as cleanup:
            http = HttpServer(settings.host, settings.port)
            cleanup.callback(http.stop)
            self.settings = settings = dataclasses.replace(
                settings,
                port=http.port,
                owner=settings.owner or _default_owner(http.port),
                token=settings.token or (None if is_loopback(settings.host) else secrets.token_urlsafe(24)),
            )
            embedded = None
            if not settings.uses_real_cluster:
                embedded = EmbeddedCluster(settings.host, settings.kube_port, settings.token)
                embedded.start_server()
            self.simulator = INSTALLATION.acquire(settings, embedded)
            cleanup.callback(INSTALLATION.release)
            cleanup.callback(http.stop)  # first, so that no request meets stock moto
            if settings.kubeconfig_out:
                self.simulator.write_kubeconfig(settings.kubeconfig_out)
            self._moto = MotoApplication()
            self._control = ControlRoutes(self.simulator, Guard(settings.token))
            http.start(self._route)
            self._cleanup = cleanup.pop_all()

    @property
    def url(self) -> str:
        host = self.settings.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.settings.port}"

    def stop(self) -> None:
        self._cleanup.close()

    def _route(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        is_ours = (environ["PATH_INFO"] + "/").startswith(PREFIX)
        return (self._control if is_ours else self._moto)(environ, start_response)


def _default_owner(port: int) -> str:
    """The same after a restart, so that the reaper finds an earlier run's Nodes."""
    host = re.sub(r"[^-A-Za-z0-9_.]", "-", socket.gethostname())[:56].strip("-_.")
    return f"{host or 'host'}-{port}"
