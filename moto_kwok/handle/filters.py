"""Read EC2's filters as people write them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from moto_kwok.settings import values

_EXAMPLE = "filters such as {'instance-type': 'm5.*'} or Name=instance-type,Values=m5.*"


def read_filters(value: object) -> list[dict[str, object]]:
    """EC2's filters in boto3's form, from that, from `name: values` pairs, or from either as text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        return read_filters(json.loads(value))
    if isinstance(value, str) and (found := re.fullmatch(r"(?:Name=(.+?),\s*Values|([^=]+))=(.*)", value)):
        return read_filters({found[1] or found[2]: found[3].split(",")})
    if isinstance(value, (list, tuple)):
        return [entry for item in value for entry in read_filters(item)]
    if not isinstance(value, Mapping):
        raise ValueError(f"expected {_EXAMPLE}, not {value!r}")
    pairs = {value["Name"]: value["Values"]} if value.keys() == {"Name", "Values"} else value
    return [{"Name": values.text(name), "Values": _texts(wanted)} for name, wanted in pairs.items()]


def _texts(wanted: object) -> list[str]:
    items = wanted if isinstance(wanted, (list, tuple)) else [wanted]
    return [
        json.dumps(item) if isinstance(item, bool) else "" if item == "" else values.text(item)
        for item in items
    ]
