"""What a store costs: `python -m tests.state.measure`. It needs etcd and kube-apiserver, as the tests do."""

import contextlib
import json
import os
import statistics
import sys
import tempfile
import time

from benchmarks.wire import encode, moto_kwok
from benchmarks.workload import Workload
from moto_kwok.cluster.protocol import config_maps, list_all
from moto_kwok.cluster.real import RealCluster
from tests.support.control_plane import ControlPlane

INSTANCES = 10_000
# No instance is tagged for this cluster, so the Node sync takes no share of the processor.
NO_NODES = ("--cluster-name", "none")


def calls(stores):
    """Each call goes to every server in turn, so that all meet the same load on the machine."""
    with contextlib.ExitStack() as stack:
        loads = [Workload(stack.enter_context(moto_kwok(*NO_NODES, *flags))) for flags in stores.values()]
        for load in loads:
            load.fill_to(1000, per_fleet=10, overrides=3)
        for name, repeats, prepare in (
            ("CreateFleet of 1, 180 overrides", 200, lambda load, _: lambda: load.launch(1)),
            ("CreateFleet of 100, 180 overrides", 31, lambda load, _: lambda: load.launch(100)),
            ("TerminateInstances of 100", 31, lambda load, _: _sending(load, load.take_newest(100))),
            ("CreateTags of 1", 200, _tagging),
        ):
            rows = [[_timed(prepare(load, number)) for load in loads] for number in range(repeats)]
            medians = [statistics.median(column) for column in zip(*rows, strict=True)]
            cells = (
                f"{store} {1000 * median:.1f} ms ({median / medians[0]:.2f}x)"
                for store, median in zip(stores, medians, strict=True)
            )
            print(f"{name}: {', '.join(cells)}", flush=True)


def restore(store, flags, size):
    started = time.perf_counter()
    with moto_kwok(*NO_NODES, *flags) as server:
        server.call("DescribeVpcs")
        empty = time.perf_counter() - started
        Workload(server).fill_to(INSTANCES, overrides=180)
        server.process.terminate()
        server.process.wait()
    started = time.perf_counter()
    with moto_kwok(*NO_NODES, *flags) as server:
        server.call("DescribeVpcs")
        full, cpu = time.perf_counter() - started, server.cpu_seconds()
        assert server.call("DescribeInstances").count("<instanceType>") == INSTANCES
    print(
        f"{store}: first answer {full:.1f} s after start ({cpu:.1f} s of CPU) with {INSTANCES} instances, "
        f"{empty:.1f} s with none; {size()}",
        flush=True,
    )


def _tagging(load, number):
    return _sending(
        load, encode("CreateTags", Resources=[load.ids[number]], Tags=[{"Key": "a", "Value": "b"}])
    )


def _sending(load, body):
    return lambda: load.server.send(body)


def _timed(run):
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def main(parts):
    with tempfile.TemporaryDirectory() as directory, ControlPlane(directory) as plane:

        def file(name):
            return ("--state", f"{directory}/{name}.db")

        def backup(name):
            return ("--kubeconfig", plane.kubeconfig, "--backup-namespace", name)

        def backup_size():
            with contextlib.closing(RealCluster.connect(plane.kubeconfig, False)) as cluster:
                sizes = [len(json.dumps(item)) for item in list_all(cluster, config_maps("restore"))]
            return (
                f"{len(sizes)} ConfigMaps, {sum(sizes) / 1e6:.1f} MB as JSON, largest {max(sizes) // 1000} kB"
            )

        if "calls" in parts:
            calls({"no store": (), "file": file("calls"), "ConfigMaps": backup("calls")})
        if "file" in parts:
            restore("file", file("restore"), lambda: f"{os.path.getsize(file('restore')[1]) / 1e6:.0f} MB")
        if "configmaps" in parts:
            restore("ConfigMaps", backup("restore"), backup_size)


if __name__ == "__main__":
    main(sys.argv[1:] or ["calls", "file", "configmaps"])
