"""Requests that no SDK would send."""

import http.client
import os
import re
import socket
from urllib.parse import urlsplit

import pytest
import requests
import yaml

TOKEN = "s3cret+/="
BEARER = {"Authorization": f"Bearer {TOKEN}"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MIB = 1 << 20


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def signed(service, region="us-east-1"):
    scope = f"testing/20250101/{region}/{service}/aws4_request"
    return {"Authorization": f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"}


def post(server, headers, body=b"", path="/"):
    return requests.post(server.url + path, data=body, headers=headers, timeout=60)


def failure(response):
    """The status and the code of an AWS error document, in XML or JSON."""
    code = re.search(r'<Code>([\w.]+)</Code>|"__type": ?"([\w.#]+)"', response.text)
    assert code, response.text
    return response.status_code, code[1] or code[2]


def send_head(url, method, path, headers, body=b""):
    """Returns the open socket."""
    address = urlsplit(url)
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    lines = [f"{method} {path} HTTP/1.1", f"Host: {address.netloc}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    return connection


def answer_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


def kubernetes_url(server):
    return yaml.safe_load(server.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]


def metric(server, sample):
    text = requests.get(f"{server.url}/moto-kwok/metrics", timeout=60).text
    return float(re.search(rf"^{re.escape(sample)} (\S+)$", text, re.MULTILINE)[1])
