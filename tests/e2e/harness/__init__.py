"""What an end-to-end test imports. README.md, one folder up, shows the usage."""

from deploy.sandbox.api import ApiError, path
from deploy.sandbox.control_plane import NAMESPACE
from deploy.sandbox.nodes import A100, GPU, T4, V100, GpuType, node
from deploy.sandbox.process import ROOT, run, tool

from .browser import Browser
from .builders import container, job, pod
from .case import ClusterTest
from .replica import Metrics, Replica
from .scenes import (
    KUEUE,
    MEASURING_SPEEDUP,
    UNPLANNED,
    cheap_from,
    end_acceptance_run,
    foreign,
    timestamp,
    unix_s,
    unscheduled,
)
from .stream import JobStream

__all__ = [
    "A100",
    "GPU",
    "KUEUE",
    "MEASURING_SPEEDUP",
    "NAMESPACE",
    "ROOT",
    "T4",
    "UNPLANNED",
    "V100",
    "ApiError",
    "Browser",
    "ClusterTest",
    "GpuType",
    "JobStream",
    "Metrics",
    "Replica",
    "cheap_from",
    "container",
    "end_acceptance_run",
    "foreign",
    "job",
    "node",
    "path",
    "pod",
    "run",
    "timestamp",
    "tool",
    "unix_s",
    "unscheduled",
]
