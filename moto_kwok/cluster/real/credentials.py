"""Turns a kubeconfig into a TLS context and an Authorization header, and keeps them fresh."""

from __future__ import annotations

import base64
import math
import ssl
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from moto_kwok.clock import real_seconds
from moto_kwok.cluster.kubeconfig import Kubeconfig, write_private
from moto_kwok.cluster.real import exec_plugin, official_client
from moto_kwok.errors import ClusterError

_REREAD_SECONDS = 60.0


@dataclass(frozen=True, repr=False)
class Identity:
    authorization: str | None
    tls: ssl.SSLContext | None
    certificate: bytes  # PEM, with its key; empty if there is none
    renew_at: float


class Credentials:
    """Also owns the private directory for what must be a file: certificates, and a kubeconfig."""

    def __init__(self, config: Kubeconfig) -> None:
        self.config = config
        self._lock = threading.RLock()
        self._identity: Identity | None = None
        self._rejected: Identity | None = None
        self._directory: tempfile.TemporaryDirectory[str] | None = None
        self._provider: official_client.AuthProvider | None = None
        self._closed = False

    def current(self) -> Identity:
        with self._lock:
            identity = self._identity
            if identity is None or identity is self._rejected or identity.renew_at <= real_seconds():
                identity = self._identity = self._renew()
            return identity

    def reject(self, identity: Identity) -> None:
        """The server answered 401, so obtain new credentials whatever their stated expiry."""
        self._rejected = identity

    def authority_file(self) -> str | None:
        data = self.config.cluster.get("certificate-authority-data")
        return self._file("authority.pem", base64.b64decode(data)) if data else None

    def certificate_file(self, certificate: bytes) -> str | None:
        return self._file("client.pem", certificate) if certificate else None

    def kubeconfig_file(self) -> str:
        with self._lock:
            if not (path := self._path("kubeconfig")).exists():
                self.config.write(path)
            return str(path)

    def close(self) -> None:
        self._closed = True
        if self._directory is not None:
            self._directory.cleanup()

    def _renew(self) -> Identity:
        user = self.config.user
        token, lifetime = user.get("token"), math.inf
        parts = (user.get(f"client-{part}-data") for part in ("certificate", "key"))
        certificate = b"\n".join(base64.b64decode(part) for part in parts if part)
        if user.get("tokenFile"):
            token, lifetime = _read_token(user["tokenFile"]), _REREAD_SECONDS
        elif user.get("exec") and not token:
            token, issued, lifetime = exec_plugin.run(user["exec"], self.config.cluster)
            certificate = issued or certificate
        elif user.get("auth-provider"):
            self._provider = self._provider or official_client.AuthProvider(self.config)
            token, lifetime = self._provider.token(), _REREAD_SECONDS

        authorization = None
        if token:
            authorization = f"Bearer {str(token).strip()}"
            if not authorization.isprintable():
                raise ClusterError("the kubeconfig's token holds a control character")
        elif user.get("username"):
            pair = f"{user['username']}:{user.get('password', '')}"
            authorization = f"Basic {base64.b64encode(pair.encode()).decode()}"
        old = self._identity
        tls = old.tls if old and old.certificate == certificate else self._tls_context(certificate)
        return Identity(authorization, tls, certificate, real_seconds() + lifetime)

    def _tls_context(self, certificate: bytes) -> ssl.SSLContext | None:
        if not self.config.server.startswith("https:"):
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.config.cluster.get("insecure-skip-tls-verify") is True:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            elif authority := self.authority_file():
                context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as Go, trust any listed certificate
                context.load_verify_locations(authority)
            else:
                context.load_default_certs()
            if file := self.certificate_file(certificate):
                context.load_cert_chain(file, password="")  # never prompt
        except ssl.SSLError as error:
            raise ClusterError(f"the kubeconfig holds an unusable certificate or key: {error}") from None
        return context

    def _file(self, name: str, content: bytes) -> str:
        write_private(path := self._path(name), content)
        return str(path)

    def _path(self, name: str) -> Path:
        with self._lock:
            if self._closed:
                raise ClusterError("the cluster has been closed")
            if self._directory is None:
                self._directory = tempfile.TemporaryDirectory(prefix="moto-kwok-")
            return Path(self._directory.name, name)


def _read_token(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError as error:
        raise ClusterError(f"cannot read the token file {path}: {error.strerror}") from None
