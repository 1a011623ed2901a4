"""A busy cluster in the stand-in API server, and `andreas serve` on it."""

import json
import random
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import objects
import standin
import usage

from deploy.sandbox.api import http_request
from deploy.sandbox.nodes import GPU_TYPES
from deploy.sandbox.process import HOST, Ports, Process
from deploy.sandbox.wait import SandboxError, wait_until
from harness import Metrics

PODS_PER_NODE = 10
PATIENCE_S = 900
NIGHT = {"from": "22:00", "to": "06:00", "pricePerKWh": 0.1}
CONFIG = {
    "gpuTypes": [each.config() for each in GPU_TYPES],
    "energy": {"pricePerKWh": 0.25, "tariff": [NIGHT]},
}


def terms(rng):
    minutes = rng.randint(30, 720)
    chosen = {"runtime": f"{minutes}m", "deadline": f"{minutes * rng.randint(2, 8)}m"}
    chosen["late_cost"] = rng.randint(1, 5)
    return chosen | ({"checkpoint_interval": "10m"} if rng.random() < 0.7 else {})


def add_volume(store, namespace):
    """Every job mounts it, and is not planned without it."""
    volume = f"data-{namespace}"
    store.put("persistentvolumes", objects.named({"spec": {}}, volume))
    claim = {
        "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": volume},
        "status": {"phase": "Bound"},
    }
    store.put("persistentvolumeclaims", objects.named(claim, "data", namespace=namespace))


def populate(nodes, with_jobs, namespaces=objects.NAMESPACES):
    """Each node has 9 pods without GPUs and one on 5 to 7 of its 8, which is a Job's or else
    another scheduler's."""
    store, rng = standin.Store(), random.Random(1)
    for index in range(namespaces):
        add_volume(store, objects.namespace(index, namespaces))
    for index in range(nodes):
        name, gpus = objects.node_name(index), rng.randint(5, 7)
        running = objects.training_job(index, gpus, False, namespaces, **terms(rng))
        store.put("nodes", objects.gpu_node(index))
        holder = objects.pod_of(running, gpus, name)
        if with_jobs:
            store.put("jobs", running)
        else:
            holder["spec"]["schedulerName"] = "default-scheduler"
        store.put("pods", holder)
        for slot in range(1, PODS_PER_NODE):
            store.put("pods", objects.service_pod(index * PODS_PER_NODE + slot, name, namespaces))
    return store


def enqueue(store, count, namespaces=objects.NAMESPACES):
    """These Jobs can use 4 or 8 GPUs, so none starts."""
    rng, first = random.Random(2), len(store.objects["jobs"])
    for index in range(first, first + count):
        store.put(
            "jobs", objects.training_job(index, 4, True, namespaces, gpus="4,8", **terms(rng))
        )


class Service:
    def __init__(self, process, extender_port, metrics_port, plan_port):
        self.process, self.extender_port = process, extender_port
        self.metrics_port, self.plan_port = metrics_port, plan_port

    def metrics(self):
        return Metrics(http_request(self.metrics_port, "/metrics")[1])

    def memory_mib(self, field):
        return usage.memory_mib(self.process, field)

    def wait(self, check, what):
        def checked():
            if not self.process.running:
                raise SandboxError(f"andreas exited\n{self.process.tail()}")
            return check()

        return wait_until(checked, what, PATIENCE_S)


@contextmanager
def serving(store, program="andreas", settings=None):
    """Yields once it is ready. Its writes are not rate-limited."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="andreas-bench-")))
        server = stack.enter_context(standin.Server(store, folder))
        cluster = {
            "server": f"https://{HOST}:{server.server_address[1]}",
            "certificate-authority": str(server.certificate),
        }
        kubeconfig = {
            "clusters": [{"name": "bench", "cluster": cluster}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
            "current-context": "bench",
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        (folder / "config.yaml").write_text(json.dumps(CONFIG | (settings or {})))
        ports = Ports()
        stack.callback(ports.release)
        extender_port, metrics_port, plan_port = ports.take(), ports.take(), ports.take()
        flags = {
            "kubeconfig": folder / "kubeconfig",
            "config": folder / "config.yaml",
            "extender-address": f"{HOST}:{extender_port}",
            "metrics-address": f"{HOST}:{metrics_port}",
            "plan-address": f"{HOST}:{plan_port}",
            "kube-api-qps": 100_000,
        }
        command = [program, "serve", *(f"--{name}={value}" for name, value in flags.items())]
        process = Process(command, folder / "andreas.log")
        service = Service(process, extender_port, metrics_port, plan_port)
        service.process.start()
        stack.callback(service.process.kill)
        service.wait(lambda: http_request(metrics_port, "/readyz")[0] == 200, "readiness")
        yield service


def plans(service):
    """How many have been made, and in how many seconds."""
    metrics = service.metrics()
    return tuple(metrics(f"andreas_plan_duration_seconds_{part}") for part in ("count", "sum"))
