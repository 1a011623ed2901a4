"""The sandbox as a whole."""

import json
import math
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import nodes
from .api import Json, Watch, path
from .control_plane import NAMESPACE, ControlPlane
from .kubelet import Kubelet
from .process import HOST, ROOT, Ports, run
from .service import Forwarder
from .system_node import LocalPod, SystemNode
from .wait import SandboxError, wait_until
from .workload import Timing

CHART = ROOT / "charts/andreas"
RELEASE = "andreas"


def merge(base: Json, override: Json) -> Json:
    """Merges nested objects, as Helm merges values."""
    merged = dict(base)
    for key, value in override.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged


class Sandbox:
    """Everything stops when the `with` block ends, or when this process dies.

    with Sandbox(speedup=600) as sandbox:
        sandbox.install({"config": {"energy": {"pricePerKWh": 0.3}}})
        sandbox.create_all([nodes.node("gpu-1", nodes.V100, 4)])
        sandbox.kubectl("apply", "-f", "job.yaml")
    """

    def __init__(
        self,
        speedup: float = 1,
        default_runtime_s: float = math.inf,
        apiserver_args: Sequence[str] = (),
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="andreas-sandbox-"))
        self.ports = Ports()
        self.plane = ControlPlane(self.folder, self.ports, apiserver_args)
        self.api = self.plane.api
        self._closed = threading.Event()
        self.kubelet = Kubelet(self.api, Timing(speedup, runtime_s=default_runtime_s), self._closed)
        self.system = SystemNode(self.plane, self.ports, self._closed)
        self.base_values: Json = {
            "replicaCount": 1,
            "config": {"gpuTypes": [gpu_type.config() for gpu_type in nodes.GPU_TYPES]},
            "nodeSelector": {"kubernetes.io/hostname": nodes.SYSTEM_NODE},
            "tolerations": [{**nodes.SYSTEM_TAINT, "operator": "Exists"}],
            "shutdownDelaySeconds": 1,
            # The Service listens on these.
            "webhook": {"servicePort": self.ports.take()},
            "metrics": {"port": self.ports.take()},
            "planPage": {"port": self.ports.take()},
        }
        if speedup != 1:
            self.base_values["config"]["simulation"] = {"speedup": speedup}

    def __enter__(self) -> "Sandbox":
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        self.plane.start()
        Watch(self.api, path("pods"), self._pod_changed, self._pod_deleted, self._closed)
        system_node = nodes.node(nodes.SYSTEM_NODE, None, taints=[nodes.SYSTEM_TAINT])
        self.api.create(merge(system_node, {"status": self.system.endpoint}))
        self.create_namespace(NAMESPACE, {"pod-security.kubernetes.io/enforce": "restricted"})

    def close(self) -> None:
        self._closed.set()
        try:
            self.system.stop()
        finally:
            self.plane.stop()
            self.ports.release()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _pod_changed(self, pod: Json) -> None:
        if node := pod["spec"].get("nodeName"):
            own = node == nodes.SYSTEM_NODE and pod["metadata"]["namespace"] == NAMESPACE
            (self.system if own else self.kubelet).pod_changed(pod)

    def _pod_deleted(self, uid: str) -> None:
        self.system.pod_deleted(uid)
        self.kubelet.pod_deleted(uid)

    @property
    def replicas(self) -> list[LocalPod]:
        """The Deployment's pods that are not being deleted, oldest first."""
        pods = list(self.system.pods.values())
        return [pod for pod in pods if "andreas" in pod.containers and not pod.ending.is_set()]

    @property
    def crashes(self) -> list[str]:
        """Exits of andreas that nobody asked for, and failures to stop cleanly."""
        containers = self.system.containers
        return [crash for each in containers if each.name == "andreas" for crash in each.crashes]

    def forward_plan_page(self, port: int) -> Forwarder:
        """Serves the page on this port from whichever replica there is, a ready one first."""

        def backends() -> list[int]:
            pods = [pod for pod in self.replicas if pod.ready] or self.replicas
            return [pod.port("plan") for pod in pods]

        return Forwarder((HOST, port), backends)

    def create_namespace(self, name: str, labels: dict[str, str] | None = None) -> None:
        """The user "tenant" gets the role `edit` in it."""
        self.api.create({"kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        if name != NAMESPACE:
            binding = {
                "kind": "RoleBinding",
                "metadata": {"name": "tenant"},
                "roleRef": {"kind": "ClusterRole", "name": "edit"},
                "subjects": [{"kind": "User", "name": "tenant"}],
            }
            self.api.create(binding, name)
        account = path("serviceaccounts", name, "default")
        wait_until(lambda: self.api.get(account), f"the ServiceAccount of {name}")

    def create_all(self, manifests: Iterable[Json], namespace: str = "") -> list[Json]:
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda manifest: self.api.create(manifest, namespace), manifests))

    def install(
        self, values: Json | None = None, *args: str, chart: Path = CHART, wait: bool = True
    ) -> None:
        """Installs or upgrades the chart with these values over `base_values`."""
        merged = merge(self.base_values, values or {})
        self._follow(merged["config"])
        self.helm(
            "upgrade", "--install", RELEASE, str(chart), "-f-", *args, stdin=json.dumps(merged)
        )
        if wait:
            self.wait_ready()

    def configure(self, config: Json, files: Mapping[str, str] | None = None) -> None:
        """Quicker than `install` with the values `config` and `configFiles`, to the same effect."""
        merged = merge(self.base_values["config"], config)
        self._follow(merged)
        self.write_config_files({"config.yaml": json.dumps(merged, indent=2), **(files or {})})

    def write_config_files(self, files: Mapping[str, str]) -> None:
        """Returns once the pods have them. It writes as Helm, so that upgrades see no conflict."""
        name = f"{RELEASE}-config"
        metadata = self.api.get(path("configmaps", NAMESPACE, name))["metadata"]
        kept = {key: metadata[key] for key in ("name", "labels", "annotations")}
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": kept, "data": dict(files)}
        target = path("configmaps", NAMESPACE, name, fieldManager="helm", force="true")
        self.api.patch(target, manifest, "apply")
        wanted = {key: text.encode() for key, text in files.items()}
        wait_until(lambda: wanted.items() <= self.system.files["configmaps", name].items(), name)
        for replica in self.replicas:
            replica.sync_volumes()

    def _follow(self, config: Json) -> None:
        self.kubelet.timing = Timing.read(config, self.kubelet.timing.runtime_s)

    def wait_ready(self) -> None:
        """Waits until the rollout is over, the old pods are gone and the new ones are ready."""

        def settled() -> bool:
            if self.crashes:
                raise SandboxError(self.crashes[0])
            deployment = self.api.get(path("deployments", NAMESPACE, RELEASE))
            wanted, status = deployment["spec"]["replicas"], deployment["status"]
            counts = [
                status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")
            ]
            return (
                status.get("observedGeneration") == deployment["metadata"]["generation"]
                and counts == [wanted] * 3
                and sum(pod.ready for pod in self.replicas) == wanted
                and sum(c.running for c in self.system.containers if c.name == "andreas") == wanted
            )

        try:
            wait_until(settled, "the chart's pods to be ready", 120)
        except SandboxError as error:
            tails = [container.tail() for container in self.system.containers]
            raise SandboxError("\n".join([str(error), *tails])) from None

    def wait_scheduler(self) -> LocalPod:
        """The replica whose kube-scheduler leads. It is ready some time before it binds pods."""
        return wait_until(
            lambda: next((pod for pod in self.replicas if pod.schedules), None),
            "a leading kube-scheduler",
        )

    def wait_gone(self) -> None:
        """After an uninstall."""
        pods = path("pods", NAMESPACE, labelSelector="app.kubernetes.io/component=scheduler")
        wait_until(lambda: not self.api.items(pods), "the chart's pods to go")

    def command(
        self, *command: str, user: str = "admin", stdin: str = "", check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Runs kubectl, helm or andreas against this cluster."""
        env = {
            "KUBECONFIG": str(self.plane.kubeconfig(user)),
            "KUBECACHEDIR": str(self.folder / "cache"),
            "HELM_CACHE_HOME": str(self.folder / "cache"),
        }
        return run(command, env, stdin, check)

    def kubectl(self, *args: str, stdin: str = "") -> str:
        return self.command("kubectl", *args, stdin=stdin).stdout

    def helm(self, *args: str, stdin: str = "") -> str:
        return self.command("helm", "--namespace", NAMESPACE, *args, stdin=stdin).stdout
