"""The base class of tests that need a cluster."""

import json
import time
import unittest

from deploy.sandbox.api import path
from deploy.sandbox.cluster import merge
from deploy.sandbox.wait import SandboxError, wait_until

from . import shared
from .audit import Audit
from .builders import annotations
from .proxy import Proxy
from .replica import Replica

TIMEOUT_S = 45


class ClusterTest(unittest.TestCase):
    """Each test has its own namespace, nodes, configuration and andreas processes.

    It fails if andreas crashes, a sanitizer reports, a node is over-committed, or the chart's
    RBAC refuses a call.
    """

    values = {}  # for the chart; a change costs a rollout. None leaves the chart uninstalled.
    config = {}  # for andreas, under what start() is given
    expects_forbidden = False
    maxDiff = None

    def setUp(self):
        self._shared = shared.cluster()
        self.sandbox, self.tenant = self._shared.sandbox, self._shared.tenant
        self.api, self.kubelet = self.sandbox.api, self.sandbox.kubelet
        self.proxy = None
        self.addCleanup(self._finish)
        if self.values is None:
            self._shared.uninstall()
        else:
            self._shared.ensure_installed(self.values)
        self._shared.stop_andreas()
        self.namespace = self.new_namespace()
        self._audit = self.audit()
        self._log_offsets = {each: len(each.output()) for each in self.sandbox.system.containers}

    def _finish(self):
        self.report = self._describe()
        if self.proxy:
            self.proxy.heal()
        self._shared.stop_andreas()
        if self.proxy:
            self.proxy.close()
        self._shared.clear()
        problems = self.sandbox.crashes + self.kubelet.faults
        if hasattr(self, "_audit") and not self.expects_forbidden:
            problems += [f"forbidden: {call}" for call in self._audit.forbidden()]
        for container in self.sandbox.system.containers:
            container.crashes.clear()
        self.kubelet.faults.clear()
        self.assertFalse(problems, "\n" + "\n".join(problems[:5]))

    def _describe(self):
        """What the runner prints after a failure."""
        lines = []
        try:
            for item in self.api.items(path("jobs", getattr(self, "namespace", "default"))):
                name = item["metadata"]["name"]
                status = self.status(name)
                if status.get("state") == "Succeeded" and len(lines) > 20:
                    continue
                lines.append(f"job {name}: suspend={item['spec']['suspend']} {status}")
                lines += [f"  event: {message}" for message in self.events(name)[-5:]]
        except (OSError, ValueError) as error:
            lines.append(repr(error))
        log = sorted(self.log().splitlines())  # by time, over the replicas
        troubles = [line for line in log[:-40] if '"level":"warn"' in line][-20:]
        return "\n".join([*lines[:60], "--- andreas", *troubles, *log[-40:]])

    # Setting up

    def start(self, nodes=(), config=None, *, files=None, speedup=None, proxy=False):
        """Creates the nodes, starts andreas and waits for both leaders. `files` join the config."""
        self.sandbox.create_all(nodes)
        if speedup:
            self.config = merge(self.config, {"simulation": {"speedup": speedup}})
        self.configure(config or {}, files)
        if proxy:
            self.proxy = Proxy(self.sandbox.plane)
            for replica in self.replicas:
                replica.pod.route_api(self.proxy.port)
        self._shared.revive()
        for replica in self.replicas:
            replica.wait_ready()
        if not self.replicas:
            return
        self.scheduler_leader()
        if not (self.values or {}).get("dryRun"):
            self.leader()
        # The probe moves the Lease to another replica. With none it would only earn a back-off.
        for replica in self.replicas:
            replica.scheduler.spared = len(self.replicas) == 1

    def configure(self, config, files=None):
        """Replaces the configuration file, which a running andreas then reloads."""
        self.sandbox.configure(merge(self.config, config), files)

    def reconfigure(self, config, files=None):
        """The same, and returns once every replica has it in force."""

        def reloads():
            return self.log().count("configuration reloaded")

        expected = reloads() + len(self.replicas)
        self.configure(config, files)
        self.wait(lambda: reloads() >= expected, "the configuration to be reloaded")

    def upgrade(self, values, *args, **options):
        """`helm upgrade --install` with these values over the class's."""
        self._shared.installed = None
        self.sandbox.install(merge(self.values or {}, values), *args, **options)

    def new_namespace(self, name=None, labels=None):
        return self._shared.new_namespace(name, labels)

    # Objects. Names are looked up in self.namespace unless `namespace` is given.

    def create(self, *manifests, namespace=None):
        """In order. Returns the last object as the API server stored it."""
        for manifest in manifests:
            cluster_wide = manifest["kind"] in ("Node", "PriorityClass")
            created = self.api.create(manifest, "" if cluster_wide else namespace or self.namespace)
        return created

    def path(self, resource, name="", namespace=None, **query):
        cluster_wide = resource in ("customresourcedefinitions", "nodes", "priorityclasses")
        return path(resource, "" if cluster_wide else namespace or self.namespace, name, **query)

    def get(self, resource, name, namespace=None):
        return self.api.get(self.path(resource, name, namespace))

    def patch(self, resource, name, patch, namespace=None):
        return self.api.patch(self.path(resource, name, namespace), patch)

    def annotate(self, name, resource="jobs", **terms):
        """annotate("train", deadline="1h", hold=None) sets one and removes the other."""
        return self.patch(resource, name, {"metadata": {"annotations": annotations(**terms)}})

    def delete(self, resource, name, namespace=None, **options):
        self.api.delete(self.path(resource, name, namespace), **options)

    def pods(self, job, namespace=None):
        selector = f"batch.kubernetes.io/job-name={job}"
        return self.api.items(self.path("pods", "", namespace, labelSelector=selector))

    def status(self, name, resource="jobs", namespace=None):
        """The annotation andreas.io/status, or {}."""
        found = self.get(resource, name, namespace)["metadata"].get("annotations", {})
        return json.loads(found.get("andreas.io/status", "{}"))

    def events(self, name, namespace=None):
        """Each as "Type Reason: message", oldest first."""
        target = self.path("events", "", namespace, fieldSelector=f"involvedObject.name={name}")
        items = sorted(self.api.items(target), key=lambda e: int(e["metadata"]["resourceVersion"]))
        return [f"{item['type']} {item['reason']}: {item.get('message')}" for item in items]

    def kubectl(self, *args, **options):
        return self.command("kubectl", "--namespace", self.namespace, *args, **options).stdout

    def command(self, *command, user="admin", stdin="", check=True):
        """Runs "andreas", "kubectl" or "helm" as "admin", or as "tenant", who has just `edit`."""
        return self.sandbox.command(*command, user=user, stdin=stdin, check=check)

    # The simulated kubelet

    def runs(self, name=None, namespace=None):
        """The stays on a node of this Job's pods, or of this pod, oldest first."""
        return [
            run
            for run in self.kubelet.runs
            if run.namespace == (namespace or self.namespace) and name in (None, run.job, run.pod)
        ]

    def running(self, name=None, namespace=None):
        return [run for run in self.runs(name, namespace) if run.end is None and not run.stopped]

    def finish(self, name, exit_code=0, namespace=None, message=""):
        self.kubelet.finish(namespace or self.namespace, name, exit_code, message)

    # andreas

    @property
    def replicas(self):
        return [Replica(pod) for pod in self.sandbox.replicas]

    @property
    def replica(self):
        return self.replicas[0]

    def leader(self):
        return self.wait(lambda: next((r for r in self.replicas if r.leads), None), "a leader")

    def scheduler_leader(self):
        return Replica(self.sandbox.wait_scheduler())

    def metric(self, name, /, **labels):
        """From the first replica, summed over the series that have these labels."""
        return self.replica.metrics()(name, **labels)

    def log(self):
        """What every andreas has logged during this test."""
        offsets = getattr(self, "_log_offsets", {})
        containers = [each for each in self.sandbox.system.containers if each.name == "andreas"]
        return "".join(each.output()[offsets.get(each, 0) :] for each in containers)

    def audit(self):
        """Starts recording: `.writes()` of the result lists what andreas writes from now on."""
        return Audit(self.sandbox.plane.audit_log)

    # Waiting

    def wait(self, check, what="a condition", timeout_s=TIMEOUT_S):
        """Returns the first true result. An OSError or a failed assertion means "not yet"."""

        def checked():
            if self.sandbox.crashes:
                raise SandboxError("andreas crashed")
            return check()

        try:
            return wait_until(checked, what, timeout_s)
        except SandboxError as error:
            raise self.failureException(str(error)) from None

    def wait_equal(self, read, expected, timeout_s=TIMEOUT_S):
        self.wait(lambda: self.assertEqual(read(), expected) or True, repr(expected), timeout_s)

    def wait_state(self, name, state, resource="jobs", namespace=None):
        def reached():
            status = self.status(name, resource, namespace)
            assert status.get("state") == state, status
            return status

        return self.wait(reached, f"{name} to be {state}")

    def wait_running(self, name, pods=1, namespace=None):
        """Returns the newest run, with its node, gpu_type, gpus and start."""
        self.wait(lambda: len(self.running(name, namespace)) >= pods, f"{name} to run")
        return self.runs(name, namespace)[-1]

    def wait_condition(self, name, kind="Complete", namespace=None, resource="jobs"):
        """Returns the object once its controller has given it this condition."""

        def reached():
            found = self.get(resource, name, namespace)
            conditions = found.get("status", {}).get("conditions") or []
            assert any(c["type"] == kind and c["status"] == "True" for c in conditions), conditions
            return found

        return self.wait(reached, f"{name} to be {kind}")

    def wait_profiles_served(self):
        """`kubectl wait` fails on a definition that is too new to have conditions."""
        name = "workloadprofiles.andreas.io"
        self.wait_condition(name, "Established", resource="customresourcedefinitions")

    def wait_event(self, name, text, namespace=None):
        def seen():
            events = self.events(name, namespace)
            assert any(text in event for event in events), events
            return [event for event in events if text in event][-1]

        return self.wait(seen, f"an Event on {name} with {text!r}")

    def holds(self, check, what="a condition", seconds=1.0):
        """Asserts that `check` stays true for this long."""
        deadline = time.monotonic() + seconds
        while True:
            self.assertTrue(check(), f"{what} stopped holding")
            if time.monotonic() > deadline:
                return
            time.sleep(0.1)
