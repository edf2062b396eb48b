"""The prior mean of the Gaussian process: a rounded solid of uncertain size. Lengths are in radii.

A blob is the set where a² + b² + 2λab ≤ 1, with a the squared elliptical distance from a vertical
axis and b the squared height above or below its waist. λ = 1 is an ellipsoid, and λ = 0 is close
to a cylinder.
"""

from typing import NamedTuple

import numpy as np

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.surface.observations import Observations

_CORE = 0.25**4  # rounds the field at the centre, where a distance has no gradient


class Blobs(NamedTuple):
    """Axes: (blobs, 1), so that each field broadcasts against points."""

    centre: np.ndarray  # complex: x + iy
    heading: np.ndarray  # complex, of unit length: the direction of the first semi-axis
    length: np.ndarray  # the first semi-axis
    width: np.ndarray  # the second
    waist: np.ndarray  # the height at which it is widest
    upper: np.ndarray  # the semi-axis above the waist
    lower: np.ndarray  # and below it; the table cuts it off
    roundness: np.ndarray  # λ

    @property
    def bounds(self) -> np.ndarray:
        """(blobs, 2, 3) the corners of a box around each."""
        reach = np.maximum(self.length, self.width) * [-1, 1]
        heights = (self.waist + self.upper) * [0, 1]
        return np.stack([self.centre.real + reach, self.centre.imag + reach, heights], axis=-1)

    def evaluate(self, points: np.ndarray, with_gradient: bool = False) -> np.ndarray:
        """Return (blobs, n) approximate signed distances, or (blobs, n, 4) with their gradients."""
        axes = np.stack([self.heading / self.length, 1j * self.heading / self.width])
        rows = np.concatenate([axes.real, axes.imag, -(axes.conj() * self.centre).real], axis=-1)
        u, v = rows @ np.vstack([points.T[:2], np.ones(len(points))])
        rise = points[:, 2] - self.waist
        vertical = np.where(rise > 0, self.upper, self.lower)
        w = rise / vertical
        a, b = u * u + v * v, w * w
        power = a * a + b * b + 2 * self.roundness * a * b + _CORE
        gauge, scale = (
            np.sqrt(np.sqrt(power)),
            np.minimum(np.sqrt(self.length * self.width), self.upper + self.waist / 2),
        )
        if not with_gradient:
            return scale * (gauge - 1)
        across = self.heading * (a + self.roundness * b) * (u / self.length + 1j * v / self.width)
        slopes = [across.real, across.imag, (b + self.roundness * a) * w / vertical]
        return scale[..., None] * np.stack(
            [gauge - 1, *(gauge / power * each for each in slopes)], -1
        )


def propose_blobs(
    observations: Observations, config: EstimatorConfig, rng: np.random.Generator
) -> Blobs:
    """Draw blobs of about the contacts' size. Their spread shrinks as the normals cover more."""
    point, normal, shape = observations.point, observations.normal, (config.blob_count, 1)
    sideways = 1 - normal[:, 2] ** 2
    half_width = np.average(
        np.append(np.linalg.norm(point[:, :2], axis=1), 0.8), weights=np.append(sideways, 1.0)
    )
    touch_count = len(np.unique(observations.touch_index))
    sigma = config.blob_size_sigma * (0.4 + 0.6 / np.sqrt(touch_count))
    size, aspect, x, y, tallness = sigma * rng.normal(size=(5, *shape))
    # The top lies above the highest contact: just above it if its normal points up.
    openness = 1 - normal[point[:, 2].argmax(), 2].clip(0, 1)
    highest = max(point[:, 2].max(), half_width / 4)
    excess = config.blob_headroom * half_width * np.exp(rng.normal(size=shape))
    height = highest * np.exp(tallness / 4) + excess * openness * (
        1 - normal[:, 2].max().clip(0, 1) * 0.8
    )
    is_undercut = rng.random(shape) < config.undercut_probability
    waist = is_undercut * height * rng.uniform(0.3, 0.5, shape)
    return Blobs(
        centre=half_width * (x + 1j * y) / 2,
        heading=np.exp(2j * np.pi * rng.random(shape)),
        length=half_width * np.exp(size / 2 + aspect),
        width=half_width * np.exp(size / 2 - aspect),
        waist=waist,
        upper=height - waist,
        lower=np.where(is_undercut, waist * rng.uniform(1.0, 1.3, shape), 1e3),
        roundness=np.where(is_undercut, rng.uniform(0.5, 1, shape), rng.uniform(0, 1, shape) ** 2),
    )
