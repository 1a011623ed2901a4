"""Each operator's kind, on a small CRD and under a stand-in."""

from harness import V100, ClusterTest, node, operator_cases
from harness.operator_kinds import PYTORCH_JOB


class JobSetTest(operator_cases.JobSetCases, ClusterTest):
    pass


class PyTorchJobTest(operator_cases.PyTorchJobCases, ClusterTest):
    pass


class TrainJobTest(operator_cases.TrainJobCases, ClusterTest):
    pass


class RayJobTest(operator_cases.RayJobCases, ClusterTest):
    pass


class ExampleTest(operator_cases.Examples, ClusterTest):
    pass


class LateKindTest(operator_cases.OperatorTest, ClusterTest):
    kind = PYTORCH_JOB
    stood_in_for = ("pytorchjobs",)

    def serve(self, served):
        patch = [{"op": "replace", "path": "/spec/versions/0/served", "value": served}]
        definition = self.path("customresourcedefinitions", "pytorchjobs.kubeflow.org")
        self.api.patch(definition, patch, "json")
        self.wait(lambda: bool(self.api.find(self.path("pytorchjobs"))) == served, "the change")

    def test_a_kind_that_comes_later_is_picked_up(self):
        self.addCleanup(self.serve, True)
        self.serve(False)
        self.start([node("a", V100, 3)])
        self.assertEqual(self.plugin("queue", "-o", "json").stderr, "")
        self.assertNotIn('"level":"warn"', self.log())
        self.serve(True)
        self.apply(self.build())
        self.wait_own("Running")
