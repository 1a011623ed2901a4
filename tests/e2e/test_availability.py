"""What holds while andreas is away, or while its replicas change roles."""

import time

from deploy.sandbox.pod_status import timestamp
from harness import NAMESPACE, V100, ApiError, ClusterTest, JobStream, faults, job, node, pod

STOCK = {"schedulerName": "default-scheduler"}


class OutageTest(ClusterTest):
    def test_an_outage_blocks_nobody_else_and_a_missed_job_is_adopted(self):
        self.start([node("gpu", V100, 2)])
        self.patch("deployments", "andreas", {"spec": {"replicas": 0}}, NAMESPACE)
        self.addCleanup(self.scale_up)
        self.sandbox.wait_gone()

        self.create(job("unrelated", pod_spec=STOCK), job("missed", deadline="soon"))
        self.wait_running("unrelated")
        with self.assertRaisesRegex(ApiError, "pod.andreas.io"):
            self.create(pod("unplanned"))
        self.assertEqual(self.pods("missed"), [])

        self.scale_up()
        self.wait_running("missed")
        self.assertIn("Warning", self.wait_event("missed", "webhook"))
        self.assertIn("Warning", self.wait_event("missed", "andreas.io/deadline"))

    def scale_up(self):
        self.patch("deployments", "andreas", {"spec": {"replicas": 1}}, NAMESPACE)
        self.sandbox.wait_ready()

    def test_energy_is_counted_once_the_ledger_has_it(self):
        self.start([node("gpu", V100, 1)], proxy=True, speedup=3600)
        self.create(job("train"))
        self.wait_state("train", "Running")
        refused = self.proxy.inject("PATCH .*/jobs/train", status=500)
        self.finish("train")
        self.wait(lambda: self.get("configmaps", "andreas-ledger"), "the ledger")
        hits = refused.hits
        self.wait(lambda: refused.hits > hits, "another try at the Job")
        early = self.metric("andreas_energy_joules_total")
        refused.end()
        joules = self.wait_state("train", "Succeeded")["accounts"]["kWh"] * 3.6e6
        self.wait_equal(lambda: self.metric("andreas_jobs_finished_total"), 1)
        self.assertAlmostEqual(early / joules, 1, places=2)
        self.assertEqual(self.metric("andreas_energy_joules_total"), early)

    def test_running_jobs_do_not_depend_on_andreas(self):
        self.start([node("gpu", V100, 1)])
        self.create(job("train"))
        self.wait_state("train", "Running")
        self.replica.andreas.kill()
        self.holds(lambda: self.running("train"), "the run", seconds=2)
        self.finish("train")
        self.wait_condition("train", "Complete")
        self.replica.andreas.start()
        self.assertGreater(self.wait_state("train", "Succeeded")["accounts"]["kWh"], 0)

    def test_a_run_that_the_planner_never_saw_is_charged(self):
        self.start([node("gpu", V100, 1)], proxy=True)
        self.proxy.inject("POST .*/binding", landed=True, action=self.replica.andreas.pause)
        self.create(job("brief", runtime="3s"))
        self.wait_condition("brief", "Complete")
        self.replica.andreas.resume()
        self.assertGreaterEqual(self.wait_state("brief", "Succeeded")["accounts"]["runSeconds"], 2)

    def test_a_job_whose_end_is_heard_before_its_pods_is_charged(self):
        self.start([node("gpu", V100, 1)], proxy=True)
        self.proxy.stall_watches("pods")
        self.create(job("brief", runtime="3s"))
        self.wait_running("brief")
        # andreas waits only 2 s for word of the pods, so the test picks when those begin.
        jobs = self.proxy.stall_watches("jobs")
        self.wait_condition("brief", "Complete")
        jobs.end()
        self.holds(lambda: self.status("brief")["state"] == "Starting", "the wait", seconds=0.2)
        self.proxy.heal()
        self.assertGreaterEqual(self.wait_state("brief", "Succeeded")["accounts"]["runSeconds"], 2)

    def test_waiting_for_cheap_power_marks_no_pod_unschedulable(self):
        now = time.time()
        prices = f"time,EUR/kWh\n{timestamp(now - 60)},0.9\n{timestamp(now + 7200)},0.05\n"
        config = {"energy": {"tariff": {"file": "prices.csv"}}}
        self.start([node("gpu", V100, 2)], config, files={"prices.csv": prices})
        terms = {"runtime": "1h", "deadline": "12h"}
        self.create(job("train", **terms), pod("bare", **terms))
        self.wait_state("train", "Waiting")
        self.wait_state("bare", "Waiting", "pods")

        def reasons():
            pods = self.api.items(self.path("pods"))
            return [each["reason"] for item in pods for each in item["status"]["conditions"]]

        self.holds(lambda: reasons() == ["SchedulingGated"], "the wait")


class FollowerTest(ClusterTest):
    values = {"replicaCount": 2}

    def test_a_follower_writes_only_bindings_and_their_events(self):
        self.start(JobStream.nodes())
        binder = self.scheduler_leader()
        if binder.leads:
            self.hand_over()
        audit, stream = self.audit(), JobStream(self, period_s=0.2)
        self.wait(lambda: len(self.runs()) >= 5, "some Jobs to run")
        stream.drain()
        written = {call.resource for call in audit.writes() if call.replica == binder.name}
        self.assertEqual(written, {"pods/binding", "events"})

    def hand_over(self):
        """Moves andreas's Lease, and leaves kube-scheduler's where it is."""
        old = self.leader()
        old.scheduler.spared = True
        old.andreas.stop()
        self.leader()
        old.andreas.start()
        old.wait_ready()


class ReplicaTest(ClusterTest):
    values = faults.QUICK_FAILOVER

    def test_no_cost_is_doubled_when_the_lease_moves_and_returns_during_a_relist(self):
        self.start(JobStream.nodes(), proxy=True)
        first = self.leader()
        (second,) = set(self.replicas) - {first}
        began = time.time()
        self.create(job("long"))
        stream = JobStream(self)
        stream.wait_flowing()

        for old, new in ((first, second), (second, first)):
            cut_off = self.proxy.inject("/leases/", status=500, token=old.pod.token)
            slow_writes = self.proxy.inject(
                "^P.*/(jobs|configmaps)", delay_s=1, token=old.pod.token
            )
            too_early = self.proxy.inject("PUT .*/leases/", status=500, token=new.pod.token)
            self.proxy.inject("/jobs.*watch=", status=410, times=2)
            slow_list = self.proxy.inject(r"GET /apis/batch/v1/jobs\?(?!.*watch=)", delay_s=3)
            self.wait(lambda old=old: not old.leads, "the leader to stand down")
            slow_writes.end()
            self.proxy.cut_watches("/jobs")
            self.wait(lambda slow_list=slow_list: slow_list.hits, "a relist")
            too_early.end()
            self.wait(lambda new=new: new.leads, "the other replica to lead")
            cut_off.end()
            slow_list.end()
            stream.wait_flowing()
        self.finish("long")
        self.wait_state("long", "Succeeded")
        lifetime_s = time.time() - began
        stream.drain()

        names = ["long", *stream.submitted]
        accounts = [self.wait_state(name, "Succeeded")["accounts"] for name in names]
        (run,) = self.runs("long")
        self.assertGreater(accounts[0]["runSeconds"], run.end - run.start - 3)
        self.assertLess(accounts[0]["runSeconds"], lifetime_s)
        joules = sum(each["kWh"] for each in accounts) * 3.6e6

        def counted():
            return sum(each.metrics()("andreas_energy_joules_total") for each in self.replicas)

        self.wait(lambda: counted() > 0.98 * joules, "the counters to catch up")
        self.assertLess(counted(), 1.02 * joules)
