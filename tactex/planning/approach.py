"""What a planner asks a robot to do."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from tactex.frames import Change


@dataclass(frozen=True, eq=False)
class Approach:
    """A rest-to-rest motion of each fingertip's centre, in metres, in the robot's frame.

    Without `via_points` it is a straight line with a cubic speed profile. A finger whose waypoints
    are all equal is idle. `scene.actions.motion` says whether the robot stops at contact.

    Attributes:
        start: (fingers, 3) the first waypoint, which is clear of the object.
        end: (fingers, 3) the last waypoint, which may be inside it.
        duration: seconds from `start` to `end`.
        via_points: (n - 2, fingers, 3) the waypoints between them, for `motion = "path"`.
        via_phases: (n - 2,) the increasing fractions of `duration` at which they are passed.
    """

    start: np.ndarray
    end: np.ndarray
    duration: float
    via_points: np.ndarray | None = None
    via_phases: np.ndarray | None = None

    @classmethod
    def from_waypoints(cls, waypoints: np.ndarray, times: np.ndarray) -> Approach:
        """Return the path through `waypoints` (n, fingers, 3) at `times` (n,), seconds from 0."""
        waypoints, times = np.asarray(waypoints, float), np.asarray(times, float)
        via = (waypoints[1:-1], times[1:-1] / times[-1]) if len(times) > 2 else ()
        return cls(waypoints[0], waypoints[-1], float(times[-1]), *via)

    @property
    def waypoints(self) -> np.ndarray:
        """(n, fingers, 3) from `start` to `end`; n is 2 for a line."""
        via = () if self.via_points is None else self.via_points
        return np.array([self.start, *via, self.end], float)

    @property
    def times(self) -> np.ndarray:
        """(n,) seconds at which the waypoints are passed, from 0 to `duration`."""
        via = () if self.via_phases is None else self.via_phases
        return self.duration * np.array([0.0, *via, 1.0])

    def at(self, time: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return target positions and velocities (..., fingers, 3) at `time` (...) in seconds.

        Each coordinate is a monotone cubic between waypoints, so it never overshoots them.
        """
        times, waypoints, slopes = self._knots
        index = (np.searchsorted(times, time, side="right") - 1).clip(0, len(times) - 2)
        period = np.diff(times)[index, None, None]
        phase = np.clip((time - times[index])[..., None, None] / period, 0.0, 1.0)
        travel, first, second = (
            waypoints[index + 1] - waypoints[index],
            slopes[index],
            slopes[index + 1],
        )
        # The Hermite cubic: one from rest to rest, plus terms for the velocities at its ends.
        position = waypoints[index] + phase**2 * (3 - 2 * phase) * travel
        position += period * phase * (1 - phase) * ((1 - phase) * first - phase * second)
        velocity = 6 * phase * (1 - phase) / period * travel
        velocity += (1 - phase) * (1 - 3 * phase) * first + phase * (3 * phase - 2) * second
        return position, velocity

    def seen_through(self, change: Change) -> Approach:
        """The same motion in another frame."""
        if change.is_identity:
            return self
        start, end = change.points(self.start), change.points(self.end)
        via_points = None if self.via_points is None else change.points(self.via_points)
        return replace(self, start=start, end=end, via_points=via_points)

    @cached_property
    def _knots(self) -> tuple[np.ndarray, ...]:
        """The times, the waypoints and the velocities there."""
        times, waypoints = self.times, self.waypoints
        velocities = PchipInterpolator(times, waypoints)(times, 1)
        velocities[[0, -1]] = 0
        return times, waypoints, velocities
