"""How long a small call waits beside another client's big one, as a share of the big one's time."""

import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.report import ms
from benchmarks.sandboxes import LAUNCH, open_one
from benchmarks.wire import encode, moto_kwok, values
from benchmarks.workload import LIST_FILTERS, Workload

INSTANCES, ROUNDS = 20_000, 3


def worst_waits(big, smalls):
    """The big call's time, and the longest of each small call, which its own client repeats meanwhile."""

    def repeat(small):
        worst = 0.0
        while not ended:
            started = time.perf_counter()
            small()
            worst = max(worst, time.perf_counter() - started)
            time.sleep(0.02)
        return worst

    ended = False
    with ThreadPoolExecutor(len(smalls)) as pool:
        waits, started = [pool.submit(repeat, small) for small in smalls], time.perf_counter()
        try:
            big()
        finally:
            took, ended = time.perf_counter() - started, True
    return took, [wait.result() for wait in waits]


def beside(report, name, big, smalls, rounds=ROUNDS):
    measured = [worst_waits(big, smalls.values()) for _ in range(rounds)]
    for position, small in enumerate(smalls):
        share, wait, took = statistics.median_low(
            (waits[position] / took, waits[position], took) for took, waits in measured
        )
        report.at_most(f"{small} beside {name}", 100 * share, 10, "%", f"{ms(wait)} of {ms(took)}")


def run(report):
    with moto_kwok() as server:
        work, key = Workload(server), open_one(server)["access_key"]
        (theirs,) = values("instanceId", server.send(LAUNCH, key=key))[-1:]
        clients = [server.another_client() for _ in range(3)]
        describe_theirs = encode("DescribeInstances", InstanceIds=[theirs])
        others = {
            "healthz": lambda: clients[0].get("healthz"),
            "A sandbox": lambda: clients[1].send(describe_theirs, key=key),
        }
        beside(report, "a fleet of 20,000", lambda: work.launch(INSTANCES), others, rounds=1)
        server.step("sync")

        ids = work.ids[:1]
        tag = encode("CreateTags", Resources=ids, Tags=[{"Key": "Name", "Value": "node"}])
        own = itertools.cycle([encode("DescribeInstances", InstanceIds=ids), tag])
        smalls = others | {"Describe or tag": lambda: clients[2].send(next(own))}
        # The answers stay bytes, or this process would keep its own small clients waiting.
        listing = encode("DescribeInstances", Filters=LIST_FILTERS)
        beside(report, "a listing of 20,000", lambda: server.send(listing, read=len), smalls)
        beside(report, "GET nodes", lambda: server.get("nodes", read=len), smalls)
        everything = work.take_newest(INSTANCES)
        beside(report, "terminating 20,000", lambda: server.send(everything, read=len), others, rounds=1)
