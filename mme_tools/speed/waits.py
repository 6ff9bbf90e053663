"""Times one evaluation, one save or one load of TD3 with a full buffer, in a process of its own for its memory's sake.

python -m mme_tools.speed.waits CONTENDER evaluation|save|load DIRECTORY
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import torch

import td3_continuous as script
from mme_tools.speed.cases import CASES, OURS
from mme_tools.speed.peer import make_peer
from mme_tools.speed.process import peak_memory

Jobs = dict[str, Callable[[], object]]


def our_jobs(directory: Path, fill: bool) -> Jobs:
    args = script.Args(device="cpu")
    env = script.Environment(args.env_id)
    agent = script.Agent(args, env.obs_size, env.action_size)
    buffer = script.ReplayBuffer(args.buffer_size, env.obs_size, env.action_size)
    if fill:
        buffer.rows[:], buffer.count = 1, args.buffer_size
    return {
        "evaluation": lambda: script.evaluate(agent, env),
        "save": lambda: script.save_checkpoint(directory / "checkpoint.pt", agent, buffer, env, []),
        "load": lambda: script.load_checkpoint(directory / "checkpoint.pt", agent, buffer, env),
    }


def peer_jobs(contender: str, directory: Path, fill: bool) -> Jobs:
    from stable_baselines3.common.evaluation import evaluate_policy

    model = make_peer(contender, CASES["td3"], gym.make(CASES["td3"].env_id))
    model.predict(model.get_env().reset(), deterministic=True)  # SBX compiles on the first call
    if fill:
        for name in ("observations", "next_observations", "actions", "rewards", "dones", "timeouts"):
            getattr(model.replay_buffer, name)[:] = 1
    return {
        "evaluation": lambda: evaluate_policy(model, model.get_env(), n_eval_episodes=10),
        "save": lambda: (model.save(directory / "model"), model.save_replay_buffer(directory / "buffer")),
        "load": lambda: type(model).load(directory / "model").load_replay_buffer(directory / "buffer"),
    }


if __name__ == "__main__":
    contender, job, directory = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    torch.set_num_threads(1)
    jobs = our_jobs(directory, job == "save") if contender == OURS else peer_jobs(contender, directory, job == "save")
    start = time.perf_counter()
    jobs[job]()
    print("result", time.perf_counter() - start, peak_memory(os.getpid()))
