"""200 teams, each with a namespace, a guarantee and the ledger of a quarter's work."""

import base64
import hmac
import random
import time
import uuid

import objects
import standin

from deploy.sandbox.nodes import GPU_TYPES
from harness import timestamp

TEAMS = 200
DAYS = 90
# The most that a ledger keeps of each.
NAMED_JOBS, RUNS, HISTORIES = 500, 256, 64
KINDS = 8
DAY_S = 86400
KEY = bytes(range(32))


def names():
    return [objects.namespace(index, TEAMS) for index in range(TEAMS)]


def config(nodes):
    """Guarantees half of each type's GPUs."""
    each = nodes // len(GPU_TYPES) * objects.NODE_GPUS // 2 // TEAMS
    guaranteed = {gpu_type.name: each for gpu_type in GPU_TYPES}
    return {"teams": [{"name": name, "guaranteed": guaranteed} for name in names()]}


def amount(rng, most):
    return float(f"{rng.uniform(most / 10, most):.14g}")


def day(rng, at_s):
    counts = {"jobs": 6, "succeeded": 5, "deadlines": 5, "deadlinesMet": 5}
    sums = ("kWh", "energyCost", "gpuSeconds", "baselineCost", "baselineBill", "saving")
    return {"day": timestamp(at_s), **counts, **{key: amount(rng, 100) for key in sums}}


def run(rng, kind, at_s):
    """No two have the same arguments."""
    declared_s = 60 * rng.randint(30, 720)
    return {
        "kind": kind,
        "variant": rng.randbytes(8).hex(),
        "gpus": rng.randint(4, 8),
        "declared": declared_s,
        "ran": round(declared_s * rng.lognormvariate(0, 0.2), 3),
        "bound": round(declared_s * 1.3, 3),
        "ended": True,
        "at": at_s,
    }


def history(rng):
    shape = {"nodes": 1, "gpus": 4, "crossesSwitches": False, "spread": 0.0, "weight": 1.0}
    runs = [
        {"gpu": each.name, **shape, "seconds": amount(rng, 40000)}
        for each in rng.sample(GPU_TYPES, rng.randint(1, len(GPU_TYPES)))
    ]
    return {"version": 1, "observations": len(runs), "runs": runs, "recentJobs": []}


def charge(rng, team, index, at_s):
    labels = [f"finished-{index}", team, f"user-{index % 5}", rng.choice(GPU_TYPES).name, "EUR"]
    gpu_s, kwh, cost = (round(amount(rng, most), 6) for most in (200_000, 20, 5))
    return [at_s // DAY_S, *labels, gpu_s, kwh, 0, cost, 0, 0]


def ledger(rng, team):
    today_s = int(time.time()) // DAY_S * DAY_S
    first_s = today_s - DAYS * DAY_S
    ends = sorted(rng.randrange(first_s, today_s) for _ in range(NAMED_JOBS))
    kinds = [rng.randbytes(8).hex() for _ in range(KINDS)]
    runs = [run(rng, rng.choice(kinds), at_s) for at_s in ends[-RUNS:]]
    return {
        "version": 1,
        "currency": "EUR",
        "days": [day(rng, at_s) for at_s in range(first_s, today_s, DAY_S)],
        "floor": 0,
        "recent": {str(uuid.UUID(bytes=rng.randbytes(16))): at_s for at_s in ends},
        "history": {each["variant"]: history(rng) for each in runs[-HISTORIES:]},
        "runs": runs,
        "team": team,
        "charges": [charge(rng, team, index, at_s) for index, at_s in enumerate(ends)],
        "use": {"gpus": amount(rng, 150), "at": today_s},
    }


def signed(namespace, document):
    body = standin.encode(document).decode()[:-1]
    digest = hmac.digest(KEY, f"ledger\0{namespace}\0{body}".encode(), "sha256")
    return f'{body},"signature":"{base64.urlsafe_b64encode(digest).decode().rstrip("=")}"}}'


def add(store):
    def put(resource, name, data, **metadata):
        store.put(resource, objects.named(data, name, **metadata))

    secret = {"version": b"1", "signing-key": KEY}
    secret = {key: base64.b64encode(value).decode() for key, value in secret.items()}
    put("secrets", "andreas-keys", {"data": secret}, namespace="default")
    rng = random.Random(3)
    for team in names():
        put("namespaces", team, {})
        data = {"ledger.json": signed(team, ledger(rng, team))}
        put("configmaps", "andreas-ledger", {"data": data}, namespace=team)
