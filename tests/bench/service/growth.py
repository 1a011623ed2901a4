"""How the planner's CPU time grows with teams, GPU types, prices and the length of a replay.

Each time is the least of its turns, since a busy machine only ever adds to it.
"""

import json
import resource

import against
import plan
from figure import Figure

from deploy.sandbox.process import ROOT, run

SIZE = "5000,10000"
# What is varied, the kind of plan_speed that has it, the kind that it is compared with, the limit.
VARIANTS = (
    ("200 teams over one", "teams", "one-team", 1.5),
    ("120 GPU types over 3", "types", "mixed", 3),
    ("a year of 5-minute prices over hourly ones", "prices", "mixed", 3),
)
FEW_NODES, MANY_NODES = 12, 120
MOST_GROWTH, MOST_EXCESS = 15, 1.01


def add_arguments(parser):
    against.add_arguments(parser, turns=5)


def plans(turns):
    kinds = dict.fromkeys(kind for variant in VARIANTS for kind in variant[1:3])
    runs = [{k: plan.measure(ROOT / plan.PROGRAM, SIZE, k) for k in kinds} for _ in range(turns)]
    for label, kind, usual, most in VARIANTS:
        for key in ("cold", "warm") if kind == "teams" else ("cold",):
            ours, theirs = (min(each[k][key] for each in runs) for k in (kind, usual))
            yield against.ratio(f"{label}, {key}", ours, theirs, "s", most)


def simulate(program, instance):
    """Its CPU time and its total."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = run([program, "simulate", "-", "--json", "--policy=horizon"], stdin=instance)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), json.loads(result.stdout)["total"]


def figures(args):
    yield from plans(args.turns)
    few, many = (
        run(["andreas", "generate", f"--nodes={n}"]).stdout for n in (FEW_NODES, MANY_NODES)
    )
    runs = [(simulate("andreas", few), simulate("andreas", many)) for _ in range(args.turns)]
    (few_s, _), (many_s, total) = (min(side) for side in zip(*runs, strict=True))
    label = f"simulate, {MANY_NODES} nodes over {FEW_NODES}"
    yield against.ratio(label, many_s, few_s, "s", MOST_GROWTH)
    if args.against:
        yield against.ratio("its total", total, simulate(args.against, many)[1], "", MOST_EXCESS)
    else:
        yield Figure("its total", total)
