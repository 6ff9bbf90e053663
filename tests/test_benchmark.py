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

    def make(body, finishes=True, **variables):
        finish = """echo '{"finished_at": 5}' >"$7/config.json"\n""" if finishes else ""
        variables["PYTHON"] = program(tmp_path / "a python", finish + body)
        variables["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
        inherited = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        return {"cwd": tmp_path, "env": inherited | variables}

    return make


def logs(tmp_path):
    return [path.read_text().strip() for path in sorted(tmp_path.rglob("log.txt"))]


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
    program(tmp_path / "scontrol", "")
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


def test_a_job_that_did_not_train_has_failed(options):
    result = run(BENCHMARK, "--envs", "A", "--algos", "td3", "--seeds", "1", **options("", finishes=False))
    assert result.returncode == 1 and "[1/1] FAILED" in result.stdout


def test_what_is_given_twice_runs_once():
    result = run(BENCHMARK, "--envs", "A B A", "--algos", "td3 td3", "--seeds", "8 08 8", "--dry-run")
    assert [line.split("benchmark/")[-1] for line in result.stdout.splitlines()] == ["A/td3/seed8", "B/td3/seed8"]


def test_the_users_thread_settings_change_neither_the_workers_nor_the_jobs(options, tmp_path):
    program(tmp_path / "nproc", 'echo "${OMP_NUM_THREADS:-3}"')  # as the real one does
    settings = options("echo $OMP_NUM_THREADS $MKL_NUM_THREADS", OMP_NUM_THREADS="1", MKL_NUM_THREADS="8")
    result = run(BENCHMARK, "--envs", "A", "--seeds", "1", **settings)
    assert [line[:7] for line in result.stdout.splitlines()[:3]] == ["started"] * 3
    assert logs(tmp_path) == ["1 1"] * 3


@pytest.mark.parametrize(
    ("variables", "flags", "expected"),
    [
        ({}, [], ["GPU-a", "GPU-b", "GPU-a"]),
        ({"CUDA_VISIBLE_DEVICES": "5,3"}, [], ["5", "3", "5"]),
        ({"CUDA_VISIBLE_DEVICES": ""}, [], [""] * 3),
        ({}, ["--device", "cuda:1"], ["all"] * 3),
    ],
)
def test_workers_are_spread_over_the_gpus(options, tmp_path, variables, flags, expected):
    program(tmp_path / "nvidia-smi", "echo GPU-a; echo GPU-b")
    settings = options("echo ${CUDA_VISIBLE_DEVICES-all}", **variables)
    run(BENCHMARK, "--envs", "A", "--algos", "td3", "--seeds", "1 2 3", "--workers", "3", "--", *flags, **settings)
    assert logs(tmp_path) == expected


def test_slurms_script_does_not_grow_with_the_jobs_and_the_array_has_a_limit(options, tmp_path):
    program(tmp_path / "sbatch", "wc -c")
    program(tmp_path / "scontrol", "echo 'MaxArraySize            = 1200'")
    few, many, too_many = (
        run(BENCHMARK, "--slurm", "--seeds", " ".join(map(str, range(seeds))), **options("")) for seeds in (1, 100, 101)
    )
    assert int(many.stdout) - int(few.stdout) < 1200
    assert too_many.returncode == 2 and "1212 jobs exceed Slurm's MaxArraySize of 1200" in too_many.stderr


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
