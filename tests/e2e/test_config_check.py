"""`andreas config check` agrees with `andreas serve`."""

import re
import tempfile
import textwrap
import unittest
from pathlib import Path

from deploy.sandbox.process import ROOT
from harness import run

PRICES = "time,EUR/kWh\n2031-03-01T00:00:00Z,0.1\n2031-03-01T01:00:00Z,0.2\n"
POOL = "scalingPools: [{name: burst, gpuType: A100, gpusPerNode: 8, maxNodes: 1}]"
CASES = {
    "": None,
    "energy: {tariff: {file: prices.csv}}": None,
    POOL: None,
    "energy: {tariff: {file: absent.csv}}": "absent.csv: No such file",
    "jobs:\n  lateCost: 2": "config.yaml:2: jobs.lateCost",
    "teams: [{name: a, parent: b}]": "teams[0].parent",
    "energy: [": "config.yaml:",
}


class ConfigCheckTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "config.yaml"
        (self.folder / "prices.csv").write_text(PRICES)

    def check(self, text):
        self.file.write_text(text)
        return run(["andreas", "config", "check", self.file], check=False)

    def test_it_accepts_what_serve_accepts_and_refuses_in_the_same_words(self):
        absent = self.folder / "no-kubeconfig"  # which serve comes to after its configuration
        for text, problem in CASES.items():
            with self.subTest(text):
                checked = self.check(text)
                flags = [f"--config={self.file}", f"--kubeconfig={absent}"]
                served = run(["andreas", "serve", *flags], check=False).stderr
                self.assertEqual(checked.returncode, 1 if problem else 0, checked.stderr)
                self.assertIn(problem or absent.name, served)
                if problem:
                    self.assertEqual(checked.stderr.replace("config check", "serve"), served)

    def test_the_manuals_values_are_valid(self):
        manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
        examples = re.findall(r"(?s)```yaml\n *config:\n(.*?) *```", manual)
        self.assertGreater(len(examples), 5)
        teams = "teams: [{name: nlp}]\n"  # which a reservation may name
        for example in map(textwrap.dedent, examples):
            checked = self.check(example if re.search("(?m)^teams:", example) else teams + example)
            self.assertEqual(checked.returncode, 0, example + checked.stderr)

    def test_it_passes_on_serves_warnings(self):
        self.assertIn("has no pricePerHour", self.check(POOL).stderr)

    def test_the_charts_values_are_told_apart(self):
        self.assertIn("under `config`", self.check("config: {energy: {pue: 1.2}}").stderr)

    def test_misuse_is_not_taken_for_a_verdict(self):
        for args in ([], ["check"], ["show", "x"], ["check", "a", "b"]):
            self.assertEqual(run(["andreas", "config", *args], check=False).returncode, 2)
