"""Rewrites the plots and the marked tables of results.md from the runs in results/."""

import re
import sys
from pathlib import Path

import numpy as np

from docs.bias_table import bias_by_seed, bias_table
from docs.full_run import full_run_table, plot_full_run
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


def stored_runs(name: str) -> list[Group]:
    groups, notes = find_groups([DOCS.parent / "results" / name])
    if notes:
        sys.exit("\n".join(["Every run in results/ must count:", *notes]))
    return groups


def updated_page(groups: list[Group], full: Group) -> str:
    report = tables.markdown(tables.score_rows(groups), tables.comparison_rows(groups), tables.seed_rows(groups), [])
    cheetah = [group for group in groups if group.task == "HalfCheetah-v4"]
    blocks = {
        "lead": lead_table(groups),
        "bias": bias_table(cheetah),
        "bias_by_seed": bias_by_seed(cheetah),
        "full": full_run_table(full),
        "report": report,
    }
    page = (DOCS / "results.md").read_text(encoding="utf-8")
    marked_block = r"(?s)(<!-- begin (\w+) -->).*?(?=<!-- end -->)"
    return re.sub(marked_block, lambda m: f"{m[1]}\n\n{blocks[m[2]].strip()}\n\n", page)


if __name__ == "__main__":
    groups, [full] = stored_runs("short"), stored_runs("full")
    (DOCS / "results.md").write_text(updated_page(groups, full), encoding="utf-8")
    plots.plot_learning_curves(groups, DOCS / "figures/learning_curves.png")
    plots.plot_q_values(groups, DOCS / "figures/q_values.png")
    plot_full_run(full, DOCS / "figures/full_run.png")
