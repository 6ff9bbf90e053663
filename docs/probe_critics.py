"""Measures, from a run's checkpoint, two parts of the gap between estimated and true Q that eval.csv can't show."""

import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
import torch
import tyro
from torch import Tensor

from mme_tools.play import load

RECENT_STATES = 10_000  # the newest in the buffer, so those of nearly the final policy


def with_target_noise(action: Tensor, args: Any) -> Tensor:
    """Line 8 of Algorithm 1. DDPG has no such noise."""
    scale, bound = getattr(args, "policy_noise", 0), getattr(args, "noise_clip", 0)
    return (action + (scale * torch.randn(action.shape)).clamp(-bound, bound)).clamp(-1, 1)


def noise_effect(script: ModuleType, agent: Any, env: gym.Env) -> float:
    """How much lower the gap is in noise-free play than in play with the noise that the critics expect."""

    def gap(env: gym.Env) -> float:
        *_, q_estimate, q_true = script.evaluate(agent, env)
        return q_estimate - q_true

    def add_noise(action: np.ndarray) -> np.ndarray:
        return with_target_noise(torch.from_numpy(action), agent.args).numpy()

    return gap(env) - gap(gym.wrappers.TransformAction(env, add_noise, None))


@torch.no_grad()
def rule_effect(script: ModuleType, agent: Any, obs: Tensor) -> float:
    """How far the target rule lies from the critics' plain mean, summed over the discounted future."""
    action = with_target_noise(agent.target_actor(obs), agent.args)
    q = torch.stack([critic(obs, action) for critic in agent.target_critics])  # (critics, states)
    return (script.target_value(q) - q.mean(dim=0)).mean().item() * agent.args.gamma / (1 - agent.args.gamma)


def probe(run_dirs: list[Path], /, episodes: int = 50) -> None:
    """Write probe.json into each run directory.

    Args:
        run_dirs: finished runs that still have their checkpoint.pt
        episodes: how many to play with the target noise, and how many without
    """
    torch.set_num_threads(1)
    for run_dir in run_dirs:
        try:
            script, agent, env = load(run_dir)
        except ValueError as error:
            sys.exit(f"Can't probe {run_dir}: {error}")
        args = agent.args
        buffer = script.ReplayBuffer(min(args.buffer_size, args.total_timesteps), env.obs_size, env.action_size)
        script.load_checkpoint(run_dir / "checkpoint.pt", agent, buffer, env)  # also fixes the random stream
        recent = np.arange(buffer.count)[-RECENT_STATES:] % len(buffer.rows)
        obs = torch.from_numpy(buffer.rows[recent, : env.obs_size])
        args.eval_episodes = episodes
        with env:
            effects = {"noise": noise_effect(script, agent, env), "rule": rule_effect(script, agent, obs)}
        (run_dir / "probe.json").write_text(json.dumps({"step": buffer.count, **effects}, indent=2) + "\n")
        print(run_dir, effects)


if __name__ == "__main__":
    tyro.cli(probe)
