"""kubectl andreas estimate."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from harness import (
    NAMESPACE,
    T4,
    V100,
    job,
    node,
    pod,
    run,
)
from harness.plugin import PluginCase, cheap_after, table


class EstimateTest(PluginCase):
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
