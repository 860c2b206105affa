"""A command for each scenario step, and for each thing that a running server can list."""

from __future__ import annotations

import argparse
import functools
import json
from typing import Any
from urllib.parse import urlencode

from moto_kwok.cli.client import ControlClient, add_server_options
from moto_kwok.simulator.handle import STEPS
from moto_kwok.simulator.steps import StepDefinition

_LISTS = {
    "calls": ("print the latest AWS calls as JSON", "action"),
    "decisions": ("print why each pool won or lost, as JSON", "requester"),
    "rules": ("print the scenario rules in force as JSON", None),
}


def add_commands(commands: Any) -> None:
    for name, (summary, selector) in _LISTS.items():
        parser = commands.add_parser(name, help=summary)
        if selector:
            parser.add_argument(selector, nargs="?")
        add_server_options(parser)
        parser.set_defaults(run=functools.partial(_list, name, selector))
    for step in STEPS.values():
        summary = step.summary[0].lower() + step.summary[1:].rstrip(".")
        parser = commands.add_parser(step.name.replace("_", "-"), help=summary, description=step.summary)
        for parameter in step.parameters.values():
            if parameter.required:
                parser.add_argument(parameter.name)
            else:
                default = None if parameter.default is None else f"default: {parameter.default}"
                parser.add_argument(
                    "--" + parameter.name.replace("_", "-"), default=argparse.SUPPRESS, help=default
                )
        add_server_options(parser)
        parser.set_defaults(run=functools.partial(_run_step, step))


def _list(route: str, selector: str | None, arguments: argparse.Namespace) -> None:
    query = {selector: getattr(arguments, selector)} if selector and getattr(arguments, selector) else {}
    print(json.dumps(ControlClient(arguments).request(f"{route}?{urlencode(query)}"), indent=2))


def _run_step(step: StepDefinition, arguments: argparse.Namespace) -> None:
    given = {name: value for name, value in vars(arguments).items() if name in step.parameters}
    if result := ControlClient(arguments).request(step.name, given):
        print(json.dumps(result, indent=2))
