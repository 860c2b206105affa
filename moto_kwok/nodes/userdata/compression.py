"""gzip, within the bound on growth."""

from __future__ import annotations

import zlib

from moto_kwok.nodes.userdata.reading import MOST_GROWTH, Reading, Unreadable

GZIP_MAGIC = b"\x1f\x8b"


def decompress(content: bytes, reading: Reading) -> bytes:
    members = []
    while content.startswith(GZIP_MAGIC):
        stream = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        try:
            members.append(stream.decompress(content, MOST_GROWTH + 1))
        except zlib.error as error:
            raise Unreadable(f"is damaged gzip ({error})") from None
        reading.grow(len(members[-1]))
        if not stream.eof:
            raise Unreadable("is truncated gzip")
        content = stream.unused_data
    return b"".join(members)
