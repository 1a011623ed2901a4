"""The cost of an instance on the live cluster, against the simulator's.

Each job becomes a Job, submitted on time on the sped-up clock. The cost comes from the instance's
watts, prices and weights and from what the simulated kubelet ran, not from andreas's accounts.
The default is a slice of a real log, in which no job declares a run time.
"""

import argparse
import bisect
import csv
import itertools
import json
import math
import statistics
import time
from collections import Counter, defaultdict
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import live
from figure import Figure

from deploy.sandbox.autoscaler import Autoscaler, Pool
from deploy.sandbox.wait import wait_until
from harness import GpuType, container, job, node, path, run

HOUR_S = 3600
# The service's defaults, which the simulator has to be told.
MIN_RUN_TIME, MIN_SAVING, STARVATION_TIME = "10m", 0.01, "4h"
CALIBRATION_JOBS = 5
RELOAD_S = 3  # andreas looks at its files once a second
DEFAULT_INSTANCE, DEFAULT_JOBS = "real/real-theta-b.json", "1-20"
# In percent, where every job declares an estimate and where some do not.
MOST_EXCESS, MOST_EXCESS_UNDECLARED = 5, 10


class Stretch(NamedTuple):
    job: str
    node: str
    gpus: int
    start_s: float
    end_s: float


class Shape(NamedTuple):
    """One way to run a job, and how long its `epochs` take that way."""

    gpu_type: str
    pods: int
    gpus: int
    run_s: float


class Played(NamedTuple):
    """The delays are means, on the instance's clock."""

    stretches: list[Stretch]
    restarts: int
    rent: float
    start_s: float
    stop_s: float


def job_range(text):
    first, _, last = text.partition("-")
    if not (first.isdigit() and last.isdigit() and 0 < int(first) <= int(last)):
        raise argparse.ArgumentTypeError("write the first and the last job's place, like 101-160")
    return slice(int(first) - 1, int(last))


def add_arguments(parser):
    parser.add_argument("folder", type=Path, help="holds the instances; see docs/performance.md")
    parser.add_argument("--instance", help=f"default: jobs {DEFAULT_JOBS} of {DEFAULT_INSTANCE}")
    parser.add_argument("--jobs", type=job_range, help="FIRST-LAST, in order of submission")
    parser.add_argument("--speedup", type=int, default=100)
    parser.add_argument("--schedule", type=Path, help="write what ran to this CSV file")


def tariff(instance):
    return instance.get("tariff") or [[0, instance["price_per_kwh"]]]


def cut(instance, jobs):
    """The instance with only these jobs, on a clock that starts in the hour of the first."""
    kept = sorted(instance["jobs"], key=lambda spec: spec["submit_s"])[jobs]
    if not kept:
        raise SystemExit(f"{instance['name']} has only {len(instance['jobs'])} jobs")
    zero_s = kept[0]["submit_s"] // HOUR_S * HOUR_S
    times = ("submit_s", "deadline_s")
    kept = [spec | {key: spec[key] - zero_s for key in times if key in spec} for spec in kept]
    if "tariff" not in instance:
        return instance | {"jobs": kept}
    prices = {max(at_s - zero_s, 0): price for at_s, price in instance["tariff"]}
    return instance | {"jobs": kept, "tariff": list(prices.items())}


def shapes(instance, spec):
    workload, epochs = instance["workloads"][spec["workload"]], spec["epochs"]
    return [
        Shape(name, 1, int(gpus), epoch_s * epochs)
        for name, times in workload.get("seconds_per_epoch", {}).items()
        for gpus, epoch_s in times.items()
    ] + [
        Shape(gang["gpu_type"], gang["pods"], gang["gpus"], gang["seconds_per_epoch"] * epochs)
        for gang in workload.get("gangs", [])
    ]


def declared(spec):
    return spec.get("declared", "estimate")


def price_seconds(prices, from_s, to_s):
    """The integral of the price."""
    inside = [at_s for at_s, _ in prices if from_s < at_s < to_s]
    return sum(
        prices[bisect.bisect(prices, a_s, lo=1, key=lambda row: row[0]) - 1][1] * (b_s - a_s)
        for a_s, b_s in itertools.pairwise([from_s, *inside, to_s])
    )


def cost(instance, stretches):
    """By the keys of `andreas simulate --json`."""
    changes, finish_s = defaultdict(list), defaultdict(float)
    for each in stretches:
        changes[each.node] += [(each.start_s, each.gpus), (each.end_s, -each.gpus)]
        finish_s[each.job] = max(finish_s[each.job], each.end_s)
    terms = {"energy": 0.0, "lateness": 0.0, "delay": 0.0}
    for spec in instance["nodes"]:
        watts, busy = instance["gpu_types"][spec["gpu_type"]]["watts"], 0
        for (from_s, change), (to_s, _) in itertools.pairwise(sorted(changes[spec["name"]])):
            busy += change
            if to_s > from_s:
                kwh_per_s = (watts[busy] - watts[0]) * instance["pue"] / 3.6e6
                terms["energy"] += kwh_per_s * price_seconds(tariff(instance), from_s, to_s)
    for spec in instance["jobs"]:
        end_s = finish_s[spec["name"]]
        if "deadline_s" in spec:
            terms["lateness"] += max(end_s - spec["deadline_s"], 0) * spec["weight_per_s"]
        else:
            run_s = min(each.run_s for each in shapes(instance, spec)) * spec.get(
                "actual_factor", 1
            )
            late_s = max(end_s - spec["submit_s"] - run_s, 0)
            terms["delay"] += late_s * spec.get("delay_cost_per_s", 0)
    return terms


def speed(instance, name):
    """Against the first type, as a geometric mean over the jobs that declare no estimate."""
    first, ratios = next(iter(instance["gpu_types"])), []
    for spec in instance["jobs"]:
        run_s = {each.gpu_type: each.run_s for each in shapes(instance, spec)}
        if declared(spec) != "estimate" and {first, name} <= run_s.keys():
            ratios.append(run_s[first] / run_s[name])
    return statistics.geometric_mean(ratios or [1])


def gpu_type(instance, name):
    """The line through the draw at one busy GPU and at all of them."""
    watts = instance["gpu_types"][name]["watts"]
    each = (watts[-1] - watts[1]) / (len(watts) - 2) if len(watts) > 2 else watts[1] - watts[0]
    return GpuType(name, name, watts[1] - watts[0] - each, each, speed(instance, name))


def rented_pools(instance, types, speedup):
    keys = ("gpu_type", "gpus", "rent_per_hour", "startup_s", "linger_s")
    sizes = Counter(
        tuple(spec.get(key, 0) for key in keys)
        for spec in instance["nodes"]
        if spec.get("rent_per_hour")
    )
    return [
        Pool(f"pool{n}", types[name], gpus, size, price, startup_s / speedup, linger_s / speedup)
        for n, ((name, gpus, price, startup_s, linger_s), size) in enumerate(sizes.items())
    ]


def configuration(instance, types, speedup):
    jobs = {"restartTime": f"{instance['restart_s']}s", "minRunTime": MIN_RUN_TIME}
    if "runtime_error" in instance:
        jobs["runTimeError"] = instance["runtime_error"]
    return {
        "simulation": {"speedup": speedup},
        "gpuTypes": [each.config() for each in types.values()],
        "energy": {"pricePerKWh": tariff(instance)[0][1], "pue": instance["pue"]},
        "jobs": jobs,
        "planner": {"minSaving": MIN_SAVING, "starvationTime": STARVATION_TIME},
    }


def timestamp(unix_s):
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")


def told_run_time(spec, options):
    """What andreas is told of the run time. The kubelet has the truth."""
    if declared(spec) == "limit":
        return {"time_limit": f"{max(each.run_s for each in options):.3f}s"}
    if declared(spec) == "nothing":
        return {}
    # An entry of `runtime` is for the Job's own pod count.
    own = [each for each in options if each.pods == options[0].pods]
    return {"runtime": ", ".join(f"{s.gpu_type}:{s.gpus}={s.run_s:.3f}s" for s in own)}


def manifest(instance, spec, zero, speedup):
    options = shapes(instance, spec)
    truth = (f"{s.gpu_type}:{s.gpus}x{s.pods}={s.run_s:.3f}s" for s in options)
    terms = told_run_time(spec, options) | {
        "sim_runtime": ", ".join(truth),
        "sim_runtime_factor": spec.get("actual_factor", 1),
    }
    gpus, pods = sorted({s.gpus for s in options}), sorted({s.pods for s in options})
    for key, counts in (("gpus", gpus), ("nodes", pods)):
        if len(counts) > 1:
            terms[key] = ",".join(map(str, counts))
    if "deadline_s" in spec:
        terms["deadline"] = timestamp(zero + spec["deadline_s"] / speedup)
        terms["late_cost"] = f"{spec['weight_per_s'] * HOUR_S:.6f}"
    elif "delay_cost_per_s" in spec:
        terms["delay_cost"] = f"{spec['delay_cost_per_s'] * HOUR_S:.6f}"
    if spec.get("preemptible", True):
        terms["checkpoint_interval"] = "1s"  # in an instance, a stop loses no work
    if pods != [1]:
        terms["pods"] = options[0].pods
    # An instance says whose a job is but not what it runs, so each has a command of its own.
    pod_spec = {"containers": [container(request=gpus[0], command=["train", spec["name"]])]}
    types = sorted({each.gpu_type for each in options})
    if len(types) < len(instance["gpu_types"]):
        allowed = {"key": "nvidia.com/gpu.product", "operator": "In", "values": types}
        required = {"nodeSelectorTerms": [{"matchExpressions": [allowed]}]}
        pod_spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}
        }
    return job(spec["name"], pod_spec=pod_spec, **terms)


def namespaces(instance):
    """By job. To andreas, an owner is a namespace."""
    owners = [spec.get("user") for spec in instance["jobs"]]
    names = {owner: f"owner-{number}" for number, owner in enumerate(dict.fromkeys(owners))}
    return {
        spec["name"]: names[owner] for spec, owner in zip(instance["jobs"], owners, strict=True)
    }


class Delays:
    """The simulator answers an event at once, so its start delay has two parts here: andreas's
    reaction, timed from a Job's submission to its first status, and the time from the flip of
    `suspend` until the kubelet starts the pod. The stop delay runs from the flip to the pod's end.
    """

    def __init__(self):
        self._flips, self._submitted, self._answered = defaultdict(list), {}, {}
        self.ended = {}  # whether each Job that has ended succeeded

    def submit(self, sandbox, manifest, namespace):
        self._submitted[manifest["metadata"]["name"]] = time.time()
        sandbox.api.create(manifest, namespace)

    def job_changed(self, item, now):
        name, suspended = item["metadata"]["name"], item["spec"]["suspend"]
        if "andreas.io/status" in item["metadata"]["annotations"]:
            self._answered.setdefault(name, now)
        for condition in item.get("status", {}).get("conditions", []):
            if condition["type"] in ("Complete", "Failed") and condition["status"] == "True":
                self.ended[name] = condition["type"] == "Complete"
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

    def starts(self):
        return Counter(name for name, flips in self._flips.items() for _, to in flips if not to)

    def means_s(self, runs):
        starts = [(each.job, each.start) for each in runs]
        stops = [(each.job, each.end) for each in runs if each.stopped]
        names = {each.job for each in runs}
        reaction_s = statistics.fmean(self._answered[n] - self._submitted[n] for n in names)
        return reaction_s + self._mean_s(starts, False), self._mean_s(stops, True)


@contextmanager
def watched_cluster(nodes, config):
    delays = Delays()
    with (
        live.cluster(nodes, {"config": config}) as (sandbox, _),
        live.watching(sandbox.api, path("jobs"), delays.job_changed),
    ):
        yield sandbox, delays


def calibrate(nodes, config):
    """The start delay of a few short Jobs, for the planner. A stop takes about half as long. They
    get a cluster of their own, since andreas would learn run times from them."""
    with watched_cluster(nodes, config) as (sandbox, delays):
        for name in (f"calibration-{n}" for n in range(CALIBRATION_JOBS)):
            delays.submit(sandbox, job(name, runtime="10s", deadline="10s"), live.NAMESPACE)
            wait_until(lambda name=name: name in delays.ended, name)
        return delays.means_s(sandbox.kubelet.runs)[0]


def start_clock(sandbox, instance, config, speedup):
    """The Unix time of the instance's second 0. Prices follow the real clock, so they come last."""
    sandbox.wait_scheduler()
    zero = math.ceil(time.time() + RELOAD_S)
    if "tariff" in instance:
        rows = [f"{timestamp(zero + at / speedup)},{price}\n" for at, price in instance["tariff"]]
        energy = config["energy"] | {"tariff": {"file": "prices.csv"}}
        prices = {"prices.csv": "time,EUR/kWh\n" + "".join(rows)}
        sandbox.configure(config | {"energy": energy}, prices)
        log = sandbox.replicas[0].andreas.output
        wait_until(lambda: "configuration reloaded" in log(), "andreas to read the prices")
    return zero


def play(instance, speedup, expected_s):
    types = {name: gpu_type(instance, name) for name in instance["gpu_types"]}
    owned = [spec for spec in instance["nodes"] if not spec.get("rent_per_hour")]
    nodes = [node(n["name"], types[n["gpu_type"]], n["gpus"]) for n in owned]
    pools = rented_pools(instance, types, speedup)
    config, namespace_of = configuration(instance, types, speedup), namespaces(instance)
    delay_s = calibrate(nodes, config)
    config["planner"] |= {"startDelay": f"{delay_s:.3f}s", "stopDelay": f"{delay_s / 2:.3f}s"}
    config["scalingPools"] = [pool.config(speedup) for pool in pools]
    with (
        watched_cluster(nodes, config) as (sandbox, delays),
        closing(Autoscaler(sandbox.api, pools)) as cloud,
    ):
        for namespace in set(namespace_of.values()):
            sandbox.create_namespace(namespace)
        zero = start_clock(sandbox, instance, config, speedup)
        for spec in instance["jobs"]:
            submitted = manifest(instance, spec, zero, speedup)
            time.sleep(max(zero + spec["submit_s"] / speedup - time.time(), 0))
            delays.submit(sandbox, submitted, namespace_of[spec["name"]])
        wait_until(lambda: len(delays.ended) == len(namespace_of), "the end", 60 + 3 * expected_s)
        wait_until(lambda: not cloud.held, "the rented nodes to go")
        runs = sandbox.kubelet.runs
    if failed := [name for name, succeeded in delays.ended.items() if not succeeded]:
        raise SystemExit(f"these Jobs failed: {', '.join(failed)}")
    stretches = [
        Stretch(r.job, r.node, r.gpus, (r.start - zero) * speedup, (r.end - zero) * speedup)
        for r in runs
    ]
    restarts = delays.starts().total() - len(namespace_of)
    # A start on a rented node may have waited for that node, which the simulator adds itself.
    means_s = delays.means_s([r for r in runs if r.node in {spec["name"] for spec in owned}])
    return Played(stretches, restarts, cloud.bill(speedup), *(s * speedup for s in means_s))


def simulate(instance, start_s=0, stop_s=0, seed=1):
    flags = {
        "start-delay": f"{start_s:.3f}s",
        "stop-delay": f"{stop_s:.3f}s",
        "min-run-time": MIN_RUN_TIME,
        "min-saving": MIN_SAVING,
        "starvation": STARVATION_TIME,
        "seed": seed,
    }
    command = ["andreas", "simulate", "-", "--json", *(f"--{k}={v}" for k, v in flags.items())]
    return json.loads(run(command, stdin=json.dumps(instance)).stdout)


def figures(args):
    file = args.folder / (args.instance or DEFAULT_INSTANCE)
    if not file.is_file():
        raise SystemExit(f"{file} is missing; see docs/performance.md and set BENCH")
    jobs = args.jobs or (slice(None) if args.instance else job_range(DEFAULT_JOBS))
    instance = cut(json.loads(file.read_text()), jobs)
    expected_s = simulate(instance)["end_s"] / args.speedup
    title = f"{instance['name']}, sped up {args.speedup} times"
    yield Figure(title, len(instance["jobs"]), "jobs")
    yield Figure("it should take about", expected_s / 60, "min")
    stretches, restarts, rent, start_s, stop_s = play(instance, args.speedup, expected_s)
    if args.schedule:
        with args.schedule.open("w", newline="") as out:
            csv.writer(out).writerows([Stretch._fields, *stretches])
    yield Figure("mean start delay, on the instance's clock", start_s, "s")
    yield Figure("mean stop delay", stop_s, "s")
    terms, simulated = (
        cost(instance, stretches) | {"rent": rent},
        simulate(instance, start_s, stop_s),
    )
    for side, result in (("live", terms | {"restarts": restarts}), ("simulated", simulated)):
        yield Figure(f"{side}: electricity", result["energy"])
        for key in ("rent", "lateness", "delay", "restarts"):
            yield Figure(f"{side}: {key}", result[key])
    excess = 100 * (sum(terms.values()) / simulated["total"] - 1)
    all_declare = all(declared(spec) == "estimate" for spec in instance["jobs"])
    most = MOST_EXCESS if all_declare else MOST_EXCESS_UNDECLARED
    yield Figure("live cost over simulated cost", excess, "%", at_least=-most, at_most=most)
