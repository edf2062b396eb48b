"""Find a known surface again, from the touches made since it may have moved.

A topple, a knock and a move by hand are one event: a heavy-tailed step between two poses. Its
posterior is sampled by sequential Monte Carlo with a tempered likelihood.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.special import softmax

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.keyframes import select_rows
from tactex.estimation.default.memory import Memory
from tactex.estimation.default.resting import Moves
from tactex.poses import SE3, SO3
from tactex.shapes.compound import Body
from tactex.shapes.convex import Convex
from tactex.shapes.level_set import Grid
from tactex.shapes.point_surface import PointSurface

_POINT_COUNT = 1500  # on the known surface
_MAX_CONTACT_COUNT, _MAX_FREE_COUNT = 24, 96
_TEMPERATURES = np.geomspace(0.01, 1, 12)
_OVERSAMPLING = 12  # particles drawn from the prior, for each that is kept
_DEGREES = 3.0  # of the Student-t that forgives a wrong part of the known surface


class Registration(NamedTuple):
    motions: SE3  # (particles,) equally probable, of the known surface; the best comes first
    is_still: np.ndarray  # (particles,)
    mean_cost: float  # of a contact, at the best motion


@dataclass(frozen=True, eq=False)
class KnownSurface:
    """A surface with an uncertainty at each point, and a table of the point nearest to anywhere."""

    surface: PointSurface
    sigma: np.ndarray  # (n,) metres
    touch_distance: np.ndarray  # (n,) metres from the nearest contact
    is_convex: bool  # by assumption, so it hides no hollow and no further part
    grid: Grid
    nearest: np.ndarray  # the grid's shape

    @classmethod
    def from_samples(
        cls, mesh: trimesh.Trimesh, samples: tuple[Body, ...], touched: np.ndarray
    ) -> KnownSurface:
        surface = PointSurface.from_mesh(mesh, _POINT_COUNT)
        sigma = np.sqrt(
            np.mean([sample.height(surface.vertices) ** 2 for sample in samples[:12]], axis=0)
        )
        margin = mesh.extents.max() / 5
        grid = Grid.from_bounds(mesh.bounds[0] - margin, mesh.bounds[1] + margin, 20 * _POINT_COUNT)
        return cls(
            surface,
            sigma,
            KDTree(touched).query(surface.vertices)[0],
            isinstance(samples[0], Convex),
            grid,
            KDTree(surface.vertices).query(grid.points)[1].reshape(grid.shape),
        )

    def measure_distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the signed distance, the direction of its gradient, and the nearest point."""
        index = self.nearest[self.grid.find_nearest(points.reshape(-1, 3))].reshape(
            points.shape[:-1]
        )
        offset, normal = points - self.surface.vertices[index], self.surface.normals[index]
        along = np.vecdot(offset, normal)
        across = offset - along[..., None] * normal
        length = np.sqrt(np.vecdot(across, across)) + 1e-12
        beyond = (length - self.grid.spacing - self.surface.spacing / 2).clip(min=0)
        distance = np.copysign(np.hypot(along, beyond), along + beyond)
        gradient = np.abs(along)[..., None] * normal + (beyond / length)[..., None] * across
        return distance, gradient / (np.abs(distance)[..., None] + 1e-12), index


def register_surface(
    known: KnownSurface,
    moves: Moves,
    touches: Memory,
    finger_radius: float,
    config: EstimatorConfig,
    rng: np.random.Generator,
) -> Registration:
    """`touches` are in the frame in which the object has come to rest."""
    centres = select_rows(
        touches.centres, np.s_[:: 1 + len(touches.centres.point) // _MAX_CONTACT_COUNT]
    )
    free = select_rows(touches.free, np.s_[:: 1 + len(touches.free.pose) // _MAX_FREE_COUNT])
    count, points = len(centres.point), np.vstack([centres.point, free.centre])
    noise = np.hypot(np.append(centres.position_sigma, free.sigma), config.registration_sigma)
    # Readings of one touch, and free samples along one path, share their error.
    weight = 1 / np.bincount(centres.touch_index)[centres.touch_index]
    reach = np.ptp(known.surface.vertices, axis=0).max() / 4

    def compute_motions(component: np.ndarray, deviation: np.ndarray) -> SE3:
        planar = moves.mean[component] + moves.sigma[component] * deviation
        slide = SE3.from_rotation_and_translation(
            SO3.from_z_radians(planar[:, 2]), planar * [1, 1, 0]
        )
        return slide @ SE3(moves.rest.wxyz_xyz[component])

    def compute_costs(component: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        matrix = compute_motions(component, deviation).as_matrix()
        distance, gradient, index = known.measure_distance(
            (points - matrix[:, None, :3, 3]) @ matrix[:, :3, :3]
        )
        sigma = np.hypot(known.sigma[index], noise)
        # Far from every touch, a finger inside the known surface may only have found a hollow.
        sigma[:, count:] += (
            (not known.is_convex) * config.feature_slope * known.touch_distance[index[:, count:]]
        )
        gap, angle_sigma = (
            (distance - finger_radius) / sigma,
            np.hypot(sigma[:, :count] / reach + 0.1, centres.normal_sigma),
        )
        turn = (gradient[:, :count] - centres.normal @ matrix[:, :3, :3]) / angle_sigma[..., None]
        contact = (
            (_DEGREES + 3) / 2 * np.log1p((gap[:, :count] ** 2 + np.vecdot(turn, turn)) / _DEGREES)
        )
        contact += np.log(sigma[:, :count] / noise[:count])
        # A touch may also lie on a part that is not known yet.
        contact = -np.logaddexp(-contact, -config.new_surface_cost * (1 + known.is_convex))
        intrusion = (_DEGREES + 1) / 2 * np.log1p(gap[:, count:].clip(max=0) ** 2 / _DEGREES)
        return contact @ weight + np.linalg.norm(intrusion, axis=1)

    # Every component gets particles, however small its weight.
    component = np.arange(_OVERSAMPLING * config.particle_count) % len(moves.weight)
    deviation = rng.normal(size=(len(component), 3))
    cost = compute_costs(component, deviation)
    # The prior weights are tempered too, or an unlikely move would die out before the data spoke.
    for temperature, rise in zip(_TEMPERATURES, np.diff(_TEMPERATURES, prepend=0.0), strict=True):
        quantiles = (np.arange(config.particle_count) + rng.random()) / config.particle_count
        log_weight = rise * (np.log(moves.weight[component]) - cost)
        chosen = softmax(log_weight).cumsum().searchsorted(quantiles).clip(max=len(cost) - 1)
        component, deviation, cost = component[chosen], deviation[chosen], cost[chosen]
        for _ in range(3):  # Metropolis steps of random size, which preserve the prior
            step = np.exp(rng.uniform(-4.5, -0.3, (len(cost), 1)))
            proposal = np.sqrt(1 - step**2) * deviation + step * rng.normal(size=deviation.shape)
            proposed = compute_costs(component, proposal)
            is_accepted = temperature * (proposed - cost) < rng.exponential(size=len(cost))
            deviation[is_accepted], cost[is_accepted] = proposal[is_accepted], proposed[is_accepted]
    share = np.bincount(component)[component]
    best = (cost + np.vecdot(deviation, deviation) / 2 - 3 * np.log(share)).argmin()
    order = np.r_[best, rng.permutation(len(cost))]
    motions, probes = (
        compute_motions(component[order], deviation[order]),
        known.surface.vertices[:8],
    )
    matrix = motions.as_matrix()
    travel = np.linalg.norm(
        probes @ matrix[:, :3, :3].mT + matrix[:, None, :3, 3] - probes, axis=-1
    )
    is_still = (component[order] == 0) | (travel.mean(axis=1) < config.provoking_push)
    return Registration(
        motions,
        is_still,
        cost[best] / max(weight.sum(), 1),
    )
