"""The least time that one core's matrix products allow a step: python -m mme_tools.speed.limit CASE."""

import importlib
import sys
import timeit

import torch
from torch.utils.flop_counter import FlopCounterMode

import td3_continuous as td3
from mme_tools.speed.cases import CASES, Case


def flop_per_step(case: Case) -> float:
    script = importlib.import_module(case.script)
    args = script.Args(device="cpu", hidden_sizes=case.hidden_sizes)
    args.num_critics = case.critics
    env = script.Environment(case.env_id)
    agent = script.Agent(args, env.obs_size, env.action_size)
    batch = tuple(torch.zeros(case.batch_size, width) for width in (env.obs_size, env.action_size, 1, env.obs_size, 1))
    with FlopCounterMode(display=False) as counter:
        for step in (1, 2):
            agent.update(batch, step)
    return counter.get_total_flops() / 2


def sgemm_rate() -> float:
    """FLOP per second at its best: on large square matrices, through the library that the scripts choose."""
    matrix = torch.rand(1500, 1500)
    with td3.prepare_process(td3.Args()):
        return 2 * 1500**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=30))


if __name__ == "__main__":
    print("result", flop_per_step(CASES[sys.argv[1]]), sgemm_rate())
