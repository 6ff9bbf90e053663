"""Reload a run's actor: score it, watch it, record it, or export it."""

import math
import sys
import warnings
from pathlib import Path

import torch
import tyro

from mme_tools import rendering
from mme_tools.digits import rounded
from mme_tools.export import export_onnx
from mme_tools.extras import require
from mme_tools.imports import no_imports_from
from mme_tools.policy import load_policy
from mme_tools.runs import read_evaluations


def compare(mean: float, rows: dict[int, dict[str, float]], best: bool) -> str:
    step = max(rows, key=lambda step: rows[step]["return_mean"] if best else step)
    recorded, which = rows[step]["return_mean"], "best" if best else "last"
    if math.isclose(mean, recorded, rel_tol=1e-9):
        return f"That is the same as the run's {which} evaluation, at step {step}"
    return f"The run's {which} evaluation gave {rounded(recorded)}. A GPU, or another processor or version, can do that"


def prepare_process() -> None:
    """As in training, so that the bits are the same, and the same two warnings are hidden."""
    import mujoco  # only now, since it picks its renderer on import

    torch.set_flush_denormal(True)
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", ".*(is out of date|settotalmass)")
    mujoco.set_mju_user_warning(warnings.warn)


def play(
    run_dir: Path,
    /,
    video: Path | None = None,
    onnx: Path | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    best: bool = False,
    watch: bool = False,
) -> None:
    """Score a run's saved actor. With no option, this repeats the run's last evaluation.

    Args:
        run_dir: the run's directory
        video: record the first episode to this .mp4 or .gif file
        onnx: export the policy, from flat observations to the task's own actions, to this file
        episodes: how many to play; by default, as many as in the run's evaluations
        seed: picks the episodes; any but the run's own gives episodes that no evaluation saw
        best: take the actor of the best evaluation, not the last
        watch: show the episodes in a window
    """
    if (episodes is not None and not 1 <= episodes <= 10**6) or (seed or 0) < 0:
        sys.exit("--episodes must be between 1 and 1,000,000, and --seed at least 0")
    for path in filter(None, (video, onnx)):
        if path.is_dir() or not path.parent.is_dir():
            sys.exit(f"Can't write {path}: it must name a file in a directory that exists")
    if onnx:
        require("onnx", "onnx", "onnxscript", "onnxruntime")
    if video or watch:
        rendering.prepare(video, watch)
    prepare_process()

    try:
        rows = read_evaluations(run_dir) if (run_dir / "eval.csv").exists() else {}
        policy = load_policy(run_dir, best)
        policy.args.eval_episodes = episodes or policy.args.eval_episodes
        policy.args.seed = policy.args.seed if seed is None else seed
        env = policy.make_env(render_mode="rgb_array") if video or watch else policy.make_env()
    except ValueError as error:
        sys.exit(f"Can't play {run_dir}: {error}")

    with env, no_imports_from(run_dir):
        if video or watch:
            env.env = rendering.show(env.env, video, watch)
        mean, std, *_ = policy.script.evaluate(policy.agent, env)  # the critics are untrained, so Q means nothing
    print(f"Return {rounded(mean)} +- {rounded(std)} over {policy.args.eval_episodes} episode(s)")
    if rows and episodes is None and seed is None:
        print(compare(mean, rows, best))
    if onnx:
        export_onnx(policy, onnx)
    for path in filter(None, (video, onnx)):
        print(f"Wrote {path}")


if __name__ == "__main__":
    tyro.cli(play)
