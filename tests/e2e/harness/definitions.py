"""Small CRDs of our own, which take any fields, for other projects' kinds."""

from deploy.sandbox.api import path
from deploy.sandbox.wait import wait_until


def define(api, api_version, kind, scope="Namespaced"):
    """Returns once the kind is served. One that is there already is kept."""
    group, version = api_version.split("/")
    plural = kind.lower() + "s"
    name = f"{plural}.{group}"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}},
    }
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}}
    if not api.find(path("customresourcedefinitions", "", name)):
        metadata = {"name": name}
        manifest = {"kind": "CustomResourceDefinition", "metadata": metadata}
        api.create(manifest | {"spec": spec | {"versions": [served]}})
    wait_until(lambda: api.get(f"/apis/{api_version}/{plural}"), name)
