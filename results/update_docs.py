"""Rewrites the plots and the marked tables of docs/results.md from the runs in this folder: make figures."""

import itertools
import json
import re
import sys
from pathlib import Path

import numpy as np

from mme_tools.report import plots
from mme_tools.report.groups import NAMES, find_groups
from results import claims

RESULTS = Path(__file__).parent
DOCS = RESULTS.parent / "docs"


def experiments(*folders: str) -> list[claims.Runs]:
    """One for each folder and task."""
    found = []
    for folder in folders:
        groups, notes = find_groups([RESULTS / folder])
        if notes:
            sys.exit("\n".join(["Every run in results/ must count, with no note:", *notes]))
        by_task = itertools.groupby(groups, lambda group: group.task)
        found += [{group.algorithm: group for group in siblings} for _, siblings in by_task]
    return found


def longest_comparisons() -> dict[str, claims.Runs]:
    """For each task, its longest experiment that has all three algorithms."""
    return {runs["td3"].task: runs for runs in experiments("short", "full") if runs.keys() == NAMES.keys()}


def updated_page() -> str:
    tasks = longest_comparisons()
    finals = json.loads((RESULTS / "known_q.json").read_bytes())
    known_q = dict(zip(NAMES, (np.array(finals[label]) for label in ("DDPG", "TD3", "DDPG-MME, k = 4"))))
    blocks = {
        "verdicts": claims.verdicts(tasks, known_q),
        "table_1": claims.table_1(experiments("short", "full")),
        "stuck": claims.stuck(experiments("no_penalty") + [tasks[task] for task in sorted(claims.STUCK_BELOW)]),
        "equal_time": claims.equal_time(tasks),
    }
    page = (DOCS / "results.md").read_text(encoding="utf-8")
    marked_block = r"(?s)(<!-- begin (\w+) -->).*?(?=<!-- end -->)"
    return re.sub(marked_block, lambda match: f"{match[1]}\n{blocks[match[2]]}\n", page)


if __name__ == "__main__":
    (DOCS / "results.md").write_text(updated_page(), encoding="utf-8")
    groups = [group for runs in longest_comparisons().values() for group in runs.values()]
    plots.plot_learning_curves(groups, DOCS / "figures/learning_curves.png")
    plots.plot_q_values(groups, DOCS / "figures/q_values.png")
