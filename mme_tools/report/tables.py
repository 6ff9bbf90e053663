"""The report's tables: full precision for CSV, rounded for Markdown."""

import csv
import itertools
import math
import re
from pathlib import Path
from typing import Any

from mme_tools.digits import rounded
from mme_tools.markdown import escape, table
from mme_tools.report import scores
from mme_tools.report.groups import Group

Rows = list[dict[str, Any]]

PAPER = {  # Table 1 of Li et al. (2022): max average return and its ±, 10 seeds of 1e6 steps on the -v2 tasks
    "InvertedPendulum": {"ddpg_mme": (1000.00, math.nan), "ddpg": (780.25, 392.28), "td3": (992.98, 21.07)},
    "InvertedDoublePendulum": {"ddpg_mme": (9234.11, 452.03), "ddpg": (5538.05, 4499.08), "td3": (8153.41, 2754.33)},
    "Reacher": {"ddpg_mme": (-3.65, 0.51), "ddpg": (-6.62, 2.27), "td3": (-4.17, 0.57)},
    "HalfCheetah": {"ddpg_mme": (11065.41, 382.00), "ddpg": (8070.43, 642.93), "td3": (9842.387, 1013.92)},
}
ALL_PAIRS_UP_TO = 20  # groups on one task; beyond that, the pairs would outgrow the runs
Q_CAVEAT = (
    "Two things besides the target rule lower the estimate. Values spread through the target networks slowly (at the "
    "default settings, with a time constant of 40,000 updates, or 20,000 for DDPG), and TD3's and DDPG-MME's critics "
    "value the policy with its target noise. Those two compare fairly; DDPG does not."
)


def score_rows(groups: list[Group]) -> Rows:
    rows = []
    for group in groups:
        returns = group.column("return_mean")
        row = {"task": group.task, "algorithm": group.label, "seeds": len(group.runs)}
        row["steps"] = group.settings["total_timesteps"]
        row["max_average"], row["max_average_std"] = scores.max_average(returns)
        for name, curves in ("final", returns), ("q_gap", group.column("q_estimate") - group.column("q_true")):
            by_seed = scores.final(curves)
            row[name], (row[f"{name}_low"], row[f"{name}_high"]) = by_seed.mean(), scores.interval(by_seed)
        published = PAPER.get(re.sub(r"-v\d+$", "", group.task), {})
        row["paper"], row["paper_std"] = published.get(group.algorithm, (math.nan, math.nan))
        row["final_iqm"] = scores.interquartile_mean(scores.final(returns))
        rows.append(row)
    return rows


def comparison_rows(groups: list[Group]) -> Rows:
    rows = []
    for task, siblings in itertools.groupby(groups, lambda group: group.task):
        finals = {group.label: scores.final(group.column("return_mean")) for group in siblings}
        if len(finals) <= ALL_PAIRS_UP_TO:
            pairs = list(itertools.combinations(finals, 2))
        else:
            best = max(finals, key=lambda label: finals[label].mean())
            pairs = [(label, best) for label in finals if label != best]
        for second, first in pairs:
            a, b = finals[first], finals[second]
            low, high = scores.difference_interval(a, b)
            row = {"task": task, "a": first, "b": second, "difference": a.mean() - b.mean()}
            row |= {"difference_low": low, "difference_high": high, "win_probability": scores.win_probability(a, b)}
            rows.append(row | {"ahead": first if low > 0 else second if high < 0 else "can't tell"})
    return rows


def seed_rows(groups: list[Group]) -> Rows:
    return [
        {"task": group.task, "algorithm": group.label, "seed": seed, "final": score}
        for group in groups
        for seed, score in zip(group.runs, scores.final(group.column("return_mean")))
    ]


def write_csv(path: Path, rows: Rows) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return re.sub(r"^(?=[=+\-@])", "'", value)  # or else a spreadsheet would run it as a formula
        return "" if math.isnan(value) else value

    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([*rows[:1], *(map(cell, row.values()) for row in rows)])


def figure(row: dict[str, Any], name: str) -> str:
    """A row's figure, followed by its standard deviation or interval if it has one."""
    std, low, high = (row.get(f"{name}_{suffix}", math.nan) for suffix in ("std", "low", "high"))
    text = "" if math.isnan(row[name]) else rounded(row[name])
    text += "" if math.isnan(std) else f" ± {rounded(std)}"
    return text + ("" if math.isnan(low) else f" [{rounded(low)}, {rounded(high)}]")


def markdown(summary: Rows, comparisons: Rows, seeds: Rows, notes: list[str]) -> str:
    sections = [
        "## Scores",
        table(
            ["task", "algorithm", "seeds", "steps", "max average", "final", "final IQM", "paper's max average"],
            [
                [row["task"], row["algorithm"], row["seeds"], f"{row['steps']:,}"]
                + [figure(row, name) for name in ("max_average", "final", "final_iqm", "paper")]
                for row in summary
            ],
        ),
        "Max average: the peak of the mean curve, ± the standard deviation across seeds there. Final: the mean of the "
        "last tenth of each seed's evaluations (1 to 10 of them), with the 95% t-interval across seeds. IQM: the "
        "interquartile mean, which leaves out the lowest and the highest quarter of the seeds. The paper's "
        "figures are for 10 seeds of 1,000,000 steps on the -v2 tasks.",
    ]
    if comparisons:
        sections += [
            "## Differences in the final score",
            table(
                ["task", "A", "B", "A - B", "P(A beats B)", "ahead"],
                [
                    [row["task"], row["a"], row["b"], figure(row, "difference"), figure(row, "win_probability")]
                    + [row["ahead"]]
                    for row in comparisons
                ],
            ),
            "Intervals are Welch's at 95%, not corrected for the number of comparisons. P(A beats B) is the share of "
            "all pairs of runs in which A's scores more; a tie counts half. On a task with more than "
            f"{ALL_PAIRS_UP_TO} rows of scores, each is compared only with the highest, which that choice flatters.",
        ]
    sections += [
        "## Each seed's final score",
        table(
            ["task", "algorithm", "seed: score"],
            [
                [*names, "; ".join(f"{row['seed']}: {rounded(row['final'])}" for row in rows)]
                for names, rows in itertools.groupby(seeds, lambda row: (row["task"], row["algorithm"]))
            ],
        ),
    ]
    if gaps := [[row["task"], row["algorithm"], figure(row, "q_gap")] for row in summary if figure(row, "q_gap")]:
        sections += ["## Estimated minus true Q", table(["task", "algorithm", "final gap"], gaps)]
        sections += [f"Over the same evaluations as the final score, with the 95% t-interval. {Q_CAVEAT}"]
    if notes:
        sections += ["## Notes", "\n".join(f"- {escape(note)}" for note in notes)]
    return "\n\n".join(sections) + "\n"
