"""The cases that the operators' kinds run: on small CRDs in CI, and on the real ones upstream."""

import json
import re
import time

from deploy.sandbox.api import ApiError
from deploy.sandbox.cluster import merge
from deploy.sandbox.nodes import T4, V100, node
from deploy.sandbox.process import ROOT, Process

from . import operator_kinds
from .builders import job
from .operator_kinds import JOB_SET, PYTORCH_JOB, RAY_JOB, TRAIN_JOB, template, worker_group
from .operators import Operators, is_true
from .scenes import cheap_from, foreign

PATIENT = {"runtime": "500h", "deadline": "5000h", "checkpoint_interval": "10m"}
URGENT = {"runtime": "1h", "deadline": "1h", "late_cost": 100}
PLAIN = {"schedulerName": "default-scheduler"}


class OperatorTest:
    """For a ClusterTest. A job has a leading pod and `count` workers."""

    kind = None
    stood_in_for = ()  # the resources that a stand-in runs

    def define(self):
        operator_kinds.define_small(self.api)

    def setUp(self):
        super().setUp()
        self.define()
        operator_kinds.let_tenants_edit(self.api)
        self.operate()

    def operate(self):
        for resource in {self.kind.resource, *self.stood_in_for}:
            self.addCleanup(self.api.delete, self.path(resource))
        self.operators = Operators(self.api, self.namespace, self.stood_in_for)
        self.addCleanup(self.operators.stop)

    def _describe(self):
        lines = [f"the stand-in's last refusal: {self.operators.refusal}"]
        for each in self.api.items(self.path("pods")):
            said = [c["message"] for c in each["status"].get("conditions", []) if "message" in c]
            lines.append(f"pod {each['metadata']['name']}: {each['status']['phase']} {said}")
        return "\n".join([*lines, self.plugin("queue", "--all").stdout, super()._describe()])

    def build(self, name="train", lead=None, workers=None, count=2, **terms):
        return self.kind.build(name, lead or template(), workers or template(), count, **terms)

    def apply(self, manifests):
        """Returns the warnings."""
        text = "\n".join(map(json.dumps, manifests))
        apply = ["kubectl", "-n", self.namespace, "apply", "-f-"]
        return self.command(*apply, user="tenant", stdin=text).stderr

    def plugin(self, *args, user="tenant", stdin=""):
        return self.command("andreas", "-n", self.namespace, *args, user=user, stdin=stdin)

    def items(self, *args, **options):
        return json.loads(self.plugin(*args, "-o", "json", **options).stdout)["items"]

    def queued(self):
        return [(each["kind"], each["name"]) for each in self.items("queue", "--all")]

    def own_status(self, name="train"):
        return self.status(name, self.kind.resource)

    def wait_own(self, state, name="train"):
        return self.wait_state(name, state, self.kind.resource)

    def wait_message(self, text):
        self.wait(lambda: self.assertIn(text, self.own_status().get("message", "")) or True, text)

    def own_runs(self, name="train"):
        return [run for run in self.running() if run.pod.startswith(f"{name}-")]

    def wait_placed(self, *expected):
        """Each is a node and a number of GPUs."""
        self.wait_equal(lambda: sorted((r.node, r.gpus) for r in self.own_runs()), list(expected))

    def end(self, exit_code=0):
        """The leading pod last, since that ends some kinds."""
        for run in sorted(self.own_runs(), key=lambda run: "-node-" not in run.pod):
            if run.end is None and not run.stopped:
                self.finish(run.pod, exit_code)
            if exit_code and "-node-" not in run.pod:
                return

    def restart(self):
        self.replica.andreas.restart()
        self.replica.wait_ready()
        self.leader()


class EveryKind(OperatorTest):
    def check_plan_page(self):
        plan = self.replica.plan()
        (shown,) = plan["jobs"]
        self.assertEqual((shown["kind"], shown["name"]), (self.kind.name, "train"))
        self.assertEqual(sum(leg["gpus"] for leg in shown["plan"]["legs"]), 3)
        self.assertEqual([each["gpus"] for each in shown["plan"]["nodes"]], [1, 1, 1])
        owners = [pod.get("job") for each in plan["nodes"] for pod in each["pods"]]
        self.assertEqual(owners, [shown["uid"]] * 3)
        return True

    def test_it_is_estimated_held_started_whole_and_billed_once(self):
        nodes = [node("a", V100, 2), node("b", V100, 1), node("cheap", T4, 2)]
        self.start(nodes, **cheap_from(time.time() + 7200))
        *others, own = self.build(runtime="1h", deadline="12h")
        if others:
            self.create(*others)
        estimate = self.plugin("estimate", "-f-", stdin=json.dumps(own))
        self.assertRegex(estimate.stdout, r"12h \(as written\) +3x1xV100")
        self.assertEqual(estimate.stderr + self.apply([own]), "")
        planned = self.wait_own("Waiting")["plan"]
        self.assertEqual(self.queued(), [(self.kind.name, "train")])
        self.assertIn("cheaper", self.plugin("explain", "train").stdout)
        self.create(job("train", hold=True))
        (named,) = self.items("queue", f"{self.kind.resource}/train")
        self.assertEqual(named["kind"], self.kind.name)
        self.delete("jobs", "train")

        title = f"{self.kind.name.lower()}/train"
        self.assertIn(title, self.plugin("hold", "train").stdout)
        self.wait_own("Held")
        self.restart()
        self.plugin("resume", f"{self.kind.resource}/train")
        self.plugin("deadline", "train", "20h")
        self.assertEqual(self.wait_own("Waiting")["plan"]["gpuType"], planned["gpuType"])
        self.assertEqual(self.api.items(self.path("pods")), [])

        self.plugin("start", "train")
        self.wait_own("Running")
        self.wait_placed(("a", 1), ("a", 1), ("b", 1))
        self.assertEqual(self.queued(), [(self.kind.name, "train")])
        self.wait(self.check_plan_page, "the plan page")
        by_pod = self.plugin("explain", f"pod/{self.own_runs()[0].pod}").stdout
        self.assertRegex(by_pod, rf"^{self.kind.name}: +train\n")
        exported = json.loads(self.plugin("export", user="admin").stdout)["jobs"]
        self.assertEqual([each["name"] for each in exported], [f"{self.namespace}/{title}"])
        self.assertEqual(sorted(exported[0]["status"]["nodes"]), ["a", "a", "b"])

        offered = self.command("andreas", "__complete", "explain", "-n", self.namespace, "")
        self.assertEqual(offered.stdout.split(), [title, ":4"])
        watch = ["andreas", "queue", "--watch", "-n", self.namespace]
        watch.append(f"--kubeconfig={self.sandbox.plane.kubeconfig('tenant')}")
        watcher = Process(watch, self.sandbox.folder / f"{self.namespace}.watch")
        self.addCleanup(watcher.kill)
        watcher.start()
        self.wait(lambda: re.search(rf"(?m)^{title} +Running", watcher.output()), "the watch")

        self.end()
        self.wait(lambda: self.wait_own("Succeeded")["control"].get("booked"), "the ledger")
        self.wait(lambda: re.search(rf"(?m)^{title} +Succeeded", watcher.output()), "the watch")
        self.assertIn(f"\n{self.namespace}/train ", self.plugin("report", "--by", "job").stdout)
        (bill,) = self.items("report")
        self.assertEqual(bill["jobs"], 1)
        self.assertGreater(bill["kWh"], 0)
        self.assertAlmostEqual(bill["kWh"], self.own_status()["accounts"]["kWh"], 5)

    def test_it_is_stopped_if_it_checkpoints_and_resumes_on_other_gpus(self):
        self.start([node("a", V100, 3)], {"jobs": {"minRunTime": "0s"}})
        manifests = self.build(**PATIENT)
        self.apply(manifests)
        self.wait_own("Running")
        self.apply(manifests)
        self.restart()
        self.assertEqual((len(self.runs()), len(self.own_runs())), (3, 3))

        self.create(job("urgent", 2, **URGENT))
        self.wait_running("urgent")
        self.wait_placed()
        self.wait_event("train", "make room for urgent")
        self.create(node("b", T4, 3))
        self.annotate("train", self.kind.resource, start="now")
        self.wait_placed(("b", 1), ("b", 1), ("b", 1))
        self.assertEqual(self.wait_own("Running")["accounts"]["restarts"], 1)
        self.end(exit_code=1)
        self.wait_own("Failed")

    def test_it_is_resized_where_its_api_allows(self):
        self.start([node("a", V100, 2), node("b", V100, 2)])
        wide = template(4 if "gpus" in self.kind.sizes else 1)
        count = 7 if "nodes" in self.kind.sizes else 1
        manifests = self.build("train", wide, wide, count, gpus="2,4", nodes="2,8", runtime="1h")
        warnings = self.apply(manifests)
        for term in ("gpus", "nodes"):
            self.assertEqual(f"{term} has no effect" in warnings, term not in self.kind.sizes)
        gpus = 2 if "gpus" in self.kind.sizes else 1
        self.wait_own("Running")
        self.apply(manifests)
        self.holds(lambda: [run.gpus for run in self.runs()] == [gpus] * 2, "its size", 0.5)

    def test_roles_keep_their_requests_and_one_without_gpus_gets_room(self):
        self.start([node("a", V100, 4, cpu="8"), node("plain", None, cpu="16")])
        self.create(foreign("web", "plain", 0, cpu="8"))
        self.apply(self.build(lead=template(0, cpu="12"), workers=template(2, cpu="2")))
        self.wait_message("has room for it (1 x 12 CPU")
        self.apply(self.build("mixed", lead=template(1), workers=template(3), count=1))
        self.wait_own("Running", "mixed")
        self.assertEqual(sorted(run.gpus for run in self.own_runs("mixed")), [1, 3])
        self.assertIn("(1x3+1x1)xV100", self.plugin("queue", "mixed").stdout)
        self.delete("pods", "web")
        self.annotate("mixed", self.kind.resource, time_limit="1s")
        self.wait_own("Failed", "mixed")
        self.wait_placed(("a", 2), ("a", 2), ("plain", 0))
        self.wait_own("Running")

    def test_an_outage_blocks_only_what_uses_andreas(self):
        self.sandbox.create_all([node("a", V100, 5)])
        plain = template(spec=PLAIN)
        self.apply([*self.build("other", plain, plain, 1), *self.build(runtime="1h")])
        self.wait(lambda: len(self.own_runs("other")) == 2, "the other scheduler's")
        self.assertEqual(self.own_runs(), [])
        self.start()
        self.wait_own("Running")
        self.wait_placed(("a", 1), ("a", 1), ("a", 1))
        self.assertEqual(self.queued(), [(self.kind.name, "train")])

    def test_a_namespace_opts_it_in_and_an_uninstall_hands_it_back(self):
        self.namespace = self.new_namespace(labels={"andreas.io/managed": "true"})
        self.operate()
        self.start([node("a", V100, 2), node("b", T4, 2)], **cheap_from(time.time() + 7200))
        plain = template()
        del plain["spec"]["schedulerName"]
        self.assertEqual(self.apply(self.build("train", plain, plain, 1, gpu_types="V100")), "")
        self.wait_own("Running")
        self.wait_placed(("a", 1), ("a", 1))
        self.apply(self.build("later", plain, plain, 1, runtime="1h", deadline="12h"))
        self.wait_own("Waiting", "later")

        self._shared.stop_andreas()
        released = self.command("andreas", "release").stdout
        self.assertIn(f"{self.kind.name.lower()} {self.namespace}/later released", released)
        stored = self.get(self.kind.resource, "later")
        self.assertFalse(stored["spec"].get("runPolicy", stored["spec"])["suspend"])
        self.assertNotIn("andreas.io/queued", stored["metadata"]["annotations"])


class Examples(OperatorTest):
    kind = JOB_SET
    stood_in_for = ("jobsets", "pytorchjobs", "rayjobs", "trainjobs")

    def test_each_applies_without_a_warning_and_runs(self):
        self.start([node(f"gpu-{n}", V100, 8) for n in range(8)] + [node("plain", None)])
        folder = str(ROOT / "deploy/examples/operators")
        applied = self.command(
            "kubectl", "apply", "-n", self.namespace, "-f", folder, user="tenant"
        )
        self.assertEqual(applied.stderr, "")
        names = {
            "JobSet": "pretrain",
            "PyTorchJob": "finetune",
            "RayJob": "rollouts",
            "TrainJob": "distill",
        }
        self.plugin("start", *names.values())
        for name in names.values():
            self.wait(lambda name=name: self.own_runs(name), f"a pod of {name}")
        self.assertCountEqual(self.queued(), names.items())


class RolesInOrder(OperatorTest):
    def test_an_initializer_does_not_wait_for_the_trainers(self):
        self.start([node("a", V100, 2)], {"jobs": {"startTimeout": "4s"}})
        self.apply(self.build(lead=template(0), in_order=True, runtime="1h"))
        self.wait_placed(("a", 0))
        self.restart()
        self.create(job("small", runtime="2h"))
        self.holds(lambda: len(self.runs()) == len(self.running()) == 1, "the reservation", 5)
        self.wait(lambda: "waits for an earlier one" in self.plugin("explain", "train").stdout)
        self.end()
        self.wait_placed(("a", 1), ("a", 1))
        self.assertEqual(self.wait_own("Running")["control"]["attempt"], 1)


class JobSetCases(EveryKind, RolesInOrder):
    kind = JOB_SET
    stood_in_for = ("jobsets",)

    def test_a_gpu_step_lends_its_room_to_the_next(self):
        self.start([node("a", V100, 2)])
        self.apply(self.build(in_order=True))
        self.wait_placed(("a", 1))
        self.end()
        self.wait_placed(("a", 1), ("a", 1))
        self.end()
        self.assertEqual(self.wait_own("Succeeded")["control"]["attempt"], 1)


class TrainJobCases(EveryKind, RolesInOrder):
    kind = TRAIN_JOB
    stood_in_for = ("trainjobs", "jobsets")


class PyTorchJobCases(EveryKind):
    kind = PYTORCH_JOB
    stood_in_for = ("pytorchjobs",)

    def test_a_bad_annotation_is_refused_and_a_lost_one_warned_of(self):
        self.start([node("a", V100, 4)])
        with self.assertRaisesRegex(ApiError, "andreas.io/deadline"):
            self.create(*self.build(deadline="soonish"))
        plain = template(spec=PLAIN)
        warnings = self.apply(self.build("train", plain, plain, deadline="1h"))
        self.assertIn("andreas.io/deadline has no effect unless the pod templates", warnings)

    def test_an_eviction_stops_it_whole_and_it_resumes(self):
        self.start([node("a", V100, 1), node("b", V100, 1)])
        self.apply(self.build(count=1, **PATIENT))
        self.wait_own("Running")
        self.create(node("c", V100, 1))
        self.kubectl("drain", "b", "--timeout=40s")
        self.wait_placed(("a", 1), ("c", 1))
        self.assertEqual(self.wait_own("Running")["accounts"]["restarts"], 1)

    def test_workers_that_outlive_the_master_keep_their_gpus(self):
        self.start([node("a", V100, 2)])
        self.apply(self.build(count=1))
        self.wait_own("Running")
        self.finish("train-master-0")
        self.wait_own("Succeeded")
        self.assertTrue(is_true(self.get("pytorchjobs", "train"), "Succeeded"))
        self.create(job("next", 2))
        self.holds(lambda: not self.runs("next"))
        self.finish("train-worker-0")
        self.wait_running("next")


class RayJobCases(EveryKind):
    kind = RAY_JOB
    stood_in_for = ("rayjobs",)

    def ray_job(self, *groups, lead=None, **spec):
        (own,) = self.build(lead=lead or template(0))
        own["spec"]["rayClusterSpec"]["workerGroupSpecs"] = groups
        return [merge(own, {"spec": spec})]

    def test_spare_pods_of_one_group_do_not_make_up_for_another(self):
        self.start([node("a", V100, 2), node("b", V100, 2), node("c", V100, 2)])
        small, large = worker_group("small", template(), 2), worker_group("large", template(4), 1)
        self.apply(self.ray_job(small, large))
        self.wait_own("Unfittable")
        self.assertEqual(self.api.items(self.path("pods")), [])
        self.apply(self.ray_job(small, large | {"replicas": 0}))
        self.wait_own("Running")
        self.assertEqual(sorted(run.gpus for run in self.own_runs()), [0, 1, 1])

    def test_its_size_follows_a_cluster_that_is_scaled_down(self):
        self.start([node("a", V100, 3)], {"jobs": {"startTimeout": "4s"}})
        self.apply(self.build(lead=template(0), count=3, **PATIENT))
        self.wait_own("Running")
        (cluster,) = self.api.items(self.path("rayclusters"))
        fewer = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 1}]
        self.api.patch(self.path("rayclusters", cluster["metadata"]["name"]), fewer, "json")
        self.create(job("next", 2))
        self.wait_running("next")
        self.wait_event("train", "goes on with 1 of its 3 GPU pods")
        self.assertEqual(len(self.own_runs()), 2)
        self.assertEqual(self.own_status()["control"]["attempt"], 1)

    def test_room_is_counted_from_a_head_with_an_injected_sidecar(self):
        nodes = [node("tight", T4, 1, cpu="4"), node("roomy", V100, 1, cpu="8")]
        self.start(nodes, {"jobs": {"startTimeout": "2s"}})
        cluster = {"enableInTreeAutoscaling": True}
        self.apply(self.ray_job(lead=template(cpu="4"), rayClusterSpec=cluster))
        self.wait_placed(("roomy", 1))

    def test_one_that_ray_cannot_suspend_starts_as_a_gang(self):
        self.start([node("a", V100, 1), node("b", T4, 1)])
        pair = worker_group("node", template(), 2)
        warnings = self.apply(self.ray_job(pair, shutdownAfterJobFinishes=False))
        self.assertIn("shutdownAfterJobFinishes", warnings)
        self.assertFalse(self.get("rayjobs", "train")["spec"].get("suspend"))
        self.wait(lambda: len(self.api.items(self.path("pods"))) == 3, "its pods")
        self.holds(lambda: not any(run.gpus for run in self.runs()))
        self.create(node("c", V100, 1))
        self.wait_equal(lambda: sorted(run.node for run in self.runs() if run.gpus), ["a", "c"])

        self.apply(self.ray_job(pair))  # it could be held now, but has begun
        self.holds(lambda: len(self.own_runs()) == 3, "its run")
        self.assertFalse(self.get("rayjobs", "train")["spec"].get("suspend"))
