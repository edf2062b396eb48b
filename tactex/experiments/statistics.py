"""Intervals and tests. Samples have a row for each trial and a column for each action."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

CONFIDENCE = 0.95


class Interval(NamedTuple):
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def by_seed(table: pd.DataFrame, arm: str, column: str = "paper_bch") -> pd.DataFrame:
    """One arm's values, with a row for each seed and a column for each action."""
    return table[table.arm == arm].pivot(index="seed", columns="action", values=column)


def mean_interval(samples: np.ndarray, confidence: float = CONFIDENCE) -> Interval:
    """The mean, with Student's interval: at 95%, unless `confidence` says otherwise."""
    samples = np.asarray(samples, float)
    mean = samples.mean(axis=0)
    half = stats.t.ppf((1 + confidence) / 2, len(samples) - 1) * stats.sem(samples, axis=0)
    return Interval(mean, mean - half, mean + half)


def median_interval(samples: np.ndarray) -> Interval:
    """The median, between order statistics that cover it at least 95% of the time.

    It assumes no distribution, and counts failed trials. Under six trials, it is unbounded.
    """
    ordered = np.sort(np.asarray(samples, float), axis=0)
    rank = int(stats.binom.ppf((1 - CONFIDENCE) / 2, len(ordered), 0.5))
    beyond = np.full_like(ordered[:1], np.inf)
    padded = np.concatenate([-beyond, ordered, beyond])
    return Interval(np.median(ordered, axis=0), padded[rank], padded[-1 - rank])


def t_test(first: np.ndarray, second: np.ndarray, paired: bool = False) -> np.ndarray:
    """Two-tailed p-values for equal means: Student's test, or the paired one."""
    test = stats.ttest_rel if paired else stats.ttest_ind
    return test(np.asarray(first, float), np.asarray(second, float), axis=0).pvalue


def bonferroni(p_values: np.ndarray, tests: int) -> np.ndarray:
    return np.minimum(tests * np.asarray(p_values), 1.0)
