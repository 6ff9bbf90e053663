"""Splits the late gap between estimated and true Q into lag, target noise and bias, for results.md."""

import json

import numpy as np

from mme_tools.markdown import table
from mme_tools.report import scores
from mme_tools.report.groups import Group

SETTLED_AFTER = 250_000  # six time constants of TD3's lag after learning starts


def gap_parts(group: Group) -> dict[str, np.ndarray]:
    """One figure for each seed, by the table's row."""
    late = group.column("step")[0] > SETTLED_AFTER
    steps, q_estimate, q_true = (group.column(name)[:, late] for name in ("step", "q_estimate", "q_true"))
    gap = (q_estimate - q_true).mean(axis=1)

    # Q closes 1 / time_constant of the distance to its goal in a step, so its slope tells how far behind it is.
    settings = group.settings
    time_constant = settings.get("policy_frequency", 1) / (settings["tau"] * (1 - settings["gamma"]))
    lag = -time_constant * np.polyfit(steps[0], q_estimate.T, deg=1)[0]

    probes = [json.loads((run.path / "probe.json").read_bytes()) for run in group.runs.values()]
    noise, rule = (np.array([probe[name] for probe in probes]) for name in ("noise", "rule"))
    parts = {"true Q": q_true.mean(axis=1), "gap": gap, "lag": lag, "target noise": noise}
    return parts | {"bias": gap - lag - noise, "the rule's pull": rule}


def bias_table(groups: list[Group]) -> str:
    def cell(mean: float, interval: tuple[float, float]) -> str:
        return "{} [{}, {}]".format(*map(round, (mean, *interval))) if any(interval) else "none"

    def difference(a: np.ndarray, b: np.ndarray) -> str:
        return cell(a.mean() - b.mean(), scores.difference_interval(a, b))

    parts = {group.label: gap_parts(group) for group in groups}
    rows = []
    for name, ours in parts["DDPG-MME"].items():
        theirs = parts["TD3"][name]
        means = [cell(part[name].mean(), scores.interval(part[name])) for part in parts.values()]
        against_half = difference(ours, theirs / 2) if name in ("bias", "the rule's pull") else ""
        rows.append([name, *means, difference(ours, theirs), against_half])
    return table(["", *parts, "DDPG-MME − TD3", "DDPG-MME − TD3/2"], rows)


def bias_by_seed(groups: list[Group]) -> str:
    rows = []
    for group in groups:
        parts = gap_parts(group)
        figures = [zip(group.runs, parts[name]) for name in ("bias", "the rule's pull")]
        rows.append([group.label, *("; ".join(f"{seed}: {round(x)}" for seed, x in pairs) for pairs in figures)])
    return table(["", "seed: bias", "seed: the rule's pull"], rows)
