"""Check a stored table by rerunning some of its trials.

A closed loop amplifies rounding, so a trial repeats exactly only with the processor and library
versions that made it. Elsewhere the check is a sequential equivalence test on the errors.
"""

import math
import random
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from tactex.experiments.environment import describe_processor, get_versions
from tactex.experiments.statistics import Interval, mean_interval
from tactex.experiments.sweep import Result, sweep
from tactex.experiments.tables import LENGTH_COLUMNS, Entry, job_for, tidy

MARGIN = 1.5  # the largest factor between two typical errors that counts as equivalent
CONFIDENCE = 0.99
SAMPLE_COUNTS = (12, 24, 48)  # trials compared at each stage of the sequential test
_LENGTH_RANGE = (1e-6, 1.0)  # metres; a failed trial or an infinite bound counts as the maximum


class Verdict(StrEnum):
    EQUIVALENT = "reproduces"
    DIFFERENT = "DIFFERS"
    INCONCLUSIVE = "shows no difference, but is too noisy to confirm"


class Comparison(NamedTuple):
    """The outcome of the equivalence test on one table."""

    verdict: Verdict
    trial_count: int
    ratios: Interval  # rerun over stored, with one entry for each of `LENGTH_COLUMNS`
    different_arms: list[str]


def matches_environment(entries: Sequence[Entry]) -> bool:
    """Return whether this processor and these library versions made all of `entries`."""
    current = describe_processor(), get_versions()
    sources = (entry.result.source for entry in entries)
    return all((source.get("processor"), source["versions"]) == current for source in sources)


def compare_statistically(entries: Sequence[Entry], seed: int, **options: Any) -> Comparison:
    """Rerun more and more of `entries` until the test decides. `options` go to `sweep`."""
    ordered = list(_interleave_arms(entries, seed))
    sample_counts = sorted({min(count, len(ordered)) for count in SAMPLE_COUNTS})
    with tempfile.TemporaryDirectory() as store:
        for count in sample_counts:
            sample = ordered[:count]
            reruns = sweep([job_for(entry.trial) for entry in sample], store, **options)
            comparison = compare_results(sample, reruns, is_final=count == sample_counts[-1])
            if comparison.verdict != Verdict.INCONCLUSIVE:
                break
    return comparison


def compare_results(
    entries: Sequence[Entry], reruns: Sequence[Result], is_final: bool
) -> Comparison:
    """Test whether `reruns` have the errors of `entries`, by paired t-intervals of log ratios.

    The table is equivalent if every interval lies within a factor of `MARGIN`. It differs if an
    interval, of the table or of one arm, lies wholly beyond that factor. With `is_final` it also
    differs if an interval excludes 1 and its centre (an arm's) or any part (the table's) is beyond.
    """
    log_ratios = np.array(
        [
            _compute_log_errors(entry._replace(result=rerun)) - _compute_log_errors(entry)
            for entry, rerun in zip(entries, reruns, strict=True)
        ]
    )
    arms = np.array([entry.arm for entry in entries])
    arm_names = list(dict.fromkeys(entry.arm for entry in entries))
    arm_confidence = 1 - (1 - CONFIDENCE) / len(arm_names)  # Bonferroni's correction
    different_arms = [
        name
        for name in arm_names
        if _is_different(_compute_interval(log_ratios[arms == name], arm_confidence), is_final)
    ]
    interval = _compute_interval(log_ratios, CONFIDENCE)
    is_within_margin = np.maximum(-interval.low, interval.high) <= math.log(MARGIN)
    is_shifted = _excludes_zero(interval) & ~is_within_margin
    if different_arms or _is_different(interval, is_final) or (is_final and is_shifted.any()):
        verdict = Verdict.DIFFERENT
    else:
        verdict = Verdict.EQUIVALENT if is_within_margin.all() else Verdict.INCONCLUSIVE
    return Comparison(verdict, len(entries), Interval(*np.exp(interval)), different_arms)


def _compute_log_errors(entry: Entry) -> np.ndarray:
    """Return the logarithm of each of `LENGTH_COLUMNS`, averaged over the trial's actions."""
    lengths = tidy([entry]).reindex(columns=LENGTH_COLUMNS).astype(float).fillna(math.inf)
    return np.log(lengths.clip(*_LENGTH_RANGE)).mean().to_numpy()


def _compute_interval(log_ratios: np.ndarray, confidence: float) -> Interval:
    if len(log_ratios) > 1:
        return mean_interval(log_ratios, confidence)
    return Interval(log_ratios[0], log_ratios[0] - math.inf, log_ratios[0] + math.inf)


def _excludes_zero(interval: Interval) -> np.ndarray:
    return (interval.low > 0) | (interval.high < 0)


def _is_different(interval: Interval, is_final: bool) -> bool:
    shift = np.abs(interval.value) if is_final else np.maximum(interval.low, -interval.high)
    return bool((_excludes_zero(interval) & (shift > math.log(MARGIN))).any())


def _interleave_arms(entries: Sequence[Entry], seed: int) -> Iterator[Entry]:
    """Yield `entries` in a random order that takes from each arm in turn."""
    by_arm = defaultdict(list)
    for entry in random.Random(seed).sample(entries, len(entries)):
        by_arm[entry.arm].append(entry)
    for group in zip_longest(*by_arm.values()):
        yield from filter(None, group)
