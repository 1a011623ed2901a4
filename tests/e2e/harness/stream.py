"""A steady stream of short Jobs to disturb, and what must be true of it afterwards."""

import itertools
import threading
import time

from deploy.sandbox.api import ApiError
from deploy.sandbox.nodes import V100, node
from deploy.sandbox.wait import spawn

from .builders import job

_MOST_WAITING = 12  # so that a slow machine is not buried
_SHAPES = (
    {"request": 1},
    {"request": 2},
    {"request": 1, "gpus": "1,2", "deadline": "1h", "checkpoint_interval": "1s"},
    {"request": 4, "pods": 2},
)


class JobStream:
    """Submits from its creation until `drain()`. The test starts andreas on `nodes()` first."""

    def __init__(self, test, period_s=0.7, runtime="2s", spec=None):
        self._test, self._period_s = test, period_s
        self._fields = {"runtime": runtime, "spec": {"backoffLimit": 0, **(spec or {})}}
        self.submitted = {}  # when each Job's creation was first tried, by name
        self.refusals, self.missed_the_webhook = [], []
        self._ended = threading.Event()
        self._thread = spawn(self._submit)
        test.addCleanup(self.stop)

    @staticmethod
    def nodes(count=6):
        return [node(f"gpu-{number}", V100, 4) for number in range(count)]

    def _submit(self):
        for number, shape in enumerate(itertools.cycle(_SHAPES)):
            name = f"job-{number}"
            self.submitted[name] = time.time()
            while not self._create(job(name, **shape, **self._fields)):
                time.sleep(0.2)
            while not self._ended.wait(self._period_s) and self._backlog() >= _MOST_WAITING:
                pass
            if self._ended.is_set():
                return

    def _backlog(self):
        return len(self.submitted.keys() - {run.job for run in self._test.runs()})

    def _create(self, manifest):
        try:
            if not self._test.create(manifest)["spec"]["suspend"]:
                self.missed_the_webhook.append(manifest["metadata"]["name"])
        except ApiError as error:
            if error.status == 400:
                self.refusals.append(str(error))
            return error.status in (400, 409)
        except OSError:
            return False
        return True

    def stop(self):
        self._ended.set()
        self._thread.join(30)

    def wait_flowing(self):
        """Waits for a Job that is yet to be submitted to run. Returns how long that took."""
        now = time.time()

        def starts():
            return [run.start for run in self._test.runs() if self.submitted.get(run.job, 0) > now]

        return min(self._test.wait(starts, "a new Job to run", 90)) - now

    def drain(self):
        """Waits for every Job to succeed, then checks the invariants."""
        test = self._test
        self.stop()
        test.assertEqual(self.refusals, [])
        for name in self.submitted:
            test.wait_condition(name, "Complete")
            accounts = test.wait_state(name, "Succeeded")["accounts"]
            span_s = time.time() - self.submitted[name]
            test.assertLessEqual(accounts["runSeconds"], span_s + 1, name)
        for pod in test.api.items(test.path("pods")):
            test.assertIn("andreas.io/decision", pod["metadata"]["annotations"], "unplanned pod")
        for replica in test.replicas:
            if replica.andreas.ready:
                test.wait_equal(lambda r=replica: r.metrics()("andreas_gpus", state="used"), 0)
