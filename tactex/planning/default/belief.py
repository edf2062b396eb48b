"""What the planner reads from an estimate."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tactex.estimation.estimate import Estimate, Status
from tactex.estimation.touched_points import compute_touched_points
from tactex.planning.default.config import PlannerConfig
from tactex.scene import Scene
from tactex.shapes.compound import Body
from tactex.shapes.convex import Convex
from tactex.touch_log import TouchLog


@dataclass(frozen=True, eq=False)
class Belief:
    """Equally probable solids, and the points at which the object is known to have a surface."""

    scene: Scene
    log: TouchLog
    config: PlannerConfig
    samples: tuple[Body, ...]
    touched: KDTree  # empty unless `is_found`
    is_found: bool
    position_covariance: np.ndarray  # (3, 3) m², of a point cloud's calibration; else zero
    tipping_height: float  # metres above which a push tips the object instead of sliding it
    missing_mass: float  # the probability that a touch finds a new part
    is_outlined: bool  # no large part is likely to be missing
    novelty_slope: float  # the values in `config` for this class of shape
    standoff_slope: float

    @classmethod
    def from_estimate(
        cls,
        estimate: Estimate,
        log: TouchLog,
        scene: Scene,
        config: PlannerConfig,
        rng: np.random.Generator,
    ) -> Belief:
        samples = (estimate.alternatives or _perturb_hull(estimate, config, rng))[
            : config.sample_count
        ]
        touched = estimate.pose @ estimate.contacts.point
        if not len(touched) and estimate.status != Status.NO_CONTACT:
            touched = compute_touched_points(estimate, log, scene.fingers.radius)
        # A point cloud shows the object before any contact.
        is_found = len(touched) > 0 and estimate.status != Status.LOST
        touched = touched[: len(touched) * is_found]
        slopes = config.novelty_slope, config.standoff_slope
        if isinstance(samples[0], Convex) or estimate.statistics.get("known model"):
            slopes = config.convex_novelty_slope, config.convex_standoff_slope
        covariance = np.zeros((3, 3))
        if is_found and estimate.statistics.get("point cloud"):
            covariance = estimate.contact_covariance[:3, :3]
        height = estimate.statistics.get("tipping height", np.inf)
        missing_mass = estimate.statistics.get("missing mass", 0.0)
        is_outlined = estimate.status == Status.CONVERGED and not estimate.misfit
        is_outlined &= missing_mass < config.max_missing_mass and len(touched) > 0
        return cls(
            scene,
            log,
            config,
            samples,
            KDTree(touched),
            is_found,
            covariance,
            height,
            missing_mass,
            is_outlined,
            *slopes,
        )

    def measure_gap(self, points: np.ndarray) -> np.ndarray:
        """Return (...) metres to the nearest touch, at most `config.novelty_range`."""
        return self.touched.query(points)[0].clip(max=self.config.novelty_range)

    def add_novelty(self, points: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Samples are few, and miss small features. So a second term grows away from each touch."""
        return variance + (self.novelty_slope * self.measure_gap(points)) ** 2

    def draw_points(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return `count` random points on the samples' surfaces, and their normals."""
        share = 1 + count // len(self.samples)
        points = [rng.choice(sample.surface_points, share) for sample in self.samples]
        normals = [body.normals_at(each) for body, each in zip(self.samples, points, strict=True)]
        chosen = rng.permutation(sum(map(len, points)))[:count]
        return np.concatenate(points)[chosen], np.concatenate(normals)[chosen]

    def cast_balls(
        self, points: np.ndarray, directions: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `Convex.cast` for every sample: (n, samples) and (n, samples, 3)."""
        casts = [sample.cast(points, directions, radius) for sample in self.samples]
        contact, normal = (np.stack(part, axis=1) for part in zip(*casts, strict=True))
        return contact, normal


def _perturb_hull(
    estimate: Estimate, config: PlannerConfig, rng: np.random.Generator
) -> tuple[Convex, ...]:
    """Return samples for an estimator that draws none: its hull, stretched at random."""
    vertices = estimate.mesh().convex_hull.vertices
    middle = vertices.mean(axis=0) * [1, 1, 0]
    scales = np.exp(config.hull_scale_sigma * rng.normal(size=(config.sample_count, 3)))
    return tuple(Convex.around(middle + scale * (vertices - middle)) for scale in scales)
