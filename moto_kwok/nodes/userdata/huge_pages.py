"""The kernel's count of 2 MiB pages. Scripts, sysctl's files and Bottlerocket's settings spell it alike."""

from __future__ import annotations

import re

from moto_kwok.nodes.kubelet import KubeletOptions

_COUNT = re.compile(
    r"""vm\.nr_hugepages["']? ?= ?["']?([0-9]{1,9})\b"""
    r"|\becho ([0-9]{1,9}) ?(?:>|\| ?(?:sudo )?tee) ?/proc/sys/vm/nr_hugepages"
)


def read(text: str, options: KubeletOptions) -> None:
    for line in text.splitlines():
        if found := _COUNT.search(line.partition("#")[0]):
            options.huge_pages = int(found[1] or found[2])
