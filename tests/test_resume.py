import importlib
import io
import shutil
import sys

import filelock
import numpy as np
import pytest
import torch
from helpers import ALGORITHMS, TINY, assert_same_result, eval_rows, flags, load, python, snapshot, tensorboard, toy

# Runs a script, and sends it SIGKILL at the n-th call of a function.
KILLER = """
import importlib, os, signal, sys, torch
script, place, n = importlib.import_module(sys.argv.pop(1)), sys.argv.pop(1), int(sys.argv.pop(1))
owner, name = {"update": (script.Agent, "update"), "save": (torch, "save"), "rename": (os, "replace")}[place]
original = getattr(owner, name)
def kill(*args):
    global n
    n -= 1
    if n == 0:
        if place == "save":
            original(*args)
            args[1].truncate(1000)
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*args)
setattr(owner, name, kill)
script.main()
"""
PENDULUM = {"env_id": "InvertedPendulum-v4", "total_timesteps": 300, "checkpoint_frequency": 100, "buffer_size": 150}
PENDULUM |= {"eval_frequency": 70}


def test_killed_runs_end_with_the_same_bits(script, train, run_dir, tmp_path):
    settings = PENDULUM | ({"noise_type": "ou"} if hasattr(script.Args, "noise_type") else {})
    train(**settings, run_dir=tmp_path / "alone")
    saved = []
    # Before any checkpoint; halfway through writing the second; between the files of an evaluation.
    for place, n in ("update", 60), ("save", 4), ("rename", 6):
        result = python("-c", KILLER, script.__name__, place, n, *flags(**settings, run_dir=run_dir))
        assert result.returncode == -9, result.stderr
        saved.append((run_dir / "checkpoint.pt").exists() and load(run_dir / "checkpoint.pt")["step"] // 100)
    assert saved == [False, 1, 2]
    moved = run_dir.rename(tmp_path / "moved")
    assert python(script.__file__, *flags(**settings, run_dir=moved)).returncode == 0
    assert_same_result(moved, tmp_path / "alone")
    shown, expected = tensorboard(moved), tensorboard(tmp_path / "alone")
    for tag in expected.keys() - {"charts/SPS"}:
        np.testing.assert_array_equal(shown[tag], expected[tag])


def test_extending_from_an_episodes_end_is_exact(train, run_dir, tmp_path):
    train(env_id="Reacher-v4", eval_frequency=50, total_timesteps=150, run_dir=tmp_path / "whole")
    train(env_id="Reacher-v4", eval_frequency=50, total_timesteps=100)
    train(env_id="Reacher-v4", eval_frequency=50, total_timesteps=150, exp_name="new", checkpoint_frequency=7)
    assert_same_result(run_dir, tmp_path / "whole")


@pytest.mark.parametrize(
    ("limit", "total", "frequency", "expected"),
    [(7, 60, 20, [21, 42, 60]), (7, 60, 0, []), (None, 12_500, 4000, [10_001, 12_000, 12_500])],
)
def test_when_checkpoints_are_taken(script, train, monkeypatch, limit, total, frequency, expected):
    steps = []
    monkeypatch.setattr(script, "save_checkpoint", lambda path, agent, buffer, *_: steps.append(buffer.count))
    train(
        **toy(limit=limit),
        total_timesteps=total,
        learning_starts=total,
        checkpoint_frequency=frequency,
        eval_frequency=0,
    )
    assert steps == expected


def test_a_buffer_of_several_pieces_comes_back_whole_and_only_filled_rows_are_written(script, make_args, tmp_path):
    agent, env = script.Agent(make_args(), 1, 1), script.Environment(TINY["env_id"])
    saved, loaded = (script.ReplayBuffer(5_000_000, 1, 1) for _ in range(2))
    saved.count = 2_100_000
    saved.rows[: saved.count].flat = np.arange(5 * saved.count, dtype=np.float32)
    script.save_checkpoint(tmp_path / "file", agent, saved, env, [])
    script.load_checkpoint(tmp_path / "file", agent, loaded, env)
    assert np.array_equal(loaded.rows[: loaded.count], saved.rows[: saved.count])
    assert (tmp_path / "file").stat().st_size < 43e6


@pytest.mark.parametrize("eval_frequency", [0, 30])
def test_a_finished_run_changes_nothing(script, train, run_dir, monkeypatch, capsys, eval_frequency):
    trained = train(eval_frequency=eval_frequency)
    before = snapshot(run_dir)
    assert train(eval_frequency=eval_frequency).act(np.ones(1)) == trained.act(np.ones(1))
    assert snapshot(run_dir) | {run_dir / ".lock": 0} == before | {run_dir / ".lock": 0}

    for path in before:
        if path.name not in ("config.json", "eval.csv"):
            path.unlink()
    before = snapshot(run_dir)
    monkeypatch.setattr(sys, "argv", ["script", *flags(run_dir=run_dir, eval_frequency=eval_frequency)])
    script.main()
    assert "is finished" in capsys.readouterr().out and snapshot(run_dir) == before
    with pytest.raises(SystemExit, match="checkpoint.pt, which is damaged or gone"):
        train(eval_frequency=eval_frequency, total_timesteps=90)
    assert before.items() <= snapshot(run_dir).items()


@pytest.mark.parametrize(
    "change", [{"seed": 2}, {"gamma": 0.5}, {"hidden_sizes": (16, 8)}, {"total_timesteps": 30}, toy(limit=4)], ids=str
)
def test_changed_settings_are_refused_by_name(train, run_dir, change):
    train()
    with pytest.raises(SystemExit, match=f"another run: its {next(iter(change))} is"):
        train(**change)
    assert len(eval_rows(run_dir)) == 2


def test_another_algorithms_directory_is_refused(script, train, run_dir):
    name = ALGORITHMS[ALGORITHMS.index(script.Args.exp_name) - 1]
    other = importlib.import_module(f"{name}_continuous")
    other.train(other.Args(**TINY, run_dir=run_dir))
    with pytest.raises(SystemExit, match=f"its algorithm is {name},"):
        train()


def test_results_without_their_config_are_not_overwritten(train, run_dir):
    run_dir.mkdir()
    (run_dir / "eval.csv").write_text("precious")
    with pytest.raises(SystemExit, match="Can't read config.json"):
        train()
    assert (run_dir / "eval.csv").read_text() == "precious"


def test_a_directory_in_use_is_refused(train, run_dir):
    with filelock.FileLock(run_dir / ".lock"), pytest.raises(SystemExit, match="another process"):
        train()
    assert not (run_dir / "config.json").exists()


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "swapped"])
def test_a_damaged_checkpoint_is_refused_and_kept(train, run_dir, damage):
    agent = train()
    path = run_dir / "checkpoint.pt"
    content = bytearray(path.read_bytes())
    content[content.index(agent.weights[0].detach().numpy().tobytes())] ^= 1
    path.write_bytes({"cut": content[:5000], "flipped": content}.get(damage, b""))
    if damage == "swapped":
        shutil.copy(run_dir / "actor.pt", path)
    before = snapshot(run_dir)
    with pytest.raises(SystemExit, match="damaged"):
        train(total_timesteps=90)
    assert snapshot(run_dir) | {run_dir / ".lock": 0} == before | {run_dir / ".lock": 0}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_leaves_the_checkpoint(train, run_dir):
    train()
    (run_dir / "checkpoint.pt.tmp").symlink_to("/dev/full")
    with pytest.raises(SystemExit, match="disk full"):
        train(total_timesteps=90)
    assert load(run_dir / "checkpoint.pt")["step"] == 60
    (run_dir / "checkpoint.pt.tmp").unlink()
    train(total_timesteps=90)
    assert [row["step"] for row in eval_rows(run_dir)] == ["30", "60", "90"]


def test_ctrl_c_inside_a_save_is_not_taken_for_a_full_disk(script, tmp_path, monkeypatch):
    class Interrupted(io.FileIO):
        def write(self, data):
            if len(data) == 4000:
                raise KeyboardInterrupt
            return super().write(data)

    monkeypatch.setattr(script, "open", Interrupted, raising=False)
    with pytest.raises(KeyboardInterrupt):
        script.save(tmp_path / "file", torch.zeros(1000))
    assert not (tmp_path / "file").exists()
