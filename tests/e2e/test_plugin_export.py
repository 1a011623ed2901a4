"""kubectl andreas nodes and export."""

import json
import time

from harness import (
    GPU,
    NAMESPACE,
    T4,
    V100,
    foreign,
    job,
    node,
    run,
)
from harness.plugin import PluginCase, cheap_after, table


class ExportTest(PluginCase):
    def test_nodes_then_export(self):
        nodes = [node("fast", V100, 4), node("slow", T4, 2), node("sick", T4, 2), node("cpu", None)]
        self.start(nodes, **cheap_after(5))
        self.annotate("sick", "nodes", health="quarantined")
        self.create(job("train", 2, runtime="V100=4h", deadline="4h", progress=0.5, late_cost=36))
        self.create(job("later", runtime="T4=1h", deadline="1d"), job("parked", hold=True))
        self.wait_state("train", "Running")
        self.wait_state("later", "Waiting")

        def figures():
            keys = ("gpuType", "gpus", "used", "free", "watts")
            return {n["name"]: [n[key] for key in keys] for n in self.json("nodes")["items"]}

        self.assertIn("forbidden", run(["kubectl", "get", "nodes"], self.env(), check=False).stderr)
        watts = V100.base_watts + 2 * V100.gpu_watts
        self.wait_equal(
            figures,
            {
                "fast": ["V100", 4, 2, 2, watts],
                "sick": ["T4", 2, 0, 0, 0],
                "slow": ["T4", 2, 0, 2, 0],
            },
        )
        self.plugin("nodes")
        rows = table(self.plugin("nodes", "t4", "-o=wide").stdout)
        self.assertEqual([row["HEALTH"] for row in rows], ["quarantined", "unknown"])

        self.wait(
            lambda: "sick" in str(self.get("configmaps", "andreas-nodes", NAMESPACE).get("data")),
            "the quarantine to be stored",
        )
        audit = self.audit()
        self.replica.andreas.restart()
        self.replica.wait_ready()
        self.leader()
        self.holds(lambda: not audit.writes("configmaps"), "no write of the summary", seconds=2.5)

        self.assertIn("forbidden", self.refused("export"))
        result = self.plugin("export", user="admin")
        self.assertRegex(result.stderr, "Nodes: 3 exported, 1 of them.*Jobs: 2 exported, 1 left")
        instance = json.loads(result.stdout)
        self.assertEqual({price for _, price in instance["tariff"]}, {1, 0.1})
        train = next(j for j in instance["jobs"] if j["name"] == f"{self.namespace}/train")
        (config,) = instance["workloads"][train["workload"]]["configs"]
        self.assertLess(config["seconds_per_epoch"] * (1 - train["status"]["done"]), 2.5 * 3600)
        self.assertEqual((train["weight_per_s"], train["status"]["nodes"]), (0.01, ["fast"]))
        replay = run(["andreas", "simulate", "-", "--json", "--nodes=T4=10"], stdin=result.stdout)
        self.assertEqual(json.loads(replay.stdout)["jobs"], 2)

    def test_an_export_has_a_jobs_own_watts_and_those_measured_for_its_type(self):
        measured = {"gpuWatts": 2 * V100.gpu_watts, "jobs": 50, "time": int(time.time())}
        history = json.dumps({"version": 1, "gpuTypes": {"V100": measured}})
        self.patch("configmaps", "andreas-nodes", {"data": {"nodes.json": history}}, NAMESPACE)
        self.start([node("gpu", V100, 2)])
        samples = [{"gpu": "V100", "stepSeconds": 1, "gpuWatts": 99}]
        profile = {"apiVersion": "andreas.io/v1alpha1", "kind": "WorkloadProfile"}
        self.wait_profiles_served()
        self.create(profile | {"metadata": {"name": "cool"}, "spec": {"samples": samples}})
        self.create(job("train", profile="cool", steps=36000))
        self.wait_state("train", "Running")
        least = V100.base_watts + 1.5 * V100.gpu_watts
        self.wait(lambda: any(n["watts"] > least for n in self.json("nodes")["items"]))

        text = self.plugin("export", user="admin").stdout
        with self.subTest("its type's"):
            self.assertGreater(json.loads(text)["gpu_types"]["V100"]["watts"][1], least)
        with self.subTest("its own"):
            replay = json.loads(run(["andreas", "simulate", "-", "--json"], stdin=text).stdout)
            watts = replay["energy_kwh"] * 3.6e6 / replay["end_s"] / json.loads(text)["pue"]
            self.assertAlmostEqual(watts, V100.base_watts + 99, delta=2)

    def test_an_export_has_the_limits_that_its_user_may_list(self):
        self.start([node("a", V100, 4, cpu="8"), node("b", V100, 4)], speedup=60)
        hard = {f"requests.{GPU}": "3"}
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": hard}}
        guarded = {"minAvailable": 1, "selector": {"matchLabels": {"app": "train"}}}
        budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": guarded}
        self.create(foreign("other", "a", 1), namespace=self.new_namespace())
        self.create(*(item | {"metadata": {"name": "limit"}} for item in (quota, budget)))
        terms = {"runtime": "V100=10h", "checkpoint_interval": "20m", "labels": {"app": "train"}}
        only_b = {"nodeSelector": {"kubernetes.io/hostname": "b"}}
        self.create(job("train", 2, cpu=3, pod_spec=only_b, **terms))
        self.wait_state("train", "Running")
        self.create(job("next", 2, runtime="V100=1h"), job("huge", 4, runtime="V100=1h"))
        self.wait_state("next", "Waiting")

        def export(user):
            result = self.plugin("export", user=user)
            instance = json.loads(result.stdout)
            return result, instance, {j["name"].split("/")[1]: j for j in instance["jobs"]}

        # A budget is spent only on jobs that have run for their least time.
        self.wait(lambda: export("admin")[2]["train"].get("preemptible") is False, timeout_s=30)
        result, instance, jobs = export("admin")
        self.assertRegex(result.stderr, "Jobs: 2 exported, 0 left out.*, 1 as fitting nowhere")
        self.assertEqual([q["gpus"] for q in instance["quotas"]], [3])
        self.assertEqual([n.get("held_gpus") for n in instance["nodes"] if n["name"] == "a"], [1])
        (config,) = instance["workloads"][jobs["train"]["workload"]]["configs"]
        (pods,) = config["pod_sets"]
        self.assertEqual(instance["node_sets"][pods["allowed_nodes"]], ["b"])
        self.assertEqual((pods["cpu_milli"], jobs["train"]["lost_at_stop_s"]), (3000, 600))
        self.assertAlmostEqual(config["seconds_per_epoch"], 36000, delta=1)
        for count in (1, 10):
            flags = ["--compare", "--json", f"--nodes=V100={count}"]
            replay = run(["andreas", "simulate", "-", *flags], stdin=result.stdout)
            policies = json.loads(replay.stdout)["policies"]
            self.assertEqual(len(policies), 6, replay.stderr)
            self.assertGreater(min(p["end_s"] for p in policies), 10 * 3600, "one job at a time")

        lists = "--resource=nodes,pods,jobs,configmaps,workloadprofiles"
        self.addCleanup(self.kubectl, "delete", "clusterrole,clusterrolebinding", "lister")
        self.kubectl("create", "clusterrole", "lister", "--verb=get,list", lists)
        self.kubectl(
            "create", "clusterrolebinding", "lister", "--clusterrole=lister", "--user=tenant"
        )
        self.wait(
            lambda: (
                not self.command("kubectl", "get", "nodes", user="tenant", check=False).returncode
            )
        )
        result, instance, jobs = export("tenant")
        self.assertRegex(result.stderr, "may not list ResourceQuotas.*\n.*PodDisruptionBudgets")
        self.assertEqual((len(jobs), "quotas" in instance), (3, False))
