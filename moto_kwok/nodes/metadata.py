"""Instance metadata in user data. Instances share one reading, so a marker stands for each value."""

from __future__ import annotations

import re
from collections.abc import Callable

from moto_kwok.nodes.view import InstanceView

# Stands in a script's text for what only running it would tell, such as a command's output.
UNRESOLVED = "\ue000"

# By the last part of its path in the metadata service.
_VALUES: dict[str, Callable[[InstanceView], str]] = {
    "instance-id": lambda view: view.instance_id,
    "instance-type": lambda view: view.instance_type.name,
    "instance-life-cycle": lambda view: "spot" if view.capacity_type == "spot" else "on-demand",
    "ami-id": lambda view: view.image_id,
    "region": lambda view: view.region,
    "availability-zone": lambda view: view.zone,
    "availability-zone-id": lambda view: view.zone_id,
    "local-ipv4": lambda view: view.private_ip,
    "local-hostname": lambda view: view.private_dns_name,
    "hostname": lambda view: view.private_dns_name,
}
MARKERS = {name: chr(0xE010 + index) for index, name in enumerate(_VALUES)}
_VALUE_OF = {MARKERS[name]: value for name, value in _VALUES.items()}
_MARKER = re.compile(f"[{''.join(_VALUE_OF)}]")

# `curl .../meta-data/placement/region`, or a helper's `get_metadata instance-id`.
_LOOKUP = re.compile(r"""meta-?data[/ ]["']?(?:placement/)?([a-z4-]{1,30})/?(?:["'\s]|$)""")
_JINJA_VARIABLE = re.compile(r"(?:v1|ds\.meta_data(?:\.placement)?)\.([a-z4_]{1,30})")


def output_of(command: str) -> str:
    """What a shell's `$(command)` gives."""
    if command.split() in (["hostname", "-f"], ["hostname", "--fqdn"]):
        return MARKERS["hostname"]
    found = None if "|" in command else _LOOKUP.search(command)
    return MARKERS.get(found[1], UNRESOLVED) if found else UNRESOLVED


def value_of(expression: str) -> str:
    """What cloud-init's `{{ expression }}` gives."""
    found = _JINJA_VARIABLE.fullmatch(
        re.sub(r"""\[["']([\w-]+)["']\]""", r".\1", expression).replace("-", "_")
    )
    return MARKERS.get(found[1].replace("_", "-"), UNRESOLVED) if found else UNRESOLVED


def fill(text: str, view: InstanceView) -> str:
    return text if text.isascii() else _MARKER.sub(lambda found: _VALUE_OF[found[0]](view), text)


def masked(text: str, stand_in: str = "x") -> str:
    """The text with a stand-in for each marker, to check its syntax or to show it."""
    return _MARKER.sub(stand_in, text)
