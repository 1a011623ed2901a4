"""A small Kubernetes client: requests, and list-then-watch."""

import http.client
import json
import queue
import ssl
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from .process import HOST
from .wait import spawn

Json = dict[str, Any]

_GROUPS = {
    "apis/admissionregistration.k8s.io/v1": "mutatingwebhookconfigurations",
    "apis/andreas.io/v1alpha1": "workloadprofiles",
    "apis/apiextensions.k8s.io/v1": "customresourcedefinitions",
    "apis/apps/v1": "deployments replicasets",
    "apis/batch/v1": "cronjobs jobs",
    "apis/coordination.k8s.io/v1": "leases",
    "apis/kubeflow.org/v2beta1": "mpijobs",
    "apis/leaderworkerset.x-k8s.io/v1": "leaderworkersets",
    "apis/kueue.x-k8s.io/v1beta2": (
        "admissionchecks clusterqueues localqueues resourceflavors workloads"
    ),
    "apis/networking.k8s.io/v1": "networkpolicies",
    "apis/node.k8s.io/v1": "runtimeclasses",
    "apis/policy/v1": "poddisruptionbudgets",
    "apis/rbac.authorization.k8s.io/v1": "clusterrolebindings clusterroles rolebindings roles",
    "apis/resource.k8s.io/v1": "deviceclasses resourceclaims resourceclaimtemplates resourceslices",
    "apis/scheduling.k8s.io/v1": "priorityclasses",
    "apis/storage.k8s.io/v1": "storageclasses",
    # Of the training operators
    "apis/jobset.x-k8s.io/v1alpha2": "jobsets",
    "apis/kubeflow.org/v1": "pytorchjobs",
    "apis/ray.io/v1": "rayclusters rayjobs",
    "apis/trainer.kubeflow.org/v1alpha1": "trainingruntimes trainjobs",
}
_PREFIXES = {name: prefix for prefix, names in _GROUPS.items() for name in names.split()}
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}


class ApiError(OSError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


def path(resource: str, namespace: str = "", name: str = "", **query: str) -> str:
    """path("pods", "team", "trainer/status") is /api/v1/namespaces/team/pods/trainer/status."""
    scope = f"namespaces/{namespace}" if namespace else ""
    parts = [_PREFIXES.get(resource, "api/v1"), scope, resource, name]
    return "/" + "/".join(filter(None, parts)) + (f"?{urlencode(query)}" if query else "")


def resource_of(manifest: Json) -> str:
    kind: str = manifest["kind"].lower()
    if kind.endswith("y"):
        return f"{kind[:-1]}ies"
    return kind + ("es" if kind.endswith("s") else "s")


def path_of(resource: str, manifest: Json, subresource: str = "") -> str:
    metadata = manifest["metadata"]
    name = "/".join(filter(None, [metadata["name"], subresource]))
    return path(resource, metadata.get("namespace", ""), name)


def http_request(
    port: int,
    target: str,
    body: bytes | None = None,
    tls: ssl.SSLContext | None = None,
    timeout_s: float = 40,
) -> tuple[int, str]:
    """One GET, or a POST of JSON, to a loopback port."""
    connection = (
        http.client.HTTPSConnection(HOST, port, timeout=timeout_s, context=tls)
        if tls
        else http.client.HTTPConnection(HOST, port, timeout=timeout_s)
    )
    try:
        method = "GET" if body is None else "POST"
        connection.request(method, target, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    except http.client.HTTPException as error:
        raise ConnectionError(repr(error)) from error
    finally:
        connection.close()


class Api:
    """One user's client. Safe to share between threads."""

    def __init__(self, port: int, ca: Path, token: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca)
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": "sandbox"}
        self._idle: queue.SimpleQueue[http.client.HTTPSConnection] = queue.SimpleQueue()

    def connect(self, timeout_s: float | None = 60) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(HOST, self._port, timeout=timeout_s, context=self._tls)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def text(
        self, method: str, target: str, body: object = None, content_type: str = "application/json"
    ) -> str:
        data = None if body is None else json.dumps(body).encode()
        headers = {**self._headers, "Content-Type": content_type}
        while True:
            try:
                connection = self._idle.get_nowait()
            except queue.Empty:
                connection = self.connect()
            reused = connection.sock is not None
            try:
                connection.request(method, target, data, headers)
                reply = connection.getresponse()
                text = reply.read().decode()
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                if reused and not isinstance(error, TimeoutError):
                    continue  # the server had closed it
                raise ConnectionError(f"{method} {target}: {error!r}") from error
            self._idle.put(connection)
            if reply.status >= 300:
                message = json.loads(text).get("message") if text.startswith("{") else text
                raise ApiError(reply.status, f"{method} {target}: {message}")
            return text

    def request(
        self, method: str, target: str, body: object = None, content_type: str = "application/json"
    ) -> Json:
        reply: Json = json.loads(self.text(method, target, body, content_type))
        return reply

    def get(self, target: str) -> Json:
        return self.request("GET", target)

    def find(self, target: str) -> Json | None:
        """None if there is no such object."""
        try:
            return self.get(target)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def items(self, target: str) -> list[Json]:
        return list(self.get(target)["items"])

    def create(self, manifest: Json, namespace: str = "") -> Json:
        namespace = manifest["metadata"].get("namespace", namespace)
        target = path(resource_of(manifest), namespace, fieldValidation="Strict")
        return self.request("POST", target, manifest)

    def patch(self, target: str, patch: object, kind: str = "merge") -> Json:
        return self.request("PATCH", target, patch, _PATCH_TYPES[kind])

    def delete(self, target: str, **options: object) -> None:
        """Deletes an object or a collection, with dependants. Options are DeleteOptions."""
        self.text("DELETE", target, {"propagationPolicy": "Background", **options})

    def stream(self, target: str) -> Iterator[Json]:
        connection = self.connect(timeout_s=None)
        try:
            connection.request("GET", target, headers=self._headers)
            reply = connection.getresponse()
            if reply.status != 200:
                raise ApiError(reply.status, target)
            yield from map(json.loads, reply)
        finally:
            connection.close()


class Watch:
    """Tells `changed` of every object as it is now and `deleted` of each UID that has gone."""

    def __init__(
        self,
        api: Api,
        target: str,
        changed: Callable[[Json], None],
        deleted: Callable[[str], None],
        closed: threading.Event,
    ) -> None:
        self._api, self._target, self._closed = api, target, closed
        self._changed, self._deleted = changed, deleted
        self._known: set[str] = set()
        spawn(self._run)

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._follow(self._list())
            except (OSError, http.client.HTTPException, json.JSONDecodeError):
                self._closed.wait(0.3)

    def _list(self) -> str:
        reply = self._api.get(self._target)
        present = {item["metadata"]["uid"] for item in reply["items"]}
        for uid in self._known - present:
            self._deleted(uid)
        self._known = present
        for item in reply["items"]:
            self._changed(item)
        return str(reply["metadata"]["resourceVersion"])

    def _follow(self, version: str) -> None:
        for event in self._api.stream(f"{self._target}?watch=1&resourceVersion={version}"):
            if event["type"] == "ERROR":
                raise ApiError(event["object"]["code"], event["object"]["message"])
            uid = event["object"]["metadata"]["uid"]
            if event["type"] == "DELETED":
                self._known.discard(uid)
                self._deleted(uid)
            else:
                self._known.add(uid)
                self._changed(event["object"])
