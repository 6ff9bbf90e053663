"""Scores and their uncertainty across seeds. Curves are (seeds, evaluations). NaN stands for "has none"."""

import math

import numpy as np
from scipy import stats


def final(curves: np.ndarray) -> np.ndarray:
    """For each seed, the mean of the last tenth of its evaluations: at least 1, at most 10."""
    return curves[:, -np.clip(curves.shape[1] // 10, 1, 10) :].mean(axis=1)


def interquartile_mean(scores: np.ndarray) -> float:
    """The mean without the lowest and the highest quarter, rounded down to whole seeds."""
    return stats.trim_mean(scores, 0.25)


def spread(values: np.ndarray) -> np.ndarray:
    """The sample standard deviation across seeds."""
    return values.std(axis=0, ddof=1) if len(values) > 1 else np.full(values.shape[1:], math.nan)


def at_peak(curves: np.ndarray) -> np.ndarray:
    """Each seed's value where the mean curve is highest."""
    return curves[:, curves.mean(axis=0).argmax()]


def max_average(curves: np.ndarray) -> tuple[float, float]:
    """The paper's score: the peak of the mean curve, and the spread there."""
    return at_peak(curves).mean(), float(spread(at_peak(curves)))


def interval(scores: np.ndarray) -> tuple[float, float]:
    """Student's 95% interval for the mean."""
    margin = stats.t.ppf(0.975, len(scores) - 1) * spread(scores) / math.sqrt(len(scores))
    return scores.mean() - margin, scores.mean() + margin


def difference_interval(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Welch's 95% interval for mean(a) - mean(b)."""
    if min(len(a), len(b)) < 2:
        return math.nan, math.nan
    # Centred first: scipy warns of lost precision when all seeds reach a task's ceiling.
    low, high = stats.ttest_ind(a - a.mean(), b - b.mean(), equal_var=False).confidence_interval(0.95)
    return a.mean() - b.mean() + low, a.mean() - b.mean() + high


def spread_ratio_interval(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The 95% F-interval for spread(a) / spread(b)."""
    low, high = spread(a) / spread(b) / np.sqrt(stats.f.ppf([0.975, 0.025], len(a) - 1, len(b) - 1))
    return low, high


def win_probability(a: np.ndarray, b: np.ndarray) -> float:
    """How often a run of a beats a run of b, over all pairs of runs. A tie counts half."""
    return (np.sign(a[:, None] - b).mean() + 1) / 2
