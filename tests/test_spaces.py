"""Whatever spaces a user's environment has. Toy itself asserts that each action is in its space."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from helpers import eval_rows, register, toy
from toy_envs import Spaces

ACTIONS = [
    Box(10, 20, (1,)),
    Box(np.float32([-1, 0]), np.float32([1, 100])),
    Box(np.float32([0.3, -1]), np.float32([0.3, 1])),
    Box(0.1, 0.7, (3,), np.float64),
    Box(-60000, 60000, (2,), np.float16),
    Box(-2e38, 2e38, (2,)),
    Box(0.1, 0.3, (2, 3)),
    Box(0, 1, ()),
]
OBSERVATIONS = [
    Dict(position=Box(-1, 1, (2,), np.float64), mode=Discrete(3)),
    Tuple([Discrete(2), MultiBinary(3), MultiDiscrete([2, 3])]),
    Discrete(4, start=-1),
    Box(0, 255, (2, 3), np.uint8),
    Box(0, 1, (), np.float16),
]


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")  # float16 compared with float32's limit
@pytest.mark.parametrize("box", ACTIONS, ids=str)
def test_any_bounded_box_of_actions(script, train, box):
    env_id = register(Spaces, actions=box)
    train(env_id=env_id, exploration_noise=3)
    env = script.Environment(env_id)
    assert env.action_space == Box(-1, 1, (box.low.size,))
    env.reset()
    low, high = box.low.astype(float), box.high.astype(float)
    for action, expected in (-1, low), (1, high), (0.5, low + 0.75 * (high - low)):
        env.step(np.full(env.action_size, action))
        np.testing.assert_allclose(env.unwrapped.actions[-1], expected, rtol=4 * np.finfo(box.dtype).eps)


def test_the_action_range_changes_nothing_inside(script, train, tmp_path):
    """So both noises scale with each dimension's range."""
    unit = train(run_dir=tmp_path / "unit", **toy(low=[-1, -1], high=[1, 1]))
    wide = train(run_dir=tmp_path / "wide", **toy(low=[-1, 0], high=[1, 100]))
    assert [weight.tolist() for weight in unit.weights] == [weight.tolist() for weight in wide.weights]
    env = script.Environment("toy_envs:Toy-v0", '{"low": [-1, 0], "high": [1, 100]}')
    obs, _ = env.reset()
    for _ in range(2000):
        env.step(wide.act(obs, explore=True))
    assert np.std(env.unwrapped.actions, axis=0) == pytest.approx([0.1, 5], rel=0.1)


@pytest.mark.parametrize(("space", "size"), list(zip(OBSERVATIONS, [5, 10, 4, 6, 1])), ids=str)
def test_any_observation_that_flattens(script, train, space, size):
    env_id = register(Spaces, observations=space)
    env = script.Environment(env_id)
    obs, _ = env.reset()
    assert obs in env.observation_space
    assert (obs.shape, obs.dtype) == ((size,), np.float32)
    assert train(env_id=env_id).act(obs).shape == (1,)


@pytest.mark.parametrize("reward", [np.float32(2), np.int8(2), np.array(2.0), np.array([2.0])], ids=repr)
def test_numpy_rewards(train, run_dir, reward):
    train(env_id=register(Spaces, reward=reward))
    assert eval_rows(run_dir)[-1]["return_mean"] == "10.0"


def test_v5_tasks_with_env_kwargs(train):
    kwargs = '{"exclude_current_positions_from_observation": false, "max_episode_steps": 9}'
    assert train(env_id="HalfCheetah-v5", env_kwargs=kwargs).act(np.zeros(18)).shape == (6,)


def test_ids_and_names_stay_inside_the_default_directory(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(env_id="toy_envs:lab/Toy-v0", exp_name="../up", run_dir="")
    [directory] = tmp_path.glob("runs/*")
    assert directory.name.startswith("toy_envs-lab-Toy-v0__..-up__1__") and eval_rows(directory)
