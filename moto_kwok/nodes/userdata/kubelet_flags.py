"""The kubelet's command line."""

from __future__ import annotations

import re
from collections.abc import Callable

from moto_kwok.nodes.kubelet import KubeletOptions
from moto_kwok.nodes.metadata import UNRESOLVED
from moto_kwok.nodes.view import Taint

# systemd splits the line and drops its quotes, with no other help from a shell.
_WORD = re.compile(r"""(?:[^\s"']+|"[^"]*"?|'[^']*'?)+""")
_QUOTED = re.compile(r""""([^"]*)"?|'([^']*)'?""")


def split(arguments: str) -> list[str]:
    return [_QUOTED.sub(lambda inner: inner[1] or inner[2] or "", word) for word in _WORD.findall(arguments)]


def apply(arguments: str, options: KubeletOptions) -> None:
    words = split(arguments)
    for index, word in enumerate(words):
        flag, equals, value = word.partition("=")
        if read := _FLAGS.get(flag.replace("_", "-")):
            following = words[index + 1] if index + 1 < len(words) else ""
            read(options, value if equals or following.startswith("--") else following)
        elif word.startswith(UNRESOLVED) and not (index and _awaits_value(words[index - 1])):
            options.refuse("kubelet argument", word, "it cannot be resolved")


def add_labels(options: KubeletOptions, text: str) -> None:
    for item in _items(text):
        key, equals, value = item.partition("=")
        if equals:
            options.add_label(key.strip(), value.strip())
        else:
            options.refuse("label", item, "expected key=value")


def add_taints(options: KubeletOptions, text: str) -> None:
    for item in _items(text):
        rest, _, effect = item.partition(":")
        key, _, value = rest.partition("=")
        options.add_taint(Taint(key, value, effect))


def _replace_taints(options: KubeletOptions, text: str) -> None:
    """The kubelet merges repeated labels, but keeps only the last list of taints."""
    options.taints.clear()
    add_taints(options, text)


def _pairs(
    separator: str, apply_pair: Callable[[KubeletOptions, str, str], None]
) -> Callable[[KubeletOptions, str], None]:
    def read(options: KubeletOptions, text: str) -> None:
        for item in _items(text):
            name, found, value = item.partition(separator)
            if found:
                apply_pair(options, name.strip(), value.strip())
            else:
                options.refuse("kubelet setting", item, f"expected name{separator}value")

    return read


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _awaits_value(word: str) -> bool:
    return word.startswith("--") and "=" not in word


_FLAGS: dict[str, Callable[[KubeletOptions, str], None]] = {
    "--node-labels": add_labels,
    "--register-with-taints": _replace_taints,
    "--hostname-override": KubeletOptions.set_node_name,
    "--max-pods": KubeletOptions.set_max_pods,
    "--pods-per-core": KubeletOptions.set_pods_per_core,
    "--kube-reserved": _pairs("=", KubeletOptions.reserve_for_kube),
    "--system-reserved": _pairs("=", KubeletOptions.reserve_for_system),
    "--eviction-hard": _pairs("<", KubeletOptions.set_eviction_threshold),
}
