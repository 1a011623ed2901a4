"""The plan page in Chromium, with 5,000 nodes, 5,000 running Jobs and 10,000 waiting ones.

The API server is the stand-in. The browser's times are the CPU time of the page's own thread.
"""

import statistics

import large
import scale
from figure import Figure

from deploy.sandbox.process import HOST, ROOT
from harness import Browser

REFRESHES = 5
ANSWERS = (
    "() => performance.getEntriesByName(new URL('plan.json', location)).map((e) => e.toJSON())"
)
NEXT_FRAME = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def add_arguments(parser):
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--jobs", type=int, default=10000)


def thread_ms(browser):
    browser.run(NEXT_FRAME)
    metrics = browser.call("Performance.getMetrics")["metrics"]
    return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")


def key_ms(browser, keys):
    def one(key):
        began = thread_ms(browser)
        browser.press(key)
        return thread_ms(browser) - began

    return statistics.median(map(one, keys))


def figures(args):
    store = large.populate(args.nodes, with_jobs=True)
    large.enqueue(store, args.jobs)
    with large.serving(store) as service, Browser() as browser:
        scale.wait_recorded(service, store)
        peak_mib = service.memory_mib("VmHWM")
        browser.open(f"http://{HOST}:{service.plan_port}/")
        browser.call("Performance.enable")
        service.wait(lambda: f"{args.jobs:,}\nWaiting" in browser.text(".tiles"), "the page")
        browser.screenshot(ROOT / "build/plan-large.png")
        yield Figure("until it is first drawn", thread_ms(browser), "ms", at_most=3000)

        before, cpu_s = len(browser.run(ANSWERS)), scale.cpu_s(service)
        began_ms = thread_ms(browser)
        service.wait(lambda: len(browser.run(ANSWERS)) >= before + REFRESHES, "refreshes")
        yield Figure("a refresh", (thread_ms(browser) - began_ms) / REFRESHES, "ms", at_most=1000)
        yield Figure(
            "andreas's CPU meanwhile", (scale.cpu_s(service) - cpu_s) / REFRESHES, "s each"
        )
        answer = browser.run(ANSWERS)[-1]
        yield Figure("plan.json", answer["decodedBodySize"] / 1e6, "MB")
        yield Figure("on the wire", answer["encodedBodySize"] / 1e6, "MB")
        yield Figure("added to peak memory", service.memory_mib("VmHWM") - peak_mib, "MiB")

        yield Figure("a zoom, median", key_ms(browser, "+-+-+-+"), "ms", at_most=200)
        browser.press("/")
        yield Figure("a key of a search, median", key_ms(browser, "train-1"), "ms", at_most=200)
        assert browser.texts("#jobs .name"), "the search finds nothing"
        assert not browser.errors, browser.errors
