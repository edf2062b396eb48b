"""The bounds that approaches keep to, and what a planner must provide."""

from typing import Protocol

import numpy as np

from tactex.errors import InputError
from tactex.estimation.estimate import Estimate
from tactex.frames import Change
from tactex.planning.approach import Approach
from tactex.planning.limits import compute_max_length
from tactex.scene import Actions, Scene
from tactex.touch_log import TouchLog

FINGER_SPACING = 2.4  # least distance between finger centres, in radii
_AIM_SLACK = 0.04  # metres from the centre at which a sound estimate may lie
_INSET = 1e-6  # keeps rounding from carrying a finger out of the workspace


class Planner(Protocol):
    def plan(self, estimate: Estimate, log: TouchLog) -> Approach:
        """The next approach, given the estimate from `log`, which may be empty."""


def outward(actions: Actions, azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    """Unit vectors (..., fingers, 3) along `start - end`, from angles (..., fingers)."""
    sides = np.array(actions.sides)
    heading = np.arctan2(sides[:, 1], sides[:, 0]) + azimuth
    level = np.cos(elevation)
    return np.stack([level * np.cos(heading), level * np.sin(heading), np.sin(elevation)], axis=-1)


def stations(actions: Actions, height: float, azimuth: float = 0.0) -> np.ndarray:
    """(fingers, 3) points on each finger's side, `actions.radius` out from the centre."""
    level = np.zeros(len(actions.sides))
    return [*actions.centre, height] + actions.radius * outward(actions, level + azimuth, level)


def closest(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Least length of a separation that changes linearly from `first` to `last`."""
    change = last - first
    when = (-np.sum(first * change, axis=-1) / (np.sum(change**2, axis=-1) + 1e-18)).clip(0, 1)
    return np.linalg.norm(first + when[:, None] * change, axis=-1)


def senses(scene: Scene, finger: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Whether each `finger` (...) would feel a contact with this unit `normal` (..., 3)."""
    if scene.dome.cone is None:
        return np.ones(normal.shape[:-1], bool)
    return np.sum(_felt_best(scene)[finger] * normal, axis=-1) >= np.cos(scene.dome.cone)


def _felt_best(scene: Scene) -> np.ndarray:
    """(fingers, 3) the normal of a contact on each dome's tip."""
    axes = scene.dome.axes
    normals = -np.array(axes) if axes else np.array(scene.actions.sides) * [1, 1, 0]
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


def into_cone(scene: Scene, azimuth: np.ndarray, elevation: np.ndarray) -> tuple[np.ndarray, ...]:
    """Angles (..., fingers) drawn in, within their bounds, until each dome feels what is ahead."""
    if scene.dome.cone is None:
        return azimuth, elevation
    actions = scene.actions
    (x, y, z), (side_x, side_y, _) = _felt_best(scene).T, np.array(actions.sides).T
    best_azimuth = np.angle((x + 1j * y) / (side_x + 1j * side_y)).clip(*actions.azimuth)
    best_elevation = np.arcsin(z).clip(*actions.elevation)
    for share in (*np.full(40, 0.9), 0.0, 0.0):
        felt = senses(scene, np.arange(len(z)), outward(actions, azimuth, elevation))
        if felt.all():
            return azimuth, elevation
        azimuth = np.where(felt, azimuth, best_azimuth + share * (azimuth - best_azimuth))
        elevation = np.where(felt, elevation, best_elevation + share * (elevation - best_elevation))
    raise InputError("no approach within actions.azimuth and actions.elevation lies in dome.cone")


def room(scene: Scene, points: np.ndarray) -> np.ndarray:
    """(..., 6) how far points in the table's frame lie inside each wall of the workspace."""
    if scene.workspace.lower is None:
        return np.full((*np.shape(points)[:-1], 6), np.inf)
    there = Change.robot_from(scene.table).points(points)
    return np.concatenate([there - scene.workspace.lower, scene.workspace.upper - there], axis=-1)


def advance(scene: Scene, origin: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """As far from `origin` towards `goal` (..., 3) as the workspace allows."""
    before, after = room(scene, origin) - _INSET, room(scene, goal) - _INSET
    if (after >= 0).all():
        return goal
    share = np.where(after < 0, before / (before - after).clip(min=1e-12), 1).clip(0, 1)
    return origin + share.min(axis=-1, keepdims=True) * (goal - origin)


def confine(
    scene: Scene, finger: np.ndarray, start: np.ndarray, clear: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lines (n, 3) cut to the workspace; `clear` is the innermost point at which each may start.

    Where even that is out of reach, the finger waits above its side.
    """
    lower, upper = scene.workspace.lower, scene.workspace.upper
    if lower is None or upper is None:
        return start, end
    above, to_robot = stations(scene.actions, scene.actions.radius), Change.robot_from(scene.table)
    box = np.add(lower, _INSET), np.subtract(upper, _INSET)
    waiting = to_robot.inverse.points(to_robot.points(above).clip(*box))[finger]
    blocked = (room(scene, clear) < _INSET).any(axis=-1, keepdims=True)
    start, end = (np.where(blocked, waiting, advance(scene, clear, tip)) for tip in (start, end))
    return start, end


def clip_length(start: np.ndarray, end: np.ndarray, max_length: float) -> np.ndarray:
    """Return `end` (n, 3), moved towards `start` where the line is longer than `max_length`."""
    length = np.linalg.norm(end - start, axis=-1, keepdims=True).clip(min=_INSET)
    return np.where(length > max_length, start + (end - start) * max_length / length, end)


def converge(scene: Scene, body: np.ndarray, aim: np.ndarray, angles: np.ndarray) -> Approach:
    """The paper's action: each finger heads for `aim`, and stops short of meeting another.

    `angles` is (fingers, 2) azimuth and elevation, within the scene's bounds. The starts keep
    clear of the vertices `body` (v, 3), and of an object that is near the centre after all.
    """
    actions, spacing = scene.actions, FINGER_SPACING * scene.fingers.radius
    aim = np.array([*aim[:2], max(aim[2], actions.min_height)])
    off_centre = np.linalg.norm(aim[:2] - actions.centre)
    clearance = np.linalg.norm(body - aim, axis=1).max() + spacing
    reach = max(
        clearance,
        actions.radius + (max(off_centre - _AIM_SLACK, 0) if off_centre < actions.radius else 0),
    )
    lowest = np.arcsin(max((actions.min_height - aim[2]) / reach, -1))
    elevation = np.minimum(np.maximum(angles[:, 1], lowest), actions.elevation[1])
    azimuth, elevation = into_cone(scene, angles[:, 0], elevation)
    aim[2] = max(aim[2], actions.min_height - reach * np.sin(elevation.min()))
    directions = outward(actions, azimuth, elevation)

    # A finger that would crowd an earlier one for most of the way waits further out instead.
    apart = np.linalg.norm(directions[:, None] - directions, axis=-1)
    earlier = np.tri(len(apart), k=-1, dtype=bool)
    idle = (earlier & (0.75 * reach * apart < spacing)).any(axis=1)
    back_off = spacing / apart[earlier & ~idle[:, None] & ~idle].min(initial=np.inf)
    start = aim + (reach + spacing * idle * idle.cumsum())[:, None] * directions
    end = np.where(idle[:, None], start, aim + back_off * directions)
    clear = np.where(idle[:, None], start, aim + max(clearance, back_off) * directions)
    floor = np.array([-np.inf, -np.inf, actions.min_height])
    line = np.maximum([start, clear, end], floor)
    start, end = confine(scene, np.arange(len(start)), *line)
    return Approach(start, clip_length(start, end, compute_max_length(scene)), actions.duration)
