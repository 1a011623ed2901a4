"""API writes for a burst of 1,000 Jobs, and how long a stop and a start wait behind them.

It runs on the real control plane with the chart's rate limit, and counts in the API server's audit
log. As the burst ends, an urgent Job arrives that needs the GPU of one that can be stopped.
"""

import time
from collections import Counter

import live
from figure import Figure

from deploy.sandbox.nodes import PREFIX
from deploy.sandbox.wait import wait_until
from harness import V100, job, node, path
from harness.audit import Audit

NODES, PATIENCE_S = 12, 600
TAINT = {"key": f"{PREFIX}apart", "effect": "NoSchedule"}
APART = {
    "nodeSelector": {"kubernetes.io/hostname": "apart"},
    "tolerations": [TAINT | {"operator": "Exists"}],
}


def add_arguments(parser):
    parser.add_argument("--jobs", type=int, default=1000)


def first_run(sandbox, name):
    runs = sandbox.kubelet.runs
    return wait_until(lambda: next((run for run in runs if run.job == name), None), name)


def preempt(sandbox):
    """Seconds from the urgent Job's creation until the stop and until the start."""
    began = time.time()
    urgent = job("urgent", pod_spec=APART, runtime="1h", deadline="1h", late_cost=1000)
    sandbox.api.create(urgent, live.NAMESPACE)
    started = first_run(sandbox, "urgent").start
    return first_run(sandbox, "patient").end - began, started - began


def count_unexplained(sandbox):
    jobs = sandbox.api.items(path("jobs", live.NAMESPACE))
    return sum("andreas.io/status" not in each["metadata"]["annotations"] for each in jobs)


def figures(args):
    nodes = [node(f"gpu-{n}", V100, 8) for n in range(NODES)]
    nodes.append(node("apart", V100, 1, taints=[TAINT]))
    with live.cluster(nodes, {"config": {"jobs": {"minRunTime": "0s"}}}) as (sandbox, replica):
        patient = job(
            "patient", pod_spec=APART, runtime="1h", deadline="1d", checkpoint_interval="1m"
        )
        sandbox.api.create(patient, live.NAMESPACE)
        first_run(sandbox, "patient")
        audit, began = Audit(sandbox.plane.audit_log), time.time()
        burst = [job(f"burst-{n}", runtime="5s", deadline="1h") for n in range(args.jobs)]
        sandbox.create_all(burst, live.NAMESPACE)
        yield Figure(
            f"creating {args.jobs:,} Jobs of 5 s for {NODES * 8} GPUs", time.time() - began, "s"
        )
        stop_s, start_s = preempt(sandbox)
        yield Figure("from the urgent Job's creation until the other has stopped", stop_s, "s")
        yield Figure("until the urgent Job runs", start_s, "s")
        yield Figure("earlier Jobs still without a status by then", count_unexplained(sandbox))
        wait_until(
            lambda: replica.metrics()("andreas_jobs_finished_total") >= args.jobs,
            "every Job to end",
            PATIENCE_S,
        )
        yield Figure("until all have ended", time.time() - began, "s")
        writes = audit.writes()
    for resource, count in sorted(Counter(call.resource for call in writes).items()):
        yield Figure(f"writes for each Job: {resource}", count / args.jobs)
    yield Figure("writes for each Job: all", len(writes) / args.jobs)
    to_jobs = Counter(
        call.name for call in writes if call.name.startswith("burst") and call.resource == "jobs"
    )
    yield Figure("most writes to any one Job", max(to_jobs.values()))
    yield Figure("writes refused as conflicts", sum(call.status == 409 for call in writes))
