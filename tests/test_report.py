import csv
import json

import pytest
from helpers import WITH_PROJECT, python

from mme_tools import extras
from mme_tools.report import plots, tables
from mme_tools.report.__main__ import report
from mme_tools.report.groups import find_groups
from mme_tools.runs import read_evaluations

CLEAN = "step,return_mean,return_std,q_estimate,q_true\n10,-1.5,0.25,,\n20,1234.5,2.0,3.0,4.0\n"


@pytest.fixture
def write_run(tmp_path):
    def write(name, returns=(1, 2), **changes):
        config = {"format_version": 1, "algorithm": "td3", "env_id": "Reacher-v4", "seed": 1, "eval_frequency": 10}
        config |= {"total_timesteps": 20, "finished_at": 20, "run_dir": name, **changes}
        path = tmp_path / "runs" / name
        path.mkdir(parents=True)
        (path / "config.json").write_text(json.dumps({"exp_name": config["algorithm"], **config}))
        rows = [f"{10 * index},{value},0,{value + 3},{value}" for index, value in enumerate(returns, 1)]
        (path / "eval.csv").write_text("\n".join([CLEAN.splitlines()[0], *rows]))
        return path

    return write


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_figures_in_the_tables(write_run, tmp_path, capsys):
    for seed in (1, 2, 3):
        write_run(f"td3/{seed}", [2 * seed + 10, seed], seed=seed)
        write_run(f"mme/{seed}", [0, seed + 5], seed=seed, algorithm="ddpg_mme")
    write_run("ddpg", algorithm="ddpg")
    report([tmp_path], tmp_path / "out")
    text = " ".join(capsys.readouterr().out.split())
    assert "| TD3 | 3 | 20 | 14 ± 2 | 2 [-0.4841, 4.484] | 2 | -4.17 ± 0.57 |" in text
    assert "| DDPG | 1 | 20 | 2 | 2 | 2 | -6.62 ± 2.27 |" in text
    assert "| DDPG-MME | TD3 | 5 [2.733, 7.267] | 1 | DDPG-MME |" in text
    assert "| TD3 | DDPG | 0 | 0.5 | can't tell |" in text
    assert "| 1: 6; 2: 7; 3: 8 |" in text and "| TD3 | 3 [3, 3] |" in text
    assert [row["final"] for row in read(tmp_path / "out/scores.csv")] == ["2.0", "2.0", "7.0"]
    assert [len(read(tmp_path / f"out/{name}.csv")) for name in ("comparisons", "seeds")] == [3, 7]
    for name in ("learning_curves", "q_values"):
        assert (tmp_path / f"out/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_different_settings_are_kept_apart_and_labelled(write_run, tmp_path):
    write_run("a", algorithm="ddpg_mme", num_critics=10)
    write_run("b", algorithm="ddpg_mme", num_critics=4)
    write_run("c", algorithm="ddpg_mme", num_critics=4, seed=2, device="cuda", checkpoint_frequency=5)
    write_run("d")
    write_run("e", exp_name="edited")
    groups, notes = find_groups([tmp_path, tmp_path / "runs/b"])
    labels = ["TD3", "TD3, exp_name=edited", "DDPG-MME, num_critics=4", "DDPG-MME, num_critics=10"]
    assert [(group.label, len(group.runs)) for group in groups] == list(zip(labels, [1, 1, 2, 1])) and not notes
    four, ten = (plots.line_styles(groups)[label] for label in labels[2:])
    assert four["color"] == ten["color"] and four["linestyle"] != ten["linestyle"]


def test_unusable_runs_are_named_and_left_out(write_run, tmp_path):
    write_run("a")
    write_run("copy")
    write_run("early", [5], seed=2, finished_at=0)
    write_run("future", seed=3, format_version=3)
    write_run("lost-row", [5], seed=4)
    (write_run("no-config", seed=5) / "config.json").unlink()
    (write_run("torn", seed=6) / "config.json").write_text("{")
    [group], notes = find_groups([tmp_path])
    assert group.column("return_mean").tolist() == [[1, 2]]
    causes = ["copy: a duplicate", "early: unfinished", "future: config.json does not have a format_version"]
    causes += ["lost-row: eval.csv has no row for step 20", "no-config: config.json can't", "torn: config.json is not"]
    assert all(cause in note for cause, note in zip(causes, notes, strict=True))


def test_small_scores_keep_their_digits_and_one_bad_seed_leaves_the_iqm(write_run, tmp_path, capsys):
    for seed, score in enumerate([0.001, 0.002, 0.003, 0.004, -12345.6]):
        write_run(f"{seed}", [0, score], seed=seed)
    report([tmp_path], tmp_path / "out")
    assert "0: 0.001; 1: 0.002; 2: 0.003; 3: 0.004; 4: -12346" in capsys.readouterr().out
    assert float(read(tmp_path / "out/scores.csv")[0]["final_iqm"]) == pytest.approx(0.002)


def test_a_console_in_cp1252(write_run, tmp_path):
    write_run("a", exp_name="实验")
    write_run("b")
    options = {"env": WITH_PROJECT | {"PYTHONIOENCODING": "cp1252"}, "encoding": "cp1252", "cwd": tmp_path}
    result = python("-m", "mme_tools.report", "runs", **options)
    assert result.returncode == 0 and "A - B" in result.stdout
    assert "实验" in (tmp_path / "runs/report/report.md").read_text()


def test_links_are_followed_once_and_a_broken_one_is_named(write_run, tmp_path):
    write_run("a/1")
    write_run("b", seed=2)
    links = {"sweep": "../runs/a", "again": "../runs/a/1", "one": "../runs/b", "loop": ".", "gone": "nowhere"}
    (tmp_path / "links").mkdir()
    for name, target in links.items():
        (tmp_path / "links" / name).symlink_to(target)
    [group], notes = find_groups([tmp_path / "links"])
    assert list(group.runs) == [1, 2] and notes == [f"Left out {tmp_path}/links/gone: a broken link"]


def test_a_missing_penalty_is_zero_and_other_code_is_named(write_run, tmp_path):
    write_run("old")
    write_run("off", seed=2, format_version=2, saturation_penalty=0, versions={"script": "abc"})
    write_run("on", seed=3, format_version=2, saturation_penalty=1e-5)
    groups, notes = find_groups([tmp_path])
    runs = {group.label: list(group.runs) for group in groups}
    assert runs == {"TD3, saturation_penalty=0.0": [1, 2], "TD3, saturation_penalty=1e-05": [3]}
    assert notes == ["The seeds of TD3, saturation_penalty=0.0 on Reacher-v4 ran on different versions of the script"]


def test_a_large_sweep_is_compared_with_its_best_only(write_run, tmp_path):
    for size in range(30):
        write_run(f"{size}", [0, -abs(size - 7)], batch_size=size)
    rows = tables.comparison_rows(find_groups([tmp_path])[0])
    assert [row["a"] for row in rows] == ["TD3, batch_size=7"] * 29


def test_users_text_stays_text(write_run, tmp_path):
    write_run("a", env_id="=A|$\\x$<b>")
    report([tmp_path], tmp_path / "out")
    assert r"=A\|\$\\x\$\<b>" in (tmp_path / "out/report.md").read_text()
    assert read(tmp_path / "out/scores.csv")[0]["task"].startswith("'=A")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "My run\n\n" + CLEAN.upper() + ",,,,\n\n",
        'q_true,"step", return_mean,return_std,q_estimate,note\n4,2.0E+1,"1234.5",2,3,best\n,10,-1.5,0.25\n',
    ],
)
def test_eval_csv_saved_again_reads_the_same(tmp_path, text):
    results = []
    for content in (CLEAN, text):
        (tmp_path / "eval.csv").write_bytes(content.encode())
        results.append(repr(read_evaluations(tmp_path)))
    assert results[0] == results[1] and "1234.5" in results[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",", ";").replace(".", ",").encode(), "line 2: return_mean is '-1,5'"),
        (CLEAN.replace("1234.5", "1,234.5").encode(), "line 3 has more cells"),
        (CLEAN.replace("1234.5", "nan").encode(), "line 3: return_mean is 'nan'"),
        (CLEAN.replace("20,", "10,").encode(), "step 10 is repeated"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"", "no header"),
    ],
)
def test_or_the_cause_is_named(tmp_path, content, message):
    (tmp_path / "eval.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_evaluations(tmp_path)


def test_nothing_to_report(tmp_path):
    for directory, message in (tmp_path, "No finished run"), (tmp_path / "typo", "not a directory"):
        with pytest.raises(SystemExit, match=message):
            report([directory], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    with pytest.raises(SystemExit, match=r"matplotlib.*\.\[report\]"):
        report([tmp_path])
