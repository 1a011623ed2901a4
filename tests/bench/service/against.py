"""Measuring this build and another side by side."""

import argparse
from pathlib import Path

from figure import Figure

WORST_RATIO = 1.1


def built(program):
    """An argparse type: turns a checkout into the path of one of its programs."""

    def find(checkout):
        found = Path(checkout, program).resolve()
        if not found.is_file():
            raise argparse.ArgumentTypeError(f"{found} is missing; run `make {program}` there")
        return str(found)

    return find


def add_arguments(parser, program="build/andreas", turns=2):
    parser.add_argument(
        "--against", type=built(program), metavar="CHECKOUT", help="another build to compare with"
    )
    parser.add_argument(
        "--turns",
        type=int,
        default=turns,
        help="of each build, with --against; default: %(default)s",
    )


def turns(args, ours="andreas"):
    """For each turn, the builds by name. Their order alternates, which cancels a steady drift."""
    if not args.against:
        return [{"ours": ours}]
    builds = [("ours", ours), ("theirs", args.against)]
    return [dict(reversed(builds) if turn % 2 else builds) for turn in range(max(args.turns, 1))]


def ratio(label, ours, theirs, unit, at_most=WORST_RATIO):
    """Of a measure of which less is better."""
    label = f"{label}: {ours:.4g} against {theirs:.4g} {unit}"
    return Figure(label, ours / theirs, "times", at_most=at_most)
