"""Talking to one replica of andreas."""

import json
import re
import ssl

from deploy.sandbox.api import http_request
from deploy.sandbox.wait import wait_until

_EXTENDER_PORT = 8888
_SAMPLE = re.compile(r"([\w:]+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    """One scrape. metrics("andreas_gpus", state="free") sums the series with those labels."""

    def __init__(self, text):
        self.text = text
        self.samples = [
            (match[1], dict(_LABEL.findall(match[2] or "")), float(match[3]))
            for match in map(_SAMPLE.fullmatch, text.splitlines())
            if match
        ]

    def series(self, name, /, **labels):
        return [
            (found, value)
            for metric, found, value in self.samples
            if metric == name and labels.items() <= found.items()
        ]

    def __call__(self, name, /, **labels):
        return sum(value for _, value in self.series(name, **labels))


class Replica:
    """`andreas` and `scheduler` are processes that a test may stop, kill, restart or pause."""

    def __init__(self, pod):
        self.pod, self.name = pod, pod.name
        self.andreas, self.scheduler = pod.andreas, pod.scheduler

    def __eq__(self, other):
        return isinstance(other, Replica) and self.name == other.name

    def __hash__(self):
        return hash(self.name)

    def __repr__(self):
        return self.name

    def http(self, listener, target, body=None, timeout_s=40):
        """(status, text) from "extender", "metrics", "plan" or "webhook". A body makes a POST."""
        port = self.pod.port(_EXTENDER_PORT if listener == "extender" else listener)
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        tls = None
        if listener == "webhook":
            # Whether the certificate is trusted is the API server's to judge.
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return http_request(port, target, body, tls, timeout_s)

    def extender(self, verb, body):
        status, text = self.http("extender", f"/{verb}", body)
        assert status == 200, f"/{verb} answered {status}: {text}"
        return json.loads(text)

    def filter(self, pod, nodes):
        return self.extender("filter", {"Pod": pod, "Nodes": None, "NodeNames": nodes})

    def scores(self, pod, nodes):
        reply = self.extender("prioritize", {"Pod": pod, "Nodes": None, "NodeNames": nodes})
        return {entry["Host"]: entry["Score"] for entry in reply}

    def bind(self, pod, node):
        """The error, or "" on success. `pod` is as the API server returned it."""
        metadata = pod["metadata"]
        body = {
            "PodName": metadata["name"],
            "PodNamespace": metadata["namespace"],
            "PodUID": metadata["uid"],
            "Node": node,
        }
        return self.extender("bind", body).get("Error", "")

    def metrics(self):
        status, text = self.http("metrics", "/metrics", timeout_s=5)
        assert status == 200, text
        return Metrics(text)

    def plan(self):
        status, text = self.http("plan", "/plan.json")
        assert status == 200, text
        return json.loads(text)

    @property
    def leads(self):
        try:
            return self.andreas.running and self.metrics()("andreas_leader") == 1
        except OSError:
            return False

    def wait_ready(self):
        """After a start or restart. From then on the Service sends it webhook calls."""

        def ready():
            if not self.andreas.running:
                raise RuntimeError(f"andreas is not running\n{self.andreas.tail(40)}")
            return self.pod.ready

        wait_until(ready, f"{self.name} to be ready")
