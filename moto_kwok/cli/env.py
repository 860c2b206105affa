"""`moto-kwok env`: the variables, and the file, that point a client at a running server."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from moto_kwok.cli.client import ControlClient, add_server_options
from moto_kwok.errors import MotoKwokError

# Each of these would bring in other credentials, or make an SDK refuse or pass over the endpoint.
_INTERFERING = (
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_SESSION_TOKEN",
    "AWS_SECURITY_TOKEN",
    "AWS_CREDENTIAL_EXPIRATION",
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
    "AWS_USE_FIPS_ENDPOINT",
    "AWS_USE_DUALSTACK_ENDPOINT",
)
_SERVICE_ENDPOINT = re.compile(r"AWS_ENDPOINT_URL_\w+", re.ASCII)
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
    print("unset", *_INTERFERING, *sorted(filter(_SERVICE_ENDPOINT.fullmatch, os.environ)))
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")


def _ask_server(arguments: argparse.Namespace) -> dict[str, str]:
    client = ControlClient(arguments)
    settings = client.request("settings")
    region = arguments.region or settings["region"]
    if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region):
        raise MotoKwokError(f"--region: expected one such as us-east-1, not {region!r}")
    return {
        "MOTO_KWOK_URL": client.url,
        "AWS_ENDPOINT_URL": client.url,
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_CONFIG_FILE": os.devnull,  # its default profile may hold any of the interfering settings
        "AWS_EC2_METADATA_DISABLED": "true",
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
