"""Manifests. A spare keyword is an annotation: late_cost=2 is andreas.io/late-cost, and
sim_stop_time="5s" is sandbox.andreas.io/stop-time."""

from deploy.sandbox.cluster import merge
from deploy.sandbox.nodes import GPU, PREFIX


def annotations(**terms):
    def key(word):
        prefix = PREFIX if word.startswith("sim_") else "andreas.io/"
        return prefix + word.removeprefix("sim_").replace("_", "-")

    def text(value):
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {key(word): None if value is None else text(value) for word, value in terms.items()}


def container(name="main", request=1, cpu=None, memory=None, **fields):
    limits = {GPU: request, "cpu": cpu, "memory": memory}
    limits = {resource: str(amount) for resource, amount in limits.items() if amount}
    return {"name": name, "image": "trainer", "resources": {"limits": limits}, **fields}


def pod(name, request=1, *, cpu=None, memory=None, spec=None, labels=None, **terms):
    """`request` is the GPU count. `spec` is merged into the pod's."""
    defaults = {
        "schedulerName": "andreas",
        "restartPolicy": "Never",
        "containers": [container("main", request, cpu, memory)],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels or {}, "annotations": annotations(**terms)},
        "spec": merge(defaults, spec or {}),
    }


def job(
    name,
    request=1,
    *,
    pods=None,
    cpu=None,
    memory=None,
    spec=None,
    pod_spec=None,
    labels=None,
    **terms,
):
    """`pods` makes it an Indexed gang of that size. `labels` go on the Job and its pods."""
    template = pod(name, request, cpu=cpu, memory=memory, spec=pod_spec)
    defaults = {"template": {"metadata": {"labels": labels or {}}, "spec": template["spec"]}}
    if pods:
        defaults |= {"completionMode": "Indexed", "completions": pods, "parallelism": pods}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels or {}, "annotations": annotations(**terms)},
        "spec": merge(defaults, spec or {}),
    }
