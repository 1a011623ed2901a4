"""Running the program as a user would, and summing up its errors."""

import csv
import io
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

BINARY = Path(__file__).resolve().parents[3] / os.environ.get("ANDREAS_BINARY", "build/andreas")


@dataclass
class Figure:
    name: str
    share: float
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self):
        return (self.at_most is not None and self.share > self.at_most) or (
            self.at_least is not None and self.share < self.at_least
        )

    def __str__(self):
        text = f"{self.name:<72}{self.share:7.1%}"
        for words, bound in (("at most", self.at_most), ("at least", self.at_least)):
            if bound is not None:
                text += f"  {'MISSED' if self.missed else 'met'}: {words} {bound:.0%}"
        return text


@dataclass
class Outcome:
    measured: float
    predicted: float
    uncertainty: float = 0

    @property
    def error(self):
        return abs(self.predicted / self.measured - 1)


def mean_error(outcomes):
    return statistics.fmean(outcome.error for outcome in outcomes)


def p90_error(outcomes):
    return statistics.quantiles([outcome.error for outcome in outcomes], n=10)[-1]


def coverage(outcomes):
    """The share of measurements that lie within the stated uncertainty."""
    return statistics.fmean(
        max(o.predicted / o.measured, o.measured / o.predicted) <= 1 + o.uncertainty
        for o in outcomes
    )


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def grouped(rows, *columns):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return dict(groups)


def as_csv(rows, without=()):
    text = io.StringIO()
    columns = [column for column in rows[0] if column not in without]
    writer = csv.DictWriter(text, columns, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def profile_command(*args, stdin, file=""):
    """Runs `andreas profile`. The argument FILE stands for a file that holds `file`."""
    with tempfile.NamedTemporaryFile("w") as scratch:
        scratch.write(file)
        scratch.flush()
        command = [BINARY, "profile", *(scratch.name if a == "FILE" else a for a in args)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def fit_and_predict(known, asked, *flags):
    """The answers for `asked`, whose measurements the program never sees."""
    profile = profile_command("fit", "-", *flags, stdin=as_csv(known))
    query = as_csv(asked, without=("step_seconds", "gpu_watts"))
    answers = profile_command("predict", "FILE", "-", stdin=query, file=profile)
    return list(csv.DictReader(io.StringIO(answers)))


def step_outcomes(known, asked, *flags):
    return [
        Outcome(row["step_seconds"], float(answer["step_seconds"]), float(answer["uncertainty"]))
        for row, answer in zip(asked, fit_and_predict(known, asked, *flags), strict=True)
    ]
