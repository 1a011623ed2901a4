"""A Namespace opts its GPU workloads in, and gives them defaults."""

import json

from deploy.sandbox.api import ApiError, path
from deploy.sandbox.nodes import GPU
from harness import V100, ClusterTest, job, node, pod
from harness.builders import annotations

MANAGED = "andreas.io/managed"
PLAIN = {"schedulerName": None}


def plain_job(name, *args, **options):
    return job(name, *args, pod_spec=PLAIN, **options)


def scheduler_of(manifest):
    return manifest["spec"]["schedulerName"]


class NamespaceTest(ClusterTest):
    def manage(self, **defaults):
        self.namespace = self.new_namespace(labels={MANAGED: "true"})
        self.set_defaults(**defaults)

    def set_defaults(self, **defaults):
        patch = {"metadata": {"annotations": annotations(**defaults)}}
        self.api.patch(path("namespaces", "", self.namespace), patch)

    def rehearse(self, manifest):
        """The object as it would be stored, and the warnings."""
        flags = ["-n", self.namespace, "--dry-run=server", "-ojson", "-f-"]
        result = self.command("kubectl", "create", *flags, stdin=json.dumps(manifest))
        return json.loads(result.stdout), result.stderr

    def wait_default(self, key):
        self.wait(lambda: f"andreas.io/{key}" in str(self.rehearse(job("probe"))), "the default")

    def plugin(self, *args, stdin=""):
        return self.command("andreas", "-n", self.namespace, *args, user="tenant", stdin=stdin)

    def test_the_label_opts_in_gpu_workloads_and_nothing_else(self):
        self.start([node("gpu", V100, 2)])
        self.manage()
        train = json.dumps(plain_job("train", deadline="1h"))
        self.assertEqual(self.rehearse(json.loads(train))[1], "")
        self.kubectl("apply", "--server-side", "-f-", stdin=train)
        self.create(pod("notebook", spec=PLAIN))
        self.wait_state("train", "Running")
        self.wait_state("notebook", "Running", "pods")
        self.assertEqual(scheduler_of(self.pods("train")[0]), "andreas")
        self.kubectl("apply", "--server-side", "-f-", stdin=train)
        self.assertIn("train", self.plugin("queue").stdout)

        for manifest in (
            plain_job("cpu", 0),
            job("volcano", pod_spec={"schedulerName": "volcano"}),
            plain_job("out", labels={MANAGED: "false"}),
            pod("cpu", 0, spec=PLAIN),
            pod("pinned", spec={**PLAIN, "nodeName": "gpu"}),
        ):
            stored = json.dumps(self.rehearse(manifest)[0]).replace(f'"{MANAGED}": "false"', "")
            self.assertNotIn("andreas", stored)

        template = {"spec": plain_job("run")["spec"]}
        nightly = {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            "metadata": {"name": "nightly", "annotations": annotations(deadline="9h")},
            "spec": {"schedule": "0 0 1 1 *", "jobTemplate": template},
        }
        self.assertEqual(self.rehearse(nightly)[1], "")
        self.create(nightly)
        self.kubectl("create", "job", "tonight", "--from=cronjob/nightly")
        self.assertIn("deadline", self.wait_state("tonight", "Waiting"))

    def test_an_outage_blocks_only_gpu_work_and_an_adopted_job_gets_its_defaults(self):
        self.manage(late_cost=7, deadline="soon")
        unused = {"containers": [{"name": "a", "image": "a", "resources": {"limits": {GPU: 0}}}]}
        self.create(plain_job("cpu", 0), pod("cpu", spec={**PLAIN, **unused}), job("named"))
        self.create(pod("volcano", spec={"schedulerName": "volcano"}))
        self.wait(lambda: self.pods("cpu"), "the pod of a Job without GPUs")
        for manifest in (plain_job("train"), pod("notebook", spec=PLAIN)):
            with self.assertRaisesRegex(ApiError, "opt-in.andreas.io"):
                self.create(manifest)

        self.start([node("gpu", V100, 1)])
        self.wait_running("named")
        self.assertIn("late-cost=7", self.plugin("explain", "named").stdout)
        warning = f'Namespace {self.namespace} is ignored: andreas.io/deadline: "soon" is not valid'
        self.assertIn(warning, self.rehearse(plain_job("train"))[1])

    def test_annotations_are_defaults_and_the_plugin_says_so(self):
        self.start([node("gpu", V100, 2)])
        self.manage(deadline="5h", runtime="1h")
        with self.assertRaisesRegex(ApiError, "andreas.io/confidence.*0.5 to 0.999"):
            self.set_defaults(confidence=7)
        self.wait_default("deadline")

        result = self.plugin("estimate", "-f-", stdin=json.dumps(plain_job("train", runtime="2h")))
        self.assertEqual(result.stderr, "")
        self.assertIn("From its Namespace: deadline=5h\n", result.stdout)
        self.assertIn("5h (default)", result.stdout)

        self.create(plain_job("train", runtime="2h"), pod("notebook", deadline="3h"))
        self.assertIn("deadline", self.wait_state("train", "Running"))
        self.assertRegex(self.plugin("explain", "train").stdout, "Namespace: +deadline=5h\n")
        self.assertRegex(self.plugin("explain", "notebook").stdout, "Namespace: +runtime=1h\n")
        self.annotate("train", deadline=None)
        self.wait(lambda: "deadline" not in self.status("train"), "the deadline to go")
        self.assertNotIn("From its Namespace", self.plugin("explain", "train").stdout)
