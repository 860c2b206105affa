"""The same requests against stock moto and moto-kwok, each holding 1,000 instances launched one at a time."""

import tempfile

from benchmarks.report import ms
from benchmarks.wire import encode, moto_kwok, stock_moto
from benchmarks.workload import LIST_FILTERS, Workload, median_seconds

EXISTING = 1000
TARGETS = {
    "Karpenter's list of 1,000": 50,
    "DescribeInstances of 100 ids": 25,
    "DescribeInstanceTypes, all": 10,
    "CreateFleet of 1": 15,
    "CreateFleet of 100": 15,
    "TerminateInstances of 100": 25,
}
STORE_ALLOWANCE = 1.5


def measure(server, repeats):
    work = Workload(server)
    # Three overrides: what is measured does not depend on them, and stock moto would take minutes over 180.
    work.fill_to(EXISTING, overrides=3)
    listing = encode("DescribeInstances", Filters=LIST_FILTERS, MaxResults=1000)
    by_id = encode("DescribeInstances", InstanceIds=work.ids[::10], Filters=LIST_FILTERS[-1:])
    types = encode("DescribeInstanceTypes")
    return {
        "Karpenter's list of 1,000": median_seconds(lambda _: work.read(listing, EXISTING), repeats),
        "DescribeInstances of 100 ids": median_seconds(lambda _: work.read(by_id, 100), 3 * repeats),
        "DescribeInstanceTypes, all": median_seconds(lambda _: work.read(types, 1000), max(3, repeats)),
        "CreateFleet of 1": median_seconds(lambda _: work.launch(1), 9 * repeats),
        "CreateFleet of 100": median_seconds(lambda _: work.launch(100), max(3, repeats)),
        "TerminateInstances of 100": median_seconds(
            server.send, max(3, repeats), lambda: work.take_newest(100)
        ),
    }


def run(report):
    with stock_moto() as server:
        stock = measure(server, repeats=1)
    with tempfile.TemporaryDirectory() as directory:
        for suffix, flags, allowance in (
            ("", (), 1),
            (", with --state", ("--state", f"{directory}/state.db"), STORE_ALLOWANCE),
        ):
            with moto_kwok(*flags) as server:
                ours = measure(server, repeats=7)
            for name, target in TARGETS.items():
                detail = f"{ms(ours[name])} against {ms(stock[name])}"
                report.at_least(
                    name + suffix, stock[name] / ours[name], round(target / allowance, 1), "x", detail
                )
