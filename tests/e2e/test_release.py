"""`andreas release` and `andreas check`, with the service absent."""

import json
import re
import shlex
import unittest
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

from deploy.sandbox.cluster import merge
from deploy.sandbox.process import HOST
from deploy.sandbox.wait import spawn
from harness import V100, ClusterTest, job, node, pod, run
from harness.operator_kinds import (
    define_small,
    job_set,
    manifest,
    pytorch_job,
    ray_job,
    template,
    train_job,
)
from harness.operators import Operators

SUSPENDED = {"suspend": True}


def gated(*names):
    return {"schedulingGates": [{"name": name} for name in names]}


class ReleaseTest(ClusterTest):
    values = None

    def suspended(self):
        jobs = self.api.items(self.path("jobs"))
        return [each["metadata"]["name"] for each in jobs if each["spec"]["suspend"]]

    def test_only_what_andreas_holds_is_released(self):
        self.create(
            job("queued", spec=SUSPENDED, queued=True),
            job("on-hold", spec=SUSPENDED, queued=True, hold=True),
            job("paused", spec=SUSPENDED),
            pod("gated", spec=gated("andreas.io/plan")),
            pod("gated-twice", spec=gated("andreas.io/plan", "example.com/quota")),
        )
        self.assertIn("queued released (dry run)", self.release("--dry-run"))
        self.assertEqual(self.suspended(), ["on-hold", "paused", "queued"])

        self.assertRegex(self.release(), r"stay on hold.*\n.*\n  job \S+/on-hold\n")
        self.assertEqual(self.suspended(), ["on-hold", "paused"])
        self.assertNotIn("schedulingGates", self.get("pods", "gated")["spec"])
        gates = self.get("pods", "gated-twice")["spec"]["schedulingGates"]
        self.assertEqual(gates, [{"name": "example.com/quota"}])
        self.assertIn("nothing to release", self.release())

    def test_the_wait_does_not_count_against_the_active_deadline(self):
        self.create(job("train", spec={**SUSPENDED, "activeDeadlineSeconds": 600}, queued=True))
        self.wait_condition("train", "Suspended")
        self.patch("jobs", "train/status", {"status": {"startTime": "2020-01-01T00:00:00Z"}})
        self.release()
        self.wait(lambda: self.get("jobs", "train")["status"].get("active"), "a pod")

    def test_what_names_andreas_is_moved_or_listed_under_its_top_owner(self):
        template = {"metadata": {"labels": {"app": "web"}}, "spec": pod("web")["spec"]}
        del template["spec"]["restartPolicy"]
        serving = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
        nightly = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job("run")["spec"]}}
        self.create(
            node("gpu", V100, 1),
            {"kind": "Deployment", "metadata": {"name": "web"}, "spec": serving},
            {"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": nightly},
            job("pending"),
            job("running", pod_spec={"nodeName": "gpu"}),
            pod("bare"),
        )
        self.wait_running("running")
        self.wait_equal(lambda: len(self.api.items(self.path("pods"))), 4)

        moved, *lists, _ = self.release().replace(f"{self.namespace}/", "").split("\n\n")
        self.assertEqual(moved, "cronjob nightly now names the default scheduler")
        self.assertNotIn('"andreas"', json.dumps(self.get("cronjobs", "nightly")["spec"]))
        listed = [re.findall(r"^  (\w+ \w+)", each, re.MULTILINE) for each in lists]
        self.assertEqual(
            listed, [["job pending"], ["job running"], ["pod bare"], ["deployment web"]]
        )
        self.finish("running")
        self.command(*shlex.split(lists[-1][lists[-1].index("kubectl") :]))
        self.wait(lambda: [each for each in self.running() if "web" in each.pod], "the Deployment")
        self.wait(lambda: "/web" not in self.release("--dry-run"), "it to leave the list")

    def test_an_operators_job_runs_under_the_default_scheduler_in_its_own_size(self):
        define_small(self.api)
        resources = ("jobsets", "pytorchjobs", "rayjobs", "trainjobs")
        for resource in resources:
            self.addCleanup(self.api.delete, self.path(resource))
        ours, plain = template(), template(spec={"schedulerName": None})
        resized = {"queued": True, "resized": '{"role":"worker","from":3,"to":1}'}
        held = {"spec": {"suspend": True}}
        runtime, trainer = train_job("trainer", plain, plain, 1, queued=True, opted_in=True)
        self.create(
            node("gpu", V100, 16),
            merge(job_set("set", plain, plain, 1, queued=True, opted_in=True)[0], held),
            merge(ray_job("ray", ours, ours, 1, queued=True)[0], held),
            merge(
                pytorch_job("torch", ours, ours, 1, **resized)[0],
                {"spec": {"runPolicy": SUSPENDED}},
            ),
            runtime,
            merge(trainer, held),
        )
        self.addCleanup(Operators(self.api, self.namespace, resources).stop)
        self.assertEqual(self.release().count("released to the default scheduler"), 4)
        self.wait_equal(
            lambda: Counter(run.pod.split("-")[0] for run in self.running()),
            {"set": 2, "ray": 2, "torch": 4, "trainer": 2},
        )

    def test_a_gangs_owner_holds_its_pods_and_is_named_beside_them(self):
        define_small(self.api)
        self.addCleanup(self.api.delete, self.path("rayclusters"))
        for name, hold in (("free", False), ("held", True)):
            self.create(manifest("RayCluster", name, {}, hold=hold))
            owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "controller": True}
            owner |= {"name": name, "uid": self.get("rayclusters", name)["metadata"]["uid"]}
            labels = {"ray.io/cluster": name, "ray.io/node-type": "head"}
            head = pod(name, spec=gated("andreas.io/plan"), labels=labels)
            self.create(merge(head, {"metadata": {"ownerReferences": [owner]}}))
        resume = ["andreas", "resume", "-n", self.namespace, "pod/held"]
        advice = self.command(*resume, check=False).stderr.partition("To remove that: ")[2]

        printed = self.release()
        self.assertRegex(printed, r"stay Pending.*\n.*\n  pod \S+/free, made by RayCluster free\n")
        self.assertRegex(printed, r"stay on hold.*\n.*\n  pod \S+/held, made by RayCluster held\n")
        self.command(*shlex.split(advice))
        self.assertIn("/held released", self.release())

    def test_a_refusal_is_a_failure(self):
        result = self.command("andreas", "release", user="tenant", check=False)
        self.assertEqual(result.returncode, 1)
        self.assertIn("forbidden", result.stderr)

    def release(self, *args):
        return self.command("andreas", "release", *args).stdout


class StillInstalledTest(ClusterTest):
    def test_what_the_webhook_undoes_is_not_called_released(self):
        self.start([node("gpu", V100, 1)])
        self.create(job("wide", 2))
        self.wait_state("wide", "Unfittable")
        result = self.command("andreas", "release", check=False)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("wide: andreas still holds it; uninstall andreas first", result.stderr)


class CheckTest(unittest.TestCase):
    def check(self, statuses, timeout):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response_only(statuses.pop(0))
                self.end_headers()
                self.wfile.write(b"the cache is filling\n" * 50)

        with HTTPServer((HOST, 0), Handler) as server:
            spawn(server.serve_forever, 0.02)
            url = f"--url=http://{HOST}:{server.server_port}/readyz"
            result = run(["andreas", "check", url, f"--timeout={timeout}"], check=False)
            server.shutdown()
        return result

    def test_it_waits_for_200(self):
        self.assertEqual(self.check([503, 200], "30s").returncode, 0)

    def test_it_fails_with_the_last_answer(self):
        result = self.check([503], "0")
        self.assertEqual(result.returncode, 1)
        self.assertIn("503 the cache is filling", result.stderr)
