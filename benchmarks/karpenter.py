"""Time the real Karpenter controller as it brings Nodes up and takes them down again.

    tests/e2e/isolated python -m benchmarks.karpenter --nodes 1000

It needs the same programs and variables as the end-to-end tests: see docs/karpenter.md.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable

import pytest
from rich.console import Console
from rich.table import Column, Table

from tests.e2e.karpenter import INSTANCE_TYPE, Karpenter, find_karpenter
from tests.e2e.programs import require_isolation
from tests.e2e.stack import Stack

POOL = "benchmark"
PAUSE = 2  # between polls, which the API server pays for

# Any of these types holds one such pod and not two, so the scheduler needs no anti-affinity.
REQUIREMENTS = {INSTANCE_TYPE: [f"{family}.large" for family in ("c5", "c6i", "m5", "m6i", "r5", "r6i")]}
REQUESTS = {"cpu": "1"}

Usage = dict[str, float]


def scale_up(karpenter: Karpenter, nodes: int, wave: int, patience: float) -> None:
    """In waves: Karpenter terminates an instance that it has had no CPU to record within 30 s."""
    stack, kube = karpenter.stack, karpenter.kube

    def all_running() -> bool:
        deployment = kube.get("Deployment", POOL)
        return bool(deployment["status"].get("readyReplicas") == deployment["spec"]["replicas"])

    karpenter.deploy(POOL, 0, REQUESTS)
    for replicas in (*range(wave, nodes, wave), nodes):
        kube.scale(POOL, replicas)
        stack.wait(all_running, f"{replicas} pods to run", patience, PAUSE)
        print(f"{replicas} pods run", file=sys.stderr)
    karpenter.settled_nodes(POOL, nodes, seconds=patience)


def scale_down(karpenter: Karpenter, patience: float) -> None:
    stack, kube = karpenter.stack, karpenter.kube
    kube.scale(POOL, 0)
    kube.patch("NodePool", POOL, {"spec": {"disruption": {"consolidateAfter": "0s"}}})
    stack.wait(lambda: not (kube.any("NodeClaim") or kube.any("Node")), "the Nodes to go", patience, PAUSE)


def measure(stack: Stack, phase: Callable[[], None]) -> Usage:
    before, start = stack.cpu_seconds(), time.monotonic()
    phase()
    elapsed, after = time.monotonic() - start, stack.cpu_seconds()
    return {"elapsed": elapsed, **{f"CPU of {name}": after[name] - before[name] for name in after}}


def run(directory: str, nodes: int, wave: int) -> None:
    patience = 300 + 2 * nodes
    with Stack(directory) as stack:
        karpenter = Karpenter(stack)
        karpenter.add_class("default")
        karpenter.add_pool(POOL, REQUIREMENTS)
        up = measure(stack, lambda: scale_up(karpenter, nodes, wave, patience))
        down = measure(stack, lambda: scale_down(karpenter, patience))
        launched, left = len(stack.aws.instances()), len(stack.aws.live_ids())
        errors = Counter(entry["message"] for entry in karpenter.log() if entry["level"] == "ERROR")

    table = Table("Seconds", *(Column(name, justify="right") for name in ("Up", "Down", "Both")))
    for name in up:
        table.add_row(name, *(f"{value:.1f}" for value in (up[name], down[name], up[name] + down[name])))
    Console().print(table)
    print(f"{nodes} pods in waves of {wave}, on {os.cpu_count()} cores")
    print(f"{launched} instances launched, {left} left")
    print(f"Errors that Karpenter logged: {dict(errors) or 'none'}")
    if left:
        sys.exit(f"instances outlived their Nodes; logs are in {directory}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--wave", type=int, default=100, help="pods to add at a time (default: 100)")
    parser.add_argument("--keep-logs", action="store_true", help="as after a failure")
    arguments = parser.parse_args()
    if min(arguments.nodes, arguments.wave) < 1:
        parser.error("--nodes and --wave must be at least 1")
    try:
        find_karpenter()
        require_isolation()
        directory = tempfile.mkdtemp(prefix="moto-kwok-karpenter-")
        run(directory, arguments.nodes, arguments.wave)
    except (pytest.skip.Exception, pytest.fail.Exception) as reason:
        sys.exit(str(reason))
    if arguments.keep_logs:
        print(f"Logs are in {directory}")
    else:
        shutil.rmtree(directory)


if __name__ == "__main__":
    main()
