"""Jacobi on 1 to 8 A100s. Every GPU count above one is predicted from the others."""

import itertools
import statistics

from scoring import Figure, coverage, grouped, mean_error, read_rows, step_outcomes

# The files do not give the iteration count. This only brings a step to a plausible length.
STEPS = 10000
OVERLAPS = {"Baseline Copy": "false", "Baseline Overlap": "true"}


def outcomes_for(known, asked):
    flags = ["--pattern", "stencil", "--cells", known[0]["global_domain"], "--split-axes", "1"]
    flags += ["--halo-bytes-per-cell", "4", "--overlap", OVERLAPS.get(known[0]["variant"], "true")]
    return step_outcomes([sample(row) for row in known], [sample(row) for row in asked], *flags)


def sample(row):
    return {
        "gpu": "A100",
        "nodes": 1,
        "gpus": row["gpus"],
        "cells": row["global_domain"],
        "step_seconds": float(row["total_time_s"]) / STEPS,
    }


def held_out(rows):
    return [outcomes_for([r for r in rows if r is not asked], [asked])[0] for asked in rows[1:]]


def choice(outcomes):
    """The index of the one predicted to be fastest, and the time that choosing it loses."""
    chosen = min(range(len(outcomes)), key=lambda i: outcomes[i].predicted)
    return chosen, outcomes[chosen].measured / min(o.measured for o in outcomes) - 1


def sparse_figures(curves):
    """As a user would: one fit, to one GPU and any three other counts, chooses among all."""
    unseen, losses = [], []
    for rows in curves:
        for others in itertools.combinations(rows[1:], 3):
            known = [rows[0], *others]
            outcomes = outcomes_for(known, rows)
            unseen += [o for o, row in zip(outcomes, rows, strict=True) if row not in known]
            losses.append(choice(outcomes)[1])
    yield Figure("strong scaling, four GPU counts held out: mean error", mean_error(unseen))
    yield Figure("  within the stated uncertainty", coverage(unseen))
    yield Figure("  time lost by its choice of GPU count, mean", statistics.fmean(losses))
    yield Figure("  the same, worst", max(losses))
    yield Figure("  choices within 10% of the best", statistics.fmean(x <= 0.1 for x in losses))


def figures(folder):
    strong, weak, curves = [], [], []
    for (series, variant), rows in grouped(
        read_rows(folder / "jacobi.csv"), "series", "variant"
    ).items():
        outcomes = held_out(rows)
        if "Strong" not in series:
            weak += outcomes
            continue
        strong += outcomes
        curves.append(rows)
        chosen, lost = choice(outcomes)
        name = f"{variant}: time lost by choosing {rows[chosen + 1]['gpus']} GPUs"
        yield Figure(name, lost, at_most=0.1)
    for name, outcomes in (("strong", strong), ("weak", weak)):
        yield Figure(f"{name} scaling, one GPU count held out: mean error", mean_error(outcomes))
        yield Figure("  within the stated uncertainty", coverage(outcomes))
    yield from sparse_figures(curves)
