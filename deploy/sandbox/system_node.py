"""The node on which the chart's own pods really run, as local processes.

Arguments, files, credentials and probes come from the pod. Only addresses and paths are rewritten.
"""

import base64
import re
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from .api import Json, Watch, path
from .container import Container
from .control_plane import NAMESPACE, ControlPlane
from .log_server import LogServer
from .pod_status import PodStatus
from .process import HOST, Ports
from .service import Forwarder
from .wait import spawn, wait_until

_TOKEN_LIFE_S = 30 * 86400


def _publish(folder: Path, files: Mapping[str, bytes]) -> None:
    """Swaps a volume's files as a kubelet does: all at once, behind the link ..data."""
    data = folder / "..data"
    old = {file.name: file.read_bytes() for file in data.iterdir()} if data.exists() else None
    if old == files:
        return
    previous, version = data.resolve(), folder / f"..{time.time_ns()}"
    version.mkdir(parents=True)
    for name, content in files.items():
        (version / name).write_bytes(content)
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").replace(data)
    for name in files.keys() - (old or {}):
        (folder / name).symlink_to(f"..data/{name}")
    if old is not None:
        for name in old.keys() - files:
            (folder / name).unlink()
        shutil.rmtree(previous)


class LocalPod:
    def __init__(self, node: "SystemNode", manifest: Json) -> None:
        self.name: str = manifest["metadata"]["name"]
        self.labels: dict[str, str] = manifest["metadata"].get("labels", {})
        self.containers: dict[str, Container] = {}
        self.ending = threading.Event()
        self._node, self._spec = node, manifest["spec"]
        self._folder = node.plane.folder / "pods" / f"{self.name}-{manifest['metadata']['uid'][:8]}"
        self._folder.mkdir(parents=True)
        self._ports: dict[int, int] = defaultdict(node.ports.take)
        self._status = PodStatus(node.plane.api, manifest, node.closed)
        self._unready: frozenset[str] | None = None
        self._volume_lock, self._status_lock = threading.Lock(), threading.Lock()

    @property
    def andreas(self) -> Container:
        return self.containers["andreas"]

    @property
    def scheduler(self) -> Container:
        return self.containers["kube-scheduler"]

    @property
    def ready(self) -> bool:
        containers = list(self.containers.values())
        return bool(containers) and all(c.ready for c in containers) and not self.ending.is_set()

    @property
    def schedules(self) -> bool:
        """Whether its kube-scheduler leads. The Lease names the host, which the replicas share."""
        scheduler = self.scheduler
        return scheduler.running and "acquired lease" in scheduler.output_of_this_run().lower()

    def port(self, port: str | int) -> int:
        """The loopback port that stands for a port of the pod, given by number or name."""
        for container in self._spec["containers"]:
            for declared in container.get("ports", []):
                if declared.get("name") == port:
                    port = declared["containerPort"]
        return self._ports[int(port)]

    @property
    def token(self) -> str:
        return (self._folder / "token").read_text()

    def rotate_token(self) -> None:
        target = path("serviceaccounts", NAMESPACE, f"{self._spec['serviceAccountName']}/token")
        holder = {"kind": "Pod", "apiVersion": "v1", "name": self.name}
        request = {"spec": {"expirationSeconds": _TOKEN_LIFE_S, "boundObjectRef": holder}}
        reply = wait_until(lambda: self._node.plane.api.request("POST", target, request), "a token")
        (self._folder / "token.new").write_text(reply["status"]["token"])
        (self._folder / "token.new").replace(self._folder / "token")

    def route_api(self, port: int) -> None:
        """From its next start, andreas reaches the API server through this port."""
        kubeconfig = self._folder / "andreas.kubeconfig"
        self._node.plane.write_kubeconfig(kubeconfig, self._folder / "token", port)

    def sync_volumes(self) -> bool:
        """False while a ConfigMap or Secret is missing."""
        with self._volume_lock:
            sources = {
                volume["name"]: self._node.files.get(
                    ("configmaps", volume["configMap"]["name"])
                    if "configMap" in volume
                    else ("secrets", volume["secret"]["secretName"])
                )
                for volume in self._spec.get("volumes", [])
                if "configMap" in volume or "secret" in volume
            }
            for name, files in sources.items():
                if files is not None:
                    _publish(self._folder / name, files)
        return None not in sources.values()

    def run(self) -> None:
        while not self.sync_volumes() and not self.ending.wait(0.1):
            pass
        if not self.ending.is_set():
            self.rotate_token()
            self.containers = {spec["name"]: self._build(spec) for spec in self._spec["containers"]}
            for container in self.containers.values():
                container.start()
        if self._spec["restartPolicy"] == "Always":
            for keeper in [spawn(self._keep, each) for each in self.containers.values()]:
                keeper.join()
        else:
            self._status.running()
            while any(c.running for c in self.containers.values()) and not self.ending.wait(0.05):
                pass
            for container in self.containers.values():
                container.kill()
        codes = [abs(container.exit_code or 0) for container in self.containers.values()]
        with self._status_lock:
            self._status.exited(max(codes, default=1))
        self.ending.wait()
        self._status.remove()

    def _keep(self, container: Container) -> None:
        container.supervise(self.ending, self._report)
        self._node.closed.wait(container.pre_stop_s)
        container.stop(self._spec["terminationGracePeriodSeconds"])

    def _report(self) -> None:
        """Tells the API server without holding up the probes, which matter most when it is down."""
        unready = frozenset(name for name, each in self.containers.items() if not each.ready)
        if unready != self._unready:
            self._unready = unready
            spawn(self._write_readiness)

    def _write_readiness(self) -> None:
        with self._status_lock:
            if not self.ending.is_set():
                self._status.running(self._unready or frozenset())

    def _build(self, spec: Json) -> Container:
        plane = self._node.plane
        program = spec.get("command", [self._node.images.get(spec["image"], "andreas")])[0]
        kubeconfig = self._folder / f"{spec['name']}.kubeconfig"
        plane.write_kubeconfig(kubeconfig, self._folder / "token", plane.port)
        # The pod's name is the only field that the chart puts in a variable.
        env = {each["name"]: each.get("value", self.name) for each in spec.get("env", [])}
        args = [self._localise(arg, spec, env) for arg in spec.get("args", [])]
        if program == "kube-scheduler":
            args = self._scheduler_args(args, kubeconfig)
        log = plane.logs / f"{self.name}.{spec['name']}.log"
        return Container(
            spec, [program, *args], log, {**env, "KUBECONFIG": str(kubeconfig)}, self.port
        )

    def _localise(self, arg: str, spec: Json, env: Mapping[str, str]) -> str:
        arg = re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], arg)
        arg = re.sub(r"(?<=-address=)[\d.]*:(\d+)", lambda m: f"{HOST}:{self.port(m[1])}", arg)
        arg = re.sub(r"(?<=--secure-port=)\d+", lambda match: str(self.port(match[0])), arg)
        arg = re.sub(rf"([\w-]+)\.{NAMESPACE}\.svc", lambda m: self._node.addresses[m[1]], arg)
        for mount in spec.get("volumeMounts", []):
            arg = re.sub(
                f"(^|(?<==)){mount['mountPath']}/", f"{self._folder / mount['name']}/", arg
            )
        return arg

    def _scheduler_args(self, args: list[str], kubeconfig: Path) -> list[str]:
        mounted = next(arg for arg in args if arg.startswith("--config="))
        text = Path(mounted.partition("=")[2]).read_text()
        text = re.sub(rf"(?<=//{HOST}:)\d+", lambda match: str(self.port(match[0])), text)
        text = text.replace(
            "clientConnection:\n", f"clientConnection:\n  kubeconfig: {kubeconfig}\n"
        )
        (self._folder / "scheduler.yaml").write_text(text)
        return [
            *(arg for arg in args if arg != mounted),
            f"--config={self._folder}/scheduler.yaml",
            f"--bind-address={HOST}",
            "--permit-address-sharing",
            f"--authentication-kubeconfig={kubeconfig}",
            f"--authorization-kubeconfig={kubeconfig}",
        ]


class SystemNode:
    """Runs the pods bound to it, and serves the volumes and Services of NAMESPACE."""

    def __init__(self, plane: ControlPlane, ports: Ports, closed: threading.Event) -> None:
        self.plane, self.ports, self.closed = plane, ports, closed
        self.pods: dict[str, LocalPod] = {}  # by UID, also those that have ended
        self.files: dict[tuple[str, str], dict[str, bytes]] = {}
        self.addresses: dict[str, str] = {}
        self.images: dict[str, str] = {}  # the programs of images that are not this build
        self._sources: dict[str, tuple[str, str]] = {}
        self._forwarders: dict[str, list[Forwarder]] = {}
        self._log_port = ports.take()
        self._logs = LogServer(self._log_port, plane.cert, plane.key, self._read_log)
        for resource in ("configmaps", "secrets"):
            changed = partial(self._source_changed, resource)
            Watch(plane.api, path(resource, NAMESPACE), changed, self._source_deleted, closed)
        services = path("services", NAMESPACE)
        Watch(plane.api, services, self._service_changed, self._service_deleted, closed)

    @property
    def containers(self) -> list[Container]:
        return [each for pod in list(self.pods.values()) for each in pod.containers.values()]

    @property
    def endpoint(self) -> Json:
        """The part of the Node's status that tells the API server where to ask for logs."""
        return {
            "addresses": [{"type": "InternalIP", "address": HOST}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._log_port}},
        }

    def _read_log(self, pod: str, container: str) -> str | None:
        for each in reversed(list(self.pods.values())):
            if each.name == pod and container in each.containers:
                return each.containers[container].output()
        return None

    def pod_changed(self, manifest: Json) -> None:
        uid = manifest["metadata"]["uid"]
        if uid not in self.pods:
            self.pods[uid] = LocalPod(self, manifest)
            spawn(self.pods[uid].run)
        if "deletionTimestamp" in manifest["metadata"]:
            self.pods[uid].ending.set()

    def pod_deleted(self, uid: str) -> None:
        if uid in self.pods:
            self.pods[uid].ending.set()

    def cut_connections(self) -> None:
        """Breaks every connection that is open through a Service."""
        for forwarders in list(self._forwarders.values()):
            for forwarder in forwarders:
                forwarder.cut()

    def stop(self) -> None:
        """Only andreas stops gracefully, so that a sanitizer can have its say."""
        for container in self.containers:
            if container.name != "andreas":
                container.kill()
        for pod in list(self.pods.values()):
            pod.ending.set()
        for container in self.containers:
            container.stop(grace_s=20)
        for uid in list(self._forwarders):
            self._service_deleted(uid)
        self._logs.close()

    def _source_changed(self, resource: str, manifest: Json) -> None:
        decode = base64.b64decode if resource == "secrets" else str.encode
        key = self._sources[manifest["metadata"]["uid"]] = (resource, manifest["metadata"]["name"])
        self.files[key] = {name: decode(text) for name, text in manifest.get("data", {}).items()}
        for pod in list(self.pods.values()):
            if not pod.ending.is_set() and not self.closed.is_set():
                pod.sync_volumes()

    def _source_deleted(self, uid: str) -> None:
        self.files.pop(self._sources.pop(uid), None)

    def _service_changed(self, manifest: Json) -> None:
        metadata, spec = manifest["metadata"], manifest["spec"]
        self._service_deleted(metadata["uid"])
        self.addresses[metadata["name"]] = spec["clusterIP"]
        self._forwarders[metadata["uid"]] = [
            Forwarder(
                (spec["clusterIP"], port["port"]),
                partial(self._backends, spec["selector"], port["targetPort"]),
            )
            for port in spec["ports"]
        ]

    def _service_deleted(self, uid: str) -> None:
        for forwarder in self._forwarders.pop(uid, []):
            forwarder.close()

    def _backends(self, selector: Mapping[str, str], port: str | int) -> list[int]:
        return [
            pod.port(port)
            for pod in list(self.pods.values())
            if pod.ready and selector.items() <= pod.labels.items()
        ]
