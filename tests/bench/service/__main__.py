"""Benchmarks of the service and its planner. docs/performance.md has the methods and figures."""

import argparse
import importlib
import os
import signal
import sys
from pathlib import Path

from figure import report

ROOT = Path(__file__).resolve().parents[3]
sys.path += [str(ROOT), str(ROOT / "tests/e2e")]

BENCHMARKS = (
    "verbs",
    "binding",
    "scale",
    "arrival",
    "burst",
    "latency",
    "churn",
    "replay",
    "hybrid",
    "growth",
    "page",
    "plan",
    "kueue",
)


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/service", description=__doc__)
    choices = parser.add_subparsers(required=True, metavar="BENCHMARK")
    for name in BENCHMARKS:
        module = importlib.import_module(name)
        summary = module.__doc__.split("\n\n")[0]
        choice = choices.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(choice)
        choice.set_defaults(name=name, figures=module.figures)
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    cores = len(os.sched_getaffinity(0))
    print(f"{args.name} ({cores} cores, load {os.getloadavg()[0]:.1f} before)", flush=True)
    return report(args.figures(args))


sys.exit(main())
