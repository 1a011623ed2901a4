"""A follower's plan page in Chromium, and the plugin's speed, with 10, 100 and 1,000 nodes.

Pictures go to build/. docs/plan.png is build/plan-10.png.
"""

import itertools
import json
import random
import time
from collections import Counter, defaultdict

from deploy.sandbox.process import HOST
from harness import A100, ROOT, T4, V100, Browser, ClusterTest, foreign, job, node

NAMES = ["resnet", "bert", "whisper", "unet", "llama-ft", "vit", "yolo", "t5"]
TEAMS = ["nlp", "vision", "speech", "robotics", "students"]
KINDS = [(A100, 4), (V100, 4), (V100, 2), (T4, 2), (T4, 2)]
VIEWS = {
    "": (1280, 1000, ""),
    "-nodes": (1280, 1600, "#tab=nodes"),
    "-teams": (1280, 1300, "#tab=teams&span=all"),
    "-phone": (390, 1900, ""),
}


def clock(hours):
    return time.strftime("%H:00", time.gmtime(time.time() + hours * 3600))


def node_name(index):
    return f"ip-10-0-{index // 200}-{index % 200}.eu-central-1.compute.internal"


def excess(plan):
    """By type, the most GPUs by which all plans ever exceed those of the open nodes."""
    closed = {each["name"] for each in plan["nodes"] if "closed" in each}
    changes = defaultdict(Counter)
    for each in plan["nodes"]:
        for gpus in each["gpus"] if each["name"] not in closed else []:
            changes[gpus["gpuType"]][plan["now"]] -= gpus["gpus"]
        for pod in each["pods"] if each["name"] not in closed else []:
            changes[pod["gpuType"]][plan["now"]] += 0 if "job" in pod else pod["gpus"]
    for planned in (each["plan"] for each in plan["jobs"] if "plan" in each):
        aside = sum(each["gpus"] for each in planned["nodes"] if each["name"] in closed)
        for leg in planned["legs"]:
            changes[leg["gpuType"]][max(leg["start"], plan["now"])] += leg["gpus"] - aside
            changes[leg["gpuType"]][max(leg["finish"], plan["now"])] -= leg["gpus"] - aside
            aside = 0
    peaks = {
        name: max(itertools.accumulate(steps[at] for at in sorted(steps)))
        for name, steps in changes.items()
    }
    return {name: peak for name, peak in peaks.items() if peak > 0}


class PlanPageTest(ClusterTest):
    values = {"replicaCount": 2}

    def fill(self, node_count, job_count):
        nodes = [node(node_name(i), *KINDS[i % len(KINDS)]) for i in range(node_count)]
        night = {"from": clock(5), "to": clock(13), "pricePerKWh": 0.09}
        self.start(nodes, {"energy": {"pricePerKWh": 0.31, "tariff": [night]}})
        self.create(foreign("inference", node_name(3), 1))
        teams = [self.new_namespace(name) for name in TEAMS]
        rng = random.Random(1)
        for i in range(job_count):
            hours = rng.randint(2, 7)
            slack = rng.choice([0.7, 1.3, 1.3, 2.5, 2.5, 6]) if i else 0.3
            terms = {"runtime": f"{hours}h", "deadline": f"{round(hours * slack * 60)}m"}
            manifest = job(f"{rng.choice(NAMES)}-{i}", rng.choice([1, 1, 2]), **terms)
            self.create(manifest, namespace=rng.choice(teams))
        self.follower = next(replica for replica in self.replicas if not replica.leads)

        def settled():
            states = [each["state"] for each in self.follower.plan()["jobs"] if "plan" in each]
            return states.count("Running") + states.count("Waiting") == job_count

        self.wait(settled, "every job to run or wait", timeout_s=600)
        self.wait_equal(lambda: excess(self.follower.plan()), {})

    def look(self, label):
        with Browser() as browser:
            for suffix, (width, height, view) in VIEWS.items():
                browser.resize(width, height)
                browser.open(f"http://{HOST}:{self.follower.pod.port('plan')}/{view}")
                self.wait(lambda: "Live" in browser.text("#status"), "the page")
                # Statuses are written one by one, so they may overlap while a plan changes.
                self.wait_equal(lambda: browser.texts("#capacity .bad"), [])
                browser.screenshot(ROOT / f"build/plan-{label}{suffix}.png")
                self.assertEqual(browser.errors, [])
        self.timed("plan.json", lambda: self.follower.http("plan", "/plan.json")[1])
        manifest = json.dumps(job("new", runtime="2h", deadline="6h"))
        for args in (["estimate", "-f-"], ["queue"], ["nodes"], ["export"]):
            command = ["andreas", *args, "-n", TEAMS[0]]
            self.timed(args[0], lambda c=command: self.command(*c, stdin=manifest).stdout)

    def timed(self, what, action):
        began = time.monotonic()
        text = action()
        print(f"  {what}: {time.monotonic() - began:.2f} s, {len(text)} bytes", flush=True)

    def test_10_nodes(self):
        self.fill(10, 26)
        self.look("10")

    def test_100_nodes_of_which_a_pool_is_then_cordoned(self):
        self.fill(100, 300)
        for i in range(1, 100, len(KINDS)):
            self.patch("nodes", node_name(i), {"spec": {"unschedulable": True}})
        self.wait_equal(lambda: sum("closed" in each for each in self.follower.plan()["nodes"]), 20)
        self.wait_equal(lambda: excess(self.follower.plan()), {})
        self.look("100")

    def test_1000_nodes(self):
        self.fill(1000, 300)
        self.look("1000")
