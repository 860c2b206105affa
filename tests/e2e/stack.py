"""A whole cluster without containers: the real control plane, kwok and `moto-kwok serve`."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import boto3

from tests.e2e.kube import Kube, poll
from tests.e2e.programs import cpu_seconds, path_from, require_isolation, start_isolated
from tests.support.aws import Account
from tests.support.control_plane import ControlPlane, Kubectl, find_binary, free_ports
from tests.support.server import COMMAND, ServerProcess

CLUSTER = "demo"

_STAGES = (
    "node/fast/node-initialize.yaml",
    "node/heartbeat-with-lease/node-heartbeat-with-lease.yaml",
    "pod/fast/pod-ready.yaml",
    "pod/fast/pod-complete.yaml",
    "pod/fast/pod-delete.yaml",
)
# An etcd older than 3.4.31 cannot stream lists, and kwok would then retry with back-off instead of watching.
_APISERVER_FLAGS = ("--feature-gates=WatchList=false",)
# At the default 20 and 50 requests a second, these two would set the pace of every large test.
_CONTROLLER_FLAGS = (
    "--secure-port=0",
    "--leader-elect=false",
    "--kube-api-qps=1000",
    "--kube-api-burst=2000",
)


class Stack:
    """`with Stack(directory, server_flags) as stack`. Each program logs to a file in that directory."""

    def __init__(self, directory, server_flags=()):
        self._kwok, self._stages = path_from("E2E_KWOK"), path_from("E2E_KWOK_STAGES")
        require_isolation()
        self.directory = Path(directory)
        self.control_plane = ControlPlane(self.directory, _APISERVER_FLAGS)
        self.kubeconfig = self.control_plane.kubeconfig
        self.kube = Kube(self.control_plane)
        self.server = None
        self._kubectl = Kubectl(self.directory)
        self._server_flags, self._server_starts = server_flags, 0
        self._programs = {}
        self._bare_environment = {"PATH": os.environ.get("PATH", ""), "HOME": str(self.directory)}

    def __enter__(self):
        with ExitStack() as cleanup:
            cleanup.enter_context(self.control_plane)
            cleanup.callback(self._stop_everything)
            self._start_controllers()
            (self._port,) = free_ports(1)
            self.start_server(*self._server_flags)
            self.aws = Account(boto3.Session("testing", "testing"), self.server.url)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def start_server(self, *flags):
        """Always on the same port, so that clients find it again after `stop_server`."""
        self._server_starts += 1
        flags = ["--port", self._port, "--kubeconfig", self.kubeconfig, "--bootstrap", CLUSTER, *flags]
        self.server = ServerProcess(self.directory / f"server-{self._server_starts}", flags)
        self.server.wait_until_ready()

    def stop_server(self, abruptly=False):
        server, self.server = self.server, None
        if abruptly:
            server.process.kill()
        server.stop()

    def client_environment(self, *env_flags):
        """What a bare shell holds after `eval "$(moto-kwok env)"`."""
        script = 'eval "$("$@")" && exec env -0'
        command = ["sh", "-c", script, "sh", *COMMAND, "env", "--url", self.server.url, *map(str, env_flags)]
        printed = subprocess.check_output(command, env=self._bare_environment, text=True, timeout=120)
        return dict(entry.split("=", 1) for entry in printed.split("\0") if entry)

    def start(self, name, command, env=None):
        """Run a program until `stop(name)` or the stack's end. It inherits none of our environment."""
        assert name not in self._programs, f"{name} is running already"
        log_path = self.directory / f"{name}.log"
        self._programs[name] = start_isolated(command, log_path, env or self._bare_environment)
        return self._programs[name]

    def stop(self, name):
        self._programs.pop(name).kill()

    def kubectl(self, *arguments, stdin=None):
        return self._kubectl(self.kubeconfig, *map(str, arguments), stdin=stdin)

    def wait(self, check, what, seconds=180, pause=0.5):
        """Until `check` returns something true, and returns that. Fails at once if a program has exited."""

        def checked():
            for program in self._programs.values():
                program.check_alive()
            assert not self.server or self.server.process.poll() is None, self.server.output
            return check()

        return poll(checked, f"{what} (logs are in {self.directory})", seconds, pause)

    def cpu_seconds(self):
        """What each process has used so far."""
        plane = self.control_plane
        programs = {"etcd": plane._etcd, "kube-apiserver": plane._apiserver, **self._programs}
        processes = {name: program.popen for name, program in programs.items()}
        return {
            name: cpu_seconds(p.pid) for name, p in {**processes, "moto-kwok": self.server.process}.items()
        }

    def _start_controllers(self):
        for name in ("kube-controller-manager", "kube-scheduler"):
            self.start(name, [find_binary(name), f"--kubeconfig={self.kubeconfig}", *_CONTROLLER_FLAGS])
        kwok_flags = [
            f"--kubeconfig={self.kubeconfig}",
            "--manage-nodes-with-annotation-selector=kwok.x-k8s.io/node=fake",
            "--node-lease-duration-seconds=40",
            "--cidr=100.64.0.0/14",
            *(f"--config={self._stages / stage}" for stage in _STAGES),
        ]
        self.start("kwok", [self._kwok, *kwok_flags])

    def _stop_everything(self):
        for name in reversed(list(self._programs)):
            self.stop(name)
        if self.server:
            self.stop_server(abruptly=True)
