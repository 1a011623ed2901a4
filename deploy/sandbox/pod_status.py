"""What a kubelet writes about a pod."""

import threading
import time
from collections.abc import Callable

from .api import Api, ApiError, Json, path_of


def timestamp(when: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))


class PodStatus:
    """Writes outlast an API server's restart, and miss a later pod of the same name."""

    def __init__(self, api: Api, pod: Json, closed: threading.Event) -> None:
        self._api, self._closed = api, closed
        self._path = path_of("pods", pod)
        self._uid = pod["metadata"]["uid"]
        self._names = {key: pod["metadata"][key] for key in ("namespace", "name")}
        self._images = {each["name"]: each["image"] for each in pod["spec"]["containers"]}
        self._started = timestamp(time.time())

    def running(self, unready: frozenset[str] = frozenset()) -> None:
        self._write("Running", {"running": {"startedAt": self._started}}, unready)

    def waiting(self, reason: str) -> None:
        self._write("Pending", {"waiting": {"reason": reason}}, frozenset(self._images))

    def exited(self, code: int, last_words: str = "", **fields: str) -> None:
        state = {
            "exitCode": code,
            "reason": "Error" if code else "Completed",
            "message": last_words,
            "startedAt": self._started,
            "finishedAt": timestamp(time.time()),
        }
        phase = "Failed" if code else "Succeeded"
        self._write(phase, {"terminated": state}, frozenset(self._images), **fields)

    def event(self, reason: str, message: str) -> None:
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": "kubelet-", "namespace": self._names["namespace"]},
            "involvedObject": {"kind": "Pod", "uid": self._uid, **self._names},
            "type": "Warning" if reason.startswith("Failed") else "Normal",
            "reason": reason,
            "message": message,
        }
        self._persist(lambda: self._api.create(event))

    def remove(self) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
        self._persist(lambda: self._api.delete(self._path, **options))

    def _write(self, phase: str, state: Json, unready: frozenset[str], **fields: str) -> None:
        ready = {"status": str(not unready), "lastTransitionTime": timestamp(time.time())}
        containers = [
            {"name": name, "image": image, "ready": name not in unready, "state": state}
            for name, image in self._images.items()
        ]
        status = {
            "phase": phase,
            "startTime": self._started,
            "conditions": [{"type": kind, **ready} for kind in ("ContainersReady", "Ready")],
            "containerStatuses": containers,
            **fields,
        }
        patch = {"metadata": {"uid": self._uid}, "status": status}
        self._persist(lambda: self._api.patch(f"{self._path}/status", patch, "strategic"))

    def _persist(self, write: Callable[[], object]) -> None:
        while not self._closed.is_set():
            try:
                write()
                return
            except OSError as error:
                if isinstance(error, ApiError) and error.status in (404, 409, 422):
                    return
                self._closed.wait(0.3)
