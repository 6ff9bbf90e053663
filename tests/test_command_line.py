"""The scripts as users start them."""

import dataclasses
import json
import re
import shutil
import sys

import pytest
from forked import forked_python
from helpers import ROOT, flags, toy

MME = ROOT / "ddpg_mme_continuous.py"
FAULTY = "toy_envs:Faulty-v0"


def test_a_lone_copy_trains_on_mujoco_quietly(script, tmp_path):
    copy = shutil.copy(script.__file__, tmp_path)
    result = forked_python(copy, *flags(env_id="HalfCheetah-v4", eval_episodes=1), cwd=tmp_path, with_project=False)
    assert (result.returncode, result.stderr) == (0, "")
    [run_dir] = tmp_path.glob(f"runs/HalfCheetah-v4__{script.Args.exp_name}__1__*")
    lines = rf"Writing to runs/{run_dir.name}, from step 0\nstep 30: .*\nstep 60: return (\S+) .*\n"
    lines += r"runs/\S+ is finished; .*\n"
    assert re.fullmatch(lines, result.stdout)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([f"{script.__name__}.py", "runs"])
    files = {path.name.split(".")[0] for path in run_dir.iterdir()}
    assert files == {"", "actor", "best_actor", "checkpoint", "config", "eval", "events"}
    config = json.loads((run_dir / "config.json").read_text())
    assert config.keys() >= {"algorithm", "format_version", "versions", *dataclasses.asdict(script.Args())}


def test_help_explains_every_flag(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["script", "--help"])
    with pytest.raises(SystemExit, match="0"):
        script.main()
    text = re.sub(r"[\s│]+", " ", capsys.readouterr().out)
    for field in dataclasses.fields(script.Args):
        assert re.search(rf"--{field.name.replace('_', '-')} (\[.*?\]\]|\S+) [^(]{{10}}", text), field.name


def test_a_setting_out_of_range_is_one_message(tmp_path):
    result = forked_python(MME, "--tau", "nan", cwd=tmp_path)
    assert result.returncode == 2 and "--tau must be" in result.stderr and "Traceback" not in result.stderr
    assert not any(tmp_path.iterdir())


def test_ctrl_c_says_how_to_go_on(tmp_path):
    result = forked_python(MME, *flags(env_id=FAULTY, **toy(fault="interrupt")), cwd=tmp_path)
    [run_dir] = tmp_path.glob("runs/*")
    assert result.returncode == 1
    assert result.stderr == f"Stopped. To go on, run the same command with --run-dir runs/{run_dir.name}\n"


def test_the_environments_own_os_error_keeps_its_traceback(tmp_path):
    result = forked_python(MME, *flags(env_id=FAULTY, **toy(fault="step")), cwd=tmp_path)
    assert re.search(r"Traceback.*toy_envs.py.*own bug", result.stderr, re.DOTALL)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env_id": "HalfChetah-v4"}, "Did you mean: `HalfCheetah`"),
        ({"env_id": "Reacher-v2"}, "use Reacher-v4"),
        ({"env_id": "CartPole-v1"}, "not Discrete(2)"),
        ({"run_dir": ROOT / "tests/stored/format1"}, "holds another run: its hidden_sizes is [4]"),
    ],
)
def test_an_everyday_slip_is_one_line(tmp_path, changes, message):
    result = forked_python(MME, *flags(**changes), cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and message in line and not any(tmp_path.iterdir())
