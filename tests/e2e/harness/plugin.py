"""Runs kubectl andreas through kubectl, as a user who has just `edit` in one namespace."""

import json
import os
import re
import shlex
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from deploy.sandbox.process import run, tool

from .case import ClusterTest


def table(text):
    """The rows of the first table in `text`, cut where its titles start."""
    lines = text.splitlines()
    first = next(i for i, line in enumerate(lines) if re.fullmatch(r" *[A-Z]+   [A-Z -]+", line))
    titles = list(re.finditer(r"\S+", lines[first]))
    ends = [title.start() for title in titles[1:]] + [None]
    rows = []
    for line in lines[first + 1 :]:
        if not line:
            break
        rows.append(
            {t[0]: line[t.start() : end].strip() for t, end in zip(titles, ends, strict=True)}
        )
    return rows


def cheap_after(hours):
    """Configuration and files for a price that falls from 1 to 0.1."""
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    rows = [
        f"{now + timedelta(hours=hour):%FT%TZ},{1 if hour < hours else 0.1}" for hour in range(72)
    ]
    config = {"energy": {"tariff": {"file": "prices.csv", "unit": "kWh"}}}
    return {"config": config, "files": {"prices.csv": "\n".join(["time,price", *rows])}}


class PluginCase(ClusterTest):
    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("andreas", "kubectl-andreas", "kubectl_complete-andreas"):
            (self.folder / name).symlink_to(tool("andreas"))

    def env(self, user="tenant"):
        return {
            "KUBECONFIG": str(self.sandbox.plane.kubeconfig(user)),
            "KUBECACHEDIR": str(self.folder / "cache"),
            "PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}",
            "TZ": "UTC",
        }

    def plugin(self, *args, user="tenant", stdin="", status=0):
        command = ["kubectl", "andreas", "-n", self.namespace, *args]
        result = run(command, self.env(user), stdin, check=False)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def json(self, *args, **options):
        return json.loads(self.plugin(*args, "-o", "json", **options).stdout)

    def refused(self, *args, status=1, **options):
        result = self.plugin(*args, status=status, **options)
        self.assertEqual(result.stdout, "")
        return result.stderr

    def follow_advice(self, name):
        (advice,) = self.json("explain", name)["toStartSooner"]
        run(shlex.split(advice[advice.index("kubectl") :]), self.env())
