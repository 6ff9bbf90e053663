"""Runs the speed benchmark's cases and prints their tables."""

import os
import re
import sys
from contextlib import closing
from pathlib import Path
from statistics import median

import torch
import tyro

from mme_tools.extras import require
from mme_tools.speed.cases import CASES, CPU_CASES, OURS, SBX
from mme_tools.speed.process import Process
from mme_tools.speed.training import race


def with_range(values: list[float], digits: int) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def print_training(name: str, repeats: int, warm_up: int, lap_seconds: float) -> None:
    from mme_tools.markdown import table  # needs the extra

    results = race(name, repeats, warm_up, lap_seconds)
    ours = results[OURS].rates
    rows = [
        [contender, with_range(result.rates, 1), with_range([a / b for a, b in zip(ours, result.rates)], 2)]
        + [f"{result.memory:.0f}", f"{result.start_up:.1f}"]
        for contender, result in results.items()
    ]
    print(table(["contender", "steps/s", "ours ÷ this", "peak MB", "start-up s"], rows))
    if name in CPU_CASES:
        print_limit(name, median(ours))


def print_limit(name: str, steps_per_second: float) -> None:
    with closing(Process(["mme_tools.speed.limit", name], cores=1)) as process:
        flop, rate = map(float, process.read("result").split())
    share = steps_per_second * flop / rate
    print(f"\n{flop / 1e6:.0f} MFLOP a step: ours runs at {share:.0%} of one core's {rate / 1e9:.0f} GFLOP/s sgemm")


def speed(cases: tuple[str, ...] = CPU_CASES, repeats: int = 11, warm_up: int = 2500, lap_seconds: float = 1) -> None:
    """Time the scripts beside Stable-Baselines3 and SBX. Leave the machine idle: the default takes about 25 minutes.

    Args:
        cases: what to measure; td3-cuda and k4-cuda need a GPU
        repeats: timed laps for each contender
        warm_up: updates before the first timed lap
        lap_seconds: length of a lap
    """
    if sys.platform != "linux":
        sys.exit("The speed benchmark pins cores and reads /proc, so it needs Linux")
    if unknown := set(cases) - CASES.keys():
        sys.exit(f"Unknown case {', '.join(sorted(unknown))}; choose from {', '.join(CASES)}")
    if min(repeats, warm_up) < 1 or not 0 < lap_seconds <= 600:
        sys.exit("--repeats and --warm-up must be at least 1, and --lap-seconds above 0 and at most 600")
    if too_big := [name for name in cases if name in CASES and CASES[name].cores > len(os.sched_getaffinity(0))]:
        sys.exit(f"Too few cores for {', '.join(too_big)}")
    if any(name not in CPU_CASES for name in cases) and not torch.cuda.is_available():
        sys.exit("The cuda cases need a GPU, and torch finds none")
    require("speed", "stable_baselines3", "tabulate")
    if any(SBX in CASES[name].contenders for name in cases):
        require("speed", "sbx")
    processor = re.findall(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[0]
    print(f"Processor: {processor}. Figures are medians of {repeats}, with their range.")
    for name in cases:
        print(f"\n## {name}\n", flush=True)
        print_training(name, repeats, warm_up, lap_seconds)


if __name__ == "__main__":
    tyro.cli(speed)
