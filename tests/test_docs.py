"""The docs quote the real code, and their examples do what they say."""

import re
import shlex
import subprocess
import sys
import time

import gymnasium as gym
import pytest
from forked import forked_python
from helpers import ROOT, eval_rows

import td3_continuous as td3
from results import update_docs

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def programs(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("quote", programs("docs/algorithms.md")[:-1], ids=lambda quote: quote.splitlines()[1][:30])
def test_the_lesson_quotes_the_scripts(quote):
    heading, *lines = quote.splitlines()
    source = (ROOT / heading.removeprefix("# ")).read_text()
    assert set(lines) <= set(map(str.strip, source.splitlines()))


def test_the_lessons_own_rule_takes_one_function_and_one_line(tmp_path):
    function = programs("docs/algorithms.md")[-1]
    [line] = re.findall(r"`(Contender.*?)`", (ROOT / "docs/algorithms.md").read_text())
    example = (ROOT / "examples/known_q.py").read_text().replace("def plain_mean", function + "def plain_mean")
    (tmp_path / "known_q.py").write_text(example.replace('Contender("TD3"', line + 'Contender("TD3"'))
    result = forked_python("known_q.py", "--seeds", 2, "--steps", 200, cwd=tmp_path)
    assert "| median of 4 " in result.stdout, result.stderr


def test_the_readmes_quick_start_learns_and_its_policy_plays(tmp_path):
    [command] = re.findall(r"^python (.*Pendulum-v1(?:.*\\\n)*.*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    script, *flags = shlex.split(command.replace("\\\n", ""))
    run_dir, returns = tmp_path / "runs/pendulum", []
    deadline = time.monotonic() + 300
    with subprocess.Popen([sys.executable, ROOT / script, *flags], cwd=tmp_path) as training:
        # The README plays the best actor, so the steps after the first good one would only cost time.
        while training.poll() is None and time.monotonic() < deadline and all(score <= -300 for score in returns):
            time.sleep(0.5)
            if (run_dir / "eval.csv").exists():
                returns = [float(row["return_mean"]) for row in eval_rows(run_dir)]
        training.kill()
    assert returns[0] < -900 and max(returns) > -300
    [program] = programs("README.md")
    result = forked_python("-c", f"{program}\nprint(reward)", cwd=tmp_path)
    assert -17 < float(result.stdout) <= 0, result.stderr


def test_the_scaling_recipe_gives_the_agent_small_observations():
    def big():
        space = gym.spaces.Box(-8000, 8000, (3,))
        return gym.wrappers.TransformObservation(gym.make("Pendulum-v1"), lambda obs: 1000 * obs, space)

    gym.register("Big-v0", big)
    exec(programs("docs/environments.md")[1], {"gym": gym})
    scaled, plain = td3.Environment("Scaled-v0"), td3.Environment("Pendulum-v1")
    assert scaled.new_episode(seed=0) == pytest.approx(plain.new_episode(seed=0))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_results_page_shows_the_stored_runs():
    assert update_docs.updated_page() == (ROOT / "docs/results.md").read_text()


def test_the_readmes_cheetah_runs():
    [run_dir] = re.findall(r"^python -m mme_tools.play (results\S+)", (ROOT / "README.md").read_text(), re.MULTILINE)
    played = float(forked_python("-m", "mme_tools.play", run_dir, cwd=ROOT).stdout.split()[1])
    # Loose, because another processor takes the simulation down another path.
    assert played == pytest.approx(float(eval_rows(ROOT / run_dir)[-1]["return_mean"]), rel=0.2)
