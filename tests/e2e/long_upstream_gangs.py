"""`make test-upstream`: gangs on their real CRDs, and the real LeaderWorkerSet controller."""

from harness import A100, ClusterTest, node, upstream
from harness.gang_owners import API_VERSIONS, Examples, GangOwnerCases


class RealDefinitionTest(GangOwnerCases, ClusterTest):
    @classmethod
    def setUpClass(cls):
        for kind in API_VERSIONS:
            upstream.define(kind)


class RealLeaderWorkerSetTest(Examples, ClusterTest):
    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(upstream.leader_worker_set())

    def test_each_group_starts_whole_and_again_after_a_loss(self):
        self.start([node("a", A100, 12)])
        self.create_example("leaderworkerset")
        self.wait_nodes("a", "a")
        self.holds(lambda: len(self.runs()) == 2, seconds=3)
        leader, worker = sorted(run.pod for run in self.runs())
        self.assertEqual(worker, f"{leader}-1")
        self.create(node("b", A100, 4))
        self.wait(lambda: len(self.running()) == 4, "the other group")
        self.delete("pods", worker)
        self.wait_equal(lambda: (len(self.runs()), len(self.running())), (6, 4))

    def test_a_leader_that_goes_first_does_not_wait_for_its_workers(self):
        self.start([node("a", A100, 8)])
        changes = {"spec": {"replicas": 1, "startupPolicy": "LeaderReady"}}
        self.create_example("leaderworkerset", changes)
        self.wait_nodes("a", "a")
