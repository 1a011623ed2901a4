"""The cluster of `make demo` and `make sandbox`: four nodes, at 19:00, before cheap power."""

import argparse
import json
import math
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from .api import Json
from .autoscaler import Autoscaler, Pool
from .cluster import Sandbox, merge
from .nodes import A100, T4, V100, node
from .pod_status import timestamp
from .process import ROOT
from .wait import SandboxError, wait_until

HOUR_S, DAY_S = 3600, 86400
NODES = {"t4-1": (T4, 2), "v100-1": (V100, 4), "v100-2": (V100, 2), "a100-1": (A100, 2)}
PUE, RESTART_S, RUNTIME_ERROR = 1.33, 60, 0.13
OPENS_S, NIGHT_S, MORNING_S = 19 * HOUR_S, 22 * HOUR_S, 30 * HOUR_S
DAY_PRICE, NIGHT_PRICE = 0.32, 0.08

_RELOAD_S = 1.5  # andreas looks at its files once a second
_CONFIG = {
    "energy": {"pue": PUE},
    "jobs": {"restartTime": f"{RESTART_S}s", "runTimeError": RUNTIME_ERROR},
}


def tariff(days: int) -> list[tuple[int, float]]:
    """Each price, with the simulated second from the opening at which it begins."""
    changes = ((NIGHT_S, NIGHT_PRICE), (MORNING_S, DAY_PRICE))
    later = [(day * DAY_S + at - OPENS_S, price) for day in range(days) for at, price in changes]
    return [(0, DAY_PRICE), *later]


def rented_pools(speedup: int) -> list[Pool]:
    startup_s, linger_s = 180 / speedup, 600 / speedup
    return [
        Pool("burst", A100, 4, 2, 12, startup_s, linger_s),
        Pool("spot", A100, 4, 2, 4, startup_s, linger_s, interruptions_per_day=1),
    ]


def time_of_day(elapsed_s: float) -> str:
    return time.strftime("%H:%M", time.gmtime(OPENS_S + elapsed_s))


@dataclass(frozen=True)
class Showroom:
    sandbox: Sandbox
    speedup: int
    opened: float  # Unix time
    pools: list[Pool]

    def elapsed_s(self, when: float) -> float:
        return max(when - self.opened, 0) * self.speedup

    def real_time(self, elapsed_s: float) -> str:
        return time.strftime("%H:%M:%S UTC", time.gmtime(self.opened + elapsed_s / self.speedup))

    def describe(self, clock: Callable[[float], str]) -> str:
        """`clock` words a simulated second from the opening."""
        nodes = ", ".join(f"{name} ({gpus} x {kind.name})" for name, (kind, gpus) in NODES.items())
        rented = "".join(
            f"The pool {pool.name} rents up to {pool.max_nodes} nodes of {pool.gpus} x "
            f"{pool.gpu_type.name}, each at {pool.price_per_hour:g} EUR an hour.\n"
            for pool in self.pools
        )
        return (
            f"Simulated nodes: {nodes}.\n{rented}"
            f"An hour passes in {HOUR_S / self.speedup:g} s, and it is now {clock(0)}.\n"
            f"A kWh costs {DAY_PRICE} EUR, and {NIGHT_PRICE} EUR from "
            f"{clock(NIGHT_S - OPENS_S)} to {clock(MORNING_S - OPENS_S)} and each night after."
        )


def _start_the_day(sandbox: Sandbox, speedup: int, config: Json) -> float:
    """Prices follow the real clock, so their file is written last and covers a real day."""
    sandbox.wait_scheduler()
    opened = math.ceil(time.time() + _RELOAD_S)
    rows = [f"{timestamp(opened + at / speedup)},{price}\n" for at, price in tariff(speedup + 1)]
    config = merge(config, {"energy": {"tariff": {"file": "prices.csv"}}})
    andreas = sandbox.replicas[0].andreas
    sandbox.configure(config, {"prices.csv": "time,EUR/kWh\n" + "".join(rows)})
    wait_until(
        lambda: "configuration reloaded" in andreas.output() and time.time() >= opened,
        "andreas to read the prices",
    )
    return opened


def _add_teams(sandbox: Sandbox) -> Json:
    """Makes the starter's namespaces, and returns its configuration."""
    starter = ROOT / "deploy/examples/teams/values.yaml.example"
    as_json = ("patch", "--local", "-f-", "--type=merge", f"--patch-file={starter}", "-ojson")
    config: Json = json.loads(
        sandbox.kubectl(*as_json, stdin='{"apiVersion": "example/v1", "kind": "Values"}')
    )["config"]
    for team in config["teams"]:
        sandbox.kubectl("create", "namespace", team["name"])
    return config


@contextmanager
def showroom(speedup: int, rent: bool = False, teams: bool = False) -> Iterator[Showroom]:
    pools = rented_pools(speedup) if rent else []
    config: Json = _CONFIG | {"scalingPools": [pool.config(speedup) for pool in pools]}
    print("Starting etcd, kube-apiserver and the controller manager on loopback...", flush=True)
    with Sandbox(speedup, default_runtime_s=HOUR_S) as sandbox:
        print("Installing the chart: andreas beside a stock kube-scheduler...", flush=True)
        sandbox.create_all(node(name, kind, gpus) for name, (kind, gpus) in NODES.items())
        config |= _add_teams(sandbox) if teams else {}
        sandbox.install({"config": config})
        sandbox.kubectl("get", "jobs")  # fills its cache, which would take simulated minutes
        with closing(Autoscaler(sandbox.api, pools)):
            yield Showroom(sandbox, speedup, _start_the_day(sandbox, speedup, config), pools)


def add_speedup_flag(parser: argparse.ArgumentParser, default: int) -> None:
    def speedup(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= HOUR_S:
            raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 to {HOUR_S}")
        return int(text)

    parser.add_argument("--speedup", type=speedup, default=default, help=f"default: {default}")


def run_main(main: Callable[[], None]) -> None:
    """Ctrl-C, SIGTERM and a closed terminal all unwind `main`, once."""
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(number: int, _: object) -> None:
        for each in endings:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    for each in endings:
        signal.signal(each, interrupt)
    try:
        main()
    except (SandboxError, OSError) as error:
        sys.exit(f"sandbox: {error}")
