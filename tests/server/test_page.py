"""The status page in headless Chromium."""

import functools
import http.server
import threading
from urllib.parse import quote

import pytest

from tests.server.browser import Page, start_chromium
from tests.server.support import TOKEN, kubernetes_url, signed
from tests.support.aws import error_of, ids_in, tag_specs
from tests.support.control_plane import wait_until

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("chromium")) as driver:
        yield Page(driver)


@pytest.fixture
def foreign_site(tmp_path):
    (tmp_path / "index.html").write_text("<!doctype html><body>Another site</body>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        yield site.server_port
        site.shutdown()


def test_it_follows_the_simulator_without_a_reload(page, server, aws):
    page.open(server)
    page.wait_for("#launches", "No fleets yet")
    server.step("set_price", instance_type="c5.large", price=0.05)
    server.step("fail", action="DescribeVpcs", code="RequestLimitExceeded")
    error_of(aws.ec2.describe_vpcs)
    aws.fleet(4, ["m5.large@a", "c5.large@b"])

    page.wait_for("#node-count", "4")
    page.wait_for("#launches", "lost: dearer than c5.large in us-east-1b")
    page.wait_for("#calls tr", "ec2:DescribeVpcs\t1\t1\t0")
    page.wait_for("#rules", "price 0.05")
    for table, name in {"zones": "us-east-1b", "types": "c5.large", "markets": "on-demand"}.items():
        assert [name, "4", "4", "$0.20"] in [row.split() for row in page.texts(f"#{table} tr")]
    assert page.texts("[aria-label='Now 4'] .line") and page.texts("[aria-label='Now $0.20'] .line")
    assert page.driver.get_log("browser") == []


def test_the_controls(page, server, aws):
    first, second = ids_in(aws.fleet(2, ["m5.large@a"], "spot"))
    server.step("sync")
    page.open(server)
    page.wait_for("#instances", first)

    page.submit("#interrupt", instance_id="i-0")
    page.wait_for("#notice", "there is no instance 'i-0'")
    page.find("#instance-id").clear()
    page.submit("#interrupt", instance_id=first)
    page.wait_for("#instances", f"{first}\tinterrupted")
    page.find("#instances button").click()
    page.wait_for("#instances", f"{second}\tinterrupted")

    page.find("#pools button").click()
    page.wait_for("#rules", "m5.large · us-east-1a · spot · count 0")
    page.submit("#drain", instance_type="c5.*", zone="us-east-1b")
    page.wait_for("#rules", "c5.* · us-east-1b · count 0")
    page.submit("#fail-zone", zone="us-east-1c")
    page.wait_for("#zones .badge", "down")
    for pool in ("m5.large@a", "c5.large@b", "r5.large@c"):
        assert ids_in(aws.fleet(1, [pool], "spot")) == []

    page.find("#rules tr:last-child button").click()
    wait_until(lambda: not page.texts("#zones .badge"), "the zone to return")
    assert [rule["kind"] for rule in server.get("rules")] == ["capacity", "capacity"]
    page.find("#clear-rules").click()
    page.wait_for("#rules", "None.")
    server.step("advance", seconds=120)
    assert aws.live_ids() == []


def test_markup_stays_text(page, server, aws):
    aws.run(TagSpecifications=tag_specs({MARKUP: MARKUP}))
    server.step("fail", action="CreateFleet", code="Oops", message=MARKUP)
    page.open(server)
    page.wait_for("#instances", f"{MARKUP}={MARKUP}")
    page.wait_for("#rules", MARKUP)
    page.submit("#interrupt", instance_id=MARKUP)
    page.wait_for("#notice", MARKUP)
    assert page.texts("body img, body script") == []


def test_ten_thousand_instances_are_paged_and_searched(page, server, aws):
    (needle,) = aws.run(TagSpecifications=tag_specs({"Name": "needle"}))
    aws.fleet(10_000, [{"SubnetId": aws.subnet(cidr="10.0.0.0/16")}])
    page.open(server)
    page.wait_for("#range", "25 of 10,001")
    assert len(page.texts("body *")) < 1000
    page.find("#next").click()
    page.wait_for("#range", "50 of 10,001")
    page.find("#search").send_keys("needle")
    wait_until(lambda: page.texts("#instances td:first-child") == [needle], "the search")


def test_a_token_comes_from_the_prompt_or_the_fragment(page, guarded_server):
    page.open(guarded_server)
    page.wait_for("#connection", "locked")
    page.submit("#sign-in", token="guess")
    page.wait_for("#problem", "not this server's token")
    page.submit("#sign-in", token=TOKEN)
    page.wait_for("#connection", "live")

    for spelled in (TOKEN, quote(TOKEN, safe="")):
        page.driver.execute_script("sessionStorage.clear()")
        page.open(guarded_server, f"#token={spelled}")
        page.wait_for("#connection", "live")
        assert page.driver.current_url == f"{guarded_server.url}/moto-kwok/"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_page_of_another_origin_can_neither_use_nor_read_us(page, server, aws, foreign_site, host):
    instances = aws.run()
    aws.s3.create_bucket(Bucket="open")
    page.driver.get(f"http://{host}:{foreign_site}/")

    def fetch(url, **options):
        script = "return fetch(arguments[0], arguments[1]).then((r) => r.text(), () => 'blocked')"
        return page.driver.execute_script(script, url, options)

    assert "ListBucketResult" in fetch(f"{server.url}/open")  # so the browser does reach the server
    for path in ("moto-kwok/status", "moto-kwok/metrics", "moto-api/data.json"):
        assert fetch(f"{server.url}/{path}") == "blocked"
    assert fetch(f"{kubernetes_url(server)}/api/v1/nodes") == "blocked"
    for mode in ("cors", "no-cors"):
        fetch(f"{server.url}/moto-kwok/fail-zone", method="POST", mode=mode, body='{"zone": "*"}')
        fetch(f"{server.url}/moto-api/reset", method="POST", mode=mode)
    fetch(f"{server.url}/?Action=TerminateInstances&InstanceId.1={instances[0]}", headers=signed("ec2"))
    assert (server.get("rules"), aws.live_ids()) == ([], instances)

    framing = """return new Promise((onload) => document.body.append(
        Object.assign(document.createElement("iframe"), {src: arguments[0], onload: () => onload()})))"""
    page.driver.execute_script(framing, f"{server.url}/moto-kwok/")
    page.driver.switch_to.frame(0)
    assert page.texts("#controls") == []
    page.driver.switch_to.default_content()
