"""`make test-faults`: how soon scheduling resumes after each fault, with the chart's own Leases."""

from harness import ClusterTest, faults

TARGET_S = 20


class RecoveryTest(faults.Faults, ClusterTest):
    values = {"replicaCount": 2, "kubeScheduler": {"leaderElection": {"retryPeriod": "2s"}}}

    def end(self):
        resumed_s = super().end()
        print(f"a new Job ran {resumed_s:.1f} s after the fault's end, in:", flush=True)
        self.assertLessEqual(resumed_s, TARGET_S)
