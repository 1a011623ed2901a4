"""One measured number, and the target that it is held to."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    label: str
    value: float
    unit: str = ""
    at_least: float = -math.inf
    at_most: float = math.inf

    @property
    def missed(self):
        return not self.at_least <= self.value <= self.at_most

    def __str__(self):
        whole = isinstance(self.value, int) or abs(self.value) >= 100
        text = f"{self.label:62}{self.value:10,.{0 if whole else 2}f} {self.unit}"
        limits = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{words} {n:g}" for words, n in limits.items() if math.isfinite(n))
        verdict = "MISSED" if self.missed else "met"
        return f"{text:83} {verdict}: {target}" if target else text.rstrip()


def report(figures):
    """Prints each as it comes. Returns what to exit with."""
    missed = 0
    for figure in figures:
        print(f"  {figure}", flush=True)
        missed += figure.missed
    return f"targets missed: {missed}" if missed else 0


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]
