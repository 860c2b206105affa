"""`moto-kwok env`: the variables, and the file, that point a client at a running server."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from moto_kwok.cli.client import add_server_options, remote
from moto_kwok.cluster.kubeconfig import Kubeconfig
from moto_kwok.errors import ClusterError, MotoKwokError
from moto_kwok.handle import clients, wire
from moto_kwok.handle.remote import Remote
from moto_kwok.handle.transport import About


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "env",
        help="print the shell variables that point a client at the server",
        description='Print the variables that point a client at the server. Use: eval "$(moto-kwok env)"',
    )
    parser.add_argument("--region", help="default: the server's")
    parser.add_argument(
        "--cluster-name",
        help="a bootstrapped cluster, or one of --clusters (default: the server's --bootstrap)",
    )
    parser.add_argument(
        "--cloud-config",
        metavar="FILE",
        help="also write Cluster Autoscaler's cloud config, without which it calls real AWS",
    )
    add_server_options(parser)
    parser.set_defaults(run=run)
    parser = commands.add_parser("close-sandbox", help="end a sandbox, and free all that it holds")
    add_server_options(parser)
    parser.set_defaults(run=_close_sandbox)


def run(arguments: argparse.Namespace) -> None:
    try:
        variables = _ask_server(arguments)
        if arguments.cloud_config:
            _write_cloud_config(
                arguments.cloud_config, variables["AWS_ENDPOINT_URL"], variables["AWS_REGION"]
            )
    except MotoKwokError:
        print("false")  # or `eval "$(moto-kwok env)" && client` would go on, to real AWS
        raise
    print("unset", *dict.fromkeys([*clients.INTERFERING, *sorted(filter(clients.interferes, os.environ))]))
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")


def _close_sandbox(arguments: argparse.Namespace) -> None:
    if not arguments.sandbox:
        raise MotoKwokError("close-sandbox: give --sandbox, or set MOTO_KWOK_SANDBOX")
    remote(arguments).close()


def _ask_server(arguments: argparse.Namespace) -> dict[str, str]:
    client = remote(arguments)
    if arguments.sandbox:
        client.open_sandbox(arguments.sandbox, {})
    about = wire.load(About, client.request("about"))
    settings = client.request("settings")
    region = arguments.region or settings["region"]
    if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region):
        raise MotoKwokError(f"--region: expected one such as us-east-1, not {region!r}")
    bootstrapped = arguments.cluster_name or settings["bootstrap"]
    cluster = about.settings.cluster_named(bootstrapped) if about.settings.clusters else None
    return {
        **clients.variables(about, client.url),
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "KUBECONFIG": _kubeconfig(client, cluster, settings["kubeconfig"]),
        **clients.karpenter_variables(bootstrapped, cluster or settings["cluster_name"]),
    }


def _kubeconfig(client: Remote, cluster: str | None, named_file: str | None) -> str:
    """A file of the server's, where this host has it, or else a new private one."""
    found = client.request("kubeconfig", None, {"cluster": cluster})
    config = Kubeconfig(found["cluster"], {"token": found["token"]} if found["token"] else {})
    with suppress(ClusterError):  # on another host, that path may hold nothing, or another cluster
        if named_file and Kubeconfig.read(named_file).address == config.address:
            return named_file
    if not config.user:
        if os.path.isfile(found["path"]):
            return str(found["path"])
        print("moto-kwok: KUBECONFIG has no credentials for the server's real cluster", file=sys.stderr)
    config.write(path := os.path.join(tempfile.gettempdir(), f"moto-kwok-{uuid.uuid4().hex}.kubeconfig"))
    return path


def _write_cloud_config(path: str, url: str, region: str) -> None:
    try:
        Path(path).write_text(clients.cloud_config(url, region))
    except OSError as error:
        raise MotoKwokError(f"--cloud-config: cannot write {path}: {error.strerror}") from None
