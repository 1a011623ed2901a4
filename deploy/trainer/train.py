"""A small PyTorch job that andreas may stop, move and resize. Start it with torchrun.

It saves a checkpoint on SIGTERM and at intervals, resumes from it on any number of GPUs, and
reports its progress. The GPUs divide one global batch, so their number does not change the result.
The data are synthetic. Rank 0 prints a line of JSON for each event.
"""

import argparse
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import torch
from progress import Reporter
from torch import distributed, nn

WARM_UP_STEPS = 5


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100000)
    parser.add_argument("--batch", type=int, default=1024, help="over all GPUs")
    parser.add_argument("--width", type=int, default=4096, help="of the network's layers")
    parser.add_argument("--checkpoint", type=Path, help="a file on a volume that all pods see")
    parser.add_argument("--checkpoint-seconds", type=float, default=600)
    parser.add_argument("--time-limit-seconds", type=float, help="end early, after the warm-up")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; pass --device cpu to run without one")
    return args


def announce(event: str, **details: object) -> None:
    if distributed.get_rank() == 0:
        print(json.dumps({"event": event, "time": time.time(), **details}), flush=True)


class Training:
    def __init__(self, width: int, batch: int, device: torch.device) -> None:
        torch.manual_seed(0)
        layers = [part for _ in range(6) for part in (nn.Linear(width, width), nn.GELU())]
        self.network = nn.Sequential(*layers, nn.Linear(width, 1)).to(device)
        self.parallel = nn.parallel.DistributedDataParallel(self.network)
        self.optimizer = torch.optim.SGD(self.network.parameters(), lr=0.01, momentum=0.9)
        self.width, self.batch, self.device = width, batch, device
        self.step = 0

    def advance(self) -> None:
        """The step's number decides its batch, of which each rank takes a slice."""
        rank, ranks = distributed.get_rank(), distributed.get_world_size()
        generator = torch.Generator(self.device).manual_seed(self.step)
        inputs = torch.randn(self.batch, self.width, generator=generator, device=self.device)
        inputs = inputs[rank::ranks]
        errors = self.parallel(inputs) - inputs[:, :1].sin()
        self.optimizer.zero_grad()
        # Gradients are averaged over the ranks, whose slices may differ in length.
        (errors.square().sum() * ranks / self.batch).backward()
        self.optimizer.step()
        self.step += 1

    def any_rank(self, *flags: bool) -> list[bool]:
        """Signals and clocks differ between ranks, but all must act at the same step."""
        votes = torch.tensor(flags, dtype=torch.int32, device=self.device)
        distributed.all_reduce(votes)
        return [count > 0 for count in votes.tolist()]

    def load(self, path: Path) -> None:
        state = torch.load(path, map_location=self.device, weights_only=True)
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.step = state["step"]

    def save(self, path: Path) -> None:
        """A kill at any moment leaves the old checkpoint or the new one."""
        if distributed.get_rank() == 0:
            state = {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}
            partial = path.with_name(path.name + ".partial")
            with partial.open("wb") as file:
                torch.save({**state, "step": self.step}, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        distributed.barrier()
        announce("saved", step=self.step)


def train(training: Training, args: argparse.Namespace, terminated: threading.Event) -> bool:
    """False if it was stopped before the end."""
    reporter = Reporter.for_this_pod() if distributed.get_rank() == 0 else None
    warm_step = training.step + WARM_UP_STEPS
    save_at, end_at = time.monotonic() + args.checkpoint_seconds, float("inf")
    stop = end = False
    while training.step < args.steps and not stop and not end:
        training.advance()
        now = time.monotonic()
        stop, save, end = training.any_rank(terminated.is_set(), now >= save_at, now >= end_at)
        if training.step == warm_step:
            announce("warm", step=training.step)
            end_at = now + (args.time_limit_seconds or float("inf"))
        if save and args.checkpoint:
            training.save(args.checkpoint)
            save_at = time.monotonic() + args.checkpoint_seconds
        if reporter:
            reporter.progress = training.step / args.steps
    finished = not stop or training.step >= args.steps
    announce("finished" if finished else "stopped", step=training.step)
    if args.checkpoint:
        training.save(args.checkpoint)
    if reporter:
        reporter.close()
    return finished


def main() -> int:
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    args = parse_args()
    device = torch.device("cpu")
    if args.device == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if args.device == "cuda" else "gloo")
    training = Training(args.width, args.batch, device)
    if args.checkpoint and args.checkpoint.exists():
        training.load(args.checkpoint)
    announce("started", step=training.step, ranks=distributed.get_world_size(), device=args.device)
    finished = train(training, args, terminated)
    distributed.destroy_process_group()
    # A pod that exits with 0 when it is evicted may complete its Job.
    return 0 if finished else 128 + signal.SIGTERM


if __name__ == "__main__":
    sys.exit(main())
