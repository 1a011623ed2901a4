"""The chart in a sandbox, as the benchmarks on the real control plane use it."""

import threading
import time
from contextlib import contextmanager

from deploy.sandbox.api import Watch
from deploy.sandbox.cluster import Sandbox
from deploy.sandbox.wait import SandboxError, wait_until
from harness import Replica

NAMESPACE = "bench"


@contextmanager
def cluster(nodes, values=None):
    """Yields the sandbox and its one replica, leading. Fails after a crash or an over-commit."""
    with Sandbox() as sandbox:
        sandbox.create_namespace(NAMESPACE)
        sandbox.create_all(nodes)
        sandbox.install(values)
        replica = Replica(sandbox.replicas[0])
        wait_until(lambda: replica.leads, "a leader")
        yield sandbox, replica
        if problems := sandbox.crashes + sandbox.kubelet.faults:
            raise SandboxError(problems[0])


@contextmanager
def watching(api, target, changed):
    """Calls changed(object, the time at which it was seen)."""
    closed = threading.Event()

    def seen(item):
        if not closed.is_set():
            changed(item, time.time())

    Watch(api, target, seen, lambda _: None, closed)
    try:
        yield
    finally:
        closed.set()
