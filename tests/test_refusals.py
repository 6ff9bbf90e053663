"""What train refuses. The command line shows a Refusal as one line."""

import dataclasses
import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, Sequence
from helpers import eval_rows, load, register, toy
from toy_envs import Spaces

import ddpg_mme_continuous as mme

LARGEST = np.finfo(np.float32).max


@pytest.mark.parametrize(
    "space",
    [Discrete(3), Box(0, 5, (1,), np.int64), Box(-np.inf, np.inf, (1,)), Box(0, np.inf, (1,)), Box(-LARGEST, LARGEST)],
    ids=str,
)
def test_unsuitable_actions(script, train, run_dir, space):
    with pytest.raises(script.Refusal, match="Box of floats with finite bounds"):
        train(env_id=register(Spaces, actions=space))
    assert not run_dir.exists()


def test_observations_that_do_not_flatten(train):
    with pytest.raises(ValueError, match="cannot be flattened"):
        train(env_id=register(Spaces, observations=Sequence(Discrete(2))))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env_id": "HalfChetah-v4"}, "Did you mean: `HalfCheetah`"),
        ({"env_id": "Reacher-v2"}, "use Reacher-v4"),
        ({"env_id": "InvertedDoublePendulum-v2"}, "use InvertedDoublePendulum-v4"),
        ({"env_id": "no_such_module:Env-v0"}, "No module named 'no_such_module'"),
        ({"env_kwargs": "limit=3"}, "with --env-kwargs limit=3: Expecting value"),
    ],
)
def test_refused_before_a_directory_is_made(script, train, run_dir, changes, message):
    with pytest.raises(script.Refusal, match=message):
        train(**changes)
    assert not run_dir.exists()


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"env_kwargs": "[1]"}, TypeError, "list"),
        ({"env_kwargs": '{"limt": 3}'}, TypeError, "unexpected keyword argument 'limt'"),
        ({"device": "gpu"}, RuntimeError, "device string: gpu"),
    ],
)
def test_a_rarer_slip_keeps_the_librarys_exception(train, run_dir, changes, kind, message):
    with pytest.raises(kind, match=message):
        train(**changes)
    assert not run_dir.exists()


def test_every_number_is_checked(script):
    may_be_zero = "seed checkpoint_frequency learning_starts gamma exploration_noise policy_noise noise_clip"
    may_be_zero += " eval_frequency saturation_penalty"
    for field in dataclasses.fields(script.Args):
        if field.type in (int, float) and field.name != "num_critics":
            bad = [-1, math.nan, math.inf] + [0] * (field.name not in may_be_zero.split())
            for value in bad + [1.01] * (field.name in ("gamma", "tau")):
                with pytest.raises(ValueError, match=f"--{field.name.replace('_', '-')} must be"):
                    script.Args(**{field.name: value})
            if field.name in may_be_zero.split():
                script.Args(**{field.name: 0})
    with pytest.raises(ValueError, match="--hidden-sizes"):
        script.Args(hidden_sizes=(64, 0))


def test_two_critics_are_td3():
    assert mme.Args(num_critics=3).num_critics == 3
    with pytest.raises(ValueError, match="td3_continuous.py"):
        mme.Args(num_critics=2)


@pytest.mark.parametrize("fault", ["observation", "reward"])
def test_a_number_that_is_not_finite_leaves_the_last_checkpoint(train, run_dir, fault):
    with pytest.raises(ValueError, match="infs or NaNs"):
        train(env_id="toy_envs:Faulty-v0", **toy(fault=fault), checkpoint_frequency=10)
    assert load(run_dir / "checkpoint.pt")["step"] == 40


@pytest.mark.parametrize(("network", "step"), [("actor", 43), ("critics", 50)])
def test_a_diverged_network_is_never_saved(script, train, run_dir, monkeypatch, network, step):
    def diverge(agent, batch, now):
        if now == step:
            torch.nn.init.constant_(next(getattr(agent, network).parameters()), math.nan)
        return {}

    monkeypatch.setattr(script.Agent, "update", diverge)
    with pytest.raises(ValueError, match="infs or NaNs"):
        train(checkpoint_frequency=10)
    assert load(run_dir / "checkpoint.pt")["step"] == 40


def test_the_first_observation_is_checked_too(script):
    env = script.Environment(register(Spaces))
    env.unwrapped.observe = lambda: np.array([np.nan])
    with pytest.raises(ValueError, match="infs or NaNs"):
        env.reset()


def test_an_endless_evaluation_is_stopped():
    agent = mme.Agent(mme.Args(device="cpu"), 1, 1)
    agent.act = lambda obs: obs
    with pytest.raises(mme.Refusal, match="100,000 steps.*max_episode_steps"):
        mme.evaluate(agent, mme.Environment("toy_envs:Toy-v0", '{"limit": null}'))


def test_a_task_that_ends_its_own_episodes_is_never_cut(train, run_dir):
    train(**toy(limit=None, terminal=2500), eval_episodes=1, eval_frequency=60)
    assert eval_rows(run_dir)[-1]["return_mean"] == "2500.0"


@pytest.mark.parametrize(("fault", "kind"), [("constructor", TypeError), ("step", OSError)])
def test_the_environments_own_exception_comes_through(train, fault, kind):
    with pytest.raises(kind, match="own bug"):
        train(env_id="toy_envs:Faulty-v0", **toy(fault=fault))


def test_a_failed_import_inside_the_users_module_is_named(script, train, tmp_path, monkeypatch):
    (tmp_path / "gymnasium_env.py").write_text("import no_such_simulator")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(script.Refusal, match="no_such_simulator"):
        train(env_id="gymnasium_env:Env-v0")
