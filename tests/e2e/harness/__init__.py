"""What an end-to-end test imports. README.md, one folder up, shows the usage."""

from deploy.sandbox.api import ApiError, path
from deploy.sandbox.control_plane import NAMESPACE
from deploy.sandbox.nodes import A100, GPU, T4, V100, GpuType, node
from deploy.sandbox.process import ROOT, run, tool

from .builders import container, job, pod
from .case import ClusterTest
from .replica import Metrics, Replica
from .stream import JobStream

__all__ = [
    "A100",
    "GPU",
    "NAMESPACE",
    "ROOT",
    "T4",
    "V100",
    "ApiError",
    "ClusterTest",
    "GpuType",
    "JobStream",
    "Metrics",
    "Replica",
    "container",
    "job",
    "node",
    "path",
    "pod",
    "run",
    "tool",
]
