"""Run directories of every format version keep opening. Those in stored/ are never written again."""

import json
import shutil

import pytest
from helpers import ROOT, TINY, eval_rows, load, stop_at

import ddpg_mme_continuous as mme
from mme_tools.play import play
from mme_tools.report.groups import find_groups


def train(run_dir, **changes):
    return mme.train(mme.Args(**TINY | {"hidden_sizes": (4,), "run_dir": run_dir} | changes))


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/stored/*")), ids=lambda path: path.name)
def test_it_reports_plays_and_goes_on(stored, run_dir, capsys):
    shutil.copytree(stored, run_dir)
    [group], notes = find_groups([run_dir])
    assert (group.column("step").tolist(), notes) == ([[30, 60]], [])
    play(run_dir)
    assert f"Return {group.column('return_mean')[0, -1]:.4g} " in capsys.readouterr().out

    for total in (90, 120):
        agent = train(run_dir, total_timesteps=total)
        assert f"from step {total - 30}" in capsys.readouterr().out
        assert agent.args.saturation_penalty == (0 if stored.name == "format1" else 1e-5)
    assert eval_rows(run_dir)[:-2] == eval_rows(stored)
    [before], [after] = (load(directory / "checkpoint.pt")["buffer"] for directory in (stored, run_dir))
    assert after[: len(before)].equal(before)


def test_format_1_takes_no_penalty(run_dir):
    shutil.copytree(ROOT / "tests/stored/format1", run_dir)
    with pytest.raises(mme.Refusal, match="its saturation_penalty is"):
        train(run_dir, total_timesteps=90, saturation_penalty=1e-3)


def test_format_1_comes_back_from_a_stopped_extension(run_dir, monkeypatch):
    shutil.copytree(ROOT / "tests/stored/format1", run_dir)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(mme.Run, "record", stop_at(mme, 100))
        patch.setattr(mme, "evaluate", lambda agent, env: [1e6, 0.0])
        train(run_dir, total_timesteps=1000)
    config = json.loads((run_dir / "config.json").read_text())
    (run_dir / "config.json").write_text(json.dumps(config | {"finished_at": 60}))  # as format 1's scripts left it
    train(run_dir)
    assert len(eval_rows(run_dir)) == 2 and not (run_dir / "best_actor.pt").exists()
