"""What the chart's ServiceAccount asked of the API server, from the server's audit log."""

import json
from dataclasses import dataclass

_READS = ("get", "list", "watch")


@dataclass(frozen=True)
class Call:
    program: str  # "andreas" or "kube-scheduler"
    verb: str
    resource: str  # "jobs", "pods/binding"
    namespace: str
    name: str
    status: int
    replica: str  # the pod's name

    @classmethod
    def read(cls, event):
        target = event.get("objectRef", {})
        scheduler = event.get("userAgent", "").startswith("kube-scheduler")
        return cls(
            "kube-scheduler" if scheduler else "andreas",
            event["verb"],
            "/".join(filter(None, [target.get("resource"), target.get("subresource")])),
            target.get("namespace", ""),
            target.get("name", ""),
            event.get("responseStatus", {}).get("code", 0),
            event["user"].get("extra", {}).get("authentication.kubernetes.io/pod-name", [""])[0],
        )


class Audit:
    """The calls made since this object was."""

    def __init__(self, log):
        self._log = log
        self._offset = log.stat().st_size if log.exists() else 0

    def calls(self):
        with self._log.open("rb") as log:
            log.seek(self._offset)
            whole = [line for line in log if line.startswith(b'{"kind"') and line.endswith(b"\n")]
        return [Call.read(json.loads(line)) for line in whole]

    def writes(self, resource=None):
        """andreas's own, tried or done. Lease renewals are left out unless asked for."""
        return [
            call
            for call in self.calls()
            if call.program == "andreas"
            and call.verb not in _READS
            and (call.resource == resource if resource else call.resource != "leases")
        ]

    def forbidden(self):
        return [call for call in self.calls() if call.status == 403]
