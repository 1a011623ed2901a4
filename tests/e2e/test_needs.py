"""The wiring of what a job asks of its GPUs. tests/unit/gpu_needs_test.c has the cases."""

import json

from deploy.sandbox.nodes import GPU
from harness import A100, T4, V100, ClusterTest, job, node, pod

SWITCH = "fabric.topograph.run/tier-0"


class NeedsTest(ClusterTest):
    def test_jobs_and_pods_get_only_the_gpus_that_they_ask_for(self):
        sliced = {f"{GPU}.replicas": "2", f"{GPU}.sharing-strategy": "time-slicing"}
        shared = node("shared", T4, 2, labels={**sliced, f"{GPU}.count": "1"})
        self.start([shared, node("v100", V100, 2), node("a100", A100, 2)])
        cases = {
            "large": ({"gpu_memory": "20Gi"}, "a100"),
            "named": ({"gpu_types": "H100, v1*"}, "v100"),
            "share": ({"gpu_types": "T4*"}, "shared"),
        }
        for name, (terms, expected) in cases.items():
            self.create(job(name, **terms), pod(f"{name}-pod", **terms))
            for each in (name, f"{name}-pod"):
                self.assertEqual(self.wait_running(each).node, expected, each)

        whole = job("whole", gpu_types="T4*", shared_gpus="false")
        told = self.command("andreas", "estimate", "-f-", stdin=json.dumps(whole), check=False)
        self.assertIn("only whole GPUs", told.stdout + told.stderr)
        self.create(whole)
        self.assertIn("only whole GPUs", self.wait_state("whole", "Unfittable")["message"])
        self.finish("share")
        self.annotate("whole", shared_gpus="true")
        self.assertEqual(self.wait_running("whole").node, "shared")

    def test_a_gang_waits_for_one_switch_and_moves_whole_to_more_memory(self):
        types = {"a1": V100, "a2": V100, "b1": V100, "c1": A100, "c2": A100}
        self.start([node(n, kind, 1, labels={SWITCH: n[0]}) for n, kind in types.items()])
        for name in ("a1", "c1"):
            on_node = {"nodeSelector": {"kubernetes.io/hostname": name}}
            self.create(job(f"on-{name}", pod_spec=on_node))
            self.wait_running(f"on-{name}")

        def nodes():
            return sorted(run.node for run in self.running("gang"))

        self.create(job("gang", pods=2, topology="switch"))
        self.assertIn("in one switch", self.wait_state("gang", "Waiting")["message"])
        self.finish("on-a1")
        self.wait_equal(nodes, ["a1", "a2"])
        self.wait_state("gang", "Running")
        self.finish(self.running("gang")[0].pod, 1, message="RuntimeError: CUDA out of memory.")
        self.assertIn("on V100 (16 GiB)", self.wait_event("gang", "OutOfMemory"))
        self.wait_state("gang", "Waiting")
        self.finish("on-c1")
        self.wait_equal(nodes, ["c1", "c2"])
