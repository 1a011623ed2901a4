"""Manifests for GPUs that come through DRA."""

from contextlib import suppress

from deploy.sandbox import dra
from deploy.sandbox.api import ApiError, path, path_of

from .builders import container


def devices(count=1, device_class=dra.DRIVER):
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    request = {"name": "gpus", "exactly": {"deviceClassName": device_class, **amount}}
    return {"devices": {"requests": [request]}}


def dra_object(kind, name, spec):
    return {"apiVersion": dra.API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def claim_template(name, count=1, **options):
    return dra_object("ResourceClaimTemplate", name, {"spec": devices(count, **options)})


def citing(name, key="resourceClaimTemplateName", **fields):
    """A pod spec."""
    main = container(request=0, resources={"claims": [{"name": "gpus"}]}, **fields)
    return {"containers": [main], "resourceClaims": [{"name": "gpus", key: name}]}


def clear_devices(api):
    """Claims go with their pods, or else lose their devices here. Stop andreas first."""
    claims = api.items(path("resourceclaims"))
    for namespace in {claim["metadata"]["namespace"] for claim in claims}:
        for resource in ("jobs", "resourceclaimtemplates", "resourceclaims"):
            api.delete(path(resource, namespace))
        api.delete(path("pods", namespace), gracePeriodSeconds=0)
    for claim in api.items(path("resourceclaims")):
        with suppress(ApiError):
            api.patch(path_of("resourceclaims", claim), {"metadata": {"finalizers": None}})
    for resource in ("resourceslices", "deviceclasses"):
        api.delete(path(resource))
