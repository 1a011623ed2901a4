"""The verbs alone: pods that have no decision, placed by their marginal cost."""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import (
    A100,
    KUEUE,
    T4,
    UNPLANNED,
    V100,
    ClusterTest,
    container,
    foreign,
    job,
    node,
    pod,
    unscheduled,
)


class ScoringTest(ClusterTest):
    config = KUEUE

    def test_slack_goes_to_the_cheap_gpu_and_haste_to_the_fast_one(self):
        self.start([node("cheap", T4, 2), node("middling", V100, 2), node("fast", A100, 2)])
        self.create(job("slack", labels=UNPLANNED, runtime="2h", deadline="12h"))
        self.assertEqual(self.wait_running("slack").node, "cheap")
        self.create(pod("urgent", labels=UNPLANNED, runtime="2h", deadline="70m", late_cost=10))
        self.assertEqual(self.wait_running("urgent").node, "fast")

        written = self.get("pods", "urgent")["metadata"]["annotations"]
        # 850 W over an hour at PUE 1.33. The chance of ending late is no money.
        self.assertEqual(written["andreas.io/predicted-cost"], "0.19 EUR")
        self.assertIn("andreas.io/predicted-finish", written)
        self.assertIn("1 x A100 (fast)", self.wait_event("urgent", "Placed"))
        self.assertEqual(self.status("slack"), {})
        self.assertEqual(self.metric("andreas_binds_total", result="success"), 2)

    def test_a_second_pod_joins_the_busy_node(self):
        self.start([node(f"gpu-{i}", V100, 4) for i in range(4)])
        self.create(pod("first", labels=UNPLANNED, runtime="3h"))
        busy = self.wait_running("first").node
        self.create(pod("second", labels=UNPLANNED, runtime="2h"))
        self.assertEqual(self.wait_running("second").node, busy)
        self.wait_event("second", "already busy")

    def test_refusals_and_both_forms_of_request(self):
        nodes = [
            node("t4", T4, 2),
            node("v100", V100, 2),
            node("small", V100, 1),
            node("cpu", None),
        ]
        self.start(nodes)
        names = [each["metadata"]["name"] for each in nodes]
        wanted = self.create(unscheduled("train", 2, runtime="V100=1h"))
        reply = self.replica.filter(wanted, [*names, "stranger"])
        self.assertEqual(reply["NodeNames"], ["v100"])
        self.assertEqual(reply["FailedNodes"], {"small": "the node has too few free GPUs"})
        self.assertEqual(set(reply["FailedAndUnresolvableNodes"]), {"t4", "cpu", "stranger"})
        self.assertIn("andreas.io/runtime", reply["FailedAndUnresolvableNodes"]["t4"])

        whole = {"Pod": wanted, "Nodes": {"items": [*nodes, node("new", V100, 8)]}}
        kept = self.replica.extender("filter", whole)["Nodes"]["items"]
        self.assertEqual([each["metadata"]["name"] for each in kept], ["v100", "new"])
        self.assertEqual(self.replica.filter(unscheduled("web", 0), names)["NodeNames"], names)
        self.assertEqual(self.replica.http("extender", "/filter", b'{"Pod":')[0], 400)

    def test_a_long_offer_gets_a_shortlist(self):
        self.start([node("t4-b", T4, 2), node("t4-a", T4, 2), node("v100", V100, 2)])
        names = ["v100", "t4-b", "t4-a", *(f"stranger-{i}" for i in range(100))]
        reply = self.replica.filter(unscheduled("train", delay_cost=0), names)
        self.assertEqual(reply["NodeNames"], ["t4-a"])
        self.assertFalse(reply["FailedAndUnresolvableNodes"])

        wish = {
            "weight": 1,
            "preference": {"matchExpressions": [{"key": "a", "operator": "Exists"}]},
        }
        choosy = unscheduled("choosy", delay_cost=0)
        choosy["spec"]["affinity"] = {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}
        }
        self.assertEqual(self.replica.filter(choosy, names)["NodeNames"], ["t4-b", "t4-a"])

        reply = self.replica.filter(unscheduled("large", 4), names)
        self.assertEqual(set(reply["FailedNodes"]), {"v100", "t4-a", "t4-b"})
        self.assertEqual(len(reply["FailedAndUnresolvableNodes"]), 100)
        self.assertEqual(self.replica.filter(unscheduled("web", 0), names)["NodeNames"], names)

    def test_a_held_pod_or_a_gang_needs_a_plan(self):
        self.start([node("gpu", V100, 2)])
        grouped = unscheduled("member", labels={"scheduling.x-k8s.io/pod-group": "ring"})
        for manifest, word in ((unscheduled("held", hold=True), "hold"), (grouped, "gang")):
            reply = self.replica.filter(manifest, ["gpu"])
            self.assertIn(word, reply["FailedAndUnresolvableNodes"]["gpu"])

    def test_a_pod_with_no_gpu_passes_through(self):
        self.start([node("gpu", V100, 1)])
        self.create(job("tidy", 0))
        self.assertEqual(self.wait_running("tidy").gpus, 0)
        self.assertEqual(self.status("tidy"), {})

    def test_kube_scheduler_may_not_evict_a_planned_job(self):
        self.start([node("gpu", V100, 1)])
        self.create(job("train"))
        self.wait_running("train")
        victim = self.pods("train")[0]["metadata"]["uid"]
        victims = {"gpu": {"Pods": [{"UID": victim}], "NumPDBViolations": 0}}
        body = {"Pod": self.create(unscheduled("vip")), "NodeNameToMetaVictims": victims}
        self.assertEqual(self.replica.extender("preempt", body)["NodeNameToMetaVictims"], {})


class AccountingTest(ClusterTest):
    config = KUEUE

    def gpus(self, state):
        return self.metric("andreas_gpus", state=state)

    def test_a_terminating_pod_keeps_its_gpus_across_a_restart(self):
        self.start([node("gpu", V100, 8)])
        grace = {"terminationGracePeriodSeconds": 3600}
        self.create(foreign("old", "gpu", 8, grace, sim_stop_time="never"))
        self.wait_running("old")
        self.delete("pods", "old")
        self.replica.andreas.restart()
        self.replica.wait_ready()
        self.assertEqual(self.gpus("used"), 8)
        self.assertIn("too few", self.replica.bind(self.create(unscheduled("forced")), "gpu"))
        self.create(job("next"))
        self.wait(lambda: self.status("next"))
        self.holds(lambda: not self.pods("next"))
        self.finish("old")
        self.wait_running("next")

    def test_a_relist_drops_what_was_deleted_unseen(self):
        self.start([node("gpu", V100, 8)], proxy=True)
        self.create(foreign("ghost", "gpu", 4), foreign("twin", "gpu", 3))
        self.wait_equal(lambda: self.gpus("used"), 7)
        blind = self.proxy.inject("GET /api/v1/pods.*watch", drop=True)
        self.proxy.cut_watches("/pods")
        self.wait(lambda: blind.hits)
        for name in ("ghost", "twin"):
            self.delete("pods", name, gracePeriodSeconds=0)
        self.create(foreign("twin", "gpu", 1))
        expired = self.proxy.inject("GET /api/v1/pods.*watch", status=410, times=1)
        blind.end()
        self.wait_equal(lambda: (expired.hits, self.gpus("used"), self.gpus("free")), (1, 1, 7))

    def test_requests_are_counted_as_kubernetes_counts_them(self):
        self.start([node("gpu", V100, 2000)])
        steps = {"initContainers": [container(f"step-{i}", 1) for i in range(3)]}
        sidecar = {"initContainers": [container("side", 2, restartPolicy="Always")]}
        self.create(foreign("steps", "gpu", 1, steps), foreign("sidecar", "gpu", 1, sidecar))
        self.wait_equal(lambda: self.gpus("used"), 4)
        self.create(*(foreign(f"p{i}", "gpu", n) for i, n in enumerate(["1Ki", "1000m", "1e1"])))
        self.wait_equal(lambda: (self.gpus("used"), self.gpus("free")), (1039, 961))

    def test_closed_nodes_leave_the_plan_and_the_metric(self):
        taint = {"key": "repair", "effect": "NoSchedule"}
        self.start(
            [node("open", V100, 1), node("tainted", A100, 2, taints=[taint])]
            + [node(name, A100, 2) for name in ("cordoned", "down")]
        )
        self.patch("nodes", "cordoned", {"spec": {"unschedulable": True}})
        down = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
        self.api.patch(self.path("nodes", "down") + "/status", down)
        self.wait_equal(lambda: (self.gpus("free"), self.gpus("unavailable")), (1, 6))
        self.create(job("first", runtime="1h"))
        self.assertEqual(self.wait_running("first").node, "open")
        self.create(job("second", runtime="1h"))
        plan = self.wait_state("second", "Waiting")["plan"]
        self.assertEqual(plan["gpuType"], "V100")
        self.assertGreater(plan["start"], self.status("first")["plan"]["start"])
        self.patch("nodes", "cordoned", {"spec": {"unschedulable": False}})
        self.assertEqual(self.wait_running("second").node, "cordoned")


class BindingTest(ClusterTest):
    def test_sixteen_parallel_binds_on_eight_gpus_give_eight(self):
        self.start([node("gpu", V100, 8)])
        pods = [self.create(unscheduled(f"p{i}")) for i in range(16)]
        with ThreadPoolExecutor(16) as pool:
            errors = list(pool.map(lambda each: self.replica.bind(each, "gpu"), pods))
        self.assertEqual(errors.count(""), 8, errors)
        self.wait_equal(lambda: len(self.running()), 8)

    def test_a_failed_bind_leaves_no_reservation(self):
        self.start([node("gpu", V100, 1)], proxy=True)
        gone, wanted = self.create(unscheduled("gone")), self.create(unscheduled("wanted"))
        self.assertEqual(self.replica.filter(gone, ["gpu"])["NodeNames"], ["gpu"])
        self.delete("pods", "gone")
        self.assertNotEqual(self.replica.bind(gone, "gpu"), "")
        for status in (409, 500):
            fault = self.proxy.inject("POST .*/binding", status=status)
            self.assertNotEqual(self.replica.bind(wanted, "gpu"), "")
            fault.end()
            self.wait_equal(lambda: self.metric("andreas_gpus", state="free"), 1)

        self.proxy.inject("POST .*/binding", status=500, landed=True)
        self.assertNotEqual(self.replica.bind(wanted, "gpu"), "")
        self.assertIn("too few", self.replica.bind(self.create(unscheduled("late")), "gpu"))
        self.wait_equal(lambda: self.metric("andreas_assumed_pods"), 0)
        self.assertEqual(self.metric("andreas_gpus", state="used"), 1)

    def test_the_planned_node_among_300_is_bound_first_time(self):
        self.start([node(f"gpu-{i}", T4 if i == 217 else V100, 1) for i in range(300)])
        self.create(job("train", runtime="1h", deadline="24h"))
        self.assertEqual(self.wait_running("train").node, "gpu-217")
        filters = "andreas_extender_request_duration_seconds_count"
        self.assertEqual(self.metric(filters, verb="filter"), 1)


class ServiceTest(ClusterTest):
    def test_a_bad_reload_keeps_the_old_configuration(self):
        self.start([node("gpu", V100, 1)], {"energy": {"pricePerKWh": 0.4}})
        self.sandbox.write_config_files({"config.yaml": "energy:\n  pricePerKwh: 0.1\n"})
        self.wait_equal(lambda: self.metric("andreas_config_valid"), 0)
        self.wait(lambda: "config.yaml:2: energy.pricePerKwh" in self.log(), "the cause")
        self.assertEqual(self.metric("andreas_energy_price"), 0.4)
        self.configure({"energy": {"pricePerKWh": 0.1}})
        self.wait_equal(lambda: self.metric("andreas_energy_price"), 0.1)

    def test_a_new_time_zone_needs_no_restart(self):
        self.start([node("gpu", V100, 1)])
        for zone in ("Asia/Tokyo", "Asia/Kolkata"):
            self.configure({"energy": {"timeZone": zone}})
            self.wait_equal(lambda: self.replica.plan()["timeZone"], zone)
        self.create(job("train"))
        self.wait_event("train", " IST")

    def test_an_unknown_model_works_with_one_warning(self):
        odd = [node(name, V100, 1, labels={"nvidia.com/gpu.product": "Odd-9"}) for name in "ab"]
        self.start(odd)
        self.create(job("train"))
        self.wait_running("train")
        self.assertEqual(self.log().count("unknown GPU model"), 1)
        self.replica.andreas.stop()
        lines = [json.loads(line) for line in self.log().splitlines()]
        self.assertIn("stopped", lines[-1].values())
