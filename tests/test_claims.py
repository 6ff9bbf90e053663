"""The results page's verdicts, on runs whose answer is known."""

import numpy as np
import pytest

from mme_tools.report.groups import Group, Run
from results import claims

JITTER = np.array([-2, -1, 0, 1, 2])


def group(level, spread=1, gap=0, slope=0, task="HalfCheetah-v4"):
    runs = {}
    for seed, jitter in enumerate(spread * JITTER):
        curve = {step: level + jitter + slope * step for step in range(5000, 90_000, 5000)}
        rows = [{"step": s, "return_mean": r, "q_estimate": gap + jitter, "q_true": 0} for s, r in curve.items()]
        runs[seed] = Run(None, {}, rows)
    return Group({"env_id": task, "saturation_penalty": 0}, runs)


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        (group(200, spread=0.1), "holds"),
        (group(100), "can't tell"),
        (group(50, spread=10, gap=-100), "does not hold"),
    ],
)
def test_verdicts(ours, expected):
    runs = {"ddpg": group(0, gap=50), "td3": group(100, gap=-50 if expected == "holds" else 0), "ddpg_mme": ours}
    known_q = {"ddpg": JITTER + 20, "td3": JITTER - 20, "ddpg_mme": JITTER}
    rows = claims.verdicts({"HalfCheetah-v4": runs}, known_q).splitlines()[2:]
    assert [row.split("|")[-2].strip() for row in rows] == [expected] * 4 + ["holds"]


def test_a_tie_at_the_ceiling_is_no_lead():
    assert claims.verdict(claims.above(claims.difference(np.full(5, 1000.0), np.full(5, 1000.0)))) == "does not hold"


def test_stuck_runs_are_counted():
    runs = {name: group(level, task="InvertedPendulum-v4") for name, level in zip(claims.NAMES, (3, 12, 1000))}
    assert "| 5 of 5 | 2 of 5 | 0 of 5" in claims.stuck([runs])


def test_equal_time_cuts_the_costlier_run_short():
    runs = {name: group(0, spread=0, slope=0.001) for name in ("td3", "ddpg_mme")}
    assert "| 0 [0, 0] | -35 [-35, -35] |" in " ".join(claims.equal_time({"task": runs}).split())
