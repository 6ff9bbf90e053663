"""The docs quote the real code, and their examples do what they say."""

import dataclasses
import importlib
import re
import shutil
import textwrap

import pytest
from helpers import ALGORITHMS, ROOT, eval_rows, flags, python

from docs import update_results

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LESSON = (ROOT / "docs/algorithms.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", LESSON, re.DOTALL)


@pytest.mark.parametrize("quote", blocks("python")[:-1], ids=lambda quote: quote.splitlines()[1][:30])
def test_the_lesson_quotes_the_scripts(quote):
    heading, code = quote.split("\n", 1)
    source = (ROOT / heading.removeprefix("# ")).read_text()
    assert any("\n" + textwrap.indent(code, " " * depth) in source for depth in (4, 8, 12, 16))


def test_the_lessons_own_rule_simulates_trains_and_plays(tmp_path):
    copy = tmp_path / "median_continuous.py"
    shutil.copy(ROOT / "ddpg_mme_continuous.py", copy)
    for old, new in re.findall(r"^-(.*)\n\+(.*)", blocks("diff")[0], re.MULTILINE):
        assert copy.read_text().count(old) == 1
        copy.write_text(copy.read_text().replace(old, new))
    simulation = blocks("python")[-1]
    assert python("-c", simulation, cwd=tmp_path).stdout == simulation.split("# ")[-1]
    assert python(copy, *flags(run_dir="run"), cwd=tmp_path).returncode == 0
    assert '"algorithm": "median"' in (tmp_path / "run/config.json").read_text()
    assert "the same as" in python("-m", "mme_tools.play", "run", cwd=tmp_path).stdout


def test_every_flag_is_listed_with_its_numeric_default():
    listed = dict(re.findall(r"^\| `--([\w-]+)` \| (.*?) \|", (ROOT / "docs/runs.md").read_text(), re.MULTILINE))
    scripts = [importlib.import_module(f"{algorithm}_continuous") for algorithm in ALGORITHMS]
    fields = [field for script in scripts for field in dataclasses.fields(script.Args)]
    assert listed.keys() == {field.name.replace("_", "-") for field in fields}
    for field in fields:
        if field.type in (int, float):
            assert listed[field.name.replace("_", "-")] == f"{field.default:,}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_results_page_shows_the_stored_runs():
    short, [full] = update_results.stored_runs("short"), update_results.stored_runs("full")
    assert update_results.updated_page(short, full) == (ROOT / "docs/results.md").read_text()


def test_the_readmes_cheetah_runs():
    [run_dir] = re.findall(r"^python -m mme_tools.play (\S+)", (ROOT / "README.md").read_text(), re.MULTILINE)
    played = float(python("-m", "mme_tools.play", run_dir, cwd=ROOT).stdout.split()[1])
    # Loose, because another processor takes the simulation down another path.
    assert played == pytest.approx(float(eval_rows(ROOT / run_dir)[-1]["return_mean"]), rel=0.2)
