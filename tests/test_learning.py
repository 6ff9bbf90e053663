"""Whole runs on tasks whose answer is known."""

import numpy as np
import pytest
from helpers import assert_same_result, eval_rows, load, stored_rows, tensorboard, toy

QUICK = {"gamma": 0.9, "tau": 0.5, "learning_rate": 0.01, "total_timesteps": 600, "eval_frequency": 600}


def test_learns_to_aim_in_an_off_centre_range(train, run_dir):
    task = {"env_id": "toy_envs:Aim-v0", **toy(terminal=1, low=10, high=20)}
    settings = {"total_timesteps": 1000, "learning_starts": 300, "learning_rate": 3e-3, "batch_size": 64}
    agent = train(**task, **settings, hidden_sizes=(32, 32), eval_frequency=250, eval_episodes=20)
    assert float(eval_rows(run_dir)[0]["return_mean"]) < -0.3
    assert float(eval_rows(run_dir)[-1]["return_mean"]) > -0.1
    assert agent.act(np.array([0.5])) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(("limit", "terminal", "q"), [(5, None, 10), (5, 1, 1), (1, 1, 1)])
def test_a_time_limit_is_not_a_terminal_state(script, train, limit, terminal, q):
    agent = train(**QUICK, **toy(limit=limit, terminal=terminal))
    long_episodes = script.Environment("toy_envs:Toy-v0", '{"limit": 100}')
    assert script.evaluate(agent, long_episodes)[2] == pytest.approx(q, rel=0.05)


def test_estimated_and_true_q_agree(train, run_dir):
    train(**QUICK, **toy(limit=100))
    [row] = eval_rows(run_dir)
    known = [(1 - 0.9**left) / 0.1 for left in range(44, 101)]  # 0.9 ** 43 is still above 0.01
    assert float(row["q_true"]) == pytest.approx(np.mean(known))
    assert float(row["q_estimate"]) == pytest.approx(float(row["q_true"]), rel=0.05)


def test_q_columns_cover_the_same_states(script, make_args):
    agent = script.Agent(make_args(gamma=0.05, eval_episodes=1), 1, 1)
    agent.critics[0].forward = lambda obs, action: obs[:, 0]  # the time: 0, 1, 2
    cut = script.evaluate(agent, script.Environment("toy_envs:Counter-v0", '{"limit": 3}'))
    assert cut == pytest.approx([6, 0, (0 + 1) / 2, (1.1075 + 2.15) / 2])
    ended = script.evaluate(agent, script.Environment("toy_envs:Counter-v0", '{"terminal": 3}'))
    assert ended == pytest.approx([6, 0, 1, (1.1075 + 2.15 + 3) / 3])


def test_q_cells_are_empty_when_no_return_is_known_and_the_last_step_is_evaluated(train, run_dir):
    train(total_timesteps=50)
    expected = "step,return_mean,return_std,q_estimate,q_true\n30,5.0,0.0,,\n50,5.0,0.0,,\n"
    assert (run_dir / "eval.csv").read_text() == expected


def test_no_transition_spans_a_reset_and_a_reused_array_does_no_harm(train, run_dir):
    train(env_id="toy_envs:Counter-v0", **toy(limit=3))
    obs, _, reward, next_obs, terminated = stored_rows(run_dir).T
    assert obs.tolist() == [0, 1, 2] * 20 and next_obs.tolist() == [1, 2, 3] * 20
    assert reward.tolist() == list(range(1, 61)) and not terminated.any()


def test_a_small_buffer_wraps(train, run_dir):
    train(env_id="toy_envs:Counter-v0", buffer_size=7)
    assert stored_rows(run_dir)[:, 2].tolist() == [57, 58, 59, 60, 54, 55, 56]


@pytest.mark.parametrize(("added", "expected"), [(2, {1, 2}), (6, {3, 4, 5, 6})])
def test_samples_come_from_all_that_is_stored_and_nothing_else(script, added, expected):
    buffer = script.ReplayBuffer(4, 1, 1)
    for reward in range(1, added + 1):
        buffer.add(np.zeros(1), np.zeros(1), reward, np.zeros(1), False)
    assert set(buffer.sample(500, "cpu")[2].ravel().tolist()) == expected


@pytest.mark.parametrize(("learning_starts", "batch_size"), [(0, 1), (0, 500), (99, 16)])
def test_odd_settings(script, train, learning_starts, batch_size):
    delay = {"policy_frequency": 3} if hasattr(script.Args, "policy_frequency") else {}
    agent = train(total_timesteps=105, learning_starts=learning_starts, batch_size=batch_size, **delay)
    critic, actor = (o.state_dict()["state"][0]["step"] for o in (agent.critic_optimizer, agent.actor_optimizer))
    assert (critic, actor) == (105 - learning_starts, (105 - learning_starts) // (3 if delay else 1))


def test_the_seed_alone_decides_the_bits(train, tmp_path):
    runs = {
        "first": {},
        "again": {},
        "other": {"seed": 2},
        "often": {"eval_frequency": 7},
        "never": {"eval_frequency": 0},
    }
    for name, changes in runs.items():
        train(env_id="InvertedPendulum-v4", run_dir=tmp_path / name, **changes)
    assert_same_result(tmp_path / "first", tmp_path / "again")
    weights = {name: load(tmp_path / name / "actor.pt")["layers.0.weight"].tolist() for name in runs}
    assert weights["first"] == weights["often"] == weights["never"] != weights["other"]


def test_no_second_environment_without_evaluation(script, train, monkeypatch):
    made, make = [], script.gym.make
    monkeypatch.setattr(script.gym, "make", lambda *args, **kwargs: made.append(args) or make(*args, **kwargs))
    train(eval_frequency=0)
    assert len(made) == 1


def test_tensorboard_tags(train, run_dir):
    train(total_timesteps=100, **toy(terminal=4))
    scalars = tensorboard(run_dir)
    tags = "charts/episodic_return charts/episodic_length charts/SPS losses/qf1_values losses/qf_loss losses/actor_loss"
    assert set(scalars) == {*tags.split(), "eval/episodic_return", "eval/return_std", "eval/q_estimate", "eval/q_true"}
    assert scalars["charts/episodic_return"].tolist() == [[step, 4] for step in range(4, 101, 4)]
