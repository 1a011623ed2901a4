"""Pods bound a second by a real kube-scheduler on 1,000 nodes, with and without the extender.

Both schedulers have the chart's configuration, with the client's rate limit lifted. Each is started
once its pods are waiting, and timed from its first bind to its last. No kubelet runs the pods.
Every round starts on an empty cluster, and andreas is stopped during those without the extender.
A shared machine's speed drifts, so each round is compared with the plain one next to it.
"""

import statistics
import time
from contextlib import contextmanager, nullcontext

import live
import usage
from figure import Figure

from deploy.sandbox.control_plane import NAMESPACE
from deploy.sandbox.process import HOST, Process
from deploy.sandbox.wait import wait_until
from harness import KUEUE, UNPLANNED, V100, node, path, pod

PATIENCE_S, SETTLE_S = 300, 1
VALUES = {
    "config": KUEUE | {"jobs": {"startTimeout": "1h"}},
    "kubeScheduler": {"kubeApi": {"qps": 2000, "burst": 4000}},
}


def add_arguments(parser):
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods", type=int, default=1000, help="in each round")
    parser.add_argument("--rounds", type=int, default=6, help="of each kind, taken in turn")


def scheduler(sandbox, replica, extended):
    """The chart's, without leader election. `replica` only lends its extender."""
    text = sandbox.api.get(path("configmaps", NAMESPACE, "andreas-scheduler"))["data"][
        "scheduler.yaml"
    ]
    text = text.replace("leaderElect: true", "leaderElect: false")
    text = text.replace(
        "clientConnection:", f"clientConnection:\n  kubeconfig: {sandbox.plane.kubeconfig('admin')}"
    )
    text = text.replace(f"{HOST}:8888", f"{HOST}:{replica.pod.port(8888)}")
    if not extended:
        text = text.partition("extenders:")[0].replace(
            "schedulerName: andreas", "schedulerName: plain"
        )
    file = sandbox.folder / "bench-scheduler.yaml"
    file.write_text(text)
    return Process(
        ["kube-scheduler", f"--config={file}", "--secure-port=0"], file.with_suffix(".log")
    )


def stand_by(sandbox, replica):
    """Takes the Lease of the chart's own scheduler, whose pod would be unready without it."""
    taken = {"spec": {"holderIdentity": "bench", "leaseDurationSeconds": 86400}}
    lease = path("leases", NAMESPACE, "andreas-scheduler")
    wait_until(lambda: sandbox.api.get(lease), "the scheduler's Lease")
    replica.scheduler.kill()
    sandbox.api.patch(lease, taken)
    replica.scheduler.spared = True  # from its probe, which fails while andreas is stopped
    replica.scheduler.start()
    replica.wait_ready()


def is_quiet(replica):
    before = replica.metrics()("andreas_events_total")
    time.sleep(SETTLE_S)
    return replica.metrics()("andreas_events_total") == before


def one_round(sandbox, replica, kind, count):
    """Returns pods a second, and each program's CPU time for a pod, in ms."""
    namespace = f"{kind}-{time.monotonic_ns()}"
    sandbox.create_namespace(namespace)
    manifests = [
        pod(
            f"pod-{n}",
            spec={"schedulerName": "plain" if kind == "plain" else "andreas"},
            labels=UNPLANNED if kind == "scored" else None,
            runtime="1h",
            deadline="1h",
        )
        for n in range(count)
    ]
    ungated, bound, readings = set(), {}, []
    process = scheduler(sandbox, replica, kind != "plain")
    programs = {
        "kube-scheduler": process,
        "the API server": sandbox.plane.apiserver,
        "etcd": sandbox.plane.etcd,
    } | ({} if kind == "plain" else {"andreas": replica.andreas})

    def seen(item, now):
        if not item["spec"].get("schedulingGates"):
            ungated.add(item["metadata"]["name"])
        if item["spec"].get("nodeName") and item["metadata"]["name"] not in bound:
            if len(bound) in (0, count - 1):
                readings.append({name: usage.cpu_s(each) for name, each in programs.items()})
            bound[item["metadata"]["name"]] = now

    with live.watching(sandbox.api, path("pods", namespace), seen):
        sandbox.create_all(manifests, namespace)
        wait_until(lambda: len(ungated) == count, "the plan to release every pod", PATIENCE_S)
        if kind == "plain":
            time.sleep(SETTLE_S)
        else:
            wait_until(lambda: is_quiet(replica), "andreas to finish its writes", PATIENCE_S)
        process.start()
        try:
            wait_until(lambda: len(bound) == count, "every pod to be bound", PATIENCE_S)
        finally:
            process.kill()
    sandbox.api.delete(path("pods", namespace), gracePeriodSeconds=0)
    first, last = readings
    cpu_ms = {name: 1000 * (last[name] - first[name]) / (count - 1) for name in programs}
    return (count - 1) / (max(bound.values()) - min(bound.values())), cpu_ms


@contextmanager
def without_andreas(replica):
    wait_until(lambda: is_quiet(replica), "andreas to finish its writes", PATIENCE_S)
    replica.andreas.stop()
    yield
    replica.andreas.start()
    replica.wait_ready()
    wait_until(lambda: replica.leads, "a leader")


def figures(args):
    nodes = [node(f"gpu-{n}", V100, 8) for n in range(args.nodes)]
    with live.cluster(nodes, VALUES) as (sandbox, replica):
        sandbox.kubelet.pod_changed = lambda _: None
        sandbox.plane.default_scheduler.kill()
        stand_by(sandbox, replica)
        rates = {"plain": [], "scored": [], "planned": []}
        costs = {kind: [] for kind in rates}
        turns = (["scored", "plain", "planned"], ["planned", "plain", "scored"])
        for kind in (kind for turn in range(args.rounds) for kind in turns[turn % 2]):
            with without_andreas(replica) if kind == "plain" else nullcontext():
                rate, cpu_ms = one_round(sandbox, replica, kind, args.pods)
            rates[kind].append(rate)
            costs[kind].append(cpu_ms)
            yield Figure(f"{args.pods:,} pods on {args.nodes:,} nodes: {kind}", rate, "a second")
    for kind, rounds in costs.items():
        for name in rounds[0]:
            median = statistics.median(each[name] for each in rounds)
            yield Figure(f"{kind}: CPU of {name}", median, "ms a pod")
    for kind, target in (("scored", 80), ("planned", 100)):
        pairs = zip(rates[kind], rates["plain"], strict=True)
        share = 100 * statistics.median(rate / plain for rate, plain in pairs)
        yield Figure(f"{kind} against plain", share, "%", at_least=target)
