"""Nodes into a real API server: through the plugin, and from a bare keep-alive client."""

import http.client
import json
import ssl
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.wire import moto_kwok
from benchmarks.workload import Workload
from tests.support.control_plane import ControlPlane

NODES, CONNECTIONS, ROUNDS = 5_000, 16, 3


def through_plugin(control_plane, launched_before):
    """Nodes a second until the last is in, from the moment that all register or from the first launch."""
    delay = ("--registration-delay", "1h") if launched_before else ()
    with (
        moto_kwok("--kubeconfig", str(control_plane.kubeconfig), *delay) as server,
        ThreadPoolExecutor() as pool,
    ):
        work = Workload(server)
        started = time.perf_counter()
        work.fill_to(NODES, per_fleet=100)
        if launched_before:
            server.step("sync")
            started = time.perf_counter()
            pool.submit(server.step, "advance", '{"seconds": 3600}')
        while server.node_count() < NODES:
            assert time.perf_counter() - started < 300, "the Nodes never came"
            time.sleep(0.2)
        took = time.perf_counter() - started
    nodes = json.loads(request(connect(control_plane), control_plane, "GET"))["items"]
    assert len(nodes) == NODES
    return NODES / took, nodes


def bare(control_plane, nodes):
    def post(bodies):
        connection = connect(control_plane)
        for body in bodies:
            request(connection, control_plane, "POST", body)

    for node in nodes:
        node["metadata"] = {key: node["metadata"][key] for key in ("name", "labels", "annotations")}
        node["spec"]["taints"] = [t for t in node["spec"]["taints"] if not t["key"].endswith("not-ready")]
    bodies = [json.dumps(node, separators=(",", ":")).encode() for node in nodes]
    started = time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(post, [bodies[n::CONNECTIONS] for n in range(CONNECTIONS)]))
    return NODES / (time.perf_counter() - started)


def connect(control_plane):
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # our own server, on loopback
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    return http.client.HTTPSConnection(urlsplit(control_plane.url).netloc, context=unverified)


def request(connection, control_plane, method, body=None):
    headers = {"Authorization": f"Bearer {control_plane.admin_token}", "Content-Type": "application/json"}
    connection.request(method, "/api/v1/nodes", body, headers)
    response = connection.getresponse()
    answer = response.read()
    assert response.status < 300, answer
    return answer


def on_new_control_plane(measure, *args):
    with tempfile.TemporaryDirectory() as directory, ControlPlane(Path(directory)) as control_plane:
        return measure(control_plane, *args)


def run(report):
    rounds = []
    for _ in range(ROUNDS):
        sync_alone, nodes = on_new_control_plane(through_plugin, True)
        reference = on_new_control_plane(bare, nodes)
        rounds.append((sync_alone, on_new_control_plane(through_plugin, False)[0], reference))
    sync_alone, with_launches, reference = map(statistics.median, zip(*rounds, strict=True))
    for name, ours in (
        ("5,000 Nodes, of a bare client", sync_alone),
        ("The same, with launches", with_launches),
    ):
        report.at_least(name, 100 * ours / reference, 80, "%", f"{ours:.0f} against {reference:.0f} a second")
