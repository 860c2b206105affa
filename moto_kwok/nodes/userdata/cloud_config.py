"""cloud-init's cloud-config: the files that eksctl writes, and the commands that anyone runs."""

from __future__ import annotations

import binascii
import re
import shlex

from moto_kwok.nodes.kubelet import Family
from moto_kwok.nodes.userdata import bootstrap_script, kubelet_config, kubelet_flags, node_config
from moto_kwok.nodes.userdata.compression import GZIP_MAGIC, decompress
from moto_kwok.nodes.userdata.documents import as_text, list_at, load_documents
from moto_kwok.nodes.userdata.shell import Variables
from moto_kwok.nodes.userdata.state import ParseError, ParseState

_EKSCTL_VARIABLES = "/etc/eksctl/kubelet.env"
_EKSCTL_KUBELET_CONFIGS = ("/etc/eksctl/kubelet-extra.json", "/etc/eksctl/kubelet.yaml")
# These only pass the two files above on to bootstrap.sh.
_EKSCTL_SCRIPTS = re.compile(r"/var/lib/cloud/scripts/[^/]+/bootstrap\.[a-z0-9]+\.sh")


def matches(text: str) -> bool:
    return text.lstrip().startswith("#cloud-config")


def read(text: str, state: ParseState) -> None:
    for document in load_documents(text, "cloud-config", state):
        files = dict(
            _file(entry, state) for entry in list_at(document, "write_files") if isinstance(entry, dict)
        )
        environment = _read_eksctl_variables(files.pop(_EKSCTL_VARIABLES, None), state)
        for path, content in files.items():
            with state.part():
                _read_file(path, content, environment, state)
        for key in ("bootcmd", "runcmd"):
            for script in _scripts(list_at(document, key)):
                with state.part():
                    bootstrap_script.read(script, state, Variables(dict(environment)))


def _file(entry: dict[str, object], state: ParseState) -> tuple[str, str]:
    text = as_text(entry.get("content"))
    if "64" in as_text(entry.get("encoding")):  # b64, base64, gz+b64 and so on
        try:
            content = binascii.a2b_base64(text)
        except ValueError:
            raise ParseError("writes a file that is not valid base64") from None
        if content.startswith(GZIP_MAGIC):
            content = decompress(content, state)
        text = content.decode(errors="replace")
    return as_text(entry.get("path")), text


def _read_eksctl_variables(text: str | None, state: ParseState) -> dict[str, str]:
    """Returns the variables that eksctl's helper script gives to a user's own bootstrap command."""
    if text is None:
        return {}
    state.written_for(Family.AL2)
    pairs = (line.partition("=") for line in text.splitlines())
    values = {name.strip(): value.strip().strip("\"'") for name, _, value in pairs}
    kubelet_flags.add_labels(state.options, values.get("NODE_LABELS", ""))
    state.kubelet_arguments.append("--register-with-taints=" + values.get("NODE_TAINTS", ""))
    if values.get("MAX_PODS"):
        state.options.set_max_pods(values["MAX_PODS"])
    # The helper builds KUBELET_EXTRA_ARGS from the settings that were just applied.
    return {**dict.fromkeys(("NODE_LABELS", "NODE_TAINTS", "KUBELET_EXTRA_ARGS"), ""), **values}


def _read_file(path: str, content: str, environment: dict[str, str], state: ParseState) -> None:
    if path in _EKSCTL_KUBELET_CONFIGS:
        for config in load_documents(content, "kubelet configuration", state):
            if isinstance(config, dict):
                kubelet_config.apply(config, state)
    elif content.startswith("#!") or path.endswith(".sh"):
        if not (environment and _EKSCTL_SCRIPTS.fullmatch(path)):
            bootstrap_script.read(content, state, Variables(dict(environment)))
    elif node_config.matches(content):
        node_config.read(content, state)


def _scripts(commands: list[object]) -> list[str]:
    """The scripts to read: each that is handed to `bash -c`, then the rest, joined as cloud-init does."""
    lines, inner = [], []
    for command in commands:
        if not isinstance(command, list):
            lines.append(as_text(command))
        elif len(command) == 3 and as_text(command[0]).endswith("sh") and command[1] == "-c":
            inner.append(as_text(command[2]))
        else:
            lines.append(shlex.join(map(as_text, command)))
    return [*inner, "\n".join(lines)]
