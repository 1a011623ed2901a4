"""Faults on the real control plane, with short Leases. long_faults.py times the recovery."""

from harness import ClusterTest, faults


class FaultTest(faults.Faults, ClusterTest):
    values = faults.QUICK_FAILOVER
