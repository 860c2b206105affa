"""Nodes into a real API server: through the plugin, and from a bare keep-alive client."""

import http.client
import json
import ssl
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.wire import moto_kwok
from benchmarks.workload import Workload
from tests.support.control_plane import ControlPlane

NODES, CONNECTIONS = 5_000, 16


def through_plugin(control_plane):
    """From the first launch until the last Node is in. Also gives the Nodes."""
    with moto_kwok("--kubeconfig", str(control_plane.kubeconfig)) as server:
        work = Workload(server)
        started = time.perf_counter()
        work.fill_to(NODES, per_fleet=100)
        server.step("sync")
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


def run(report):
    with tempfile.TemporaryDirectory() as first, ControlPlane(Path(first)) as control_plane:
        ours, nodes = through_plugin(control_plane)
    with tempfile.TemporaryDirectory() as second, ControlPlane(Path(second)) as control_plane:
        reference = bare(control_plane, nodes)
    detail = f"{ours:.0f} against {reference:.0f} Nodes a second"
    report.at_least("5,000 Nodes into kube-apiserver, of bare", 100 * ours / reference, 80, "%", detail)
