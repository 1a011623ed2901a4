"""kubectl andreas on jobs that exist: queue, explain, report and the edits."""

import csv
import json
import re
import subprocess
from datetime import UTC, datetime, timedelta

from deploy.sandbox.process import environment
from harness import (
    NAMESPACE,
    T4,
    V100,
    container,
    foreign,
    job,
    node,
    pod,
    run,
    tool,
)
from harness.plugin import PluginCase, cheap_after, table

SUMMARY = "andreas-summary"


class PluginTest(PluginCase):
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
