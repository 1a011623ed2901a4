"""Manifests of the kinds that operators run, each with one leading pod and some workers."""

from collections.abc import Callable
from dataclasses import dataclass

from deploy.sandbox.api import path
from deploy.sandbox.wait import wait_until

from .builders import annotations, pod
from .definitions import define

API_VERSIONS = {
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "PyTorchJob": "kubeflow.org/v1",
    "TrainJob": "trainer.kubeflow.org/v1alpha1",
    "TrainingRuntime": "trainer.kubeflow.org/v1alpha1",
    "RayJob": "ray.io/v1",
    "RayCluster": "ray.io/v1",
}
TRAINER_STEP = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
RAY_PARAMS = {"rayStartParams": {}}  # or Kueue's webhook writes a null, which the CRD refuses


def define_small(api):
    for kind, version in API_VERSIONS.items():
        define(api, version, kind)


def let_tenants_edit(api):
    """As each operator's own installation does."""
    name = "edit-operators"
    if api.find(path("clusterroles", "", name)):
        return
    groups = sorted({version.split("/")[0] for version in API_VERSIONS.values()})
    labels = {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
    metadata = {"name": name, "labels": labels}
    api.create({"kind": "ClusterRole", "metadata": metadata, "rules": rules})
    wait_until(lambda: "ray.io" in str(api.get(path("clusterroles", "", "edit"))), "aggregation")


def template(gpus=1, **options):
    """Takes the keywords of pod()."""
    made = pod("", gpus, **options)
    made["spec"]["containers"][0]["name"] = "node"
    return {"metadata": {"annotations": made["metadata"]["annotations"]}, "spec": made["spec"]}


def manifest(kind, name, spec, **terms):
    metadata = {"name": name, "annotations": annotations(**terms)}
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata, "spec": spec}


def replicated_job(name, pods, count=1, after=None):
    spec = {"parallelism": count, "completions": count, "backoffLimit": 0, "template": pods}
    spec["completionMode"] = "Indexed"  # left to its default, JobSet refuses a second apply
    order = {"dependsOn": [{"name": after, "status": "Complete"}]} if after else {}
    return {"name": name, "replicas": 1, "template": {"spec": spec}, **order}


def job_set(name, lead, workers, count, in_order=False, **terms):
    roles = [
        replicated_job("lead", lead),
        replicated_job("node", workers, count, "lead" if in_order else None),
    ]
    return [manifest("JobSet", name, {"replicatedJobs": roles}, **terms)]


def pytorch_job(name, lead, workers, count, **terms):
    roles = {
        "Master": {"replicas": 1, "template": lead},
        "Worker": {"replicas": count, "template": workers},
    }
    return [manifest("PyTorchJob", name, {"pytorchReplicaSpecs": roles}, **terms)]


def train_job(name, lead, workers, count, in_order=False, **terms):
    spec = job_set(name, lead, workers, 1, in_order)[0]["spec"]
    spec["replicatedJobs"][1]["template"]["metadata"] = {"labels": TRAINER_STEP}
    resources = workers["spec"]["containers"][0]["resources"]
    runtime = {"mlPolicy": {"numNodes": 1}, "template": {"spec": spec}}
    own = {
        "runtimeRef": {"kind": "TrainingRuntime", "name": name},
        "trainer": {"numNodes": count, "resourcesPerNode": resources},
    }
    return [manifest("TrainingRuntime", name, runtime), manifest("TrainJob", name, own, **terms)]


def worker_group(name, workers, count):
    bounds = {"minReplicas": 0, "maxReplicas": 8}
    return {"groupName": name, "replicas": count, "template": workers, **bounds, **RAY_PARAMS}


def ray_job(name, lead, workers, count, **terms):
    cluster = {
        "headGroupSpec": {"template": lead, **RAY_PARAMS},
        "workerGroupSpecs": [worker_group("node", workers, count)],
    }
    spec = {"entrypoint": "train", "shutdownAfterJobFinishes": True, "rayClusterSpec": cluster}
    return [manifest("RayJob", name, spec, **terms)]


@dataclass(frozen=True)
class Kind:
    name: str
    build: Callable  # returns the manifests to create, the job's last
    sizes: tuple  # the annotations by which andreas can resize it

    @property
    def resource(self):
        return f"{self.name.lower()}s"


JOB_SET = Kind("JobSet", job_set, ("gpus",))
PYTORCH_JOB = Kind("PyTorchJob", pytorch_job, ("gpus", "nodes"))
TRAIN_JOB = Kind("TrainJob", train_job, ())
RAY_JOB = Kind("RayJob", ray_job, ("nodes",))
