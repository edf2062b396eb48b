"""Keep the probe's shaft clear of the object. The shaft senses nothing, so it must never touch."""

import numpy as np
from trimesh import unitize

from tactex.frames import Change
from tactex.planning.default.belief import Belief
from tactex.scene import Scene


def get_shaft_axis(scene: Scene) -> np.ndarray:
    """Return (3,) the unit vector from the fingertip to the arm, in the table's frame."""
    return unitize(Change.robot_from(scene.table).inverse.vectors(np.array(scene.shaft.axis)))


def compute_shaft_offsets(belief: Belief) -> np.ndarray:
    """Return (k, 3) the centres of the shaft's balls, relative to the fingertip's centre."""
    length = max(np.ptp(sample.vertices, axis=0).max() for sample in belief.samples)
    radius, count = belief.scene.fingers.radius, belief.config.shaft_point_count
    return np.outer(np.geomspace(radius, radius + length, count), get_shaft_axis(belief.scene))


def compute_shaft_stop(
    belief: Belief, target: np.ndarray, direction: np.ndarray, centre: np.ndarray, far: np.ndarray
) -> np.ndarray:
    """Return (n,) the least s at which the shaft is clear on each line `target + s * direction`.

    `centre` (n, 3) is where the fingertip is expected to touch, and a line starts at s = `far`.
    A shaft that stays within the fingertip's own track needs no limit. Otherwise it must clear
    every sample. As the samples may lack a thin wall, it must also pass just below a top edge
    that was touched, on an object whose outline is known.
    """
    scene, config = belief.scene, belief.config
    if not scene.shaft.radius:
        return np.full(len(target), -np.inf)
    offsets, axis = compute_shaft_offsets(belief), get_shaft_axis(scene)
    radius = scene.shaft.radius + config.shaft_margin
    balls = (target[:, None] + offsets).reshape(-1, 3)
    # Balls that overlap stand for a cylinder only if they are wider, so the excess is given back.
    excess = np.linalg.norm(np.diff(offsets, axis=0), axis=1).mean() / 2
    contact, _ = belief.cast_balls(balls, direction.repeat(len(offsets), axis=0), radius + excess)
    stop = np.nan_to_num(contact - excess, nan=-np.inf).reshape(len(target), -1).max(axis=1)

    to_touch, tip_radius = belief.touched.data - centre[:, None], scene.fingers.radius
    along = to_touch @ axis
    across = to_touch - along[..., None] * axis
    is_near = np.linalg.norm(across, axis=-1) < 2 * tip_radius
    is_top = along > along.max(axis=1, keepdims=True, initial=-np.inf) - tip_radius
    is_below_edge = (is_near & is_top).any(axis=1) & belief.is_outlined
    # The shaft also stays outside each touch above the fingertip, which may be on an overhang.
    sideways = direction - np.outer(direction @ axis, axis)
    length = np.linalg.norm(sideways, axis=1).clip(min=1e-9)
    overhang = np.where(is_near & (along > 0), np.matvec(across, sideways), -np.inf)
    clearance = overhang.max(axis=1, initial=-np.inf) / length + (tip_radius + radius) / 2
    stop = np.maximum(stop, np.vecdot(centre - target, direction) + clearance / length)
    is_in_track = length * np.linalg.norm(offsets[-1]) < tip_radius - scene.shaft.radius
    is_steepest = direction @ axis > (direction @ axis).max() - 1e-6
    return np.select([is_in_track, is_below_edge | is_steepest], [-np.inf, stop], far)
