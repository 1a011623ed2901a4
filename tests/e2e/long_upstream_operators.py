"""`make test-upstream`: the operators' cases on their real CRDs, and the real JobSet controller."""

from harness import ClusterTest, operator_cases, upstream


class OnRealDefinitions:
    def define(self):
        for kind in ("JobSet", "PyTorchJob", "TrainJob", "RayJob", "RayCluster"):
            upstream.define(kind)


class WithRealJobSet(OnRealDefinitions):
    def define(self):
        super().define()
        upstream.jobset()


class JobSetTest(WithRealJobSet, operator_cases.JobSetCases, ClusterTest):
    stood_in_for = ()


class TrainJobTest(WithRealJobSet, operator_cases.TrainJobCases, ClusterTest):
    stood_in_for = ("trainjobs",)


class PyTorchJobTest(OnRealDefinitions, operator_cases.PyTorchJobCases, ClusterTest):
    pass


class RayJobTest(OnRealDefinitions, operator_cases.RayJobCases, ClusterTest):
    pass


class ExampleTest(WithRealJobSet, operator_cases.Examples, ClusterTest):
    stood_in_for = ("pytorchjobs", "rayjobs", "trainjobs")
