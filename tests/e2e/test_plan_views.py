"""What the plan page draws in Chromium, from plans that are made up and served with its files."""

import json
import random
import threading
import unittest
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from deploy.sandbox.process import HOST
from deploy.sandbox.wait import wait_until
from harness import ROOT, Browser

HOUR, DAY = 3600, 86400
NOW = int(datetime(2027, 3, 1, 12, tzinfo=UTC).timestamp())
LONG_MESSAGE = "Waits for 8 x A100, which other jobs hold. " * 12 + "That is all."

# The least contrast of any text with what is painted behind it, by WCAG's formula, and that text.
LEAST_CONTRAST = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const light = (colours) => {
        for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) =>
            c <= 10 ? c / 255 / 12.92 : ((c / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (e) =>
        e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
    return [...document.querySelectorAll("body *")]
        .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim()))
        .flatMap((e) => [e, ...e.parentElement.querySelectorAll(":scope > .late")].map((ground) => {
            const ratio = light([getComputedStyle(e).color]) / light(behind(ground));
            return [Math.max(ratio, 1 / ratio), e.textContent];
        }))
        .sort((a, b) => a[0] - b[0])[0];
}"""


def node(name, gpu_type="A100", gpus=8, **fields):
    return {"name": name, "gpus": [{"gpuType": gpu_type, "gpus": gpus}], "pods": [], **fields}


def job(name, gpus=1, start=0, hours=1, on=(), team="nlp", **fields):
    """It runs `on` these nodes and has a pod on each, or else waits for `start` seconds."""
    times = {"start": NOW + start, "finish": NOW + start + hours * HOUR}
    gpu_type = on[0]["gpus"][0]["gpuType"] if on else "A100"
    for each in on:
        share = {"gpuType": gpu_type, "gpus": gpus // len(on)}
        each["pods"].append({"namespace": team, "name": f"{name}-x", "job": name, **share})
    plan = {
        **times,
        "nodes": [{"name": each["name"], "gpus": gpus // len(on)} for each in on],
        "legs": [{"gpuType": gpu_type, "gpus": gpus, **times}],
    }
    names = {"uid": name, "kind": "Job", "namespace": team, "name": name, "team": team}
    return {**names, "state": "Running" if on else "Waiting", "plan": plan, **fields}


def plan(nodes, jobs, **fields):
    head = {"version": 1, "now": NOW, "planner": "Active", "timeZone": "UTC", "currency": "EUR"}
    prices = {"prices": [[NOW - DAY, 0.3], [NOW + HOUR, 0.1]], "pricesUntil": NOW + 35 * DAY}
    empty = {"teams": [], "reservations": [], "pools": []}
    return {**head, "speedup": 1, **prices, **empty, "nodes": nodes, "jobs": jobs, **fields}


def eks_name(index):
    return f"ip-10-0-{index // 250}-{index % 250}.eu-central-1.compute.internal"


def busy_plan(node_count, job_count):
    """A job runs on each node, in five teams by turns. Those that wait are at risk."""
    rng = random.Random(1)
    nodes = [node(eks_name(index)) for index in range(node_count)]
    jobs = []
    for index in range(job_count):
        name, team, hours = f"job-{index}", f"team-{index % 5}", rng.randint(1, 4)
        if index < node_count:
            jobs.append(job(name, 8, -HOUR // 2, hours, [nodes[index]], team))
        else:
            start = index // node_count * 4 * HOUR
            jobs.append(job(name, 4, start, hours, (), team, atRisk=True, deadline=NOW + start))
    return plan(nodes, jobs)


def mixed_plan():
    nodes = [node(eks_name(index)) for index in range(6)]
    nodes[5]["pods"] += [
        {"namespace": "x", "name": "guest", "gpuType": "A100", "gpus": 2, "otherScheduler": True},
        {"namespace": "x", "name": "slug", "gpuType": "A100", "gpus": 1, "terminatingUntil": NOW},
    ]
    jobs = [
        job("gang", 32, -HOUR, 4, nodes[:4], kind="PyTorchJob", deadline=NOW + HOUR, atRisk=True),
        job("week", 8, -HOUR, 7 * 24, nodes[4:5], "vision"),
        job("far", 8, 10 * DAY, 48, message=LONG_MESSAGE),
        *(job(f"short-{i}", 2, i * HOUR, team=f"team-{i % 7}") for i in range(20)),
    ]
    return plan(nodes, jobs)


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/plan.json":
            super().do_GET()
            return
        status, body = self.server.answer
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class PlanViewTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        handler = partial(Handler, directory=ROOT / "src/ui/plan")
        cls.server = cls.enterClassContext(ThreadingHTTPServer((HOST, 0), handler))
        threading.Thread(target=cls.server.serve_forever, daemon=True).start()
        cls.addClassCleanup(cls.server.shutdown)
        cls.browser = cls.enterClassContext(Browser())

    def setUp(self):
        self.browser.errors.clear()
        self.browser.resize(1280, 900)

    def tearDown(self):
        self.assertEqual(self.browser.errors, [])

    def serve(self, body, status=200):
        self.server.answer = status, json.dumps(body).encode()

    def open(self, fragment="", status="Live"):
        self.browser.open(f"http://{HOST}:{self.server.server_port}/{fragment}")
        self.see("#status", status)

    def show(self, body, fragment=""):
        self.serve(body)
        self.open(fragment)

    def see(self, selector, text):
        wait_until(lambda: self.assertIn(text, self.browser.text(selector)) or True, text)

    def click(self, key):
        self.browser.click(f'[data-key="{key}"]')

    def focus(self):
        return self.browser.run("() => document.activeElement.dataset.key")

    def names(self):
        return self.browser.texts("#tables .name")

    def bar(self, name):
        return self.browser.boxes(f'#capacity .bar[href$="/{name}"]')

    def test_it_tries_again_after_any_failure(self):
        self.serve({}, 503)
        self.open("#q=gang", "No data")
        self.see("#warnings", "andreas is starting")
        self.serve(mixed_plan())
        self.see("#status", "Live")
        self.server.answer = 200, b"<html>Sign in"
        self.see("#status", "Stale as of Mon 1 Mar 12:00:00 UTC")
        self.see("#warnings", "not a plan")
        self.assertEqual(self.names(), ["gang"])

    def test_every_job_can_be_found_filtered_and_opened(self):
        self.show(busy_plan(100, 300))
        seen = self.names()
        for _ in range(5):
            self.click("page Next")
            seen += self.names()
        self.assertCountEqual(seen, [f"job-{index}" for index in range(300)])
        self.click("total risk")
        self.assertIn("1 to 50 of 200", self.browser.text(".pager"))
        self.click("Teams")
        self.click("team team-3")
        self.assertEqual(len(self.names()), 40)
        self.click("job team-3/job/job-298")
        details = self.browser.text("#details")
        self.assertIn("4 x A100", details)

        self.open(self.browser.run("() => location.hash"))
        self.assertEqual((len(self.names()), self.browser.text("#details")), (40, details))
        self.open("#tab=teams")
        row = [text.strip() for text in self.browser.texts("#teams tbody tr:first-child > *")]
        expected = ["team-0", "20%", "160 x A100", "none", "20 jobs", "40 jobs, for 160 GPUs"]
        self.assertEqual(row[:6], expected)

    def test_sizes_are_true_and_nothing_is_missing_at_some_zoom(self):
        self.show(mixed_plan())
        heights = [sum(box["height"] for box in self.bar(name)) for name in ("gang", "week")]
        self.assertAlmostEqual(heights[0] / heights[1], 4, delta=0.05)
        (short,) = self.bar("short-1")
        self.assertGreater(short["width"], 25)
        self.assertIn("1 job will start after the time shown", self.browser.text(".beyond"))

        self.click("beyond")
        self.assertEqual(len(self.bar("far")), 1)
        self.assertRegex(self.browser.text("#capacity .axis"), r"\w{3} 1\d Mar")
        before = self.bar("far")[0]["width"]
        self.browser.click('#capacity .bar[href$="/far"]', drag_pixels=40)
        self.assertGreater(self.bar("far")[0]["width"], 5 * before)
        self.assertEqual(self.browser.text("#details"), "")

    def test_gpus_that_no_plan_holds_are_drawn(self):
        self.show(mixed_plan(), "#tab=nodes&q=guest")
        self.assertEqual(self.names(), [eks_name(5)])
        self.assertIn("x/guest (2, another scheduler's)", self.browser.text(".holders"))
        self.assertIn("x/slug (1, terminating)", self.browser.text(".holders"))
        (other,), (ending,) = (self.browser.boxes(f"#nodes .{k}") for k in ("other", "terminating"))
        self.assertEqual(other["height"], 2 * ending["height"])
        self.assertIn("43 of 48", self.browser.text(".tiles"))

    def test_pods_that_name_no_job_are_counted_once(self):
        nodes = [node("a"), node("b")]
        jobs = [job("adopted", 16, on=nodes, kind="JobSet")]
        del nodes[0]["pods"][0]["job"]
        self.show(plan(nodes, jobs))
        self.assertIn("16 planned at most", self.browser.text("#capacity"))
        self.assertEqual(self.browser.texts("#capacity .bar"), ["adopted"])

    def test_closed_nodes_are_not_counted_and_plans_that_need_them_are_marked(self):
        nodes = [node("open"), node("shut", closed="Cordoned")]
        self.show(plan(nodes, [job("stays", 8, on=nodes[1:]), job("a", 8), job("b", 8, HOUR)]))
        self.assertIn("0 of 8 GPUs in use", self.browser.text("#capacity .open"))
        self.assertIn("8 planned at most", self.browser.text("#capacity .open"))
        self.assertEqual(self.browser.texts("#capacity .closed .bar"), ["stays"])
        self.assertIn("0 of 8\nGPUs in use, and 8 of 8 on closed", self.browser.text(".tiles"))
        self.show(plan(nodes, [job("a", 8), job("b", 8)]))
        self.assertIn("16 planned at most, of 8", self.browser.text("#capacity .open .bad"))

    def test_it_is_readable_on_a_phone(self):
        self.browser.resize(390, 800)
        self.serve(mixed_plan())
        for view in ("", "#tab=nodes", "#tab=teams", "#job=nlp/pytorchjob/gang"):
            with self.subTest(view):
                self.open(view)
                sizes = self.browser.each("#page *", "(e) => getComputedStyle(e).fontSize")
                self.assertGreaterEqual(min(float(size[:-2]) for size in sizes), 12)
                boxes = self.browser.boxes("#page :not(.track *)")
                self.assertLessEqual(max(box["right"] for box in boxes), 390)
                cut = self.browser.each(".name", "(e) => e.scrollWidth > e.clientWidth + 1")
                self.assertNotIn(True, cut)

    def test_all_text_has_contrast_in_either_scheme(self):
        self.serve(mixed_plan() | {"planner": "Absent"})
        for dark in (False, True):
            self.browser.resize(1280, 900, dark)
            for view in ("#job=nlp/pytorchjob/gang", "#tab=nodes&q=10-0"):
                self.open(view, "Not planning")
                self.assertTrue(self.browser.boxes(".bar > .late + span"))
                ratio, text = self.browser.run(LEAST_CONTRAST)
                self.assertGreaterEqual(ratio, 4.5, (text, dark))

    def test_a_long_tooltip_is_whole(self):
        self.show(mixed_plan(), "#span=all")
        for width in (1280, 390):
            self.browser.resize(width, 600)
            self.browser.hover('#capacity .bar[href$="/far"]')
            self.assertIn(LONG_MESSAGE, self.browser.text("#tip"))
            (box,) = self.browser.boxes("#tip")
            self.assertTrue(0 <= box["left"] < box["right"] <= width, box)
            self.assertTrue(0 <= box["top"] < box["bottom"] <= 600, box)

    def test_the_keyboard_alone_does_it_and_keeps_its_place(self):
        body = mixed_plan()
        self.show(body)
        self.browser.press("/", *"wee")
        self.assertEqual(self.names(), ["week"])
        target = "job vision/job/week"
        for _ in range(40):
            if self.focus() != target:
                self.browser.press("Tab")
        self.browser.press("Enter")
        self.assertEqual((self.focus(), self.browser.text("#job-name")), ("details", "week"))
        self.browser.press("Escape")
        self.assertEqual((self.focus(), self.browser.text("#details")), (target, ""))

        body["jobs"].append(job("a-weekend", start=-DAY))
        self.serve(body)
        self.see("#jobs", "a-weekend")
        self.assertEqual((self.names()[0], self.focus()), ("a-weekend", target))
        self.browser.press("+")
        self.assertIn("span=43200", self.browser.run("() => location.hash"))

    def test_names_stay_text(self):
        name = "<img src=x>&amp; \"'#%.a b"
        nodes = [node(name, name, fault=name, rentedFrom=name)]
        jobs = [job(name, on=nodes, team=name, message=name, group=name, hindrance=name)]
        reservation = {"name": name, "from": NOW, "to": NOW + HOUR, "gpus": {name: 1}}
        self.show(plan(nodes, jobs, currency=name, reservations=[reservation]))
        self.browser.click("#jobs .name")
        self.assertEqual(self.browser.text("#job-name"), name)
        for tab in ("Jobs", "Nodes", "Teams"):
            self.click(tab)
            self.assertIn(name, self.browser.text("#tables"))
            self.assertEqual(self.browser.boxes("img"), [])

    def test_times_are_those_of_the_clusters_zone_across_a_change_of_clocks(self):
        jobs = [job("spring", start=27 * DAY - 12 * HOUR, hours=2)]
        self.show(plan([node("gpu")], jobs, timeZone="Europe/Rome"))
        self.assertIn("13:00:00 Europe/Rome", self.browser.text("#status"))
        self.assertEqual(self.browser.text(".times"), "Sun 28 Mar 01:00 to Sun 28 Mar 04:00")

    def test_5000_nodes_and_10000_jobs_make_a_small_page(self):
        self.serve(busy_plan(5000, 10000))
        for view in ("#tab=nodes", "#span=all"):
            self.open(view)
            self.assertLess(self.browser.run("() => document.querySelectorAll('*').length"), 5000)
        self.assertIn("40,000 of 40,000", self.browser.text(".tiles"))
        self.browser.press("/", *"9999")
        self.assertEqual(self.names(), ["job-9999"])
        self.assertLess(self.browser.boxes("#tables .name")[0]["bottom"], 400)
