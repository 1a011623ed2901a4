"""kubectl andreas, run through kubectl by a user who has just `edit` in one namespace."""

import csv
import itertools
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from deploy.sandbox.process import environment
from harness import (
    GPU,
    NAMESPACE,
    T4,
    V100,
    ClusterTest,
    container,
    foreign,
    job,
    node,
    pod,
    run,
    tool,
)

SUMMARY = "andreas-summary"


def table(text):
    """The rows of the first table in `text`, cut where its titles start."""
    lines = text.splitlines()
    first = next(i for i, line in enumerate(lines) if re.fullmatch(r" *[A-Z]+   [A-Z -]+", line))
    titles = list(re.finditer(r"\S+", lines[first]))
    ends = [title.start() for title in titles[1:]] + [None]
    rows = []
    for line in lines[first + 1 :]:
        if not line:
            break
        rows.append(
            {t[0]: line[t.start() : end].strip() for t, end in zip(titles, ends, strict=True)}
        )
    return rows


def cheap_after(hours):
    """Configuration and files for a price that falls from 1 to 0.1."""
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    rows = [
        f"{now + timedelta(hours=hour):%FT%TZ},{1 if hour < hours else 0.1}" for hour in range(72)
    ]
    config = {"energy": {"tariff": {"file": "prices.csv", "unit": "kWh"}}}
    return {"config": config, "files": {"prices.csv": "\n".join(["time,price", *rows])}}


class PluginTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("andreas", "kubectl-andreas", "kubectl_complete-andreas"):
            (self.folder / name).symlink_to(tool("andreas"))

    def env(self, user="tenant"):
        return {
            "KUBECONFIG": str(self.sandbox.plane.kubeconfig(user)),
            "KUBECACHEDIR": str(self.folder / "cache"),
            "PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}",
            "TZ": "UTC",
        }

    def plugin(self, *args, user="tenant", stdin="", status=0):
        command = ["kubectl", "andreas", "-n", self.namespace, *args]
        result = run(command, self.env(user), stdin, check=False)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def json(self, *args, **options):
        return json.loads(self.plugin(*args, "-o", "json", **options).stdout)

    def refused(self, *args, status=1, **options):
        result = self.plugin(*args, status=status, **options)
        self.assertEqual(result.stdout, "")
        return result.stderr

    def follow_advice(self, name):
        (advice,) = self.json("explain", name)["toStartSooner"]
        run(shlex.split(advice[advice.index("kubectl") :]), self.env())

    def test_queue_and_explain(self):
        self.start([node("fast", V100, 2), node("slow", T4, 1)], **cheap_after(5))
        self.assertIn("No jobs", self.plugin("queue").stderr)
        self.create(job("late", runtime="T4=2h", deadline="1h", labels={"team": "vision"}))
        self.wait_state("late", "Running")
        parked = job("parked", runtime="V100=1h", hold=True)
        parked["spec"]["template"]["metadata"] = {"annotations": {"andreas.io/hold": "true"}}
        self.create(
            job("thrifty", runtime="V100=1h", deadline="20h"),
            parked,
            job("huge", 16),
            pod("notebook", runtime="T4=1h"),
            job("foreign", pod_spec={"schedulerName": "other"}),
        )
        states = {"thrifty": "Waiting", "parked": "Held", "huge": "Unfittable"}
        for name, state in states.items():
            self.wait_state(name, state)
        self.wait_state("notebook", "Waiting", "pods")

        rows = {row["NAME"]: row for row in table(self.plugin("queue", "-owide").stdout)}
        self.assertEqual(next(iter(rows)), "late")
        self.assertEqual(
            {name: row["STATE"] for name, row in rows.items()},
            {"late": "Running", "pod/notebook": "Waiting", **states},
        )
        plan = self.status("thrifty")["plan"]
        self.assertEqual(
            [rows["thrifty"][title] for title in ("GPUS", "START", "REASON")],
            ["1xV100", f"{datetime.fromisoformat(plan['start']):%b %d %R}", "CheaperPower"],
        )
        self.assertAlmostEqual(float(rows["thrifty"]["COST"].split()[0]), plan["cost"], 2)
        self.assertIn("(at risk)", rows["late"]["DEADLINE"])
        (late,) = self.json("queue", "-l", "team=vision")["items"]
        self.assertEqual((late["atRisk"], late["plan"]["nodes"]), (True, ["slow"]))
        everywhere = table(self.plugin("queue", "-A", "late", user="admin").stdout)
        self.assertEqual([row["NAMESPACE"] for row in everywhere], [self.namespace])
        self.assertIn("forbidden", self.refused("queue", "-A"))

        text = self.plugin("explain", "job/thrifty").stdout
        self.assertIn("Waits for cheaper power", text)
        planned, other = table(text)[:2]
        self.assertGreater(float(other["ENERGY"]), 5 * float(planned["ENERGY"]))
        self.assertIn("andreas.io/deadline", self.plugin("explain", "notebook").stdout)
        self.assertIn("no node has as many GPUs", self.plugin("explain", "huge").stdout)
        of_its_pod = self.json("explain", self.pods("late")[0]["metadata"]["name"])
        self.assertEqual(of_its_pod["name"], "late")
        self.assertIn("schedulerName", self.refused("explain", "foreign"))
        self.assertIn("not found", self.refused("explain", "nothing"))

        self.follow_advice("thrifty")
        self.wait_running("thrifty")
        self.follow_advice("parked")
        self.wait_running("parked")

    def test_explain_and_report_name_what_is_wrong(self):
        capped = {"namespaces": [{"name": self.namespace, "maxLateCostPerHour": 5}]}
        nodes = [node("full", V100, 2), node("one", V100, 1), node("two", V100, 1)]
        self.start(nodes, capped, proxy=True)
        self.create(foreign("other", "full", 2))
        self.wait_running("other")
        self.proxy.inject("PATCH .*/jobs/broken", status=422)
        self.create(
            job("typo", pod_spec={"containers": [container(image="missing")]}),
            job("blocked", 2, runtime="1h", deadline="20h", late_cost=50),
            job("overdue", 2, deadline="2020-01-01"),
            job("broken"),
            job("doomed"),
        )

        def says(name, pattern):
            self.wait(lambda: re.search(pattern, self.plugin("explain", name).stdout), pattern)

        says("typo", r"Held up: +pod typo-\S+ cannot start on \w+: ImagePullBackOff")
        says("broken", r"Last warning: +WriteFailed at .*cannot write to this Job")
        self.assertEqual(self.json("explain", "broken")["lastWarning"]["reason"], "WriteFailed")
        says("blocked", r"Late cost: +capped at 5.00 EUR an hour")
        says("blocked", "nothing is promised")
        self.assertNotRegex(self.plugin("explain", "blocked").stdout, "to meet|Chance|Finish")

        self.wait_state("doomed", "Running")
        self.delete("jobs", "doomed")
        self.wait(lambda: self.json("report")["items"], "the ledger")
        text = self.plugin("report").stdout
        self.assertEqual([table(text)[0][title] for title in ("FAILED", "CANCELLED")], ["0", "1"])
        self.assertRegex(text, rf"Overdue.*\n  {self.namespace}/overdue: Waiting, \S+ late\n$")

    def test_watch_then_report(self):
        self.start([node("fast", V100, 2)], speedup=3600)
        self.create(job("first", hold=True, runtime="1h", deadline="20d", sim_runtime="1000h"))
        self.wait_state("first", "Held")
        seen = self.folder / "seen"
        command = [tool("kubectl"), "andreas", "queue", "-w", "--no-headers", "-n", self.namespace]
        with seen.open("w") as out:
            watcher = subprocess.Popen(command, stdout=out, env=environment(self.env()))
        self.addCleanup(watcher.wait)
        self.addCleanup(watcher.terminate)

        def states(name):
            rows = [line.split() for line in seen.read_text().splitlines()]
            return [row[1] for row in rows if row[0] == name]

        self.wait_equal(lambda: states("first"), ["Held"])
        self.annotate("first", hold=None)
        self.create(job("second", runtime="1h", deadline="10m"))
        self.wait(lambda: "Running" in states("first"), "the watch to show the run")
        self.finish("first")
        accounts = [self.wait_state(name, "Succeeded")["accounts"] for name in ("first", "second")]
        self.wait(lambda: states("first")[-1] == "Succeeded", "the watch to show the end")
        self.assertIn("--all", self.plugin("queue").stderr)
        self.assertIn("(missed)", self.plugin("queue", "--all").stdout)

        self.wait_equal(lambda: [item["jobs"] for item in self.json("report")["items"]], [2])
        self.kubectl("delete", "jobs", "--all", "--wait=false")
        text = self.plugin("report", "--since=7d").stdout
        self.assertRegex(text, r"ended from \d{4}-\d\d-\d\d to \d{4}-\d\d-\d\d \(UTC\)")
        self.assertEqual(table(text)[0]["DEADLINES-MET"], "1/2")
        (row,) = csv.DictReader(self.plugin("report", "-o", "csv").stdout.splitlines())
        self.assertEqual(row["namespace"], self.namespace)
        for column, key in {"kwh": "kWh", "late_cost": "lateCost"}.items():
            self.assertAlmostEqual(float(row[column]), sum(each[key] for each in accounts), 4)
        self.assertEqual(self.json("report", "--until", "2020/01/31")["items"], [])
        self.assertIn(self.namespace, self.plugin("report", "-A", "--by-day", user="admin").stdout)

    def test_estimate(self):
        self.start([node("fast", V100, 1), node("slow", T4, 1)], **cheap_after(8))
        manifest = job("train", runtime="V100=1h, T4=3h", deadline="90m", late_cost=20)
        ask = {"stdin": json.dumps(manifest)}
        rows = table(self.plugin("estimate", "-f", "-", **ask).stdout)
        self.assertEqual((rows[0]["DEADLINE"], rows[0]["GPUS"]), ("1h30m (as written)", "1xV100"))
        costs = [float(row["COST"].split()[0]) for row in rows]
        self.assertEqual(costs, sorted(costs, reverse=True))
        self.assertLess(costs[-1], costs[0] / 5)
        self.assertEqual(self.api.items(self.path("jobs")), [])

        def estimate(manifest):
            return self.plugin("estimate", "-f-", "--deadline=1d", stdin=json.dumps(manifest))

        terms = {"runtime": "V100=10h, T4=30h", "checkpoint_interval": "10m", "late_cost": 20}
        first, last = table(estimate(job("moves", deadline="14h", **terms)).stdout)[:2]
        self.assertEqual((first["COST"], last["DEADLINE"], last["GPUS"]), ("", "then", "1xV100"))
        self.assertIn("EUR", last["COST"])
        wide = job("sweep", runtime="1h", start="now", spec={"parallelism": 2, "completions": 8})
        shape = table(estimate(wide).stdout)[0]["GPUS"]
        self.assertEqual(sorted(shape.split("+")), ["1x1xT4", "1x1xV100"])
        self.assertIn("is suspended", estimate(job("paused", spec={"suspend": True})).stderr)
        member = pod("member", labels={"scheduling.x-k8s.io/pod-group": "ring"})
        self.assertIn("is in a pod group", estimate(member).stderr)

        (answer,) = self.json("estimate", "-f-", "--deadline=30m,1d", **ask)["items"]
        self.assertEqual([each["lateSeconds"] > 0 for each in answer["deadlines"]], [True, False])
        self.create(manifest)
        plan = self.wait_state("train", "Running")["plan"]
        self.assertEqual(plan["gpuType"], answer["plan"]["gpuType"])
        self.assertAlmostEqual(plan["cost"], answer["plan"]["cost"], delta=0.02)

        # The stored Job, whose name is taken, must now wait for the first.
        stored = json.dumps(self.get("jobs", "train"))
        with ThreadPoolExecutor(4) as pool:
            calls = [pool.submit(self.json, "estimate", "-f-", stdin=stored) for _ in range(4)]
        for call in calls:
            self.assertGreater(call.result()["items"][0]["plan"]["lateSeconds"], 0)

        plain = pod("plain", spec={"schedulerName": "default-scheduler"})
        template = job("nightly")
        own = {"name": "nightly", "annotations": {"andreas.io/deadline": "12h"}}
        spec = {"schedule": "0 1 * * *", "jobTemplate": template}
        cron = {**template, "kind": "CronJob", "metadata": own, "spec": spec}
        several = "\n---\n".join(map(json.dumps, [{"kind": "ConfigMap"}, plain, cron]))
        result = self.plugin("estimate", "-f-", stdin=several)
        self.assertRegex(result.stdout, r"(?s)^plain: .*\nnightly: .*12h \(as written\)")
        self.assertIn("plain lacks schedulerName", result.stderr)

        never = self.plugin("estimate", "-f-", stdin=json.dumps(job("huge", 16)), status=1)
        self.assertIn("no node has as many GPUs", never.stdout)
        for manifest, flags, cause in (
            (job("typo", deadline="soon"), [], "andreas.io/deadline"),
            (job("idle", 0), [], "no GPU"),
            (job("train"), ["--deadline=soon"], "durations"),
            (job("train"), ["-n", NAMESPACE], "forbidden"),
            ({"kind": "Service"}, [], "holds no"),
        ):
            self.assertIn(
                cause, self.refused("estimate", "-f-", *flags, stdin=json.dumps(manifest))
            )
        self.replica.andreas.kill()
        self.assertIn("did not answer", self.refused("estimate", "-f-", **ask))

    def test_estimate_plans_a_file_together(self):
        self.start([node("only", V100, 4)])

        def file(jobs):
            return {"stdin": "\n---\n".join(map(json.dumps, jobs))}

        jobs = [job(f"whole-{n}", 4, runtime="1h", deadline="3h") for n in range(10)]
        answer = self.json("estimate", "-f-", **file(jobs))
        self.assertTrue(answer["together"])
        self.assertEqual([i["name"] for i in answer["items"]], [f"whole-{n}" for n in range(10)])
        starts = sorted(datetime.fromisoformat(i["plan"]["start"]) for i in answer["items"])
        for earlier, later in itertools.pairwise(starts):
            self.assertGreater(later - earlier, timedelta(minutes=45))
        self.assertEqual(self.api.items(self.path("jobs")), [])

        self.assertIn("at most 50", self.refused("estimate", "-f-", **file(jobs * 6)))
        idle = file([jobs[0], job("idle", 0)])
        self.assertRegex(self.refused("estimate", "-f-", **idle), "idle: .*no GPU")

        jobs[0]["metadata"]["namespace"] = self.namespace
        jobs[1]["metadata"]["namespace"] = NAMESPACE
        command = ["kubectl", "andreas", "estimate", "-f-"]
        foreign = run(command, env=self.env(), check=False, **file(jobs[:2]))
        self.assertRegex(foreign.stderr, "whole-1: .*forbidden")
        self.assertEqual(foreign.stdout, "")
        both = run(command, env=self.env("admin"), **file(jobs[:2]))
        self.assertEqual(both.stdout.count("Would start now"), 1)

        for each in jobs[2:4]:
            each["metadata"]["annotations"]["notes"] = "x" * 70_000
        large = self.plugin("estimate", "-f-", "-ojson", **file(jobs[2:4]))
        self.assertIn("each job was taken alone", large.stderr)
        self.assertFalse(json.loads(large.stdout)["together"])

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

    def test_hold_resume_start_and_deadline(self):
        def says(*args):
            return self.plugin(*args).stdout

        def due(name):
            return datetime.fromisoformat(self.status(name)["deadline"])

        setting = cheap_after(5)
        setting["config"]["energy"]["timeZone"] = "Asia/Tokyo"
        self.start([node("gpu", V100, 3)], **setting)
        terms = {"runtime": "1h", "deadline": "20h", "labels": {"team": "nlp"}}
        self.create(job("a", **terms), pod("b", **terms), job("c", spec={"suspend": True}))
        self.create(job("other", pod_spec={"schedulerName": "volcano"}, labels={"team": "nlp"}))
        self.wait_state("a", "Waiting")

        self.assertEqual(says("hold", "a", "--dry-run"), "job/a held (dry run)\n")
        self.assertEqual(says("hold", "-l", "team=nlp"), "job/a held\npod/b held\n")
        self.wait_state("a", "Held")
        self.wait_state("b", "Held", "pods")
        self.assertEqual(says("resume", "a", "job/c"), "job/a resumed\njob/c resumed\n")
        self.wait_running("c")
        self.assertIn("not stopped", says("hold", "job", "c"))
        self.assertIn("resumed, and no longer waits", says("start", "b"))
        self.wait_running("b")
        self.assertEqual(self.wait_state("a", "Waiting")["reason"], "CheaperPower")

        self.wait(lambda: "Tokyo" in self.kubectl("-n", NAMESPACE, "get", "cm", "-oyaml", SUMMARY))
        self.assertIn("2031-03-04 00:00 UTC", says("deadline", "a", "2031-03-04", "09:00"))
        self.wait_equal(lambda: due("a"), datetime(2031, 3, 4, tzinfo=UTC))
        asked = datetime.now(UTC) - timedelta(seconds=1)
        says("deadline", "-l", "team=nlp", "90m")
        self.wait_running("a")
        self.assertGreaterEqual(due("a"), asked + timedelta(minutes=90))
        self.assertIn("in the past", self.plugin("deadline", "a", "2020-01-01").stderr)
        self.assertEqual(says("deadline", "a", "none"), "job/a has no deadline now\n")

        result = self.plugin("resume", "absent", "other", "c", status=1)
        self.assertEqual(result.stdout, "job/c resumed\n")
        self.assertRegex(result.stderr, "absent.* not found.*\n.*other is not scheduled by andreas")

    def test_completion_and_usage(self):
        self.create(job("resnet"), job("bert"))

        def offered(*words):
            lines = run(["kubectl", "__complete", "andreas", *words], self.env()).stdout.split()
            return [line for line in lines if not line.startswith(":")]

        self.assertEqual(offered("ex"), ["explain", "export"])
        self.assertEqual(offered("explain", "-n", self.namespace, "re"), ["resnet"])
        self.assertEqual(offered("hold", "-n", self.namespace, "bert", "re"), ["resnet"])
        self.assertEqual(offered("deadline", "-n", self.namespace, "b"), ["bert"])
        self.assertEqual(offered("deadline", "bert", "to"), ["today", "tomorrow"])
        self.assertEqual(offered("report", "-o", ""), ["json", "csv"])
        self.assertEqual(offered("queue", "--wa"), ["--watch"])
        script = """source <(andreas completion bash); COMP_LINE='andreas qu' COMP_POINT=10
            _andreas andreas; echo "${COMPREPLY[@]}" """
        self.assertEqual(run(["bash", "-c", script], self.env()).stdout, "queue\n")

        self.assertIn("--watch", self.plugin("queue", "--help").stdout)
        self.assertIn("Unplanned", self.plugin("queue").stdout)
        for args, cause in (
            (["queue", "--wach"], "--wach"),
            (["queue", "-o", "xml"], "json|wide"),
            (["queue", "-l"], "needs a value"),
            (["explain"], "name a Job"),
            (["hold"], "name jobs or select"),
            (["resume", "bert", "-l", "a=b"], "not both"),
            (["start", "-l", ""], "selector is empty"),
            (["hold", "bert", "-A"], "needs a selector"),
            (["deadline", "bert"], "which job and when"),
            (["deadline", "bert", "next", "friday"], "is not a deadline"),
            (["estimate"], "-f FILE"),
            (["report", "--since", "03/04/2026"], "2026-03-01"),
            (["report", "--since=2026-03-02", "--until=2026-03-01"], "after the last"),
            (["nodes", "--installation", "andreas"], "NAMESPACE/NAME"),
        ):
            self.assertIn(cause, self.refused(*args, status=2))
        self.assertIn("elsewhere", self.refused("queue", "--context", "elsewhere"))

    def test_a_forged_record_cannot_drive_the_terminal(self):
        record = {"version": 1, "state": "Waiting", "message": "a\x1b[2Jb\x9bc", "currency": "\a"}
        record["plan"] = {"gpuType": "\x1b]0;x", "gpus": 1, "start": "9999-12-31T00:00:00Z"}
        self.create(job("forged", status=json.dumps(record)))  # no webhook is there to remove it
        for args in (["explain", "forged"], ["queue", "-o", "wide"]):
            text = self.plugin(*args).stdout
            self.assertIn("1x?]0;x", text)
            self.assertTrue(text.replace("\n", "").isprintable(), text)
