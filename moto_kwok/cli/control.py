"""A command for each scenario step, and for each thing that a running server can list."""

from __future__ import annotations

import argparse
import functools
import json
from urllib.parse import urlencode

from moto_kwok.cli.client import ControlClient, add_server_options
from moto_kwok.cli.step_table import STEP_TABLE

_LISTS = {
    "calls": ("print the latest AWS calls as JSON", "action"),
    "decisions": ("print why each pool won or lost, as JSON", "requester"),
    "rules": ("print the scenario rules in force as JSON", None),
}


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    for name, (summary, selector) in _LISTS.items():
        parser = commands.add_parser(name, help=summary)
        if selector:
            parser.add_argument(selector, nargs="?")
        add_server_options(parser)
        parser.set_defaults(run=functools.partial(_list, name, selector))
    for step, (sentence, required, defaults) in STEP_TABLE.items():
        summary = sentence[0].lower() + sentence[1:].rstrip(".").replace("%", "%%")
        parser = commands.add_parser(step.replace("_", "-"), help=summary, description=sentence)
        for name in required:
            parser.add_argument(name)
        for name, default in defaults.items():
            hint = None if default is None else f"default: {default}"
            parser.add_argument("--" + name.replace("_", "-"), default=argparse.SUPPRESS, help=hint)
        add_server_options(parser)
        parser.set_defaults(run=functools.partial(_run_step, step, [*required, *defaults]))


def _list(route: str, selector: str | None, arguments: argparse.Namespace) -> None:
    query = {selector: getattr(arguments, selector)} if selector and getattr(arguments, selector) else {}
    print(json.dumps(ControlClient(arguments).request(f"{route}?{urlencode(query)}"), indent=2))


def _run_step(step: str, parameters: list[str], arguments: argparse.Namespace) -> None:
    given = {name: value for name, value in vars(arguments).items() if name in parameters}
    if result := ControlClient(arguments).request(step, given):
        print(json.dumps(result, indent=2))
