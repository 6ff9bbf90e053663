"""Runs the speed benchmark's cases and prints their tables."""

import os
import re
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

import tyro

from mme_tools.extras import require
from mme_tools.markdown import table
from mme_tools.speed.cases import CASES, OURS, SB3, SBX
from mme_tools.speed.process import Process
from mme_tools.speed.training import race

JOBS = ("evaluation", "save", "load")


def measure(module: str, *arguments: str) -> list[float]:
    with closing(Process([f"mme_tools.speed.{module}", *arguments], cores=1)) as process:
        return [float(word) for word in process.read("result").split()]


def with_range(values: list[float], digits: int) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def print_training(name: str, repeats: int, warm_up: int, lap_seconds: float) -> None:
    results = race(name, repeats, warm_up, lap_seconds)
    ours = results[OURS].rates
    rows = [
        [contender, with_range(result.rates, 1), with_range([a / b for a, b in zip(ours, result.rates)], 2)]
        + [f"{result.memory:.0f}", f"{result.start_up:.1f}", f"{result.random_rate:.0f}"]
        for contender, result in results.items()
    ]
    print(table(["contender", "steps/s", "ours ÷ this", "peak MB", "start-up s", "random steps/s"], rows))
    flop, rate = measure("limit", name)
    share = median(ours) * flop / rate
    print(f"\n{flop / 1e6:.0f} MFLOP a step: ours runs at {share:.0%} of one core's {rate / 1e9:.0f} GFLOP/s sgemm")


def print_waits(repeats: int) -> None:
    results = defaultdict(list)
    for _ in range(repeats):
        for contender in (OURS, SB3, SBX):
            with tempfile.TemporaryDirectory() as directory:
                for job in JOBS:
                    results[job, contender].append(measure("waits", contender, job, directory))
    rows = [
        [*names, with_range([seconds for seconds, _ in runs], 2), f"{max(memory for _, memory in runs):.0f}"]
        for names, runs in sorted(results.items(), key=lambda item: JOBS.index(item[0][0]))
    ]
    print(table(["job", "contender", "seconds", "peak MB"], rows))


def speed(
    cases: tuple[str, ...] = (*CASES, "waits"), repeats: int = 5, warm_up: int = 2500, lap_seconds: float = 2
) -> None:
    """Time the scripts beside Stable-Baselines3 and SBX. Leave the machine idle: all cases take about 40 minutes.

    Args:
        cases: what to measure; waits is an evaluation, and saving and loading a full buffer
        repeats: timed laps for each contender
        warm_up: updates before the first timed lap
        lap_seconds: length of a lap
    """
    if sys.platform != "linux":
        sys.exit("The speed benchmark pins cores and reads /proc, so it needs Linux")
    if unknown := set(cases) - {*CASES, "waits"}:
        sys.exit(f"Unknown case {', '.join(sorted(unknown))}; choose from {', '.join(CASES)} and waits")
    if min(repeats, warm_up) < 1 or not 0 < lap_seconds <= 600:
        sys.exit("--repeats and --warm-up must be at least 1, and --lap-seconds above 0 and at most 600")
    if too_big := [name for name in cases if name in CASES and CASES[name].cores > len(os.sched_getaffinity(0))]:
        sys.exit(f"Too few cores for {', '.join(too_big)}")
    require("speed", "stable_baselines3", "sbx")
    processor = re.findall(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[0]
    print(f"Processor: {processor}. Figures are medians of {repeats}, with their range.")
    for name in cases:
        print(f"\n## {name}\n", flush=True)
        if name == "waits":
            print_waits(repeats)
        else:
            print_training(name, repeats, warm_up, lap_seconds)


if __name__ == "__main__":
    tyro.cli(speed)
