"""deploy/trainer under real PyTorch, on the CPU. nvidia-smi is a stand-in."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
TRAINER = ROOT / "deploy/trainer"
SMALL = ["--device=cpu", "--width=32"]
ENV = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "PYTHONDONTWRITEBYTECODE": "1"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class TrainerTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def train(self, name, ranks, steps, terminate=False):
        """The exit code and the events. The process count comes as it does from andreas."""
        command = [sys.executable, "-m", "torch.distributed.run", TRAINER / "train.py", *SMALL]
        command += ["--batch=64", f"--steps={steps}", f"--checkpoint={self.folder / name}"]
        env = {"PET_NPROC_PER_NODE": str(ranks), "PET_MASTER_PORT": str(free_port())}
        events = {}
        with subprocess.Popen(
            command, env=os.environ | ENV | env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            for event in map(json.loads, process.stdout):
                events[event["event"]] = event
                if terminate and event["event"] == "warm":
                    process.terminate()
        return process.returncode, events

    def test_it_resumes_on_another_count_and_reaches_the_same_weights(self):
        code, stopped = self.train("resized", 2, 10**9, terminate=True)
        self.assertNotEqual(code, 0)
        step = stopped["stopped"]["step"]
        self.assertEqual(stopped["saved"]["step"], step)

        code, resumed = self.train("resized", 3, step + 50)
        self.assertEqual(
            (code, resumed["started"]["step"], resumed["started"]["ranks"]), (0, step, 3)
        )

        self.assertEqual(self.train("straight", 1, step + 50)[0], 0)
        resized, straight = (torch.load(self.folder / name) for name in ("resized", "straight"))
        torch.testing.assert_close(resized["network"], straight["network"])

    def measure(self, watts):
        if watts:
            smi = self.folder / "nvidia-smi"
            script = f'case "$*" in *uuid*) echo "GPU-0, Stand-in";; *) echo "{watts}";; esac'
            smi.write_text(f"#!/bin/sh\n{script}\n")
            smi.chmod(0o755)
        command = [sys.executable, TRAINER / "measure.py", f"--andreas={ROOT}/build/andreas"]
        command += ["--profile-seconds=1", "--run-seconds=2", *SMALL]
        env = os.environ | ENV | {"PATH": str(self.folder)}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    def test_measuring_multiplies_time_by_power(self):
        done = self.measure("360.00")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("on cpu; power of Stand-in", done.stdout)
        rows = {line[:12].strip(): line[12:].split() for line in done.stdout.splitlines()}
        self.assertEqual(rows["power, W"][:2], ["360", "360"])
        for seconds, watt_hours in zip(rows["time, s"][:2], rows["energy, Wh"][:2], strict=True):
            self.assertAlmostEqual(float(watt_hours), float(seconds) / 10, places=2)

    def test_measuring_without_power_readings_gives_no_figure(self):
        self.assertIn("nvidia-smi is not installed", self.measure(None).stderr)
        done = self.measure("[N/A]")
        self.assertIn("gave no power.draw", done.stderr)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
