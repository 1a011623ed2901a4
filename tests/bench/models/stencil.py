"""Jacobi on 1 to 8 A100s. Every GPU count above one is predicted from the others."""

from scoring import Figure, coverage, grouped, mean_error, read_rows, step_outcomes

# The files do not give the iteration count. This only brings a step to a plausible length.
STEPS = 10000
OVERLAPS = {"Baseline Copy": "false", "Baseline Overlap": "true"}


def held_out(rows, overlap):
    samples = [
        {
            "gpu": "A100",
            "nodes": 1,
            "gpus": row["gpus"],
            "cells": row["global_domain"],
            "step_seconds": float(row["total_time_s"]) / STEPS,
        }
        for row in rows
    ]
    flags = ["--pattern", "stencil", "--cells", samples[0]["cells"], "--overlap", overlap]
    flags += ["--split-axes", "1", "--halo-bytes-per-cell", "4"]
    return [
        step_outcomes([s for s in samples if s is not asked], [asked], *flags)[0]
        for asked in samples[1:]
    ]


def figures(folder):
    strong, weak = [], []
    for (series, variant), rows in grouped(
        read_rows(folder / "jacobi.csv"), "series", "variant"
    ).items():
        outcomes = held_out(rows, OVERLAPS.get(variant, "true"))
        if "Strong" not in series:
            weak += outcomes
            continue
        strong += outcomes
        chosen = min(range(len(outcomes)), key=lambda i, o=outcomes: o[i].predicted)
        lost = outcomes[chosen].measured / min(o.measured for o in outcomes) - 1
        name = f"{variant}: time lost by choosing {rows[chosen + 1]['gpus']} GPUs"
        yield Figure(name, lost, at_most=0.1)
    for name, outcomes in (("strong", strong), ("weak", weak)):
        yield Figure(f"{name} scaling, one GPU count held out: mean error", mean_error(outcomes))
        yield Figure("  within the stated uncertainty", coverage(outcomes))
