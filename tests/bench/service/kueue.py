"""andreas against the real Kueue on one control plane: time to bind 1,000 Jobs, CPU and memory.

All the Jobs fit at once. The time runs from the first Job's creation until the last pod is bound.
CPU time runs on until the controller is idle, so it includes the writes that come after a bind.
Each starts anew for its turn, while the other is not running. Kueue has the concurrency of its
released configuration. The rate limits of both, and of their kube-schedulers, are lifted.
"""

import os
import statistics
import time
from contextlib import contextmanager
from pathlib import Path

import live
import usage
from figure import Figure

from deploy.sandbox.cluster import RELEASE, Sandbox
from deploy.sandbox.wait import SandboxError, wait_until
from harness import GPU, V100, Replica, job, node, path, upstream
from harness.kueue import is_true, kueue_object, kueues

PATIENCE_S, IDLE_S, IDLE_CPU_S = 900, 5, 0.1
GPUS_PER_NODE = 8
LIFTED = {"qps": 2000, "burst": 4000}
MEASURES = {
    "until all are bound": "s",
    "its CPU": "s",
    "its peak memory": "MiB",
    "kube-scheduler's CPU": "s",
    "kube-scheduler's peak memory": "MiB",
    "the API server's CPU": "s",
}
COMPARED = ("until all are bound", "its CPU", "its peak memory")


def add_arguments(parser):
    parser.add_argument(
        "--upstream",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="holds Kueue's checkout as kueue, and the program as bin/kueue",
    )
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=3, help="of each")


@contextmanager
def andreas(sandbox, _namespace):
    """Yields its process, its kube-scheduler's, and what makes a Job one of its own."""
    sandbox.install({"kubeApi": LIFTED, "kubeScheduler": {"kubeApi": LIFTED}})
    replica = Replica(sandbox.wait_scheduler())
    wait_until(lambda: replica.leads, "a leader")
    yield replica.andreas, replica.scheduler, lambda name: job(name, runtime="1h", deadline="2h")
    sandbox.helm("uninstall", RELEASE, "--no-hooks")
    sandbox.wait_gone()
    sandbox.api.delete(path("leases", RELEASE))


class Kueue:
    def __init__(self, sandbox, gpus):
        upstream.install(sandbox, "kueue")
        self._controller = upstream.start_kueue(sandbox, ["batch/job"])
        resources = [{"name": GPU, "nominalQuota": gpus}]
        group = {"coveredResources": [GPU], "flavors": [{"name": "main", "resources": resources}]}
        queue = kueue_object("ClusterQueue", "main", namespaceSelector={}, resourceGroups=[group])
        sandbox.create_all([kueue_object("ResourceFlavor", "main"), queue])
        self._controller.process.kill()

    @contextmanager
    def __call__(self, sandbox, namespace):
        sandbox.plane.default_scheduler.restart()
        self._controller.run()
        self._controller.register("jobs workloads")
        sandbox.api.create(kueue_object("LocalQueue", "main", clusterQueue="main"), namespace)
        queue = path("localqueues", namespace, "main")
        wait_until(lambda: is_true(sandbox.api.get(queue), "Active"), "the queue", PATIENCE_S)
        yield (
            self._controller.process,
            sandbox.plane.default_scheduler,
            lambda name: kueues(job(name, pod_spec={"schedulerName": "default-scheduler"})),
        )
        self._controller.unregister()
        self._controller.process.kill()


def wait_idle(process):
    def idle():
        before_s = usage.cpu_s(process)
        time.sleep(IDLE_S)
        return usage.cpu_s(process) - before_s < IDLE_CPU_S

    wait_until(idle, f"{process.log.stem} to be idle", PATIENCE_S)


def measure(sandbox, namespace, controller, scheduler, manifests):
    """In the order of MEASURES."""
    bound = {}

    def seen(item, now):
        if item["spec"].get("nodeName"):
            bound.setdefault(item["metadata"]["labels"]["batch.kubernetes.io/job-name"], now)

    processes = controller, scheduler, sandbox.plane.apiserver
    wait_idle(controller)
    with live.watching(sandbox.api, path("pods", namespace), seen):
        before, began = [usage.cpu_s(each) for each in processes], time.time()
        sandbox.create_all(manifests, namespace)
        wait_until(lambda: len(bound) == len(manifests), "every Job to be bound", PATIENCE_S)
    wait_idle(controller)
    cpu_s = [usage.cpu_s(each) - start for each, start in zip(processes, before, strict=True)]
    peak_mib = [usage.memory_mib(each, "VmHWM") for each in processes]
    return max(bound.values()) - began, cpu_s[0], peak_mib[0], cpu_s[1], peak_mib[1], cpu_s[2]


def empty(sandbox, namespace):
    for each in sandbox.api.items(path("jobs", namespace)):  # one call for all would time out
        sandbox.api.delete(path("jobs", namespace, each["metadata"]["name"]))
    for resource in ("pods", "workloads"):
        listed = path(resource, namespace, limit="1")
        wait_until(lambda p=listed: not sandbox.api.items(p), f"the {resource} to go", PATIENCE_S)


def figures(args):
    os.environ["UPSTREAM"] = str(args.upstream)
    results = {"andreas": [], "Kueue": []}
    with Sandbox() as sandbox:
        count = -(-args.jobs // GPUS_PER_NODE)
        sandbox.create_all(node(f"gpu-{n}", V100, GPUS_PER_NODE) for n in range(count))
        contenders = [("andreas", andreas), ("Kueue", Kueue(sandbox, args.jobs))]
        for turn in range(args.turns):
            for name, running in reversed(contenders) if turn % 2 else contenders:
                namespace = f"{name.lower()}-{turn}"
                sandbox.create_namespace(namespace)
                with running(sandbox, namespace) as (controller, scheduler, build):
                    manifests = [build(f"job-{n}") for n in range(args.jobs)]
                    results[name].append(
                        measure(sandbox, namespace, controller, scheduler, manifests)
                    )
                    empty(sandbox, namespace)
                yield Figure(f"{name} binds {args.jobs:,} Jobs in", results[name][-1][0], "s")
        if problems := sandbox.crashes + sandbox.kubelet.faults:
            raise SandboxError(problems[0])
    for index, (label, unit) in enumerate(MEASURES.items()):
        medians = {name: statistics.median(r[index] for r in of) for name, of in results.items()}
        for name, median in medians.items():
            yield Figure(f"{name}, median: {label}", median, unit)
        if label in COMPARED:
            ratio = medians["andreas"] / medians["Kueue"]
            yield Figure("  andreas against Kueue", ratio, "times", at_most=1)
