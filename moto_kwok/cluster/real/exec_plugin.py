"""Runs a kubeconfig's credential plugin, such as `aws eks get-token`.

The official client's runner has no time limit, logs a failure and goes on anonymously, and would
hand the plugin moto's fake AWS credentials.
"""

from __future__ import annotations

import datetime as dt
import json
import math
import os
import subprocess
import time
from typing import NamedTuple

from moto_kwok.cluster.protocol import Json
from moto_kwok.errors import ClusterError

_TIME_LIMIT = 60
_MOTO_FAKES = {"AWS_ACCESS_KEY_ID": "FOOBARKEY", "AWS_SECRET_ACCESS_KEY": "FOOBARSECRET"}
_BEFORE_MOCKING = {name: os.environ.get(name, fake) for name, fake in _MOTO_FAKES.items()}


class Issued(NamedTuple):
    token: str | None
    certificate: bytes
    lifetime: float


def run(plugin: Json, cluster: Json) -> Issued:
    name = f"the kubeconfig's credential plugin {plugin['command']}"
    try:
        finished = subprocess.run(
            [plugin["command"], *map(str, plugin.get("args") or ())],
            env=_environment(plugin, cluster),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIME_LIMIT,
        )
    except OSError as error:
        raise ClusterError(f"{name} cannot be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{name} gave no answer in {_TIME_LIMIT} s") from None
    except (KeyError, TypeError, ValueError):
        raise ClusterError(f"{name} has malformed args or env") from None
    if finished.returncode:
        complaint = " ".join(finished.stderr.decode(errors="replace").split())[-300:]
        raise ClusterError(f"{name} exited with status {finished.returncode}: {complaint}")
    try:
        status = json.loads(finished.stdout)["status"]
        lifetime = _lifetime(status.get("expirationTimestamp"))
        if status.get("clientCertificateData") or not status.get("token"):
            certificate = f"{status['clientCertificateData']}\n{status['clientKeyData']}"
            return Issued(status.get("token"), certificate.encode(), lifetime)
        return Issued(status["token"], b"", lifetime)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ClusterError(f"{name} printed no ExecCredential with a token or certificate") from None


def _environment(plugin: Json, cluster: Json) -> dict[str, str]:
    environment = dict(os.environ)
    for name, fake in _MOTO_FAKES.items():
        if environment.get(name) == fake:
            del environment[name]
            if _BEFORE_MOCKING[name] != fake:
                environment[name] = _BEFORE_MOCKING[name]
    environment.update((item["name"], str(item["value"])) for item in plugin.get("env") or ())

    spec: Json = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {key: value for key, value in cluster.items() if key != "extensions"}
        for extension in cluster.get("extensions") or ():
            if extension["name"] == "client.authentication.k8s.io/exec":
                spec["cluster"]["config"] = extension["extension"]
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    environment["KUBERNETES_EXEC_INFO"] = json.dumps(request)
    return environment


def _lifetime(expiry: str | None) -> float:
    if not expiry:
        return math.inf
    left = dt.datetime.fromisoformat(expiry[:19] + (expiry[-6:] if expiry[-6] in "+-" else "+00:00"))
    # A test may have frozen the wall clock anywhere, so trust it only within bounds. A 401 covers the rest.
    return min(max(left.timestamp() - time.time() - 30, 30), 600)
