"""Talk to a running server's control routes."""

from __future__ import annotations

import argparse
import http.client
import json
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from typing import Any

from moto_kwok.errors import MotoKwokError
from moto_kwok.webguard import is_loopback

DEFAULT_URL = "http://127.0.0.1:5000"
_TIMEOUT = 300


def add_server_options(parser: argparse.ArgumentParser) -> None:
    url, token = os.environ.get("MOTO_KWOK_URL") or DEFAULT_URL, os.environ.get("MOTO_KWOK_TOKEN")
    parser.add_argument("--url", default=url, help=f"the server (default: $MOTO_KWOK_URL, or {DEFAULT_URL})")
    parser.add_argument("--token", default=token, help="its token, if it has one (default: $MOTO_KWOK_TOKEN)")


class ControlClient:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.url = str(arguments.url).rstrip("/")
        self._token: str | None = arguments.token
        if not self.url.startswith(("http://", "https://")):
            raise MotoKwokError(f"--url: expected one such as {DEFAULT_URL}, not {self.url!r}")

    def request(self, route: str, body: Mapping[str, object] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        try:
            request = urllib.request.Request(f"{self.url}/moto-kwok/{route}", data)
            request.add_header("Content-Type", "application/json")
            if self._token:
                credentials = f"Bearer {self._token.strip()}".encode().decode("latin-1")
                request.add_unredirected_header("Authorization", credentials)
            with self._opener().open(request, timeout=_TIMEOUT) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise MotoKwokError(self._explain(error)) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise MotoKwokError(
                f"no moto-kwok server answers at {self.url}: {getattr(error, 'reason', error)}"
            ) from None

    def _opener(self) -> urllib.request.OpenerDirector:
        """An opener that uses no proxy for loopback, which would be the proxy's own host."""
        is_local = is_loopback(urllib.parse.urlsplit(self.url).hostname or "")
        return urllib.request.build_opener(urllib.request.ProxyHandler({} if is_local else None))

    def _explain(self, error: urllib.error.HTTPError) -> str:
        if error.code == 401:
            return f"{self.url} needs its token: give --token, or set MOTO_KWOK_TOKEN"
        try:
            return str(json.load(error)["error"])
        except (ValueError, KeyError, TypeError):
            return f"{self.url} answered HTTP {error.code}; is it `moto-kwok serve`?"
