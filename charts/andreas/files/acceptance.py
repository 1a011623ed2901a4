"""Multiplies matrices on every GPU of a node at once, checks the products, and reports the speed.

The result is one line of JSON, which andreas reads from the pod's termination message:

    {"version": 1, "gpus": [{"tflops": 101.3, "watts": 281}, {"failure": "why"}]}
    {"version": 1, "error": "why it could not run"}

Only a wrong product or an error from a working GPU is a failure. An error bars no node.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

Result = dict[str, Any]
PRODUCTS_PER_CHECK = 16
WARM_UP_SHARE = 1 / 3  # clocks and watts settle as the GPU heats up
HARDWARE_ERRORS = ("ecc", "nvlink", "launch failure", "illegal", "hardware", "timed out")


def operands(size: int) -> tuple[Any, Any, Any]:
    """Two matrices of -1, 0 and 1, and the sums of their product's rows.

    Half precision is exact for whole numbers up to 2048, which no partial sum nears. So every
    sound GPU gives the same product, whatever order it adds in.
    """
    import torch

    generator = torch.Generator().manual_seed(1)
    left, right = torch.randint(-1, 2, (2, size, size), generator=generator, dtype=torch.int8)
    return left, right, left.double() @ right.double().sum(dim=1)


def watts_of(device: str) -> float | None:
    import torch

    if not device.startswith("cuda"):
        return None
    query = ["nvidia-smi", "--query-gpu=power.draw", "--format=csv,noheader,nounits"]
    try:
        uuid = torch.cuda.get_device_properties(device).uuid
        return float(subprocess.check_output([*query, f"--id=GPU-{uuid}"], timeout=10))
    except (AttributeError, OSError, ValueError, subprocess.SubprocessError):
        return None


def exercise(device: str, matrices: tuple[Any, Any, Any], seconds: float) -> Result:
    import torch

    kind = torch.float16 if device.startswith("cuda") else torch.float32
    left, right = (matrix.to(device, kind) for matrix in matrices[:2])
    first = left @ right
    if not torch.equal(first.cpu().double().sum(dim=1), matrices[2]):
        return {"failure": "the product is wrong"}
    rates: list[float] = []
    draws: list[Future[float | None]] = []
    started = time.monotonic()
    with ThreadPoolExecutor(1) as meter:
        while not rates or time.monotonic() < started + seconds:
            before = time.monotonic()
            wrong = sum((left @ right != first).any() for _ in range(PRODUCTS_PER_CHECK))
            if int(wrong):  # this waits for the GPU
                return {"failure": "equal inputs gave different products"}
            if before > started + seconds * WARM_UP_SHARE:
                rates.append(PRODUCTS_PER_CHECK * 2 * len(left) ** 3 / (time.monotonic() - before))
                if not draws or draws[-1].done():
                    draws.append(meter.submit(watts_of, device))
    result = {"tflops": float(f"{sorted(rates)[len(rates) // 2] / 1e12:.4g}")}
    # The last reading may come after the load has ended.
    if watts := sorted(filter(None, (draw.result() for draw in draws[:-1]))):
        result["watts"] = round(watts[len(watts) // 2], 1)
    return result


def check(device: str, matrices: tuple[Any, Any, Any], seconds: float) -> Result:
    try:
        return exercise(device, matrices, seconds)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        if any(sign in cause.lower() for sign in HARDWARE_ERRORS):
            return {"failure": cause[:100]}
        raise


def benchmark(options: argparse.Namespace) -> Result:
    import torch

    devices = ["cpu"] if options.cpu else [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    if not devices:
        return {"error": "PyTorch sees no GPU"}
    matrices = operands(options.size)
    with ThreadPoolExecutor(len(devices)) as pool:
        return {"gpus": list(pool.map(lambda d: check(d, matrices, options.seconds), devices))}


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks the GPUs of a node.")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--size", type=int, default=8192, help="rows of each matrix")
    parser.add_argument("--cpu", action="store_true", help="try the script without a GPU")
    parser.add_argument("--output", type=Path, help="also write the result here")
    options = parser.parse_args()
    try:
        result = benchmark(options)
    except (ImportError, OSError, RuntimeError) as error:
        result = {"error": str(error)[:200]}
    text = json.dumps({"version": 1, **result}, separators=(",", ":"))
    print(text)
    if options.output:
        options.output.write_text(text)
    return int("error" in result or any("failure" in gpu for gpu in result["gpus"]))


if __name__ == "__main__":
    sys.exit(main())
