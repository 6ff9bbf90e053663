"""The tables of docs/results.md. A task's runs are a dict from the algorithm to its group of seeds."""

import math
from collections.abc import Callable

import numpy as np

from mme_tools.digits import rounded
from mme_tools.markdown import table
from mme_tools.report import scores, tables
from mme_tools.report.groups import NAMES, Group

type Runs = dict[str, Group]
type Estimate = tuple[float, float, float]  # a figure, and the ends of its 95% interval

RIVALS = ("ddpg", "td3")
LEAD_START = 20_000  # the step after which, by the paper, DDPG-MME pulls ahead
STUCK_AT, STUCK_BELOW = 15_000, {"InvertedPendulum-v4": 12, "InvertedDoublePendulum-v4": 45}
STEP_COST = 1.7  # of DDPG-MME's step, in steps of TD3


def peak_returns(group: Group) -> np.ndarray:
    return scores.at_peak(group.column("return_mean"))


def late_returns(group: Group) -> np.ndarray:
    """For each seed, the mean of its evaluations after LEAD_START."""
    return group.column("return_mean")[:, group.column("step")[0] > LEAD_START].mean(axis=1)


def difference(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    return ours.mean() - theirs.mean(), *scores.difference_interval(ours, theirs)


def spread_ratio(ours: np.ndarray, theirs: np.ndarray) -> Estimate:
    if scores.spread(theirs) == 0:  # nothing varies less than that
        return math.inf, math.inf, math.inf
    return float(scores.spread(ours) / scores.spread(theirs)), *scores.spread_ratio_interval(ours, theirs)


def above(estimate: Estimate, bound: float = 0) -> bool | None:
    """None if the interval reaches to both sides of the bound. A tie is not above."""
    _, low, high = estimate
    return True if low > bound else False if high <= bound else None


def below(estimate: Estimate, bound: float = 0) -> bool | None:
    figure, low, high = estimate
    return above((-figure, -high, -low), -bound)


def verdict(*answers: bool | None) -> str:
    return "does not hold" if False in answers else "can't tell" if None in answers else "holds"


def cell(estimate: Estimate) -> str:
    return "{} [{}, {}]".format(*map(rounded, estimate))


def between_row(task: str, bias: dict[str, np.ndarray]) -> list[str]:
    ddpg, td3 = (difference(bias["ddpg_mme"], bias[rival]) for rival in RIVALS)
    return ["Q lies between", task, cell(ddpg), cell(td3), verdict(below(ddpg), above(td3))]


def verdicts(tasks: dict[str, Runs], known_q: dict[str, np.ndarray]) -> str:
    claims: list[tuple[str, Callable, Callable, Callable]] = [
        ("highest max average", peak_returns, difference, above),
        ("ahead after 20,000 steps", late_returns, difference, above),
        ("varies less", late_returns, spread_ratio, lambda ratio: below(ratio, 1)),
    ]
    rows = []
    for claim, score, compare, holds in claims:
        for task, runs in tasks.items():
            estimates = [compare(score(runs["ddpg_mme"]), score(runs[rival])) for rival in RIVALS]
            rows.append([claim, task, *map(cell, estimates), verdict(*map(holds, estimates))])
    cheetah = tasks["HalfCheetah-v4"].items()
    gaps = {name: scores.final(group.column("q_estimate") - group.column("q_true")) for name, group in cheetah}
    rows += [between_row("HalfCheetah-v4", gaps), between_row("known Q", known_q)]
    return table(["claim", "task", "against DDPG", "against TD3", "verdict"], rows)


def table_1(experiments: list[Runs]) -> str:
    rows = []
    for runs in experiments:
        ours = dict(zip(runs, tables.score_rows(list(runs.values()))))
        first = next(iter(ours.values()))
        cells = []
        for name in NAMES:
            cells += [tables.figure(ours[name], score) if name in ours else "" for score in ("max_average", "paper")]
        rows.append([first["task"], f"{first['seeds']} × {first['steps']:,}", *cells])
    return table(["task", "seeds × steps", *(label for name in NAMES.values() for label in (name, "paper"))], rows)


def stuck(experiments: list[Runs]) -> str:
    rows = []
    for runs in experiments:
        first, counts = runs["ddpg"], []
        for group in map(runs.__getitem__, NAMES):
            returns = group.column("return_mean")[group.column("step") == STUCK_AT]
            counts.append(f"{sum(returns < STUCK_BELOW[group.task])} of {len(returns)}")
        rows.append([first.task, rounded(first.settings["saturation_penalty"]), *counts])
    return table(["stuck", "penalty", *NAMES.values()], rows)


def equal_time(tasks: dict[str, Runs]) -> str:
    rows = []
    for task, runs in tasks.items():
        ours, steps = runs["ddpg_mme"].column("return_mean"), runs["ddpg_mme"].column("step")[0]
        td3 = scores.final(runs["td3"].column("return_mean"))
        leads = [difference(scores.final(ours[:, steps <= steps[-1] / cost]), td3) for cost in (1, STEP_COST)]
        rows.append([task, *map(cell, leads)])
    return table(["DDPG-MME's final score less TD3's", "equal steps", "equal time"], rows)
