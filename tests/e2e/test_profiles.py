"""`andreas profile`, the WorkloadProfile CRD and the example trainer's manifest."""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from deploy.trainer.progress import Reporter
from harness import ROOT, ClusterTest, job, run
from harness.operator_kinds import define_small, manifest

SAMPLES = """gpu,nodes,gpus,local_batch,step_seconds,gpu_watts
T4,1,1,16,0.11,55
T4,1,1,64,0.33,66
T4,1,4,64,0.37,63
T4,2,8,64,0.52,52
V100,1,1,64,0.12,230
"""
QUERY = "gpu,nodes,gpus,local_batch\n"


def profile(*args, stdin="", check=True):
    return run(["andreas", "profile", *args], stdin=stdin, check=check)


class CommandTest(unittest.TestCase):
    def file(self, content):
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "ResNet 50.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def predict(self, query, check=True):
        manifest = profile("fit", self.file(SAMPLES)).stdout
        return profile("predict", "-", self.file(query), stdin=manifest, check=check)

    def assert_refused(self, result, cause):
        self.assertIn(cause, result.stderr)
        self.assertNotEqual(result.returncode, 0)
        self.assertEqual(result.stdout, "")

    def test_predictions_keep_the_order_and_the_columns_of_the_query(self):
        query = "note,gpu,nodes,gpus,local_batch\n=1+1,T4,2,8,64\nb,t4,1,1,32\nc,A100,1,1,64\n"
        done = self.predict(query)
        rows = list(csv.DictReader(done.stdout.splitlines()))
        self.assertEqual([row["note"] for row in rows], ["'=1+1", "b", "c"])
        self.assertAlmostEqual(float(rows[0]["step_seconds"]), 0.52, delta=0.02)
        self.assertAlmostEqual(float(rows[1]["step_seconds"]), 0.18, delta=0.02)
        self.assertLess(float(rows[2]["step_seconds"]), 0.12)
        self.assertGreater(float(rows[2]["uncertainty"]), float(rows[1]["uncertainty"]))
        self.assertIn("has not measured", done.stderr)

    def test_files_as_people_save_them_give_the_same_profile(self):
        clean = profile("fit", self.file(SAMPLES)).stdout
        self.assertIn("resnet-50", clean)
        header, *rows = SAMPLES.splitlines()
        for name, content in {
            "semicolons and decimal commas": SAMPLES.replace(",", ";").replace(".", ","),
            "UTF-16 with tabs": SAMPLES.replace(",", "\t").encode("utf-16"),
            "big-endian UTF-16": ("\ufeff" + SAMPLES).encode("utf-16-be"),
            "BOM and CRLF": SAMPLES.replace("\n", "\r\n").encode("utf-8-sig"),
            "title and empty rows": "Step times,,\n\n" + SAMPLES.replace("\n", "\n,,,,,\n"),
            "worded header": "\n".join([header.replace("_", " ").title(), *rows]),
            "another order": "\n".join([header, *reversed(rows)]),
            "another column": "\n".join(f'"a, b",{line}' for line in [header, *rows]),
        }.items():
            with self.subTest(name):
                self.assertEqual(profile("fit", self.file(content)).stdout, clean)

    def test_bad_samples_name_the_line_and_the_column(self):
        for content, cause in (
            (SAMPLES.replace("0.33", "fast"), ':3: column "step_seconds"'),
            (SAMPLES.replace("0.33", "-1"), ':3: column "step_seconds"'),
            (SAMPLES.replace("2,8", "8,2"), ':5: column "gpus"'),
            (SAMPLES.replace("step_seconds", "time"), "step_seconds"),
            ("", "ResNet 50.csv"),
        ):
            with self.subTest(cause):
                self.assert_refused(profile("fit", self.file(content), check=False), cause)

    def test_bad_flags_and_queries_are_refused(self):
        for flag, cause in (("--gpu-memory=lots", "not a size"), ("--name=A B", "lower-case")):
            self.assert_refused(profile("fit", "-", flag, stdin=SAMPLES, check=False), cause)
        self.assert_refused(self.predict(QUERY + "T5,1,1,8\n", check=False), '"T5" is neither')

    def test_a_fabric_is_fitted_to_pasted_output(self):
        rows = [f"{4**n} {20 + 4**n / 10000:.2f}" for n in range(1, 14)]  # 20 us and 10 GB/s
        pasted = "\n".join(["# OSU MPI Latency Test v7.3", "# Size  Latency (us)", *rows])
        lines = profile("fabric", "-", stdin=pasted).stdout.splitlines()
        fabric = dict(line.strip().split(": ", 1) for line in lines if ": " in line)
        self.assertAlmostEqual(float(fabric["nicGbps"]), 80, delta=2)
        self.assertAlmostEqual(float(fabric["nicLatencyMicros"]), 20, delta=1)


class DefinitionTest(ClusterTest):
    values = None

    def setUp(self):
        super().setUp()
        definition = f"--filename={ROOT}/charts/andreas/crds"
        self.kubectl("apply", "--server-side", "--force-conflicts", definition)
        self.wait_profiles_served()

    def apply(self, manifest):
        command = ["kubectl", "-n", self.namespace, "apply", "--validate=strict", "-f", "-"]
        return self.command(*command, stdin=manifest, check=False).stderr

    def test_a_fitted_profile_is_stored_whole_and_its_status_is_used(self):
        flags = ["--name=net", "--gpu-memory=14Gi", "--gradient-bytes=100M", "--steps-per-epoch=9"]
        self.assertEqual(self.apply(profile("fit", "-", *flags, stdin=SAMPLES).stdout), "")
        runs = [{"gpu": "T4", "seconds": 0.66, "weight": 3}]
        status = json.dumps({"status": {"version": 1, "observations": 3, "runs": runs}})
        self.kubectl("patch", "wp", "net", "--subresource=status", "--type=merge", "-p", status)
        row = self.kubectl("get", "wp", "--no-headers").split()
        self.assertEqual(row[:5], ["net", "data-parallel", "64", "14Gi", "3"])
        with tempfile.NamedTemporaryFile("w") as stored:
            stored.write(self.kubectl("get", "wp", "net", "-o", "yaml"))
            stored.flush()
            answer = profile("predict", stored.name, "-", stdin=QUERY + "T4,1,1,64\n").stdout
        (row,) = csv.DictReader(answer.splitlines())
        self.assertAlmostEqual(float(row["step_seconds"]), 0.66, delta=0.02)

    def test_every_setting_passes_the_schema(self):
        flags = "--pattern=stencil --cells=64x64 --halo=2 --halo-bytes-per-cell=4 --split-axes=1"
        flags += " --memory-bytes-per-cell=16 --overlap=false --all-to-all-bytes=1024"
        flags += " --exchanges-per-step=2 --global-batch=8 --samples-per-epoch=1e6"
        table = "gpu,nodes,gpus,cells,step_seconds\nT4,1,1,4096,1e-05\nT4,1,1,4096,1e-05\n"
        self.assertEqual(self.apply(profile("fit", "-", *flags.split(), stdin=table).stdout), "")

    def test_the_schema_refuses_what_andreas_could_not_read(self):
        sample = {"gpu": "T4", "stepSeconds": 1}
        for spec, cause in (
            ({"localBatch": 1, "globalBatch": 2}, "not both"),
            ({"samplesPerEpoch": 10}, "needs localBatch"),
            ({"gpuMemory": "16GB"}, "spec.gpuMemory"),
            ({"batch": 1}, "spec.batch"),
            ({"communication": {"pattern": "stencil"}}, "needs its domain"),
            ({"samples": [{**sample, "nodes": 2}]}, "cannot be less than nodes"),
            ({"samples": [{**sample, "localBatch": n} for n in (1, 2)]}, "several batch sizes"),
        ):
            with self.subTest(cause):
                head = {"apiVersion": "andreas.io/v1alpha1", "kind": "WorkloadProfile"}
                manifest = json.dumps({**head, "metadata": {"name": "bad"}, "spec": spec})
                self.assertIn(cause, self.apply(manifest))


# What the snippets of docs/progress.md take for granted. fit() and train() call a callback
# after step 10, as Lightning and Transformers do.
STAND_INS = """
import pathlib, sys, progress
from types import SimpleNamespace as Fields

progress.SERVICE_ACCOUNT = pathlib.Path(sys.argv[1])
sys.modules["lightning.pytorch"] = Fields(Callback=object)
sys.modules["transformers"] = Fields(TrainerCallback=object)
first_step, steps, train_one_step = 3, 10, lambda: None

def fit(callback, first, total):
    trainer = Fields(is_global_zero=first, global_step=10, estimated_stepping_batches=total)
    callback.on_train_batch_end(trainer, "module", {"loss": 1}, "batch", 9)

def train(callback, first, total):
    state = Fields(is_world_process_zero=first, global_step=10, max_steps=total)
    assert callback.on_step_end("args", state, "control", model=None, optimizer=None) is None
"""


class TrainerTest(ClusterTest):
    values = None

    def apply_trainer(self):
        """Returns the folder that its pod would have for its ServiceAccount."""
        self.kubectl("apply", "--validate=strict", f"--filename={ROOT}/deploy/trainer/job.yaml")
        account = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (account / "namespace").write_text(self.namespace)
        (account / "token").write_text(self.kubectl("create", "token", "trainer"))
        (account / "ca.crt").write_bytes(self.sandbox.plane.ca.read_bytes())
        return account

    def test_the_documented_snippets_report_from_one_rank(self):
        account = self.apply_trainer()
        text = (ROOT / "docs/progress.md").read_text()
        plain, lightning, hugging_face = re.findall(r"(?s)```python\n(.*?)```", text)
        pod = {
            "PYTHONPATH": str(ROOT / "deploy/trainer"),
            "JOB_NAME": "trainer",
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self.sandbox.plane.port),
        }
        for code, env, expected in (
            (plain, {"RANK": "1", "JOB_COMPLETION_INDEX": "0"}, None),
            (plain, {"JOB_COMPLETION_INDEX": "1"}, None),
            (plain, {"JOB_NAME": ""}, None),
            (lightning + "fit(Progress(), False, 40)", {}, None),
            (lightning + "fit(Progress(), True, float('inf'))", {}, None),
            (lightning + "fit(Progress(), True, -1)", {}, None),
            (hugging_face + "train(Progress(), False, 20)", {}, None),
            (lightning + "fit(Progress(), True, 40)", {}, "0.250000"),
            (hugging_face + "train(Progress(), True, 5)", {}, "1.000000"),
            (hugging_face + "train(Progress(), True, 20)", {}, "0.500000"),
            (plain, {"RANK": "0"}, "1.000000"),
        ):
            with self.subTest(code=code, env=env):
                result = subprocess.run(
                    [sys.executable, "-B", "-c", STAND_INS + code, account],
                    env={"PATH": os.environ["PATH"]} | pod | env,
                    capture_output=True,
                    text=True,
                    check=False,
                )
                self.assertEqual((result.returncode, result.stderr), (0, ""))
                annotations = self.get("jobs", "trainer")["metadata"]["annotations"]
                self.assertEqual(annotations.get("andreas.io/progress"), expected)

    def test_it_reports_progress_on_its_own_job_and_no_other(self):
        account = self.apply_trainer()
        self.create(job("other"))
        for name, expected in (("trainer", "0.250000"), ("other", None)):
            reporter = Reporter(f"127.0.0.1:{self.sandbox.plane.port}", account, name)
            reporter.progress = 0.25
            reporter.close()
            annotations = self.get("jobs", name)["metadata"].get("annotations", {})
            self.assertEqual(annotations.get("andreas.io/progress"), expected)

    def test_it_reports_progress_on_an_operators_job(self):
        account = self.apply_trainer()
        define_small(self.api)
        rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["patch"]}
        self.patch("roles", "trainer", {"rules": [rule]})
        for kind in ("JobSet", "PyTorchJob", "RayJob", "TrainJob"):
            resource = f"{kind.lower()}s"
            self.addCleanup(self.api.delete, self.path(resource))
            self.create(manifest(kind, "train", {}))
            reporter = Reporter(f"127.0.0.1:{self.sandbox.plane.port}", account, "train", kind=kind)
            reporter.progress = 0.5
            reporter.close()
            annotations = self.get(resource, "train")["metadata"]["annotations"]
            self.assertEqual(annotations["andreas.io/progress"], "0.500000")
