"""Nodes, pods and Jobs as large as an API server returns them, managed fields included."""

import functools
import time
import uuid

from deploy.sandbox.cluster import merge
from deploy.sandbox.nodes import GPU_TYPES
from harness import container, job, node, pod, timestamp

CREATED = timestamp(time.time())
NAMESPACES = 50
NODE_GPUS = 8
IMAGE = "registry.example.com/research/trainer@sha256:" + "0123456789abcdef" * 4


def node_name(index):
    return f"gke-training-gpu-pool-{index:05}"


def conditions(*kinds):
    stamps = {"lastProbeTime": None, "lastTransitionTime": CREATED}
    return [{"type": kind, "status": "True", **stamps} for kind in kinds]


def fields_of(value):
    if isinstance(value, dict):
        return {f"f:{key}": fields_of(each) for key, each in value.items()}
    if isinstance(value, list):
        keyed = [(n, each) for n, each in enumerate(value) if isinstance(each, dict)]
        return {f'k:{{"name":"item-{n}"}}': {".": {}, **fields_of(each)} for n, each in keyed}
    return {}


def stored(manifest):
    managers = [
        {
            "manager": manager,
            "operation": "Update",
            "time": CREATED,
            "fieldsType": "FieldsV1",
            "fieldsV1": fields_of({part: manifest.get(part) for part in parts}),
        }
        for manager, parts in (("client", ("metadata", "spec")), ("controller", ("status",)))
    ]
    return merge(manifest, {"metadata": {"creationTimestamp": CREATED, "managedFields": managers}})


def named(template, name, **metadata):
    """A copy that shares all else with the template."""
    return merge(template, {"metadata": {"name": name, "uid": str(uuid.uuid4()), **metadata}})


def pod_spec(gpus):
    token = {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    main = container(
        request=gpus,
        cpu=gpus * 2 or "100m",
        memory=f"{gpus * 16 or 1}Gi",
        image=IMAGE,
        command=["python", "train.py", "--config", "/data/config.yaml"],
        env=[{"name": f"SETTING_{n}", "value": f"/data/experiments/value-{n}"} for n in range(12)],
        volumeMounts=[{"name": "data", "mountPath": "/data"}, token],
        imagePullPolicy="IfNotPresent",
        terminationMessagePath="/dev/termination-log",
    )
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]
    return {
        "containers": [main],
        "volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "token", "projected": {"sources": sources, "defaultMode": 420}},
        ],
        "tolerations": [
            {"key": f"node.kubernetes.io/{why}", "operator": "Exists", "effect": "NoExecute"}
            for why in ("not-ready", "unreachable")
        ],
        "dnsPolicy": "ClusterFirst",
        "serviceAccountName": "default",
        "terminationGracePeriodSeconds": 30,
    }


@functools.cache
def node_template(gpu_type):
    labels = {f"feature.node.kubernetes.io/cpu-cpuid.FEATURE{n}": "true" for n in range(50)}
    images = [{"names": [f"{IMAGE[:-2]}{n:02}"], "sizeBytes": 10**9 + n} for n in range(30)]
    manifest = node("", gpu_type, NODE_GPUS, labels=labels)
    return merge(stored(manifest), {"status": {"images": images}})


def gpu_node(index):
    name = node_name(index)
    labels = {"kubernetes.io/hostname": name, "fabric.topograph.run/tier-0": f"s{index // 32}"}
    return named(node_template(GPU_TYPES[index % len(GPU_TYPES)]), name, labels=labels)


@functools.cache
def pod_template(gpus, running):
    spec = pod_spec(gpus) | {"schedulerName": "andreas" if gpus else "default-scheduler"}
    state = {"name": "main", "image": IMAGE, "imageID": IMAGE, "restartCount": 0, "ready": True}
    status = {
        "phase": "Running",
        "conditions": conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
        "containerStatuses": [state | {"state": {"running": {"startedAt": CREATED}}}],
        "startTime": CREATED,
    }
    return stored(pod("", spec=spec) | {"status": status if running else {"phase": "Pending"}})


def namespace(index, namespaces=NAMESPACES):
    return f"team-{index % namespaces}"


def service_pod(index, on, namespaces=NAMESPACES):
    made = named(pod_template(0, True), f"service-{index}", namespace=namespace(index, namespaces))
    return merge(made, {"spec": {"nodeName": on}})


def pending_pod(name):
    terms = pod("", runtime="6h", deadline="8h")["metadata"]["annotations"]
    return named(pod_template(1, False), name, namespace=namespace(0), annotations=terms)


@functools.cache
def job_template(gpus):
    spec = {"parallelism": 1, "completions": 1, "backoffLimit": 6, "completionMode": "NonIndexed"}
    return stored(job("", pod_spec=pod_spec(gpus), spec=spec) | {"status": {}})


def training_job(index, gpus, queued, namespaces=NAMESPACES, /, **terms):
    """A queued one is as the webhook leaves it."""
    annotations = job("", **terms)["metadata"]["annotations"]
    if queued:
        annotations["andreas.io/queued"] = "true"
    name = f"train-{index}"
    made = named(
        job_template(gpus), name, namespace=namespace(index, namespaces), annotations=annotations
    )
    return merge(made, {"spec": {"suspend": queued}})


def pod_of(owner, gpus, on):
    """The running pod of a Job."""
    metadata, template = owner["metadata"], owner["spec"]["template"]["metadata"]
    reference = {key: metadata[key] for key in ("name", "uid")}
    made = named(
        pod_template(gpus, True),
        f"{metadata['name']}-pod",
        namespace=metadata["namespace"],
        annotations=template.get("annotations", {}),
        ownerReferences=[{"apiVersion": "batch/v1", "kind": "Job", "controller": True} | reference],
    )
    return merge(made, {"spec": {"nodeName": on}})
