"""Split one finger's readings into touches: intervals in which it may push the object."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from trimesh import unitize

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.noise import Noise
from tactex.touch_log import Action

_APPROACH_LENGTH = 5e-3  # metres of travel that give the direction of a bare contact flag
_NORMAL_AGREEMENT = 0.35  # radians between readings of one touch, beyond their noise
_JERK_GAIN = 18.0  # four standard deviations of a third difference of unit noise
_SMOOTH_JERK = 0.2  # of the speed, by which a smooth path's acceleration changes in a window


@dataclass(frozen=True, eq=False)
class FingerTrack:
    """One finger's samples with a known position."""

    sample: np.ndarray  # (n,) index in the action
    time: np.ndarray  # (n,)
    position: np.ndarray  # (n, 3)
    normal: np.ndarray  # (n, 3) measured, or the direction of the force or of the retreat
    force_direction: np.ndarray  # (n, 3) equal to `normal`, unless a force was measured
    normal_noise: np.ndarray  # (n,) radians, independent between distinct readings
    normal_bias: np.ndarray  # (n,) radians, shared by the readings of a touch
    is_force: np.ndarray  # (n,) `normal` is the direction of the force, so it includes friction
    is_contact: np.ndarray  # (n,) reported and accepted, or inferred
    is_inferred: np.ndarray  # (n,) an impact that the sensor did not report
    is_free: np.ndarray  # (n,) sensed, and outside every touch
    touches: list[np.ndarray]  # the indices of each touch's contacts
    window: float  # seconds over which velocities are measured

    def compute_closing_speed(self, index: int, normal: np.ndarray, window_count: int) -> float:
        """Return the speed along `-normal`, over `window_count` windows that end at `index`."""
        duration = window_count * self.window
        earlier = _interpolate_path(self.time, self.position, self.time[index] - duration)
        return max(float(normal @ (earlier - self.position[index])) / duration, 0.0)


class _Readings(NamedTuple):
    time: np.ndarray  # (n,)
    position: np.ndarray  # (n, 3)
    normal: np.ndarray  # (n, 3)
    noise: Noise
    config: EstimatorConfig

    def is_on_surface(self, contact: int, rows: slice) -> np.ndarray:
        """Return whether each of `rows` is no higher than the tangent plane of `contact`."""
        travel = self.position[rows] - self.position[contact]
        tilt = 2 * self.noise.normal + self.config.patch_normal_sigma
        tolerance = 4 * self.noise.position + tilt * np.linalg.norm(travel, axis=1)
        return travel @ self.normal[contact] <= tolerance

    def is_sliding(self, first: int, second: int) -> bool:
        """Whether the finger slid along one surface between two contacts.

        A sliding finger chatters, so most of its readings may report no contact.
        """
        travel, rows = self.position[second] - self.position[first], np.s_[first:second]
        length, normal = np.linalg.norm(travel), self.normal[[first, second]]
        return bool(
            self.time[second] - self.time[first] < self.config.max_slide_gap
            and length > self.config.max_gap_length
            and np.linalg.norm(normal[1] - normal[0]) < length * 2 * self.config.surface_curvature
            and abs(travel @ normal.mean(axis=0)) < _NORMAL_AGREEMENT * length
            and (self.is_on_surface(first, rows) | self.is_on_surface(second, rows)).all()
        )


def track_finger(
    action: Action,
    finger: int,
    finger_radius: float,
    noise: Noise,
    friction: float,
    config: EstimatorConfig,
) -> FingerTrack:
    """`friction` is the coefficient between the finger and the object."""
    sample = np.flatnonzero(action.present[:, finger])
    time, position = action.time[sample], action.position[sample, finger]
    is_contact, is_sensed = action.contact[sample, finger], action.sensed[sample, finger]
    window = max(config.velocity_window, np.median(np.diff(time)) if len(time) > 1 else 0.0)

    normal, force_direction, normal_noise, normal_bias, is_force = _measure_normals(
        action, sample, finger, noise, friction, config
    )
    readings = _Readings(time, position, normal, noise, config)
    is_contact = is_contact & _confirm_contacts(readings, is_contact, window)
    is_inferred, is_free, touches = np.zeros_like(is_contact), is_sensed.copy(), list[np.ndarray]()
    is_jerk = _detect_jerks(time, position, window, noise) & ~is_contact

    def infer_contact(index: int, source: int) -> int:
        is_inferred[index], normal_bias[index] = True, normal_bias[source]
        normal[index], force_direction[index] = normal[source], force_direction[source]
        return index

    reported = _split_touches(readings, np.flatnonzero(is_contact))
    ends = [*(later[0] - 1 for later in reported[1:]), len(time)]
    for touch, end in zip(reported, ends, strict=False):
        first, last = touch[0], touch[-1]
        previous = time[touches[-1][-1]] + 3.5 * window if touches else -np.inf
        earliest = max(time[first] - config.max_gap_duration, previous)
        # A finger may bounce between two samples, so its impact can precede its first contact.
        for impact in np.flatnonzero(is_jerk & (time >= earliest) & (time < time[first]))[:1]:
            touch = np.r_[infer_contact(impact, first), touch]
        if not normal_bias[last] and (tail := _follow_finger(readings, touch, end, finger_radius)):
            touch = np.r_[touch, infer_contact(tail, last)]
        is_free[touch[0] : touch[-1] + 1] = False
        touches.append(touch)
    is_contact |= is_inferred
    return FingerTrack(
        sample,
        time,
        position,
        normal,
        force_direction,
        normal_noise,
        normal_bias,
        is_force,
        is_contact,
        is_inferred,
        is_free & ~action.contact[sample, finger],
        touches,
        float(window),
    )


def _measure_normals(
    action: Action,
    sample: np.ndarray,
    finger: int,
    noise: Noise,
    friction: float,
    config: EstimatorConfig,
) -> tuple[np.ndarray, ...]:
    """Return the fields of `FingerTrack` from `normal` to `is_force`, for any kind of sensor."""
    position, is_contact, is_sensed = (
        each[sample, finger] for each in (action.position, action.contact, action.sensed)
    )
    normal, force = action.normal[sample, finger], action.force[sample, finger]
    has_normal, has_force = normal.any(axis=1), force.any(axis=1)
    is_force, normal_noise = has_force & ~has_normal, np.full(len(sample), noise.normal)
    if (is_unloaded := has_force & is_sensed & ~is_contact).any():
        force = force - np.median(force[is_unloaded], axis=0)  # the sensor's bias
        magnitude = np.linalg.norm(force, axis=1).clip(min=1e-12)
        force_noise = np.median(np.abs(force[is_unloaded])) / 0.6745
        normal_noise = np.where(is_force, (force_noise / magnitude).clip(max=1), normal_noise)
    normal = unitize(np.where(is_force[:, None], force, normal))
    is_flag, retreat = is_contact & ~normal.any(axis=1), _compute_retreat_directions(position)
    normal[is_flag] = retreat[is_flag]
    force_direction = normal.copy()
    # Friction turns a force from the normal towards the line of travel, so turn it back.
    lateral = normal * np.vecdot(normal, retreat)[:, None] - retreat
    slip = lateral / np.hypot(np.linalg.norm(lateral, axis=1, keepdims=True), config.slip_angle)
    normal = unitize(normal + is_force[:, None] * friction * config.slip_share * slip)
    normal_bias = np.select(
        [is_flag, is_force], [config.travel_sigma, config.force_share * np.arctan(friction)]
    )
    return normal, force_direction, normal_noise, normal_bias, is_force


def _interpolate_path(time: np.ndarray, position: np.ndarray, at: np.ndarray | float) -> np.ndarray:
    return np.stack([np.interp(at, time, coordinate) for coordinate in position.T], axis=-1)


def _compute_retreat_directions(position: np.ndarray) -> np.ndarray:
    """Return (n, 3) the direction back along the path; zero where there is no path."""
    if not len(position):
        return position
    # Jitter lengthens a path, so travel is measured from the first sample.
    distance = np.maximum.accumulate(np.linalg.norm(position - position[0], axis=1))
    earlier = (np.searchsorted(distance, distance - _APPROACH_LENGTH) - 1).clip(min=0)
    return unitize(position[earlier] - position)


def _follow_finger(readings: _Readings, touch: np.ndarray, end: int, finger_radius: float) -> int:
    """Return the latest sample before `end` at which the finger may still push; 0 for none.

    After its last contact, a finger that was sliding may go on sliding. Any other may go on
    through the point that it touched, which pushes the object ahead of it.
    """
    (time, position, normal, noise, config), last = readings, touch[-1]
    travel = position[last:end] - position[last]
    advance = -travel @ normal[last]
    slide = np.linalg.norm(travel + np.outer(advance, normal[last]), axis=1)
    is_sliding = np.logical_and.accumulate(readings.is_on_surface(last, np.s_[last:end]))
    is_sliding &= (time[last:end] < time[last] + config.max_slide_gap) & (slide > advance)
    if (is_sliding := is_sliding & (slide > config.max_gap_length)).any():
        return int(last + np.flatnonzero(is_sliding)[-1])
    earlier = position[last] - position[touch[0]]
    if np.linalg.norm(np.cross(earlier, normal[last])) > finger_radius:
        return 0
    is_through = advance > slide + 6 * noise.position + config.max_gap_length / 4
    is_through &= slide < finger_radius
    return int(last + (advance * is_through).argmax()) if is_through.any() else 0


def _confirm_contacts(readings: _Readings, is_contact: np.ndarray, window: float) -> np.ndarray:
    """Return (n,) whether another reading agrees with a contact, or the finger was slowed by it."""
    time, position, normal, noise, config = readings
    index, is_confirmed = np.flatnonzero(is_contact), np.zeros_like(is_contact)
    if not len(index):
        return is_confirmed
    # The witnesses lie a window away, as a sensor may hold one false reading for that long.
    later = np.searchsorted(time[index], time[index] + 0.99 * window)
    earlier = np.searchsorted(time[index], time[index] - 0.99 * window, side="right") - 1
    for witness in index[np.clip([earlier - 1, earlier, later, later + 1], 0, len(index) - 1)]:
        delay = np.abs(time[witness] - time[index])
        turn = np.linalg.norm(normal[witness] - normal[index], axis=1)
        is_near = (delay >= 0.99 * window) & (delay <= max(config.max_gap_duration, 1.5 * window))
        is_confirmed[index] |= is_near & (turn < _NORMAL_AGREEMENT + 3 * noise.normal)
    for pair in pairwise(index):
        if not is_confirmed[list(pair)].all() and readings.is_sliding(*pair):
            is_confirmed[list(pair)] = True

    times = time[index] + window * np.array([[-3.5], [-0.5], [0.0], [3.0]])
    depth = -np.vecdot(_interpolate_path(time, position, times), normal[index])
    before, after = depth[1] - depth[0], depth[3] - depth[2]
    is_slowed = (before > 0) & (np.abs(after) < 0.6 * before - 4 * noise.position)
    is_confirmed[index] |= is_slowed | (time[index] < time[0] + window) & (
        time[-1] < time[index] + window
    )
    return is_confirmed


def _split_touches(readings: _Readings, index: np.ndarray) -> list[np.ndarray]:
    time, position, *_, config = readings
    is_break = np.diff(time[index]) > config.max_gap_duration
    is_break &= np.linalg.norm(np.diff(position[index], axis=0), axis=1) > config.max_gap_length
    for gap in np.flatnonzero(is_break):
        is_break[gap] = not readings.is_sliding(index[gap], index[gap + 1])
    return np.split(index, 1 + np.flatnonzero(is_break)) if len(index) else []


def _detect_jerks(
    time: np.ndarray, position: np.ndarray, window: float, noise: Noise
) -> np.ndarray:
    """Return (n,) whether the finger slowed more abruptly than a smooth path and noise explain."""
    if not len(time):
        return np.zeros(0, bool)
    steps = np.diff(_interpolate_path(time, position, time + window * np.c_[-3:1]), axis=0)
    jerk = steps[2] - 2 * steps[1] + steps[0]
    limit = _SMOOTH_JERK * np.linalg.norm(steps[1], axis=1) + _JERK_GAIN * noise.position
    is_abrupt = np.linalg.norm(jerk, axis=1) > limit + 5e-3 * window
    return is_abrupt & (np.vecdot(jerk, steps[1]) < 0) & (time > time[0] + 2.99 * window)
