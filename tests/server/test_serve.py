"""Starting and stopping `moto-kwok serve`."""

import json
import re
import shutil
import socket
import stat
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
import requests

from moto_kwok.cluster.protocol import NODES, list_all
from moto_kwok.cluster.real import RealCluster
from tests.server.support import TOKEN, answer_on, kubernetes_url, send_head, signed
from tests.support.aws import Account, instance_id_of
from tests.support.control_plane import wait_until
from tests.support.server import run_command


def test_banner_names_each_way_in(server):
    assert re.match(r"moto-kwok \S+ is ready\n  AWS endpoint +http://127.0.0.1:\d+\n", server.output)
    for expected in (f"{server.url}/moto-kwok/\n", kubernetes_url(server), str(server.kubeconfig)):
        assert expected in server.output
    assert "checks no credentials" not in server.output
    assert stat.S_IMODE(server.kubeconfig.stat().st_mode) == 0o600


def test_a_given_token_stays_out_of_the_banner(guarded_server):
    assert TOKEN not in guarded_server.output


def one_line_from(*flags):
    finished = run_command("serve", *flags)
    assert (finished.returncode, finished.stdout, finished.stderr.count("\n")) == (1, "", 1), finished.stderr
    return finished.stderr


def test_a_bad_setting_stops_start_up():
    assert "registration_delay: expected a duration" in one_line_from("--port=0", "--registration-delay=soon")


@pytest.mark.parametrize("flag", ["--port", "--kube-port"])
def test_a_busy_port_stops_start_up(flag):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        line = one_line_from("--port", 0, flag, port)
    assert f"cannot listen on 127.0.0.1:{port}: Address already in use" in line


def test_an_unusable_kubeconfig_stops_start_up(tmp_path):
    (path := tmp_path / "kubeconfig").write_text("kind: Config")
    assert f"{path}: it names no current-context" in one_line_from("--port", 0, "--kubeconfig", path)


_OFF_LOOPBACK = """
import json, pathlib, re, sys, requests
from tests.support.server import ServerProcess
server = ServerProcess(pathlib.Path(sys.argv[1]), ["--host", "0.0.0.0"]).wait_until_ready()
try:
    bearer = {"Authorization": "Bearer " + re.search(r"Token +(\\S+)", server.output)[1]}
    api = re.search(r"https://127.0.0.1:\\d+", server.output)[0]
    urls = [server.url + "/moto-kwok/status", server.url + "/moto-api/", api + "/api/v1/nodes"]
    codes = [[requests.get(url, headers=h, verify=False).status_code for url in urls] for h in ({}, bearer)]
    print(json.dumps([server.output, codes]))
finally:
    server.stop()
"""


def test_off_loopback_it_makes_a_token_and_warns(tmp_path, pytestconfig):
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made here, and the test must not listen outside one")
    command = [*isolated, sys.executable, "-c", _OFF_LOOPBACK, tmp_path]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=pytestconfig.rootpath)
    assert finished.returncode == 0, finished.stderr
    banner, codes = json.loads(finished.stdout)
    assert "the AWS API, as in moto, checks no credentials" in banner
    assert "/moto-kwok/#token=" in banner
    assert codes == [[401, 401, 401], [200, 200, 200]]


def test_long_polls_and_watches_starve_nobody_and_do_not_hold_up_sigterm(serve, boto_session):
    server = serve()
    aws = Account(boto_session, server.url)
    queue = aws.sqs.create_queue(QueueName="quiet")["QueueUrl"]
    poll = json.dumps({"QueueUrl": queue, "WaitTimeSeconds": 20}).encode()
    headers = signed("sqs") | {
        "X-Amz-Target": "AmazonSQS.ReceiveMessage",
        "Content-Type": "application/x-amz-json-1.0",
        "Content-Length": len(poll),
    }
    with ExitStack() as stack:
        # More than a thread pool would take. moto's polls spin, so hundreds would outlast their 20 s.
        polls = [stack.enter_context(send_head(server.url, "POST", "/", headers, poll)) for _ in range(50)]
        watches = [
            stack.enter_context(send_head(kubernetes_url(server), "GET", "/api/v1/nodes?watch=true", {}))
            for _ in range(200)
        ]
        stack.enter_context(send_head(server.url, "POST", "/", headers, b"{"))  # stalls within its body
        (instance_id,) = aws.run()
        for watch in watches:
            assert any(instance_id.encode() in line for line in stack.enter_context(watch.makefile("rb")))
        assert server.get("calls", action="ReceiveMessage") == []  # all that came before any poll ended

        assert server.stop() == 0
        for connection in polls:
            with pytest.raises(ConnectionError):  # cut off, not waited for
                answer_on(connection)
    assert "Traceback" not in server.output


def test_nodes_outlast_an_api_server_outage_and_go_on_sigterm(serve, control_plane, boto_session):
    server = serve("--kubeconfig", control_plane.kubeconfig, "--owner", "outage")
    aws = Account(boto_session, server.url)

    def instances_with_nodes():
        with closing(RealCluster.connect(control_plane.kubeconfig, in_cluster=False)) as cluster:
            return set(map(instance_id_of, list_all(cluster, NODES, label_selector="moto-kwok/owner=outage")))

    kept, ended = aws.run(2)
    wait_until(lambda: instances_with_nodes() == {kept, ended}, "the first Nodes")
    control_plane.stop_apiserver()
    try:
        (added,) = aws.run()
        aws.ec2.terminate_instances(InstanceIds=[ended])
        sync = wait_until(lambda: (s := server.get("status")["sync"])["last_error"] and s, "the failure")
        assert sync["backlog"] == 2
        assert requests.get(f"{server.url}/moto-kwok/healthz", timeout=60).ok
        assert requests.post(f"{server.url}/moto-kwok/sync", timeout=60).status_code == 503
    finally:
        control_plane.start_apiserver()
    wait_until(lambda: instances_with_nodes() == {kept, added}, "the Nodes to converge")
    wait_until(lambda: not server.get("status")["sync"]["last_error"], "the failure to clear")
    assert server.output.count("Node sync paused") == 1

    assert server.stop() == 0
    assert instances_with_nodes() == set()


def test_an_aws_profile_that_does_not_exist_is_named():
    ran = run_command("serve", "--port", "0", env={"AWS_PROFILE": "gone"})
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert "(gone)" in ran.stderr
