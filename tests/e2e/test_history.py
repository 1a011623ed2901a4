"""From a site's history to a report: `import`, `record`, and `simulate` on what they write."""

import gzip
import json
import re
import tempfile
import unittest
from pathlib import Path

from deploy.sandbox import dra
from deploy.sandbox.process import Process
from harness import T4, V100, Browser, ClusterTest, container, foreign, job, node, run
from harness.claims import citing, claim_template, clear_devices

# On one node: 1 ran at once, and 2 waited for it for an hour and then for nothing for another.
SACCT = """JobID|User|Account|Submit|Start|End|Timelimit|AllocTRES
1|ann|vision|2026-03-02T12:00:00|2026-03-02T12:00:00|2026-03-02T13:00:00|02:00:00|gres/gpu=8
1.batch|||2026-03-02T12:00:00|2026-03-02T12:00:00|2026-03-02T13:00:00||gres/gpu=8
2|bo|<b>speech|2026-03-02T12:30:00|2026-03-02T14:00:00|2026-03-02T16:00:00|04:00:00|gres/gpu=4
3|bo|<b>speech|2026-03-03T12:00:00|2026-03-03T12:00:00|2026-03-03T13:00:00||cpu=4
"""
NIGHT = """
energy: {pue: 1, pricePerKWh: 0.3, tariff: [{from: "20:00", to: "08:00", pricePerKWh: 0.1}]}
gpuTypes: [{name: V100, baseWatts: 0, gpuWatts: 250}]
"""
HOUR_S = 3600


def simulate(instance, *flags):
    command = ["andreas", "simulate", "-", "--json", *flags]
    return json.loads(run(command, stdin=json.dumps(instance)).stdout)


def ended_pod(name, on, start, end, **metadata):
    ran = foreign(name, on, 1)
    ran["metadata"] |= {"namespace": "nlp", "creationTimestamp": f"2026-03-02T{start}:00Z"}
    ran["metadata"] |= metadata
    ended = {"state": {"terminated": {"finishedAt": f"2026-03-02T{end}:00Z"}}}
    return ran | {"status": {"phase": "Succeeded", "containerStatuses": [ended]}}


class ImportTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file, self.config = self.folder / "history.txt", self.folder / "config.yaml"
        self.file.write_text(SACCT)
        self.config.write_text(NIGHT)

    def run_import(self, *flags, nodes="V100=1x8", check=True):
        command = ["andreas", "import", "sacct", self.file, f"--nodes={nodes}", *flags]
        return run(command, check=check)

    def instance(self, *flags, **options):
        return json.loads(self.run_import(*flags, **options).stdout)

    def test_the_summary_says_what_was_left_out(self):
        summary = self.run_import().stderr
        self.assertIn("Kept 2 jobs of 16.0 GPU-hours", summary)
        self.assertRegex(summary, r"Left out:\n  Steps.*: 1 \(1.batch\)\n.*no GPU: 1 \(3\)")

    def test_a_replay_stands_beside_what_really_happened(self):
        result = simulate(self.instance("--config", self.config))
        recorded = result["recorded"]
        self.assertAlmostEqual(recorded["bill"], 16 * 0.25 * 0.3)
        self.assertAlmostEqual(result["saving"], recorded["bill"] - result["bill"])
        for side, wait_h in ((recorded, 1.5), (result, 0.5)):
            team = side["teams"]["<b>speech"]
            self.assertAlmostEqual(team["gpu_hours"], 8)
            self.assertAlmostEqual(team["mean_wait_s"], wait_h * HOUR_S, delta=1)
            self.assertAlmostEqual(team["mean_turnaround_s"], (wait_h + 2) * HOUR_S, delta=1)

    def test_one_command_shows_a_saving_with_its_price(self):
        page = self.folder / "report.html"
        flags = ["--config", self.config, "--deadline=24h", "--report", page]
        printed = self.run_import(*flags).stdout
        html = page.read_text()
        for text in (" ".join(printed.split()), html):
            self.assertIn("0.80 EUR lower (66.7%): 0.40 instead of 1.20", text)
            self.assertRegex(text, r"jobs would have ended \d+\.\d h later")
            self.assertIn("Deadlines are invented", text)
        for part in ("--deadline=24h", "<h2>Units", "Steps, whose time", "&#60;b&#62;speech"):
            self.assertIn(part, html)
        self.assertFalse(re.search("<b>speech|<script|https?://", html))

    def test_a_real_slurms_output_is_read(self):
        """It has an array, a dependency, mixed types, a requeue, a suspension and a running job."""
        self.file = Path(__file__).with_name("sacct-22.05.txt")
        result = simulate(self.instance("--nodes=A100=1x2", nodes="V100=2x4"))
        self.assertEqual([team["jobs"] for team in result["teams"].values()], [9, 7])
        self.assertAlmostEqual(result["recorded"]["gpu_hours"] * HOUR_S, 398, places=1)

    def test_times_in_seconds_hold_in_any_zone(self):
        self.file.write_text(
            "JobID|Submit|Start|End|AllocTRES\n1|1798676950|1798676950|1798676962|gres/gpu=2\n"
        )
        for zone, shown in (("UTC", "00:29 UTC"), ("Europe/Berlin", "01:29 CET")):
            self.assertIn(f"2026-12-31 {shown}", self.run_import(f"--time-zone={zone}").stderr)

    def test_the_report_is_readable_on_a_phone(self):
        page = self.folder / "report.html"
        self.run_import("--config", self.config, "--deadline=24h", "--report", page)
        with Browser() as browser:
            browser.resize(390, 800)
            browser.open(page.as_uri())
            self.assertLessEqual(max(box["right"] for box in browser.boxes("body *")), 390)
            heights = [box["height"] for box in browser.boxes(".chart text") if box["height"]]
            self.assertGreaterEqual(min(heights), 12)

    def test_rules_give_deadlines(self):
        rules = {"none": None, "6h": 6.5, "tomorrow 09:00": 21, "limit+1h": 5.5, "3x": 6.5}
        for rule, hours in (rules | {"recorded+2h": 6}).items():
            with self.subTest(rule):
                second = self.instance(f"--deadline={rule}")["jobs"][1]
                self.assertEqual(second.get("deadline_s"), hours and hours * HOUR_S)

    def test_the_planner_is_told_only_the_time_limit(self):
        jobs = self.instance()["jobs"]
        told = [(job["declared"], job["epochs"], job["actual_factor"]) for job in jobs]
        self.assertEqual(told, [("limit", 2 * HOUR_S, 0.5), ("limit", 4 * HOUR_S, 0.5)])

    def test_flags_select_a_period(self):
        for flag, names in (("--since", ["2"]), ("--until", ["1"])):
            jobs = self.instance(flag, "2026-03-02 12:15")["jobs"]
            self.assertEqual([job["name"] for job in jobs], names)
        self.assertEqual(len(self.instance("--until=2026-03-02")["jobs"]), 2)

    def test_gpus_find_their_type(self):
        self.file.write_text(SACCT.replace("gres/gpu=4", "gres/gpu:tesla_t4=4"))
        jobs = self.instance(nodes="V100=1x8,T4=2x2")["jobs"]
        self.assertEqual([job["workload"] for job in jobs], ["1x8 V100", "2x2 T4"])
        self.assertIn("--nodes tesla_t4=0", self.run_import(check=False).stderr)
        self.assertEqual(len(self.instance(nodes="V100=1x8,tesla_t4=0")["jobs"]), 1)

    def test_too_few_nodes_are_pointed_out(self):
        self.file.write_text(SACCT.replace("T14:00", "T12:30"))
        self.assertIn("really held up to 12 V100", simulate(self.instance())["warnings"][0])

    def test_a_full_cluster_is_not_taken_for_too_small(self):
        """The first two count as a gang until 13:57, but the third had a GPU from 13:55."""
        sweep = {"labels": {"scheduling.x-k8s.io/pod-group": "sweep"}}
        times = [("12:00", "13:55"), ("12:00", "14:00"), ("13:55", "15:00")]
        pods = [ended_pod(f"p{i}", "n", *each, **sweep) for i, each in enumerate(times)]
        listed = json.dumps({"items": [node("n", V100, 2), *pods]})
        instance = json.loads(run(["andreas", "import", "kubernetes", "-"], stdin=listed).stdout)
        self.assertEqual([job["workload"] for job in instance["jobs"]], ["2x1 V100", "1x1 V100"])
        self.assertEqual(instance["history"]["warnings"], [])

    def test_prices_of_another_period_are_pointed_out(self):
        self.config.write_text("energy: {tariff: {file: prices.csv}}")
        for day, warnings in (("02", 0), ("01", 1), ("03", 1)):
            rows = [f"2026-03-{day}T{hour:02}:00:00Z,0.1\n" for hour in range(24)]
            (self.folder / "prices.csv").write_text("".join(["time,EUR/kWh\n", *rows]))
            instance = self.instance("--config", self.config)
            self.assertEqual(len(simulate(instance)["warnings"]), warnings)
        self.assertEqual(simulate(instance, "--price=0.2")["warnings"], [])

    def test_rent_is_billed_where_a_pod_really_ran(self):
        self.config.write_text("nodePools: [{name: c, nodeSelector: {a: b}, pricePerHour: 24000}]")
        ran = ended_pod("train", "rented", "12:00", "14:00")
        items = [node("owned", V100, 1), node("rented", V100, 1, labels={"a": "b"}), ran]
        command = ["andreas", "import", "kubernetes", "-", "--config", self.config]
        instance = run(command, stdin=json.dumps({"items": items})).stdout
        result = simulate(json.loads(instance))
        self.assertAlmostEqual(result["recorded"]["teams"]["nlp"]["rent"], 48000)
        self.assertEqual(result["rent"], 0)
        printed = run(["andreas", "simulate", "-"], stdin=instance).stdout
        self.assertRegex(printed, r"recorded +48,000 +2\.0 .* nlp")

    def test_added_nodes_keep_apart_from_the_clusters(self):
        running = foreign("train", "rig-1", 1) | {"status": {"startTime": "2026-03-02T12:00:00Z"}}
        listed = json.dumps({"items": [node("rig-1", V100, 1), running]})
        command = ["andreas", "import", "kubernetes", "-", "--nodes=rig=1x8"]
        self.assertEqual(simulate(json.loads(run(command, stdin=listed).stdout))["jobs"], 1)

    def test_a_run_that_no_instance_could_hold_is_refused(self):
        self.file.write_text(SACCT.replace("2026-03-02T16", "2180-03-02T16"))
        self.assertIn("job 2 ends over 100 years", self.run_import(check=False).stderr)

    def test_compressed_and_utf16_files_are_read(self):
        jobs = self.instance()["jobs"]
        for data in (gzip.compress(SACCT.encode()), SACCT.encode("utf-16")):
            self.file.write_bytes(data)
            self.assertEqual(self.instance()["jobs"], jobs)

    def test_mistakes_are_named(self):
        for flag, status, message in (
            ("--nodes=V100", 2, "like V100=3x8"),
            ("--nodes=V100=100000x8", 2, "the limit is 100000 nodes"),
            ("--nodes=V100=1x2000", 2, "1024 GPUs in each"),
            ("--deadline=1001x", 2, "the limits are 1x to 1000x"),
            ("--deadline=soon", 2, "limit+12h"),
            ("--since=01/02/2026", 2, "a day like 2026-03-01"),
            ("--time-zone=Rome", 2, "a zone like Europe/Rome"),
            (f"--output={self.file}", 2, "would overwrite the history"),
            ("--since=2027-01-01", 1, "no job of the period"),
        ):
            with self.subTest(flag):
                failed = self.run_import(flag, check=False)
                self.assertEqual((failed.returncode, failed.stdout), (status, ""))
                self.assertIn(message, failed.stderr)
        self.assertIn("cannot hold", self.run_import(nodes="V100=1x4", check=False).stderr)


def ordinary_job(name, gpus, **options):
    secret = container(request=gpus, env=[{"name": "TOKEN", "value": "hunter2"}])
    spec = {"schedulerName": "default-scheduler", "containers": [secret]}
    return job(name, gpus, pod_spec=spec, **options)


class RecordTest(ClusterTest):
    values = None

    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "site.json"
        kubeconfig = self.sandbox.plane.kubeconfig("tenant")
        self.words = ["andreas", "record", "-o", str(self.file), f"--kubeconfig={kubeconfig}"]
        self.recorder = Process(self.words, self.folder / "log")
        self.addCleanup(self.recorder.kill)

    def allow_reading(self, *more):
        rule = ["--verb=list,watch", ",".join(["--resource=nodes,pods,jobs.batch", *more])]
        self.sandbox.kubectl("create", "clusterrole", "recorder", *rule)
        self.addCleanup(
            self.sandbox.kubectl, "delete", "clusterrole,clusterrolebinding", "recorder"
        )
        binding = ["recorder", "--clusterrole=recorder", "--user=tenant"]
        self.sandbox.kubectl("create", "clusterrolebinding", *binding)
        self.wait(
            lambda: self.command("kubectl", "get", "nodes", user="tenant", check=False).stdout
        )

    def shapes(self, instance=None):
        if not instance and not self.file.exists():
            return None
        jobs = (instance or json.loads(self.file.read_text()))["jobs"]
        return {job["name"].removeprefix(f"{self.namespace}/"): job["workload"] for job in jobs}

    def test_a_recording_keeps_what_the_cluster_forgets(self):
        self.create(node("fast", V100, 4), node("slow", T4, 1))
        refused = run(self.words, check=False)
        self.assertEqual(refused.returncode, 1)
        self.assertIn("cannot list resource", refused.stderr)
        self.allow_reading()
        self.create(ordinary_job("gang", 2, pods=2))
        self.wait_running("gang", pods=2)
        self.recorder.start()
        self.wait_equal(self.shapes, {"gang": "2x2 V100"})
        self.recorder.kill()
        self.recorder.start()
        self.create(ordinary_job("single", 1))
        self.wait_running("single")
        both = {"gang": "2x2 V100", "single": "1x1 T4"}
        self.wait_equal(self.shapes, both)

        self.finish("gang")
        self.finish("single")
        self.wait_condition("gang")
        self.wait_condition("single")
        listed = self.sandbox.kubectl("get", "nodes,jobs,pods", "-A", "-o", "json")
        imported = json.loads(run(["andreas", "import", "kubernetes", "-"], stdin=listed).stdout)
        self.assertEqual(self.shapes(imported), both)
        self.sandbox.kubectl("delete", "jobs", "--all", "-n", self.namespace)
        journal = self.file.with_suffix(".json.journal")
        self.wait(lambda: journal.read_text().count("goneAt") >= 5)
        self.recorder.stop()
        self.assertEqual(self.recorder.exit_code, 0, self.recorder.tail())

        recorded = json.loads(self.file.read_text())
        self.assertEqual(recorded["jobs"], imported["jobs"])
        self.assertNotIn("hunter2", journal.read_text())
        result = simulate(recorded)
        self.assertEqual(result["teams"][self.namespace]["jobs"], 2)
        self.assertAlmostEqual(result["gpu_hours"], result["recorded"]["gpu_hours"])

    def test_gpus_that_come_by_claims_are_recorded(self):
        if not dra.is_served(self.api):
            self.skipTest(f"this Kubernetes has no {dra.API_VERSION}")
        self.addCleanup(clear_devices, self.api)
        self.sandbox.create_all([dra.device_class(), *dra.dra_node("new", V100, 4)])
        kinds = "resourceslices,resourceclaims,resourceclaimtemplates"
        self.allow_reading(kinds)
        self.recorder.start()
        spec = citing("all") | {"schedulerName": "default-scheduler"}
        self.create(claim_template("all", "All"), job("train", pod_spec=spec))
        self.wait_running("train")
        self.wait_equal(self.shapes, {"train": "1x4 V100"})
        listed = self.sandbox.kubectl("get", f"nodes,jobs,pods,{kinds}", "-A", "-o", "json")
        imported = json.loads(run(["andreas", "import", "kubernetes", "-"], stdin=listed).stdout)
        self.assertEqual(self.shapes(imported), {"train": "1x4 V100"})

        self.finish("train")
        self.wait_condition("train")
        self.sandbox.kubectl("delete", "jobs,resourceclaimtemplates", "--all", "-n", self.namespace)
        self.recorder.stop()
        self.assertEqual(self.shapes(), {"train": "1x4 V100"})
