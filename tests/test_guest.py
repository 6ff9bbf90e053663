"""A script copied into someone else's project, or called from their program."""

import json
import time

import gymnasium as gym
import numpy as np
import pytest
import torch
from forked import forked_python
from helpers import DEVICE, ROOT, TINY, assert_same_result, flags, register, stop_at
from toy_envs import Aim, Toy

import ddpg_mme_continuous as mme


def test_a_copy_has_its_own_flags_name_and_digest(tmp_path):
    own_flags = "    entropy_target: float = -3.0\n    drop_rate: float = 0.0\n    notes: Path = Path('a')\n"
    copy = tmp_path / "my agent.v2.py"
    copy.write_text((ROOT / "ddpg_mme_continuous.py").read_text().replace("class Args:\n", f"class Args:\n{own_flags}"))
    configs = []
    for total in (60, 90):
        assert forked_python(copy, *flags(run_dir="run", total_timesteps=total), cwd=tmp_path).returncode == 0
        configs.append(json.loads((tmp_path / "run/config.json").read_text()))
        copy.write_text(copy.read_text() + "# edited\n")
    assert (configs[1]["algorithm"], configs[1]["entropy_target"]) == ("my agent.v2", -3)
    assert configs[0]["versions"]["script"] != configs[1]["versions"]["script"]
    assert "the same as" in forked_python("-m", "mme_tools.play", "run", cwd=tmp_path).stdout


def test_a_rule_is_replaced_on_one_agent_or_one_subclass(script, make_args):
    def hundred(q):
        return torch.full_like(q[0], 100)

    class Optimist(script.Agent):
        target_value = staticmethod(hundred)

    plain, changed = script.Agent(make_args(), 1, 1), script.Agent(make_args(), 1, 1)
    changed.target_value = hundred
    agents = [plain, changed, script.train(make_args(), Optimist)]
    losses = [agent.update(torch.zeros(4, 5, device=DEVICE).split(1, dim=1), 1)["qf_loss"] for agent in agents]
    assert [bool(loss > 5000) for loss in losses] == [False, True, True]


def test_the_host_keeps_its_warnings_and_its_path(script, tmp_path):
    (tmp_path / "host").mkdir()
    (tmp_path / "own_task.py").write_text("import toy_envs")
    (tmp_path / "host/program.py").write_text(f"""
import sys, warnings, gymnasium, mujoco, torch.utils.tensorboard, tyro, filelock
handler, filters = print, list(warnings.filters)
mujoco.set_mju_user_warning(handler)
import {script.__name__} as script
script.Environment("own_task:Toy-v0")
path = list(sys.path)
script.Environment("own_task:Toy-v0"), script.Environment("Reacher-v5")
assert (sys.path, warnings.filters, mujoco.get_mju_user_warning()) == (path, filters, handler)
""")
    result = forked_python("host/program.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr


class Legacy(Aim):
    def reset(self, *, seed=None, options=None):
        self.np_random = np.random.RandomState(seed)
        return super().reset()


class Global(Toy):
    def __init__(self):
        super().__init__(limit=7)
        self.goal = np.random.rand()

    def reward(self, action):
        return np.random.rand() + self.goal


@pytest.mark.parametrize("task", [Legacy, Global])
def test_any_generator_repeats_and_resumes(script, train, run_dir, tmp_path, monkeypatch, task):
    settings = {"env_id": register(task), "checkpoint_frequency": 30}
    train(**settings, run_dir=tmp_path / "alone")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(script.Run, "record", stop_at(script, 45))
        train(**settings)
    resumed = train(**settings)
    assert_same_result(run_dir, tmp_path / "alone")
    unevaluated = train(**settings, eval_frequency=0, run_dir=tmp_path / "unevaluated")
    assert all(map(torch.equal, resumed.weights, unevaluated.weights))


@pytest.mark.parametrize("wrapper", [gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward])
def test_running_statistics_are_refused_at_any_depth(script, train, run_dir, wrapper):
    def task(live):
        inner = wrapper(Toy())
        outer = gym.wrappers.NormalizeReward(gym.Wrapper(inner))
        inner.update_running_mean, outer.update_running_mean = live, False
        return outer

    with pytest.raises(script.Refusal, match=f"{wrapper.__name__}.*update_running_mean = False"):
        train(env_id=register(task, live=True))
    assert not run_dir.exists()
    train(env_id=register(task, live=True), eval_frequency=0)
    train(env_id=register(task, live=False), run_dir=run_dir / "frozen")


def test_a_clock_that_stands_still(train, run_dir, monkeypatch):
    monkeypatch.setattr(time, "perf_counter", lambda: 1.0)
    train(total_timesteps=100)
    assert '"finished_at": 100' in (run_dir / "config.json").read_text()


@pytest.mark.parametrize(
    ("processor", "hidden_sizes", "rounds", "expected"),
    [
        ("AMD EPYC", (400, 300), False, "bf16"),
        ("AMD EPYC", (400, 300), True, "none"),
        ("AMD EPYC", (64, 64), False, "none"),
        ("AMD EPYC", (400,), False, "none"),
        ("Intel Xeon", (400, 300), False, "none"),
    ],
)
def test_onednn_is_used_only_where_it_is_exact_and_faster(monkeypatch, processor, hidden_sizes, rounds, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": processor})
    monkeypatch.setattr(torch.Tensor, "__matmul__", lambda a, eye: a.bfloat16().float() if rounds else a)
    with mme.prepare_process(mme.Args(hidden_sizes=hidden_sizes)):
        assert torch.backends.mkldnn.matmul.fp32_precision == expected
    assert torch.backends.mkldnn.matmul.fp32_precision == "none"


def test_products_in_training_have_float32s_precision():
    with mme.prepare_process(mme.Args()):
        a, b = torch.randn(100, 400), torch.randn(400, 300)
        assert (a @ b - a.double() @ b.double()).abs().max() < 1e-3  # bfloat16 would give 0.2


def test_an_evaluation_has_the_same_bits_outside_train(run_dir):
    args = mme.Args(**TINY | {"env_id": "Reacher-v5", "hidden_sizes": (400, 300), "batch_size": 100}, run_dir=run_dir)
    mean, *_ = mme.evaluate(mme.train(args), mme.Environment(args.env_id))
    assert f"60,{mean}," in (run_dir / "eval.csv").read_text()
