"""The kubelet of every simulated GPU node: a pod is a timer, as workload.py describes.

GPUs are counted in the order of the pod watch, under one lock. Everything else about a pod happens
in order on one of a few workers.
"""

import math
import queue
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from .api import Api, Json, Watch, path
from .dra import DRIVER, claimed_gpus
from .nodes import GPU, PREFIX
from .pod_status import PodStatus
from .wait import Timers, spawn, wait_until
from .workload import Placement, Timing, Workload, gpus_in, pod_gpus

_WORKERS = 4
_MISSING_IMAGE, _ENDLESS_IMAGE = "missing", "endless"  # the pull fails, or goes on for ever
_TERMINATED, _KILLED = 143, 137


@dataclass
class Run:
    """One pod's stay on a node. Times are Unix seconds."""

    namespace: str
    pod: str
    job: str | None
    node: str
    gpu_type: str
    gpus: int
    start: float
    end: float | None = None
    exit_code: int | None = None
    stopped: bool = False  # it was told to end before its work was done


@dataclass(frozen=True)
class _Node:
    name: str
    gpu_type: str
    speed: float
    gpus: int
    prepares_claims: bool

    @classmethod
    def read(cls, node: Json) -> "_Node":
        annotations = node["metadata"].get("annotations", {})
        return cls(
            node["metadata"]["name"],
            annotations.get(f"{PREFIX}gpu-type", ""),
            float(annotations.get(f"{PREFIX}speed", 1)),
            int(annotations.get(f"{PREFIX}gpus", gpus_in(node["status"].get("allocatable", {})))),
            annotations.get(f"{PREFIX}driver") != "dead",
        )


@dataclass
class _Checkpoints:
    """A gang's pods share one progress. Other pods each pick up what a stopped one left."""

    shared: bool
    left: list[float] = field(default_factory=list)
    starts: int = 0

    def take(self) -> float | None:
        self.starts += 1
        if not self.left:
            return None
        return max(self.left) if self.shared else self.left.pop()


@dataclass
class _Pod:
    uid: str
    run: Run
    status: PodStatus
    workload: Workload | None = None
    checkpoints: _Checkpoints | None = None
    progress: float = 0
    working_since: float = 0
    deleting: bool = False
    devices: frozenset[str] = frozenset()  # of its GPUs, those that it has by claims
    message: str = ""  # its termination message


def _is_held_up(pod: _Pod, manifest: Json, node: _Node) -> bool:
    images = {each["image"] for each in manifest["spec"]["containers"]}
    if pod.devices and not node.prepares_claims:
        pod.status.waiting("ContainerCreating")
        pod.status.event("FailedPrepareDynamicResources", f"DRA driver {DRIVER} is not registered")
    elif _ENDLESS_IMAGE in images:
        pod.status.waiting("ContainerCreating")
        pod.status.event("Pulling", f'Pulling image "{_ENDLESS_IMAGE}"')
    elif _MISSING_IMAGE in images:
        pod.status.waiting("ImagePullBackOff")
    else:
        return False
    return True


class Kubelet:
    def __init__(self, api: Api, timing: Timing, closed: threading.Event) -> None:
        self.timing = timing
        self.runs: list[Run] = []
        self.faults: list[str] = []  # over-committed nodes, and errors in here
        self._api, self._closed = api, closed
        self._lock = threading.Lock()
        self._nodes: dict[str, _Node] = {}
        self._node_names: dict[str, str] = {}
        self._pods: dict[str, _Pod] = {}
        self._used_gpus: Counter[str] = Counter()
        self._device_users: Counter[tuple[str, str]] = Counter()  # by node and device
        self._checkpoints: dict[str, _Checkpoints] = {}
        self._timers = Timers()
        self._queues = [queue.SimpleQueue[Callable[[], None]]() for _ in range(_WORKERS)]
        for work in self._queues:
            spawn(self._work, work)
        Watch(api, path("nodes"), self._node_changed, self._node_deleted, closed)

    @property
    def empty(self) -> bool:
        """Whether it has heard that every pod has ended and every node with GPUs has gone."""
        ended = all(pod.run.end is not None for pod in list(self._pods.values()))
        return ended and not any(node.gpus for node in list(self._nodes.values()))

    def finish(self, namespace: str, name: str, exit_code: int = 0, message: str = "") -> None:
        """Ends now the running pods that have this name or belong to the Job of this name."""

        def running() -> list[_Pod]:
            return [
                pod
                for pod in list(self._pods.values())
                if pod.run.end is None
                and pod.run.namespace == namespace
                and name in (pod.run.pod, pod.run.job)
            ]

        for pod in wait_until(running, f"{name} to run", 30):
            pod.message = message
            self._exit_at(pod, 0, exit_code)

    def pod_changed(self, manifest: Json) -> None:
        metadata = manifest["metadata"]
        pod = self._pods.get(metadata["uid"])
        if manifest["status"]["phase"] in ("Succeeded", "Failed"):
            if pod:
                self._release(pod)
            return
        pod = pod or self._admit(manifest)
        if pod and (limit_s := manifest["spec"].get("activeDeadlineSeconds")):
            self._exit_at(pod, pod.run.start + limit_s, _KILLED)
        if pod and "deletionTimestamp" in metadata and not pod.deleting:
            pod.deleting = True
            self._enqueue(pod, lambda: self._terminate(pod, metadata["deletionGracePeriodSeconds"]))

    def pod_deleted(self, uid: str) -> None:
        if pod := self._pods.pop(uid, None):
            self._release(pod)

    def _node_changed(self, manifest: Json) -> None:
        node = _Node.read(manifest)
        self._nodes[node.name] = node
        self._node_names[manifest["metadata"]["uid"]] = node.name

    def _node_deleted(self, uid: str) -> None:
        """Does at once what the pod garbage collector would do after a minute."""
        name = self._node_names.pop(uid, "")
        self._nodes.pop(name, None)
        for pod in list(self._pods.values()):
            if pod.run.node == name and pod.run.end is None:
                pod.deleting = True
                self._exit_at(pod, 0, _KILLED)

    def _admit(self, manifest: Json) -> _Pod | None:
        metadata, name = manifest["metadata"], manifest["spec"]["nodeName"]
        devices = claimed_gpus(self._api, manifest)
        gpus = pod_gpus(manifest["spec"]) + len(devices)
        node = self._nodes.get(name)
        if not node or devices or self._used_gpus[name] + gpus > node.gpus:
            # The node watch may be behind.
            fresh = self._api.find(path("nodes", "", name))
            if not fresh:
                return None
            node = _Node.read(fresh)
        owners = metadata.get("ownerReferences", [])
        job = next((owner["name"] for owner in owners if owner["kind"] == "Job"), None)
        now = time.time()
        run = Run(metadata["namespace"], metadata["name"], job, name, node.gpu_type, gpus, now)
        pod = _Pod(metadata["uid"], run, PodStatus(self._api, manifest, self._closed))
        pod.devices = devices
        with self._lock:
            gpus -= sum(self._device_users[name, device] > 0 for device in devices)
            if gpus and self._used_gpus[name] + gpus > node.gpus:
                self._refuse(pod, f"{self._used_gpus[name]} of {node.gpus} are in use")
            else:
                self._used_gpus[name] += gpus
                self._device_users.update((name, device) for device in devices)
                self._enqueue(pod, lambda: self._start(pod, manifest, node))
        self._pods[pod.uid] = pod  # last, so that finish() queues behind the start
        return pod

    def _refuse(self, pod: _Pod, why: str) -> None:
        run = pod.run
        run.end = run.start
        message = f"over-commit: {run.pod} wants {run.gpus} GPUs on {run.node}, where {why}"
        self.faults.append(message)
        self._enqueue(pod, lambda: pod.status.exited(1, reason=f"OutOf{GPU}", message=message))

    def _start(self, pod: _Pod, manifest: Json, node: _Node) -> None:
        run = pod.run
        if _is_held_up(pod, manifest, node):
            return
        job = self._job(run)
        annotations = manifest["metadata"].get("annotations", {})
        pods, requested, resumed, first = 1, run.gpus, None, True
        if job:
            spec = job["spec"]
            annotations = {**job["metadata"].get("annotations", {}), **annotations}
            gang = (
                spec["completionMode"] == "Indexed"
                and spec["parallelism"] >= spec["completions"]
                and "backoffLimitPerIndex" not in spec
                and annotations.get("andreas.io/independent") != "true"
            )
            pods = spec["completions"] if gang else 1
            requested = pod_gpus(spec["template"]["spec"]) + len(pod.devices)
            with self._lock:
                saved = self._checkpoints.setdefault(job["metadata"]["uid"], _Checkpoints(gang))
                pod.checkpoints, resumed = saved, saved.take()
                first = saved.starts == 1
        placement = Placement(node.gpu_type, node.speed, run.gpus, pods, requested)
        workload = Workload.read(annotations, placement, self.timing)
        pod.progress = resumed or 0
        pod.working_since = run.start + (0 if resumed is None else workload.restart_s)
        pod.workload = workload
        self.runs.append(run)  # first, so that whoever sees the pod run also finds its Run
        pod.status.running()
        remaining_s = workload.runtime_s * max(1 - pod.progress, 1e-9)
        self._exit_at(pod, pod.working_since + remaining_s, workload.exit_code)
        if first:
            self._exit_at(pod, run.start + workload.crash_s, 1)
        self._report_later(pod, workload)

    def _report_later(self, pod: _Pod, workload: Workload) -> None:
        if workload.report_s < math.inf:
            when = max(time.time(), pod.working_since) + workload.report_s
            self._timers.at(when, lambda: self._enqueue(pod, lambda: self._report(pod, workload)))

    def _report(self, pod: _Pod, workload: Workload) -> None:
        run = pod.run
        if run.end is not None or run.stopped:
            return
        progress = min(pod.progress + (time.time() - pod.working_since) / workload.runtime_s, 1)
        target = path("jobs" if run.job else "pods", run.namespace, run.job or run.pod)
        annotations = {"andreas.io/progress": f"{progress:.4f}"}
        with suppress(OSError):
            self._api.patch(target, {"metadata": {"annotations": annotations}})
        self._report_later(pod, workload)

    def _job(self, run: Run) -> Json | None:
        if not run.job:
            return None
        target = path("jobs", run.namespace, run.job)
        return wait_until(lambda: [self._api.find(target)], "the API server")[0]

    def _terminate(self, pod: _Pod, grace_s: float) -> None:
        if pod.run.end is not None:
            # If it was deleted just as it finished, its success does not count, but its work stays.
            self._save_progress(pod, warned=True)
            pod.status.remove()
            return
        pod.run.stopped = True
        self._save_progress(pod, warned=True)
        stop_s = pod.workload.stop_s if pod.workload else 0
        if stop_s < math.inf:
            code = _TERMINATED if stop_s <= grace_s else _KILLED
            self._timers.at(
                time.time() + min(stop_s, grace_s),
                lambda: self._enqueue(pod, lambda: self._exit(pod, code)),
            )

    def _exit_at(self, pod: _Pod, when: float, code: int) -> None:
        """Only a call for now (`when` 0) ends a pod that has had its SIGTERM and stopped work."""

        def due() -> None:
            if not when or not pod.run.stopped:
                self._exit(pod, code)

        if when < math.inf:
            self._timers.at(when, lambda: self._enqueue(pod, due))

    def _exit(self, pod: _Pod, code: int) -> None:
        if pod.run.end is not None:
            return
        pod.run.exit_code = code
        self._release(pod)
        pod.status.exited(code, pod.message)
        if pod.deleting:
            pod.status.remove()

    def _release(self, pod: _Pod) -> None:
        with self._lock:
            if pod.run.end is not None:
                return
            pod.run.end = time.time()
            held = [(pod.run.node, device) for device in pod.devices]
            self._device_users.subtract(held)
            still_used = sum(self._device_users[each] > 0 for each in held)
            self._used_gpus[pod.run.node] -= pod.run.gpus - still_used
        if pod.run.exit_code != 0:
            self._save_progress(pod, warned=False)

    def _save_progress(self, pod: _Pod, warned: bool) -> None:
        with self._lock:
            if pod.workload and pod.checkpoints:
                gained = pod.workload.saved_progress(time.time() - pod.working_since, warned)
                pod.checkpoints.left.append(pod.progress + gained)
                pod.checkpoints = None

    def _enqueue(self, pod: _Pod, step: Callable[[], None]) -> None:
        self._queues[hash(pod.uid) % _WORKERS].put(step)

    def _work(self, steps: "queue.SimpleQueue[Callable[[], None]]") -> None:
        while not self._closed.is_set():
            try:
                steps.get()()
            except Exception:  # noqa: BLE001 (one bad annotation must not stop every node)
                self.faults.append(traceback.format_exc())
