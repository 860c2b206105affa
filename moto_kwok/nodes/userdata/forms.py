"""Unwrap user data, tell which form each part is in, and hand it to that form's reader."""

from __future__ import annotations

import binascii
import codecs
import functools
import re

from moto_kwok.nodes.kubelet import KubeletOptions
from moto_kwok.nodes.userdata import (
    bootstrap_script,
    bottlerocket,
    cloud_config,
    kubelet_flags,
    mime,
    node_config,
    windows,
)
from moto_kwok.nodes.userdata.compression import GZIP_MAGIC, decompress
from moto_kwok.nodes.userdata.reading import MOST_GROWTH, MOST_LAYERS, Reading, Unreadable

_BASE64 = re.compile(rb"[A-Za-z0-9+/]{8,}={0,2}")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_READERS_BY_CONTENT_TYPE = {
    "application/node.eks.aws": node_config.read,
    "text/cloud-config": cloud_config.read,
    "text/x-shellscript": bootstrap_script.read,
    "text/cloud-boothook": bootstrap_script.read,
}


@functools.lru_cache(maxsize=512)
def read_user_data(user_data: bytes) -> KubeletOptions:
    """Never raises: what cannot be read is in the result's `problems`."""
    reading = Reading()
    with reading.part():
        if len(user_data) > MOST_GROWTH:
            raise Unreadable(f"is larger than {MOST_GROWTH // 1024} KiB")
        _read(user_data, "", reading, layers=0)
    options = reading.options
    for arguments in reading.kubelet_arguments:
        kubelet_flags.apply(arguments, options)
    options.max_pods = options.max_pods or reading.default_max_pods
    return options


def _read(content: bytes, content_type: str, reading: Reading, layers: int) -> None:
    if layers > MOST_LAYERS:
        raise Unreadable(f"is wrapped more than {MOST_LAYERS} times")
    if content.startswith(GZIP_MAGIC):
        _read(decompress(content, reading), content_type, reading, layers + 1)
    elif decoded := _from_base64(content):
        _read(decoded, content_type, reading, layers + 1)
    elif mime.recognises(content):
        for part_type, part in mime.parts(content):
            with reading.part():
                _read(part, part_type, reading, layers + 1)
    else:
        _read_text(_text(content), content_type, reading)


def _read_text(text: str, content_type: str, reading: Reading) -> None:
    if reader := _READERS_BY_CONTENT_TYPE.get(content_type):
        reader(text, reading)
    elif text.lstrip().startswith(("#!", "#cloud-boothook")):
        bootstrap_script.read(text, reading)
    elif cloud_config.recognises(text):
        cloud_config.read(text, reading)
    elif windows.recognises(text):
        windows.read(text, reading)
    elif bottlerocket.recognises(text):
        bottlerocket.read(text, reading)
    elif node_config.recognises(text):
        node_config.read(text, reading)
    elif _is_binary(text):
        raise Unreadable("is neither text nor gzip")
    else:
        bootstrap_script.read(text, reading)  # Terraform's snippets often lack the #! line


def _from_base64(content: bytes) -> bytes | None:
    """boto3 encodes RunInstances' user data itself, so people often end up with it encoded twice."""
    compact = b"".join(line.strip() for line in content.splitlines())
    if len(compact) % 4 or not _BASE64.fullmatch(compact):
        return None
    decoded = binascii.a2b_base64(compact)
    # A plain word can be valid base64 too, but it decodes to noise.
    return decoded if decoded.startswith(GZIP_MAGIC) or not _is_binary(_text(decoded)) else None


def _text(content: bytes) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig", errors="replace").replace("\r\n", "\n")


def _is_binary(text: str) -> bool:
    """A few bytes that are not UTF-8 are only a comment in another encoding."""
    return _CONTROL_CHARACTER.search(text) is not None or text.count("\ufffd") > len(text) / 10
