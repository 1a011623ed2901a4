"""The cost of an instance on the live cluster, against the simulator's.

Each job becomes a Job, submitted on time on the sped-up clock. The cost comes from the instance's
watts, prices and weights and from what the simulated kubelet ran, not from andreas's accounts.
"""

import csv
import itertools
import json
import statistics
import time
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import live
from figure import Figure

from deploy.sandbox.wait import wait_until
from harness import GpuType, container, job, node, path, run

HOUR_S = 3600
# The service's defaults, which the simulator has to be told.
MIN_RUN_TIME, MIN_SAVING, STARVATION_TIME = "10m", 0.05, "4h"
CALIBRATION_JOBS = 5


class Stretch(NamedTuple):
    job: str
    node: str
    gpus: int
    start_s: float
    end_s: float


def add_arguments(parser):
    parser.add_argument("folder", type=Path, help="holds the instances; see docs/performance.md")
    parser.add_argument("--instance", default="rough/rough-2x1-n020-high.json")
    parser.add_argument("--speedup", type=float, default=100)
    parser.add_argument("--schedule", type=Path, help="write what ran to this CSV file")


def cost(instance, stretches):
    """(electricity, lateness)"""
    changes, finish_s = defaultdict(list), defaultdict(float)
    for each in stretches:
        changes[each.node] += [(each.start_s, each.gpus), (each.end_s, -each.gpus)]
        finish_s[each.job] = max(finish_s[each.job], each.end_s)
    joules = 0
    for spec in instance["nodes"]:
        watts, busy = instance["gpu_types"][spec["gpu_type"]]["watts"], 0
        for (from_s, change), (to_s, _) in itertools.pairwise(sorted(changes[spec["name"]])):
            busy += change
            if to_s > from_s:
                joules += (watts[busy] - watts[0]) * (to_s - from_s)
    lateness = sum(
        max(finish_s[spec["name"]] - spec["deadline_s"], 0) * spec["weight_per_s"]
        for spec in instance["jobs"]
    )
    return joules / 3.6e6 * instance["pue"] * instance["price_per_kwh"], lateness


def gpu_type(name, watts):
    """The line through the draw at one busy GPU and at all of them."""
    each = (watts[-1] - watts[1]) / (len(watts) - 2) if len(watts) > 2 else watts[1] - watts[0]
    return GpuType(name, name, watts[1] - watts[0] - each, each, 1)


def configuration(instance, types, speedup):
    return {
        "simulation": {"speedup": speedup},
        "gpuTypes": [each.config() for each in types.values()],
        "energy": {"pricePerKWh": instance["price_per_kwh"], "pue": instance["pue"]},
        "jobs": {
            "restartTime": f"{instance['restart_s']}s",
            "runTimeError": instance["runtime_error"],
            "minRunTime": MIN_RUN_TIME,
        },
        "planner": {"minSaving": MIN_SAVING, "starvationTime": STARVATION_TIME},
    }


def manifest(instance, spec, deadline):
    times = instance["workloads"][spec["workload"]]["seconds_per_epoch"]
    runs = [(name, gpus, epoch_s) for name in times for gpus, epoch_s in times[name].items()]
    terms = {
        "runtime": ", ".join(f"{name}:{n}={s * spec['epochs']:.3f}s" for name, n, s in runs),
        "gpus": ",".join(sorted({gpus for _, gpus, _ in runs}, key=int)),
        "deadline": datetime.fromtimestamp(deadline, UTC).isoformat(timespec="milliseconds"),
        "late_cost": f"{spec['weight_per_s'] * HOUR_S:.6f}",
        "sim_runtime_factor": spec.get("actual_factor", 1),
    }
    if spec.get("preemptible", True):
        terms["checkpoint_interval"] = "1s"  # in an instance, a stop loses no work
    # Each job's error is its own, so each has a command of its own and learns from no other.
    containers = [container(command=["train", spec["name"]])]
    return job(spec["name"], pod_spec={"containers": containers}, **terms)


class Delays:
    """The simulator answers an event at once, so its start delay has two parts here: andreas's
    reaction, timed from a Job's submission to its first status, and the time from the flip of
    `suspend` until the kubelet starts the pod. The stop delay runs from the flip to the pod's end.
    """

    def __init__(self):
        self._flips, self._submitted, self._answered = defaultdict(list), {}, {}

    def submit(self, sandbox, manifest):
        self._submitted[manifest["metadata"]["name"]] = time.time()
        sandbox.api.create(manifest, live.NAMESPACE)

    def job_changed(self, item, now):
        name, suspended = item["metadata"]["name"], item["spec"]["suspend"]
        if "andreas.io/status" in item["metadata"]["annotations"]:
            self._answered.setdefault(name, now)
        flips = self._flips[name]
        if suspended != (flips[-1][1] if flips else True):
            flips.append((now, suspended))

    def _mean_s(self, events, suspended):
        delays = []
        for name, when in events:
            flips = [at for at, to in self._flips[name] if to == suspended]
            # Two watches race, so the flip may be seen just after its effect.
            delays.append(max(when - min(flips, key=lambda at: abs(at - when)), 0))
        return statistics.fmean(delays) if delays else 0

    def means_s(self, runs):
        starts = [(each.job, each.start) for each in runs]
        stops = [(each.job, each.end) for each in runs if each.stopped]
        names = {each.job for each in runs}
        reaction_s = statistics.fmean(self._answered[n] - self._submitted[n] for n in names)
        return reaction_s + self._mean_s(starts, False), self._mean_s(stops, True)


def finished(sandbox):
    return {each.job for each in sandbox.kubelet.runs if each.exit_code == 0}


def calibrate(sandbox, delays):
    """The start delay of a few short Jobs, for the planner. A stop takes about half as long."""
    for name in (f"calibration-{n}" for n in range(CALIBRATION_JOBS)):
        delays.submit(sandbox, job(name, runtime="10s", deadline="10s"))
        wait_until(lambda name=name: name in finished(sandbox), name)
    start_s, _ = delays.means_s(sandbox.kubelet.runs)
    sandbox.kubelet.runs.clear()
    return start_s


def play(instance, speedup):
    """The stretches, and the mean start and stop delays, all on the instance's clock."""
    types = {name: gpu_type(name, each["watts"]) for name, each in instance["gpu_types"].items()}
    nodes = [node(n["name"], types[n["gpu_type"]], n["gpus"]) for n in instance["nodes"]]
    config, delays = configuration(instance, types, speedup), Delays()
    with (
        live.cluster(nodes, {"config": config}) as (sandbox, _),
        live.watching(sandbox.api, path("jobs"), delays.job_changed),
    ):
        delay_s = calibrate(sandbox, delays)
        config["planner"] |= {"startDelay": f"{delay_s:.3f}s", "stopDelay": f"{delay_s / 2:.3f}s"}
        sandbox.configure(config)
        zero = time.time() + 3
        for spec in sorted(instance["jobs"], key=lambda spec: spec["submit_s"]):
            submitted = manifest(instance, spec, zero + spec["deadline_s"] / speedup)
            time.sleep(max(zero + spec["submit_s"] / speedup - time.time(), 0))
            delays.submit(sandbox, submitted)
        patience_s = max(spec["deadline_s"] for spec in instance["jobs"]) / speedup
        wait_until(lambda: len(finished(sandbox)) == len(instance["jobs"]), "the end", patience_s)
        runs = sandbox.kubelet.runs
    stretches = [
        Stretch(r.job, r.node, r.gpus, (r.start - zero) * speedup, (r.end - zero) * speedup)
        for r in runs
    ]
    return stretches, *(delay_s * speedup for delay_s in delays.means_s(runs))


def simulate(file, start_s, stop_s):
    flags = {
        "start-delay": f"{start_s:.3f}s",
        "stop-delay": f"{stop_s:.3f}s",
        "min-run-time": MIN_RUN_TIME,
        "min-saving": MIN_SAVING,
        "starvation": STARVATION_TIME,
    }
    words = [f"--{name}={value}" for name, value in flags.items()]
    return json.loads(run(["andreas", "simulate", file, "--json", *words]).stdout)


def figures(args):
    file = args.folder / args.instance
    if not file.is_file():
        raise SystemExit(f"{file} is missing; see docs/performance.md and set BENCH")
    instance = json.loads(file.read_text())
    if "price_per_kwh" not in instance:
        raise SystemExit(f"{file} has a tariff; the replay takes instances with a flat price")
    yield Figure(
        f"{instance['name']}, sped up {args.speedup:g} times", len(instance["jobs"]), "jobs"
    )
    stretches, start_s, stop_s = play(instance, args.speedup)
    if args.schedule:
        with args.schedule.open("w", newline="") as out:
            csv.writer(out).writerows([Stretch._fields, *stretches])
    yield Figure("mean start delay, on the instance's clock", start_s, "s")
    yield Figure("mean stop delay", stop_s, "s")
    energy, lateness = cost(instance, stretches)
    simulated = simulate(file, start_s, stop_s)
    yield Figure("live: electricity", energy)
    yield Figure("live: lateness", lateness)
    yield Figure("live: restarts", len(stretches) - len(instance["jobs"]))
    yield Figure("simulated: electricity", simulated["energy"])
    yield Figure("simulated: lateness", simulated["lateness"])
    yield Figure("simulated: restarts", simulated["restarts"])
    excess = 100 * ((energy + lateness) / simulated["total"] - 1)
    yield Figure("live cost over simulated cost", excess, "%", at_least=-5, at_most=5)
