"""The status page in headless Chromium."""

import functools
import http.server
import os
import shlex
import signal
import threading
from urllib.parse import quote

import pytest
import requests

import moto_kwok
from tests.autoscaling.support import Group, NodeGroup, group_tags
from tests.server.browser import Page, start_chromium
from tests.server.support import TOKEN, kubernetes_url, signed
from tests.support.aws import Account, error_of, ids_in, tag_specs
from tests.support.control_plane import wait_until
from tests.support.server import run_command

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
DIVERSIFIED = {"AllocationStrategy": "diversified"}
TAB, ENTER = "\ue004", "\ue007"  # WebDriver's codes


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

    page.find("#rules tbody tr:last-child button").click()
    wait_until(lambda: not page.texts("#zones .badge"), "the zone to return")
    assert [rule["kind"] for rule in server.get("rules")] == ["capacity", "capacity"]
    page.find("#clear-rules").click()
    page.wait_for("#rules", "None.")
    server.step("advance", seconds=120)
    assert aws.live_ids() == []


def test_an_empty_server_shows_commands_that_launch_something(page, server, aws):
    page.open(server)
    page.wait_for("#first-commands", "run-instances")
    point, launch = page.texts("#first-commands")[0].splitlines()
    program, *arguments = shlex.split(point.removeprefix('eval "$(').removesuffix(')" &&'))
    assert program == "moto-kwok" and f"AWS_ENDPOINT_URL={server.url}\n" in run_command(*arguments).stdout
    flags = dict(zip(launch.split()[3::2], launch.split()[4::2], strict=True))
    aws.run(int(flags["--count"]), ImageId=flags["--image-id"], InstanceType=flags["--instance-type"])
    page.wait_for("#node-count", "3")
    assert not page.find("#first-step").is_displayed()


def test_what_is_short_says_why_and_by_which_rule(page, server, aws):
    cluster = server.step("bootstrap", name="demo")
    server.step("set_quota", vcpus=4, instance_type="m5.*")
    server.step("set_capacity", instance_type="c5.large", count=1)
    NodeGroup.create(aws, cluster, 1, instanceTypes=["r5.large"])
    group = Group.create(aws, 3)
    fleet = aws.fleet(2, ["c5.large@a"], Type="maintain")["FleetId"]
    instant = aws.fleet(4, ["c5.large@a"])["FleetId"]
    capacity, quota = (rule["id"] for rule in server.get("rules"))
    server.step("sync")
    node = server.get("instances", q=group.ids()[0])["instances"][0]["node"]
    conditions = [{"type": "Ready", "status": "False", "reason": "Broken", "message": MARKUP}]
    url = f"{kubernetes_url(server)}/api/v1/nodes/{node}/status"
    headers = {"Content-Type": "application/merge-patch+json"}
    requests.patch(
        url, json={"status": {"conditions": conditions}}, headers=headers, timeout=60
    ).raise_for_status()

    page.open(server)
    page.wait_for("#not-ready", f"Broken: {MARKUP}")
    assert node in page.texts("#not-ready")[0]
    rows = {text.split()[0]: " ".join(text.split()) for text in page.texts("#groups tbody tr")}
    assert list(rows)[-1] == "demo/workers" and rows["demo/workers"].endswith("node group ok 1 1 1")
    assert (
        "short 3 2 1" in rows[group.name]
        and "vCPU limit of 4" in rows[group.name]
        and quota in rows[group.name]
    )
    assert "maintain fleet short 2 1 1" in rows[fleet] and "instant fleet short 4 0 0" in rows[instant]
    assert "InsufficientInstanceCapacity" in rows[fleet] and capacity in rows[fleet]
    page.wait_for("#launches [open]", f"By the rule {capacity}: c5.large · count 1")


def test_lift_takes_its_own_rule_only_even_on_a_double_click(page, server, aws):
    server.step("set_capacity", instance_type="m5.*", count=0)
    server.step("set_capacity", instance_type="m5.large", count=1)
    server.step("set_quota", vcpus=8)
    server.step("delay_registration", seconds=None)
    server.step("set_rate_limits", limits={"DescribeVpcs": "0/0"})
    error_of(aws.ec2.describe_vpcs)
    page.open(server)
    page.wait_for("#rules tr:last-child", "DescribeVpcs: {size: 0, refill: 0}")
    assert page.texts("#rules td:nth-child(3)") == ["0", "0", "0", "0", "1"]

    left = server.get("rules", rate_limits=True)
    for position in (0, 1, 1):
        page.point_at(f"#rules tbody tr:nth-child({position + 1}) button")
        page.actions().double_click().perform()
        page.wait_for("#rules", "No longer in force")
        page.actions().click().perform()  # a slow second click, after the redraw
        page.wait_for("#notice", f"Lifted {left.pop(position)['id']}")
        page.point_at_nothing()
        page.wait_for_refresh()
        assert server.get("rules", rate_limits=True) == left
    page.find("#clear-rules").click()
    page.wait_for("#rules", "None.")
    aws.ec2.describe_vpcs()


def test_rows_stay_under_the_pointer_and_keep_the_focus(page, server, aws):
    aws.fleet(3, ["m5.large@a"], "spot")
    page.open(server)
    page.wait_for("#range", "of 3")
    _, aimed_at, focused = page.texts("#instances td:first-child")
    page.point_at(f"#instances [data-key='{aimed_at}'] button")
    server.step("fail_zone", zone="us-east-1f")  # so that the panels above grow too
    aws.fleet(30, [f"{family}.large@b" for family in ("c5", "r5", "m6i")], "spot", SpotOptions=DIVERSIFIED)
    page.wait_for("#range", "of 33")
    page.actions().click().perform()
    page.wait_for("#notice", f"Interrupted {aimed_at}")

    page.point_at_nothing()
    page.search(focused)
    page.wait_for("#range", "of 1")
    page.actions().send_keys(TAB).perform()
    aws.ec2.create_tags(Resources=[focused], Tags=[{"Key": "later", "Value": "yes"}])
    page.wait_for("#instances", "later=yes")
    page.actions().send_keys(ENTER).perform()
    page.wait_for("#instances", f"{focused}\tinterrupted")
    assert page.driver.switch_to.active_element.get_attribute("data-key") == focused


def test_a_server_that_hangs_is_not_live(page, server):
    page.open(server)
    page.wait_for("#connection", "live")
    os.kill(server.process.pid, signal.SIGSTOP)
    try:
        page.wait_for("#connection", "not answering")
    finally:
        os.kill(server.process.pid, signal.SIGCONT)
    page.wait_for("#connection", "live")


def test_a_fleets_throttle_is_counted_and_all_its_pools_can_be_seen(page, server, aws):
    server.step("set_rate_limits", limits={"RunInstances": {"instance_size": 1, "instance_refill": 0}})
    pools = [f"{kind}.large@{zone}" for kind in ("m5", "c5", "r5", "m6i", "c6i") for zone in "abc"]
    aws.fleet(4, pools, target={"SpotTargetCapacity": 2})
    page.open(server)
    page.wait_for("#calls tr", "ec2:CreateFleet\t1\t1\t0")
    page.wait_for("#launches [open]", "By the rule rate-limits-")
    assert len(page.texts("#launches [open] tbody tr")) == 12
    page.find("#launches [open] button").click()
    wait_until(lambda: len(page.texts("#launches [open] tbody tr")) == 15, "all pools")


def test_a_recent_call_opens_to_its_parameters_and_error(page, server, aws):
    error_of(aws.run, UserData="top-secret", SubnetId="subnet-0123456789abcdef0")
    aws.ec2.describe_vpcs()
    page.open(server)
    page.wait_for("#recent-calls", "ec2:DescribeVpcs")
    page.search("failed", "#call-search")
    wait_until(lambda: len(page.texts("#recent-calls summary")) == 1, "the search")
    page.find("#recent-calls summary").click()
    page.wait_for("#recent-calls pre", '"UserData": "***"')
    page.wait_for(
        "#recent-calls p", "HTTP 400 InvalidSubnetID.NotFound: The subnet ID 'subnet-0123456789abcdef0'"
    )
    page.wait_for("#recent-calls p", "Botocore/")


def test_search_finds_every_text_of_a_row(page, server, aws):
    server.step("set_price", instance_type="c5.large", price=0.03125, capacity_type="spot")
    server.step("delay_registration", seconds=None, instance_type="c5.large")
    aws.run()
    template = aws.template(TagSpecifications=tag_specs({"a": "b c", "d": "e"}))
    (wanted,) = ids_in(aws.fleet(1, ["c5.large@b"], "spot", template))
    server.step("interrupt", instance_id=wanted)
    server.step("sync")
    page.open(server)
    page.wait_for("#range", "of 2")
    cells = [text for text in page.texts(f"#instances [data-key='{wanted}'] td") if text]
    assert len(cells) == 8
    for text in cells:
        assert [row["id"] for row in server.get("instances", q=text)["instances"]] == [wanted], text
    page.search(" ".join(cells[1:7]))
    page.wait_for("#range", "of 1")


@pytest.mark.parametrize("width", [390, 1150])
def test_nothing_is_cut_on_a_phone_or_the_narrowest_wide_screen(page, server, aws, width):
    server.step("set_capacity", instance_type="m5.large", count=1)
    server.step("fail", action="DescribeVpcs", code="A" * 90, message="b" * 200)
    server.step("fail", action="DescribeSubnets", code="A" * 90, message="b" * 200)
    Group.create(aws, 2)
    template = aws.template(TagSpecifications=tag_specs({"k" * 100: "v" * 200}))
    aws.fleet(2, ["m5.large@a"], "spot", template)
    error_of(aws.ec2.describe_vpcs)
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        page.open(server)
        page.wait_for("#recent-calls", "A" * 90)
        page.find("#recent-calls summary").click()
        page.wait_for("#recent-calls p", "b" * 200)
        too_wide = """return [...document.querySelectorAll("html, body :not(input, select, svg *)")]
            .filter((one) => one.clientWidth && one.scrollWidth > one.clientWidth + 1)
            .map((one) => one.outerHTML.slice(0, 80))"""
        assert page.driver.execute_script(too_wide) == []
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_chosen_sandbox_is_shown_and_steered_until_it_ends(page, server, aws):
    aws.run(1)
    with moto_kwok.connect(server.url).sandbox("mine") as mine:
        page.open(server)
        page.wait_for("#instance-count", "1")
        page.choose("#sandbox", "mine")
        page.wait_for("#first-commands", "--sandbox mine")
        Account(mine.session(), server.url).run(2)
        page.driver.refresh()
        page.wait_for("#range", "of 2")
        page.submit("#fail-zone", zone="us-east-1c")
        page.wait_for("#zones .badge", "down")
        assert (len(mine.rules()), server.get("rules")) == (1, [])
    page.wait_for("#problem", "there is no sandbox 'mine'")
    page.choose("#sandbox", "")
    page.wait_for("#range", "of 1")


def test_a_chosen_cluster_shows_its_own_instances_and_groups(page, server):
    with moto_kwok.connect(server.url).sandbox("two", clusters=["blue", "green"]) as two:
        aws = Account(two.session(), server.url)
        aws.run(1, TagSpecifications=tag_specs({"kubernetes.io/cluster/blue": "owned"}))
        group = Group.create(aws, 2, Tags=group_tags({"kubernetes.io/cluster/green": "owned"}))
        two.sync()
        page.open(server, "?sandbox=two")
        page.wait_for("#range", "of 3")
        for cluster, count, groups in (("green", "2", group.name), ("blue", "1", "No groups")):
            page.choose("#cluster", cluster)
            page.wait_for("#range", f"of {count}")
            assert page.texts("#node-count") == [count] and groups in page.texts("#groups")[0]


def test_markup_stays_text(page, server, aws):
    aws.run(TagSpecifications=tag_specs({MARKUP: MARKUP}))
    server.step("fail", action="CreateFleet", code="Oops", message=MARKUP)
    page.open(server)
    page.wait_for("#instances", f"{MARKUP}={MARKUP}")
    page.wait_for("#rules", MARKUP)
    page.submit("#interrupt", instance_id=MARKUP)
    page.wait_for("#notice", MARKUP)
    page.find("#recent-calls summary").click()
    page.wait_for("#recent-calls pre", MARKUP)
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
