"""Cases for deploy/examples/gangs. The tests make the pods, as their operators would."""

import json

from deploy.sandbox.cluster import merge
from deploy.sandbox.nodes import A100, V100, node
from deploy.sandbox.process import ROOT

from .builders import annotations, pod

API_VERSIONS = {
    "MPIJob": "kubeflow.org/v2beta1",
    "RayCluster": "ray.io/v1",
    "LeaderWorkerSet": "leaderworkerset.x-k8s.io/v1",
}


def made_by(owner, kind, suffix, template, labels):
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"name": name, "uid": uid}
    metadata = {"name": f"{name}-{suffix}", "ownerReferences": [reference | {"controller": True}]}
    return merge(template, {"kind": kind, "metadata": metadata | {"labels": labels}})


def mpi_labels(owner, role):
    labels = {"operator-name": "mpi-operator", "job-name": owner["metadata"]["name"]}
    return {f"training.kubeflow.org/{k}": v for k, v in (labels | {"job-role": role}).items()}


def mpi_workers(owner):
    role, labels = owner["spec"]["mpiReplicaSpecs"]["Worker"], mpi_labels(owner, "worker")
    return [
        made_by(owner, "Pod", f"worker-{n}", role["template"], labels)
        for n in range(role["replicas"])
    ]


def mpi_launcher(owner):
    own = {"metadata": {"labels": mpi_labels(owner, "launcher")}}
    template = merge(owner["spec"]["mpiReplicaSpecs"]["Launcher"]["template"], own)
    return made_by(owner, "Job", "launcher", {"spec": {"template": template}}, {})


def ray_worker(owner, index):
    group = owner["spec"]["workerGroupSpecs"][0]
    labels = {
        "ray.io/cluster": owner["metadata"]["name"],
        "ray.io/node-type": "worker",
        "ray.io/group": group["groupName"],
    }
    return made_by(owner, "Pod", index, group["template"], labels)


def group_member(owner, group, index):
    own = {"name": owner["metadata"]["name"], "group-index": group, "worker-index": index}
    labels = {f"leaderworkerset.sigs.k8s.io/{key}": str(value) for key, value in own.items()}
    template = owner["spec"]["leaderWorkerTemplate"]["workerTemplate"]
    return made_by(owner, "Pod", f"{group}-{index}", template, labels)


class Examples:
    """For a ClusterTest that has the kinds."""

    def create_example(self, name, changes=None):
        file = ROOT / f"deploy/examples/gangs/{name}.yaml"
        manifest = json.loads(self.kubectl("create", "--dry-run=client", "-ojson", f"-f{file}"))
        changed = json.dumps(merge(manifest, changes or {}))
        stored = json.loads(self.kubectl("create", "-ojson", "-f-", stdin=changed))
        self.addCleanup(self.delete, f"{name}s", stored["metadata"]["name"])
        return stored

    def wait_nodes(self, *expected):
        self.wait_equal(lambda: sorted(run.node for run in self.running()), list(expected))


class GangOwnerCases(Examples):
    def test_an_mpi_job_starts_whole_under_its_own_annotations(self):
        self.start([node("small", V100, 8), node("large", A100, 10)])
        launcher = {"Launcher": {"template": {"spec": pod("", 1)["spec"]}}}
        changes = {
            "metadata": {"annotations": annotations(hold=True)},
            "spec": {"launcherCreationPolicy": "AtStartup", "mpiReplicaSpecs": launcher},
        }
        owner = self.create_example("mpijob", changes)
        self.create(*mpi_workers(owner))
        self.wait_state("allreduce-worker-3", "Held", "pods")
        for words in ("explain allreduce", "hold mpijob/allreduce", "queue allreduce"):
            said = self.command("andreas", "-n", self.namespace, *words.split(), check=False)
            self.assertIn("plans the pods of the MPIJob allreduce", said.stderr)
        self.annotate("allreduce", "mpijobs", hold=None, start="now")
        status = self.wait_state("allreduce-worker-3", "Waiting", "pods")
        self.assertEqual(status["reason"], "Group")
        self.create(mpi_launcher(owner))
        self.wait_nodes(*["large"] * 5)

    def test_a_ray_cluster_waits_only_for_the_workers_that_it_still_wants(self):
        self.start([node("a", V100, 2)])
        owner = self.create_example("raycluster")
        self.create(ray_worker(owner, 0))
        self.assertEqual(self.wait_state("workbench-0", "Waiting", "pods")["reason"], "Group")
        self.holds(lambda: not self.runs(), seconds=3)
        smaller = owner["spec"]["workerGroupSpecs"][0] | {"replicas": 1, "minReplicas": 1}
        self.patch("rayclusters", "workbench", {"spec": {"workerGroupSpecs": [smaller]}})
        self.wait_nodes("a")
        self.create(ray_worker(owner, 1), ray_worker(owner, 2))
        self.wait_nodes("a", "a")

    def test_each_group_of_a_leader_worker_set_is_a_gang(self):
        self.start([node("small", V100, 16), node("large", A100, 12)])
        owner = self.create_example("leaderworkerset")
        self.create(*(group_member(owner, group, index) for index in (0, 1) for group in (0, 1)))
        self.wait_nodes("large", "large")
        self.holds(lambda: len(self.runs()) == 2)
        self.assertEqual(len({run.pod.split("-")[1] for run in self.runs()}), 1)
