import numpy as np
import pytest
from helpers import ROOT, python

from examples import known_q


def test_known_q_runs_from_any_directory_and_sweeps_k(tmp_path):
    result = python(
        ROOT / "examples/known_q.py", *"--seeds 2 --steps 400 --num-critics 3 5".split(), cwd=tmp_path, env=None
    )
    assert (result.returncode, result.stderr) == (0, "")
    rows = [line.split("|")[1:3] for line in result.stdout.splitlines()[2:8]]
    labels = ["DDPG", "mean of 3", "mean of 5", "DDPG-MME, k = 3", "DDPG-MME, k = 5", "TD3"]
    assert [label.strip() for label, _ in rows] == labels and all("±" in figure for _, figure in rows)
    assert [path.name for path in tmp_path.iterdir()] == ["known_q.png"]


def test_a_rule_of_ones_own_is_what_the_critics_learn():
    contender = known_q.Contender("always 5", "ddpg_mme", 4, lambda q: 5 + 0 * q[0])
    curve, spread, _ = known_q.train(contender, seed=1, steps=1400)
    assert curve[-1] == pytest.approx(0.9 * 5, abs=0.5) and spread == 0


def test_the_true_q_is_zero():
    env = known_q.Noise()
    env.reset(seed=0)
    _, rewards, terminated, *_ = zip(*(env.step(np.ones(2)) for _ in range(10_000)))
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((0, 1), abs=0.03) and not any(terminated)
