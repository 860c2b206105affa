"""`moto-kwok env`: the variables, and the file, that point a client at a running server."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from moto_kwok.cli.client import add_server_options, remote
from moto_kwok.errors import MotoKwokError
from moto_kwok.handle import clients, wire
from moto_kwok.handle.transport import About

_AUTOSCALER_SERVICES = ("autoscaling", "ec2", "eks")


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "env",
        help="print the shell variables that point a client at the server",
        description='Print the variables that point a client at the server. Use: eval "$(moto-kwok env)"',
    )
    parser.add_argument("--region", help="default: the server's")
    parser.add_argument("--cluster-name", help="a bootstrapped cluster (default: the server's --bootstrap)")
    parser.add_argument(
        "--cloud-config",
        metavar="FILE",
        help="also write Cluster Autoscaler's cloud config, without which it calls real AWS",
    )
    add_server_options(parser)
    parser.set_defaults(run=run)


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


def _ask_server(arguments: argparse.Namespace) -> dict[str, str]:
    client = remote(arguments)
    if arguments.sandbox:
        client.open_sandbox(arguments.sandbox, {})
    about = wire.load(About, client.request("about"))
    settings = client.request("settings")
    region = arguments.region or settings["region"]
    if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region):
        raise MotoKwokError(f"--region: expected one such as us-east-1, not {region!r}")
    return {
        **clients.variables(about, client.url),
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        **dict(_cluster_variables(arguments.cluster_name or settings["bootstrap"], settings)),
    }


def _cluster_variables(bootstrapped: str | None, settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if (kubeconfig := settings["kubeconfig"]) and os.path.isfile(kubeconfig):  # the server may be elsewhere
        yield "KUBECONFIG", kubeconfig
    if name := bootstrapped or settings["cluster_name"]:
        yield "CLUSTER_NAME", name
        yield "DISABLE_LEADER_ELECTION", "true"  # outside a pod, Karpenter has no namespace for its lease
    if bootstrapped:
        yield "INTERRUPTION_QUEUE", bootstrapped


def _write_cloud_config(path: str, url: str, region: str) -> None:
    sections = (
        f'[ServiceOverride "{service}"]\n'
        f"Service={service}\nRegion={region}\nURL={url}\nSigningRegion={region}\n"
        for service in _AUTOSCALER_SERVICES
    )
    try:
        Path(path).write_text("\n".join(sections))
    except OSError as error:
        raise MotoKwokError(f"--cloud-config: cannot write {path}: {error.strerror}") from None
