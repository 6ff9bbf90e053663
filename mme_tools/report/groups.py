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
    settings["saturation_penalty"] = float(settings["saturation_penalty"])
    if settings.get("exp_name") == config["algorithm"]:
        settings["exp_name"] = ""  # the default says no more than the algorithm does
    return settings


def find_run_dirs(directories: list[Path]) -> tuple[list[Path], list[str]]:
    """Follows links, and counts a directory once however it is reached. Notes what it can't enter."""
    found, notes, seen = [], [], set()

    def note(error: OSError) -> None:
        notes.append(f"Left out {error.filename}: {error.strerror}")

    for top in directories:
        for folder, subfolders, files in top.walk(on_error=note, follow_symlinks=True):
            if folder.resolve() in seen:
                subfolders.clear()
                continue
            seen.add(folder.resolve())
            subfolders.sort()
            if "config.json" in files or "eval.csv" in files:
                found.append(folder)
            else:
                notes += [f"Left out {folder / name}: a broken link" for name in files if not (folder / name).exists()]
    return sorted(found), notes


def find_groups(directories: list[Path]) -> tuple[list[Group], list[str]]:
    """The groups below the directories, and a note on each run that is left out."""
    paths, notes = find_run_dirs(directories)
    groups: dict[str, Group] = {}
    for path in paths:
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
        notes += [note for group in siblings for note in version_notes(group)]
    return [group for siblings in by_task.values() for group in siblings], notes


def version_notes(group: Group) -> list[str]:
    scripts, libraries = set(), set()
    for run in group.runs.values():
        versions = dict(run.config["versions"])
        scripts.add(versions.pop("script", None))
        libraries.add(str(versions))
    causes = {"versions of the script": scripts, "library versions": libraries}
    seeds = f"The seeds of {group.label} on {group.task}"
    return [f"{seeds} ran on different {cause}" for cause, values in causes.items() if len(values) > 1]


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
