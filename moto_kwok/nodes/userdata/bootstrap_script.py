"""Shell scripts that call or configure /etc/eks/bootstrap.sh: Amazon Linux 2, and Ubuntu's EKS images."""

from __future__ import annotations

import posixpath
import re

from moto_kwok.nodes.capacity import KUBELET_MAX_PODS
from moto_kwok.nodes.kubelet import Family
from moto_kwok.nodes.userdata import node_config
from moto_kwok.nodes.userdata.shell import Command, Script, Variables
from moto_kwok.nodes.userdata.state import MAX_LAYERS, ParseError, ParseState

# A script with none of these is not even parsed, so that its syntax can never cause a warning.
_RELEVANT = re.compile(
    r"bootstrap\.sh|KUBELET_EXTRA_ARGS|USE_MAX_PODS|kubelet-extra-args|setup-local-disks|NodeConfig"
)
_NODE_CONFIG_KIND = re.compile(r"""\bkind"?: ?["']?NodeConfig""")
_WRAPPERS = frozenset(("sudo", "exec", "env", "nohup", "bash", "sh"))
# bootstrap.sh takes each option's default from a variable.
_OPTION_VARIABLES = {
    "--kubelet-extra-args": "KUBELET_EXTRA_ARGS",
    "--use-max-pods": "USE_MAX_PODS",
    "--local-disks": "LOCAL_DISKS",
}


def read(text: str, state: ParseState, variables: Variables | None = None) -> None:
    if not _RELEVANT.search(text):
        return
    variables = variables or Variables()
    calls: list[dict[str, str]] = []
    try:
        _follow(text, variables, state, calls, layers=0)
    finally:  # a shell too runs all that comes before a syntax error
        # With no call, the script prepares the one that EKS appends for a managed node group.
        for options in calls or [_inherited_options(variables)]:
            _apply(options, state)


def _follow(
    text: str, variables: Variables, state: ParseState, calls: list[dict[str, str]], layers: int
) -> None:
    if layers > MAX_LAYERS:
        raise ParseError(f"has here-documents nested more than {MAX_LAYERS} deep")
    for command in Script(text, variables, state).commands():
        program, arguments = _program(command)
        if _is_bootstrap(program, arguments):
            state.written_for(Family.AL2)
            calls.append(_inherited_options(variables) | _given_options(arguments))
        elif posixpath.basename(program) == "setup-local-disks" and arguments:
            state.options.set_instance_store_policy(arguments[-1])
        for document in (*command.documents, *_quoted_scripts(command, program, arguments)):
            with state.part():
                if _NODE_CONFIG_KIND.search(document) and "<<" not in document:
                    node_config.read(document, state)
                elif _RELEVANT.search(document):
                    _follow(document, variables, state, calls, layers + 1)


def _program(command: Command) -> tuple[str, list[str]]:
    for index, word in enumerate(command.words):
        precedes_program = index > 0 and re.match(r"-|\w+=", word)
        if posixpath.basename(word) not in _WRAPPERS and not precedes_program:
            return word, command.words[index + 1 :]
    return "", []


def _quoted_scripts(command: Command, program: str, arguments: list[str]) -> list[str]:
    if program == "echo":  # into a file that bootstrap.sh will source
        return [argument for argument in arguments if argument.startswith("export ")]
    runs_text = "-c" in command.words[: -len(arguments) - 1] and " " in program
    return [program] if runs_text else []


def _is_bootstrap(program: str, arguments: list[str]) -> bool:
    """Whether it is EKS's bootstrap.sh. Other software has one too."""
    if program.endswith("eks/bootstrap.sh"):
        return True
    return program.endswith("bootstrap.sh") and bool(_given_options(arguments))


def _inherited_options(variables: Variables) -> dict[str, str]:
    return {
        option: value for option, name in _OPTION_VARIABLES.items() if (value := variables.values.get(name))
    }


def _given_options(arguments: list[str]) -> dict[str, str]:
    options = {}
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        option, equals, value = argument.partition("=")
        if option in _OPTION_VARIABLES:
            options[option] = value if equals else following
    return options


def _apply(options: dict[str, str], state: ParseState) -> None:
    if arguments := options.get("--kubelet-extra-args"):
        state.written_for(Family.AL2)
        state.kubelet_arguments.append(arguments)
    if options.get("--use-max-pods") == "false":
        state.default_max_pods = KUBELET_MAX_PODS
    if policy := options.get("--local-disks"):
        state.options.set_instance_store_policy(policy)
