"""A stand-in for Kueue, and the cases that it and the real one both run."""

import copy
import json
import threading
import time
from contextlib import suppress

from deploy.sandbox.api import path, path_of
from deploy.sandbox.cluster import merge
from deploy.sandbox.nodes import GPU, T4, V100, node
from deploy.sandbox.wait import spawn

from .builders import job
from .definitions import define
from .scenes import cheap_from, foreign, timestamp

API = "kueue.x-k8s.io/v1beta2"
QUEUED = {"kueue.x-k8s.io/queue-name": "main"}


def kueue_object(kind, name, **spec):
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}


def kueues(manifest):
    """The manifest, labelled for the LocalQueue "main"."""
    return merge(manifest, {"metadata": {"labels": QUEUED}, "spec": {"suspend": True}})


def is_true(workload, kind):
    conditions = workload.get("status", {}).get("conditions", [])
    return any(c["type"] == kind and c["status"] == "True" for c in conditions)


class StandIn:
    """Admits one namespace's labelled Jobs within a quota of pods, by Kueue's protocol."""

    @staticmethod
    def define(api):
        define(api, API, "Workload")
        for kind in ("AdmissionCheck", "ResourceFlavor"):
            define(api, API, kind, "Cluster")

    def __init__(self, api, namespace, quota, flavor, checks):
        self._api, self._namespace, self._quota = api, namespace, quota
        self._flavor, self._checks = flavor, checks
        self._stopped = threading.Event()
        spawn(self._run)

    def stop(self):
        self._stopped.set()

    def _run(self):
        while not self._stopped.wait(0.2):
            with suppress(OSError):  # such as a conflict, and the next round tries again
                for each in self._api.items(path("jobs", self._namespace)):
                    if QUEUED.items() <= each["metadata"].get("labels", {}).items():
                        self._reconcile(each)

    def _reconcile(self, stored):
        name = stored["metadata"]["name"]
        workloads = self._api.items(path("workloads", self._namespace))
        workload = next((each for each in workloads if each["metadata"]["name"] == name), None)
        if not workload:
            self._api.create(self._workload_of(stored), self._namespace)
            return
        checks = workload.get("status", {}).get("admissionChecks", [])
        if is_true(stored, "Complete"):
            self._write(workload, ["Finished"], checks)
        elif not workload["spec"]["active"] or any(c["state"] == "Retry" for c in checks):
            self._stop(stored, workload)
            self._write(workload, ["Evicted"], self._pending())
        elif not is_true(workload, "QuotaReserved"):
            used = sum(_pods(each) for each in workloads if is_true(each, "QuotaReserved"))
            fits = used + _pods(workload) <= self._quota
            self._write(workload, ["QuotaReserved"] * fits, self._pending())
        elif all(check["state"] == "Ready" for check in checks):
            self._write(workload, ["QuotaReserved", "Admitted"], checks)
            self._resume(stored, checks)

    def _pending(self):
        now = timestamp(0)
        return [
            {"name": name, "state": "Pending", "message": "", "lastTransitionTime": now}
            for name in self._checks
        ]

    @staticmethod
    def _workload_of(stored):
        spec, metadata = stored["spec"], stored["metadata"]
        pod_set = {"name": "main", "count": spec["parallelism"], "template": spec["template"]}
        workload = kueue_object("Workload", metadata["name"], active=True, podSets=[pod_set])
        owner = {"apiVersion": "batch/v1", "kind": "Job", "controller": True}
        named = {key: metadata[key] for key in ("name", "uid")}
        workload["metadata"]["ownerReferences"] = [owner | named]
        return workload

    def _write(self, workload, conditions, checks):
        assigned = {"name": "main", "flavors": {GPU: self._flavor["metadata"]["name"]}}
        status = {
            "conditions": [{"type": kind, "status": "True"} for kind in conditions],
            "admissionChecks": checks,
            "admission": {"podSetAssignments": [assigned] * ("QuotaReserved" in conditions)},
        }
        target = path_of("workloads", workload, "status")
        self._api.request("PUT", target, workload | {"status": status})

    def _resume(self, stored, checks):
        if not stored["spec"]["suspend"]:
            return
        template = {
            "metadata": {"labels": {"kueue.x-k8s.io/podset": "main"}, "annotations": {}},
            "spec": {"nodeSelector": self._flavor["spec"].get("nodeLabels", {})},
        }
        for update in (each for check in checks for each in check.get("podSetUpdates", [])):
            template["metadata"]["annotations"] |= update["annotations"]
        patch = {"spec": {"suspend": False, "template": template}}
        self._api.patch(path_of("jobs", stored), patch)

    def _stop(self, stored, workload):
        original = workload["spec"]["podSets"][0]["template"]
        if stored["spec"]["suspend"] and stored["spec"]["template"] == original:
            return
        self._api.patch(path_of("jobs", stored), {"spec": {"suspend": True}})
        self._api.patch(path_of("jobs", stored, "status"), {"status": {"startTime": None}})
        change = {"op": "replace", "path": "/spec/template", "value": copy.deepcopy(original)}
        self._api.patch(path_of("jobs", stored), [change], "json")


def _pods(workload):
    return workload["spec"]["podSets"][0]["count"]


class Queues:
    """For a ClusterTest whose admit(gpus, flavor, checks) makes the LocalQueue "main"."""

    def open_queue(self, gpus, checked=False, **flavor):
        """Before start(), so that andreas finds the kinds at once."""
        flavor = self.api.create(kueue_object("ResourceFlavor", self.namespace, **flavor))
        checks = [self.namespace] * checked
        for name in checks:
            self.api.create(kueue_object("AdmissionCheck", name, controllerName="andreas.io/plan"))
        self.admit(gpus, flavor, checks)

    def workload(self, name):
        found = self.api.items(self.path("workloads"))
        mine = [each for each in found if each["metadata"]["ownerReferences"][0]["name"] == name]
        assert mine, f"{name} has no Workload"
        return mine[0]

    def wait_check(self, name, state, text=""):
        def reached():
            checks = self.workload(name).get("status", {}).get("admissionChecks", [])
            assert checks and checks[0]["state"] == state and text in checks[0]["message"], checks
            return checks[0]

        return self.wait(reached, f"the check of {name} to be {state}")

    def set_active(self, name, active):
        self.api.patch(path_of("workloads", self.workload(name)), {"spec": {"active": active}})

    def estimate(self, manifest):
        words = "andreas", "-n", self.namespace, "estimate", "-f-"
        said = self.command(*words, stdin=json.dumps(manifest))
        self.assertRegex(said.stderr, r"\AWarning: \w+ is labelled for Kueue.*\n\Z")
        return said.stdout

    def start_when_power_is_dear(self, nodes, config=None):
        scene = cheap_from(time.time() + 7200)
        self.start(nodes, scene["config"] | (config or {}), files=scene["files"])


class KueueCases(Queues):
    def test_kueue_admits_its_jobs_and_takes_over_one_that_waits(self):
        self.open_queue(1)
        self.start_when_power_is_dear([node("a", V100, 2)])
        self.create(kueues(job("first", runtime="1h", deadline="12h")))
        self.create(job("second", runtime="1h", deadline="12h"))
        self.wait_running("first")
        self.assertEqual(self.status("first"), {})
        self.wait_state("second", "Waiting")
        self.patch("jobs", "second", {"metadata": {"labels": QUEUED}})
        self.assertIn("Left to Kueue", self.wait_state("second", "Held")["message"])
        self.annotate("second", start="now")
        self.holds(lambda: not self.runs("second"), "Kueue's quota")
        self.finish("first")
        self.wait_state("second", "Running")
        self.finish("second")
        self.wait_state("second", "Succeeded")

    def test_the_check_chooses_the_start_and_the_type_within_the_quota_and_flavor(self):
        self.open_queue(2, checked=True, nodeLabels={"pool": "kueue"})
        inside = {"pool": "kueue"}
        nodes = [node("fast", V100, 2, labels=inside), node("slow", T4, 2, labels=inside)]
        self.start_when_power_is_dear([*nodes, node("outside", T4, 2)])
        train = kueues(job("train", pods=2, runtime="V100=1h, T4=90m", deadline="12h"))
        self.assertIn("2x1xT4", self.estimate(train))
        self.create(train)
        message = self.wait_state("train", "Waiting")["message"]
        self.wait_check("train", "Pending", "T4")
        self.assertIn("T4", message)
        self.create(kueues(job("next", runtime="1h", start="now")))
        self.assertIn("quota", self.wait_state("next", "Held")["message"])
        self.assertFalse(self.runs())
        self.annotate("train", start="now")
        self.wait_state("train", "Running")
        self.assertEqual([run.node for run in self.running("train")], ["slow"] * 2)
        self.finish("train")
        self.assertGreater(self.wait_state("train", "Succeeded")["accounts"]["gpuSeconds"], 0)
        self.wait_running("next")

    def test_a_job_that_kueue_evicts_is_planned_again(self):
        self.open_queue(1, checked=True)
        self.start([node("a", V100, 1)])
        self.create(kueues(job("train", runtime="100h")))
        self.wait_state("train", "Running")
        self.set_active("train", False)
        self.wait_state("train", "Held")
        self.set_active("train", True)
        self.assertEqual(self.wait_state("train", "Running")["accounts"]["restarts"], 1)

    def test_a_start_that_fails_goes_back_to_kueue(self):
        self.open_queue(1, checked=True)
        beside = {"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "rack"}
        affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [beside]}}
        self.start([node("a", V100, 1, labels={"rack": "a"})], {"jobs": {"startTimeout": "3s"}})
        self.create(kueues(job("train", runtime="100h", pod_spec={"affinity": affinity})))
        self.wait_event("train", "could not place")
        self.wait(lambda: not self.pods("train"), "Kueue to suspend it")
        self.create(foreign("cache", "a", 0, labels={"app": "cache"}))
        self.reconfigure({})
        self.assertGreater(self.wait_state("train", "Running")["control"]["attempt"], 1)

    def test_what_andreas_does_not_plan_passes_the_check_at_once(self):
        self.open_queue(4, checked=True)
        self.start_when_power_is_dear([node("a", V100, 4)])
        terms = {"runtime": "1h", "deadline": "12h"}
        other = job("other", pod_spec={"schedulerName": "default-scheduler"})
        waves = job("waves", spec={"completions": 5, "parallelism": 2}, **terms)
        self.create(kueues(other), kueues(waves))
        self.wait_check("other", "Ready", "another scheduler")
        self.wait_check("waves", "Ready", "do not all run at once")
        self.wait_running("other")
        self.wait_running("waves", pods=2)
