"""The worth of a touch: the expected fall of the surface's standard deviation at probe points."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from tactex.planning.default.belief import Belief

_TINY = 1e-24


class Probes(NamedTuple):
    point: np.ndarray  # (m, 3)
    normal: np.ndarray  # (m, 3)
    variance: np.ndarray  # (m,) m², of the surface there

    @classmethod
    def from_belief(cls, belief: Belief, rng: np.random.Generator) -> Probes:
        point, normal = belief.draw_points(belief.config.probe_count, rng)
        spread = np.var([sample.height(point) for sample in belief.samples], axis=0)
        return cls(point, normal, belief.add_novelty(point, spread))

    def compute_explained_share(
        self, belief: Belief, point: np.ndarray, normal: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        """Return (n, m) the share of each probe's variance that a touch at each `point` explains.

        `spread` (n,) is the variance, among the samples, of the depth that it would measure.
        """
        config, outcome = belief.config, belief.add_novelty(point, spread)[:, None]
        length = config.correlation_length + config.correlation_slope * np.sqrt(outcome)
        exponent = normal @ self.normal.T - 1
        exponent -= cdist(point, self.point, "sqeuclidean") / length**2 / 2
        local = outcome / (outcome + config.outcome_sigma**2) * np.exp(exponent)
        # A touch on a part that a camera saw also locates all the others.
        covariance = belief.position_covariance
        at_touch, at_probe = (np.vecdot(each @ covariance, each) for each in (normal, self.normal))
        correlation = (normal @ covariance @ self.normal.T) ** 2
        correlation /= np.outer(at_touch, at_probe) + _TINY
        at_touch, at_probe = np.minimum(at_touch, spread), np.minimum(at_probe, self.variance)
        rigid = correlation * np.outer(at_touch, at_probe / (self.variance + _TINY))
        return np.maximum(local, rigid / (outcome + config.outcome_sigma**2))


def compute_expected_gain(explained: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return (n,) the fall of the mean `sigma` (probes,), given the variance shares `explained`."""
    return (1 - np.sqrt(1 - explained)) @ sigma / len(sigma)
