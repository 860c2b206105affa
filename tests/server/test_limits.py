"""Oversized requests get an AWS error, and cost little memory."""

import gzip
import itertools
import re
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from moto_kwok.aws.core import catalog
from moto_kwok.web import server as http
from moto_kwok.web.bodies import Bodies, BodyRefused
from moto_kwok.web.exchange import BODY
from tests.server.support import FORM, MIB, answer_on, failure, post, send_head, signed
from tests.support.aws import Account, error_of, ids_in

TOO_LARGE = (413, "RequestEntityTooLarge")


@pytest.mark.parametrize(
    ("headers", "mib"), [(signed("ec2") | FORM, 8), (signed("dynamodb"), 16), (signed("s3"), 512), (FORM, 8)]
)
@pytest.mark.parametrize("expect", [{}, {"Expect": "100-continue"}])
def test_a_large_body_is_refused_before_it_is_sent(shared_server, headers, mib, expect):
    headers = headers | expect | {"Content-Length": mib * MIB + 1}
    with (
        send_head(shared_server.url, "POST", "/", headers) as connection,
        connection.makefile("rb") as stream,
    ):
        answer = stream.read().decode()
    assert answer.startswith("HTTP/1.1 413 ")
    assert "RequestEntityTooLarge" in answer and f"larger than {mib} MiB" in answer


def test_an_sdk_that_sends_it_all_anyway_sees_the_error(aws):
    error = error_of(aws.ec2.describe_instances, InstanceIds=["i" * (20 * MIB)])
    assert (error["Status"], error["Code"]) == TOO_LARGE


@pytest.mark.skipif(sys.platform != "linux", reason="reads the server's peak memory from /proc")
def test_memory_stays_bounded(guarded_server):
    process = Path(f"/proc/{guarded_server.process.pid}")

    def mib(field):
        return int(re.search(rf"{field}:\s+(\d+) kB", (process / "status").read_text())[1]) / 1024

    headers = signed("ec2") | FORM
    post(guarded_server, headers, "Action=DescribeVpcs").raise_for_status()
    before = mib("VmHWM")
    bomb = gzip.compress(bytes(MIB)) * 1024
    assert failure(post(guarded_server, headers | {"Content-Encoding": "gzip"}, bomb)) == TOO_LARGE
    assert failure(post(guarded_server, headers, (bytes(MIB) for _ in range(256)))) == TOO_LARGE
    assert failure(post(guarded_server, headers, bytes(256 * MIB))) == TOO_LARGE
    assert failure(post(guarded_server, headers, b"a=b&" * (2 * MIB))) == TOO_LARGE
    assert failure(post(guarded_server, signed("sqs"), b"a&" * (8 * MIB))) == TOO_LARGE
    one_chunk = b"7fffffffffff\r\n" + bytes(9 * MIB)
    with send_head(
        guarded_server.url, "POST", "/", headers | {"Transfer-Encoding": "chunked"}, one_chunk
    ) as sent:
        assert answer_on(sent)[0] == 413
    assert mib("VmHWM") - before < 100


def test_large_bodies_in_flight_share_a_budget_and_small_ones_do_not():
    def request(mib):
        return {BODY: SimpleNamespace(length=mib * MIB, blocks=lambda: [bytes(MIB)] * mib)}

    bodies = Bodies(shared_bytes=4 * MIB)
    with bodies.read(request(4), 8 * MIB):
        with pytest.raises(BodyRefused, match="Too many large requests"), bodies.read(request(3), 8 * MIB):
            pass
        with bodies.read(request(2), 8 * MIB), bodies.read(request(1), 8 * MIB) as small:
            assert len(small) == MIB
    with bodies.read(request(5), 8 * MIB) as large:
        assert len(large) == 5 * MIB


def test_every_type_in_five_zones_fits_in_a_fleet_but_overrides_are_limited(aws):
    pools = itertools.product([aws.subnet(zone) for zone in "abcdf"], catalog.types_in_region(aws.region))
    overrides = [{"InstanceType": name, "SubnetId": subnet, "Priority": 1} for subnet, name in pools]
    assert len(ids_in(aws.fleet(1, overrides))) == 1
    assert "at most 10000 overrides" in error_of(aws.fleet, 1, overrides[:1] * 10_001)["Message"]


def test_target_capacity_and_instances_per_request(aws):
    assert error_of(aws.fleet, 100_001)["Code"] == "InvalidTargetCapacitySpecification"
    error = error_of(aws.run, 50_001, SubnetId=aws.subnet(cidr="10.0.0.0/16"))
    assert error["Code"] == "InstanceLimitExceeded" and "at most 50000" in error["Message"]
    assert aws.live_ids() == []


def test_max_instances_counts_every_account(guarded_server, boto_session):
    aws = Account(boto_session, guarded_server.url)
    aws.elsewhere(account="222222222222").run(3)
    error = error_of(aws.run, 3)
    assert error["Code"] == "InstanceLimitExceeded" and "max_instances" in error["Message"]


def test_connections_beyond_the_limit_get_503(monkeypatch):
    def application(environ, start_response):
        start_response("204 No Content", [])
        return []

    monkeypatch.setattr(http, "MAX_CONNECTIONS", 1)
    server = http.HttpServer("127.0.0.1", 0)
    server.start(application)
    try:
        with send_head(f"http://127.0.0.1:{server.port}", "GET", "/", {}) as first:
            assert answer_on(first)[0] == 204
            with socket.create_connection(("127.0.0.1", server.port), timeout=60) as second:
                assert answer_on(second)[0] == 503
    finally:
        server.stop()
