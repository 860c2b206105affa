"""A kubeconfig's credential plugin, such as `aws eks get-token`, run by the `kubernetes` package.

On its own, the package's loader hands the plugin moto's fake AWS keys, and goes on anonymously
if it fails.
"""

from __future__ import annotations

import base64
import math
import os
import re
import time

from moto_kwok.cluster.protocol import Json
from moto_kwok.errors import ClusterError

_MOTO_FAKES = {"AWS_ACCESS_KEY_ID": "FOOBARKEY", "AWS_SECRET_ACCESS_KEY": "FOOBARSECRET"}
_BEFORE_MOCKING = {name: os.environ.get(name, fake) for name, fake in _MOTO_FAKES.items()}


def run(plugin: Json, cluster: Json) -> tuple[Json, float]:
    """The issued credentials as fields of a kubeconfig's user, and for how many seconds to use them."""
    from kubernetes.config import ConfigException
    from kubernetes.config.exec_provider import ExecProvider
    from kubernetes.config.kube_config import ConfigNode

    name = f"the kubeconfig's credential plugin {plugin['command']}"
    try:
        exec_config = ConfigNode("exec", {"apiVersion": "client.authentication.k8s.io/v1", **plugin})
        provider = ExecProvider(exec_config, None, ConfigNode("cluster", cluster))
        for variable, fake in _MOTO_FAKES.items():
            if provider.env.get(variable) == fake:
                del provider.env[variable]
                if _BEFORE_MOCKING[variable] != fake:
                    provider.env[variable] = _BEFORE_MOCKING[variable]
        provider.args = [str(argument) for argument in provider.args]  # YAML reads `900` as a number
        provider.env = {variable: str(value) for variable, value in provider.env.items()}
        return _issued(provider.run())
    except OSError as error:
        raise ClusterError(f"{name} cannot be run: {error.strerror}") from None
    except (ConfigException, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        if failure := re.fullmatch(r"exec: process returned (-?\d+)\.? ?(.*)", cause):
            raise ClusterError(f"{name} exited with status {failure[1]}: {failure[2][-300:]}") from None
        raise ClusterError(f"{name} gave no ExecCredential with a token or certificate: {cause}") from None


def _issued(status: Json) -> tuple[Json, float]:
    from kubernetes.config.dateutil import parse_rfc3339

    user = {"token": status["token"]} if status.get("token") else {}
    if status.get("clientCertificateData") or not user:
        for part in ("certificate", "key"):
            user[f"client-{part}-data"] = base64.b64encode(status[f"client{part.title()}Data"].encode())
    if not (expiry := status.get("expirationTimestamp")):
        return user, math.inf
    # A test may have frozen the wall clock anywhere, so trust it only within bounds. A 401 covers the rest.
    return user, min(max(parse_rfc3339(expiry).timestamp() - time.time() - 30, 30), 600)
