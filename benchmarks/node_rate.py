"""Nodes into a real API server: through the plugin, and from a bare keep-alive client."""

import http.client
import json
import ssl
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.wire import moto_kwok
from benchmarks.workload import Workload
from tests.support.control_plane import ControlPlane

NODES, CONNECTIONS, ROUNDS = 5_000, 16, 7


def through_plugin(control_plane, launched_before):
    """Nodes a second until the last is in, from the moment that all register or from the first launch."""
    # The bare client's token: with a client certificate, the API server verifies it again on each request.
    kubeconfig = control_plane.kubeconfig_with("bearer", {"token": control_plane.admin_token})
    delay = ("--registration-delay", "1h") if launched_before else ()
    with moto_kwok("--kubeconfig", kubeconfig, *delay) as server:
        work = Workload(server)
        if launched_before:
            work.fill_to(NODES, per_fleet=100)
            server.step("sync")
            rate = rate_of(control_plane, lambda: server.step("advance", '{"seconds": 3600}'))
        else:
            rate = rate_of(control_plane, lambda: work.fill_to(NODES, per_fleet=100))
    with closing(connect(control_plane)) as connection:
        nodes = json.loads(request(connection, control_plane, "GET"))["items"]
    assert len(nodes) == NODES
    return rate, nodes


def bare(control_plane, nodes):
    def post(bodies):
        with closing(connect(control_plane)) as connection:
            for body in bodies:
                request(connection, control_plane, "POST", body)

    def post_all():
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(post, [bodies[n::CONNECTIONS] for n in range(CONNECTIONS)]))

    for node in nodes:
        node["metadata"] = {key: node["metadata"][key] for key in ("name", "labels", "annotations")}
        node["spec"]["taints"] = [t for t in node["spec"]["taints"] if not t["key"].endswith("not-ready")]
    bodies = [json.dumps(node, separators=(",", ":")).encode() for node in nodes]
    return rate_of(control_plane, post_all)


def rate_of(control_plane, create_nodes):
    """Both sides are timed by asking the API server how many Nodes it has."""
    with ThreadPoolExecutor(1) as pool, closing(connect(control_plane)) as connection:
        started = time.perf_counter()
        creating = pool.submit(create_nodes)
        while True:
            page = json.loads(request(connection, control_plane, "GET", query="?limit=1"))
            took = time.perf_counter() - started
            if len(page["items"]) + page["metadata"].get("remainingItemCount", 0) >= NODES:
                break
            assert took < 300, (creating.done() and creating.exception()) or "the Nodes never came"
            time.sleep(0.1)
        creating.result()
    return NODES / took


def connect(control_plane):
    verified = ssl.create_default_context(cafile=control_plane.ca_file)
    return http.client.HTTPSConnection(urlsplit(control_plane.url).netloc, context=verified)


def request(connection, control_plane, method, body=None, query=""):
    headers = {"Authorization": f"Bearer {control_plane.admin_token}", "Content-Type": "application/json"}
    connection.request(method, f"/api/v1/nodes{query}", body, headers)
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
