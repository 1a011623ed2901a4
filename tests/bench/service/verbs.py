"""Filter and prioritize with 5,000 node names: against a Go extender, then under load.

The API server is the stand-in. One sample is a filter and a prioritize call on a kept connection,
from a process of its own that reads the replies without decoding them.
"""

import http.client
import itertools
import json
import multiprocessing
import statistics
import threading
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

import against
import large
import objects
import standin
from figure import Figure, percentile

from deploy.sandbox.api import http_request
from deploy.sandbox.process import HOST, ROOT, Ports, Process
from deploy.sandbox.wait import wait_until

PEER = ROOT / "build/bench/peer"
ROUNDS, BINDERS = 5, 16
# kube-scheduler does its own filtering and scoring between calls.
PAUSE_S = 0.002


def add_arguments(parser):
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--jobs", type=int, default=10000, help="that wait, for the planner")
    parser.add_argument("--samples", type=int, default=300, help="in each of five rounds")
    against.add_arguments(parser)


def post(connection, verb, body):
    connection.request("POST", f"/{verb}", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    data = reply.read()
    assert reply.status == 200, data
    return data


def sample_ms(port, body, count):
    samples = []
    with closing(http.client.HTTPConnection(HOST, port)) as connection:
        post(connection, "filter", body)
        for _ in range(count):
            time.sleep(PAUSE_S)
            began = time.perf_counter()
            post(connection, "filter", body)
            post(connection, "prioritize", body)
            samples.append((time.perf_counter() - began) * 1000)
    return samples


def check_answers(port, body, nodes):
    passed = json.loads(http_request(port, "/filter", body)[1])["NodeNames"]
    scores = json.loads(http_request(port, "/prioritize", body)[1])
    assert len(passed) == nodes, f"only {len(passed)} nodes pass"
    assert len({each["Score"] for each in scores}) > 1, "all nodes score the same"


@contextmanager
def go_peer():
    ports = Ports()
    port = ports.take()
    peer = Process([str(PEER), f"{HOST}:{port}"], PEER.with_suffix(".log"))
    peer.start()
    try:
        wait_until(lambda: http_request(port, "/"), "the Go extender")
        yield port
    finally:
        peer.kill()
        ports.release()


@contextmanager
def binds_in_flight(store, port, nodes):
    """Each binder adds a pod, binds it, which the stand-in takes 50 ms to answer, and removes it.
    Every such change calls for a plan."""
    stop, numbers = threading.Event(), itertools.count()

    def keep_binding():
        with closing(http.client.HTTPConnection(HOST, port)) as connection:
            while not stop.is_set():
                number = next(numbers)
                pod = store.put("pods", objects.pending_pod(f"bound-{number}"))
                namespace, name = standin.key_of(pod)
                request = {"PodName": name, "PodNamespace": namespace}
                request |= {
                    "PodUID": pod["metadata"]["uid"],
                    "Node": objects.node_name(number % nodes),
                }
                # It is refused if andreas has yet to hear that the node's last pod has gone.
                post(connection, "bind", standin.encode(request))
                store.remove("pods", (namespace, name))

    with ThreadPoolExecutor(BINDERS) as pool:
        binders = [pool.submit(keep_binding) for _ in range(BINDERS)]
        try:
            yield
        finally:
            stop.set()
        for binder in binders:
            binder.result()


@dataclass
class Result:
    quiet: list = field(default_factory=list)
    busy: list = field(default_factory=list)
    plans: int = 0
    binds: int = 0


def measure_under_load(args, store, service, sample, result):
    large.enqueue(store, args.jobs)
    service.wait(lambda: service.metrics()("andreas_jobs") == args.jobs, "the queue")
    plans_before, _ = large.plans(service)
    with binds_in_flight(store, service.extender_port, args.nodes):
        result.busy += sample(service.extender_port, ROUNDS)
    result.plans += int(large.plans(service)[0] - plans_before)
    result.binds += int(service.metrics()("andreas_binds_total", result="success"))
    service.process.kill()  # it would go on planning beside the next build


def take_turn(args, builds, body, sample, results):
    """Quiet rounds alternate between the extenders. Then each build bears the load alone."""
    stores = {name: large.populate(args.nodes, with_jobs=False) for name in builds}
    with go_peer() as go_port, ExitStack() as stack:
        services = {
            name: stack.enter_context(large.serving(stores[name], program))
            for name, program in builds.items()
        }
        for service in services.values():
            check_answers(service.extender_port, body, args.nodes)
        for _ in range(ROUNDS):
            results["Go"].quiet += sample(go_port)
            for name, service in services.items():
                results[name].quiet += sample(service.extender_port)
        for name, service in services.items():
            measure_under_load(args, stores[name], service, sample, results[name])


def compare(ours, theirs):
    yield Figure("the other build: plans made under load", theirs.plans, at_least=1)
    yield Figure("the other build: pods bound under load", theirs.binds, at_least=BINDERS)
    for label, both in {
        "quiet": (ours.quiet, theirs.quiet),
        "under load": (ours.busy, theirs.busy),
    }.items():
        yield against.ratio(f"{label}, median", *map(statistics.median, both), "ms")
        yield against.ratio(f"{label}, p99", *(percentile(each, 0.99) for each in both), "ms")


def figures(args):
    names = [objects.node_name(index) for index in range(args.nodes)]
    body = standin.encode({"Pod": objects.pending_pod("next"), "Nodes": None, "NodeNames": names})
    yield Figure(f"a request with {args.nodes:,} names", len(body) / 1000, "kB")
    results = defaultdict(Result)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as client:
        client.submit(int).result()  # forks while this process is small and has one thread

        def sample(port, rounds=1):
            return client.submit(sample_ms, port, body, rounds * args.samples).result()

        for builds in against.turns(args):
            take_turn(args, builds, body, sample, results)
    go, ours = results["Go"].quiet, results["ours"]
    for label, samples in (("Go", go), ("andreas", ours.quiet), ("andreas under load", ours.busy)):
        yield Figure(f"{label}: filter + prioritize, median", statistics.median(samples), "ms")
        yield Figure(f"{label}: p99", percentile(samples, 0.99), "ms")
    yield Figure("plans made under load", ours.plans, at_least=1)
    yield Figure("pods bound under load", ours.binds, at_least=BINDERS)
    speed = statistics.median(go) / statistics.median(ours.quiet)
    yield Figure("speed against Go", speed, "times", at_least=4.5)
    tail = percentile(ours.busy, 0.99) / percentile(ours.quiet, 0.99)
    yield Figure("p99 under load against quiet", tail, "times", at_most=3)
    if args.against:
        yield from compare(ours, results["theirs"])
