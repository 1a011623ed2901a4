"""The life of a release: the packaged chart is installed, tested, upgraded and uninstalled."""

import re
import tempfile
from pathlib import Path

from deploy.sandbox.cluster import CHART, RELEASE
from deploy.sandbox.wait import SandboxError
from harness import NAMESPACE, V100, ClusterTest, JobStream, job, node, path, pod, run


class InstallTest(ClusterTest):
    values = None

    def setUp(self):
        super().setUp()
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        run(["helm", "package", CHART, "--destination", folder])
        (self.package,) = folder.iterdir()

    def install(self, **values):
        self.upgrade(values, chart=self.package)

    def keys(self):
        return self.api.get(path("secrets", NAMESPACE, f"{RELEASE}-keys"))["data"]

    def test_a_rolling_upgrade_leaves_no_gap(self):
        self.create(*JobStream.nodes())
        self.install(replicaCount=2)
        self.assertIn("Succeeded", self.sandbox.helm("test", RELEASE))
        old_replicas, old_keys = set(self.replicas), self.keys()
        stream = JobStream(self)
        stream.wait_flowing()

        self.install(replicaCount=2, podAnnotations={"example.com/build": "2"})
        self.assertFalse(old_replicas & set(self.replicas))
        stream.wait_flowing()
        stream.drain()
        self.assertEqual(stream.missed_the_webhook, [])
        self.assertEqual(self.keys(), old_keys)

    def test_an_uninstall_strands_nothing_and_a_new_install_takes_over(self):
        self.expects_forbidden = True  # andreas outlives its permissions by a moment
        self.create(node("gpu", V100, 1))
        self.install()
        self.create(job("running"))
        first = self.wait_running("running")
        self.create(job("queued"), pod("gated"), job("paused", spec={"suspend": True}))
        self.wait_state("queued", "Waiting")

        self.sandbox.helm("uninstall", RELEASE)
        self.sandbox.wait_gone()
        self.assertFalse(self.get("jobs", "queued")["spec"]["suspend"])
        self.assertNotIn("schedulingGates", self.get("pods", "gated")["spec"])
        self.assertTrue(self.get("jobs", "paused")["spec"]["suspend"])
        kinds = "all,configmaps,secrets,clusterroles,clusterrolebindings,roles,rolebindings"
        selector = f"app.kubernetes.io/instance={RELEASE}"
        self.wait_equal(lambda: self.kubectl("get", kinds, "-A", "-l", selector, "-oname"), "")

        self.api.delete(path("leases", NAMESPACE))  # saves waiting for them to run out
        self.install()
        self.wait_state("running", "Running")
        self.assertEqual(self.running(), [first])
        for _ in ("queued", "gated"):
            (ended,) = self.running()
            self.finish(ended.pod)
            self.wait(lambda e=ended: e.end and self.running(), "the next to run")
        self.assertEqual({r.job or r.pod for r in self.runs()}, {"running", "queued", "gated"})

    def test_after_an_uninstall_opted_in_work_runs_under_the_default_scheduler(self):
        self.expects_forbidden = True
        self.create(node("gpu", V100, 2))
        self.install()
        self.namespace = self.new_namespace(labels={"andreas.io/managed": "true"})
        plain, no_retry = {"schedulerName": None}, {"backoffLimit": 0}
        self.create(job("sweep", spec={"completions": 4, "parallelism": 4}, pod_spec=plain))
        self.wait_running("sweep", pods=2)
        self.create(
            job("queued", spec=no_retry, pod_spec=plain),
            job(
                "gated", spec=no_retry, pod_spec=plain, labels={"scheduling.k8s.io/group-name": "g"}
            ),
            job("named"),
        )
        self.wait_state("queued", "Waiting")
        self.wait(lambda: self.pods("gated"), "a gated pod")

        result = self.command("helm", "-n", NAMESPACE, "uninstall", RELEASE)
        printed = (result.stdout + result.stderr).replace("\\n", "\n")  # Helm 4 quotes the log
        listed = re.findall(r"^  \w+ \S+/(\S+)$", printed, re.MULTILINE)
        self.assertEqual(listed, ["named"], result.stderr)
        self.create(node("more", V100, 4))
        for name, pods in (("sweep", 4), ("queued", 1), ("gated", 1)):
            self.wait_running(name, pods)
            self.assertNotIn("failed", self.get("jobs", name)["status"])
        running = self.running()

        self.sandbox.wait_gone()
        self.api.delete(path("leases", NAMESPACE))
        self.create(node("last", V100, 1))
        self.install()
        self.wait_running("named")
        self.assertEqual(self.running()[:-1], running)

    def test_a_bad_configuration_fails_the_install_or_upgrade_and_changes_nothing(self):
        def refused(config, message):
            with self.assertRaisesRegex(SandboxError, message):
                self.upgrade({"config": config}, wait=False)

        def configuration():
            return self.api.find(path("configmaps", NAMESPACE, f"{RELEASE}-config"))

        self.create(node("gpu", V100, 1))
        refused({"energy": {"pue": 0.5}}, r"config.yaml:\d+: energy.pue: ")
        self.assertIsNone(configuration())
        self.install()
        before, replicas = configuration(), self.replicas

        refused({"energy": {"tariff": {"file": "absent.csv"}}}, "absent.csv: No such file")
        self.assertEqual((configuration(), self.replicas), (before, replicas))
        self.create(job("train"))
        self.wait_running("train")
        self.install(config={"energy": {"pue": 1.5}})
        self.assertIn("pue: 1.5", configuration()["data"]["config.yaml"])

    def test_the_first_job_of_the_notes_runs(self):
        self.create(node("gpu", V100, 1))
        self.install()
        notes = self.sandbox.helm("get", "notes", RELEASE)
        self.kubectl("apply", "-f-", stdin=notes.split("END")[1].lstrip("'"))
        self.assertEqual(self.wait_running("hello-andreas").node, "gpu")
