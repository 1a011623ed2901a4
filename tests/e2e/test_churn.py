"""Jobs that come and go leave nothing behind. `make bench-churn` does this with 100,000."""

from harness import V100, ClusterTest, job, node


class ChurnTest(ClusterTest):
    def churn(self, names):
        """Runs these Jobs until each has been deleted, and returns the series there are then."""
        before = self.metric("andreas_jobs_finished_total")
        spec = {"ttlSecondsAfterFinished": 0}
        jobs = [job(name, spec=spec, runtime="1s", deadline="1s") for name in names]
        self.sandbox.create_all(jobs, self.namespace)
        self.wait_equal(lambda: self.api.items(self.path("jobs")), [])
        self.wait_equal(lambda: self.metric("andreas_jobs_finished_total"), before + len(names))
        self.wait_equal(lambda: self.metric("andreas_jobs"), 0)
        return [(name, labels) for name, labels, _ in self.replica.metrics().samples]

    def test_series_do_not_grow_with_jobs(self):
        self.start([node(f"gpu-{n}", V100, 8) for n in range(5)])
        baseline = self.churn(["first"])
        later = self.churn([f"later-{n}" for n in range(40)])
        # A write that loses a race adds a status code, of which there are only so many.
        self.assertEqual(
            [each for each in later if each not in baseline and "code" not in each[1]], []
        )
        self.assertNotIn("later-", self.replica.metrics().text)
