"""Reload a run's actor: repeat its last evaluation, record it, or export it."""

import dataclasses
import importlib
import json
import math
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import tyro

from mme_tools import video as recording
from mme_tools.export import export_onnx
from mme_tools.extras import require
from mme_tools.runs import read_config, read_evaluations


def load(run_dir: Path, **env_kwargs: Any) -> tuple[ModuleType, Any, Any]:
    """The run's script, an agent on the CPU whose actor is the trained one, and the run's environment."""
    config = read_config(run_dir)
    module = f"{config['algorithm']}_continuous"
    try:
        script = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(f"it needs {module}.py in the working directory ({error})")
    settings = {field.name: config[field.name] for field in dataclasses.fields(script.Args) if field.name in config}
    args = script.Args(**settings | {"device": "cpu"})
    env = script.Environment(args.env_id, json.dumps(json.loads(args.env_kwargs) | env_kwargs))
    agent = script.Agent(args, env.obs_size, env.action_size)
    with script.refuse_errors(f"Can't load {run_dir / 'actor.pt'}, which is damaged, gone or another network's"):
        agent.actor.load_state_dict(torch.load(run_dir / "actor.pt", map_location="cpu", weights_only=True))
    return script, agent, env


def play(run_dir: Path, /, video: Path | None = None, onnx: Path | None = None) -> None:
    """Repeat a run's last evaluation with its saved actor.

    Args:
        run_dir: the run's directory
        video: record the first episode to this .mp4 or .gif file
        onnx: export the policy, from flat observations to the task's own actions, to this file
    """
    for path in filter(None, (video, onnx)):
        if path.is_dir() or not path.parent.is_dir():
            sys.exit(f"Can't write {path}: it must name a file in a directory that exists")
    if onnx:
        require("onnx", "onnx", "onnxscript", "onnxruntime")
    if video:
        recording.prepare(video)
    torch.set_flush_denormal(True)  # both as in training, so that the bits are the same
    torch.set_num_threads(1)
    try:
        rows = read_evaluations(run_dir) if (run_dir / "eval.csv").exists() else {}
        script, agent, env = load(run_dir, **({"render_mode": "rgb_array"} if video else {}))
    except ValueError as error:
        sys.exit(f"Can't play {run_dir}: {error}")

    if video:
        env.env = recording.Recorder(env.env, video)
    with env:
        mean, std, *_ = script.evaluate(agent, env)  # the Q figures mean nothing: the critics are not reloaded
    print(f"Return {mean:.2f} +- {std:.2f} over {agent.args.eval_episodes} episode(s)")
    if rows:
        recorded = rows[max(rows)]["return_mean"]
        if math.isclose(mean, recorded, rel_tol=1e-9):
            print(f"That is the same as the run's last evaluation, at step {max(rows)}")
        else:
            print(f"The run's last evaluation gave {recorded:.2f}. Another processor or library version can cause that")
    if onnx:
        export_onnx(agent.actor, env, onnx)
    for path in filter(None, (video, onnx)):
        print(f"Wrote {path}")


if __name__ == "__main__":
    tyro.cli(play)
