"""deploy/examples, and the two commands that show them."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from deploy.sandbox.api import http_request
from deploy.sandbox.process import HOST, Ports
from deploy.sandbox.showroom import NIGHT_PRICE, NODES
from deploy.sandbox.wait import wait_until
from harness import ROOT, ClusterTest, node


class ExampleTest(ClusterTest):
    def test_every_example_applies_without_a_warning_and_runs(self):
        nodes = [node(f"{name}-{n}", kind, 8) for name, (kind, _) in NODES.items() for n in "ab"]
        self.start(nodes, speedup=36000)
        # They need more of a cluster, and have tests of their own.
        apart = {"dra", "gangs", "kueue", "operators"}
        examples = sorted((ROOT / "deploy/examples").iterdir())
        files = [f"--filename={each}" for each in examples if each.name not in apart]
        apply = ["apply", "-n", self.namespace, "-R", *files]
        self.assertEqual(self.command("kubectl", *apply, user="tenant").stderr, "")
        for cron in self.api.items(self.path("cronjobs")):
            name = cron["metadata"]["name"]
            self.kubectl("create", "job", name, f"--from=cronjob/{name}")
        names = [each["metadata"]["name"] for each in self.api.items(self.path("jobs"))]
        for name in [*names, "notebook"]:
            self.wait(lambda name=name: self.runs(name), f"{name} to run")


class CommandTest(unittest.TestCase):
    def launch(self, *args):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        process = subprocess.Popen(
            [sys.executable, "-m", *(arg.format(self.folder) for arg in args)],
            cwd=ROOT,
            env={**os.environ, "TMPDIR": str(self.folder), "COLUMNS": "500"},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.enterContext(process)
        self.addCleanup(process.terminate)
        return process

    def test_the_demo_tells_its_story(self):
        demo = self.launch("deploy.sandbox.demo", "--speedup=450")
        output = demo.communicate(timeout=240)[0]
        self.assertEqual(demo.returncode, 0, output)
        self.assertRegex(output, r"\novernight +\S+ +2 x V100 +(2[23]|0\d):")
        self.assertRegex(output, r"\nelastic +\S+ +4 x V100 ")
        self.assertRegex(output, r"\nresumable +\S+ +2 x A100 +[\d:-]+, [\d:-]+")
        costs = re.findall(r"([\d.]+) EUR for power, and lateness weighed at ([\d.]+)", output)
        ours, fifo = (float(power) + float(late) for power, late in costs)
        self.assertLess(ours, fifo)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_sandbox_serves_kubectl_until_ctrl_c(self):
        ports = Ports()
        self.addCleanup(ports.release)
        port = ports.take()
        flags = ("--speedup=3600", "--script={}/env", f"--plan-port={port}")
        sandbox = self.launch("deploy.sandbox", *flags)
        lines = itertools.takewhile(lambda line: "Ctrl-C" not in line, sandbox.stdout)
        guide = "".join(lines)
        self.assertIn(f"Plan     http://{HOST}:{port}/", guide)
        plan = json.loads(http_request(port, "/plan.json")[1])
        cheap_s = next(at for at, price in plan["prices"] if price == NIGHT_PRICE)
        self.assertIn(time.strftime("from %H:%M:%S UTC", time.gmtime(cheap_s)), guide)
        session = f""". {self.folder}/env
            kubectl apply -f deploy/examples/simple.yaml
            kubectl -n andreas rollout restart deployment/andreas
            kubectl -n andreas rollout status deployment/andreas --timeout=120s
            kubectl wait --for=condition=Complete job/simple --timeout=60s"""
        subprocess.run(["sh", "-ec", session], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
        wait_until(lambda: '"simple"' in http_request(port, "/plan.json")[1], "the page")
        sandbox.send_signal(signal.SIGINT)
        self.assertEqual(sandbox.wait(60), 128 + signal.SIGINT)
        self.assertEqual(list(self.folder.iterdir()), [])
