"""The results page's split of the Q gap, on cases whose answer is known."""

import json

import numpy as np
import pytest
import torch
from helpers import register
from toy_envs import Toy

from docs import bias_table, probe_critics
from mme_tools.report.groups import Group, Run


class Still(Toy):
    def reward(self, action):
        return -(action.item() ** 2)


def output_only(network, value):
    torch.nn.init.zeros_(network.layers[-1].weight)
    torch.nn.init.constant_(network.layers[-1].bias, value)


def test_the_probe_finds_the_cost_of_noise_and_the_pull_of_the_rule(script, train, run_dir):
    agent = train(env_id=register(Still, terminal=1))
    output_only(agent.actor, 0)
    for critic, value in zip(agent.target_critics, [1, 3, 10, 20]):
        output_only(critic, value)
    checkpoint = torch.load(run_dir / "checkpoint.pt")
    checkpoint["agent"][0] = agent.state_dict()
    torch.save(checkpoint, run_dir / "checkpoint.pt")

    probe_critics.probe([run_dir], episodes=1000)

    # N(0, 0.2) clipped at 0.5 has a mean square of 0.039. The minimum lies 1 below the first two critics' mean.
    noise, rule = {"ddpg": (0, 0), "td3": (-0.039, -99), "ddpg_mme": (-0.039, -49.5)}[script.Args.exp_name]
    expected = {"step": 60, "noise": pytest.approx(noise, rel=0.15), "rule": pytest.approx(rule)}
    assert json.loads((run_dir / "probe.json").read_text()) == expected


@pytest.mark.parametrize("delay", [{}, {"policy_frequency": 2}])
def test_a_known_bias_is_told_from_lag_and_noise(tmp_path, delay):
    noise, bias, q_estimate, rows = -100, -30, 0, []
    for step in range(1, 300_001):  # a task with one state, whose reward keeps rising
        q_true = step / 400
        if step % delay.get("policy_frequency", 1) == 0:
            y = 0.01 * (q_true + noise + bias) + 0.99 * q_estimate
            q_estimate += 0.005 * (y - q_estimate)
        if step % 5000 == 0:
            rows.append({"step": step, "q_estimate": q_estimate, "q_true": q_true})
    (tmp_path / "probe.json").write_text(json.dumps({"noise": noise, "rule": -50}))
    group = Group({"tau": 0.005, "gamma": 0.99, **delay}, {1: Run(tmp_path, {}, rows)})

    parts = bias_table.gap_parts(group)

    np.testing.assert_allclose(parts["bias"], bias, atol=0.5)
    np.testing.assert_allclose(parts["lag"], -100 if delay else -50, atol=0.5)
