"""Trains a peer on one case, at our settings: python -m mme_tools.speed.peer CONTENDER CASE CLOCK_KWARGS."""

import importlib
import json
import sys
from typing import Any

import gymnasium as gym
import numpy as np

from mme_tools.speed.cases import CASES, RANDOM_STEPS, SBX, Case
from mme_tools.speed.clock import ENV_ID


def make_peer(contender: str, case: Case, env: gym.Env) -> Any:
    from stable_baselines3.common.noise import NormalActionNoise

    library = importlib.import_module("sbx" if contender == SBX else "stable_baselines3")
    action_size = gym.spaces.flatdim(env.action_space)
    return (library.DDPG if case.critics == 1 else library.TD3)(
        "MlpPolicy",
        env,
        learning_rate=1e-3,
        learning_starts=RANDOM_STEPS,
        batch_size=case.batch_size,
        action_noise=NormalActionNoise(np.zeros(action_size), np.full(action_size, 0.1)),
        policy_kwargs={"net_arch": list(case.hidden_sizes), "n_critics": case.critics},
        seed=1,
        device=case.device,
    )


if __name__ == "__main__":
    contender, case_name, clock_kwargs = sys.argv[1:]
    make_peer(contender, CASES[case_name], gym.make(ENV_ID, **json.loads(clock_kwargs))).learn(10**7)
