import argparse
import importlib
import sys

from benchmarks.report import Report

PARTS = ["versus_stock", "scale", "growth", "stalls", "memory", "node_rate", "one_test", "sandboxes"]

parser = argparse.ArgumentParser(
    prog="python -m benchmarks", description="Exits with 1 if a target is missed."
)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
parts = parser.parse_args().parts or PARTS
if unknown := set(parts) - set(PARTS):
    parser.error(f"unknown part {unknown.pop()!r}")
report = Report()
for part in parts:
    importlib.import_module(f"benchmarks.{part}").run(report)
sys.exit(bool(report.missed))
