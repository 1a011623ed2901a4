"""Series, memory and scrape time before and after 100,000 Jobs have run and been deleted.

The API server is the stand-in, and this module plays the Job controller and the kubelet: a Job that
andreas resumes gets a running pod on the planned node, succeeds, and is deleted with its pod.
"""

import json
import statistics
import threading
import time

import large
import objects
import standin
from figure import Figure

from deploy.sandbox.api import http_request
from deploy.sandbox.cluster import merge
from harness import timestamp

NODES, AT_ONCE, SCRAPES = 100, 500, 300
# andreas remembers a deleted Job for two minutes, then returns free memory every 20 s.
FORGET_S = 145


def add_arguments(parser):
    parser.add_argument("--jobs", type=int, default=100_000)


class Lives:
    """Each step follows andreas's record of the one before."""

    def __init__(self, store):
        self._store, self._room = store, threading.Semaphore(AT_ONCE)
        self._pods, self._submitted = {}, 0
        store.on_write = self._written

    def _written(self, resource, item):
        if resource != "jobs":
            return
        store, key = self._store, standin.key_of(item)
        record = json.loads(item["metadata"]["annotations"]["andreas.io/status"])
        if record["state"] == "Starting" and not item["spec"]["suspend"] and key not in self._pods:
            self._pods[key] = store.put("pods", objects.pod_of(item, 1, record["plan"]["nodes"][0]))
        elif record["state"] == "Running":
            now = timestamp(time.time())
            ended = [{"type": "Complete", "status": "True", "lastTransitionTime": now}]
            store.put("pods", merge(self._pods[key], {"status": {"phase": "Succeeded"}}))
            store.put("jobs", merge(item, {"status": {"succeeded": 1, "conditions": ended}}))
        elif record["state"] == "Succeeded":
            store.remove("pods", standin.key_of(self._pods.pop(key)))
            store.remove("jobs", key)
            self._room.release()

    def run(self, service, count):
        for index in range(self._submitted, self._submitted + count):
            service.wait(lambda: self._room.acquire(timeout=1), "a Job to end")
            made = objects.training_job(index, 1, True, runtime="1m", deadline="1m")
            self._store.put("jobs", made)
        self._submitted += count
        service.wait(lambda: not self._store.objects["jobs"], "every Job to end")


def scrape_ms(port):
    began = time.perf_counter()
    http_request(port, "/metrics")
    return (time.perf_counter() - began) * 1000


def series(service):
    return {f"{name}{labels}" for name, labels, _ in service.metrics().samples}


def at_rest(service):
    time.sleep(FORGET_S)
    return {
        "series": len(series(service)),
        "memory, MiB": service.memory_mib("VmRSS"),
        "scrape, ms": statistics.median(scrape_ms(service.metrics_port) for _ in range(SCRAPES)),
    }


def figures(args):
    store, warm_up = standin.Store(), max(args.jobs // 20, AT_ONCE)
    for index in range(NODES):
        store.put("nodes", objects.gpu_node(index))
    lives = Lives(store)
    with large.serving(store) as service:
        lives.run(service, warm_up)
        before, known = at_rest(service), series(service)
        began = time.monotonic()
        lives.run(service, args.jobs)
        yield Figure(f"{args.jobs:,} Jobs took", time.monotonic() - began, "s")
        yield Figure("peak memory", service.memory_mib("VmHWM"), "MiB")
        after = at_rest(service)
        for name in series(service) - known:
            yield Figure(f"new series: {name}", 1)
        finished = int(service.metrics()("andreas_jobs_finished_total")) - warm_up
    yield Figure("Jobs counted as finished", finished, at_least=args.jobs, at_most=args.jobs)
    for measure, allowed in (("series", 1), ("memory, MiB", 1.1), ("scrape, ms", 1.5)):
        yield Figure(f"{measure}: baseline, after {warm_up:,} Jobs", before[measure])
        yield Figure(f"{measure}: at the end", after[measure], at_most=allowed * before[measure])
