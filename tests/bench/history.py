#!/usr/bin/env python3
"""Times `andreas import` and `simulate` on generated histories. Fails if a target is missed."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

GENERATOR = Path(__file__).with_name("site_history.py")
FOLDER = Path("build/bench")


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_mib: float


def measure(command, output):
    began_s = time.monotonic()
    with output.open("w") as out:
        child = subprocess.Popen(command, stdout=out)
        _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"failed: {shlex.join(map(str, command))}")
    return Usage(time.monotonic() - began_s, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def generate(name, flags):
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"{name}.sacct"
    measure([sys.executable, GENERATOR, *flags.split()], path)
    return path


def judge(what, figure, target, unit):
    met = figure <= target
    print(f"{what}: {figure:.1f} {unit} (target {target}){'' if met else ' MISSED'}", flush=True)
    return met


def rows(args):
    """A million rows, which hold as many jobs as an instance may."""
    path = generate("rows", "--jobs 200000 --days 120 --steps 4")
    command = [args.andreas, "import", "sacct", path, "--nodes", "A100=100x8"]
    used = measure(command + shlex.split(args.import_flags), path.with_suffix(".json"))
    print(f"{path.stat().st_size / 2**20:.0f} MiB read in {used.cpu_s:.1f} CPU s")
    return [
        judge("import of 1,000,000 rows, time", used.wall_s, 10, "s"),
        judge("import of 1,000,000 rows, peak memory", used.peak_mib, 500, "MiB"),
    ]


def month(args):
    """A month of a site with 100 nodes and 50,000 jobs."""
    path = generate("month", "--nodes 100 --days 30 --jobs 50000 --steps 2")
    instance, result = path.with_suffix(".json"), path.with_suffix(".result")
    command = [args.andreas, "import", "sacct", path, "--nodes", "A100=100x8"]
    imported = measure(command + shlex.split(args.import_flags), instance)
    report = path.with_suffix(".html")
    simulated = measure([args.andreas, "simulate", instance, "--json", "--report", report], result)
    plans = json.loads(result.read_text())["plans"]
    print(f"import {imported.cpu_s:.1f} CPU s; simulate {simulated.cpu_s:.1f} CPU s, {plans} plans")
    return [
        judge("a month of 100 nodes, CPU time", imported.cpu_s + simulated.cpu_s, 300, "s"),
        judge(
            "a month of 100 nodes, peak memory",
            max(imported.peak_mib, simulated.peak_mib),
            1024,
            "MiB",
        ),
    ]


def main():
    benchmarks = {"rows": rows, "month": month}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("andreas")
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--import-flags", default="", help='like --import-flags="--deadline 3x"')
    args = parser.parse_args()
    return not all(benchmarks[args.benchmark](args))


if __name__ == "__main__":
    sys.exit(main())
