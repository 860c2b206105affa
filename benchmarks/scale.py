"""How cost grows with the number of instances and of overrides, and what an idle server uses."""

import time

from benchmarks.report import ms
from benchmarks.wire import encode, moto_kwok, values
from benchmarks.workload import LIST_FILTERS, Workload, compare, median_seconds

SMALL, LARGE = 5_000, 50_000
IDLE_SECONDS = 15


def calls(work):
    """Each call by name, as what to time and what to prepare."""
    server, middle = work.server, work.ids[len(work.ids) // 2]
    by_id = encode("DescribeInstances", InstanceIds=[middle])
    tag = encode("CreateTags", Resources=[middle], Tags=[{"Key": "Name", "Value": "node"}])
    (token,) = values("nextToken", server.call("DescribeInstances", MaxResults=1000))
    page = encode("DescribeInstances", Filters=LIST_FILTERS, MaxResults=100, NextToken=token)
    host_name = values("privateDnsName", server.send(by_id))[0]

    def by_filter(name, value):
        body = encode("DescribeInstances", Filters=[{"Name": name, "Values": [value]}])
        return lambda _: work.read(body, 1), lambda: None

    def later_page(action):
        (token,) = values("nextToken", server.call(action, MaxResults=500))
        body = encode(action, MaxResults=500, NextToken=token)
        return lambda _: server.send(body), lambda: None

    return {
        "Launch": (lambda _: work.launch(1), lambda: None),
        "Describe by id": (lambda _: work.read(by_id, 1), lambda: None),
        "Tag by id": (lambda _: server.send(tag), lambda: None),
        "Terminate by id": (server.send, lambda: work.take_newest(1)),
        "A page of 100": (lambda _: work.read(page, 100), lambda: None),
        "Filter by id": by_filter("instance-id", middle),
        "Filter by host name": by_filter("private-dns-name", host_name),
        "A page of volumes": later_page("DescribeVolumes"),
        "A page of interfaces": later_page("DescribeNetworkInterfaces"),
        "A page of tags": later_page("DescribeTags"),
    }


def run(report):
    with moto_kwok() as small_server, moto_kwok() as large_server:
        small, large = Workload(small_server), Workload(large_server)
        for work, total in ((large, LARGE), (small, SMALL)):
            work.fill_to(total, per_fleet=100)
            work.server.step("sync")
        timed = [calls(small), calls(large)]
        for name in timed[0]:
            compare(report, f"{name}, 50,000 over 5,000", timed[0][name], timed[1][name])

        usual, wide = (median_seconds(lambda _, n=n: small.launch(1, n), 21) for n in (180, 1800))
        report.at_most(
            "CreateFleet, 1,800 overrides over 180", wide / usual, 12, "x", f"{ms(wide)} against {ms(usual)}"
        )

        large_server.step("sync")
        before = large_server.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = 100 * (large_server.cpu_seconds() - before) / IDLE_SECONDS
        report.at_most("Idle with 50,000 instances", share, 2, "%", f"of a core, over {IDLE_SECONDS} s")
