"""Every kind of job is opted in by its Namespace, edited, and handed back at an uninstall."""

import json
import re
import shlex
from collections import Counter

from deploy.sandbox import dra
from deploy.sandbox.cluster import RELEASE, merge
from deploy.sandbox.dra import dra_node
from harness import NAMESPACE, V100, ClusterTest, job, node, path
from harness.claims import citing, claim_template, clear_devices
from harness.definitions import define
from harness.kueue import API, QUEUED, StandIn, kueue_object, kueues
from harness.operator_kinds import (
    define_small,
    job_set,
    pytorch_job,
    ray_job,
    template,
    train_job,
)
from harness.operators import Operators

RESOURCES = ("jobsets", "pytorchjobs", "rayjobs", "trainjobs")
PLAIN = {"schedulerName": None}


def listed(printed):
    return re.findall(r"^  \w+ (?:\S+/)?([\w-]+)", printed, re.MULTILINE)


class LeavingTest(ClusterTest):
    values = None

    def setUp(self):
        super().setUp()
        self.expects_forbidden = True  # andreas outlives its permissions by a moment
        self.namespace = self.new_namespace(labels={"andreas.io/managed": "true"})
        self.kubectl("annotate", "namespace", self.namespace, "andreas.io/late-cost=7")

    def plugin(self, *args):
        return self.command("andreas", "-n", self.namespace, *args).stdout

    def states(self):
        items = json.loads(self.plugin("queue", "-ojson"))["items"]
        return {each["name"].split("-")[0]: each["state"] for each in items}

    def uninstall(self):
        result = self.command("helm", "-n", NAMESPACE, "uninstall", RELEASE)
        self.sandbox.wait_gone()
        return (result.stdout + result.stderr).replace("\\n", "\n")  # Helm 4 quotes the log

    def wait_pods(self, **counts):
        self.wait_equal(lambda: Counter(run.pod.split("-")[0] for run in self.running()), counts)

    def test_the_operators_kinds(self):
        define_small(self.api)
        for resource in RESOURCES:
            self.addCleanup(self.api.delete, self.path(resource))
        self.addCleanup(Operators(self.api, self.namespace, RESOURCES).stop)
        self.upgrade({})
        plain = template(spec=PLAIN)
        ungoverned = {"spec": {"shutdownAfterJobFinishes": False}}  # so only its pods are planned
        manifests = [
            *job_set("set", plain, plain, 1),
            *pytorch_job("torch", plain, plain, 1),
            *train_job("trainer", plain, plain, 1),
            *ray_job("ray", plain, plain, 1),
            merge(ray_job("gated", plain, plain, 1)[0], ungoverned),
        ]
        self.create(*(merge(each, {"metadata": {"labels": {"lab": "a"}}}) for each in manifests))
        names = ("set", "torch", "trainer", "ray", "gated")
        self.wait_equal(self.states, dict.fromkeys(names, "Unfittable"))
        for name in names:
            self.assertRegex(self.plugin("explain", name), "Namespace: +late-cost=7")

        self.assertEqual(self.plugin("hold", "-l", "lab=a").count(" held\n"), len(names))
        self.wait_equal(self.states, dict.fromkeys(names, "Held"))
        a_pod = "pod/" + self.api.items(self.path("pods"))[0]["metadata"]["name"]
        self.assertEqual(self.plugin("resume", a_pod), "rayjob/gated resumed\n")
        self.plugin("start", "set", "torch", "trainer")
        self.wait_equal(self.states, dict.fromkeys(names, "Unfittable") | {"ray": "Held"})

        self.assertEqual(listed(self.uninstall()), ["ray"])
        self.create(node("gpu", V100, 16))
        self.wait_pods(set=2, torch=2, trainer=2, gated=2)

    def test_jobs_with_claims(self):
        if not dra.is_served(self.api):
            self.skipTest(f"this Kubernetes has no {dra.API_VERSION}")
        self.addCleanup(clear_devices, self.api)
        self.api.create(dra.device_class())
        self.upgrade({})
        claiming = citing("one") | PLAIN
        in_group = {"scheduling.k8s.io/group-name": "g"}
        self.create(
            job("early", pod_spec=claiming),  # before its template
            claim_template("one"),
            job("queued", pod_spec=claiming),
            job("gated", pod_spec=claiming, labels=in_group),
        )
        self.wait_equal(self.states, dict.fromkeys(("early", "queued", "gated"), "Unfittable"))
        self.assertRegex(self.plugin("explain", "queued"), "Namespace: +late-cost=7")
        self.plugin("hold", "queued")
        self.wait_state("queued", "Held")
        self.plugin("resume", "queued")

        self.assertEqual(listed(self.uninstall()), [])
        self.sandbox.create_all(dra_node("gpu", V100, 3))
        self.wait_pods(early=1, queued=1, gated=1)

    def test_kueues_jobs_stay_kueues(self):
        StandIn.define(self.api)
        define(self.api, API, "ClusterQueue", "Cluster")
        for resource in ("clusterqueues", "admissionchecks"):
            self.addCleanup(self.api.delete, path(resource))
        self.api.create(kueue_object("AdmissionCheck", "ours", controllerName="andreas.io/plan"))
        for name, checks in (("alone", ["ours"]), ("both", ["ours", "x"]), ("other", ["x"])):
            strategy = {"admissionChecks": [{"name": check} for check in checks]}
            self.api.create(kueue_object("ClusterQueue", name, admissionChecksStrategy=strategy))
        self.upgrade({})
        self.create(kueues(job("theirs", pod_spec=PLAIN)), job("late", pod_spec=PLAIN))
        self.wait_state("late", "Unfittable")
        self.patch("jobs", "late", {"metadata": {"labels": QUEUED}})
        self.assertIn("Kueue has yet to admit it", self.plugin("start", "theirs"))
        self.assertIn("only in a queue with andreas's", self.plugin("hold", "theirs"))

        printed = self.uninstall()
        self.assertEqual(sorted(listed(printed)), ["alone", "both"])
        self.assertTrue(all(each["spec"]["suspend"] for each in self.api.items(self.path("jobs"))))
        for command in re.findall(r"kubectl patch .*", self.command("andreas", "release").stdout):
            self.command(*shlex.split(command))
        queues = [each["spec"] for each in self.api.items(path("clusterqueues"))]
        only_x = {"admissionChecksStrategy": {"admissionChecks": [{"name": "x"}]}}
        self.assertEqual(queues, [{}, only_x, only_x])
        self.create(node("gpu", V100, 2))
        flavor = kueue_object("ResourceFlavor", "any")
        self.addCleanup(StandIn(self.api, self.namespace, 1, flavor, []).stop)
        self.wait_pods(late=1)
        self.finish("late")
        self.wait_pods(theirs=1)
