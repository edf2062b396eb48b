"""Candidate paths: a stroke's way in, continued along the estimated surface by a compliant finger.

The finger's centre should follow x(t), one radius from the surface. With a spring k and a damper b,
the target must lead it by o(t), where (b / k) o' + o = depth × (friction × tangent − normal).
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from trimesh import unitize

from tactex.planning.actions import advance, clip_length, senses
from tactex.planning.default.belief import Belief
from tactex.planning.default.shaft import compute_shaft_offsets
from tactex.planning.default.strokes import INSET, Strokes

_TETRAHEDRON = 2e-3 * unitize([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])  # metres
_MAX_INTERPOLATION_GAIN = 2.0  # of a monotone cubic's speed, over that of its chords


class Paths(NamedTuple):
    waypoints: np.ndarray  # (n, w, 3) targets, evenly spaced in time
    point: np.ndarray  # (n, w, 3) where the finger is expected to touch
    normal: np.ndarray  # (n, w, 3)
    spread: np.ndarray  # (n, w) m², the variance of the surface there
    is_contact: np.ndarray  # (n, w)


def trace_paths(belief: Belief, strokes: Strokes, rng: np.random.Generator) -> Paths:
    scene, config, count = belief.scene, belief.config, belief.config.waypoint_count
    period, fingers = scene.actions.duration / (count - 1), scene.fingers
    max_step = period * scene.workspace.max_speed / _MAX_INTERPOLATION_GAIN
    depth, lag_time = config.slide_depth, config.lag_time
    if fingers.stiffness:
        depth = min(
            depth, min(config.slide_force, scene.workspace.max_force / 4) / fingers.stiffness
        )
        lag_time = (fingers.damping or lag_time * fingers.stiffness) / fingers.stiffness
    traced = _trace_surface(belief, strokes, min(config.slide_speed * period, max_step / 2), rng)
    centre, normal, spread, is_moving = traced

    direction = unitize(strokes.start - strokes.end)
    # Where the surface may be lower than expected it presses deeper, and most from above.
    point = centre - fingers.radius * normal
    sigma = np.sqrt(belief.add_novelty(point, spread))
    gain = config.depth_per_sigma * (1 + 2 * normal[..., 2].clip(min=0) ** 2)
    depths = depth * (1 + (gain * sigma).clip(max=config.max_extra_depth) / config.slide_depth)
    entry_depth = np.vecdot(centre[:, 0] - strokes.end, direction)
    lead, rate = [-entry_depth[:, None] * direction], 1 - np.exp(-period / max(lag_time, period))
    friction = scene.object.finger_friction or config.friction
    travel = np.diff(centre, axis=1)
    tangent = travel / np.linalg.norm(travel, axis=-1, keepdims=True).clip(min=INSET)
    # A finger that lags at a convex edge jams there, so the press is released round one.
    turn = uniform_filter1d(np.vecdot(np.diff(normal, axis=1), tangent) / period, 5, axis=1)
    press = (1 - turn / config.release_turn_rate).clip(0, 1) * depths[:, 1:]
    for force in (press[..., None] * (friction * tangent - normal[:, 1:])).swapaxes(0, 1):
        lead.append(lead[-1] + rate * (force - lead[-1]))
    slide = centre + np.stack(lead, axis=1)
    slide[..., 2] = slide[..., 2].clip(min=scene.actions.min_height + INSET / 2)

    # The way in decelerates to rest.
    length = np.linalg.norm(strokes.start - slide[:, 0], axis=1)
    entry_count = np.ceil(length / (config.entry_speed * period)).clip(2, count // 2)
    entry_count = np.maximum(entry_count, np.ceil(2 * length / max_step)).astype(int)[:, None]
    phase = (np.arange(count) / entry_count).clip(max=1)[..., None]
    entry = strokes.start[:, None] + phase * (2 - phase) * (slide[:, :1] - strokes.start[:, None])
    # It ends with a pause, in which the fingers measure the object's last pose.
    tick = np.arange(count).clip(max=count - 1 - round(config.dwell_share * count))
    index = np.arange(len(slide))[:, None], (tick - entry_count).clip(min=0)
    waypoints = advance(scene, strokes.start[:, None], np.where(phase < 1, entry, slide[index]))
    for earlier, later in pairwise(waypoints.swapaxes(0, 1)):
        later[:] = clip_length(earlier, later, max_step)
    is_contact = (phase[..., 0] == 1) & is_moving[index]
    is_contact &= senses(scene, strokes.finger[:, None], normal[index])
    return Paths(waypoints, point[index], normal[index], spread[index], is_contact)


def _trace_surface(
    belief: Belief, strokes: Strokes, max_step: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Return centres, normals, variances and whether it still moves, at steps along each curve.

    A curve has a random heading and a constant curvature within the surface. It slows where the
    surface is uncertain, is reflected at `actions.min_height`, and stops if the shaft would touch.
    """
    scene, config, count = belief.scene, belief.config, len(strokes.finger)
    centre, heading, is_moving = strokes.centre, rng.normal(size=(count, 3)), np.ones(count, bool)
    curvature, rows = config.curvature_sigma * rng.normal(size=(count, 1)), []
    for _ in range(config.waypoint_count):
        distance, normal, spread = _evaluate_surface(belief, centre)
        rows.append((centre, normal, spread, is_moving))
        variance = belief.add_novelty(centre - scene.fingers.radius * normal, spread)[:, None]
        step = max_step / (1 + variance / config.slow_sigma**2)
        heading = unitize(np.cross(np.cross(normal, heading), normal))
        heading += step * curvature * np.cross(normal, heading)
        is_low = (centre + step * heading)[:, 2] < scene.actions.min_height
        heading[:, 2] = np.where(is_low, np.abs(heading[:, 2]), heading[:, 2])
        correction = ((scene.fingers.radius - distance)[:, None] / step).clip(-1, 1) * normal
        following = centre + step * unitize(heading + correction)
        following[:, 2] = following[:, 2].clip(min=scene.actions.min_height)
        if scene.shaft.radius:
            balls = following[:, None] + compute_shaft_offsets(belief)
            clearance = np.min([sample.height(balls) for sample in belief.samples], axis=(0, 2))
            is_moving = is_moving & (clearance > scene.shaft.radius + config.shaft_margin)
        centre = np.where(is_moving[:, None], following, centre)
    return tuple(np.stack(column, axis=1) for column in zip(*rows, strict=True))


def _evaluate_surface(belief: Belief, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the mean signed distance (n,), its gradient's direction (n, 3) and its variance."""
    samples = belief.samples[: belief.config.path_sample_count]
    heights = np.array([sample.height(points[:, None] + _TETRAHEDRON) for sample in samples])
    mean = heights.mean(axis=0)
    return mean.mean(axis=1), unitize(mean @ _TETRAHEDRON), heights.mean(axis=2).var(axis=0)
