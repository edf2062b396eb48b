"""The paper's planner with other accounts of past poses, and a planner that never looks.

The identity Jacobian takes each past pose to move one for one with the current one. Both
alternatives here carry information forward sample by sample instead, as a Kalman filter does.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from tactex import SO3
from tactex.contact.physics import SAMPLE_PERIOD, State
from tactex.contact.rollout import Fingers, advance
from tactex.estimation.paper.samples import gather
from tactex.likelihood import Likelihood
from tactex.planning.actions import outward
from tactex.planning.cem import Budget
from tactex.planning.information import ANGLE_SPREAD, LENGTH_SPREAD, information, parameter_count
from tactex.planning.paper import PaperPlanner, PlanSettings, angle_bounds, approaches

_POSE_SPREAD = np.repeat([LENGTH_SPREAD, ANGLE_SPREAD], 3)
_BLOCK = 32  # samples computed at once, so that a growing log is not recompiled
_SHARPEST = 0.01  # prior spreads. The table fixes three coordinates exactly; this stands for that


def marginalised_information(estimate, log, model):
    """Past poses integrated out, each tied to the next by the loss's own position term."""
    total = np.zeros(2 * [parameter_count(estimate.shape)])
    if not len(estimate.trajectory):
        return total
    samples, poses = gather(log)[0], estimate.trajectory.wxyz_xyz
    readings = _in_blocks(_each_reading, estimate.shape, model, poses, samples)
    masses = np.asarray(model.physics.masses)
    for pose, step, reading in zip(poses, samples.step, readings, strict=True):
        axes = block_diag(np.eye(3), Rotation.from_quat(pose[:4], scalar_first=True).as_matrix())
        stiffness = 2 * model.weights.position * masses * (_POSE_SPREAD / step) ** 2
        tie = axes * stiffness @ axes.T
        # The Schur complement of the earlier pose.
        total = total - total[:, -6:] @ np.linalg.solve(total[-6:, -6:] + tie, total[-6:]) + reading
    return total


def differentiated_information(estimate, log, model):
    """Past poses tied to the current one by the simulator's derivatives along the fit."""
    count = parameter_count(estimate.shape)
    if not len(estimate.trajectory):
        return np.zeros((count, count))
    samples, poses = gather(log)[0], estimate.trajectory.wxyz_xyz
    readings = _in_blocks(_each_reading, estimate.shape, model, poses, samples)
    before = _states_before(poses, samples)
    steps = _in_blocks(step_sensitivities, estimate.shape, model, before, samples)

    # From the shape and the first pose, to the shape and the pose and velocity at each sample.
    sensitivity, about_first = np.eye(count + 6, count), np.eye(count)
    for from_rest, step, reading in zip(samples.from_rest, steps, readings, strict=True):
        sensitivity[count:] *= not from_rest
        sensitivity[-12:] = step @ sensitivity
        about_first += sensitivity[:count].T @ reading @ sensitivity[:count]
    covariance = sensitivity[:count] @ np.linalg.solve(about_first, sensitivity[:count].T)
    prior = np.eye(count)  # which the planner adds again, as its ridge
    return np.linalg.inv(covariance + _SHARPEST**2 * prior) - prior


def perturbed_step(change, shape, model, before, samples):
    """(n, 12) pose and velocity after each step, given one `change` to shape, pose and velocity.

    All are in prior spreads, and a velocity is the distance that it covers in one step.
    """
    leaves, rebuild = ravel_pytree(shape)
    shift, turn = jnp.split(_POSE_SPREAD * change[-12:-6], 2)
    velocity, spin = jnp.split(_POSE_SPREAD * change[-6:] / SAMPLE_PERIOD, 2)
    state = State(
        (SO3.exp(turn[None]) @ before.rotation).wxyz,
        before.xyz + shift[None],
        before.velocity + velocity[None],
        before.spin + spin[None],
    )
    fingers = Fingers(samples.position - SAMPLE_PERIOD * samples.velocity, samples.velocity)
    target = Fingers(samples.position, samples.velocity)
    changed = rebuild(leaves + LENGTH_SPREAD * change[:-12])
    after, _ = advance(changed, state, fingers, target, SAMPLE_PERIOD, model.physics)
    turned = (after.rotation @ before.rotation.inverse()).log()
    motion = [after.xyz, turned, SAMPLE_PERIOD * after.velocity, SAMPLE_PERIOD * after.spin]
    return jnp.concatenate(motion, axis=1) / np.tile(_POSE_SPREAD, 2)[None]


@jax.jit
def step_sensitivities(shape, model, before, samples):
    """(n, 12, p + 6) the Jacobian of `perturbed_step`."""
    nothing = jnp.zeros(parameter_count(shape) + 6)
    return jax.jacfwd(perturbed_step)(nothing, shape, model, before, samples)


@jax.jit
def _each_reading(shape, model, poses, samples):
    alone = poses[:, None], samples.position[:, None], samples.sensed[:, None]
    return jax.vmap(information, (None, 0, 0, 0, None))(shape, *alone, model)


def _states_before(poses, samples):
    """The fitted state as each step begins, with velocities from differences of poses."""
    poses = np.vstack([poses[:1], poses[:1], poses[:-1]])
    turns = Rotation.from_quat(poses[:, :4], scalar_first=True)
    rate = ~samples.from_rest[:, None] / SAMPLE_PERIOD
    spin = rate * (turns[:-1].inv() * turns[1:]).as_rotvec()
    return State(poses[1:, :4], poses[1:, 4:], rate * np.diff(poses[:, 4:], axis=0), spin)


def _in_blocks(function, shape, model, states, samples):
    count = len(samples.step)
    blocks = np.arange(count + -count % _BLOCK).reshape(-1, _BLOCK) % count
    parts = [
        function(
            shape, model, *jax.tree.map(partial(np.take, indices=rows, axis=0), (states, samples))
        )
        for rows in blocks
    ]
    return np.concatenate(parts)[:count]


def _changed(**settings):
    return partial(PaperPlanner, settings=PlanSettings(**settings))


marginalised = _changed(observed=marginalised_information)
differentiated = _changed(observed=differentiated_information)
simulation_likelihood = _changed(likelihood=Likelihood())
small_ridge = _changed(ridge=1e-3)
cuboid_figure_constants = _changed(budget=Budget(elites=7, rounds=3))
polytope_figure_constants = _changed(budget=Budget(elites=15, rounds=2))


class Spread:
    """A fixed sequence of angles, aimed at the estimated centroid.

    It begins level. Then each finger takes its direction that lies farthest from all earlier ones.
    """

    def __init__(self, scene, seed=0):
        self.scene = scene

    def plan(self, estimate, log):
        return approaches(self.scene, estimate, self.angles(len(log))[None])[0]

    def angles(self, action):
        """(fingers, 2) azimuth and elevation of the action with this index."""
        low, high = angle_bounds(self.scene)
        level = np.clip(0.0, low, high)
        low[:, 1] = level[:, 1]  # the table blocks an approach from below
        grid = low + np.mgrid[0:1:13j, 0:1:7j].reshape(2, -1).T[:, None] * (high - low)
        directions = outward(self.scene.actions, grid[..., 0], grid[..., 1])
        chosen, taken = level, list(outward(self.scene.actions, *level.T))
        for _ in range(action):
            for finger in range(len(chosen)):
                farthest = cdist(directions[:, finger], taken).min(axis=1).round(9).argmax()
                chosen[finger] = grid[farthest, finger]
                taken.append(directions[farthest, finger])
        return chosen
