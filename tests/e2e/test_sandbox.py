"""The simulated kubelet, which every other test trusts. The cluster's own scheduler places pods."""

from deploy.sandbox.workload import Timing
from harness import T4, V100, ClusterTest, job, node

STOCK = {"schedulerName": "default-scheduler"}


class KubeletTest(ClusterTest):
    values = None

    def setUp(self):
        super().setUp()
        self.kubelet.timing = Timing(speedup=3600, restart_s=0)

    def test_a_pod_runs_for_its_declared_time_on_that_gpu(self):
        self.create(node("slow", T4, 1), job("train", pod_spec=STOCK, runtime="T4=1h, V100=1m"))
        self.wait_condition("train")
        (run,) = self.runs("train")
        self.assertEqual((run.node, run.gpu_type, run.gpus, run.exit_code), ("slow", "T4", 1, 0))
        self.assertGreaterEqual(run.end - run.start, 1)

    def test_a_resumed_job_goes_on_from_its_checkpoint(self):
        terms = {"runtime": "100h", "checkpoint_interval": "1m", "sim_report_progress": "10m"}
        self.create(node("gpu", V100, 1), job("train", pod_spec=STOCK, **terms))

        def progress():
            found = self.get("jobs", "train")["metadata"]["annotations"]
            return float(found.get("andreas.io/progress", 0))

        self.wait(lambda: progress() > 0.01, "progress")
        self.patch("jobs", "train", {"spec": {"suspend": True}})
        self.wait(lambda: not self.pods("train"), "the pod to go")
        before = progress()
        self.patch("jobs", "train", {"spec": {"suspend": False}})
        self.wait(lambda: progress() != before, "another report")
        self.assertGreater(progress(), before)

    def test_a_crash_fails_the_job(self):
        crashing = job("train", pod_spec=STOCK, spec={"backoffLimit": 0}, sim_crash_after="1m")
        self.create(node("gpu", V100, 1), crashing)
        self.wait_condition("train", "Failed")

    def test_a_pod_that_never_exits_keeps_its_gpu(self):
        self.create(node("gpu", V100, 1), job("stuck", pod_spec=STOCK, sim_stop_time="never"))
        run = self.wait_running("stuck")
        self.delete("jobs", "stuck")
        self.wait(lambda: run.stopped, "SIGTERM")
        self.create(job("next", pod_spec=STOCK))
        self.holds(lambda: not self.runs("next"), "the wait", 0.5)
        self.finish("stuck", 137)
        self.wait_running("next")

    def test_an_over_committed_node_is_reported(self):
        self.create(node("gpu", V100, 1), job("big", 2, pod_spec={**STOCK, "nodeName": "gpu"}))
        self.wait(lambda: self.kubelet.faults, "the report")
        self.delete("jobs", "big")
        self.assertIn("wants 2 GPUs on gpu", self.kubelet.faults.pop())
