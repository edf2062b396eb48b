"""Reduce each finger's part of an action to the few numbers that the diagnosis compares."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tactex.touch_log import Action

_MAX_LAG = 0.5  # seconds between two streams of a log
_MIN_PERIOD = 1 / 30  # seconds; a faster log is resampled to this
_MAX_PERIOD = 0.25  # seconds; a slower log shows no dynamics
_POSITION_FLOOR = 4e-5  # metres, the least noise of a position
_NOISE_MARGIN = 6.0  # standard deviations of a position that noise does not reach
_MIN_APPROACH_LENGTH = 1e-3  # metres; a shorter approach has no direction
_MAX_EARLY_LENGTH = 0.015  # metres that a bare flag may be on from the start
_IMPACT_SHARE = 0.35  # of its speed, that a finger loses abruptly in an impact
_DISTURBANCE_SHARE = 0.08  # likewise, in the lightest real touch
_BRAKING_RATIO = 1.25  # of an impact's deceleration to the robot's own acceleration, at least
_STRAIGHTNESS = 0.005  # of its length, by which a straight path may deviate
_APPROACH_LENGTH = 8e-3  # metres of travel that give the direction of an approach
_FREE_LENGTH = 5e-3  # metres of undisturbed travel that no real contact allows
_ONSET_DURATION = 0.1  # seconds of contact whose normals or forces are averaged
_LOAD_SHARE = 0.15  # of the force's largest change, at which loading begins
_LOAD_TO_NOISE = 1.5  # ratio of a contact's force to the free readings' scatter, at least
_ROLLING_TURN = 0.015, 0.3  # radians that the normal rises, and turns, in a step over an edge
_ROLLING_TOLERANCE = 0.03  # of a step, by which it may leave a circular arc


class Features(NamedTuple):
    """One row for each finger and action, or their columns. Units are metres and seconds."""

    action: Any  # index in the log
    finger: Any  # label
    rolling_radius: Any  # of the fingertip, as its rolling over an edge shows it
    rolling_count: Any  # further steps that confirm it, less those that do not
    start: Any  # (3,)
    end: Any  # (3,)
    span: Any  # the greatest distance from `start`
    duration: Any
    speed: Any  # over the middle half of `span`
    period: Any  # between samples, after resampling
    noise: Any  # of a position
    lowest: Any  # height of the fingertip's centre
    has_impact: Any
    has_reading: Any  # from the impact on, if there is one
    has_contact: Any  # other than a false one
    has_free: Any
    has_force: Any
    has_false_run: Any
    false_gap: Any  # from that run to the real contact; 0 without one
    is_on_early: Any  # the flag is on from the start, long before the finger meets anything
    lead: Any  # from the first contact to the impact; NaN without such a pair
    centre: Any  # (3,) of the fingertip, as the contact begins
    direction: Any  # (3,) the unit normal or force there; zero if unknown
    retreat: Any  # (3,) the unit vector back along the approach; zero if unknown
    is_unloaded: Any  # the force in contact is the same as in free space
    penalty: Any = 0.0  # nats that a correction charges for what it assumes

    def select(self, mask: np.ndarray) -> Features:
        return Features(*(column[mask] for column in self))

    def assign(self, mask: np.ndarray, rows: Features) -> Features:
        """Return a copy in which `rows` replace those of `mask`."""
        result = Features(*(column.copy() for column in self))
        for column, values in zip(result, rows, strict=True):
            column[mask] = values
        return result


def compute_norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))


def normalise(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(compute_norm(vectors), 1e-12)[..., None]


@dataclass(frozen=True, eq=False)
class FingerRecord:
    """One finger's samples with a known position, of which there is at least one."""

    time: np.ndarray
    position: np.ndarray
    sensed: np.ndarray
    contact: np.ndarray
    normal: np.ndarray
    force: np.ndarray

    @classmethod
    def from_action(cls, action: Action, finger: int) -> FingerRecord:
        rows = action.present[:, finger]
        columns = action.position, action.sensed, action.contact, action.normal, action.force
        return cls(action.time[rows], *(column[rows, finger] for column in columns))

    def compute_features(self, action_index: int, finger: str) -> Features:
        time, position, distance = self.time, self.position, self._distance
        noise, impact, _ = self._dynamics
        margin = _NOISE_MARGIN * noise
        is_touch = self.contact & ~self.is_false
        first = is_touch.argmax()
        onset = is_touch & (time <= time[first] + _ONSET_DURATION)
        normal = self.normal[onset].sum(axis=0)
        is_unloaded = is_touch.any() and self._is_unloaded(is_touch)
        vector = normal if normal.any() or is_unloaded else self._load[0][onset].sum(axis=0)
        earlier = max(np.searchsorted(distance, distance[first] - _APPROACH_LENGTH) - 1, 0)
        retreat = position[earlier] - position[first]
        middle = time[np.searchsorted(distance, distance[-1] * np.array([0.25, 0.75]))]
        last_false = distance[self.is_false].max(initial=0)
        return Features(
            action_index,
            finger,
            *self._measure_rolling(),
            start=position[0],
            end=position[-1],
            span=distance[-1],
            duration=time[-1] - time[0],
            speed=distance[-1] / 2 / max(middle[1] - middle[0], self._period),
            period=self._period,
            noise=noise,
            lowest=np.sort(position[:, 2])[len(time) // 20],
            has_impact=impact < np.inf,
            has_reading=self.sensed[(time >= impact) | (impact == np.inf)].any(),
            has_contact=is_touch.any(),
            has_free=(self.sensed & ~self.contact).any(),
            has_force=self.force.any(),
            has_false_run=self._has_run(time[self.is_false]),
            false_gap=(distance[first] - last_false) * is_touch.any(),
            is_on_early=self.contact[0] and self._is_on_early(),
            lead=self._measure_lead(),
            centre=position[first],
            direction=normalise(vector),
            retreat=normalise(retreat) * (compute_norm(retreat) > _MIN_APPROACH_LENGTH + margin),
            is_unloaded=is_unloaded,
        )

    @cached_property
    def is_false(self) -> np.ndarray:
        """(n,) contacts that the finger went straight on from, undisturbed."""
        is_false = np.zeros_like(self.contact)
        noise, impact, disturbance = self._dynamics
        for start, stop in self._runs:
            is_unloaded = self._is_unloaded(np.s_[start:stop])
            length = _FREE_LENGTH / 2 if is_unloaded else _FREE_LENGTH
            end = np.searchsorted(self._distance, self._distance[stop - 1] + length)
            if end == len(self.time) or self.time[end] > disturbance:
                break
            offset = self.position[: end + 1] - self.position[0]
            deviation = compute_norm(np.cross(offset, normalise(offset[-1]))).max()
            # A stiff robot is not disturbed by a real push, but its force shows one.
            is_push = self.force[start:stop].any() and not is_unloaded
            is_false[start:stop] = (
                deviation < _NOISE_MARGIN * noise + _STRAIGHTNESS * self._distance[end]
                and not self.contact[end]
                and (impact < np.inf or not is_push)
            )
        return is_false

    @cached_property
    def _runs(self) -> np.ndarray:
        """(runs, 2) the start and stop index of each run of contact."""
        return np.flatnonzero(np.diff(self.contact, prepend=False, append=False)).reshape(-1, 2)

    @cached_property
    def _distance(self) -> np.ndarray:
        """(n,) from the first position. Unlike a path's length, it does not grow with jitter."""
        return np.maximum.accumulate(compute_norm(self.position - self.position[0]))

    @cached_property
    def _period(self) -> float:
        return max(_MIN_PERIOD, (self.time[-1] - self.time[0]) / max(len(self.time) - 1, 1))

    @cached_property
    def _dynamics(self) -> tuple[float, float, float]:
        """The positions' noise, and the times of the first impact and of the first disturbance."""
        clock = np.arange(self.time[0], self.time[-1] + self._period / 2, self._period)
        if len(clock) < 6 or self._period > _MAX_PERIOD:
            return _POSITION_FLOOR, np.inf, -np.inf
        path = np.column_stack([np.interp(clock, self.time, axis) for axis in self.position.T])
        # 6.9 is the median length of a third difference of unit noise in three axes.
        noise = max(np.median(compute_norm(np.diff(path, 3, axis=0))) / 6.9, _POSITION_FLOOR)
        step = compute_norm(path[2:] - path[:-2]) / 2
        before, loss = step[:-2], step[:-2] - step[2:]
        # A smooth stop was already decelerating, and a planned one mirrors the acceleration.
        abrupt_loss = loss - np.concatenate([np.zeros(3), loss.clip(min=0)])[: len(loss)]
        is_disturbed = abrupt_loss > _DISTURBANCE_SHARE * before + 5 * noise
        is_impact = is_disturbed & (abrupt_loss > _IMPACT_SHARE * before)
        is_impact &= loss > _BRAKING_RATIO * np.maximum.accumulate(-loss)
        is_impact &= loss >= np.append(loss[1:], 0)
        impact, disturbance = (
            clock[2:-2][each].min(initial=np.inf) for each in (is_impact, is_disturbed)
        )
        return noise, impact, disturbance

    @cached_property
    def _load(self) -> tuple[np.ndarray, float]:
        """The force (n, 3) less its bias, and the least that a contact gives; 0 if unknown."""
        free = self.force[self.sensed & ~self.contact]
        if not free.any():
            return self.force, 0.0
        bias = np.median(free, axis=0)
        threshold = _LOAD_TO_NOISE * np.median(compute_norm(free - bias)) + 1e-9
        return (self.force - bias) * self.force.any(axis=1)[:, None], threshold

    def _is_unloaded(self, rows: np.ndarray | slice) -> bool:
        force, threshold = self._load
        return bool(compute_norm(force[rows]).mean() < threshold)

    def _has_run(self, times: np.ndarray) -> bool:
        """Whether two of `times` are one to two periods apart. A sensor may hold one reading."""
        delays = np.searchsorted(times, times + self._period * np.c_[[0.95, 1.95]])
        return bool((delays[1] > delays[0]).any())

    def _measure_lead(self) -> float:
        """Return the time from the start of a contact to the impact that it should cause."""
        (noise, impact, disturbance), starts = self._dynamics, self.time[self._runs[:, 0]]
        if disturbance == np.inf and len(starts) and not self.contact[-1]:
            # If the finger keeps its speed to the end, the impact came too late to be recorded.
            times = [2 * starts[0] - self.time[-1], starts[0], self.time[-1]]
            before, after = np.diff(np.interp(times, self.time, self._distance))
            if after > max((1 - _IMPACT_SHARE) * before, 10 * noise):
                impact, starts = self.time[-1], starts[:1]
        leads = impact - starts[np.abs(impact - starts) <= _MAX_LAG]
        return leads[0] if len(leads) and disturbance > impact - 2.5 * self._period else np.nan

    def _is_on_early(self) -> bool:
        """Whether the flag is on, with nothing to support it, all the way to the real contact."""
        time, distance, impact = self.time, self._distance, self._dynamics[1]
        last = self._runs[0, 1] - 1
        load = self.force + self.normal - self.force[0] - self.normal[0]
        change = compute_norm(load)
        loaded = (change > _LOAD_SHARE * change.max()).argmax()
        travel = normalise(self.position[last] - self.position[0])
        if self.normal[0].any() and self.normal[0] @ travel < 0.2:
            return False
        if impact < np.inf:
            length = np.interp(impact, time, distance)
            return bool(time[last] > impact - 3 * self._period and length > _MAX_EARLY_LENGTH)
        if change.any():  # it is constant at first, and then opposes the travel
            is_opposed = load[change.argmax()] @ travel < 0
            is_constant = np.median(change[:loaded]) < _LOAD_SHARE / 3 * change.max()
            return bool(
                is_opposed and is_constant and distance[min(last, loaded - 1)] > _FREE_LENGTH / 2
            )
        return bool(not self.contact[-1] and distance[last] > _MAX_EARLY_LENGTH)

    def _measure_rolling(self) -> tuple[float, int]:
        """On a sharp edge of a still object, the centre moves by the radius times the turn."""
        has_normal = self.contact & self.normal.any(axis=1)
        turn = np.diff(self.normal, axis=0)
        rows = np.flatnonzero(
            has_normal[1:] & has_normal[:-1] & (np.abs(turn[:, 2]) > _ROLLING_TURN[0])
        )
        step, turn = self.position[rows + 1] - self.position[rows], turn[rows]
        radius = np.vecdot(step, turn) / np.vecdot(turn, turn)
        slip = np.abs(np.vecdot(step, self.normal[rows] + turn / 2))  # off the arc
        is_arc = slip < _ROLLING_TOLERANCE * compute_norm(step)
        radius = radius[is_arc & (compute_norm(turn) < _ROLLING_TURN[1])]
        if not len(radius):
            return 0.0, 0
        median = float(np.median(radius))
        is_agreeing = np.abs(radius - median) < 2 * _ROLLING_TOLERANCE * median
        return median, max(int(is_agreeing.sum() - (~is_agreeing).sum()) - 1, 0)
