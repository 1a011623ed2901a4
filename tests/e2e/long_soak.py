"""`make test-soak`: a stream of Jobs for 20 minutes, or SOAK_MINUTES, with flat resource use."""

import os
import re
import statistics
import time
from pathlib import Path

from harness import ClusterTest, JobStream

MINUTES = float(os.environ.get("SOAK_MINUTES", "20"))
SAMPLES_A_QUARTER = 15
# How much the last quarter's median may exceed the second's. The first is the warm-up.
ALLOWED_GROWTH = {"KiB resident": 1024, "descriptors": 4, "threads": 2}


def usage(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return {
        "KiB resident": int(re.search(r"VmRSS:\s*(\d+)", status)[1]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(re.search(r"Threads:\s*(\d+)", status)[1]),
    }


class SoakTest(ClusterTest):
    values = {"replicaCount": 2, "logLevel": "info"}

    def quarter(self, stream, pids):
        """The median of each measure of each process. The watches are cut between samples."""
        samples = []
        for _ in range(SAMPLES_A_QUARTER):
            due = time.monotonic() + MINUTES * 60 / 4 / SAMPLES_A_QUARTER
            self.proxy.calls.clear()
            self.proxy.inject("/pods.*watch=", status=410, times=1)
            self.proxy.cut_watches()
            stream.wait_flowing()
            for replica in self.replicas:
                replica.metrics()
            time.sleep(max(due - time.monotonic(), 0))
            samples.append({role: usage(pid) for role, pid in pids.items()})
        return {
            (role, measure): statistics.median(sample[role][measure] for sample in samples)
            for role in pids
            for measure in ALLOWED_GROWTH
        }

    def test_memory_descriptors_and_threads_stay_flat(self):
        self.start(JobStream.nodes(8), proxy=True)
        pids = {"leader" if r.leads else "follower": r.andreas.pid for r in self.replicas}
        stream = JobStream(self, period_s=0.5, spec={"ttlSecondsAfterFinished": 10})
        quarters = [self.quarter(stream, pids) for _ in range(4)]
        stream.stop()
        self.wait(lambda: not self.api.items(self.path("jobs")), "every Job to end", 120)
        self.assertEqual(
            {run.job for run in self.runs() if run.exit_code == 0}, set(stream.submitted)
        )
        print(f"{len(stream.submitted)} Jobs in {MINUTES:g} minutes; medians by quarter:")
        for role, measure in quarters[0]:
            medians = [quarter[role, measure] for quarter in quarters]
            print(f"  {role:9}{measure:13}", *(f"{median:8.0f}" for median in medians), flush=True)
            with self.subTest(f"{role}: {measure}"):
                self.assertLessEqual(medians[3] - medians[1], ALLOWED_GROWTH[measure])
