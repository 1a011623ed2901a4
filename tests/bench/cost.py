#!/usr/bin/env python3
"""Print the cost of each policy on a folder of benchmark instances, and whether each target is met.

The folder holds check-schedule, which judges every schedule, yardsticks.csv, and the sets paper/
(with authors.csv), rough/ and trace/. Exit status 1 if a target is missed.
"""

import argparse
import csv
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SETS = ("paper", "rough", "trace")
BASELINES = ("fifo", "edf", "priority", "greedy")


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_totals(path):
    with open(path, newline="") as file:
        return {
            row.pop("instance"): {key: float(value) for key, value in row.items()}
            for row in csv.DictReader(file)
        }


class Bench:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.verdicts = []
        self.slowest_s = 0.0

    def run(self, instance, policy):
        """The judge's verdict, with the CPU time and the number of plans added."""
        with tempfile.NamedTemporaryFile(suffix=".csv") as schedule:
            before_s = children_cpu_s()
            own = json.loads(
                subprocess.check_output(
                    [
                        self.program,
                        "simulate",
                        instance,
                        "--policy",
                        policy,
                        "--json",
                        "--schedule",
                        schedule.name,
                    ]
                )
            )
            cpu_s = children_cpu_s() - before_s
            judge = subprocess.run(
                [sys.executable, self.folder / "check-schedule", instance, schedule.name],
                stdout=subprocess.PIPE,
                check=False,
            )
        verdict = json.loads(judge.stdout)
        if not verdict["feasible"]:
            sys.exit(f"{instance.stem}, {policy}: infeasible: {verdict['errors']}")
        if abs(own["total"] / verdict["total"] - 1) > 1e-6:
            sys.exit(
                f"{instance.stem}, {policy}: we say {own['total']}, the judge {verdict['total']}"
            )
        if policy == "horizon":
            self.slowest_s = max(self.slowest_s, cpu_s)
        return verdict | {"cpu_s": cpu_s, "plans": own["plans"]}

    def target(self, name, value, limit, unit="%"):
        self.verdicts.append((name, f"{value:+.2f}{unit}", f"{limit:+g}{unit}", value <= limit))

    def instances(self, name):
        return sorted((self.folder / name).glob("*.json"))

    def paper(self):
        authors = read_totals(self.folder / "paper" / "authors.csv")
        baseline_gaps, rg_gaps, to_best, to_bound, rg_ms = [], [], [], [], 0.0
        header(
            "Instance",
            "Bound",
            "horizon",
            "Authors' best",
            "vs best",
            "vs bound",
            "Worst baseline gap",
            "rg gap",
            "CPU s",
        )
        for instance in self.instances("paper"):
            theirs = authors[instance.stem]
            gaps = [
                abs(percent(self.run(instance, policy)["total"], theirs[policy]))
                for policy in BASELINES
            ]
            rg, ours = self.run(instance, "rg"), self.run(instance, "horizon")
            rg_ms = max(rg_ms, 1000 * rg["cpu_s"] / rg["plans"])
            baseline_gaps += gaps
            rg_gaps.append(percent(rg["total"], theirs["rg"]))
            to_best.append(percent(ours["total"], theirs["best"]))
            to_bound.append(percent(ours["total"], theirs["lower_bound"]))
            row(
                instance.stem,
                theirs["lower_bound"],
                ours["total"],
                theirs["best"],
                f"{to_best[-1]:+.1f}%",
                f"{to_bound[-1]:+.1f}%",
                f"{max(gaps):.2f}%",
                f"{rg_gaps[-1]:+.2f}%",
                f"{ours['cpu_s']:.1f}",
            )
        self.target("paper: baselines against the authors', worst", max(baseline_gaps), 1)
        self.target(
            "paper: rg against the authors', median", statistics.median(map(abs, rg_gaps)), 2
        )
        self.target("paper: horizon against the authors' best, worst", max(to_best), -19)
        self.target("paper: horizon against the bound, mean", statistics.mean(to_bound), 2.5)
        self.target("paper: rg, CPU time a call, slowest instance", rg_ms, 3, " ms")

    def against(self, name, rivals, limit):
        yardsticks = read_totals(self.folder / "yardsticks.csv")
        ratios = []
        header(
            "Instance",
            "Bound",
            "horizon",
            "greedy",
            "Yardstick",
            "vs yardstick",
            "Late jobs",
            "Restarts",
            "CPU s",
        )
        for instance in self.instances(name):
            theirs, ours = yardsticks[instance.stem], self.run(instance, "horizon")
            rival = min(theirs[policy] for policy in rivals)
            ratios.append(ours["total"] / rival)
            row(
                instance.stem,
                theirs["lower_bound"],
                ours["total"],
                theirs["greedy"],
                rival,
                f"{percent(ours['total'], rival):+.1f}%",
                ours["late_jobs"],
                ours["restarts"],
                f"{ours['cpu_s']:.1f}",
            )
        mean = statistics.geometric_mean(ratios)
        self.target(
            f"{name}: horizon against the yardstick, geometric mean", percent(mean, 1), limit
        )
        self.target(f"{name}: horizon against the yardstick, worst", percent(max(ratios), 1), 3)

    def rough(self):
        self.against("rough", ["probe"], -5)

    def trace(self):
        self.against("trace", ["edf", "greedy", "probe"], -10)


def percent(value, base):
    return 100 * (value / base - 1)


def row(*cells):
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def header(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=SETS, action="append", dest="sets")
    args = parser.parse_args()
    if not (args.folder / "check-schedule").is_file():
        sys.exit(
            f"{args.folder} has no check-schedule; name the benchmark folder with BENCH=FOLDER"
        )
    bench = Bench(args.program.resolve(), args.folder)
    for name in args.sets or SETS:
        getattr(bench, name)()
    bench.target("horizon, CPU time of the slowest instance", bench.slowest_s, 30, " s")
    header("Target", "Measured", "At most", "Met")
    for *cells, met in bench.verdicts:
        row(*cells, "yes" if met else "NO")
    return 0 if all(met for *_, met in bench.verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
