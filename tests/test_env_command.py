"""`moto-kwok env`, judged by what a shell and an SDK make of it."""

import configparser
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from moto_kwok.cluster.embedded import EmbeddedCluster
from moto_kwok.cluster.kubeconfig import Kubeconfig
from moto_kwok.cluster.real import RealCluster
from tests.support.control_plane import free_ports
from tests.support.server import COMMAND, ServerProcess, run_command

REGION = "eu-west-1"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("env") / "it's $(a) directory"
    server = ServerProcess(directory, ["--bootstrap", "demo", "--region", REGION])
    try:
        yield server.wait_until_ready()
    finally:
        server.stop()


def after_eval(url, *flags, then="env", **inherited):
    script = f'eval "$("$@")" && {then}'
    command = ["sh", "-c", script, "sh", *COMMAND, "env", "--url", url, *flags]
    environment = {"PATH": os.environ["PATH"], **inherited}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def variables(url, *flags, **inherited):
    finished = after_eval(url, *flags, **inherited)
    assert finished.returncode == 0, finished.stderr
    return dict(line.split("=", 1) for line in finished.stdout.splitlines())


def test_it_exports_what_karpenter_needs_outside_a_cluster(server):
    expected = {
        "AWS_ENDPOINT_URL": server.url,
        "MOTO_KWOK_URL": server.url,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_EC2_METADATA_DISABLED": "true",
        "KUBECONFIG": str(server.kubeconfig),
        "CLUSTER_NAME": "demo",
        "INTERRUPTION_QUEUE": "demo",
        "DISABLE_LEADER_ELECTION": "true",
    }

    assert expected.items() <= variables(server.url).items()


def test_an_sdk_finds_the_server_whatever_the_shell_held(server, tmp_path):
    (unused_port,) = free_ports(1)
    (tmp_path / "config").write_text("[default]\nignore_configured_endpoint_urls = true\n")
    (tmp_path / "client.py").write_text(
        "import boto3\n"
        "session = boto3.Session()\n"
        "eks = session.client('eks')\n"
        f"assert eks.meta.endpoint_url == {server.url!r}, eks.meta.endpoint_url\n"
        "print(session.get_credentials().token, *eks.list_clusters()['clusters'])\n"
    )

    finished = after_eval(
        server.url,
        then='"$PYTHON" "$CLIENT"',
        PYTHON=sys.executable,
        CLIENT=str(tmp_path / "client.py"),
        AWS_CONFIG_FILE=str(tmp_path / "config"),
        AWS_PROFILE="production",
        AWS_SESSION_TOKEN="of-another-account",
        AWS_IGNORE_CONFIGURED_ENDPOINT_URLS="true",
        AWS_ENDPOINT_URL_EKS=f"http://127.0.0.1:{unused_port}",
    )

    assert finished.stdout == "None demo\n", finished.stderr


def test_flags_beat_the_servers_settings(server):
    found = variables(server.url, "--region", "us-west-2", "--cluster-name", "other")

    assert (found["AWS_REGION"], found["CLUSTER_NAME"], found["INTERRUPTION_QUEUE"]) == (
        "us-west-2",
        "other",
        "other",
    )


def test_it_names_no_queue_unless_one_was_bootstrapped(serve):
    found = variables(serve("--cluster-name", "mine").url)

    assert found["CLUSTER_NAME"] == "mine"
    assert "INTERRUPTION_QUEUE" not in found


def test_it_fetches_a_kubeconfig_when_the_servers_file_leads_elsewhere(serve, tmp_path):
    server = serve("--token", "secret")
    Kubeconfig({"server": "https://localhost"}, {}).write(server.kubeconfig)  # as on another host

    path = Path(variables(server.url, "--token", "secret", TMPDIR=str(tmp_path))["KUBECONFIG"])

    assert (path.parent, path.stat().st_mode & 0o777) == (tmp_path, 0o600)
    RealCluster.connect(str(path)).close()  # which lists Nodes


def test_a_real_clusters_credentials_stay_on_the_servers_host(serve):
    with closing(EmbeddedCluster(token="secret")) as outside:
        server = serve("--kubeconfig", outside.kubeconfig_path())
        answer = server.get("kubeconfig")
        server.kubeconfig.unlink()

        assert answer["cluster"]["server"] == outside.start_server() and "secret" not in str(answer)
        assert Kubeconfig.read(variables(server.url)["KUBECONFIG"]).user == {"token": "secret"}
        server.stop()


def test_the_cloud_config_redirects_each_of_cluster_autoscalers_clients(server, tmp_path):
    variables(server.url, "--cloud-config", str(tmp_path / "cloud.ini"))

    config = configparser.ConfigParser()
    config.read(tmp_path / "cloud.ini")
    assert [dict(config[section]) for section in config.sections()] == [
        {"service": service, "region": REGION, "url": server.url, "signingregion": REGION}
        for service in ("autoscaling", "ec2", "eks")
    ]


def test_without_a_server_the_next_command_does_not_run():
    (unused_port,) = free_ports(1)

    finished = after_eval(f"http://127.0.0.1:{unused_port}", then="echo ran")

    assert (finished.returncode, finished.stdout) == (1, "")
    assert "no moto-kwok server answers" in finished.stderr


@pytest.mark.parametrize(
    ("flag", "value"), [("--region", "moon\nURL=x"), ("--cloud-config", f"{os.devnull}/cloud.ini")]
)
def test_a_bad_flag_is_named_and_nothing_is_exported(server, flag, value):
    finished = run_command("env", "--url", server.url, flag, value)

    assert (finished.returncode, finished.stdout) == (1, "false\n")
    assert finished.stderr.startswith(f"moto-kwok: {flag}: ")
