"""Scores `andreas profile` on measurements that were held out of its fits."""

import argparse
import sys
from pathlib import Path

import collectives
import energy
import stencil
import training

SUITES = {
    "pollux-t4": training.figures,
    "abci-infiniband": collectives.all_reduce_figures,
    "nccl-h100": collectives.h100_figures,
    "jacobi-a100": stencil.figures,
    "zeus-power": energy.figures,
}


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/models", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder described in docs/profiles.md")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
    args = parser.parse_args()
    names = args.suites or list(SUITES)
    for name in names:
        if name not in SUITES:
            parser.error(f"unknown suite {name}")
        if not (args.data / name).is_dir():
            parser.error(f"{args.data / name} is missing; see docs/profiles.md and set DATA")
    missed = 0
    for name in names:
        print(name)
        for figure in SUITES[name](args.data / name):
            print(f"  {figure}", flush=True)
            missed += figure.missed
    return f"targets missed: {missed}" if missed else 0


sys.exit(main())
