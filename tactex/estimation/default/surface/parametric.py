"""`shape="cuboid"`, or a user's `Shape`: a few parameters, sampled by randomised optimisation.

Each sample minimises the cost for its own draw of the prior's mean and of the noise. Unlike a
Laplace approximation, that leaves an untouched face anywhere between the contacts and free space.
A row of parameters is x, y and yaw in the body frame, and then the shape's leaves.
"""

from dataclasses import dataclass, replace
from functools import partial

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.surface.batch import (
    SECTORS,
    compute_batch_cost,
    minimise_batch,
    thin_free_space,
)
from tactex.estimation.default.surface.data import ShapeModel, ShapePosterior, SurfaceData
from tactex.estimation.default.surface.observations import FreeSpace, Observations, fit_dome
from tactex.poses import SE3, SO3
from tactex.shapes import Cuboid, Shape
from tactex.shapes.convex import Convex

_POINT_BUCKET = 32  # points are padded to a multiple of this, so that JAX compiles seldom
_SUPPORT_SIGMA = 5e-3  # metres; far weaker than a contact, and stronger than the size's prior
_SIZE_RESIDUAL_COUNT = 4  # the mean log side, and each side's ratio to it


def infer_parameters(
    guess: Shape, data: SurfaceData, config: EstimatorConfig, rng: np.random.Generator
) -> ShapePosterior:
    guess = jax.tree.map(lambda leaf: np.asarray(leaf, float), guess)
    centre, radius = fit_dome(*data.observations[:2], data.prior_width)
    contacts, _ = data.centres.merge_neighbours(
        config.merge_distance * radius, config.max_observation_count
    )
    sides, count = np.ptp(np.asarray(guess.vertices), axis=0), config.start_count
    # Each start faces one contact with one of its sides, and has about the contacts' size.
    facing = rng.choice(contacts.normal @ [1, 1j, 0], count)
    yaw = np.where(np.abs(facing) > 0.5, np.angle(facing), rng.uniform(0, np.pi, count))
    yaw += np.pi / 2 * rng.integers(4, size=count)
    leaves = np.tile(1.6 * radius / sides.mean() * _get_leaves(guess), (count, 1))
    starts = np.column_stack([rng.normal(centre[:2], radius / 2, (count, 2)), yaw, leaves])
    noise = rng.normal(size=(count, _SIZE_RESIDUAL_COUNT + 5 * len(contacts.point)))
    problem = _Problem(guess, sides, data, contacts, thin_free_space(data), config, starts, noise)
    parameters = problem.minimise_cost(starts, config.gnc_scales)

    # Discard local minima. The estimate is fitted without noise, near the samples' median.
    exact = replace(problem, noise=noise * (np.arange(noise.shape[1]) < _SIZE_RESIDUAL_COUNT))
    cost = exact.compute_cost(parameters)
    kept = np.flatnonzero(cost < cost.min() + config.cost_margin)
    # A discarded start begins again at a good minimum, and keeps its own noise.
    source = np.where(np.isin(np.arange(count), kept), np.arange(count), np.resize(kept, count))
    starts = starts[source]
    problem, exact = replace(problem, starts=starts), replace(exact, starts=starts)
    parameters = problem.minimise_cost(parameters[source], config.gnc_scales[-4:])
    cost = exact.compute_cost(parameters)
    kept = np.flatnonzero(cost < cost.min() + config.cost_margin)
    vertices = evaluate_shapes(guess, parameters, centre[None, None])[2][kept]
    support = (vertices @ SECTORS.T).max(axis=1)
    median = np.median(support, axis=0)
    central = kept[[np.abs(support - median).sum(axis=1).argmin()]]
    exact = replace(exact, starts=starts[central], noise=0 * noise[central], support=median)
    best = exact.minimise_cost(parameters[central], (0.0, 0.0))[0]

    shape = ravel_pytree(guess)[1](best[3:])
    corners = np.asarray(shape.vertices)
    pose = SE3.from_rotation_and_translation(
        SO3.from_z_radians(best[2]), [*best[:2], -corners[:, 2].min()]
    )
    solids, rows = list(map(Convex.around, vertices)), np.arange(count) % len(kept)
    # A quarter turn of a cuboid only renames its sides.
    period = np.pi / 2 if isinstance(guess, Cuboid) else 2 * np.pi
    yaw = best[2] + (parameters[kept, 2] - best[2] + period / 2) % period - period / 2
    origins = vertices.mean(axis=1) - SO3.from_z_radians(yaw) @ corners.mean(axis=0)
    poses = SE3.from_rotation_and_translation(SO3.from_z_radians(yaw[rows]), origins[rows])
    sigma = np.where(np.arange(len(best)) == 2, 1.0, radius)
    return ShapePosterior(
        shape,
        pose,
        Convex.around(pose @ corners),
        tuple(solids[row] for row in rows),
        {"minima": float(len(kept))},
        pose.inverse() @ poses,
        ShapeModel(best, sigma, partial(evaluate_shapes, guess), 0.0, config.shape_normal_sigma),
    )


def evaluate_shapes(
    guess: Shape, parameters: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return distances (k, n), normals (k, n, 3) and vertices (k, v, 3) in the body frame.

    `parameters` (k, p) describe shapes of the type of `guess`, and `points` is (k or 1, n, 3).
    """
    count, rotation = points.shape[1], SO3.from_z_radians(parameters[:, 2]).as_matrix()
    origin = parameters[:, None, :3] * [1, 1, 0]
    padded = np.zeros((len(parameters), -(-count // _POINT_BUCKET) * _POINT_BUCKET, 3))
    padded[:, :count] = (points - origin) @ rotation
    distance, normal, vertices = map(
        np.asarray, _evaluate_standing(guess, parameters[:, 3:], padded)
    )
    return distance[:, :count], normal[:, :count] @ rotation.mT, vertices @ rotation.mT + origin


@jax.jit
def _evaluate_standing(guess: Shape, leaves: jax.Array, points: jax.Array) -> tuple[jax.Array, ...]:
    """Return distances, normals and vertices of shapes that stand on z = 0, one for each row."""

    def evaluate_shape(row: jax.Array, at: jax.Array) -> tuple[jax.Array, ...]:
        shape = ravel_pytree(guess)[1](row)
        lowest = shape.vertices[:, 2].min() * np.array([[0.0, 0.0, 1.0]])
        return *shape.distance(at + lowest), shape.vertices - lowest

    return jax.vmap(evaluate_shape)(leaves, points)


def _get_leaves(shape: Shape) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(shape)], dtype=float)


@dataclass(frozen=True, eq=False)
class _Problem:
    """A batch of least-squares problems, which differ in `starts` and `noise`."""

    guess: Shape
    sides: np.ndarray  # (3,) of `guess`, whose proportions the prior expects
    data: SurfaceData
    contacts: Observations  # the fingertips' centres
    free_space: FreeSpace
    config: EstimatorConfig
    starts: np.ndarray  # (problems, parameters) the mean of a weak prior
    noise: np.ndarray  # (problems, residuals) added to those of the size and the contacts
    support: np.ndarray | None = None  # (sectors,) metres; a weak target for the solid's extent

    def minimise_cost(self, parameters: np.ndarray, gnc_scales: tuple[float, ...]) -> np.ndarray:
        degrees = self.config.student_degrees
        return minimise_batch(
            self._compute_residuals, parameters, gnc_scales, self._prior_sigma, degrees
        )

    def compute_cost(self, parameters: np.ndarray) -> np.ndarray:
        residuals = self._compute_residuals(parameters[None], 0.0)[0]
        return compute_batch_cost(residuals, self.config.student_degrees)

    @property
    def _prior_sigma(self) -> np.ndarray:
        width = self.data.prior_width
        return np.r_[width, width, 1.0, np.full(self.starts.shape[1] - 3, 2 * width)]

    def _compute_residuals(self, parameters: np.ndarray, gnc_scale: float) -> np.ndarray:
        """Return (k, problems, residuals) for `parameters` (k, problems, parameters)."""
        centre, normal, position_sigma, normal_sigma, _ = self.contacts
        radius, width, count = self.data.finger_radius, self.data.prior_width, len(centre)
        rows, points = (
            parameters.reshape(-1, parameters.shape[-1]),
            np.vstack([centre, self.free_space.centre]),
        )
        distance, gradient, vertices = evaluate_shapes(self.guess, rows, points[None])

        along, across = (
            np.hypot(position_sigma, gnc_scale),
            np.hypot(normal_sigma, 3 * gnc_scale / width),
        )
        # The supporting plane's gap has no false minima. In the last steps it is given less weight.
        support = np.vecdot(normal, centre) - radius - (vertices @ normal.T).max(axis=1)
        support_sigma = along + width * (normal_sigma + 1.5 * across * (gnc_scale == 0))
        log_sides = np.log(
            np.ptp(vertices @ SO3.from_z_radians(rows[:, 2]).as_matrix(), axis=1) + 1e-4
        )
        aspect, (size_mean, size_sigma) = log_sides - np.log(self.sides), self.data.log_width
        noisy = [
            (log_sides.mean(axis=1, keepdims=True) - size_mean) / size_sigma,
            (aspect - aspect.mean(axis=1, keepdims=True)) / self.config.aspect_sigma,
            (distance[:, :count] - radius) / along,
            ((gradient[:, :count] - normal) / across[:, None]).reshape(len(rows), -1),
            support / support_sigma,
        ]
        intrusion = (distance[:, count:] - self.free_space.radius).clip(max=0)
        intrusion /= np.hypot(self.config.free_ball_sigma, 2 * gnc_scale)
        if self.support is not None:
            extent = (vertices @ SECTORS.T).max(axis=1)
            intrusion = np.hstack([intrusion, (extent - self.support) / _SUPPORT_SIGMA])
        shape, prior = (*parameters.shape[:2], -1), (parameters - self.starts) / self._prior_sigma
        return np.dstack(
            [np.hstack(noisy).reshape(shape) + self.noise, intrusion.reshape(shape), prior]
        )
