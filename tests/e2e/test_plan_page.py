"""The plan page in Chromium, over a real cluster. test_plan_views.py has what it draws."""

import gzip
import json
import urllib.request

from deploy.sandbox.process import HOST
from harness import NAMESPACE, T4, V100, Browser, ClusterTest, foreign, job, node


class PlanPageTest(ClusterTest):
    def open_page(self, fragment=""):
        port = self.sandbox.ports.take()
        self.addCleanup(self.sandbox.forward_plan_page(port).close)
        self.url = f"http://{HOST}:{port}/"
        self.browser = self.enterContext(Browser())
        self.browser.open(self.url + fragment)

    def see(self, selector, text):
        self.wait(lambda: self.assertIn(text, self.browser.text(selector)) or True, text)

    def see_jobs(self, *names):
        self.wait_equal(lambda: self.browser.texts("#jobs .name"), list(names))

    def test_it_follows_the_cluster_through_a_restart_and_keeps_its_view(self):
        self.start([node("fast", V100, 2), node("slow", T4, 2)], {"energy": {"currency": "<i>"}})
        self.create(job("train-late", 2, runtime="V100=2h", deadline="1h"))
        self.wait_state("train-late", "Running")
        self.create(job("train-next", runtime="V100=1h", deadline="1d"), job("parked", hold=True))
        self.create(foreign("guest", "slow", 1), foreign("slug", "slow", 1, sim_stop_time="never"))
        self.wait_running("slug")
        self.delete("pods", "slug")

        view = f"#q=train&span=86400&job={self.namespace}/job/train-late"
        self.open_page(view)
        self.see_jobs("train-late", "train-next")
        self.see("#details", "At risk")
        self.assertRegex(self.browser.text("#details"), r"2 x V100(.|\n)*\d <i>\n")
        self.assertEqual(len(self.browser.boxes("[data-type=V100] .bar.running .late")), 1)
        self.wait(lambda: self.browser.boxes("[data-type=T4] .bar.terminating"), "the slug")
        self.assertEqual(self.browser.texts("[data-type=T4] .bar.other"), ["guest"])
        self.see("[data-type=T4]", "2 of 2 GPUs in use")
        self.finish("slug")

        self.replica.andreas.stop()
        self.see("#status", "Stale")
        self.see("#warnings", "andreas does not answer")
        self.see_jobs("train-late", "train-next")
        self.finish("train-late")
        self.replica.andreas.start()
        self.see("#details", "Succeeded")
        self.wait_state("train-next", "Running")
        self.see("#status", "Live")
        self.assertEqual(self.browser.text("#warnings"), "")
        self.assertEqual(self.browser.run("() => location.hash"), view)

        self.patch("nodes", "fast", {"spec": {"unschedulable": True}})
        self.see("#capacity .closed", "V100 on closed nodes")
        self.assertTrue(self.browser.boxes('#capacity .closed .bar[href$="/train-next"]'))
        self.assertEqual(self.browser.errors, [])
        self.assertEqual([u for u in self.browser.requests if not u.startswith(self.url)], [])

    def test_it_warns_while_no_replica_plans(self):
        self.start([node("gpu", V100, 2)], proxy=True)
        self.create(job("before", runtime="1h"))
        self.wait_state("before", "Running")
        self.open_page()
        self.see("#status", "Live")

        self.proxy.inject("(PUT|PATCH|POST) .*/leases", status=500)
        lapsed = {"spec": {"holderIdentity": "gone", "leaseDurationSeconds": 1}}
        self.patch("leases", "andreas-planner", lapsed, NAMESPACE)
        self.see("#warnings", "No replica is planning")
        self.create(job("after", runtime="1h"))
        self.see("#warnings", "Never planned: 1 job")
        self.browser.click("#warnings a")
        self.see_jobs("after")

        self.proxy.heal()
        self.see("#status", "Live")
        self.see_jobs()

    def test_its_routes(self):
        self.start([node("gpu", V100, 2)])
        url = f"http://{HOST}:{self.replica.pod.port('plan')}/"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for target in ("", "main.js", "plan.json"):
            with opener.open(url + target) as reply:
                self.assertEqual(reply.headers["Cache-Control"], "no-store")
                self.assertIn("default-src 'none'", reply.headers["Content-Security-Policy"])
        packed = urllib.request.Request(url + "plan.json", headers={"Accept-Encoding": "gzip"})
        with opener.open(packed) as reply:
            nodes = json.loads(gzip.decompress(reply.read()))["nodes"]
        self.assertEqual(nodes, self.replica.plan()["nodes"])
        self.assertEqual(nodes[0]["gpus"], [{"gpuType": "V100", "gpus": 2}])
        self.assertEqual(self.replica.http("plan", "/", body={})[0], 405)
        self.assertEqual(self.replica.http("plan", "/missing.js")[0], 404)
        self.assertEqual(self.replica.http("metrics", "/")[0], 404)
