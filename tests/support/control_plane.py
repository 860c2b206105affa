"""A bare etcd and kube-apiserver, whose flags, users and outages a test chooses."""

from __future__ import annotations

import base64
import contextlib
import datetime as dt
import http.client
import ipaddress
import os
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from moto_kwok.clock import real_seconds
from moto_kwok.local.kwokctl import missing_programs
from moto_kwok.local.workspace import find_program, free_ports

START_SECONDS = 120


def find_binary(name):
    """From KUBE_BIN_DIR, else PATH. Skips the test without it, except in CI, where that is a failure."""
    if path := find_program(name):
        return path
    reason = f"{name} is neither in KUBE_BIN_DIR nor on PATH"
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require_local_plane():
    """So that no test makes kwokctl download anything."""
    for name in ("kwokctl", *missing_programs()):
        find_binary(name)


def wait_until(check, what, seconds=30):
    """Polls until `check` returns something true, and returns that."""
    deadline = real_seconds() + seconds
    while not (result := check()):
        if real_seconds() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        threading.Event().wait(0.02)
    return result


class Process:
    """A child process whose output goes to a log file."""

    def __init__(self, command, log_path, env=None):
        self.log_path = Path(log_path)
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env
            )

    def check_alive(self):
        if self.popen.poll() is not None:
            tail = self.log_path.read_text(errors="replace")[-3000:]
            raise RuntimeError(f"{self.popen.args[0]} exited with {self.popen.returncode}:\n{tail}")

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class ControlPlane:
    """No controller manager runs, so nothing lifts the not-ready taint or finishes deleting a namespace."""

    def __init__(self, directory, apiserver_flags=()):
        self.directory = Path(directory)
        self._etcd_binary, self._apiserver_binary = find_binary("etcd"), find_binary("kube-apiserver")
        self._flags = list(apiserver_flags)
        self.port, self._etcd_port, self._peer_port = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.admin_token = secrets.token_hex(16)
        self._authority = _Authority()
        self.ca_file = self._write("ca.crt", self._authority.pem)
        self.kubeconfig = self.kubeconfig_for("admin", groups=["system:masters"])
        self._etcd = self._apiserver = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        client, peer = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        command = [
            self._etcd_binary,
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        ]
        self._etcd = Process(command, self.directory / "etcd.log")
        try:
            wait_until(self._etcd_listens, "etcd", START_SECONDS)
            self.start_apiserver()
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        self.stop_apiserver()
        if self._etcd:
            self._etcd.kill()
            self._etcd = None
        shutil.rmtree(self.directory / "etcd", ignore_errors=True)

    def start_apiserver(self):
        """On the same port and data as before. Returns once it is ready."""
        if self._apiserver:
            return
        certificate, key = self._authority.issue("kube-apiserver", serving=True)
        tokens = f"{self.admin_token},admin,admin,system:masters\n".encode()
        signing_key = self._write("service-account.key", _key_pem(self._authority.key))
        command = [
            self._apiserver_binary,
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self._write('apiserver.crt', certificate)}",
            f"--tls-private-key-file={self._write('apiserver.key', key)}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={self._write('tokens.csv', tokens)}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={signing_key}",
            f"--service-account-signing-key-file={signing_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--disable-admission-plugins=ServiceAccount",  # no controller makes the default account
            *self._flags,
        ]
        self._apiserver = Process(command, self.directory / "kube-apiserver.log")
        wait_until(self._is_ready, "kube-apiserver", START_SECONDS)

    def stop_apiserver(self):
        """Abruptly, as in a crash. etcd keeps the data."""
        if self._apiserver:
            self._apiserver.kill()
            self._apiserver = None

    def freeze_apiserver(self, frozen):
        self._apiserver.popen.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def restart_apiserver(self):
        self.stop_apiserver()
        self.start_apiserver()

    def kubeconfig_for(self, user, groups=()):
        """The path of a kubeconfig with a client certificate. Its rights are what RBAC gives that user."""
        certificate, key = self._authority.issue(user, groups)
        credentials = {"client-certificate-data": _base64(certificate), "client-key-data": _base64(key)}
        return self.kubeconfig_with(user, credentials)

    def kubeconfig_with(self, name, credentials):
        """The path of a kubeconfig whose `user` section is `credentials`."""
        cluster = {"server": self.url, "certificate-authority-data": _base64(self._authority.pem)}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": credentials}],
        }
        return self._write(f"{name}.kubeconfig", yaml.safe_dump(document).encode())

    def _write(self, name, content):
        path = self.directory / name
        path.touch(mode=0o600)
        path.write_bytes(content)
        return str(path)

    def _etcd_listens(self):
        self._etcd.check_alive()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._etcd_port)) == 0

    def _is_ready(self):
        self._apiserver.check_alive()
        context = ssl.create_default_context(cafile=self.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=5, context=context)
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            for path in ("/readyz", "/api/v1/namespaces/default"):
                connection.request("GET", path, headers={"Authorization": f"Bearer {self.admin_token}"})
                response = connection.getresponse()
                if not response.read() or response.status != 200:
                    break
            else:
                return True
        threading.Event().wait(0.1)  # each probe costs the starting server a handshake
        return False


class Kubectl:
    """`kubectl(kubeconfig, "get", "nodes")` returns what it printed. It keeps out of the home directory."""

    def __init__(self, home):
        self._binary = find_binary("kubectl")
        self._env = {"PATH": os.environ.get("PATH", ""), "HOME": str(home)}

    def __call__(self, kubeconfig, *arguments, stdin=None):
        finished = self.run(kubeconfig, *arguments, stdin=stdin)
        assert finished.returncode == 0, f"kubectl {' '.join(arguments)}: {finished.stderr}"
        return finished.stdout

    def run(self, kubeconfig, *arguments, stdin=None):
        """The CompletedProcess, whatever its exit status."""
        command = self._command(kubeconfig, arguments)
        return subprocess.run(
            command, input=stdin or "", env=self._env, capture_output=True, text=True, timeout=120
        )

    def start(self, kubeconfig, *arguments, log_path):
        return Process(self._command(kubeconfig, arguments), log_path, self._env)

    def _command(self, kubeconfig, arguments):
        return [self._binary, f"--kubeconfig={kubeconfig}", *arguments]


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture(scope="session")
def kubectl(tmp_path_factory):
    return Kubectl(tmp_path_factory.mktemp("kubectl-home"))


class _Authority:
    def __init__(self):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "test authority")])
        signs_certificates = x509.KeyUsage(True, False, False, False, False, True, False, False, False)
        self.pem = self._sign(self._name, self.key, [x509.BasicConstraints(True, None), signs_certificates])

    def issue(self, common_name, groups=(), serving=False):
        key = ec.generate_private_key(ec.SECP256R1())
        attributes = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
        name = x509.Name([*attributes, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
        hosts = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        return self._sign(name, key, [x509.SubjectAlternativeName(hosts)] if serving else []), _key_pem(key)

    def _sign(self, subject, key, extensions):
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=dt.datetime(2000, 1, 1),
            not_valid_after=dt.datetime(2200, 1, 1),
        )
        identifiers = [
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()),
        ]
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _key_pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _base64(content):
    return base64.b64encode(content).decode()
