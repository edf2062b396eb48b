"""`shape="polytope"`: each patch is a plane that has the whole object behind it.

The faces are taken to be a Poisson process of planes, scattered about a smooth body. Given the
touches, the untouched faces are the same process, less each plane that would cut off a contact.
Lengths are in object radii, and a plane is its normal followed by its offset.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from trimesh import unitize

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.surface.cells import find_open_directions
from tactex.estimation.default.surface.data import ShapePosterior, SurfaceData
from tactex.estimation.default.surface.patches import HAS_MONOMIAL, fit_patches
from tactex.poses import SE3
from tactex.shapes import Polytope
from tactex.shapes.convex import Convex, spread_directions

_DIRECTIONS, _RAYS, _CAGE = map(spread_directions, (200, 500, 14))
_TABLE = np.array([0.0, 0.0, -1.0, 0.0])
_SMOOTH_MEAN = np.array([0, 0, 0.7, 0.7, 0, 0, 0, 0, 0])  # a ball on the table
_MIN_DEPTH = 0.02  # of the solid's middle behind each plane
_PLANE_ATTEMPTS = 6
_CENTRE_ATTEMPTS = 16  # for a centre of symmetry that the contacts allow


def infer_polytope(
    data: SurfaceData, config: EstimatorConfig, rng: np.random.Generator
) -> ShapePosterior:
    sampler = _Sampler(data, config, rng)
    patches, samples = (
        sampler.patches,
        [sampler.sample_solid(rng) for _ in range(config.convex_sample_count)],
    )
    median = _compute_median_vertices(samples, patches.observations.point)
    hull, *solids = (
        Convex.around(patches.centre + patches.radius * vertices)
        for vertices in [median, *(sample.vertices for sample in samples)]
    )
    origin = hull.surface_points.mean(axis=0)
    statistics = {
        "patches": float(len(patches.touch_count)),
        "symmetry": sampler.symmetry_probability,
    }
    return ShapePosterior(
        Polytope(hull.vertices - origin),
        SE3.from_translation(origin),
        hull,
        tuple(solids),
        statistics,
    )


class _Gaussian(NamedTuple):
    mean: np.ndarray
    root: np.ndarray

    @classmethod
    def from_equations(cls, rows: np.ndarray) -> _Gaussian:
        """`rows` are whitened equations [A b]."""
        covariance = np.linalg.inv(rows[:, :-1].T @ rows[:, :-1])
        return cls(covariance @ rows[:, :-1].T @ rows[:, -1], np.linalg.cholesky(covariance))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.mean + rng.normal(size=(count, len(self.mean))) @ self.root.T


def _compute_features(directions: np.ndarray) -> np.ndarray:
    """Return (..., 9) the terms of the smooth body's support: centre, radius and elongation."""
    x, y, z = np.unstack(directions / np.linalg.norm(directions, axis=-1, keepdims=True), axis=-1)
    return np.stack([x, y, z, x**0, x * x - y * y, 2 * x * y, x * z, y * z, 1.5 * z * z - 0.5], -1)


class _Sampler:
    def __init__(
        self, data: SurfaceData, config: EstimatorConfig, rng: np.random.Generator
    ) -> None:
        self._config = config
        self.patches = patches = fit_patches(
            data.observations, data.prior_width, replace(config, use_quadrics=False)
        )
        self._free_space = (
            patches.normalise(data.free_space.centre),
            data.free_space.radius / patches.radius,
        )
        point, _, position_sigma, normal_sigma, _ = patches.observations
        self._margin = 2 * position_sigma[:, None] + config.roughness
        draws = np.array(
            [patches.sample_coefficients(rng) for _ in range(config.convex_sample_count)]
        )
        draws = np.dstack([draws[..., 1:4], -draws[..., :1]])
        self._plane_draws = draws / np.linalg.norm(draws[..., :3], axis=-1, keepdims=True)
        self._max_shift = np.full(len(patches.touch_count), np.inf)
        np.minimum.at(
            self._max_shift,
            patches.merged_label,
            config.plane_yield * (position_sigma + normal_sigma),
        )
        faces = np.flatnonzero(~patches.is_edge)
        is_member = patches.merged_label == faces[:, None]
        normal = unitize(patches.coefficients[faces, 1:4])
        anchor = is_member @ point / is_member.sum(axis=1, keepdims=True)
        planes = np.vstack([np.column_stack([normal, np.vecdot(normal, anchor)]), _TABLE])
        # Where the touched faces are upright or level, so, probably, are the others.
        oblique_count = HAS_MONOMIAL[patches.type_index[faces]][:, [1, 3]].all(axis=1).sum()
        self._face_count, self._oblique_probability = (
            len(faces),
            expit(1 + 3 * oblique_count - len(faces)),
        )

        # Each plane gives the smooth body's support and, loosely, its slope: the point of support.
        tangents, step = np.linalg.svd(normal[:, None])[2][:, 1:], 1e-4
        slopes = _compute_features(normal[:, None] + step * tangents) - _compute_features(
            normal[:, None]
        )
        prior_sigma = np.array([1, 1, 1, 0.5, *5 * [config.elongation_sigma]])
        rows = [
            np.column_stack([_compute_features(planes[:, :3]), planes[:, 3]]) / config.face_scatter,
            *np.dstack([slopes / step, tangents @ anchor[..., None]]) / config.support_point_sigma,
            np.column_stack([np.eye(9), _SMOOTH_MEAN]) / prior_sigma[:, None],
        ]
        self._smooth = _Gaussian.from_equations(np.vstack(rows))

        # Under symmetry about the centre, opposite faces are parallel and equally far from it.
        angle = (
            np.append(np.where(is_member, normal_sigma, np.inf).min(axis=1), 0)
            + config.parallel_tolerance
        )
        mismatch = np.linalg.norm(planes[:, None, :3] + planes[:, :3], axis=-1)
        first, second = np.nonzero(np.triu(mismatch < 2 * np.hypot(angle[:, None], angle)))
        pairs = np.insert(planes[first] - planes[second], np.full(6, 3), 0.0, axis=1)
        sigma = 3 * config.roughness + np.median(position_sigma)
        self._symmetric = _Gaussian.from_equations(np.vstack([*rows, pairs / sigma]))
        # With vague normals, many faces seem parallel by chance.
        is_testable = config.use_symmetry and np.median(angle) < config.patch_normal_sigma
        odds = config.symmetry_log_odds * (len(first) - 0.8)
        self.symmetry_probability = float(
            is_testable * min(expit(odds), config.decision_probability)
        )

    def sample_solid(self, rng: np.random.Generator) -> Convex:
        point, draws = (
            self.patches.observations.point,
            rng.choice(self._plane_draws, _PLANE_ATTEMPTS),
        )
        # A noisy plane may tilt into the object, so take the draw that cuts off the least. The
        # plane moves out only a little further, since the contact may be the one in error.
        excess = (point @ draws[..., :3].mT - self._margin).max(axis=1) - draws[..., 3]
        best = excess.clip(min=0).argmin(axis=0), np.arange(draws.shape[1])
        planes = draws[best] + np.outer(excess[best].clip(0, self._max_shift), [0, 0, 0, 1])
        planes, smooth = np.vstack([planes, _TABLE]), self._smooth.sample(1, rng)[0]
        if rng.random() < self.symmetry_probability:
            draws = self._symmetric.sample(_CENTRE_ATTEMPTS, rng)
            images = 2 * draws[:, None, :3] - point
            excess = (images @ planes[:, :3].T - planes[:, 3] - self._margin).max(axis=(1, 2))
            if excess.min() < self._config.symmetry_tolerance:
                smooth, point = draws[excess.argmin()], np.vstack([point, images[excess.argmin()]])
                offsets = planes[:, 3] - 2 * planes[:, :3] @ smooth[:3]
                planes = np.vstack([planes, np.column_stack([-planes[:, :3], offsets])])

        # The object stands on the table beneath its centre, so no face may cut that off either.
        centre, radius = smooth[:3].clip(min=[-np.inf, -np.inf, 0.05]), max(smooth[3], 0.2)
        inner = np.vstack(
            [point, (centre + self._config.min_base_radius * radius * _CAGE) * [1, 1, 0]]
        )
        cage = np.column_stack([_CAGE, (inner @ _CAGE.T).max(axis=0) + 2 * radius])
        image_count = len(point) // len(self._margin)
        unseen = self._sample_unseen_planes(planes, inner, smooth, image_count, rng)
        return self._carve_solid(
            np.vstack([planes, unseen, cage]), inner, (point.mean(axis=0) + centre) / 2
        )

    def _sample_unseen_planes(
        self,
        planes: np.ndarray,
        inner: np.ndarray,
        smooth: np.ndarray,
        image_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return planes that cut off none of the points `inner`."""
        config = self._config

        def scatter_planes(normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Return a random offset for each normal, and the least that is allowed."""
            scatter = rng.normal(0, config.face_scatter, len(normals))
            return _compute_features(normals) @ smooth + scatter, (inner @ normals.T).max(axis=0)

        if rng.random() > self._oblique_probability:  # a prism, which needs only to be closed
            normals = find_open_directions(planes[:, :3], rng)
            excess = rng.exponential(config.aspect_sigma * abs(smooth[3]), len(normals))
            return np.column_stack([normals, np.maximum(*scatter_planes(normals)) + excess])
        # The number of faces follows from those found, against the share that would have been.
        exposure = np.less(*scatter_planes(_DIRECTIONS)).mean() / image_count
        weight = config.face_count_weight
        rate = rng.gamma(weight + self._face_count) / (weight / config.face_count + exposure)
        normals = unitize(rng.normal(size=(rng.poisson(rate) + 1, 3)))
        offsets, least = scatter_planes(normals)
        return np.column_stack([normals, offsets])[offsets > least]

    def _carve_solid(self, planes: np.ndarray, inner: np.ndarray, middle: np.ndarray) -> Convex:
        """Intersect half-spaces, with one more for each free ball that the solid would enter."""

        def intersect_planes(planes: np.ndarray) -> Convex:
            offsets = np.maximum(planes[:, 3], planes[:, :3] @ middle + _MIN_DEPTH)
            return Convex.within(planes[:, :3], offsets, middle)

        solid, (centres, radii), tolerance = (
            intersect_planes(planes),
            self._free_space,
            3 * self._config.roughness,
        )
        is_near = solid.height(centres) < radii - tolerance
        directions = np.vstack([_DIRECTIONS, solid.normals])
        tangent = centres[is_near] @ directions.T - radii[is_near, None]
        support, least = solid.support(directions), (inner @ directions.T).max(axis=0)
        tangent = tangent[(tangent - support).max(axis=1) < -tolerance]
        if not len(tangent):
            return solid
        best = (tangent - (support + least) / 2).argmax(axis=1)
        offsets = np.maximum(tangent[np.arange(len(best)), best], least[best])
        return intersect_planes(np.vstack([planes, np.column_stack([directions[best], offsets])]))


def _compute_median_vertices(samples: list[Convex], contacts: np.ndarray) -> np.ndarray:
    """Along rays from the middle, return the samples' median reach: it minimises mean distance."""
    centre = np.median([sample.vertices.mean(axis=0) for sample in samples], axis=0)
    centre = (centre + contacts.mean(axis=0)) / 2
    reach = np.array([sample.exit_distance(centre, _RAYS) for sample in samples])
    typical = samples[np.abs(reach - np.median(reach, axis=0)).sum(axis=1).argmin()]
    rays = np.vstack([_RAYS, unitize(np.vstack([typical.vertices, contacts]) - centre)])
    reach = np.median([sample.exit_distance(centre, rays) for sample in samples], axis=0)
    return centre + reach.clip(min=_MIN_DEPTH)[:, None] * rays
