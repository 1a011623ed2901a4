"""Other projects' real CRDs and controllers, from the checkouts in $UPSTREAM.

What is installed stays for the life of the test process's sandbox.
"""

import base64
import functools
import json
import os
from contextlib import contextmanager
from pathlib import Path

from deploy.sandbox.api import path
from deploy.sandbox.process import HOST, Process, run
from deploy.sandbox.wait import SandboxError, wait_until

from . import shared

_DEFINITIONS = {
    "kueue": "kueue/config/components/crd/bases/*.yaml",
    "JobSet": "jobset/config/components/crd/bases/*_jobsets.yaml",
    "PyTorchJob": "training-operator/manifests/base/crds/*_pytorchjobs.yaml",
    "TrainJob": "trainer/manifests/base/crds/trainer.*.yaml",
    "RayJob": "kuberay/ray-operator/config/crd/bases/*_rayjobs.yaml",
    "RayCluster": "kuberay/ray-operator/config/crd/bases/*_rayclusters.yaml",
    "MPIJob": "mpi-operator/manifests/base/*_mpijobs.yaml",
    "LeaderWorkerSet": "lws/config/crd/bases/*.yaml",
}
_KUEUE_CONVERTS = "localqueues clusterqueues workloads cohorts multikueueclusters"
_KUEUE_WORKERS = {  # as in its released configuration
    "Job.batch": 5,
    "Pod": 5,
    "Workload.kueue.x-k8s.io": 10,
    "LocalQueue.kueue.x-k8s.io": 5,
    "ClusterQueue.kueue.x-k8s.io": 5,
}


def files(pattern):
    folder = Path(os.environ["UPSTREAM"]).resolve()
    found = sorted(folder.glob(pattern))
    if not found:
        raise SandboxError(f"{folder / pattern} is missing; see tests/e2e/README.md")
    return found


@functools.cache
def define(kind):
    install(shared.cluster().sandbox, kind)


def install(sandbox, kind):
    """Installs the CRDs of a kind, or with "kueue" all of Kueue's."""
    options = [f"--filename={file}" for file in files(_DEFINITIONS[kind])]
    sandbox.kubectl("apply", "--server-side", "--force-conflicts", *options)
    established = ["kubectl", "wait", "--for=condition=Established", *options]
    wait_until(lambda: not sandbox.command(*established, check=False).returncode, f"{kind}'s CRDs")


class Controller:
    """bin/NAME, as the administrator, with its webhooks on a loopback port."""

    def __init__(self, name, sandbox):
        self.name, self.sandbox = name, sandbox
        self.namespace = f"{name}-system"
        self.folder = sandbox.folder / name
        self.folder.mkdir()
        self.port = sandbox.ports.take()
        self.process, self.webhooks = None, []
        self.cert, self.key = self.folder / "tls.crt", self.folder / "tls.key"
        names = f"IP:{HOST},DNS:{name}-ca,DNS:{name}-webhook-service.{self.namespace}.svc"
        run(["openssl", "genrsa", "-traditional", "-out", self.key, "2048"])
        run(
            [
                *("openssl", "req", "-x509", "-days", "365", "-subj", f"/CN={name}"),
                *("-addext", f"subjectAltName={names}", "-key", self.key, "-out", self.cert),
            ]
        )

    def client_config(self, target):
        bundle = base64.b64encode(self.cert.read_bytes()).decode()
        return {"url": f"https://{HOST}:{self.port}{target}", "caBundle": bundle}

    def start(self, config):
        """Adds to its configuration what keeps it on loopback."""
        local = {
            "kind": "Configuration",
            "webhook": {"host": HOST, "port": self.port, "certDir": str(self.folder)},
            "metrics": {"bindAddress": "0"},
            "health": {"healthProbeBindAddress": f"{HOST}:{self.sandbox.ports.take()}"},
            "leaderElection": {"leaderElect": False},
        }
        file = self.folder / "config.yaml"
        file.write_text(json.dumps(config | local))
        self.process = Process(
            [str(files(f"bin/{self.name}")[0]), f"--config={file}"],
            self.sandbox.plane.logs / f"{self.name}.log",
            {"KUBECONFIG": str(self.sandbox.plane.kubeconfig("admin"))},
        )
        self.run()

    def run(self):
        self.process.start()

        def serves():
            if not self.process.running:
                raise SandboxError(f"{self.name} exited\n{self.process.tail()}")
            return "Serving webhook server" in self.process.output_of_this_run()

        wait_until(serves, f"{self.name}'s webhooks", 120)

    @contextmanager
    def configured(self, changes):
        """Restarts it with these keys, and afterwards without."""
        file = self.folder / "config.yaml"
        before = file.read_text()

        def restart(text):
            self.process.kill()
            file.write_text(text)
            self.run()

        restart(json.dumps(json.loads(before) | changes))
        yield
        restart(before)

    def register(self, resources):
        """Installs those of its webhooks that are for these resources."""
        manifests = files(f"{self.name}/config/**/webhook/manifests.yaml")[0]
        for document in filter(str.strip, manifests.read_text().split("---\n")):
            manifest = json.loads(
                self.sandbox.kubectl("create", "--dry-run=client", "-ojson", "-f-", stdin=document)
            )
            manifest["metadata"] = {"name": f"{self.name}-{manifest['metadata']['name']}"}
            manifest["webhooks"] = [
                hook
                | {
                    "clientConfig": self.client_config(hook["clientConfig"]["service"]["path"]),
                    "namespaceSelector": _outside("andreas", "kube-system"),
                }
                for hook in manifest["webhooks"]
                if set(hook["rules"][0]["resources"]) & set(resources.split())
            ]
            self.sandbox.kubectl("create", "-f-", stdin=json.dumps(manifest))
            self.webhooks.append(f"{manifest['kind']}/{manifest['metadata']['name']}")

    def unregister(self):
        self.sandbox.kubectl("delete", *self.webhooks)
        self.webhooks.clear()


def _outside(*namespaces):
    term = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": namespaces}
    return {"matchExpressions": [term]}


def start_kueue(sandbox, frameworks):
    """Kueue's CRDs must be there. It keeps the certificate that it finds in its Secret."""
    controller = Controller("kueue", sandbox)
    sandbox.create_namespace(controller.namespace)
    cert, key = controller.cert.read_text(), controller.key.read_text()
    secret = {"ca.crt": cert, "ca.key": key, "tls.crt": cert, "tls.key": key}
    metadata = {"name": "kueue-webhook-server-cert"}
    sandbox.api.create(
        {"kind": "Secret", "metadata": metadata, "stringData": secret}, controller.namespace
    )
    hook = {
        "conversionReviewVersions": ["v1"],
        "clientConfig": controller.client_config("/convert"),
    }
    for name in _KUEUE_CONVERTS.split():
        sandbox.api.patch(
            path("customresourcedefinitions", "", f"{name}.kueue.x-k8s.io"),
            {"spec": {"conversion": {"strategy": "Webhook", "webhook": hook}}},
        )
    controller.start(
        {
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "namespace": controller.namespace,
            "integrations": {"frameworks": frameworks},
            "controller": {"groupKindConcurrency": _KUEUE_WORKERS},
            "clientConnection": {"qps": 2000, "burst": 4000},
            "featureGates": {"VisibilityOnDemand": False},  # it would listen on every address
        }
    )
    return controller


@functools.cache
def kueue():
    """The real Kueue, for every kind of job and for plain pods."""
    for kind in ("kueue", "JobSet", "PyTorchJob", "TrainJob", "RayJob", "RayCluster"):
        define(kind)
    frameworks = [
        *("batch/job", "jobset.x-k8s.io/jobset", "kubeflow.org/pytorchjob", "pod"),
        *("ray.io/rayjob", "trainer.kubeflow.org/trainjob"),
    ]
    controller = start_kueue(shared.cluster().sandbox, frameworks)
    shared.lifetime.callback(controller.process.kill)
    controller.register(
        "clusterqueues resourceflavors workloads pods jobs jobsets pytorchjobs rayjobs trainjobs"
    )
    return controller


@functools.cache
def jobset():
    """The real JobSet controller."""
    define("JobSet")
    controller = Controller("jobset", shared.cluster().sandbox)
    controller.start(
        {
            "apiVersion": "config.jobset.x-k8s.io/v1alpha1",
            "internalCertManagement": {"enable": False},
        }
    )
    shared.lifetime.callback(controller.process.kill)
    controller.register("jobsets pods")
    return controller


@contextmanager
def leader_worker_set():
    """The real LeaderWorkerSet controller, and Kubernetes' StatefulSet controller for it."""
    define("LeaderWorkerSet")
    sandbox = shared.cluster().sandbox
    options = ["--controllers=statefulset", "--secure-port=0", "--leader-elect=false"]
    stateful_sets = Process(
        ["kube-controller-manager", f"--kubeconfig={sandbox.plane.kubeconfig('admin')}", *options],
        sandbox.plane.logs / "statefulsets.log",
    )
    shared.lifetime.callback(stateful_sets.kill)
    stateful_sets.start()
    controller = Controller("lws", sandbox)
    controller.start(
        {
            "apiVersion": "config.lws.x-k8s.io/v1alpha1",
            "internalCertManagement": {"enable": False},
        }
    )
    shared.lifetime.callback(controller.process.kill)
    controller.register("leaderworkersets pods")
    yield
    controller.unregister()
    controller.process.kill()
    stateful_sets.kill()
