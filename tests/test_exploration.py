import numpy as np
import pytest
import torch
from helpers import TINY, stored_rows, toy

import ddpg_continuous as ddpg


def noise_of(agent, steps=10_000):
    torch.manual_seed(0)
    obs = np.zeros(1)
    return np.array([agent.act(obs, explore=True) for _ in range(steps)]) - agent.act(obs)


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def test_gaussian_noise_is_independent_across_steps_and_dimensions(script, make_args):
    noise = noise_of(script.Agent(make_args(), 1, 2))
    assert noise.std(axis=0) == pytest.approx(0.1, rel=0.03)
    assert abs(correlation(noise[1:], noise[:-1])) < 0.03
    assert abs(correlation(noise[:, 0], noise[:, 1])) < 0.03


def test_noisy_actions_are_clipped(script, make_args):
    agent = script.Agent(make_args(exploration_noise=5), 1, 100)
    action = agent.act(np.zeros(1), explore=True)
    assert (action.min(), action.max()) == (-1, 1)


def test_ornstein_uhlenbeck_autocorrelation_and_spread():
    noise = noise_of(ddpg.Agent(ddpg.Args(**TINY, noise_type="ou", exploration_noise=0.05), 1, 8))
    for lag in (1, 5):
        assert correlation(noise[lag:], noise[:-lag]) == pytest.approx(0.85**lag, abs=0.02)
    assert noise.std() == pytest.approx(0.05 / (1 - 0.85**2) ** 0.5, rel=0.03)


def test_ornstein_uhlenbeck_restarts_with_the_episode(run_dir):
    frozen = {"learning_rate": 1e-18, "learning_starts": 0, "total_timesteps": 1500}
    ddpg.train(ddpg.Args(**TINY | frozen | toy(limit=3), noise_type="ou", run_dir=run_dir))
    actions = stored_rows(run_dir)[:, 1].reshape(-1, 3)  # (episodes, steps)
    assert actions.std(axis=0) == pytest.approx(0.1 * np.cumsum(0.85 ** np.array([0, 2, 4])) ** 0.5, rel=0.1)
    assert abs(correlation(actions[1:, 0], actions[:-1, 2])) < 0.15


def test_the_first_steps_are_uniform_and_make_no_update(train, run_dir):
    agent = train(total_timesteps=2000, learning_starts=2000, eval_frequency=0)
    counts, _ = np.histogram(stored_rows(run_dir)[:, 1], bins=4, range=(-1, 1))
    assert counts == pytest.approx(500, rel=0.15)
    assert not agent.critic_optimizer.state
