"""GPUs that come through ResourceClaims, allocated by the real kube-scheduler."""

import json

from deploy.sandbox import dra
from deploy.sandbox.api import path
from deploy.sandbox.dra import dra_node
from deploy.sandbox.nodes import PREFIX
from harness import A100, ROOT, T4, V100, ClusterTest, job, node, operator_kinds, pod
from harness.claims import citing, claim_template, clear_devices, devices, dra_object
from harness.operator_cases import OperatorTest
from harness.operator_kinds import JOB_SET, PYTORCH_JOB, RAY_JOB, TRAIN_JOB


class DraCase(ClusterTest):
    def setUp(self):
        super().setUp()
        if not dra.is_served(self.api):
            self.skipTest(f"this Kubernetes has no {dra.API_VERSION}")
        self.addCleanup(clear_devices, self.api)
        self.addCleanup(self._shared.stop_andreas)
        self.api.create(dra.device_class())


class DraTest(DraCase):
    def gpus(self, state):
        return self.metric("andreas_gpus", state=state)

    def andreas(self, *args, **options):
        return self.command("andreas", *args, "-n", self.namespace, **options).stdout

    def test_claims_are_held_planned_and_billed_beside_a_device_plugin(self):
        self.start([*dra_node("new", A100, 2), node("old", V100, 2)], speedup=3600)
        self.wait_equal(lambda: self.metric("andreas_gpus", gpu_type="A100"), 2)
        self.create(claim_template("two", 2), claim_template("all", "All"))
        terms = {"runtime": "1h", "sim_runtime": "1000h"}
        self.create(job("first", pod_spec=citing("two"), **terms), job("plain", 2, **terms))
        run = self.wait_running("first")
        self.assertEqual((run.node, run.gpus, self.wait_running("plain").node), ("new", 2, "old"))
        self.assertIn(
            {"name": "ANDREAS_GPUS", "value": "2"},
            self.pods("first")[0]["spec"]["containers"][0]["env"],
        )

        second = job("second", pod_spec=citing("all"), **terms)
        self.assertRegex(
            self.andreas("estimate", "-f", "-", stdin=json.dumps(second)), r"2 ?x ?A100"
        )
        self.assertTrue(self.create(second)["spec"]["suspend"])
        self.assertEqual(self.wait_state("second", "Waiting")["reason"], "NoRoom")
        self.assertEqual(len(json.loads(self.andreas("export"))["jobs"]), 3)
        self.wait_state("first", "Running")
        self.finish("first")
        self.assertEqual(self.wait_running("second").gpus, 2)
        status = self.wait_state("first", "Succeeded")
        self.assertGreater(status["accounts"]["kWh"], 0)
        self.assertEqual(status["plan"]["gpuType"], "A100")

    def test_a_job_waits_for_its_template_and_is_let_go_if_that_has_no_gpus(self):
        self.start(dra_node("new", A100, 2))
        other = dra.resource_slice("new", A100, 1)
        other["metadata"]["name"], other["spec"]["driver"] = "nics", "nic.example.com"
        selectors = [{"cel": {"expression": "device.driver == 'nic.example.com'"}}]
        self.api.create(other)
        self.api.create(dra_object("DeviceClass", "nic", {"selectors": selectors}))
        self.create(job("train", pod_spec=citing("gpu")), job("copy", pod_spec=citing("nic")))
        self.create(pod("probe", spec=citing("nic")))
        for name in ("train", "copy"):
            self.wait_event(name, "which does not exist")
        self.create(claim_template("gpu", 2), claim_template("nic", device_class="nic"))
        self.assertEqual((self.wait_running("train").gpus, self.wait_running("copy").gpus), (2, 0))
        self.assertEqual(self.status("copy"), {})
        self.finish("copy")
        self.wait_running("probe")
        self.wait_equal(lambda: self.status("probe", "pods"), {})

    def test_a_managed_namespaces_claims_wait_for_its_quota_and_are_warned_of(self):
        self.namespace = self.new_namespace(labels={"andreas.io/managed": "true"})
        hard = {f"{dra.DRIVER}.deviceclass.resource.k8s.io/devices": "1"}
        self.create(dra_object("ResourceQuota", "q", {"hard": hard}) | {"apiVersion": "v1"})
        picky = claim_template("picky")
        request = picky["spec"]["spec"]["devices"]["requests"][0]["exactly"]
        request["selectors"] = [{"cel": {"expression": "true"}}]
        self.create(claim_template("one"), picky, claim_template("other", device_class="other"))
        self.wait(lambda: self.get("resourcequotas", "q")["status"].get("used"))
        self.start(dra_node("new", A100, 4))
        plain = citing("one") | {"schedulerName": None}
        self.create(job("first", pod_spec=plain))
        self.wait_running("first")
        self.create(pod("bare", spec=plain))
        self.assertIn("ResourceQuota q", self.wait_state("bare", "Waiting", "pods")["message"])
        self.finish("first")
        self.wait_running("bare")
        self.create(job("second", pod_spec=plain))
        self.assertEqual(self.wait_state("second", "Waiting")["reason"], "Quota")

        for tried, expected in (
            (job("a", pod_spec=citing("picky")), "does not read a claim's selectors"),
            (pod("b", spec=citing("other")), "it is not planned"),
            (job("c", pod_spec=citing("one"), gpus="1,2"), "cannot change the count"),
        ):
            create = ["create", "-n", self.namespace, "--dry-run=server", "-f-"]
            told = self.command("kubectl", *create, stdin=json.dumps(tried), check=False)
            self.assertIn(expected, told.stderr)

    def test_a_shared_claim_counts_once(self):
        self.start(dra_node("new", A100, 1))
        shared = citing("shared", "resourceClaimName")
        self.create(dra_object("ResourceClaim", "shared", devices()), claim_template("own"))
        self.create(
            pod("a", spec=shared), pod("b", spec=shared), job("pair", pods=2, pod_spec=shared)
        )
        self.wait(lambda: len(self.running()) == 4, "all four pods to run")
        self.wait_equal(lambda: (self.gpus("used"), self.gpus("free")), (1, 0))
        self.create(job("other", pod_spec=citing("own")))
        self.wait_state("other", "Waiting")
        first = self.get("resourceclaims", "shared")["status"]["reservedFor"][0]["name"]
        last = "a" if first == "b" else "b"
        for name in {"a", "b", "pair"} - {last}:
            self.finish(name)
        self.wait_state(last, "Running", "pods")
        self.wait_event(last, "SharedClaim")
        self.wait_equal(lambda: self.gpus("used"), 1)
        self.finish(last)
        self.wait_running("other")

    def test_a_node_is_avoided_while_its_slice_is_missing(self):
        self.start(dra_node("new", A100, 2))
        self.create(
            claim_template("one"), job("before", pod_spec=citing("one"), checkpoint_interval="10m")
        )
        self.wait_state("before", "Running")
        self.api.delete(path("resourceslices", "", "new-gpus"))
        self.wait_equal(lambda: self.gpus("unavailable"), 1)
        self.create(job("during", pod_spec=citing("one")))
        self.assertIn("Waits for nodes", self.wait_state("during", "Waiting")["message"])
        self.api.create(dra.resource_slice("new", A100, 2))
        self.wait_running("during")
        self.assertEqual([run.end for run in self.runs("before")], [None])

    def test_a_start_on_a_dead_driver_is_tried_on_another_node(self):
        dead = dra_node("dead", T4, 1)
        dead[0]["metadata"]["annotations"][f"{PREFIX}driver"] = "dead"
        self.start(
            [*dead, *dra_node("sound", V100, 1), *dra_node("pulls", A100, 1)],
            {"jobs": {"startTimeout": "3s"}},
        )
        self.create(
            claim_template("one"),
            job("large", pod_spec=citing("one", image="endless"), gpu_types="A100"),
        )
        self.wait(
            lambda: self.pods("large")[0]["spec"].get("nodeName") if self.pods("large") else None
        )
        self.create(job("train", pod_spec=citing("one"), runtime="T4=1h, V100=1h"))
        self.assertIn("is not registered", self.wait_event("train", "could not prepare"))
        self.assertEqual(self.wait_running("train").node, "sound")
        self.assertNotIn("ResourceClaims", "".join(self.events("large")))

    def test_gpus_that_are_offered_twice_count_once(self):
        self.start([node("both", A100, 1), dra.resource_slice("both", A100, 1)])
        self.wait_equal(lambda: self.metric("andreas_nodes_offered_twice"), 1)
        self.assertEqual(self.gpus("free"), 1)
        self.assertIn("both offer a node's GPUs", self.log())
        self.create(claim_template("one"), job("claim", pod_spec=citing("one")))
        self.wait_running("claim")
        self.create(job("limit"))
        self.assertEqual(self.wait_state("limit", "Waiting")["reason"], "NoRoom")
        self.finish("claim")
        self.wait_running("limit")

    def test_the_example_runs_and_its_retry_gets_more_memory(self):
        self.start([*dra_node("small", V100, 2), *dra_node("large", A100, 2)])
        self.patch("nodes", "large", {"spec": {"unschedulable": True}})
        example = ["apply", "-n", self.namespace, "-f", str(ROOT / "deploy/examples/dra")]
        self.assertEqual(self.command("kubectl", *example, user="tenant").stderr, "")
        self.assertEqual(self.wait_running("claimed").node, "small")
        self.patch("nodes", "large", {"spec": {"unschedulable": False}})
        self.wait_equal(lambda: self.gpus("free"), 2)
        self.finish("claimed", 1, message="torch.OutOfMemoryError: CUDA out of memory.")
        self.wait_event("claimed", "OutOfMemory")
        self.assertEqual(self.wait_running("claimed").node, "large")

    def test_a_gang_takes_its_teams_share_back_and_leaves_a_faulty_node(self):
        owner = self.new_namespace()
        teams = [{"name": "nlp", "namespaces": [owner], "guaranteed": {"A100": 4}}]
        config = {"jobs": {"minRunTime": "0s", "restartTime": "1s"}, "teams": teams}
        self.start([each for name in "abc" for each in dra_node(name, A100, 2)], config)
        terms = {"pod_spec": citing("two"), "runtime": "500h", "checkpoint_interval": "10m"}
        self.create(claim_template("two", 2), *(job(f"hog-{n}", **terms) for n in range(3)))
        for n in range(3):
            self.wait_state(f"hog-{n}", "Running")
        self.create(claim_template("two", 2), job("gang", pods=2, **terms), namespace=owner)

        def nodes():
            return sorted(run.node for run in self.running("gang", owner))

        self.wait(lambda: len(nodes()) == 2, "the gang to run")
        self.assertEqual(sum(run.stopped for run in self.runs()), 2)
        sick = nodes()[0]
        fault = {"status": {"conditions": [{"type": "GpuMemWatch", "status": "True"}]}}
        self.api.patch(f"{self.path('nodes', sick)}/status", fault, "strategic")
        self.wait_equal(nodes, sorted(set("abc") - {sick}))


class OperatorClaimTest(OperatorTest, DraCase):
    kind = JOB_SET
    stood_in_for = ("jobsets", "pytorchjobs", "rayjobs", "trainjobs")

    def test_each_kind_is_held_until_all_its_claims_fit(self):
        self.start([*dra_node("a", A100, 2), *dra_node("b", A100, 1), node("plugin", V100, 8)])
        self.create(claim_template("one"), job("before", pod_spec=citing("one")))
        self.wait_running("before")
        pods = operator_kinds.template(0, spec=citing("one"))
        kinds = {kind.name.lower(): kind for kind in (JOB_SET, PYTORCH_JOB, TRAIN_JOB, RAY_JOB)}
        for name, self.kind in kinds.items():
            self.assertEqual(self.apply(self.build(name, pods, pods, hold=True)), "")
            self.wait_own("Held", name)
        for name, self.kind in kinds.items():
            self.plugin("resume", name)
            if self.running("before"):
                self.assertEqual(self.wait_own("Waiting", name)["reason"], "NoRoom")
                self.assertEqual(self.own_runs(name), [])
                self.finish("before")
            plan = self.wait_own("Running", name)["plan"]
            self.assertEqual((plan["gpuType"], plan["pods"]), ("A100", 3))
            runs = self.own_runs(name)
            self.assertEqual(sorted(run.node for run in runs), ["a", "a", "b"])
            for run in sorted(runs, key=lambda run: "-node-" not in run.pod):
                self.finish(run.pod)
            self.assertGreater(self.wait_own("Succeeded", name)["accounts"]["kWh"], 0)
