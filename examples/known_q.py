"""Trains the real agents on a task whose true Q is 0, so that all a critic believes is bias.

Run: python examples/known_q.py
"""

import importlib
import io
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
import tyro
from torch import Tensor
from tqdm import tqdm

sys.path.append(str(Path(__file__).parents[1]))  # the checkout

from mme_tools.extras import require

require("report", "matplotlib", "scipy", "tabulate")

import matplotlib
from matplotlib.figure import Figure

from mme_tools.markdown import table
from mme_tools.report import plots, scores
from mme_tools.runs import read_evaluations

# Values lag by d / (tau * (1 - gamma)) = 400 updates, which is too little to explain the result.
SETTINGS = {"gamma": 0.9, "tau": 0.05, "hidden_sizes": (64, 64), "learning_starts": 1000}
EVAL_FREQUENCY = 200


class Noise(gym.Env):
    """Actions change nothing, and rewards average 0. So every true Q is 0."""

    observation_space = gym.spaces.Box(-1, 1, (8,))
    action_space = gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 8), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        return self.np_random.uniform(-1, 1, 8), self.np_random.normal(), False, False, {}


gym.register("Noise-v0", Noise, max_episode_steps=200)


@dataclass
class Contender:
    label: str
    algorithm: str
    critics: int | None = None
    rule: Callable[[Tensor], Tensor] | None = None  # in place of the script's target_value


def plain_mean(q: Tensor) -> Tensor:
    """The control: as many critics as DDPG-MME has, but no minimum. q is (critics, batch)."""
    return q.mean(dim=0)


def contenders(num_critics: tuple[int, ...]) -> list[Contender]:
    """To try a rule of your own, write a function like plain_mean and add a line like its own."""
    return [
        Contender("DDPG", "ddpg"),
        *[Contender(f"mean of {k}", "ddpg_mme", k, plain_mean) for k in num_critics],
        *[Contender(f"DDPG-MME, k = {k}", "ddpg_mme", k) for k in num_critics],
        Contender("TD3", "td3"),
    ]


def train(contender: Contender, seed: int, steps: int) -> tuple[list[float], float, float]:
    """The curve of estimated Q; then, across states, the spread of V and two critics' correlation."""
    script = importlib.import_module(f"{contender.algorithm}_continuous")

    class Agent(script.Agent):  # type: ignore[name-defined]
        target_value = staticmethod(contender.rule or script.target_value)

    settings = SETTINGS | {"seed": seed, "total_timesteps": steps, "eval_frequency": EVAL_FREQUENCY, "eval_episodes": 1}
    settings |= {"num_critics": contender.critics} if contender.critics else {}
    with tempfile.TemporaryDirectory() as run_dir, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        agent = script.train(script.Args("Noise-v0", run_dir=run_dir, device="cpu", **settings), Agent)
        curve = [row["q_estimate"] for row in read_evaluations(Path(run_dir)).values()]

    obs = 2 * torch.rand(10_000, 8) - 1
    errors = torch.stack([critic(obs, agent.target_actor(obs)) for critic in agent.target_critics]).detach()
    correlation = torch.corrcoef(errors)[0, 1].item() if len(errors) > 1 else np.nan
    return curve, agent.target_value(errors).std().item(), correlation


def with_interval(by_seed: np.ndarray) -> str:
    low, high = scores.interval(by_seed)
    return "" if np.isnan(low) else f"{by_seed.mean():.2f} ± {(high - low) / 2:.2f}"


@matplotlib.rc_context(plots.THEME)
def plot(results: list[tuple[Contender, np.ndarray]], path: Path) -> None:
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="environment steps", ylabel="estimated Q")
    styles: plots.Styles = {"true Q": {"color": "black", "linewidth": 1}}
    axes.axhline(0, **styles["true Q"])
    for contender, curves in results:  # curves is (seeds, evaluations)
        colour = plots.SPARE_COLOURS[0] if contender.rule else plots.COLOURS[contender.algorithm]
        alike = sum(style["color"] == colour for style in styles.values())
        styles[contender.label] = {"color": colour, "linestyle": plots.DASHES[alike % len(plots.DASHES)]}
        steps = EVAL_FREQUENCY * np.arange(1, curves.shape[1] + 1)
        axes.plot(steps, curves.mean(axis=0), **styles[contender.label])
        low, high = np.transpose([scores.interval(by_seed) for by_seed in curves.T])
        axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    plots.finish(figure, styles, f"Means of {len(curves)} seeds, with 95% intervals.", path)


def main(
    num_critics: tuple[int, ...] = (4,),
    seeds: int = 5,
    steps: int = 8000,
    figure: Path = Path("known_q.png"),
    finals: Path | None = None,
) -> None:
    """Show each algorithm's bias on a task whose true Q is 0.

    Args:
        num_critics: the values of k to try, such as 3 4 6 10
        seeds: runs of each contender
        steps: length of a run, of which the first 1,000 make no update
        figure: the PNG file to write
        finals: a JSON file for each seed's final Q
    """
    if min(num_critics, default=3) < 3 or seeds < 2 or steps < 1 or steps % EVAL_FREQUENCY:
        sys.exit(f"--num-critics must be at least 3, --seeds at least 2, and --steps a multiple of {EVAL_FREQUENCY}")
    if figure.suffix != ".png" or not figure.parent.is_dir():
        sys.exit(f"--figure must name a .png file in a directory that exists, not {figure}")
    os.environ["OMP_NUM_THREADS"] = "1"  # the runs go side by side
    field = contenders(num_critics)
    jobs = [(contender, seed, steps) for contender in field for seed in range(1, seeds + 1)]
    with ProcessPoolExecutor() as pool:
        runs = list(tqdm(pool.map(train, *zip(*jobs)), total=len(jobs), unit="run", disable=None))

    rows, results = [], []
    for contender, its_runs in zip(field, itertools.batched(runs, seeds, strict=True)):
        curves, spreads, correlations = map(np.array, zip(*its_runs))
        rows.append([contender.label, *map(with_interval, (scores.final(curves), spreads, correlations))])
        results.append((contender, curves))
    plot(results, figure)
    print(table(["target rule", "final Q (truth: 0)", "spread of V", "correlation"], rows))
    print(f"\nMeans of {seeds} seeds, ± half the 95% interval. Wrote {figure}")
    if finals:
        by_label = {contender.label: scores.final(curves).tolist() for contender, curves in results}
        finals.write_text(json.dumps(by_label, indent=2) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
