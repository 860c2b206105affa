"""Limits on request bodies, each applied before the memory is spent."""

from __future__ import annotations

import gzip
import io
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from moto_kwok.web.exchange import BODY, Body, BrokenBody

if TYPE_CHECKING:
    from _typeshed.wsgi import WSGIEnvironment

MIB = 1 << 20
SHARED_BYTES = 1024 * MIB
_OWN_BYTES = MIB  # a request's first bytes are outside the shared budget, so uploads cannot starve calls


class BodyRefused(Exception):
    """A body that is too large or malformed, with AWS's status and code for it."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code, self.message = status, code, message


class Bodies:
    """A reader of bodies into memory, with a limit for each and a budget for all that are in flight."""

    def __init__(self, shared_bytes: int = SHARED_BYTES) -> None:
        self._lock = threading.Lock()
        self._left = shared_bytes

    @contextmanager
    def read(self, environ: WSGIEnvironment, limit: int, unzip: bool = False) -> Iterator[bytes]:
        """Gives the body, and leaves it in `environ` as a plain one of known length."""
        body: Body = environ[BODY]
        if (body.length or 0) > limit:
            raise _too_large(limit)
        borrowed: list[int] = []
        try:
            content = self._collect(body.blocks(), limit, borrowed)
            if unzip and content and environ.get("HTTP_CONTENT_ENCODING", "").lower() == "gzip":
                del environ["HTTP_CONTENT_ENCODING"]
                content = self._collect(_unzipped(content), limit, borrowed)
            if environ.pop("HTTP_TRANSFER_ENCODING", None) or content:
                environ["CONTENT_LENGTH"] = str(len(content))
            environ["wsgi.input"], environ["wsgi.input_terminated"] = io.BytesIO(content), True
            yield content
        finally:
            if borrowed:
                with self._lock:
                    self._left += sum(borrowed)

    def _collect(self, blocks: Iterable[bytes], limit: int, borrowed: list[int]) -> bytes:
        collected, allowed = io.BytesIO(), _OWN_BYTES
        try:
            for block in blocks:
                if (size := collected.tell() + len(block)) > limit:
                    raise _too_large(limit)
                while size > allowed:
                    self._borrow(borrowed)
                    allowed += MIB
                collected.write(block)
        except BrokenBody as error:
            raise BodyRefused(400, "IncompleteBody", f"The request is malformed: {error}.") from None
        return collected.getvalue()

    def _borrow(self, borrowed: list[int]) -> None:
        with self._lock:
            if self._left < MIB:
                raise BodyRefused(503, "ServiceUnavailable", "Too many large requests are in flight.")
            self._left -= MIB
        borrowed.append(MIB)


def _unzipped(content: bytes) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            while block := stream.read(MIB):
                yield block
    except (OSError, EOFError, zlib.error):
        raise BrokenBody("the body is not valid gzip") from None


def _too_large(limit: int) -> BodyRefused:
    return BodyRefused(413, "RequestEntityTooLarge", f"The request body is larger than {limit // MIB} MiB.")
