"""Our uses of the `kubernetes` package, which is slow to load and so is loaded on demand."""

from __future__ import annotations

import copy
import weakref
from typing import TYPE_CHECKING, Any

from moto_kwok.cluster.kubeconfig import Kubeconfig
from moto_kwok.cluster.real.freezegun_compat import prepare_kubernetes
from moto_kwok.errors import ClusterError

if TYPE_CHECKING:
    from moto_kwok.cluster.real.credentials import Credentials


class ApiClients:
    """Hands out ApiClients, each with a configuration of its own, and closes their connections."""

    def __init__(self, credentials: Credentials, proxy: str | None = None) -> None:
        self._credentials = credentials
        self._proxy = proxy
        self._pools: weakref.WeakSet[Any] = weakref.WeakSet()

    def new(self) -> Any:
        prepare_kubernetes()
        from kubernetes import client

        credentials, cluster = self._credentials, self._credentials.config.cluster
        identity = credentials.current()
        configuration: Any = client.Configuration()
        configuration.host = credentials.config.server
        configuration.proxy = self._proxy
        if identity.tls is not None:
            configuration.verify_ssl = cluster.get("insecure-skip-tls-verify") is not True
            configuration.ssl_ca_cert = credentials.authority_file()
            configuration.cert_file = credentials.certificate_file(identity.certificate)
            configuration.tls_server_name = cluster.get("tls-server-name")

        def authorize(configuration: Any) -> None:
            header = credentials.current().authorization
            # The key's name depends on the client's version.
            configuration.api_key.update(authorization=header, BearerToken=header)

        if identity.authorization:
            authorize(configuration)
            configuration.refresh_api_key_hook = authorize
        api_client = client.ApiClient(configuration)
        self._pools.add(api_client.rest_client.pool_manager)
        return api_client

    def close(self) -> None:
        for manager in list(self._pools):
            for key in manager.pools.keys():  # noqa: SIM118 - this container cannot be iterated
                manager.pools[key].close()
            manager.clear()


class AuthProvider:
    """A kubeconfig user's `auth-provider`, such as OIDC, whose refresh the official client knows."""

    def __init__(self, config: Kubeconfig) -> None:
        # The loader keeps refreshed tokens in this. Without the cluster's certificates it writes no files.
        user = {"auth-provider": copy.deepcopy(config.user["auth-provider"])}
        self._document = Kubeconfig({"server": config.server}, user).as_document()

    def token(self) -> str:
        prepare_kubernetes()
        from kubernetes import client
        from kubernetes.config import kube_config

        configuration = client.Configuration()
        loader: Any = kube_config.KubeConfigLoader
        try:
            loader(self._document).load_and_set(configuration)
        except Exception as error:  # it lets through whatever its HTTP and OAuth libraries raise
            cause = " ".join(str(error).split())
            raise ClusterError(f"the kubeconfig's auth-provider failed: {cause}") from error
        for header in configuration.api_key.values():
            return str(header).removeprefix("Bearer ")
        raise ClusterError("the kubeconfig's auth-provider gave no token")
