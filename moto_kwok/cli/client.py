"""Talk to a running server's control routes."""

from __future__ import annotations

import argparse
import http.client
import json
import os
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any

from moto_kwok.errors import MotoKwokError

DEFAULT_URL = "http://127.0.0.1:5000"
_TIMEOUT = 300


def add_server_options(parser: argparse.ArgumentParser) -> None:
    url, token = os.environ.get("MOTO_KWOK_URL") or DEFAULT_URL, os.environ.get("MOTO_KWOK_TOKEN")
    parser.add_argument("--url", default=url, help=f"the server (default: $MOTO_KWOK_URL, or {DEFAULT_URL})")
    parser.add_argument("--token", default=token, help="its token, if it has one (default: $MOTO_KWOK_TOKEN)")


class ControlClient:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.url = str(arguments.url).rstrip("/")
        self._headers = {"Content-Type": "application/json"}
        if arguments.token:
            self._headers["Authorization"] = f"Bearer {arguments.token}"
        if not self.url.startswith(("http://", "https://")):
            raise MotoKwokError(f"--url: expected one such as {DEFAULT_URL}, not {self.url!r}")

    def request(self, route: str, body: Mapping[str, object] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        try:
            request = urllib.request.Request(f"{self.url}/moto-kwok/{route}", data, self._headers)
            with urllib.request.urlopen(request, timeout=_TIMEOUT) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise MotoKwokError(self._explain(error)) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise MotoKwokError(
                f"no moto-kwok server answers at {self.url}: {getattr(error, 'reason', error)}"
            ) from None

    def _explain(self, error: urllib.error.HTTPError) -> str:
        try:
            return str(json.load(error)["error"])
        except (ValueError, KeyError, TypeError):
            return f"{self.url} answered HTTP {error.code}; is it `moto-kwok serve`?"
