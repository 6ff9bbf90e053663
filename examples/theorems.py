"""Draws the theorems: simulated errors, sent through the scripts' own target_value.

Run: python examples/theorems.py
"""

import sys
from pathlib import Path

import matplotlib
import numpy as np
import torch
import tyro
from matplotlib.figure import Figure
from torch import Tensor

sys.path.append(str(Path(__file__).parents[1]))  # the checkout

import ddpg_continuous as ddpg
import ddpg_mme_continuous as mme
import td3_continuous as td3
from mme_tools.report.plots import COLOURS, THEME, Styles, finish

RULES = [  # label, script, critics, dashes, and the theorems' mean and variance at mu = 1
    ("DDPG", ddpg, 1, "-", 0, 1 / 3),
    ("TD3", td3, 2, "-", -1 / 3, 2 / 9),
    ("DDPG-MME, k = 4", mme, 4, "-", -1 / 6, 1 / 18 + 1 / 24),
    ("DDPG-MME, k = 10", mme, 10, "--", -1 / 6, 1 / 18 + 1 / 96),
]
CAPTION = (
    "Left, and the dots: 1,000,000 simulated draws each. Lines in the other two panels: the formulas. "
    "The mean error is the same for k = 4 and k = 10."
)


def errors(critics: int, correlation: float) -> Tensor:
    """(critics, draws), each with the variance of a uniform draw from [-1, 1]."""
    draws = 2 * torch.rand(1 + critics, 10**6) - 1
    return correlation**0.5 * draws[0] + (1 - correlation) ** 0.5 * draws[1:]


@matplotlib.rc_context(THEME)
def plot_theorems(path: Path = Path("theorems.png")) -> None:
    torch.manual_seed(0)
    figure = Figure(figsize=(11, 3), layout="constrained")
    density, means, variances = figure.subplots(1, 3)
    simulated, rho = np.linspace(0, 1, 11), np.linspace(0, 1, 500)
    styles: Styles = {}
    for label, script, critics, dashes, mean, variance in RULES:
        style = styles[label] = {"color": COLOURS[script.ALGORITHM], "linestyle": dashes, "linewidth": 1.3}
        values = np.array([script.target_value(errors(critics, correlation)).numpy() for correlation in simulated])
        density.hist(values[0], bins=50, range=(-1, 1), density=True, histtype="step", **style)
        means.plot(rho, mean * np.sqrt(1 - rho), **style)
        means.scatter(simulated, values.mean(axis=1), s=10, color=style["color"])
        variances.plot(rho, rho / 3 + (1 - rho) * variance, **style)
        variances.scatter(simulated, values.var(axis=1), s=10, color=style["color"])
    density.set(xlabel="error of V / μ, for independent critics", ylabel="density")
    means.set(xlabel="correlation ρ between the critics' errors", ylabel="mean error of V / μ")
    variances.set(xlabel=means.get_xlabel(), ylabel="variance of V / μ²", ylim=(0, None))
    finish(figure, styles, CAPTION, path)


if __name__ == "__main__":
    tyro.cli(plot_theorems)
