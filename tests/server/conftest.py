import pytest
import requests

from tests.server.support import TOKEN
from tests.support.aws import Account
from tests.support.server import ServerProcess


def _running(tmp_path_factory, *flags):
    server = ServerProcess(tmp_path_factory.mktemp("server"), flags)
    try:
        yield server.wait_until_ready()
    finally:
        server.stop()


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    yield from _running(tmp_path_factory)


@pytest.fixture(scope="package")
def guarded_server(tmp_path_factory):
    """On loopback, with a token, and with room for 5 instances."""
    yield from _running(tmp_path_factory, "--token", TOKEN, "--max-instances", "5")


@pytest.fixture
def server(shared_server):
    """The shared server, reset."""
    requests.post(f"{shared_server.url}/moto-api/reset", timeout=60).raise_for_status()
    return shared_server


@pytest.fixture
def aws(server, boto_session):
    return Account(boto_session, server.url)
