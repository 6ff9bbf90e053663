"""Run directories of every format version keep opening. Those in stored/ are never written again."""

import shutil

import pytest
from helpers import ROOT, TINY, eval_rows, load

import ddpg_mme_continuous as mme
from mme_tools.play import play
from mme_tools.report.groups import find_groups


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/stored/*")), ids=lambda path: path.name)
def test_it_reports_plays_and_goes_on(stored, run_dir, capsys):
    shutil.copytree(stored, run_dir)
    [group], notes = find_groups([run_dir])
    assert (group.column("step").tolist(), notes) == ([[30, 60]], [])
    play(run_dir)
    assert f"Return {group.column('return_mean')[0, -1]:.2f}" in capsys.readouterr().out

    mme.train(mme.Args(**TINY | {"hidden_sizes": (4,), "total_timesteps": 90, "run_dir": run_dir}))
    assert "from step 60" in capsys.readouterr().out
    assert eval_rows(run_dir)[:-1] == eval_rows(stored)
    [before], [after] = (load(directory / "checkpoint.pt")["buffer"] for directory in (stored, run_dir))
    assert after[: len(before)].equal(before)
