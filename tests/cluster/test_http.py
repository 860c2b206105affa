"""The real cluster's own HTTP client, against a server that sends exactly the bytes that it is given."""

import base64
import contextlib
import http.client
import itertools
import json
import random
import socketserver
import threading

import pytest

from moto_kwok.cluster.kubeconfig import Kubeconfig
from moto_kwok.cluster.protocol import NODES, Unreachable
from moto_kwok.cluster.real import RealCluster

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
EMPTY = OK + b"Content-Length: 2\r\n\r\n{}"


class Replies(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        while line := self.rfile.readline():
            headers = http.client.parse_headers(self.rfile)
            body = self.rfile.read(int(headers.get("Content-Length", 0)))
            self.server.requests.append((line.decode().split()[:2], headers, body))
            answer, hangs_up = self.server.answers.pop(0)
            with contextlib.suppress(ConnectionError):
                self.wfile.write(answer)
            if hangs_up:
                return


@pytest.fixture
def server():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Replies) as server:
        server.answers, server.requests, server.connections = [], [], 0
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def cluster(server):
    with contextlib.closing(RealCluster(Kubeconfig({"server": f"http://{server.address}"}, {}))) as cluster:
        yield cluster


def random_answer(rng):
    """Its bytes, and whether the server then hangs up."""
    body = json.dumps({"text": "é\r\n" * rng.choice([0, 3, 40_000])}, ensure_ascii=False).encode()
    framing = rng.choice(["length", "chunks", "hang up"])
    hangs_up = framing == "hang up" or rng.random() < 0.2
    headers = ["Audit-Id: a:b", "Empty:", *(["Connection: Close"] if hangs_up else [])]
    if framing == "length":
        headers.append(f"{rng.choice(['Content-Length: ', 'content-length:'])}{len(body)}")
    elif framing == "chunks":
        headers.append(rng.choice(["Transfer-Encoding: chunked", "TRANSFER-ENCODING: Chunked"]))
        cuts = [0, *sorted(rng.sample(range(1, len(body)), rng.randrange(5))), len(body)]
        chunks = [body[start:end] for start, end in itertools.pairwise(cuts)]
        body = b"".join(rng.choice([b"%x\r\n%s\r\n", b"%X;x=y\r\n%s\r\n"]) % (len(c), c) for c in chunks)
        body += rng.choice([b"0\r\n\r\n", b"0\r\nTrailer: t\r\n\r\n"])
    start = rng.choice(["HTTP/1.1 200 OK", "HTTP/1.1 201", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK"])
    return "\r\n".join([start, *rng.sample(headers, len(headers)), "", ""]).encode() + body, hangs_up


def test_it_reads_answers_and_reuses_connections_as_the_standard_client_does(server, cluster):
    rng = random.Random(1)
    answers = [random_answer(rng) for _ in range(60)]
    server.answers += answers * 2
    with contextlib.closing(http.client.HTTPConnection(server.address)) as standard:
        expected = [standard.request("GET", "/") or json.load(standard.getresponse()) for _ in answers]
    standard_connections = server.connections

    assert [cluster.get(NODES, "node") for _ in answers] == expected
    assert server.connections == 2 * standard_connections < len(answers) * 2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"", "closed before"),
        (OK + b"Content-Le", "closed before"),
        (OK + b"Content-Length: 9\r\n\r\n{}", "closed before"),
        (CHUNKED + b"2\r\n{}\r\n", "closed before"),
        (b"SSH-2.0-OpenSSH\r\n", "not HTTP"),
        (b"x" * 70_000, "not HTTP"),
        (OK + b"Content-Length: -1\r\n\r\n", "not a number"),
        (OK + b"A: b\r\n" * 101, "over 100 headers"),
        (CHUNKED + b"-2\r\n{}\r\n", "no size"),
        (CHUNKED + b"1\r\n{}\r\n", "longer than it says"),
    ],
    ids=range(10),
)
def test_a_broken_answer_names_its_fault_and_spoils_no_later_call(server, cluster, answer, cause):
    server.answers += [(answer, True), (EMPTY, False)]

    with pytest.raises(Unreachable, match=cause):
        cluster.get(NODES, "node")

    assert cluster.get(NODES, "node") == {}


def test_a_proxy_is_asked_for_a_tunnel_and_only_it_gets_its_password(server):
    config = {
        "server": "http://cluster.invalid:8080/prefix",
        "proxy-url": f"http://me:p%40ss@{server.address}",
    }
    server.answers += [(OK + b"\r\n", False), (EMPTY, False)]

    with contextlib.closing(RealCluster(Kubeconfig(config, {"token": "secret"}))) as cluster:
        cluster.create(NODES, {"metadata": {"name": "é"}})

    (to_proxy, for_proxy, _), (to_cluster, for_cluster, body) = server.requests
    assert (to_proxy, to_cluster) == (["CONNECT", "cluster.invalid:8080"], ["POST", "/prefix/api/v1/nodes"])
    assert base64.b64decode(for_proxy["Proxy-Authorization"].split()[1]) == b"me:p@ss"
    assert (for_proxy["Authorization"], for_cluster["Proxy-Authorization"]) == (None, None)
    assert (for_cluster["Host"], for_cluster["Authorization"]) == ("cluster.invalid:8080", "Bearer secret")
    assert json.loads(body) == {"metadata": {"name": "é"}}
