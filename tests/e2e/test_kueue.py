"""Beside a stand-in for Kueue. long_upstream_kueue.py runs the same cases beside the real one."""

import time

from harness import V100, ClusterTest, cheap_from, job, node, pod
from harness.kueue import QUEUED, KueueCases, StandIn
from harness.operator_cases import OperatorTest
from harness.operator_kinds import PYTORCH_JOB


class KueueTest(KueueCases, ClusterTest):
    def setUp(self):
        super().setUp()
        StandIn.define(self.api)

    def admit(self, gpus, flavor, checks):
        self.addCleanup(StandIn(self.api, self.namespace, gpus, flavor, checks).stop)


class LabelTest(ClusterTest):
    def test_what_kueue_has_admitted_is_not_held_again(self):
        # As stored when andreas's webhook suspends it, and Kueue's then adds the default queue.
        late = job("late", spec={"suspend": True}, queued=True)
        late["metadata"]["labels"] = QUEUED
        self.create(late)
        scene = cheap_from(time.time() + 7200)
        self.start([node("a", V100, 2)], scene["config"], files=scene["files"])
        admitted = {"kueue.x-k8s.io/podset": "main"}
        self.create(pod("worker", labels=admitted, runtime="1h", deadline="12h"))
        self.wait_running("worker")
        self.assertFalse(self.runs("late"))
        self.patch("jobs", "late", {"spec": {"suspend": False}})
        self.wait_running("late")

    def test_with_kueue_disabled_its_labels_mean_nothing(self):
        self.start([node("a", V100, 1)], {"kueue": {"enabled": False}})
        self.assertTrue(self.create(job("train", labels=QUEUED))["spec"]["suspend"])
        self.wait_state("train", "Running")


class OperatorLabelTest(OperatorTest, ClusterTest):
    kind, stood_in_for = PYTORCH_JOB, ("pytorchjobs",)

    def test_an_operators_job_that_is_labelled_for_kueue_is_not_held(self):
        self.start([node("a", V100, 3)], **cheap_from(time.time() + 7200))
        (own,) = self.build(runtime="1h", deadline="12h")
        own["metadata"]["labels"] = QUEUED
        self.assertNotIn("runPolicy", self.create(own)["spec"])
        self.wait_placed(*[("a", 1)] * 3)
        self.assertEqual(self.own_status(), {})
