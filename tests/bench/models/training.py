"""Data-parallel step times: six models on up to 64 T4s."""

import random
import statistics

from scoring import Figure, coverage, grouped, mean_error, p90_error, read_rows, step_outcomes

FOLDS = 3
SHUFFLES = 5
FIVE_PLACEMENTS = {"1", "2", "4", "11", "44"}


def sample(row):
    return {
        "gpu": "T4",
        "nodes": int(row["nodes"]),
        "gpus": int(row["gpus"]),
        "local_batch": int(row["local_bsz"]),
        "step_seconds": float(row["step_time_s"]),
        "placement": row["placement"],
    }


def split(samples, is_known):
    return step_outcomes(
        [s for s in samples if is_known(s)], [s for s in samples if not is_known(s)]
    )


def groups_held_out(samples):
    """One-GPU rows are always known. Permutations of a placement stay together."""
    outcomes = []
    for seed in range(SHUFFLES):
        groups = sorted({(s["nodes"], s["gpus"]) for s in samples} - {(1, 1)})
        random.Random(seed).shuffle(groups)
        for fold in range(FOLDS):
            held = groups[fold::FOLDS]
            outcomes += split(samples, lambda s, held=held: (s["nodes"], s["gpus"]) not in held)
    return outcomes


def five_placements(samples):
    batches = sorted({s["local_batch"] for s in samples if s["placement"] == "1"})
    three = {batches[0], batches[len(batches) // 2], batches[-1]}
    return split(samples, lambda s: s["placement"] in FIVE_PLACEMENTS and s["local_batch"] in three)


def figures(folder):
    groups, larger, sparse = [], [], []
    for rows in grouped(read_rows(folder / "step_times.csv"), "app").values():
        samples = [sample(row) for row in rows]
        small = [s for s in samples if s["nodes"] <= 4]
        groups += groups_held_out(small)
        larger += split(samples, lambda s: s["nodes"] <= 4)
        sparse += five_placements(small)
    yield Figure("(nodes, GPUs) groups held out: mean error", mean_error(groups), at_most=0.09)
    yield Figure("  90th percentile", p90_error(groups), at_most=0.21)
    yield Figure("  within the stated uncertainty", coverage(groups))
    yield Figure("fitted to 4 nodes, tested to 16: mean error", mean_error(larger), at_most=0.12)
    yield Figure("  within the stated uncertainty", coverage(larger))
    yield Figure("five placements at three batch sizes: mean error", mean_error(sparse))
    yield Figure("  mean stated uncertainty", statistics.fmean(o.uncertainty for o in sparse))
    yield Figure("  within the stated uncertainty", coverage(sparse), at_least=0.9)
