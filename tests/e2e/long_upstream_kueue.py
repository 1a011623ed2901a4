"""`make test-upstream`: beside the real Kueue."""

from harness import GPU, V100, ClusterTest, job, node, pod, upstream
from harness.kueue import KueueCases, kueue_object


class RealKueueTest(KueueCases, ClusterTest):
    @classmethod
    def setUpClass(cls):
        upstream.kueue()

    def admit(self, gpus, flavor, checks):
        resources = [{"name": GPU, "nominalQuota": gpus}]
        flavors = [{"name": flavor["metadata"]["name"], "resources": resources}]
        strategy = {"admissionChecks": [{"name": name} for name in checks]}
        queue = kueue_object(
            "ClusterQueue",
            self.namespace,
            namespaceSelector={},
            resourceGroups=[{"coveredResources": [GPU], "flavors": flavors}],
            **({"admissionChecksStrategy": strategy} if checks else {}),
        )
        self.wait(lambda: self.api.create(queue), "Kueue's webhook")
        self.create(kueue_object("LocalQueue", "main", clusterQueue=self.namespace))

    def open_default_queue(self):
        self.create(kueue_object("LocalQueue", "default", clusterQueue=self.namespace))
        self.wait_condition("default", "Active", resource="localqueues")

    def test_a_default_queue_takes_jobs_and_pods_after_the_webhook(self):
        self.open_queue(2)
        self.start_when_power_is_dear([node("a", V100, 4)])
        self.open_default_queue()
        terms = {"runtime": "1h", "deadline": "12h"}
        stored = self.create(job("train", **terms))["metadata"]
        self.assertEqual(stored["labels"]["kueue.x-k8s.io/queue-name"], "default")
        self.assertNotIn("andreas.io/queued", stored["annotations"])
        self.create(pod("notebook", **terms))
        self.wait_running("train")
        self.wait_running("notebook")
        self.create(job("third", **terms))
        self.holds(lambda: not self.runs("third"), "Kueue's quota", seconds=3)
        self.finish("train")
        self.wait_running("third")

    def test_the_check_plans_the_jobs_of_a_default_queue_and_passes_its_pods(self):
        self.open_queue(2, checked=True)
        self.start_when_power_is_dear([node("a", V100, 4)])
        self.open_default_queue()
        self.create(job("train", runtime="1h", deadline="12h"), pod("notebook"))
        self.wait_running("notebook")
        self.wait_state("train", "Waiting")
        self.annotate("train", deadline="1h")
        self.wait_state("train", "Running")
