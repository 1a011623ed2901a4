"""Simulated nodes, labelled as NVIDIA's feature discovery labels real ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .api import Json

GPU = "nvidia.com/gpu"
PREFIX = "sandbox.andreas.io/"
SYSTEM_NODE = "system"
SYSTEM_TAINT = {"key": f"{PREFIX}system", "effect": "NoSchedule"}


@dataclass(frozen=True)
class GpuType:
    name: str
    product: str
    base_watts: float
    gpu_watts: float
    speed: float
    memory_mib: int = 16384
    family: str = "undefined"

    def config(self) -> Json:
        """The entry of `gpuTypes` in andreas's configuration."""
        return {
            "name": self.name,
            "products": [self.product],
            "baseWatts": self.base_watts,
            "gpuWatts": self.gpu_watts,
            "speed": self.speed,
        }


# Illustrative figures: T4 does the most work for a joule, and A100 the most in an hour.
T4 = GpuType("T4", "Tesla-T4", 60, 70, 0.45, 15360, "turing")
V100 = GpuType("V100", "Tesla-V100-SXM2-16GB", 360, 170, 1.0, 16384, "volta")
A100 = GpuType("A100", "NVIDIA-A100-SXM4-40GB", 500, 350, 2.0, 40960, "ampere")
GPU_TYPES = (T4, V100, A100)


def node(
    name: str,
    gpu_type: GpuType | None,
    gpus: int = 0,
    *,
    cpu: str = "64",
    memory: str = "512Gi",
    labels: Mapping[str, str] | None = None,
    taints: Sequence[Json] = (),
) -> Json:
    resources = {"cpu": cpu, "memory": memory, "pods": "110", "ephemeral-storage": "1Ti"}
    known = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    annotations = {}
    if gpus:
        resources[GPU] = str(gpus)
    if gpu_type:
        known |= {
            f"{GPU}.present": "true",
            f"{GPU}.product": gpu_type.product,
            f"{GPU}.count": str(gpus),
            f"{GPU}.memory": str(gpu_type.memory_mib),
            f"{GPU}.family": gpu_type.family,
            f"{GPU}.replicas": "1",
            f"{GPU}.sharing-strategy": "none",
        }
        annotations = {f"{PREFIX}gpu-type": gpu_type.name, f"{PREFIX}speed": str(gpu_type.speed)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {**known, **(labels or {})},
            "annotations": annotations,
        },
        "spec": {"taints": list(taints)},
        "status": {
            "capacity": resources,
            "allocatable": dict(resources),
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }
