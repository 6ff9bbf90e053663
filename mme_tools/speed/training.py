"""Races the contenders of one case through start-up, the random phase and steady training."""

import json
import statistics
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from mme_tools.speed.cases import CASES, OURS, OURS_FULL, OURS_THREADED
from mme_tools.speed.clock import ENV_ID
from mme_tools.speed.process import Process, peak_memory


@dataclass
class Result:
    start_up: float = 0  # seconds until the first step
    random_rate: float = 0  # steps per second before the first update
    rates: list[float] = field(default_factory=list)  # steps per second of each steady lap
    memory: float = 0  # MB


def start(contender: str, case_name: str, warm_up: int, lap_seconds: float) -> Process:
    case = CASES[case_name]
    random_steps = 1_000_000 if contender == OURS_FULL else case.random_steps
    clock = {"env_id": case.env_id, "random_steps": random_steps, "warm_up": warm_up, "lap_seconds": lap_seconds}
    if not contender.startswith(OURS):
        return Process(["mme_tools.speed.peer", contender, case_name, json.dumps(clock)], case.cores)
    flags = f"--device cpu --env-id {ENV_ID} --total-timesteps 10000000 --eval-frequency 0 --checkpoint-frequency 0"
    flags += f" --learning-starts {random_steps} --batch-size {case.batch_size}"
    flags += f" --hidden-sizes {' '.join(map(str, case.hidden_sizes))}"
    flags += f" --num-critics {case.critics}" if case.critics > 2 else ""
    threads = {"OMP_NUM_THREADS": "2"} if contender == OURS_THREADED else {}
    return Process([case.script, *flags.split(), "--env-kwargs", json.dumps(clock)], case.cores, **threads)


def lap(processes: list[Process]) -> float:
    """Lets the processes run one lap together, and returns their mean steps per second."""
    for process in processes:
        process.go()
    return statistics.mean(float(process.read("lap")) for process in processes)


def race(case_name: str, repeats: int, warm_up: int, lap_seconds: float) -> dict[str, Result]:
    case = CASES[case_name]
    results = {contender: Result() for contender in case.contenders}
    processes: dict[str, list[Process]] = {contender: [] for contender in case.contenders}
    with ExitStack() as stack:
        for contender, result in results.items():
            for _ in range(case.copies):  # one at a time, since a contender may stall beside its copy
                launched = time.perf_counter()
                process = stack.enter_context(closing(start(contender, case_name, warm_up, lap_seconds)))
                process.read("lap")
                result.start_up = time.perf_counter() - launched
                result.random_rate = lap([process])
                lap([process])  # the warm-up
                processes[contender].append(process)
        for _ in range(repeats):
            for contender, result in results.items():
                result.rates.append(lap(processes[contender]))
        for contender, result in results.items():
            result.memory = peak_memory(processes[contender][0].popen.pid)
    return results
