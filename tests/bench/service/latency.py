"""From `kubectl apply` of a Job until its pod is bound, on an idle real control plane."""

import json
import statistics
import time

import live
from figure import Figure

from deploy.sandbox.wait import wait_until
from harness import V100, job, node

NODES, REST_S = 10, 0.5


def add_arguments(parser):
    parser.add_argument("--jobs", type=int, default=20)


def apply_s(sandbox, name):
    """The times from kubectl's start until its exit, and until the kubelet sees the pod."""
    manifest = json.dumps(job(name, runtime="1h", deadline="1h", sim_runtime="10ms"))
    began = time.time()
    sandbox.kubectl("apply", "--namespace", live.NAMESPACE, "-f-", stdin=manifest)
    applied = time.time()
    runs = wait_until(lambda: [run for run in sandbox.kubelet.runs if run.job == name], name)
    time.sleep(REST_S)
    return applied - began, runs[0].start - began


def figures(args):
    with live.cluster([node(f"gpu-{n}", V100, 4) for n in range(NODES)]) as (sandbox, _):
        times = [apply_s(sandbox, f"train-{n}") for n in range(args.jobs)]
    applied, bound = zip(*times, strict=True)
    yield Figure("kubectl apply alone, median", statistics.median(applied), "s")
    yield Figure("from its start until the pod is bound, median", statistics.median(bound), "s")
    yield Figure(f"the slowest of {args.jobs}", max(bound), "s", at_most=1)
