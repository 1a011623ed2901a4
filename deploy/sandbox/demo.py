"""`make demo`: submits example Jobs to the sandbox, and tells what andreas does with them."""

import argparse
import json
import re
import shutil
import textwrap
import time
from datetime import datetime

from . import baseline
from .api import Json, path
from .process import ROOT
from .showroom import HOUR_S, Showroom, add_speedup_flag, run_main, showroom, time_of_day
from .wait import SandboxError

_PATIENCE_S = 14 * HOUR_S
_NAMESPACE = "default"
# By the simulated second at which they are submitted.
_ARRIVALS = {0: ["simple", "overnight", "elastic", "resumable"], HOUR_S: ["urgent"]}
_REAL_TIME = re.compile(r"(\d{4}-\d\d-\d\d [\d:]+) UTC")
_ENDED = ("Succeeded", "Failed")


def _status(job: Json) -> Json:
    status: Json = json.loads(job["metadata"]["annotations"].get("andreas.io/status", "{}"))
    return status


class Narrator:
    """Prints each Job's changes of state, in andreas's words but on the simulated clock."""

    def __init__(self, room: Showroom) -> None:
        self._room = room
        self._states: dict[str, str] = {}

    def say(self, subject: str, text: str) -> None:
        lead = f"{time_of_day(self._room.elapsed_s(time.time()))}  {subject:10} "
        width = max(shutil.get_terminal_size((100, 24)).columns, 60)
        lines = textwrap.fill(text, width, initial_indent=lead, subsequent_indent=" " * len(lead))
        print(lines, flush=True)

    def follow(self, jobs: list[Json]) -> None:
        for job in jobs:
            name, status = job["metadata"]["name"], _status(job)
            state = status.get("state")
            if state == self._states.get(name):
                continue
            # Each pair says the same thing twice.
            echo = (self._states.get(name), state) in (
                ("Starting", "Running"),
                ("Stopping", "Waiting"),
            )
            self._states[name] = status["state"]
            if not echo:
                lead = "Is preempted. " if state == "Stopping" else ""
                self.say(name, lead + _REAL_TIME.sub(self._simulated, status["message"]))

    def _simulated(self, real: re.Match[str]) -> str:
        return time_of_day(self._room.elapsed_s(datetime.fromisoformat(f"{real[1]}Z").timestamp()))


def play(room: Showroom) -> list[Json]:
    """Returns the Jobs once all have ended."""
    narrator, due = Narrator(room), dict(_ARRIVALS)
    while (now_s := room.elapsed_s(time.time())) < _PATIENCE_S:
        if room.sandbox.crashes:
            raise SandboxError(room.sandbox.crashes[0])
        if due and min(due) <= now_s:
            files = [f"{name}.yaml" for name in due.pop(min(due))]
            narrator.say("kubectl", f"apply -f {','.join(files)}")
            room.sandbox.kubectl("apply", *(f"-f{ROOT}/deploy/examples/{file}" for file in files))
        jobs = room.sandbox.api.items(path("jobs", _NAMESPACE))
        narrator.follow(jobs)
        if not due and all(_status(job).get("state") in _ENDED for job in jobs):
            return jobs
        time.sleep(0.1)
    raise SandboxError(f"the Jobs have not ended\n{room.sandbox.replicas[0].andreas.tail()}")


def print_runs(room: Showroom, jobs: list[Json]) -> None:
    print(f"\n{'JOB':11}{'NODE':8}{'GPUS':10}{'RAN':30}{'KWH':>5}{'POWER':>7}{'LATE':>6}")
    for job in jobs:
        name, accounts = job["metadata"]["name"], _status(job)["accounts"]
        runs = [run for run in room.sandbox.kubelet.runs if run.job == name]
        spans = ", ".join(
            "-".join(time_of_day(room.elapsed_s(when or 0)) for when in (run.start, run.end))
            for run in runs
        )
        print(
            f"{name:11}{runs[-1].node:8}{f'{runs[-1].gpus} x {runs[-1].gpu_type}':10}{spans:30}"
            f"{accounts['kWh']:5.1f}{accounts['energyCost']:7.2f}{accounts['lateCost']:6.2f}"
        )


def print_costs(room: Showroom, jobs: list[Json]) -> None:
    submitted = {name: at for at, names in _ARRIVALS.items() for name in names}
    arrivals = [(job, submitted[job["metadata"]["name"]]) for job in jobs]
    fifo = baseline.simulate("fifo", arrivals, room.sandbox.folder)
    accounts = [_status(job)["accounts"] for job in jobs]
    costs = {
        "andreas, as run above": [
            sum(a[key] for a in accounts) for key in ("energyCost", "lateCost")
        ],
        "FIFO, in the simulator": [fifo["energy"], fifo["lateness"]],
    }
    print()
    for label, (power, late) in costs.items():
        print(f"{label:24}{power:6.2f} EUR for power, and lateness weighed at {late:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m deploy.sandbox.demo", description=__doc__)
    add_speedup_flag(parser, default=720)
    with showroom(parser.parse_args().speedup) as room:
        print(f"\n{room.describe(time_of_day)}\n", flush=True)
        jobs = play(room)
        print_runs(room, jobs)
        print_costs(room, jobs)
    print("\nEverything has stopped. `make sandbox` keeps such a cluster up for your own Jobs.")


if __name__ == "__main__":
    run_main(main)
