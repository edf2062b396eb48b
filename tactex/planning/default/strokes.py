"""Candidate straight lines for single fingers, each cast against the estimate's samples."""

from typing import NamedTuple

import numpy as np
from trimesh import unitize

from tactex.estimation.noise import assess_noise
from tactex.planning.actions import clip_length, confine, into_cone, outward, senses
from tactex.planning.default.belief import Belief
from tactex.planning.default.shaft import compute_shaft_stop, get_shaft_axis
from tactex.planning.limits import compute_max_length

INSET = 1e-6  # keeps rounding from carrying an approach over a bound
_CUT_SHARE = 0.9  # of the longest allowed line, above which a line was cut short


class Strokes(NamedTuple):
    finger: np.ndarray  # (n,)
    start: np.ndarray  # (n, 3)
    end: np.ndarray  # (n, 3)
    centre: np.ndarray  # (n, 3) of the fingertip, where it is expected to touch
    point: np.ndarray  # (n, 3) a radius further along the line
    normal: np.ndarray  # (n, 3) the mean over the samples that it would touch
    depth: np.ndarray  # (n, samples) how far it would press into each sample, if it can feel that
    weight: np.ndarray  # (n,) from 0 to 1: its discount for glancing, missing and disturbing


def propose_strokes(belief: Belief, rng: np.random.Generator) -> Strokes:
    scene, config, log, is_found = belief.scene, belief.config, belief.log, belief.is_found
    actions, radius, is_guarded = scene.actions, scene.fingers.radius, _is_guarded(belief)
    finger, target, direction, is_resumed = _propose_lines(belief, rng)
    contact, normal = belief.cast_balls(target, direction, radius)
    hits = np.sort(np.where(np.isnan(contact).all(axis=1, keepdims=True), 0.0, contact), axis=1)
    is_searching = not (is_found or log.has_contact)
    quantile = config.search_quantile if is_searching else config.lost_quantile
    shares = np.array([[config.depth_quantile if is_found else quantile], [0.5], [1.0]])
    ranks = (shares * (np.isfinite(hits).sum(axis=1) - 1)).astype(int)
    innermost, median, outermost = hits[np.arange(len(hits)), ranks]
    centre = target + median[:, None] * direction
    point = centre - radius * direction

    # Positions along each line. A part that no sample has may stand where nothing was touched.
    gap, overhead = belief.measure_gap(point), direction[:, 2].clip(min=0) ** 2
    far = outermost + config.standoff + belief.standoff_slope * gap
    far += scene.sensor.position_offset or 0.0
    far += np.maximum(
        config.overhead_standoff * overhead, config.early_standoff * belief.missing_mass
    )
    if not is_found:
        middle = np.median(target, axis=0)
        far = np.maximum(far, actions.radius - np.vecdot(target - middle, direction))
    # Nothing is higher than the largest width that the scene allows.
    ceiling = scene.object.size[1] + radius + config.standoff
    far = np.minimum(far, (ceiling - target[:, 2]) / direction[:, 2].clip(1e-9))
    # An object too large to start beside cannot be explored, so a search expects a typical one.
    clear = np.minimum((outermost if is_found else median) + config.standoff, far)
    far, clear = np.where(is_resumed, 0.0, [far, clear])
    tipping = (centre[:, 2] / belief.tipping_height) ** 2 * (1 - overhead)
    press = _compute_press(belief) * (1 - config.tipping_relief * tipping.clip(max=1))
    near = innermost - press - overhead * (median - innermost)
    near -= is_guarded * config.overtravel_slope * gap
    stops = [
        (actions.min_height + INSET / 2 - target[:, 2]) / direction[:, 2].clip(1e-9),
        compute_shaft_stop(belief, target, direction, centre, far),
    ]
    if scene.fingers.stiffness and not is_guarded:
        stops.append(outermost - scene.workspace.max_force / scene.fingers.stiffness / 2)
    near = np.max([near, *stops], axis=0)
    clear = np.maximum(clear, np.minimum(near + config.standoff, np.maximum(far, near)))
    line = target + np.array([np.maximum(far, clear), clear, near])[..., None] * direction
    line[..., 2] += (actions.min_height + INSET / 4 - line[..., 2].min(axis=0)).clip(min=0)
    start, end = confine(scene, finger, *line)

    depth = np.nan_to_num(contact - np.vecdot(end - target, direction)[:, None]).clip(min=0)
    felt_depth = depth * senses(scene, finger[:, None], normal)
    alignment = np.vecdot(normal, direction[:, None]).clip(min=0) ** 2 if is_found else 1.0
    needed_depth = (
        config.outcome_sigma if is_guarded else np.minimum(config.press_depth, press[:, None])
    )
    chance = np.mean((felt_depth / needed_depth).clip(max=1) * alignment, axis=1)
    # On a cubic, the squared speed at contact is proportional to depth times stroke length.
    length = np.linalg.norm(end - start, axis=1)
    disturbance = length * np.mean(depth * (1 - normal[..., 2] ** 2), axis=1)
    disturbance /= config.guarded_stroke_area if is_guarded else config.stroke_area
    disturbance += config.tipping_weight * tipping**2 * (not is_guarded)
    weight = chance**config.search_power if is_searching else chance / (1 + disturbance)
    # A line that the speed limit cuts short takes several actions.
    max_length = compute_max_length(scene, log) - INSET
    end, weight = clip_length(start, end, max_length), weight / np.maximum(length / max_length, 1)
    # A line that was begun is finished first.
    weight = np.where(is_resumed & (chance > 0), config.resume_weight, weight)
    mean_normal = unitize(np.vecmat(np.sign(felt_depth), normal))
    return Strokes(
        finger,
        start,
        end,
        centre,
        point,
        mean_normal,
        felt_depth,
        (length > config.outcome_sigma) * weight,
    )


def _is_guarded(belief: Belief) -> bool:
    return belief.scene.actions.motion == "guarded"


def _compute_press(belief: Belief) -> float:
    """Each consecutive action without contact presses deeper: the sensor may be insensitive."""
    config, log = belief.config, belief.log
    noise = min(assess_noise(belief.scene.sensor, log).normal, config.max_press_noise)
    steps = 1 + min(log.trailing_miss_count, config.max_press_steps)
    return steps * (config.press_depth + config.press_per_noise * noise)


def _propose_lines(belief: Belief, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return each line's finger, a point on it, its outward direction, and whether it is resumed.

    A line meets a random point of a sample as squarely as that finger's angle bounds allow.
    A search sweeps low and level, which finds an object of any height.
    """
    scene, config, is_found = belief.scene, belief.config, belief.is_found
    count, finger_count = config.candidate_count, len(scene.actions.sides)
    points, normals = belief.draw_points(4 * count, rng)
    desired = np.tile(normals[:, None], (finger_count, 1))
    # The first fingers come from opposite sides, so that their pushes cancel.
    if not (len(belief.log) or is_found):
        desired[:] = scene.actions.sides
    desired[..., 2] = desired[..., 2].clip(min=0) * is_found
    is_axial = np.zeros(len(points), bool)
    if scene.shaft.radius:  # along the shaft, the fingertip always arrives first
        is_axial = (rng.random(len(points)) < 0.5) | (not is_found)
        desired[is_axial] = get_shaft_axis(scene)
    directions = _clip_directions(belief, unitize(desired.reshape(-1, 3)).reshape(desired.shape))
    alignment = np.vecdot(directions, normals[:, None]).clip(max=config.min_alignment)
    alignment[is_axial & (normals[:, 2] > -0.5)] = config.min_alignment
    # Among those that face the finger, keep the first: they are in random order.
    chosen = np.argsort(-alignment, axis=0, kind="stable")[:count].ravel()
    finger = np.tile(np.arange(finger_count), count)
    direction, offset = directions[chosen, finger], scene.fingers.radius * normals[chosen]
    target = points[chosen] + np.where(is_axial[chosen, None], offset / 2, offset)
    lowest = scene.actions.min_height + INSET
    lowest -= config.typical_standoff * direction[:, 2].clip(max=0)
    target[:, 2] = np.maximum(target[:, 2] * is_found, lowest)

    is_resumed = np.zeros(len(finger), bool)
    if _is_guarded(belief) and len(belief.log.fingers) == finger_count:
        # The speed limit may have cut a line short. Its end is free, so it is a safe start.
        action = belief.log.actions[-1]
        for index in np.flatnonzero(action.present.any(axis=0) & ~action.contact.any()):
            path = action.position[action.present[:, index], index]
            if np.linalg.norm(path[-1] - path[0]) < _CUT_SHARE * compute_max_length(
                scene, belief.log
            ):
                continue
            desired = np.tile(unitize(path[0] - path[-1] + [0, 0, 1e-9]), (finger_count, 1))
            direction[index], is_resumed[index] = _clip_directions(belief, desired)[index], True
            target[index] = np.maximum(path[-1], [-np.inf, -np.inf, lowest[index]])
    return finger, target, direction, is_resumed


def _clip_directions(belief: Belief, desired: np.ndarray) -> np.ndarray:
    """Return the outward directions (..., fingers, 3) nearest to `desired` within the bounds."""
    actions = belief.scene.actions
    azimuth = np.angle((desired @ [1, 1j, 0]) / (np.array(actions.sides) @ [1, 1j, 0]))
    elevation = np.arcsin(desired[..., 2].clip(-1, 1))
    angles = _clip_inside(azimuth, actions.azimuth), _clip_inside(elevation, actions.elevation)
    return outward(actions, *into_cone(belief.scene, *angles))


def _clip_inside(angles: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    inset = min(INSET, (bounds[1] - bounds[0]) / 2)
    return angles.clip(bounds[0] + inset, bounds[1] - inset)
