"""Nodes into a real API server: through the plugin, and from a bare urllib3 client."""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

from benchmarks.wire import moto_kwok
from benchmarks.workload import Workload
from tests.support.control_plane import ControlPlane

NODES, CONNECTIONS, ROUNDS = 5_000, 16, 3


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
    with connect(control_plane) as connection:
        nodes = json.loads(request(connection, control_plane, "GET"))["items"]
    assert len(nodes) == NODES
    return rate, nodes


def bare(control_plane, nodes):
    def post(bodies):
        with connect(control_plane) as connection:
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
    with ThreadPoolExecutor(1) as pool, connect(control_plane) as connection:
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
    return urllib3.connection_from_url(control_plane.url, ca_certs=control_plane.ca_file, retries=False)


def request(connection, control_plane, method, body=None, query=""):
    headers = {"Authorization": f"Bearer {control_plane.admin_token}", "Content-Type": "application/json"}
    response = connection.urlopen(method, f"/api/v1/nodes{query}", body, headers)
    assert response.status < 300, response.data
    return response.data


def on_new_control_plane(measure, *args):
    with tempfile.TemporaryDirectory() as directory, ControlPlane(Path(directory)) as control_plane:
        return measure(control_plane, *args)


def run(report):
    rounds = []
    for _ in range(ROUNDS):
        sync_alone, nodes = on_new_control_plane(through_plugin, True)
        rounds.append((sync_alone, on_new_control_plane(bare, nodes)))
    sync_alone, reference = map(statistics.median, zip(*rounds, strict=True))
    with_launches, _ = on_new_control_plane(through_plugin, False)
    detail = f"{sync_alone:.0f} against {reference:.0f} a second"
    report.at_least("5,000 Nodes, of a bare client", 100 * sync_alone / reference, 80, "%", detail)
    # No target: on few cores, the launches take their processor time from the control plane.
    print(f"     The same, with launches: {with_launches / reference:.0%}, {with_launches:.0f} a second")
