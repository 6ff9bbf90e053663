"""Races the contenders of one case through start-up, the random phase and steady training."""

import json
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from mme_tools.speed.cases import CASES, OURS, OURS_ON_CPU, OURS_THREADED, RANDOM_STEPS
from mme_tools.speed.clock import ENV_ID
from mme_tools.speed.process import Process, peak_memory


@dataclass
class Result:
    start_up: float = 0  # seconds until the first step
    rates: list[float] = field(default_factory=list)  # steps per second of each steady lap
    memory: float = 0  # MB


def start(contender: str, case_name: str, warm_up: int, lap_seconds: float) -> Process:
    case = CASES[case_name]
    clock = {"env_id": case.env_id, "random_steps": RANDOM_STEPS, "warm_up": warm_up, "lap_seconds": lap_seconds}
    if not contender.startswith(OURS):
        return Process(["mme_tools.speed.peer", contender, case_name, json.dumps(clock)], case.cores)
    device = "cpu" if contender == OURS_ON_CPU else case.device
    flags = f"--env-id {ENV_ID} --total-timesteps 10000000 --eval-frequency 0 --checkpoint-frequency 0"
    flags += f" --device {device} --learning-starts {RANDOM_STEPS} --batch-size {case.batch_size}"
    flags += f" --hidden-sizes {' '.join(map(str, case.hidden_sizes))}"
    flags += f" --num-critics {case.critics}" if case.critics > 2 else ""
    threads = {"OMP_NUM_THREADS": "2"} if contender == OURS_THREADED else {}
    return Process([case.script, *flags.split(), "--env-kwargs", json.dumps(clock)], case.cores, **threads)


def lap(process: Process) -> float:
    """Lets the process run one lap, and returns its steps per second."""
    process.go()
    return float(process.read("lap"))


def race(case_name: str, repeats: int, warm_up: int, lap_seconds: float) -> dict[str, Result]:
    results = {contender: Result() for contender in CASES[case_name].contenders}
    processes = {}
    with ExitStack() as stack:
        for contender, result in results.items():
            launched = time.perf_counter()
            process = stack.enter_context(closing(start(contender, case_name, warm_up, lap_seconds)))
            process.read("lap")
            result.start_up = time.perf_counter() - launched
            lap(process)  # the random phase
            lap(process)  # the warm-up
            processes[contender] = process
        for _ in range(repeats):
            for contender, result in results.items():
                result.rates.append(lap(processes[contender]))
        for contender, result in results.items():
            result.memory = peak_memory(processes[contender].popen.pid)
    return results
