"""Sets the full-length run beside the paper's Table 1, for results.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from mme_tools.markdown import table
from mme_tools.report import plots, tables
from mme_tools.report.groups import NAMES, Group

PAPER = tables.PAPER["HalfCheetah"]


def full_run_table(group: Group) -> str:
    [row] = tables.score_rows([group])
    rows = [[f"{group.label}, here", row["seeds"], tables.figure(row, "max_average"), tables.figure(row, "final")]]
    rows += [[f"{NAMES[name]}, Table 1", 10, f"{mean:.2f} ± {std:.2f}", ""] for name, (mean, std) in PAPER.items()]
    return table(["", "seeds", "max average", "final"], rows)


@matplotlib.rc_context(plots.THEME)
def plot_full_run(group: Group, path: Path) -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.add_subplot(title=plots.title(group.task, [group]), ylabel="evaluation return")
    styles = {f"{group.label}, here": plots.line_styles([group])[group.label]}
    plots.draw(axes, group, group.column("return_mean"), *styles.values())
    for name, (mean, _) in PAPER.items():
        style = styles[f"{NAMES[name]}, Table 1"] = {"color": plots.COLOURS[name], "linestyle": "--", "linewidth": 1}
        axes.axhline(mean, **style)
    plots.finish(figure, styles, "The curve is not smoothed. Each dashed line is the peak of a mean of 10 seeds.", path)
