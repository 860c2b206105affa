"""How cost grows with the number of instances and of overrides, and what an idle server uses."""

import time

from benchmarks.report import ms
from benchmarks.wire import encode, moto_kwok, values
from benchmarks.workload import LIST_FILTERS, Workload, median_seconds

SMALL, LARGE = 5_000, 50_000
ROUNDS, REPEATS = 7, 9
IDLE_SECONDS = 30


def calls(work):
    """Each call by name, as what to time and what to prepare."""
    server, middle = work.server, work.ids[len(work.ids) // 2]
    by_id = encode("DescribeInstances", InstanceIds=[middle])
    tag = encode("CreateTags", Resources=[middle], Tags=[{"Key": "Name", "Value": "node"}])
    (token,) = values("nextToken", server.call("DescribeInstances", MaxResults=1000))
    page = encode("DescribeInstances", Filters=LIST_FILTERS, MaxResults=100, NextToken=token)
    return {
        "Launch": (lambda _: work.launch(1), lambda: None),
        "Describe by id": (lambda _: work.read(by_id, 1), lambda: None),
        "Tag by id": (lambda _: server.send(tag), lambda: None),
        "Terminate by id": (server.send, lambda: work.take_newest(1)),
        "A page of 100": (lambda _: work.read(page, 100), lambda: None),
    }


def run(report):
    with moto_kwok() as small_server, moto_kwok() as large_server:
        small, large = Workload(small_server), Workload(large_server)
        for work, total in ((large, LARGE), (small, SMALL)):
            work.server.reconnect()
            work.fill_to(total, per_fleet=100)
            work.server.step("sync")
        large_server.reconnect()
        timed = [calls(small), calls(large)]
        for name in timed[0]:
            # In turns, so that a busy moment of the machine hits both.
            rounds = [[median_seconds(t[name][0], REPEATS, t[name][1]) for t in timed] for _ in range(ROUNDS)]
            few, many = map(min, zip(*rounds, strict=True))
            report.at_most(
                f"{name}, 50,000 over 5,000", many / few, 1.5, "x", f"{ms(many)} against {ms(few)}"
            )

        usual, wide = (median_seconds(lambda _, n=n: small.launch(1, n), 21) for n in (180, 1800))
        report.at_most(
            "CreateFleet, 1,800 overrides over 180", wide / usual, 12, "x", f"{ms(wide)} against {ms(usual)}"
        )

        large_server.step("sync")
        before = large_server.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        share = 100 * (large_server.cpu_seconds() - before) / IDLE_SECONDS
        report.at_most("Idle with 50,000 instances", share, 2, "%", f"of a core, over {IDLE_SECONDS} s")
