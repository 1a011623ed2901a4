"""Writes andreas.io/progress on the pod's job. Needs only the standard library.

Copy this file beside your trainer, and call report(steps_done, steps) after each step.
"""

import atexit
import functools
import http.client
import json
import math
import os
import ssl
import sys
import threading
from pathlib import Path

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
API_VERSIONS = {
    "Job": "batch/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "PyTorchJob": "kubeflow.org/v1",
    "RayJob": "ray.io/v1",
    "TrainJob": "trainer.kubeflow.org/v1alpha1",
}


class Reporter:
    """Set `progress` as often as you like. A thread sends it, so training never waits."""

    def __init__(
        self, server: str, account: Path, job: str, interval_s: float = 60, kind: str = "Job"
    ) -> None:
        self.progress: float | None = None
        self._server, self._account, self._job = server, account, job
        self._kind = kind
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(interval_s,), daemon=True)
        self._thread.start()

    @classmethod
    def for_this_pod(cls) -> "Reporter | None":
        """None unless the manifest sets JOB_NAME."""
        if not (job := os.environ.get("JOB_NAME")):
            return None
        if (kind := os.environ.get("JOB_KIND", "Job")) not in API_VERSIONS:
            print(f"JOB_KIND must be one of {', '.join(API_VERSIONS)}", file=sys.stderr)
            return None
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return cls(server, SERVICE_ACCOUNT, job, kind=kind)

    def close(self) -> None:
        """Sends the last value."""
        self._closed.set()
        self._thread.join(timeout=5)

    def _run(self, interval_s: float) -> None:
        sent, closed = None, False
        while not closed:
            closed = self._closed.wait(interval_s)
            if (progress := self.progress) is None or progress == sent:
                continue
            try:
                self._send(progress)
                sent = progress
            except (OSError, http.client.HTTPException) as error:
                print(f"progress was not reported: {error}", file=sys.stderr)

    def _send(self, progress: float) -> None:
        namespace = (self._account / "namespace").read_text().strip()
        token = (self._account / "token").read_text().strip()  # it rotates
        context = ssl.create_default_context(cafile=self._account / "ca.crt")
        connection = http.client.HTTPSConnection(self._server, context=context, timeout=5)
        try:
            connection.request(
                "PATCH",
                f"/apis/{API_VERSIONS[self._kind]}/namespaces/{namespace}"
                f"/{self._kind.lower()}s/{self._job}",
                json.dumps(
                    {"metadata": {"annotations": {"andreas.io/progress": f"{progress:.6f}"}}}
                ),
                {
                    "Authorization": f"Bearer {token}",
                    "Content-Type": "application/merge-patch+json",
                },
            )
            reply = connection.getresponse()
            if reply.status != http.HTTPStatus.OK:
                raise http.client.HTTPException(f"{reply.status} {reply.read(500)!r}")
        finally:
            connection.close()


@functools.cache
def _shared_reporter() -> Reporter | None:
    rank = os.environ.get("RANK") or os.environ.get("JOB_COMPLETION_INDEX") or "0"
    reporter = Reporter.for_this_pod() if rank == "0" else None
    if reporter:
        atexit.register(reporter.close)
    return reporter


def report(done: float, total: float) -> None:
    """Does nothing on any rank but 0, without JOB_NAME, or while the total is not known."""
    if 0 < total < math.inf and (reporter := _shared_reporter()):
        reporter.progress = min(max(done / total, 0), 1)
