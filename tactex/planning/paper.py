"""The paper's two policies: the approach of most expected information, and a random one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.spatial.distance import cdist

from tactex.contact.physics import SAMPLE_PERIOD, Physics, State
from tactex.contact.rollout import Fingers, rollout
from tactex.contact.violation import Model
from tactex.estimation.estimate import Estimate
from tactex.estimation.paper.samples import gather
from tactex.estimation.paper.starts import POLYTOPE_VERTICES
from tactex.likelihood import Likelihood
from tactex.planning import cem
from tactex.planning.actions import Approach, converge
from tactex.planning.information import expected_gain, information, parameter_count
from tactex.scene import Scene
from tactex.shapes import Mesh, Polytope, Shape
from tactex.touch_log import TouchLog

_HOLD = 0.25  # seconds imagined after an approach ends
_BLOCK = 38  # samples whose information is computed at once


def observed_information(estimate: Estimate, log: TouchLog, model: Model) -> np.ndarray:
    """(p, p) what `log` says about the shape and the current pose, by the identity Jacobian."""
    total = np.zeros(2 * [parameter_count(estimate.shape)])
    if not len(log):
        return total
    samples, action, sample = gather(log)
    poses = _poses_at(estimate, action, sample)
    for first in range(0, len(poses), _BLOCK):
        rows = np.arange(first, first + _BLOCK)
        real, rows = rows < len(poses), rows % len(poses)
        sensed = samples.sensed[rows] & real[:, None]
        total += information(estimate.shape, poses[rows], samples.position[rows], sensed, model)
    return total


@dataclass(frozen=True)
class PlanSettings:
    """Everything that an ablation may change. The defaults are the paper's method."""

    budget: cem.Budget = cem.Budget()
    likelihood: Likelihood | None = None  # by default, chosen by the scene's noise
    ridge: float = 1.0  # added to the observed information, in units of the prior spreads
    observed: Callable[[Estimate, TouchLog, Model], np.ndarray] = observed_information


class RandomPlanner:
    """Approaches the estimated centroid from uniformly random angles."""

    def __init__(self, scene: Scene, seed: int = 0) -> None:
        self.scene, self.seed = scene, seed

    def plan(self, estimate: Estimate, log: TouchLog) -> Approach:
        rng = np.random.default_rng([self.seed, 3, len(log)])
        return approaches(self.scene, estimate, rng.uniform(*angle_bounds(self.scene))[None])[0]


class PaperPlanner:
    """Approaches the estimated centroid from the angles that CEM finds most informative."""

    def __init__(self, scene: Scene, seed: int = 0, settings: PlanSettings | None = None) -> None:
        self.scene, self.seed, self.settings = scene, seed, settings or PlanSettings()

    def plan(self, estimate: Estimate, log: TouchLog) -> Approach:
        rng = np.random.default_rng([self.seed, 3, len(log)])
        score, bounds = self.scorer(estimate, log), angle_bounds(self.scene)
        angles = cem.maximise(score, *bounds, rng, self.settings.budget)
        return approaches(self.scene, estimate, angles[None])[0]

    def scorer(self, estimate: Estimate, log: TouchLog) -> Callable[[np.ndarray], np.ndarray]:
        """A function from azimuths and elevations (n, fingers, 2) to their EIG (n,) in nats."""
        simple = replace(estimate, shape=_simplified(estimate.shape))
        likelihood = self.settings.likelihood or Likelihood.for_scene(self.scene)
        model = Model(Physics.of(self.scene, simple.shape), likelihood)
        observed = self.settings.observed(simple, log, model)

        def score(angles: np.ndarray) -> np.ndarray:
            fisher = fisher_information(simple, approaches(self.scene, estimate, angles), model)
            return expected_gain(observed, fisher, self.settings.ridge)

        return score


def angle_bounds(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest (fingers, 2) azimuth and elevation."""
    bounds = np.array([[scene.actions.azimuth, scene.actions.elevation]] * len(scene.actions.sides))
    return bounds[..., 0], bounds[..., 1]


def approaches(scene: Scene, estimate: Estimate, angles: np.ndarray) -> list[Approach]:
    """An approach to the estimated centroid for each of `angles` (n, fingers, 2)."""
    mesh = estimate.mesh()
    body, centroid = np.asarray(mesh.vertices), mesh.center_mass
    return [converge(scene, body, centroid, each) for each in angles]


def imagine(estimate: Estimate, candidates: list[Approach], model: Model) -> tuple[State, Fingers]:
    """Simulate each candidate on the estimate. The results' axes are time, then candidate."""
    steps = np.full(round((candidates[0].duration + _HOLD) / SAMPLE_PERIOD), SAMPLE_PERIOD)
    targets = Fingers(*np.stack([each.at(steps.cumsum()) for each in candidates], axis=2))
    start = jax.device_put(np.array([each.start for each in candidates]))
    state = State.at_rest(np.tile(np.asarray(estimate.pose.wxyz_xyz), (len(candidates), 1)))
    return rollout(estimate.shape, state, Fingers(start, 0 * start), targets, steps, model.physics)


def fisher_information(estimate: Estimate, candidates: list[Approach], model: Model) -> np.ndarray:
    """(candidates, p, p) the information expected along each candidate's rollout."""
    states, fingers = imagine(estimate, candidates, model)
    return np.asarray(_information_of_each(estimate.shape, states, fingers.position, model))


@jax.jit
def _information_of_each(shape: Shape, states: State, fingers: Array, model: Model) -> Array:
    sensed = jnp.ones(fingers[:, 0, :, 0].shape, bool)
    paths = states.wxyz_xyz.swapaxes(0, 1), fingers.swapaxes(0, 1)
    return jax.lax.map(lambda path: information(shape, *path, sensed, model), paths)


def _poses_at(estimate: Estimate, action: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """(n, 7) the latest pose that the trajectory holds at each sample."""
    path = estimate.trajectory
    if not len(path):
        return np.tile(np.asarray(estimate.pose.wxyz_xyz), (len(action), 1))
    stride = max(path.sample.max(), sample.max()) + 1
    later = np.searchsorted(path.action * stride + path.sample, action * stride + sample, "right")
    return path.wxyz_xyz[np.maximum(later - 1, 0)]


def _simplified(shape: Shape) -> Shape:
    """Any polytope as one of 20 vertices, spread out by always taking the farthest next."""
    if isinstance(shape, Mesh):
        shape = Polytope(shape.to_trimesh().convex_hull.vertices)
    if not isinstance(shape, Polytope) or len(shape.vertices) == POLYTOPE_VERTICES:
        return shape
    vertices = np.asarray(shape.vertices)
    chosen = [vertices[:, 2].argmin()]
    while len(chosen) < POLYTOPE_VERTICES:
        chosen.append(cdist(vertices, vertices[chosen]).min(axis=1).argmax())
    return Polytope(jax.device_put(vertices[chosen]))
