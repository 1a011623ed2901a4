"""The metrics, alerts and dashboard, against promtool and a real Prometheus."""

import json
import re
import tempfile
import unittest
from pathlib import Path
from urllib.parse import urlencode

from deploy.sandbox.api import http_request
from deploy.sandbox.cluster import CHART
from deploy.sandbox.process import HOST, Ports, Process
from harness import MEASURING_SPEEDUP, ROOT, V100, ClusterTest, job, node, run

ALERTS = CHART / "files/alerts.yaml"
DASHBOARD = CHART / "files/dashboard.json"
METRIC = r"\b(?:andreas|process)_\w+"
KIT = "--set=serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true"


def render(*args, check=True):
    command = ["helm", "template", "andreas", CHART, "-n", "gpu", "--kube-version=1.34.0", *args]
    return run(command, check=check)


def objects(*args):
    """The monitoring objects and the Service, by kind."""
    text = render("-s", "templates/monitoring.yaml", "-s", "templates/service.yaml", *args).stdout
    command = ["kubectl", "annotate", "--local", "-f-", "read=yes", '-ojsonpath={@}{"\\n"}']
    return {o["kind"]: o for o in map(json.loads, run(command, stdin=text).stdout.splitlines())}


def alert_names():
    return re.findall(r"- alert: (\w+)", ALERTS.read_text())


class KitTest(unittest.TestCase):
    def test_each_alert_has_a_passing_case_and_a_runbook_entry(self):
        cases = ROOT / "tests/alerts/cases.yaml"
        run(["promtool", "test", "rules", cases])
        self.assertEqual(re.findall(r"- alertname: (\w+)", cases.read_text()), alert_names())
        runbook = (ROOT / "docs/sre.md").read_text()
        self.assertEqual(re.findall(r"(?m)^### (Andreas\w+)$", runbook), alert_names())

    def test_the_chart_adds_the_kit_only_when_asked(self):
        self.assertNotRegex(render().stdout, "monitoring.coreos.com|grafana")
        found = objects(
            KIT,
            "--set=serviceMonitor.namespace=monitoring,serviceMonitor.labels.release=stack",
            "--set=prometheusRule.disabled={AndreasDown},prometheusRule.alertLabels.team=ml",
            "--set=prometheusRule.runbookUrl=https://wiki.example/sre",
        )
        monitor, service = found["ServiceMonitor"], found["Service"]
        self.assertEqual(monitor["metadata"]["labels"]["release"], "stack")
        self.assertEqual(monitor["spec"]["namespaceSelector"], {"matchNames": ["gpu"]})
        selected = monitor["spec"]["selector"]["matchLabels"].items()
        self.assertLessEqual(selected, service["metadata"]["labels"].items())
        ports = [port["name"] for port in service["spec"]["ports"]]
        self.assertIn(monitor["spec"]["endpoints"][0]["port"], ports)
        self.assertEqual(found["ConfigMap"]["data"]["andreas.json"], DASHBOARD.read_text())

        spec = found["PrometheusRule"]["spec"]
        rules = spec["groups"][0]["rules"]
        self.assertEqual([rule["alert"] for rule in rules], alert_names()[1:])
        self.assertEqual(rules[0]["labels"], {"severity": "critical", "team": "ml"})
        self.assertTrue(rules[0]["annotations"]["runbook_url"].endswith("/sre#andreasnoleader"))
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(spec, file)
            file.flush()
            run(["promtool", "check", "rules", file.name])
        typo = render(KIT, "--set=prometheusRule.disabled={AndreasDwon}", check=False)
        self.assertIn("no alert named AndreasDwon", typo.stderr)


class ServiceTest(ClusterTest):
    def start_prometheus(self, port):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        targets = [f"{HOST}:{replica.pod.port('metrics')}" for replica in self.replicas]
        config = {
            "global": {"scrape_interval": "250ms", "evaluation_interval": "500ms"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "andreas", "static_configs": [{"targets": targets}]}],
        }
        (folder / "config.yml").write_text(json.dumps(config))
        flags = [f"--config.file={folder}/config.yml", f"--storage.tsdb.path={folder}/data"]
        flags.append(f"--web.listen-address={HOST}:{port}")
        prometheus = Process(["prometheus", *flags], folder / "log")
        self.addCleanup(prometheus.kill)
        prometheus.start()

    def test_the_dashboard_and_the_alerts_read_what_is_exported(self):
        ports = Ports()
        self.addCleanup(ports.release)
        port = ports.take()

        def ask(route, **query):
            status, text = http_request(port, f"/api/v1/{route}?{urlencode(query)}", None, None, 9)
            assert status == 200, f"{query}: {text}"
            return json.loads(text)["data"]

        def values(expression):
            for name, text in {
                "$job": "andreas",
                "$__rate_interval": "1m",
                "$__range": "1h",
            }.items():
                expression = expression.replace(name, text)
            found = ask("query", query=expression)["result"]
            return [float(each["value"][1]) for each in found if each["value"][1] != "NaN"]

        self.start_prometheus(port)
        health = {"health": {"prometheus": {"url": f"http://{HOST}:{port}"}}}
        team = {"name": "research", "namespaces": [self.namespace], "guaranteed": {"V100": 2}}
        self.start([node("fast", V100, 2)], health | {"teams": [team]}, speedup=MEASURING_SPEEDUP)
        self.wait(lambda: values("andreas_build_info"), "a scrape")
        self.create(
            job("kept", runtime="1h", deadline="2d"), job("late", runtime="1h", deadline="1m")
        )
        self.create(job("unfit", 4, deadline="1h"))
        self.wait_equal(lambda: values("sum(andreas_jobs_finished_total)"), [2])

        panels = [each for each in json.loads(DASHBOARD.read_text())["panels"] if "targets" in each]
        shown = {}
        for panel in panels:
            for target in panel["targets"]:
                found = self.wait(lambda t=target: values(t["expr"]), f"data from {target['expr']}")
                shown.setdefault(panel["title"], found)
        self.assertEqual((shown["Leaders"], shown["Deadlines at risk"]), ([1], [1]))
        kwh = sum(self.status(name)["accounts"]["kWh"] for name in ("kept", "late"))
        self.assertAlmostEqual(shown["Energy"][0], kwh, delta=kwh / 3)  # increase() extrapolates
        self.assertEqual(ask("label/job/values", **{"match[]": "andreas_build_info"}), ["andreas"])

        def troubles():
            (group,) = ask("rules")["groups"]
            self.assertEqual({rule["health"] for rule in group["rules"]}, {"ok"})
            return [rule["name"] for rule in group["rules"] if rule["state"] != "inactive"]

        self.wait_equal(
            lambda: set(troubles()) - {"AndreasTelemetryDown"}, {"AndreasDeadlinesAtRisk"}
        )

        text = self.replica.metrics().text
        run(["promtool", "check", "metrics"], stdin=text)
        self.assertNotRegex(text, '"(kept|late|unfit)"')
        exported = set(re.findall(r"(?m)^# TYPE (\w+)", text))
        self.assertLessEqual(set(re.findall(METRIC, ALERTS.read_text())), exported)
        self.assertEqual(set(re.findall(METRIC, (ROOT / "docs/metrics.md").read_text())), exported)

    def test_the_plan_address_is_checked_and_can_be_off(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        serve = ["andreas", "serve", f"--kubeconfig={self.sandbox.plane.kubeconfig('admin')}"]
        serve += ["--dry-run", f"--extender-address={HOST}:0", f"--metrics-address={HOST}:0"]
        self.assertIn("--plan-address", run([*serve, "--plan-address=8889x"], check=False).stderr)
        process = Process([*serve, "--plan-address=off"], folder / "log")
        self.addCleanup(process.kill)
        process.start()
        self.wait(lambda: '"started"' in process.log.read_text(), "andreas to start")
