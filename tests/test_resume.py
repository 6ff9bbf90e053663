import copy
import importlib
import shutil
import sys
import zipfile

import filelock
import numpy as np
import pytest
import torch
from forked import forked_python
from helpers import (
    ALGORITHMS,
    DEVICE,
    TINY,
    WITH_PROJECT,
    assert_same_result,
    eval_rows,
    flags,
    load,
    python,
    snapshot,
    stop_at,
    stored_rows,
    tensorboard,
    toy,
)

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


def test_a_stopped_run_ends_with_the_same_bits(script, train, run_dir, tmp_path, monkeypatch):
    settings = PENDULUM | ({"noise_type": "ou"} if hasattr(script.Args, "noise_type") else {})
    train(**settings, run_dir=tmp_path / "alone")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(script.Run, "record", stop_at(script, 190))
        train(**settings)
    assert load(run_dir / "checkpoint.pt")["step"] >= 100
    train(**settings)
    assert_same_result(run_dir, tmp_path / "alone")


@pytest.mark.parametrize("script", ["ddpg_mme"], indirect=True)  # all three write their files with the same code
def test_killed_runs_end_with_the_same_bits(script, train, run_dir, tmp_path):
    train(**PENDULUM, run_dir=tmp_path / "alone")
    saved = []
    # Before the first checkpoint after step 0; halfway through writing the second; between an evaluation's files.
    for place, n in ("update", 60), ("save", 7), ("rename", 7):
        result = forked_python("-c", KILLER, script.__name__, place, n, *flags(**PENDULUM, run_dir=run_dir))
        assert result.returncode == -9, result.stderr
        saved.append(load(run_dir / "checkpoint.pt")["step"] // 100)
    assert saved == [0, 1, 2]
    moved = run_dir.rename(tmp_path / "moved")
    assert forked_python(script.__file__, *flags(**PENDULUM, run_dir=moved)).returncode == 0
    assert_same_result(moved, tmp_path / "alone")
    shown, expected = tensorboard(moved), tensorboard(tmp_path / "alone")
    for tag in expected.keys() - {"charts/SPS"}:
        np.testing.assert_array_equal(shown[tag], expected[tag])


def test_extending_from_an_episodes_end_is_exact(train, run_dir, tmp_path):
    train(env_id="Reacher-v4", eval_frequency=50, total_timesteps=150, run_dir=tmp_path / "whole")
    train(env_id="Reacher-v4", eval_frequency=50, total_timesteps=100)
    train(env_id="Reacher-v4", eval_frequency=50, total_timesteps=150, exp_name="new", checkpoint_frequency=7)
    assert_same_result(run_dir, tmp_path / "whole")


@pytest.mark.skipif(DEVICE == "cpu", reason="needs TEST_DEVICE=cuda")
def test_a_run_moves_to_a_machine_without_a_gpu_and_back(script, train, run_dir):
    train()
    no_gpu = {"env": WITH_PROJECT | {"CUDA_VISIBLE_DEVICES": ""}}
    played = python("-m", "mme_tools.play", run_dir, **no_gpu)
    assert played.returncode == 0, played.stderr
    extended = python(script.__file__, *flags(run_dir=run_dir, total_timesteps=90, device="cpu"), **no_gpu)
    assert "from step 60" in extended.stdout, extended.stderr
    agent = train(total_timesteps=120)
    assert agent.critic_optimizer.state_dict()["state"][0]["step"] == 120 - TINY["learning_starts"]


@pytest.mark.parametrize(
    ("limit", "total", "frequency", "expected"),
    [(7, 60, 20, [0, 21, 42, 60]), (7, 60, 0, []), (None, 12_500, 4000, [0, 10_001, 12_000, 12_500])],
)
def test_when_checkpoints_are_taken(script, train, monkeypatch, limit, total, frequency, expected):
    steps, save = [], script.Run.save_checkpoint
    monkeypatch.setattr(script.Run, "save_checkpoint", lambda run: steps.append(run.buffer.count) or save(run))
    train(
        **toy(limit=limit),
        total_timesteps=total,
        learning_starts=total,
        checkpoint_frequency=frequency,
        eval_frequency=0,
    )
    assert steps == expected


def test_only_filled_rows_are_written_and_a_buffer_in_pieces_comes_back_whole(script, train, run_dir, monkeypatch):
    monkeypatch.setattr(script.Run, "record", stop_at(script, 45))
    with pytest.raises(KeyboardInterrupt):
        train(total_timesteps=10**6, checkpoint_frequency=40)
    assert (run_dir / "checkpoint.pt").stat().st_size < 2e5
    state = load(run_dir / "checkpoint.pt")
    [filled] = state["buffer"]
    torch.save(state | {"buffer": list(filled.split(33))}, run_dir / "checkpoint.pt")  # as format 1 has it
    monkeypatch.undo()
    train()
    assert len(filled) == 40 * 5 and stored_rows(run_dir)[:40].ravel().tolist() == filled.tolist()


def test_the_best_actor_is_kept_through_a_fall_and_a_stop(script, train, run_dir, monkeypatch):
    returns, actors = iter([1.0, 9.0, 9.0, -5.0]), []

    def evaluate(agent, env):
        actors.append(copy.deepcopy(agent.actor.state_dict()))
        return [next(returns), 0.0]

    monkeypatch.setattr(script, "evaluate", evaluate)
    train()
    train(total_timesteps=120)
    torch.testing.assert_close(load(run_dir / "best_actor.pt"), actors[1], rtol=0, atol=0, check_device=False)
    assert not actors[1]["layers.0.bias"].equal(actors[2]["layers.0.bias"])


def test_a_stopped_run_with_no_checkpoint_is_not_started_over(script, train, run_dir, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(script.Run, "record", stop_at(script, 45))
        train(checkpoint_frequency=0)
    before = snapshot(run_dir)
    with pytest.raises(script.Refusal, match="no checkpoint"):
        train()
    assert snapshot(run_dir) == before


def test_nor_does_a_finished_run_go_back_to_an_older_checkpoint(script, train):
    train()
    train(total_timesteps=90, checkpoint_frequency=0)
    with pytest.raises(script.Refusal, match="outdated"):
        train(total_timesteps=120)


def test_the_original_command_takes_back_an_extension_that_was_stopped(script, train, run_dir, tmp_path, monkeypatch):
    train()
    finished = shutil.copytree(run_dir, tmp_path / "finished")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(script.Run, "record", stop_at(script, 100))
        patch.setattr(script, "evaluate", lambda agent, env: [1e6, 0.0])
        train(total_timesteps=10**6)
    assert len(eval_rows(run_dir)) == 3
    monkeypatch.setattr(sys, "argv", ["script", *flags(run_dir=run_dir)])
    script.main()
    assert_same_result(run_dir, finished)
    assert (run_dir / "config.json").read_text() == (finished / "config.json").read_text()
    assert tensorboard(run_dir)["eval/episodic_return"][:, 0].tolist() == [30, 60]


@pytest.mark.parametrize("eval_frequency", [0, 30])
def test_a_finished_run_changes_nothing(script, train, run_dir, monkeypatch, capsys, eval_frequency):
    trained = train(eval_frequency=eval_frequency)
    before = snapshot(run_dir)
    assert train(eval_frequency=eval_frequency).act(np.ones(1)) == trained.act(np.ones(1))
    assert snapshot(run_dir) == before

    for path in before:
        if path.name not in ("config.json", "eval.csv"):
            path.unlink()
    before = snapshot(run_dir)
    monkeypatch.setattr(sys, "argv", ["script", *flags(run_dir=run_dir, eval_frequency=eval_frequency)])
    script.main()
    assert "is finished" in capsys.readouterr().out and snapshot(run_dir) == before
    with pytest.raises(script.Refusal, match="no checkpoint to go on from"):
        train(eval_frequency=eval_frequency, total_timesteps=90)
    assert before.items() <= snapshot(run_dir).items()


@pytest.mark.parametrize(
    "change", [{"seed": 2}, {"gamma": 0.5}, {"hidden_sizes": (16, 8)}, {"saturation_penalty": 0}, toy(limit=4)], ids=str
)
def test_changed_settings_are_refused_by_name(script, train, run_dir, change):
    train()
    with pytest.raises(script.Refusal, match=f"another run: its {next(iter(change))} is"):
        train(**change)
    assert len(eval_rows(run_dir)) == 2


def test_a_run_is_never_cut_back(script, train, run_dir):
    train()
    with pytest.raises(script.Refusal, match="has passed --total-timesteps"):
        train(total_timesteps=30)
    assert len(eval_rows(run_dir)) == 2


def test_another_algorithms_directory_is_refused(script, train, run_dir):
    name = ALGORITHMS[ALGORITHMS.index(script.Args.exp_name) - 1]
    other = importlib.import_module(f"{name}_continuous")
    other.train(other.Args(**TINY, run_dir=run_dir))
    with pytest.raises(script.Refusal, match=f"its algorithm is {name}$"):
        train()


def test_results_without_their_config_are_not_overwritten(script, train, run_dir):
    run_dir.mkdir()
    (run_dir / "eval.csv").write_text("precious")
    with pytest.raises(script.Refusal, match="holds results"):
        train()
    assert (run_dir / "eval.csv").read_text() == "precious"


def test_a_directory_in_use_is_refused(train, run_dir):
    with filelock.FileLock(run_dir / ".lock"), pytest.raises(filelock.Timeout):
        train()
    assert not (run_dir / "config.json").exists()


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "swapped"])
def test_a_damaged_checkpoint_is_refused_and_kept(train, run_dir, damage):
    agent = train()
    path = run_dir / "checkpoint.pt"
    content = bytearray(path.read_bytes())
    content[content.index(agent.weights[0].numpy(force=True).tobytes())] ^= 1
    path.write_bytes({"cut": content[:5000], "flipped": content}.get(damage, b""))
    if damage == "swapped":
        shutil.copy(run_dir / "actor.pt", path)
    before = snapshot(run_dir)
    with pytest.raises((zipfile.BadZipFile, KeyError)):
        train(total_timesteps=90)
    assert snapshot(run_dir) == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_leaves_the_checkpoint(train, run_dir):
    train()
    (run_dir / "checkpoint.pt.tmp").symlink_to("/dev/full")
    with pytest.raises((RuntimeError, OSError)) as error:
        train(total_timesteps=90)
    assert "No space left" in str(error.getrepr())
    assert load(run_dir / "checkpoint.pt")["step"] == 60
    (run_dir / "checkpoint.pt.tmp").unlink()
    train(total_timesteps=90)
    assert [row["step"] for row in eval_rows(run_dir)] == ["30", "60", "90"]


def test_a_refusal_releases_the_lock(script, train):
    train()
    with pytest.raises(script.Refusal) as refusal:  # its traceback keeps the half-made Run alive
        train(seed=2)
    assert train(total_timesteps=90) and refusal.value
