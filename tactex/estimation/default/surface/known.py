"""`shape=mesh`: register a known model to the touches, from every face on which it can rest.

Each start descends to a local minimum. The minima are resampled by their posterior probability, so
a symmetric model keeps one hypothesis for each pose that the touches cannot tell apart.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.surface.batch import (
    compute_batch_cost,
    minimise_batch,
    thin_free_space,
)
from tactex.estimation.default.surface.data import ShapeModel, ShapePosterior, SurfaceData
from tactex.estimation.default.surface.known_model import KnownModel
from tactex.estimation.default.surface.observations import FreeSpace, Observations, fit_dome
from tactex.poses import SE3

_HYPOTHESIS_SEPARATION = 0.1  # of the model's width
_SEARCH_CONTACT_COUNT = 16
_SEARCH_SCALES = (2e-2, 1e-2, 7e-3, 4e-3, 2e-3)  # metres of extra noise in each step
_REFINEMENT_SCALES = (2e-3, 1e-3, 5e-4, 2e-4, 0.0)


def infer_known_pose(
    model: KnownModel, data: SurfaceData, config: EstimatorConfig, rng: np.random.Generator
) -> ShapePosterior:
    centre, radius = fit_dome(*data.observations[:2], data.prior_width)
    few, contacts = (
        data.centres.merge_neighbours(config.merge_distance * radius, count)[0]
        for count in (_SEARCH_CONTACT_COUNT, config.max_observation_count // 2)
    )
    # Every face gets starts at evenly spaced yaws.
    count, face_count = config.model_start_count, len(model.rotations)
    face, turn = np.divmod(np.arange(count) * face_count / count, 1)
    parameters = np.zeros((count, 5))
    parameters[:, :2] = rng.normal(centre[:2], radius / 4, (count, 2))
    parameters[:, 2] = 2 * np.pi * (turn + rng.random())
    free_space, no_space = thin_free_space(data), FreeSpace(np.zeros((0, 3)), np.zeros(0))
    search = _Problem(model, face.astype(int), few, no_space, data, config)
    parameters = search.minimise_cost(parameters, _SEARCH_SCALES, 3)

    search = replace(search, free_space=free_space)
    kept = search.compute_cost(parameters, _SEARCH_SCALES[-1]).argsort()[: config.start_count]
    problem = replace(search, face=search.face[kept], contacts=contacts)
    parameters = problem.minimise_cost(parameters[kept], _REFINEMENT_SCALES, 5)
    cost = problem.compute_cost(parameters, 0.0)
    best, best_face = parameters[cost.argmin()], problem.face[cost.argmin()]

    # Each sample refits a minimum to its own draw of the noise.
    quantiles = (rng.permutation(config.sample_count) + 0.5) / config.sample_count
    chosen = softmax(-cost / config.model_temperature).cumsum().searchsorted(quantiles)
    noise = rng.normal(size=(len(chosen), 2 + 4 * len(contacts.point)))
    noisy = replace(problem, face=problem.face[chosen], noise=noise)
    poses = model.compute_poses(noisy.face, noisy.minimise_cost(parameters[chosen], (0.0, 0.0), 5))

    minima = model.compute_poses(noisy.face, parameters[chosen])
    pose = model.compute_poses(best_face, best)
    gap = model.evaluate_placements(best_face, best, contacts.point)[0] - data.finger_radius
    misfit = (np.abs(gap) - 2 * np.hypot(contacts.position_sigma, config.model_sigma)).clip(min=0)
    sigma = np.r_[radius, radius, 1.0, 2 * [model.tilt_sigma[best_face]]]
    return ShapePosterior(
        model.mesh,
        pose,
        model.surface.moved(pose.as_matrix()),
        tuple(map(model.surface.moved, poses.as_matrix())),
        {"known model": 1.0, "hypotheses": _count_hypotheses(model, minima)},
        pose.inverse() @ poses,
        ShapeModel(
            best,
            sigma,
            partial(model.evaluate_placements, best_face),
            config.model_sigma,
            config.model_normal_sigma,
        ),
        float(np.sqrt(np.mean(misfit**2))),
    )


def _count_hypotheses(model: KnownModel, poses: SE3) -> float:
    """Return the number of clusters among `poses`, by how far apart they put the same points."""
    points = model.surface.surface_points
    matrices = poses.as_matrix()
    placed = points @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3]
    distance = np.linalg.norm(placed[:, None] - placed, axis=-1).mean(axis=-1)
    is_near = distance < _HYPOTHESIS_SEPARATION * np.ptp(points, axis=0).max()
    return float(connected_components(is_near)[0])


@dataclass(frozen=True, eq=False)
class _Problem:
    """A batch of registrations, which differ in `face` and `noise`."""

    model: KnownModel
    face: np.ndarray  # (problems,)
    contacts: Observations  # the fingertips' centres
    free_space: FreeSpace
    data: SurfaceData
    config: EstimatorConfig
    noise: np.ndarray | float = 0.0  # (problems, residuals) added to those of tilts and contacts

    def minimise_cost(
        self, parameters: np.ndarray, gnc_scales: tuple[float, ...], free_count: int
    ) -> np.ndarray:
        sigma = np.array([*2 * [self.data.prior_width], 1.0, 0.3, 0.3])[:free_count]
        degrees = self.config.student_degrees
        return minimise_batch(self._compute_residuals, parameters, gnc_scales, sigma, degrees)

    def compute_cost(self, parameters: np.ndarray, gnc_scale: float) -> np.ndarray:
        residuals = self._compute_residuals(parameters[None], gnc_scale)[0]
        cost = compute_batch_cost(residuals, self.config.student_degrees)
        return cost - self.model.log_prior[self.face]

    def _compute_residuals(self, parameters: np.ndarray, gnc_scale: float) -> np.ndarray:
        (centre, normal, position_sigma, normal_sigma, _), config = self.contacts, self.config
        count, points = len(centre), np.vstack([centre, self.free_space.centre])
        distance, gradient = self.model.evaluate_placements(self.face, parameters, points)
        along = np.hypot(position_sigma, np.hypot(config.model_sigma, gnc_scale))
        across = np.hypot(config.model_normal_sigma, 3 * gnc_scale / self.data.prior_width)
        turn = (gradient[..., :count, :] - normal) / np.hypot(normal_sigma, across)[:, None]
        noisy = [
            parameters[..., 3:] / self.model.tilt_sigma[self.face, None],
            (distance[..., :count] - self.data.finger_radius) / along,
            turn.reshape(*parameters.shape[:2], -1),
        ]
        intrusion = (distance[..., count:] - self.free_space.radius).clip(max=0)
        intrusion /= np.hypot(config.free_ball_sigma, 2 * gnc_scale)
        return np.dstack([np.dstack(noisy) + self.noise, intrusion])
