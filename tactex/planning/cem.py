"""The cross-entropy method: maximise a score over a box, with no gradients."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np


class Budget(NamedTuple):
    """The counts of the authors' late commits."""

    samples: int = 70
    elites: int = 20
    rounds: int = 2


class Round(NamedTuple):
    candidates: np.ndarray  # (samples, ...), best first
    scores: np.ndarray  # (samples,)
    elites: np.ndarray  # (elites, ...)


def rounds(
    score: Callable[[np.ndarray], np.ndarray],
    low: np.ndarray,
    high: np.ndarray,
    rng: np.random.Generator,
    budget: Budget,
) -> Iterator[Round]:
    """Start uniform, then draw each round from a Gaussian fitted to the last one's elites."""
    size = (budget.samples, *low.shape)
    candidates = rng.uniform(low, high, size)
    for _ in range(budget.rounds):
        scores = score(candidates)
        order = np.argsort(-scores, kind="stable")
        elites = candidates[order[: budget.elites]]
        yield Round(candidates[order], scores[order], elites)
        candidates = np.clip(rng.normal(elites.mean(axis=0), elites.std(axis=0), size), low, high)


def maximise(
    score: Callable[[np.ndarray], np.ndarray],
    low: np.ndarray,
    high: np.ndarray,
    rng: np.random.Generator,
    budget: Budget,
) -> np.ndarray:
    """A random one of the last elites. Their mean could lie in the valley between two peaks."""
    *_, last = rounds(score, low, high, rng, budget)
    return rng.choice(last.elites)
