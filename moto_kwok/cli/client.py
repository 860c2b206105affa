"""The options with which a command finds a running server."""

from __future__ import annotations

import argparse
import os

from moto_kwok.handle.remote import DEFAULT_URL, Remote


def add_server_options(parser: argparse.ArgumentParser) -> None:
    for name, default, meaning in (
        ("url", DEFAULT_URL, "the server"),
        ("token", None, "its token, if it has one"),
        ("sandbox", None, "one of its sandboxes"),
    ):
        variable = f"MOTO_KWOK_{name.upper()}"
        hint = f"{meaning} (default: ${variable}{f', or {default}' if default else ''})"
        parser.add_argument(f"--{name}", default=os.environ.get(variable) or default, help=hint)


def remote(arguments: argparse.Namespace) -> Remote:
    return Remote(arguments.url, arguments.token, arguments.sandbox)
