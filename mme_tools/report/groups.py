"""Finds finished runs and sorts them into groups that differ only in the seed."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mme_tools.runs import read_config, read_evaluations

NAMES = {"ddpg": "DDPG", "td3": "TD3", "ddpg_mme": "DDPG-MME"}
NOT_SETTINGS = {"seed", "run_dir", "device", "checkpoint_frequency", "versions", "finished_at", "format_version"}


@dataclass
class Run:
    path: Path
    config: dict[str, Any]
    rows: list[dict[str, float]]


@dataclass
class Group:
    settings: dict[str, Any]
    runs: dict[int, Run] = field(default_factory=dict)  # by seed, in order
    label: str = ""

    @property
    def task(self) -> str:
        return self.settings["env_id"]

    @property
    def algorithm(self) -> str:
        return self.settings["algorithm"]

    def column(self, name: str) -> np.ndarray:
        """One column of eval.csv, (seeds, evaluations)."""
        return np.array([[row[name] for row in run.rows] for run in self.runs.values()])


def read_finished_run(path: Path) -> Run:
    config = read_config(path)
    total, frequency = config["total_timesteps"], config["eval_frequency"]
    if not frequency:
        raise ValueError("it ran without evaluation")
    finished = config.get("finished_at") == total
    rows = read_evaluations(path) if finished or (path / "eval.csv").exists() else {}
    if not finished and max(rows, default=0) < total:
        raise ValueError(f"unfinished, with evaluations up to step {max(rows, default=0)} of {total}")
    steps = [*range(frequency, total, frequency), total]  # an extended run may have a row more than the other seeds
    if missing := [step for step in steps if step not in rows]:
        raise ValueError(f"eval.csv has no row for step {missing[0]}")
    return Run(path, config, [rows[step] for step in steps])


def settings_of(config: dict[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in config.items() if name not in NOT_SETTINGS}
    settings["env_kwargs"] = json.dumps(json.loads(str(config.get("env_kwargs", "{}"))), sort_keys=True)
    if settings.get("exp_name") == config["algorithm"]:
        settings["exp_name"] = ""  # the default says no more than the algorithm does
    return settings


def find_groups(directories: list[Path]) -> tuple[list[Group], list[str]]:
    """The groups below the directories, and a note on each run that is left out."""
    files = [file for top in directories for name in ("config.json", "eval.csv") for file in top.rglob(name)]
    paths = {file.parent.resolve(): file.parent for file in files}  # overlapping directories count once
    groups: dict[str, Group] = {}
    notes = []
    for path in sorted(paths.values()):
        try:
            run = read_finished_run(path)
            settings = settings_of(run.config)
        except ValueError as error:
            notes.append(f"Left out {path}: {error}")
            continue
        group = groups.setdefault(json.dumps(settings, sort_keys=True), Group(settings))
        first = group.runs.setdefault(run.config["seed"], run)
        if first is not run:
            notes.append(f"Left out {path}: a duplicate of {first.path}, with the same settings and seed")

    by_task = defaultdict(list)
    for group in sorted(groups.values(), key=sort_key):
        group.runs = dict(sorted(group.runs.items()))
        by_task[group.task].append(group)
    for siblings in by_task.values():
        label(siblings)
        for group in siblings:
            if len({str(run.config.get("versions")) for run in group.runs.values()}) > 1:
                notes.append(f"The seeds of {group.label} on {group.task} ran on different library versions")
    return [group for siblings in by_task.values() for group in siblings], notes


def sort_key(group: Group) -> tuple[Any, ...]:
    """By task, by algorithm from oldest to newest, then by settings, with 4 before 10."""
    values = [(value, "") if isinstance(value, int | float) else (0, str(value)) for value in group.settings.values()]
    return group.task, [*NAMES, group.algorithm].index(group.algorithm), group.algorithm, values


def label(groups: list[Group]) -> None:
    """Name each of one task's groups by its algorithm, and by the settings on which the groups differ."""
    values = defaultdict(set)
    for group in groups:
        for name, value in group.settings.items():
            values[name].add(str(value))
    for group in groups:
        differences = [
            f"{name}={value}"
            for name, value in group.settings.items()
            if name != "algorithm" and len(values[name]) > 1 and value != ""
        ]
        group.label = ", ".join([NAMES.get(group.algorithm, group.algorithm), *differences])
