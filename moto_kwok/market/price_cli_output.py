"""`aws ec2 describe-spot-price-history`, as the CLI prints it with `--output text` or `--output yaml`."""

from __future__ import annotations

import re
from collections.abc import Iterator

import yaml

from moto_kwok.errors import SettingsError

Entry = tuple[int, dict[str, str]]  # its line, and its values by the API's names

TEXT = re.compile(r"^SPOTPRICEHISTORY\s", re.MULTILINE)
YAML = re.compile(r"^[- ]{0,20}(?:SpotPriceHistory|InstanceType):", re.MULTILINE)
# The CLI sorts the columns by name, and newer versions have the zone's id after the zone.
_TEXT_ROW = re.compile(
    r"SPOTPRICEHISTORY\s+(?P<AvailabilityZone>\S+)\s+(?:\S+-az\d+\s+)?(?P<InstanceType>\S+)"
    r"\s+(?P<ProductDescription>\S.{0,80}?)\s+(?P<SpotPrice>\S+)\s+(?P<Timestamp>\S+)"
)


def text_entries(path: str, text: str) -> Iterator[Entry]:
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if row := _TEXT_ROW.fullmatch(line):
            yield number, row.groupdict()
        elif line and not line.startswith(("#", "NEXTTOKEN")):
            raise SettingsError(f"{path}, line {number}: not a row of the price history; use --output json")


def yaml_entries(path: str, text: str) -> Iterator[Entry]:
    """Each mapping that holds only scalars. Events give the lines, and let pages repeat their top key."""
    line, scalars = 0, []
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.ScalarEvent):
                scalars.append(event.value)
                continue
            if isinstance(event, yaml.MappingEndEvent):
                yield line, dict(zip(scalars[::2], scalars[1::2], strict=False))
            line, scalars = event.start_mark.line + 1 if event.start_mark else 0, []
    except yaml.YAMLError:
        raise SettingsError(f"{path}: not valid YAML after line {line}") from None
