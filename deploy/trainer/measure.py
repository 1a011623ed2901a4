"""Compares predicted with actual time and energy for train.py on one NVIDIA GPU.

It times a few batch sizes briefly, fits a profile, predicts a longer run at another batch size,
and then makes that run. Power is the GPU's own, read through nvidia-smi. Flags that it does not
know go to train.py. Nothing else should be using the GPU.
"""

import argparse
import csv
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROFILED_BATCHES = (256, 512, 2048, 4096)
HELD_OUT_BATCH = 1024
NO_LIMIT = 10**9
SMI_FORMAT = "--format=csv,noheader,nounits"


@dataclass
class Gpu:
    uuid: str
    name: str


@dataclass
class Run:
    device: str
    steps: int
    seconds: float
    watts: float
    start_up_s: float


def output_of(*command: str | Path, stdin: str = "", **env: str) -> str:
    done = subprocess.run(
        command, input=stdin, env=os.environ | env, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr or done.stdout}")
    return done.stdout


def find_gpu(index: str) -> Gpu:
    if not shutil.which("nvidia-smi"):
        sys.exit("nvidia-smi is not installed: this needs a machine with an NVIDIA GPU")
    line = output_of("nvidia-smi", f"--id={index}", "--query-gpu=uuid,name", SMI_FORMAT)
    uuid, _, name = line.strip().partition(", ")
    return Gpu(uuid, name)


@contextmanager
def power_readings(gpu: Gpu) -> Iterator[list[tuple[float, float]]]:
    """Collects (Unix time, watts) about ten times a second."""
    readings: list[tuple[float, float]] = []
    done = threading.Event()

    def collect() -> None:
        command = ["nvidia-smi", f"--id={gpu.uuid}", "--query-gpu=power.draw", SMI_FORMAT]
        while not done.wait(0.1):
            reply = subprocess.run(command, capture_output=True, text=True, check=False)
            with suppress(ValueError):  # "[N/A]"
                readings.append((time.time(), float(reply.stdout)))

    thread = threading.Thread(target=collect)
    thread.start()
    try:
        yield readings
    finally:
        done.set()
        thread.join()


def run_trainer(gpu: Gpu, flags: Sequence[str]) -> Run:
    """Only the steps after the warm-up count."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=1"]
    torchrun += ["--standalone", "--local-addr=127.0.0.1"]
    launched = time.time()
    with power_readings(gpu) as readings:
        text = output_of(*torchrun, HERE / "train.py", *flags, CUDA_VISIBLE_DEVICES=gpu.uuid)
    lines = [json.loads(line) for line in text.splitlines() if line.startswith('{"event"')]
    events = {line["event"]: line for line in lines}
    warm, end = events["warm"], events["finished"]
    watts = [value for at, value in readings if warm["time"] <= at <= end["time"]]
    if not watts:
        sys.exit(f"nvidia-smi gave no power.draw for {gpu.name} while it trained")
    return Run(
        device=events["started"]["device"],
        steps=end["step"] - warm["step"],
        seconds=end["time"] - warm["time"],
        watts=statistics.fmean(watts),
        start_up_s=warm["time"] - launched,
    )


def profile(gpu: Gpu, args: argparse.Namespace, flags: Sequence[str]) -> str:
    rows = ["gpu,nodes,gpus,local_batch,step_seconds,gpu_watts"]
    for batch in PROFILED_BATCHES:
        limits = [f"--steps={NO_LIMIT}", f"--time-limit-seconds={args.profile_seconds}"]
        run = run_trainer(gpu, [*flags, f"--batch={batch}", *limits])
        step_s = run.seconds / run.steps
        print(f"profiled batch {batch}: {step_s:.4g} s a step, {run.watts:.0f} W", flush=True)
        rows.append(f"this,1,1,{batch},{step_s},{run.watts}")
    return output_of(args.andreas, "profile", "fit", "-", stdin="\n".join(rows))


def predict(andreas: str, manifest: str) -> dict[str, str]:
    query = f"gpu,nodes,gpus,local_batch\nthis,1,1,{HELD_OUT_BATCH}\n"
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(manifest)
        file.flush()
        answer = output_of(andreas, "profile", "predict", file.name, "-", stdin=query)
    return next(csv.DictReader(answer.splitlines()))


def report(gpu: Gpu, answer: dict[str, str], run: Run) -> None:
    seconds, watts = float(answer["step_seconds"]) * run.steps, float(answer["gpu_watts"])
    print(f"\n{run.steps} steps at batch {HELD_OUT_BATCH} on {run.device}; power of {gpu.name}")
    print(f"{'':12}{'predicted':>12}{'actual':>12}{'error':>9}")
    for name, predicted, actual in (
        ("time, s", seconds, run.seconds),
        ("power, W", watts, run.watts),
        ("energy, Wh", seconds * watts / 3600, run.seconds * run.watts / 3600),
    ):
        print(f"{name:12}{predicted:12.4g}{actual:12.4g}{predicted / actual - 1:+9.1%}")
    print(f"Stated uncertainty of the time: {float(answer['uncertainty']):.0%}.")
    print(f"Start-up, not counted above: {run.start_up_s:.0f} s (see andreas.io/restart-time).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--gpu", default="0", help="its index or UUID in nvidia-smi")
    parser.add_argument("--andreas", default="andreas", help="the program")
    parser.add_argument("--profile-seconds", type=float, default=15, help="for each batch size")
    parser.add_argument("--run-seconds", type=float, default=120, help="as predicted")
    args, flags = parser.parse_known_args()
    if not shutil.which(args.andreas):
        parser.error(f"{args.andreas} is not found; build it with make and pass --andreas")
    gpu = find_gpu(args.gpu)
    answer = predict(args.andreas, profile(gpu, args, flags))
    steps = max(20, round(args.run_seconds / float(answer["step_seconds"])))
    run = run_trainer(gpu, [*flags, f"--batch={HELD_OUT_BATCH}", f"--steps={steps}"])
    report(gpu, answer, run)


if __name__ == "__main__":
    main()
