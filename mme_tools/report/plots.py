"""The report's figures. An algorithm keeps its colour; its variants differ in dashes and markers."""

import math
import textwrap
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from mme_tools.report.groups import Group
from mme_tools.report.scores import spread
from mme_tools.report.tables import Q_CAVEAT

COLOURS = {"ddpg": "#E69F00", "td3": "#0072B2", "ddpg_mme": "#009E73"}  # Okabe and Ito's colour-blind-safe palette
SPARE_COLOURS = ["#CC79A7", "#D55E00", "#56B4E9", "#000000"]
DASHES, MARKERS = ["-", "--", "-.", ":"], ["o", "s", "^", "v", "D", "x", "*"]
THEME: Any = {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False}
BAND = "Lines are means across seeds, not smoothed; bands reach half a standard deviation to each side."

Styles = dict[str, dict[str, Any]]


def line_styles(groups: list[Group]) -> Styles:
    styles = {}
    others = sorted({group.algorithm for group in groups} - COLOURS.keys())
    colours = COLOURS | {name: SPARE_COLOURS[index % len(SPARE_COLOURS)] for index, name in enumerate(others)}
    for algorithm, colour in colours.items():
        for index, label in enumerate(dict.fromkeys(group.label for group in groups if group.algorithm == algorithm)):
            dashes, marker = DASHES[index % len(DASHES)], MARKERS[index % len(MARKERS)]
            styles[label] = {"color": colour, "linestyle": dashes, "marker": marker, "markersize": 3, "linewidth": 1.3}
    return styles


def draw(axes: Axes, group: Group, curves: np.ndarray, style: dict[str, Any]) -> None:
    """A mean is NaN, and so not drawn, wherever one seed has no value: the other seeds alone would bias it."""
    steps, mean, margin = group.column("step")[0], curves.mean(axis=0), spread(curves) / 2
    axes.plot(steps, mean, markevery=math.ceil(len(steps) / 10), **style)
    axes.fill_between(steps, mean - margin, mean + margin, color=style["color"], alpha=0.18, linewidth=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("environment steps")
    axes.grid(True, alpha=0.25)


def title(task: str, groups: list[Group]) -> str:
    fewest, most = (pick(len(group.runs) for group in groups if group.task == task) for pick in (min, max))
    return f"{task} ({most if fewest == most else f'{fewest} to {most}'} seed{'s' * (most > 1)})"


def finish(figure: Figure, styles: Styles, caption: str, path: Path) -> None:
    """Legend and caption go outside the panels, and the image grows to hold them."""
    handles = [Line2D([], [], **style) for style in styles.values()]
    columns = max(1, int(12 * figure.get_figwidth()) // (max(map(len, styles)) + 7))
    figure.legend(handles, styles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False)
    figure.text(0.5, 0, textwrap.fill(caption, int(16 * figure.get_figwidth())), ha="center", va="top", fontsize=8)
    figure.savefig(path, dpi=150, bbox_inches="tight")


@matplotlib.rc_context(THEME)
def plot_learning_curves(groups: list[Group], path: Path) -> None:
    tasks, styles = list(dict.fromkeys(group.task for group in groups)), line_styles(groups)
    columns = len(tasks) if len(tasks) < 4 else math.ceil(math.sqrt(len(tasks)))
    rows = math.ceil(len(tasks) / columns)
    figure = Figure(figsize=(4 * columns, 3 * rows), layout="constrained")
    panels = {task: figure.add_subplot(rows, columns, index) for index, task in enumerate(tasks, 1)}
    for group in groups:
        draw(panels[group.task], group, group.column("return_mean"), styles[group.label])
    for task, axes in panels.items():
        axes.set(title=title(task, groups), ylabel="evaluation return")
    finish(figure, styles, BAND, path)


@matplotlib.rc_context(THEME)
def plot_q_values(groups: list[Group], path: Path) -> None:
    tasks, styles = list(dict.fromkeys(group.task for group in groups)), line_styles(groups)
    known = [task for task in tasks if any(np.isfinite(g.column("q_true")).any() for g in groups if g.task == task)]
    figure = Figure(figsize=(11, 2.7 * len(known) or 0.3), layout="constrained")
    for row, task in enumerate(known):
        estimated, true, gap = (figure.add_subplot(len(known), 3, 3 * row + column) for column in (1, 2, 3))
        true.sharey(estimated)
        gap.axhline(0, color="black", linewidth=0.6)
        for group in (group for group in groups if group.task == task):
            q_estimate, q_true = group.column("q_estimate"), group.column("q_true")
            for axes, curves in (estimated, q_estimate), (true, q_true), (gap, q_estimate - q_true):
                draw(axes, group, curves, styles[group.label])
        estimated.set(ylabel="estimated Q (first critic)")
        true.set(ylabel="true Q (discounted return)", title=title(task, groups))
        gap.set(ylabel="estimated − true Q")
    caption = f"{BAND} A step is drawn only if every seed has a value there. {Q_CAVEAT}"
    if unknown := [task for task in tasks if task not in known]:
        caption += f" Episodes are too short to show the true Q on {', '.join(unknown)}."
    finish(figure, styles, caption, path)
