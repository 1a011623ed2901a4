"""Fabrics fitted to nccl-tests output, with one node count held out at a time."""

import csv
import io

from scoring import (
    Figure,
    Outcome,
    as_csv,
    coverage,
    grouped,
    mean_error,
    profile_command,
    read_rows,
)

PROGRAMS = {"all-reduce": "all_reduce_perf", "all-to-all": "alltoall_perf"}


def timing(operation, nodes, gpus, row):
    return {
        "operation": operation,
        "nodes": nodes,
        "gpus": gpus,
        "bytes": row["bytes"],
        "micros": float(row["time_us"]),
    }


def as_nccl_output(timings):
    lines = []
    for (operation, nodes, gpus), run in grouped(timings, "operation", "nodes", "gpus").items():
        lines.append(f"# Collective test starting: {PROGRAMS[operation]}")
        lines += [f"#  Rank {r} Pid 1 on n{r * nodes // gpus} device 0" for r in range(gpus)]
        lines.append("#  size count type redop root time algbw busbw #wrong")
        lines += [f"{t['bytes']} 0 float sum -1 {t['micros']} 0 0 0" for t in run]
    return "\n".join(lines)


def outcomes_for(known, asked):
    query = as_csv(asked, without=("micros",))
    text = profile_command(
        "fabric", "--predict", "FILE", "-", stdin=as_nccl_output(known), file=query
    )
    return [
        Outcome(t["micros"] * 1e-6, float(answer["seconds"]), float(answer["uncertainty"]))
        for t, answer in zip(asked, csv.DictReader(io.StringIO(text)), strict=True)
    ]


def held_out(timings, *columns):
    """Each value of the columns in turn, among the runs on several nodes."""
    outcomes = []
    for asked in grouped([t for t in timings if t["nodes"] > 1], *columns).values():
        outcomes += outcomes_for([t for t in timings if t not in asked], asked)
    return outcomes


def all_reduce_figures(folder):
    runs = grouped(read_rows(folder / "collectives.csv"), "op", "library", "gpu")
    for gpu in ("V100", "A100"):
        rows = runs["allreduce", "nccl", gpu]
        timings = [timing("all-reduce", int(r["nodes"]), int(r["ranks"]), r) for r in rows]
        outcomes = held_out(timings, "nodes")
        name = f"{gpu} all-reduce, one node count held out: mean error"
        yield Figure(name, mean_error(outcomes), at_most=0.2)
        yield Figure("  within the stated uncertainty", coverage(outcomes))


def h100_timings(folder, op, operation):
    return [
        timing(operation, int(r["nodes"]), int(r["nodes"]) * int(r["gpus_per_node"]), r)
        for r in read_rows(folder / "collectives.csv")
        if r["op"] == op
    ]


def h100_figures(folder):
    timings = h100_timings(folder, "alltoall", "all-to-all")
    for nodes in (2, 10):
        asked = [t for t in timings if t["nodes"] == nodes]
        outcomes = outcomes_for([t for t in timings if t["nodes"] != nodes], asked)
        yield Figure(f"all-to-all, {nodes} nodes held out: mean error", mean_error(outcomes))
        yield Figure("  within the stated uncertainty", coverage(outcomes))
        lost = regret(asked, outcomes)
        yield Figure("  time lost by its choice of GPU count, worst size", lost, at_most=0.1)
    outcomes = held_out(h100_timings(folder, "all_reduce", "all-reduce"), "nodes", "gpus")
    yield Figure("all-reduce, one (nodes, GPUs) layout held out: mean error", mean_error(outcomes))


def regret(timings, outcomes):
    """For a fixed total of bytes, shared among however many GPUs are used."""
    rows = [
        {"total": int(t["bytes"]) * t["gpus"], "gpus": t["gpus"], "outcome": outcome}
        for t, outcome in zip(timings, outcomes, strict=True)
    ]
    worst = 0
    for same_total in grouped(rows, "total").values():
        choices = [
            (runs[0]["outcome"].predicted, sum(r["outcome"].measured for r in runs) / len(runs))
            for runs in grouped(same_total, "gpus").values()
        ]
        worst = max(worst, min(choices)[1] / min(measured for _, measured in choices) - 1)
    return worst
