"""What the demo's Jobs would have cost under another policy, from `andreas simulate`."""

import json
from collections.abc import Iterable
from pathlib import Path

from . import showroom
from .api import Json
from .nodes import GPU_TYPES
from .process import run
from .workload import Placement, duration_s, pod_gpus, runtime_s

_NO_DEADLINE_S = 365 * showroom.DAY_S
_MOST_GPUS = max(gpus for _, gpus in showroom.NODES.values())


def _term(job: Json, key: str, default: object = "") -> str:
    return str(job["metadata"]["annotations"].get(f"andreas.io/{key}", default))


def _workload(job: Json) -> Json:
    requested = pod_gpus(job["spec"]["template"]["spec"])
    seconds: dict[str, dict[int, float]] = {}
    for kind in GPU_TYPES:
        for gpus in map(int, _term(job, "gpus", requested).split(",")):
            placement = Placement(kind.name, kind.speed, gpus, 1, requested)
            if run_s := runtime_s(_term(job, "runtime"), placement):
                seconds.setdefault(kind.name, {})[gpus] = run_s
    return {"seconds_per_epoch": seconds}


def _job(job: Json, submit_s: float) -> Json:
    return {
        "name": job["metadata"]["name"],
        "workload": job["metadata"]["name"],
        "epochs": 1,
        "submit_s": submit_s,
        "deadline_s": submit_s + (duration_s(_term(job, "deadline")) or _NO_DEADLINE_S),
        "weight_per_s": float(_term(job, "late-cost", 1)) / showroom.HOUR_S,
        "preemptible": bool(_term(job, "checkpoint-interval")),
    }


def simulate(policy: str, arrivals: Iterable[tuple[Json, float]], folder: Path) -> Json:
    """Each arrival is a Job and the simulated second at which it came."""
    arrivals = list(arrivals)
    instance = {
        "format": "gpu-schedule-instance/1",
        "name": "demo",
        "source": "deploy/examples",
        "tariff": showroom.tariff(days=2),
        "pue": showroom.PUE,
        "restart_s": showroom.RESTART_S,
        "runtime_error": showroom.RUNTIME_ERROR,
        "gpu_types": {
            kind.name: {
                "watts": [
                    0,
                    *(kind.base_watts + kind.gpu_watts * n for n in range(1, _MOST_GPUS + 1)),
                ]
            }
            for kind in GPU_TYPES
        },
        "workloads": {job["metadata"]["name"]: _workload(job) for job, _ in arrivals},
        "nodes": [
            {"name": name, "gpu_type": kind.name, "gpus": gpus}
            for name, (kind, gpus) in showroom.NODES.items()
        ],
        "jobs": [_job(job, submit_s) for job, submit_s in arrivals],
    }
    file = folder / "demo.json"
    file.write_text(json.dumps(instance))
    report: Json = json.loads(
        run(["andreas", "simulate", file, "--policy", policy, "--json"]).stdout
    )
    return report
