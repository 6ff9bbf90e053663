"""The commands of the docs, one after another, for real."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

from forked import forked_python
from helpers import ROOT, eval_rows, flags, python, run, snapshot

from mme_tools.speed.training import lap, start


def test_sweep_report_and_play(tmp_path):
    jobs = ["--envs", "Reacher-v4", "--algos", "ddpg_mme", "--seeds", "1"]
    sweep = [ROOT / "benchmark.sh", *jobs, "--out", "my sweep", "--", *flags()[2:]]
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHON": sys.executable}}
    assert run(*sweep, **options).returncode == 0
    before = snapshot(tmp_path)
    assert run(*sweep, **options).returncode == 0
    assert {path.name for path, state in snapshot(tmp_path).items() if before[path] != state} == {"log.txt"}

    run_dir = tmp_path / "my sweep/Reacher-v4/ddpg_mme/seed1"
    score = f"{float(eval_rows(run_dir)[-1]['return_mean']):.4g}"
    report = python("-m", "mme_tools.report", "my sweep", "--out", "report", cwd=tmp_path)
    assert (report.returncode, report.stderr) == (0, "")
    assert re.search(rf"DDPG-MME +\| 1 +\| 60 +\| .* \| {score} ", report.stdout)
    assert f"Return {score}" in forked_python("-m", "mme_tools.play", run_dir).stdout


def test_the_installed_command_trains_on_the_docs_example(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "runs", "results", "build"))
    install = python(
        "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site, source
    )
    assert install.returncode == 0, install.stderr
    assert {path.name for path in site.glob("bin/*")} == {"ddpg", "td3", "ddpg-mme"}
    tools = [{path.relative_to(top) for path in top.glob("mme_tools/**/*.py")} for top in (ROOT, site)]
    assert tools[0] == tools[1]

    page = (ROOT / "docs/environments.md").read_text()
    module, _, program = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    [arguments] = re.findall(r"^python ddpg_mme_continuous.py (.*)", page, re.MULTILINE)
    (tmp_path / "heater.py").write_text(module)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    result = run("bash", "-c", f"site/bin/ddpg-mme {arguments}", **options)
    assert (result.returncode, result.stderr) == (0, "")
    rows = eval_rows(tmp_path / "runs/heater")
    assert float(rows[-1]["return_mean"]) > float(rows[0]["return_mean"]) / 2
    result = python("-c", program, **options)
    assert result.returncode == 0 and "The run is in runs" in result.stdout, result.stderr


def test_the_lower_bounds_are_the_versions_under_test():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = dict(re.findall(r"^([\w-]+)\S*==([\d.]+)", "".join(map(Path.read_text, ROOT.glob("requirements*"))), re.M))
    extras = project["optional-dependencies"]
    assert any(requirement.startswith("pygame-ce") for requirement in extras["video"])
    for requirement in project["dependencies"] + extras["report"] + extras["video"] + extras["onnx"]:
        name, lowest = re.match(r"([\w-]+)\S*>=([\d.]+)", requirement).groups()
        assert pins[name] in (lowest, f"{lowest}.0")


def test_the_speed_benchmarks_clock_holds_a_script_between_laps():
    process = start("ours", "k4-64", warm_up=4, lap_seconds=0.01)
    try:
        assert float(process.read("lap")) == 0
        assert all(lap(process) > 0 for _ in range(3))
        assert process.popen.poll() is None
    finally:
        process.close()
