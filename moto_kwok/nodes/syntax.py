"""What the Kubernetes API accepts as a label or a taint. Each check raises ValueError with the cause."""

from __future__ import annotations

import datetime as dt
import functools
import re

from moto_kwok.nodes.view import Taint

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

_MAX_KEY_LENGTH = 253 + 1 + 63
_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_NAME = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
_NAME_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


def quoted(text: object) -> str:
    """A user's text, made short and safe to log."""
    if not isinstance(text, str):
        return "nothing" if text is None else f"a {type(text).__name__}"
    return ascii(text if len(text) <= 100 else text[:100] + "...")


def format_time(moment: dt.datetime) -> str:
    """A UTC time as Kubernetes writes it."""
    return moment.isoformat()[:19] + "Z"


def is_dns_name(name: str) -> bool:
    return len(name) <= 253 and _DNS_NAME.fullmatch(name) is not None


def is_label_key(key: str) -> bool:
    return len(key) <= _MAX_KEY_LENGTH and _is_label_key(key)  # the length bounds the cache's memory


@functools.lru_cache(maxsize=512)  # the same few keys are on every Node
def _is_label_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    return bool(_NAME.fullmatch(name)) and (not slash or is_dns_name(prefix))


def is_label_value(value: str) -> bool:
    return not value or _NAME.fullmatch(value) is not None


def check_key(key: str) -> None:
    prefix, slash, name = key.rpartition("/")
    if slash and not is_dns_name(prefix):
        raise ValueError("its prefix must be a lower-case DNS name")
    if not _NAME.fullmatch(name):
        raise ValueError(f"its name must be {_NAME_RULE}")


@functools.lru_cache(maxsize=4096)
def check_label(key: str, value: str) -> None:
    check_key(key)
    if not is_label_value(value):
        raise ValueError(f"its value must be {_NAME_RULE}")


def check_taint(taint: Taint) -> None:
    check_label(taint.key, taint.value)
    if taint.effect not in EFFECTS:
        raise ValueError("its effect must be NoSchedule, PreferNoSchedule or NoExecute")


def format_taint(taint: Taint) -> str:
    return (
        taint.key + (f"={taint.value}" if taint.value else "") + (f":{taint.effect}" if taint.effect else "")
    )
