"""The statistics, on answers worked by hand with t quantiles from a table."""

import math

import numpy as np
import pytest

from mme_tools.report import scores


@pytest.mark.parametrize(("evaluations", "expected"), [(1, 1), (19, 19), (20, 19.5), (60, 57.5), (200, 195.5)])
def test_final_takes_the_last_tenth(evaluations, expected):
    assert scores.final(np.arange(1, evaluations + 1)[None]).tolist() == [expected]


def test_max_average_is_the_peak_of_the_mean_and_not_the_mean_of_the_peaks():
    assert scores.max_average(np.array([[9.0, 5, 0], [0, 7, 8]])) == pytest.approx((6, 2**0.5))


def test_interval():
    margin = 2.7764 * 2.5**0.5 / 5**0.5
    assert scores.interval(np.array([1.0, 2, 3, 4, 5])) == pytest.approx((3 - margin, 3 + margin), abs=1e-4)


def test_welchs_interval():
    margin = 4.3027 * 2 / 3**0.5  # b has no spread, so the degrees of freedom are a's 2, not the pooled 5
    interval = scores.difference_interval(np.array([8.0, 10, 12]), np.full(4, 3.0))
    assert interval == pytest.approx((7 - margin, 7 + margin), abs=1e-3)


@pytest.mark.filterwarnings("error")
def test_one_seed_has_no_interval_and_equal_seeds_have_no_width():
    one, ceiling = np.array([1.0]), np.full(5, 1000.0)
    assert all(map(math.isnan, (*scores.interval(one), *scores.difference_interval(one, ceiling))))
    assert scores.interval(ceiling) == (1000, 1000) and scores.difference_interval(ceiling, ceiling) == (0, 0)


def test_win_probability_counts_a_tie_half():
    assert scores.win_probability(np.array([1.0, 3]), np.array([1.0, 2])) == 2.5 / 4


def test_spread_ratio_interval():
    a, b = np.array([2.0, 4, 6, 8, 10]), np.array([0.0, 2.5**0.5, 10**0.5])  # a's spread is twice b's
    expected = (2 / 39.248**0.5, 2 * 10.649**0.5)  # the F table's upper 2.5% points for (4, 2) and (2, 4)
    assert scores.spread_ratio_interval(a, b) == pytest.approx(expected, rel=1e-3)
