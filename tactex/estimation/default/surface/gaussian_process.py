"""A Gaussian-process implicit surface, conditioned on values and gradients at the contacts.

Its kernel is Matérn 3/2. Its prior mean is a random blob, drawn by importance resampling on the
marginal likelihood. Samples come from pathwise conditioning. Lengths are in object radii.
"""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import softmax

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.surface.blobs import Blobs, propose_blobs
from tactex.estimation.default.surface.observations import FreeSpace, Observations

_MATERN_DEGREES = 3  # of the Student-t distribution that is this kernel's spectrum


class ImplicitSurface:
    """The posterior of a field that is 0 at the contacts, with the normals as its gradients."""

    def __init__(
        self,
        observations: Observations,
        free_space: FreeSpace,
        config: EstimatorConfig,
        rng: np.random.Generator,
    ) -> None:
        self._config, self._rng = config, rng
        position_sigma = np.hypot(observations.position_sigma, config.process_position_sigma)
        normal_sigma = np.hypot(observations.normal_sigma, config.process_normal_sigma)
        self._point = self._contacts = observations.point
        self._target = np.pad(observations.normal, [(0, 0), (1, 0)])
        self._sigma = np.column_stack([position_sigma, *3 * [normal_sigma]])
        self._factorise_covariance()
        self.blobs = self._resample_blobs(propose_blobs(observations, config, rng), free_space)
        self._add_free_space(free_space)

    def predict(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (m,) the posterior mean and standard deviation at `queries` (m, 3)."""
        covariance = _compute_covariance(queries, self._point, self._config.length_scale)[:, 0]
        whitened = solve_triangular(
            self._root, covariance.reshape(len(queries), -1)[:, self._rows].T, lower=True
        )
        means = self._compute_conditional(queries, 0.0)
        variance = self.amplitude**2 * (1 - np.sum(whitened**2, axis=0)).clip(min=0)
        return means.mean(axis=0), np.sqrt(variance + means.var(axis=0))

    def bound_sigma(self, queries: np.ndarray) -> np.ndarray:
        """Return (m,) about the standard deviation that the nearest contact alone would leave."""
        distance = cdist(self._contacts, queries).min(axis=0) / self._config.length_scale
        return self._config.amplitude * distance.clip(max=1) ** 1.5

    def sample(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean (m,) and samples (sample_count, m) at `queries` (m, 3)."""
        config, rng, count = self._config, self._rng, self._config.sample_count
        frequency = rng.normal(size=(config.feature_count, 3)) / config.length_scale
        frequency /= np.sqrt(rng.chisquare(_MATERN_DEGREES, (config.feature_count, 1)))
        phase = rng.uniform(0, 2 * np.pi, config.feature_count)
        # Antithetic pairs cancel in the mean of the samples, which is then the posterior mean.
        weights = rng.normal(size=(count // 2, config.feature_count))
        weights *= self.amplitude * np.sqrt(2 / config.feature_count)
        angle = (self._point @ frequency.T + phase)[:, None]
        features = np.concatenate([np.cos(angle), -np.sin(angle) * frequency.T], axis=1)
        at_data = np.inner(weights, features) + np.nan_to_num(self._sigma, posinf=0) * rng.normal(
            size=(count // 2, *self._sigma.shape)
        )
        angle = queries.astype("f4") @ frequency.T.astype("f4") + phase.astype("f4")
        prior = weights.astype("f4") @ np.cos(angle).T
        samples = np.vstack([prior, -prior]) + self._compute_conditional(
            queries, np.vstack([at_data, -at_data])
        )
        return samples.mean(axis=0), samples

    def _factorise_covariance(self) -> None:
        """Factorise the covariance of the measurements whose sigma is finite."""
        self._rows = np.flatnonzero(np.isfinite(self._sigma))
        covariance = _compute_covariance(self._point, self._point, self._config.length_scale)
        covariance = covariance.reshape(self._sigma.size, -1)[np.ix_(self._rows, self._rows)]
        noise = (self._sigma.ravel()[self._rows] / self._config.amplitude) ** 2
        self._root = np.linalg.cholesky(covariance + np.diag(noise))

    def _compute_residuals(self, blobs: Blobs, offsets: np.ndarray | float) -> np.ndarray:
        residuals = self._target - blobs.evaluate(self._point, with_gradient=True) - offsets
        return residuals.reshape(len(residuals), -1)[:, self._rows].T

    def _compute_conditional(self, queries: np.ndarray, offsets: np.ndarray | float) -> np.ndarray:
        """Return (blobs, m) the posterior mean for each blob, of the data less `offsets`."""
        weights = np.zeros((self._sigma.size, len(self.blobs.centre)))
        residuals = self._compute_residuals(self.blobs, offsets)
        weights[self._rows] = cho_solve((self._root, True), residuals, check_finite=False)
        weights = weights.reshape(len(self._point), 4, -1)
        update = _apply_kernel(queries, self._point, weights, self._config.length_scale)
        return self.blobs.evaluate(queries) + update

    def _resample_blobs(self, blobs: Blobs, free_space: FreeSpace) -> Blobs:
        config = self._config
        whitened = solve_triangular(self._root, self._compute_residuals(blobs, 0.0), lower=True)
        square = np.sum(whitened**2, axis=0) / config.amplitude**2
        stride = 1 + len(free_space.centre) // config.max_free_space_count // 4
        depth = free_space.radius[::stride] - blobs.evaluate(free_space.centre[::stride])
        log_weight = -(square + (depth.max(axis=1, initial=0.0) / config.amplitude) ** 2) / 2
        quantiles = (self._rng.permutation(config.sample_count) + 0.5) / config.sample_count
        chosen = softmax(log_weight).cumsum().searchsorted(quantiles)
        # The amplitude's posterior, under a scaled inverse chi-square prior.
        degrees = config.amplitude_degrees
        self.amplitude = config.amplitude * np.sqrt(
            (degrees + square[chosen].mean()) / (degrees + len(whitened))
        )
        return Blobs(*(column[chosen] for column in blobs))

    def _add_free_space(self, free_space: FreeSpace) -> None:
        """Approximate "the field exceeds a ball's radius at its centre" by noisy measurements.

        Only the balls that the mean enters deepest get one, at most one in each neighbourhood.
        """
        config, (centre, radius), chosen = self._config, free_space, list[int]()
        depth = radius - self._compute_conditional(centre, 0.0).mean(axis=0)
        while (
            len(chosen) < config.max_free_space_count
            and depth.max(initial=0) > config.free_space_sigma
        ):
            chosen.append(depth.argmax())
            depth[np.linalg.norm(centre - centre[chosen[-1]], axis=1) < config.length_scale / 2] = (
                0.0
            )
        if chosen:
            # A truncated Gaussian has a mean about one of its own sigmas past the bound.
            spread = np.maximum(self.bound_sigma(centre[chosen]) / 2, config.free_space_sigma)
            target = np.outer(radius[chosen] + spread, [1, 0, 0, 0])
            sigma = np.column_stack([spread, np.full((len(chosen), 3), np.inf)])
            self._point = np.vstack([self._point, centre[chosen]])
            self._target, self._sigma = (
                np.vstack([self._target, target]),
                np.vstack([self._sigma, sigma]),
            )
            self._factorise_covariance()


def _compute_covariance(queries: np.ndarray, points: np.ndarray, length_scale: float) -> np.ndarray:
    """Return (m, 4, n, 4) the covariance of value and gradient, for k(r) = (1 + r) exp(−r)."""
    offset = (queries[:, :, None] - points.T) / length_scale
    distance = cdist(queries, points)[:, None] / length_scale
    decay, blocks = np.exp(-distance), np.empty((len(queries), 4, len(points), 4))
    slope = decay * offset / length_scale
    blocks[:, :1, :, 0], blocks[:, 1:, :, 0], blocks[:, 0, :, 1:] = (
        decay * (1 + distance),
        -slope,
        slope.mT,
    )
    outer = slope[..., None] * (offset / distance.clip(min=1e-12)).mT[:, None]
    blocks[:, 1:, :, 1:] = (
        decay[..., None] * np.eye(3)[:, None] / length_scale - outer
    ) / length_scale
    return blocks


def _apply_kernel(
    queries: np.ndarray, points: np.ndarray, weights: np.ndarray, length_scale: float
) -> np.ndarray:
    """Return (k, m) the covariance of `queries` with the data, times `weights` (n, 4, k)."""
    distance = cdist(points, queries) / length_scale
    decay, slopes = np.exp(-distance), weights[:, 1:] / length_scale**2
    constant = weights[:, 0] - np.einsum("nx,nxk->nk", points, slopes)
    values = weights[:, 0].T @ (decay * distance) + constant.T @ decay
    for axis in range(3):
        values += slopes[:, axis].T @ decay * queries[:, axis]
    return values
