"""A follower's plan page in Chromium, and the plugin's speed, with 10 and with 1,000 nodes.

Pictures go to build/. docs/plan.png is build/plan-10.png.
"""

import json
import os
import random
import tempfile
import time

from harness import A100, ROOT, T4, V100, ClusterTest, job, node, run

NAMES = ["resnet", "bert", "whisper", "unet", "llama-ft", "vit", "yolo", "t5"]
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


def clock(hours):
    return time.strftime("%H:00", time.gmtime(time.time() + hours * 3600))


class PlanPageTest(ClusterTest):
    values = {"replicaCount": 2}

    def fill(self, node_count, job_count):
        kinds = [(A100, 4), (V100, 4), (V100, 2), (T4, 2), (T4, 2)]
        nodes = [node(f"gpu-{i:03}", *kinds[i % len(kinds)]) for i in range(node_count)]
        night = {"from": clock(5), "to": clock(13), "pricePerKWh": 0.09}
        self.start(nodes, {"energy": {"pricePerKWh": 0.31, "tariff": [night]}})
        rng = random.Random(1)
        for i in range(job_count):
            hours = rng.randint(2, 7)
            slack = rng.choice([0.7, 1.3, 1.3, 2.5, 2.5, 6]) if i else 0.3
            terms = {"runtime": f"{hours}h", "deadline": f"{round(hours * slack * 60)}m"}
            self.create(job(f"{rng.choice(NAMES)}-{i}", rng.choice([1, 1, 2]), **terms))

        def settled():
            metrics = self.leader().metrics()
            states = (metrics("andreas_jobs", state=state) for state in ("running", "waiting"))
            return sum(states) == job_count

        self.wait(settled, "every job to run or wait", timeout_s=600)

    def look(self, node_count, height):
        follower = next(replica for replica in self.replicas if not replica.leads)
        url = f"http://127.0.0.1:{follower.pod.port('plan')}/"
        with tempfile.TemporaryDirectory() as profile:
            chromium = ["chromium", *FLAGS, f"--user-data-dir={profile}"]
            picture = f"--screenshot={ROOT}/build/plan-{node_count}.png"
            run([*chromium, f"--window-size=1100,{height}", picture, url])
            drawn = run([*chromium, "--dump-dom", url]).stdout
        self.assertGreaterEqual(drawn.count('class="row"'), node_count)
        self.timed("the page", lambda: follower.http("plan", "/")[1])
        manifest = json.dumps(job("new", runtime="2h", deadline="6h"))
        for args in (["estimate", "-f-"], ["queue"], ["nodes"], ["export"]):
            command = ["andreas", *args, "-n", self.namespace]
            self.timed(args[0], lambda c=command: self.command(*c, stdin=manifest).stdout)

    def timed(self, what, action):
        began = time.monotonic()
        text = action()
        print(f"  {what}: {time.monotonic() - began:.2f} s, {len(text)} bytes", flush=True)

    def test_10_nodes(self):
        self.fill(10, 26)
        self.look(10, 1300)

    def test_1000_nodes(self):
        self.fill(1000, 300)
        self.look(1000, 1700)
