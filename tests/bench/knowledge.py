#!/usr/bin/env python3
"""Print what the planner gains by knowing the topology, the nodes' variability and their faults.

Each row replays the same generated workloads twice, once with `--blind`. The folder holds
gpu-node-faults/events.csv (InfiniteHBD-Trace) and pal-variability/runs.csv (blox-pal).
"""

import argparse
import csv
import json
import random
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

DAY_S = 86400
TRACE_SERVERS = 400
TRACE_DAYS = 348
GPUS_PER_NODE = 4  # on Longhorn


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def read_outages(folder):
    """{server: [(start_s, end_s)]}, with overlapping faults made one."""
    outages, open_faults, since_s = defaultdict(list), defaultdict(int), {}
    for row in read_rows(folder / "gpu-node-faults" / "events.csv"):
        server, time_s = int(row["node"]), float(row["time_days"]) * DAY_S
        open_faults[server] += 1 if row["event"] == "fault_start" else -1
        since_s.setdefault(server, time_s)
        if open_faults[server] == 0:
            outages[server].append((since_s.pop(server), time_s))
    return outages


def read_factors(folder, workload):
    """(speed, power) of nodes made of neighbouring GPUs; the slowest sets a node's speed."""
    runs = defaultdict(list)
    for row in read_rows(folder / "pal-variability" / "runs.csv"):
        if (row["cluster"], row["workload"]) == ("longhorn", workload) and row["power_w"]:
            runs[int(row["gpu_index"])].append((float(row["perf"]), float(row["power_w"])))
    gpus = [
        [statistics.median(column) for column in zip(*runs[gpu], strict=True)]
        for gpu in sorted(runs)
    ]
    groups = (gpus[i : i + GPUS_PER_NODE] for i in range(0, len(gpus), GPUS_PER_NODE))
    nodes = [(max(t for t, _ in group), statistics.mean(w for _, w in group)) for group in groups]
    time, watts = (statistics.median(column) for column in zip(*nodes, strict=True))
    return [(time / t, w / watts) for t, w in nodes]


def add_variability(instance, factors, rng):
    for node in instance["nodes"]:
        node["speed"], node["power_factor"] = rng.choice(factors)


def add_faults(instance, outages, rng, worst_only):
    """Each node replays one server, from a random day of the trace on."""
    servers = sorted(range(TRACE_SERVERS), key=lambda server: -len(outages[server]))
    count = len(instance["nodes"])
    servers = rng.sample(servers[: count if worst_only else TRACE_SERVERS], count)
    length_s = max(job["deadline_s"] for job in instance["jobs"])
    from_s = rng.uniform(0, TRACE_DAYS * DAY_S - length_s)
    instance["faults"] = [
        {"node": node["name"], "start_s": start_s - from_s, "end_s": end_s - from_s}
        for node, server in zip(instance["nodes"], servers, strict=True)
        for start_s, end_s in outages[server]
        if start_s < from_s + length_s
    ]


class Bench:
    def __init__(self, program, seeds):
        self.program, self.seeds = program, seeds

    def call(self, *arguments, instance=None):
        text = json.dumps(instance) if instance else None
        return json.loads(
            subprocess.check_output([self.program, *arguments], input=text, text=True)
        )

    def compare(self, name, blindness, flags, change=None):
        pairs = []
        for seed in range(1, self.seeds + 1):
            instance = self.call("generate", "--seed", str(seed), *flags.split())
            if change:
                change(instance, random.Random(seed))
            pairs.append(
                [
                    self.call("simulate", "-", "--json", *extra, instance=instance)
                    for extra in ([], ["--blind", blindness])
                ]
            )
        aware, blind = (sum(run["total"] for run in runs) for runs in zip(*pairs, strict=True))
        hit = (str(sum(run["faulted_runs"] for run in runs)) for runs in zip(*pairs, strict=True))
        print(
            f"| {name} | {aware:.1f} | {blind:.1f} | {100 * (aware / blind - 1):+.1f}% "
            f"| {' / '.join(hit)} |",
            flush=True,
        )


def read_nodes(folder):
    try:
        outages = read_outages(folder)
        return outages, {name: read_factors(folder, name) for name in ("sgemm", "resnet")}
    except OSError as error:
        sys.exit(f"{error}; name the data folder with DATA=FOLDER")


def compare_nodes(bench, outages, spreads):
    for name, factors in spreads.items():
        bench.compare(
            f"Variability of {name}",
            "variability",
            "--kind gangs --jobs 200",
            lambda instance, rng, factors=factors: add_variability(instance, factors, rng),
        )
    for name, worst in (("random servers", False), ("the worst servers", True)):
        bench.compare(
            f"Faults of {name}",
            "faults",
            "--kind gangs --jobs 1500 --load 0.15",
            lambda instance, rng, worst=worst: add_faults(instance, outages, rng, worst),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--topology", action="store_true", help="print only those rows")
    args = parser.parse_args()
    nodes = None if args.topology else read_nodes(args.folder)
    bench = Bench(args.program.resolve(), args.seeds)
    print("| Knowledge | Cost with | Cost without | Change | Runs hit by faults |")
    print("|---|---|---|---|---|")
    for load in ("0.3", "0.6"):
        bench.compare(
            f"Topology, load {load}", "topology", f"--kind gangs --jobs 200 --load {load}"
        )
    if nodes:
        compare_nodes(bench, *nodes)


if __name__ == "__main__":
    main()
