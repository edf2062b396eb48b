"""The curves that Gordon, Baraki, Bui and Posa (arXiv 2510.13595) plot, in mm of paper bCH.

The numbers are from `test/plotting/sim_pyplot.py` and `real_pyplot.py` in their repository
DAIRLab/dair_pll, at commit 38e9d66b. Their step 0 is the first touch, which is our action 1.
"""

import numpy as np
import pandas as pd

from tactex.experiments.statistics import Interval

# The means, and the half-widths of their 95% intervals, from step 0 on.
_CURVES = {
    ("cuboids", "EIG"): (
        [22.12, 11.14, 7.34, 4.44, 3.78, 3.44],
        [12.07, 4.85, 3.11, 1.56, 0.61, 0.41],
    ),
    ("cuboids", "random"): (
        [25.59, 14.05, 10.91, 9.69, 6.77, 5.45],
        [7.12, 6.77, 5.52, 6.26, 2.38, 1.38],
    ),
    ("platonic", "EIG"): (
        [14.34, 11.36, 7.24, 6.41, 6.86, 6.15, 5.72, 5.59, 5.71],
        [2.99, 4.22, 2.43, 1.09, 1.77, 1.35, 1.02, 1.10, 1.24],
    ),
    ("platonic", "random"): (
        [11.66, 10.91, 11.80, 11.13, 9.53, 7.21, 6.22, 5.93, 5.71],
        [4.35, 4.96, 5.73, 5.06, 5.09, 2.07, 1.30, 0.55, 0.85],
    ),
    ("hardware", "EIG"): (
        [29.09, 20.70, 14.88, 13.83, 12.66, 12.18],
        [1.73, 7.44, 4.12, 3.14, 3.14, 1.90],
    ),
    ("hardware", "random"): (
        [26.21, 19.87, 17.70, 16.73, 16.53, 16.90],
        [6.53, 3.57, 4.51, 3.54, 2.94, 1.75],
    ),
}


def get_published_curve(experiment: str, policy: str) -> Interval:
    """Return the mean and its 95% interval, each as a Series indexed by action from 1."""
    mean, half_width = (
        pd.Series(values, np.arange(1, len(values) + 1)) for values in _CURVES[experiment, policy]
    )
    return Interval(mean, mean - half_width, mean + half_width)


def subtract_intervals(first: Interval, second: Interval) -> Interval:
    """Return the difference of two independent means, whose half-widths add in quadrature."""
    difference = first.value - second.value
    half_width = np.hypot(first.high - first.value, second.high - second.value)
    return Interval(difference, difference - half_width, difference + half_width)
