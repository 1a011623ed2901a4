"""`make test-upstream`: beside the real Kueue."""

from deploy.sandbox.cluster import merge
from harness import GPU, ROOT, T4, V100, ClusterTest, job, node, operator_kinds, pod, upstream
from harness.kueue import QUEUED, KueueCases, Queues, is_true, kueue_object
from harness.operator_cases import OperatorTest


class RealQueues(Queues):
    @classmethod
    def setUpClass(cls):
        upstream.kueue()

    def admit(self, gpus, flavor, checks):
        quotas = {GPU: gpus, "cpu": 100, "memory": "1Ti"}  # a RayJob's submitter needs the last two
        resources = [{"name": name, "nominalQuota": quota} for name, quota in quotas.items()]
        flavors = [{"name": flavor["metadata"]["name"], "resources": resources}]
        strategy = {"admissionChecks": [{"name": name} for name in checks]}
        queue = kueue_object(
            "ClusterQueue",
            self.namespace,
            namespaceSelector={},
            resourceGroups=[{"coveredResources": list(quotas), "flavors": flavors}],
            **({"admissionChecksStrategy": strategy} if checks else {}),
        )
        self.wait(lambda: self.api.create(queue), "Kueue's webhook")
        self.create(kueue_object("LocalQueue", "main", clusterQueue=self.namespace))

    def open_default_queue(self):
        self.create(kueue_object("LocalQueue", "default", clusterQueue=self.namespace))
        self.wait_condition("default", "Active", resource="localqueues")


class RealKueueTest(RealQueues, KueueCases, ClusterTest):
    def test_the_example_is_planned_and_runs(self):
        self.start_when_power_is_dear([node("a", V100, 2)])
        self.kubectl("apply", "-f", str(ROOT / "deploy/examples/kueue"))
        self.wait_state("queued", "Waiting")
        self.command("andreas", "-n", self.namespace, "start", "queued", user="tenant")
        self.wait_state("queued", "Running")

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
        train = job("train", runtime="1h", deadline="12h")
        self.assertIn("1xV100", self.estimate(train))
        self.create(train, pod("notebook"))
        self.wait_running("notebook")
        self.wait_state("train", "Waiting")
        self.annotate("train", deadline="1h")
        self.wait_state("train", "Running")

    def test_a_job_without_a_queue_is_left_to_a_kueue_that_manages_those_too(self):
        selector = {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}}
        changes = {"manageJobsWithoutQueueName": True, "managedJobsNamespaceSelector": selector}
        self.enterContext(upstream.kueue().configured(changes))
        self.open_queue(1)
        self.start([node("a", V100, 1)])
        self.create(job("train", runtime="1h", start="now"))
        self.assertIn("Left to Kueue", self.wait_state("train", "Held")["message"])
        self.wait(lambda: not self.pods("train"), "any early pod to go")
        self.holds(lambda: not self.pods("train"), "Kueue's hold", seconds=3)
        self.patch("jobs", "train", {"metadata": {"labels": QUEUED}})
        self.wait_running("train")


class EveryKind(RealQueues, OperatorTest):
    def define(self):
        upstream.jobset()

    def submit(self, name="train", **options):
        *others, own = self.build(name, **options)
        self.create(*others, merge(own, {"metadata": {"labels": QUEUED}}))

    def test_a_default_queue_takes_it_and_its_pods_are_not_held(self):
        self.open_queue(3)
        self.start_when_power_is_dear([node("a", V100, 6)])
        self.open_default_queue()
        stored = self.create(*self.build(runtime="1h", deadline="12h"))["metadata"]
        self.assertNotIn("andreas.io/queued", stored["annotations"])
        self.wait_placed(*[("a", 1)] * 3)
        self.submit("second")
        self.holds(lambda: not self.own_runs("second"), "Kueue's quota", seconds=3)
        listed = {each["name"]: (each["kind"], each["state"]) for each in self.items("queue")}
        self.assertEqual(listed, dict.fromkeys(("train", "second"), (self.kind.name, "Unplanned")))

    def test_the_check_plans_it_within_its_flavor_and_again_after_an_eviction(self):
        self.open_queue(4, checked=True, nodeLabels={"pool": "kueue"})
        inside = node("inside", V100, 4, labels={"pool": "kueue"})
        self.start_when_power_is_dear([inside, node("outside", T4, 4)])
        self.submit(lead=operator_kinds.template(2), runtime="100h", hold=True)
        self.wait_check("train", "Pending", "andreas.io/hold")
        self.plugin("resume", "train")
        self.wait_own("Running")
        self.wait_placed(("inside", 1), ("inside", 1), ("inside", 2))
        self.set_active("train", False)
        self.wait_own("Held")
        self.wait_placed()
        self.set_active("train", True)
        self.wait_own("Running")
        self.end()
        self.assertGreater(self.wait_own("Succeeded")["accounts"]["gpuSeconds"], 0)


class JobSetTest(EveryKind, ClusterTest):
    kind = operator_kinds.JOB_SET

    def test_kueue_does_not_resume_it_after_its_time_limit(self):
        self.open_queue(3, checked=True)
        self.start([node("a", V100, 3)])
        self.submit(time_limit="5s")
        self.wait_own("Failed")
        self.wait(lambda: is_true(self.workload("train"), "Evicted"), "Kueue to give it up")
        self.assertFalse(self.workload("train")["spec"]["active"])
        self.wait_placed()


class PyTorchJobTest(EveryKind, ClusterTest):
    kind, stood_in_for = operator_kinds.PYTORCH_JOB, ("pytorchjobs",)


class TrainJobTest(EveryKind, ClusterTest):
    kind, stood_in_for = operator_kinds.TRAIN_JOB, ("trainjobs",)


class RayJobTest(EveryKind, ClusterTest):
    kind, stood_in_for = operator_kinds.RAY_JOB, ("rayjobs",)
