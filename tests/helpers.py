import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

ROOT = Path(__file__).parents[1]
ALGORITHMS = ["ddpg", "td3", "ddpg_mme"]
DEVICE = os.getenv("TEST_DEVICE", "cpu")
TINY = {
    "env_id": "toy_envs:Toy-v0",
    "device": DEVICE,
    "total_timesteps": 60,
    "learning_starts": 20,
    "batch_size": 16,
    "hidden_sizes": (16, 16),
    "eval_frequency": 30,
    "eval_episodes": 2,
}
WITH_PROJECT = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}


def flags(**changes):
    """TINY, with some changes, as command-line arguments."""
    words = []
    for name, value in (TINY | changes).items():
        words += [f"--{name.replace('_', '-')}", *map(str, value if isinstance(value, tuple) else [value])]
    return words


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)


def python(*arguments, **options):
    return run(sys.executable, *arguments, **{"env": WITH_PROJECT, **options})


def toy(**kwargs):
    return {"env_kwargs": json.dumps(kwargs)}


def register(env_class, **kwargs):
    """An id for an environment whose arguments JSON can't hold."""
    env_id = f"Local{len(gym.registry)}-v0"
    gym.register(env_id, lambda: env_class(**kwargs))
    return env_id


def stop_at(script, last_step):
    """A stand-in for Run.record that acts as Ctrl-C does."""
    record = script.Run.record

    def stop(run, step, *rest):
        if step == last_step:
            raise KeyboardInterrupt
        record(run, step, *rest)

    return stop


def eval_rows(run_dir):
    return list(csv.DictReader((run_dir / "eval.csv").read_text().splitlines()))


def load(path):
    return torch.load(path, map_location="cpu", weights_only=True)


def stored_rows(run_dir):
    checkpoint = load(run_dir / "checkpoint.pt")
    return torch.cat(checkpoint["buffer"]).numpy().reshape(-1, 5)  # for one observation and one action


def assert_same_result(first, second):
    assert (first / "eval.csv").read_bytes() == (second / "eval.csv").read_bytes()
    for name in ("actor.pt", "best_actor.pt"):
        torch.testing.assert_close(load(first / name), load(second / name), rtol=0, atol=0)


def snapshot(directory):
    files = [path for path in directory.rglob("*") if path.is_file() and path.name != ".lock"]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def tensorboard(run_dir):
    events = EventAccumulator(str(run_dir), size_guidance={"scalars": 0}).Reload()
    return {tag: np.array([(e.step, e.value) for e in events.Scalars(tag)]) for tag in events.Tags()["scalars"]}
