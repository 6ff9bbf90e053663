"""Rewrites the plots and the marked tables of results.md from the runs in results/."""

import re
import sys
from pathlib import Path

import numpy as np

from docs.bias_table import bias_table
from mme_tools.markdown import table
from mme_tools.report import plots, scores, tables
from mme_tools.report.groups import Group, find_groups

DOCS = Path(__file__).parent
LEAD_START = 20_000  # the step after which, by the paper, DDPG-MME pulls ahead


def late_returns(group: Group) -> np.ndarray:
    """For each seed, the mean of its evaluations after LEAD_START."""
    return group.column("return_mean")[:, group.column("step")[0] > LEAD_START].mean(axis=1)


def spread_ratio(ours: np.ndarray, theirs: np.ndarray) -> str:
    if scores.spread(theirs) == 0:
        return "the rival has no spread"
    low, high = scores.spread_ratio_interval(ours, theirs)
    return f"{scores.spread(ours) / scores.spread(theirs):.2f} [{low:.2f}, {high:.2f}]"


def lead_table(groups: list[Group]) -> str:
    rows = []
    for task in dict.fromkeys(group.task for group in groups):
        returns = {group.label: late_returns(group) for group in groups if group.task == task}
        for rival in ("DDPG", "TD3"):
            ours, theirs = returns["DDPG-MME"], returns[rival]
            low, high = scores.difference_interval(ours, theirs)
            lead = f"{ours.mean() - theirs.mean():.2f} [{low:.2f}, {high:.2f}]"
            rows.append([task, rival, lead, spread_ratio(ours, theirs)])
    return table(["task", "rival", "DDPG-MME's lead", "DDPG-MME's spread ÷ the rival's"], rows)


def short_runs() -> list[Group]:
    groups, notes = find_groups([DOCS.parent / "results/short"])
    if notes:
        sys.exit("\n".join(["Every run in results/ must count:", *notes]))
    return groups


def updated_page(groups: list[Group]) -> str:
    report = tables.markdown(tables.score_rows(groups), tables.comparison_rows(groups), tables.seed_rows(groups), [])
    cheetah = [group for group in groups if group.task == "HalfCheetah-v4"]
    blocks = {"lead": lead_table(groups), "bias": bias_table(cheetah), "report": report.strip()}
    page = (DOCS / "results.md").read_text(encoding="utf-8")
    return re.sub(r"(?s)(<!-- begin (\w+) -->).*?(?=<!-- end -->)", lambda m: f"{m[1]}\n\n{blocks[m[2]]}\n\n", page)


if __name__ == "__main__":
    groups = short_runs()
    (DOCS / "results.md").write_text(updated_page(groups), encoding="utf-8")
    plots.plot_learning_curves(groups, DOCS / "figures/learning_curves.png")
    plots.plot_q_values(groups, DOCS / "figures/q_values.png")
