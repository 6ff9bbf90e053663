"""benchmark.sh. Most tests put a shell script in Python's place; test_workflow.py runs a real sweep."""

import os
import shlex
import signal
import subprocess
import time

import pytest
from helpers import ROOT, run

BENCHMARK = ROOT / "benchmark.sh"
AWKWARD = "a b $(touch ran) `touch ran` 'q\" *;%j"


def program(path, body):
    path.write_text(f"#!/usr/bin/env bash\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def options(tmp_path):
    """Options for subprocess that make each job run some shell code. In it, $5 is the seed."""
    return lambda body: {"cwd": tmp_path, "env": os.environ | {"PYTHON": program(tmp_path / "a python", body)}}


def test_the_default_is_the_papers_experiment_with_seeds_outermost(tmp_path):
    commands = list(map(shlex.split, run(BENCHMARK, "--dry-run", cwd=tmp_path).stdout.splitlines()))
    assert [command[-1] for command in commands] == [
        f"runs/benchmark/{task}-v4/{algorithm}/seed{seed}"
        for seed in range(1, 11)
        for task in ("InvertedPendulum", "InvertedDoublePendulum", "Reacher", "HalfCheetah")
        for algorithm in ("ddpg", "td3", "ddpg_mme")
    ]
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("slurm", [[], ["--slurm"]])
def test_text_stays_text(options, tmp_path, slurm):
    settings = options('printf "%s\\n" "$OMP_NUM_THREADS" "${@:2}"')
    program(tmp_path / "sbatch", 'echo "$@"; job=$(cat); cd /; SLURM_ARRAY_TASK_ID=1 bash -c "$job"')
    settings["env"]["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    sweep = ["--envs", "m:lab/A-v0", "--algos", "td3", "--seeds", "3 7", "--workers", "5", "--out", AWKWARD]
    result = run(BENCHMARK, *sweep, *slurm, "--", "--exp-name", AWKWARD, **settings)
    assert result.returncode == 0 and ("--array 0-1%5" if slurm else "[2/2] finished") in result.stdout
    run_dir = f"{AWKWARD}/m-lab-A-v0/td3/seed7"
    expected = ["1", "--env-id", "m:lab/A-v0", "--seed", "7", "--run-dir", run_dir, "--exp-name", AWKWARD]
    assert (tmp_path / run_dir / "log.txt").read_text().splitlines() == expected
    assert not (tmp_path / "ran").exists()


def test_failed_and_killed_jobs_are_listed_and_stop_no_others(options):
    settings = options("case $5 in 1) exit 3;; 2) kill -9 $$;; esac")
    result = run(BENCHMARK, "--envs", "A", "--algos", "td3", "--seeds", "1 2 3", "--workers", "1", **settings)
    assert result.returncode == 1 and "[3/3] finished" in result.stdout
    assert result.stderr.splitlines()[-2:] == [f"runs/benchmark/A/td3/seed{seed}/log.txt" for seed in (1, 2)]


def test_workers_limit_the_jobs_and_ctrl_c_leaves_none(options, tmp_path):
    settings = options("touch $$.pid; exec sleep 100")
    settings["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([BENCHMARK, "--workers", "3"], stdout=subprocess.DEVNULL, **settings) as sweep:
        while len(list(tmp_path.glob("*.pid"))) < 3 and sweep.poll() is None:
            time.sleep(0.05)
        time.sleep(0.5)
        sweep.send_signal(signal.SIGINT)
    assert sweep.returncode == 130 and len(list(tmp_path.glob("*.pid"))) == 3
    for path in tmp_path.glob("*.pid"):
        with pytest.raises(ProcessLookupError):
            os.kill(int(path.stem), 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--algos sac", "unknown algorithm sac"),
        ("--seeds 1,2", "--seeds takes whole numbers"),
        ("--workers 0", "--workers must be"),
        ("--out", "--out needs a value"),
        ("--gamma 0.9", "go after --"),
        ("-- --seed 3", "--seed is set for each job"),
    ],
)
def test_bad_options(tmp_path, arguments, message):
    result = run(BENCHMARK, *arguments.split(), cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr and not any(tmp_path.iterdir())
