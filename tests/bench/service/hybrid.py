"""The rent of a generated hybrid instance on the live cluster, against the simulator's.

The sandbox's autoscaler adds and removes the rented nodes, and the rent is what its cloud billed.
The simulator's varies by a tenth with the seed of the search, so its mean over several is used.
"""

import json
import statistics

import replay
from figure import Figure

from harness import run

INSTANCE = "generate --kind hybrid --nodes 7 --spot 0 --jobs 90 --load 60 --tariff flat"
MOST_DIFFERENCE = 10  # percent
SEARCH_SEEDS = range(1, 9)
TERMS = ("rent", "energy", "lateness", "restarts")


def add_arguments(parser):
    parser.add_argument("--speedup", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)


def figures(args):
    instance = json.loads(run(["andreas", *INSTANCE.split(), f"--seed={args.seed}"]).stdout)
    for spec in instance["nodes"]:
        spec["name"] = spec["name"].lower()
    expected_s = replay.simulate(instance)["end_s"] / args.speedup
    yield Figure(f"{instance['name']}, sped up {args.speedup} times", len(instance["jobs"]), "jobs")
    yield Figure("it should take about", expected_s / 60, "min")
    played = replay.play(instance, args.speedup, expected_s)
    runs = [replay.simulate(instance, played.start_s, played.stop_s, n) for n in SEARCH_SEEDS]
    simulated = {key: statistics.fmean(each[key] for each in runs) for key in TERMS}
    yield Figure("mean start delay, on the instance's clock", played.start_s, "s")
    live = replay.cost(instance, played.stretches) | {
        "rent": played.rent,
        "restarts": played.restarts,
    }
    for side, result in (("live", live), ("simulated", simulated)):
        for key in TERMS:
            yield Figure(f"{side}: {key}", result[key])
    for word, pick in (("least", min), ("most", max)):
        yield Figure(f"simulated: {word} rent", pick(each["rent"] for each in runs))
    excess = 100 * (played.rent / simulated["rent"] - 1)
    yield Figure("live rent over simulated rent", excess, "%", -MOST_DIFFERENCE, MOST_DIFFERENCE)
