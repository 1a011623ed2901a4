"""A simulated DRA driver, which publishes what NVIDIA's does. kube-scheduler does the allocating.

The annotation sandbox.andreas.io/driver: dead on a node makes it prepare no claim.
"""

from .api import Api, Json, path
from .nodes import GPU, PREFIX, GpuType, node

API_VERSION = "resource.k8s.io/v1"
DRIVER = "gpu.nvidia.com"


def is_served(api: Api) -> bool:
    return api.find(f"/apis/{API_VERSION}") is not None


def device_class() -> Json:
    selector = f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == 'gpu'"
    return {
        "apiVersion": API_VERSION,
        "kind": "DeviceClass",
        "metadata": {"name": DRIVER},
        "spec": {"selectors": [{"cel": {"expression": selector}}]},
    }


def resource_slice(name: str, gpu_type: GpuType, gpus: int) -> Json:
    """Of the node of this name."""
    device = {
        "attributes": {
            "type": {"string": "gpu"},
            "productName": {"string": gpu_type.product.replace("-", " ", 1)},
        },
        "capacity": {"memory": {"value": f"{gpu_type.memory_mib}Mi"}},
    }
    return {
        "apiVersion": API_VERSION,
        "kind": "ResourceSlice",
        "metadata": {"name": f"{name}-gpus"},
        "spec": {
            "driver": DRIVER,
            "nodeName": name,
            "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": f"gpu-{index}", **device} for index in range(gpus)],
        },
    }


def dra_node(name: str, gpu_type: GpuType, gpus: int) -> list[Json]:
    """A Node with no GPU labels and nothing allocatable, and its slice."""
    bare = node(name, gpu_type)
    labels = bare["metadata"]["labels"]
    bare["metadata"]["labels"] = {k: v for k, v in labels.items() if not k.startswith(GPU)}
    bare["metadata"]["annotations"][f"{PREFIX}gpus"] = str(gpus)
    return [bare, resource_slice(name, gpu_type, gpus)]


def claimed_gpus(api: Api, pod: Json) -> frozenset[str]:
    """The names of the devices that a bound pod's claims have been given."""
    entries = pod["spec"].get("resourceClaims", []) + pod["status"].get("resourceClaimStatuses", [])
    devices: set[str] = set()
    for name in filter(None, (entry.get("resourceClaimName") for entry in entries)):
        claim = api.find(path("resourceclaims", pod["metadata"]["namespace"], name)) or {}
        allocation = claim.get("status", {}).get("allocation", {})
        results = allocation.get("devices", {}).get("results", [])
        devices |= {each["device"] for each in results if each["driver"] == DRIVER}
    return frozenset(devices)
