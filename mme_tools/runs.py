"""Reads the files of one run directory. A file that can't be understood raises a ValueError that names the cause."""

import csv
import json
import math
from pathlib import Path
from typing import Any

FORMAT_VERSIONS = (1, 2)
COLUMNS = ("step", "return_mean", "return_std", "q_estimate", "q_true")
REQUIRED_SETTINGS: dict[str, Any] = {
    "algorithm": str,
    "env_id": str,
    "seed": int,
    "total_timesteps": int,
    "eval_frequency": int,
    "saturation_penalty": int | float,
    "versions": dict,
}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"{path.name} can't be read: {error.strerror}")
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text; save it again as UTF-8")


def read_config(run_dir: Path) -> dict[str, Any]:
    try:
        config = json.loads(read_text(run_dir / "config.json"))
    except json.JSONDecodeError as error:
        raise ValueError(f"config.json is not JSON: {error}")
    if not isinstance(config, dict) or config.get("format_version") not in FORMAT_VERSIONS:
        raise ValueError(f"config.json does not have a format_version that this release reads: {FORMAT_VERSIONS}")
    config.setdefault("saturation_penalty", 0.0)  # format 1 had none
    config.setdefault("versions", {})
    for name, kind in REQUIRED_SETTINGS.items():
        if not isinstance(config.get(name), kind):
            raise ValueError(f"config.json has no valid {name}")
    return config


def read_evaluations(run_dir: Path) -> dict[int, dict[str, float]]:
    """The rows of eval.csv by step, in order. An empty Q cell becomes NaN."""
    lines = read_text(run_dir / "eval.csv").splitlines()
    start = next((index for index, line in enumerate(lines) if "return_mean" in line.lower()), None)
    if start is None:
        raise ValueError(f"eval.csv has no header line {','.join(COLUMNS)}")
    try:
        header, *records = csv.reader(lines[start:], delimiter=max(",;\t", key=lines[start].count))
    except csv.Error as error:
        raise ValueError(f"eval.csv is not CSV: {error}")
    header = [name.strip().lower() for name in header]
    for column in COLUMNS:
        if header.count(column) != 1:
            raise ValueError(f"eval.csv must have one column named {column}, but has {header.count(column)}")

    rows: dict[int, dict[str, float]] = {}
    for line_number, record in enumerate(records, start + 2):
        if not "".join(record).strip():
            continue
        where = f"eval.csv, line {line_number}"
        if "".join(record[len(header) :]).strip():
            raise ValueError(f"{where} has more cells than the header")
        cells = dict(zip(header, record))
        row = {column: read_number(cells.get(column, "").strip(), column, where) for column in COLUMNS}
        if not row["step"].is_integer() or row["step"] in rows:
            raise ValueError(f"{where}: step {cells['step']} is repeated, or not a whole number")
        rows[int(row["step"])] = row
    return dict(sorted(rows.items()))


def read_number(text: str, column: str, where: str) -> float:
    if not text and column.startswith("q_"):
        return math.nan
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{where}: {column} is {text!r}, not a plain number such as -1234.5")
