"""plan_speed of this build against another's: one plan's CPU time, and peak memory.

Each figure is the least of its turns, since a busy machine only ever adds to it.
"""

import statistics
from collections import defaultdict

import against
from figure import Figure

from deploy.sandbox.process import ROOT, run

PROGRAM = "build/release/plan_speed"
KINDS = ("mixed", "limits", "gangs")
MEASURES = {"cold": "s", "warm": "s", "peak": "MiB"}  # the last columns of the program's row
ONE_TEAM_TARGETS = {"cold": 1, "warm": 1 / 3}  # against 185056a


def add_arguments(parser):
    against.add_arguments(parser, PROGRAM, turns=5)
    parser.add_argument("sizes", nargs="+", metavar="NODES,JOBS")


def measure(program, size, kind):
    # A process inherits the peak memory of the one that forked it, so a small shell does that.
    command = ["sh", "-c", '"$@" || exit', "sh", program, *size.split(","), kind]
    cells = run(command).stdout.strip("| \n").split("|")
    return dict(zip(MEASURES, map(float, cells[-len(MEASURES) :]), strict=True))


def compare(args, size, kind):
    results = defaultdict(list)
    for builds in against.turns(args, ROOT / PROGRAM):
        for name, program in builds.items():
            results[name].append(measure(program, size, kind))
    least = {
        key: [min(r[key] for r in results[name]) for name in ("ours", "theirs")] for key in MEASURES
    }
    if not all(map(all, least.values())):
        raise SystemExit(f"{kind} {size} is too quick to time; give a larger size")
    return least


def figures(args):
    if not args.against:
        raise SystemExit("this compares two builds, so it needs --against")
    ratios = defaultdict(list)
    for kind in KINDS:
        for size in args.sizes:
            for key, (ours, theirs) in compare(args, size, kind).items():
                ratios[key].append(ours / theirs)
                yield against.ratio(f"{kind} {size}, {key}", ours, theirs, MEASURES[key])
    for key, values in ratios.items():
        mean = statistics.geometric_mean(values)
        yield Figure(f"{key}: geometric mean", mean, "times", at_most=against.WORST_RATIO)
    one_team = compare(args, args.sizes[-1], "one-team")
    for key, most in ONE_TEAM_TARGETS.items():
        yield against.ratio(f"one team, {args.sizes[-1]}, {key}", *one_team[key], "s", most)
