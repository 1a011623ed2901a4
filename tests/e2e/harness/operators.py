"""Stand-ins for the training operators. Each makes pods and reports as the real one does.

A running pod is always ready, and no failed pod is made again.
"""

import copy
import json
import threading
import time
import uuid
from contextlib import suppress

from deploy.sandbox.api import path, path_of, resource_of
from deploy.sandbox.cluster import merge
from deploy.sandbox.wait import spawn

from .builders import container
from .operator_kinds import TRAINER_STEP, manifest
from .scenes import timestamp

JOB_SET = "jobset.sigs.k8s.io/"
JOB_DEFAULTS = {
    "spec": {"completionMode": "Indexed", "template": {"spec": {"restartPolicy": "OnFailure"}}}
}
ENDINGS = ("Complete", "Completed", "Succeeded", "Failed")


def is_true(stored, *kinds):
    conditions = stored.get("status", {}).get("conditions") or []
    return any(each["type"] in kinds and each["status"] == "True" for each in conditions)


def conditions(stored, **truths):
    def condition(kind, truth):
        old = stored.get("status", {}).get("conditions") or []
        new = {"type": kind, "status": str(bool(truth)), "reason": kind, "message": kind}
        same = next((each for each in old if new.items() <= each.items()), None)
        return same or new | {"lastTransitionTime": timestamp(time.time())}

    return [condition(*each) for each in truths.items() if each[1] or each[0] == "Suspended"]


def name_of(stored):
    return stored["metadata"]["name"]


def phase_of(pod):
    return None if "deletionTimestamp" in pod["metadata"] else pod["status"]["phase"]


def ray_groups(cluster):
    head = {"groupName": "headgroup", "replicas": 1, **copy.deepcopy(cluster["headGroupSpec"])}
    if cluster.get("enableInTreeAutoscaling"):
        head["template"]["spec"]["containers"].append(container("autoscaler", 0, cpu="500m"))
    return [head, *cluster.get("workerGroupSpecs", [])]


def patched_roles(roles, train_job):
    roles = {role["name"]: role for role in copy.deepcopy(roles)}
    for patch in train_job["spec"].get("runtimePatches", []):
        for role in patch["trainingRuntimeSpec"]["template"]["spec"].get("replicatedJobs", []):
            roles[role["name"]] = merge(roles[role["name"]], role)
    trainer = train_job["spec"]["trainer"]
    for role in roles.values():
        if role["template"].get("metadata", {}).get("labels") == TRAINER_STEP:
            spec = role["template"]["spec"]
            spec["parallelism"] = spec["completions"] = trainer["numNodes"]
            spec["template"]["spec"]["containers"][0]["resources"] = trainer["resourcesPerNode"]
    return list(roles.values())


class Operators:
    """Runs the objects of these resources in one namespace."""

    def __init__(self, api, namespace, resources):
        self._api, self._namespace = api, namespace
        self._resources = resources
        self._stopped = threading.Event()
        self._round = threading.Lock()
        self.refusal = None  # the last, for a failed test's report
        spawn(self._run)

    def stop(self):
        with self._round:
            self._stopped.set()

    def _run(self):
        while not self._stopped.wait(0.15):
            with self._round, suppress(OSError):
                for resource in () if self._stopped.is_set() else self._resources:
                    for stored in self._list(resource):
                        self._reconcile(resource, stored)

    def _reconcile(self, resource, stored):
        try:
            if not is_true(stored, *ENDINGS):
                status = getattr(self, f"_run_{resource}")(stored)
                self._update(stored, {"status": status}, "status")
        except OSError as error:  # the next round tries again
            self.refusal = error

    def _list(self, resource):
        return self._api.items(path(resource, self._namespace))

    def _owned(self, resource, owner):
        def owners(stored):
            return [each["uid"] for each in stored["metadata"].get("ownerReferences", [])]

        return [each for each in self._list(resource) if owner["metadata"]["uid"] in owners(each)]

    def _make(self, owner, kind, name, template, labels=None):
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata = {"name": name, "labels": labels or {}, "ownerReferences": [reference]}
        made = merge(template, {"kind": kind, "metadata": metadata})
        return self._api.create(made, self._namespace)

    def _update(self, stored, changes, subresource="", resource=None):
        if merge(stored, changes) != stored:
            version = {"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]}}
            target = path_of(resource or resource_of(stored), stored, subresource)
            return self._api.patch(target, changes | version)
        return stored

    def _remove(self, resource, items):
        for each in items:
            if "deletionTimestamp" not in each["metadata"]:
                self._api.delete(path_of(resource, each))

    def _run_jobsets(self, job_set):
        suspended = job_set["spec"].get("suspend", False)
        jobs = {name_of(each): each for each in self._owned("jobs", job_set)}
        statuses, complete = [], set()
        for role in job_set["spec"]["replicatedJobs"]:
            names = [f"{name_of(job_set)}-{role['name']}-{i}" for i in range(role["replicas"])]
            if all(each["name"] in complete for each in role.get("dependsOn", [])):
                for name in names:
                    self._run_child(job_set, role, name, jobs.get(name))
            own = [jobs[name] for name in names if name in jobs]
            counts = {
                "succeeded": [is_true(job, "Complete") for job in own],
                "failed": [is_true(job, "Failed") for job in own],
                "active": [job["status"].get("active", 0) > 0 for job in own],
                "ready": [job["status"].get("ready") == job["spec"]["parallelism"] for job in own],
                "suspended": [job["spec"]["suspend"] for job in own],
            }
            statuses.append({"name": role["name"]} | {k: sum(v) for k, v in counts.items()})
            if statuses[-1]["succeeded"] == len(names):
                complete.add(role["name"])
        failed = any(each["failed"] for each in statuses)
        if failed:
            self._remove("jobs", [job for job in jobs.values() if not is_true(job, *ENDINGS)])
        truths = {"Completed": len(complete) == len(statuses), "Failed": failed}
        return {
            "replicatedJobsStatus": statuses,
            "conditions": conditions(job_set, Suspended=suspended, **truths),
        }

    def _run_child(self, job_set, role, name, job):
        suspended = job_set["spec"].get("suspend", False)
        labels = {
            f"{JOB_SET}jobset-name": name_of(job_set),
            f"{JOB_SET}replicatedjob-name": role["name"],
        }
        spec = {"suspend": suspended, "template": {"metadata": {"labels": labels}}}
        if not job:
            template = merge(merge(JOB_DEFAULTS, role["template"]), {"spec": spec})
            self._make(job_set, "Job", name, template, labels)
        elif job["spec"]["suspend"] != suspended and not is_true(job, *ENDINGS):
            if not suspended:
                job = self._api.patch(
                    path_of("jobs", job, "status"), {"status": {"startTime": None}}
                )
                pods = role["template"]["spec"]["template"]
                spec = merge({"template": {"metadata": pods.get("metadata", {})}}, spec)
            self._update(job, {"spec": spec}, resource="jobs")

    def _run_trainjobs(self, train_job):
        reference = train_job["spec"]["runtimeRef"]["name"]
        runtime = self._api.get(path("trainingruntimes", self._namespace, reference))
        roles = patched_roles(runtime["spec"]["template"]["spec"]["replicatedJobs"], train_job)
        suspended = train_job["spec"].get("suspend", False)
        spec = {"suspend": suspended, "replicatedJobs": roles}
        name = name_of(train_job)
        job_set = next(iter(self._owned("jobsets", train_job)), None)
        if not job_set:
            job_set = self._make(train_job, "JobSet", name, manifest("JobSet", name, spec))
        elif job_set["spec"]["suspend"] != suspended:
            # Trainer applies on the server, which keeps what JobSet's webhook has defaulted.
            kept = list(map(merge, job_set["spec"]["replicatedJobs"], roles))
            self._update(job_set, {"spec": spec | {"replicatedJobs": kept}})
        truths = {"Complete": is_true(job_set, "Completed"), "Failed": is_true(job_set, "Failed")}
        statuses = job_set.get("status", {}).get("replicatedJobsStatus", [])
        return {
            "jobsStatus": sorted(statuses, key=json.dumps),
            "conditions": conditions(train_job, Suspended=suspended, **truths),
        }

    def _run_pytorchjobs(self, job):
        policy = job["spec"].get("runPolicy", {})
        suspended, expired = policy.get("suspend"), policy.get("activeDeadlineSeconds") == 1
        pods = {name_of(each): each for each in self._owned("pods", job)}
        failed = expired or "Failed" in map(phase_of, pods.values())
        master = pods.get(f"{name_of(job)}-master-0")
        if suspended or expired:
            self._remove("pods", pods.values())
        for role, spec in (
            {} if suspended or failed else job["spec"]["pytorchReplicaSpecs"]
        ).items():
            labels = {
                "training.kubeflow.org/job-name": name_of(job),
                "training.kubeflow.org/replica-type": role.lower(),
            }
            for index in range(spec["replicas"]):
                if (name := f"{name_of(job)}-{role.lower()}-{index}") not in pods:
                    self._make(job, "Pod", name, spec["template"], labels)
        truths = {"Succeeded": master and phase_of(master) == "Succeeded", "Failed": failed}
        return {"replicaStatuses": {}, "conditions": conditions(job, Suspended=suspended, **truths)}

    def _run_rayjobs(self, job):
        """The head's exit stands for the end of the entrypoint."""
        status, spec = job.get("status", {}), job["spec"]
        cluster = next(iter(self._owned("rayclusters", job)), None)
        pods = self._owned("pods", cluster) if cluster else []
        ended = status.get("jobDeploymentStatus") in ("Complete", "Failed")
        if ended or spec.get("suspend"):
            self._remove("pods", pods)
            self._remove("rayclusters", [cluster] if cluster else [])
            phase = "Suspending" if cluster else "Suspended"
            return {} if ended else {"jobDeploymentStatus": phase, "rayClusterName": ""}
        if not status.get("rayClusterName"):
            name = f"{name_of(job)}-{uuid.uuid4().hex[:5]}"
            return {"jobDeploymentStatus": "Initializing", "rayClusterName": name}
        if not cluster:
            name, labels = (
                status["rayClusterName"],
                {"ray.io/originated-from-cr-name": name_of(job)},
            )
            wanted = manifest("RayCluster", name, spec["rayClusterSpec"])
            cluster = self._make(job, "RayCluster", name, wanted, labels)
        phases = {phase_of(each) for each in pods if "-head-" in name_of(each)}
        if phases & {"Succeeded", "Failed"} or spec.get("activeDeadlineSeconds") == 1:
            phase = "Complete" if "Succeeded" in phases else "Failed"
            return {"jobDeploymentStatus": phase, "endTime": timestamp(time.time())}
        self._scale(cluster, pods)
        return {"jobDeploymentStatus": "Running" if "Running" in phases else "Initializing"}

    def _scale(self, cluster, pods):
        for group in ray_groups(cluster["spec"]):
            role = group["groupName"]
            labels = {"ray.io/cluster": name_of(cluster), "ray.io/group": role}
            labels["ray.io/node-type"] = "head" if role == "headgroup" else "worker"
            own = [p for p in pods if labels.items() <= p["metadata"]["labels"].items()]
            own = [each for each in own if phase_of(each)]
            self._remove("pods", own[group["replicas"] :])
            middle = "head" if role == "headgroup" else f"{role}-worker"
            for _ in range(group["replicas"] - len(own)):
                name = f"{name_of(cluster)}-{middle}-{uuid.uuid4().hex[:5]}"
                self._make(cluster, "Pod", name, group["template"], labels)
