"""Memory and time with 5,000 nodes, 50,000 pods and 15,000 Jobs of 200 teams, and with a tenth.

The API server is the stand-in. The plan's time is that of andreas_plan_duration_seconds. A build to
compare with gets the same objects but no `teams`, a key that the first release refuses.
"""

import json
import statistics
from collections import defaultdict
from dataclasses import dataclass

import against
import large
import objects
import standin
import tenants
from figure import Figure

REPLANS = 5
# However long the run takes: the stand-in has no Job controller, so a stop would never end.
NO_STOPS = {"jobs": {"minRunTime": "1h"}}


@dataclass
class Result:
    start_cpu_s: float
    first_plan_s: float
    replan_s: float
    replan_cpu_s: float
    writes_per_job: float
    peak_mib: float


def add_arguments(parser):
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--jobs", type=int, default=10000)
    against.add_arguments(parser)


def cpu_s(service):
    return service.metrics()("process_cpu_seconds_total")


def next_plan_s(service, before):
    def made():
        count, seconds = large.plans(service)
        return count > before[0] and (seconds - before[1]) / (count - before[0])

    return service.wait(made, "a plan")


def replan_s(service, store, index, namespaces=objects.NAMESPACES):
    """The plan's own time, and the CPU time of all that an arrival causes until then."""
    before, began_s = large.plans(service), cpu_s(service)
    store.put("jobs", objects.training_job(index, 4, True, namespaces, runtime="2h", deadline="3h"))
    return next_plan_s(service, before), cpu_s(service) - began_s


def wait_recorded(service, store):
    """Until every Job has its status."""

    def recorded():
        with store.lock:
            jobs = list(store.objects["jobs"].values())
        return all("andreas.io/status" in each["metadata"]["annotations"] for each in jobs)

    service.wait(recorded, "a status on every Job")
    with store.lock:
        notes = [each["metadata"]["annotations"] for each in store.objects["jobs"].values()]
    unplanned = sum("plan" not in json.loads(each["andreas.io/status"]) for each in notes)
    assert not unplanned, f"{unplanned} Jobs were left out of the plan"


def relist(service, store):
    before = store.lists.copy()
    store.expire_watches()
    kinds = ("nodes", "pods", "jobs")
    service.wait(lambda: all(store.lists[kind] > before[kind] for kind in kinds), "a relist")


def check_teams_and_history(service, store, running):
    teams = {labels["team"] for _, labels, _ in service.metrics().samples if "team" in labels}
    assert teams >= set(tenants.names()), "the teams are not all known"
    with store.lock:
        jobs = list(store.objects["jobs"].values())
    statuses = (each["metadata"]["annotations"].get("andreas.io/status", "{}") for each in jobs)
    judged = sum("your last" in json.loads(each).get("evidence", "") for each in statuses)
    assert judged >= running, f"only {judged} forecasts rest on a team's history"


def measure(nodes, jobs, program="andreas", ours=True):
    store = large.populate(nodes, True, tenants.TEAMS)
    large.enqueue(store, jobs, tenants.TEAMS)
    tenants.add(store)
    settings = NO_STOPS | (tenants.config(nodes) if ours else {})
    with large.serving(store, program, settings) as service:
        start_cpu_s = cpu_s(service)
        first_plan_s = next_plan_s(service, (0, 0))
        wait_recorded(service, store)
        writes_per_job = store.writes["jobs"] / (nodes + jobs)
        relist(service, store)
        later = [replan_s(service, store, nodes + jobs + n) for n in range(REPLANS)]
        counted = service.metrics()
        seen = counted.series("andreas_jobs")
        assert counted("andreas_jobs", state="waiting") >= jobs, f"not all are waiting: {seen}"
        assert counted("andreas_jobs", state="running") == nodes, f"not all are running: {seen}"
        if ours:
            check_teams_and_history(service, store, nodes)
        peak_mib = service.memory_mib("VmHWM")
    medians = map(statistics.median, zip(*later, strict=True))
    return Result(start_cpu_s, first_plan_s, *medians, writes_per_job, peak_mib)


def figures(args):
    for resource, items in large.populate(1, with_jobs=True).objects.items():
        size = statistics.fmean(len(standin.encode(item)) for item in items.values())
        yield Figure(f"mean size of {resource}", size / 1000, "kB")
    results = defaultdict(list)
    for builds in against.turns(args):
        for name, program in builds.items():
            results[name].append(measure(args.nodes, args.jobs, program, name == "ours"))
    full = results["ours"][0]
    size = f"{args.nodes:,} nodes, {args.nodes + args.jobs:,} Jobs"
    yield Figure(f"{size}: CPU until ready", full.start_cpu_s, "s")
    peak_mib = max(each.peak_mib for each in results["ours"])
    label = f"peak memory, with {tenants.TEAMS} teams and a learned history"
    yield Figure(label, peak_mib, "MiB", at_most=250)
    yield Figure("first plan", full.first_plan_s, "s", at_most=2)
    yield Figure("later plans, median", full.replan_s, "s", at_most=2)
    yield Figure("CPU from an arrival until its plan is made", full.replan_cpu_s, "s")
    yield Figure("writes to each Job until all have a status", full.writes_per_job)
    if args.against:
        peaks = (statistics.median(r.peak_mib for r in results[n]) for n in ("ours", "theirs"))
        yield against.ratio("peak memory", *peaks, "MiB")
        starts = (statistics.median(r.start_cpu_s for r in results[n]) for n in ("ours", "theirs"))
        yield against.ratio("CPU until ready", *starts, "s", at_most=0.5)
        return
    tenths = {"nodes": (args.nodes // 10, args.jobs), "Jobs": (args.nodes, args.jobs // 10)}
    for what, size in tenths.items():
        tenth = measure(*size)
        for label, field, limit in (
            ("CPU until ready", "start_cpu_s", 15),
            ("CPU for an arrival", "replan_cpu_s", 15),
            ("peak memory", "peak_mib", 11),
        ):
            ratio = getattr(full, field) / getattr(tenth, field)
            yield Figure(f"ten times the {what}: {label}", ratio, "times", at_most=limit)
