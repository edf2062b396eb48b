"""Checks on measured motion, which run during every move."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable
from enum import Enum, auto

import numpy as np

from tactex.scene import Scene

SPEED_TOLERANCE = 1.25  # factor on max_speed; a compliant finger overshoots its commanded speed
COLLISION_READING_COUNT = 3  # consecutive contact readings; fewer may be false positives
MAX_OVERTRAVEL = 0.005  # metres that a guarded finger may advance after it reports contact
_SPEED_WINDOW = 0.02  # seconds of positions in one speed estimate
_SPEED_PERIOD = 0.002  # minimum seconds between two speed estimates
_SIGMA_COUNT = 5.0  # standard errors by which an estimate must exceed the limit


class RigError(RuntimeError):
    """The run was stopped. The message gives the cause, and the robot's `log` the recording."""


class UnsafeRetreatError(RigError):
    """A fault after which a retreat would be unsafe too, so the fingers are held instead."""


class SpeedLimitError(UnsafeRetreatError):
    """A finger's measured speed exceeded `workspace.max_speed`."""


class Phase(Enum):
    TRAVEL = auto()  # through free space, where contact is a collision
    APPROACH = auto()  # recorded; contact may keep a finger from its target
    WITHDRAWAL = auto()  # may begin in contact


class MotionMonitor:
    """Detects excess speed or force, collisions and a failed guard in the samples of one move.

    `position_noise` is the standard deviation of a position, per sample and axis, in metres.
    `advice` is appended to the message of a `SpeedLimitError`.
    """

    def __init__(self, scene: Scene, phase: Phase, position_noise: float, advice: str) -> None:
        self._max_speed, self._max_force = scene.workspace.max_speed, scene.workspace.max_force
        self._phase, self._is_guarded = phase, scene.actions.motion == "guarded"
        self._position_noise, self._advice = position_noise, advice
        self._origins: dict[Hashable, np.ndarray] = {}
        self._distances: dict[Hashable, float] = {}  # from the origin, at the latest sample
        self._contact_distances: dict[Hashable, float] = {}  # the same, at the first contact
        self._force_limits: dict[Hashable, float] = {}
        self._forces: dict[Hashable, float] = {}  # the largest so far
        self._windows: dict[Hashable, deque[tuple[float, ...]]] = defaultdict(deque)
        self._estimate_times: dict[Hashable, float] = {}
        self._contact_counts: Counter[Hashable] = Counter()
        self._violations: dict[Hashable, float] = {}

    def add_position(self, finger: Hashable, time: float, position: np.ndarray) -> None:
        """Add a sample. One that is not newer than the finger's last is ignored."""
        window = self._windows[finger]
        if window and time <= window[-1][0]:
            return
        window.append((time, *position))
        self._distances[finger] = math.dist(position, self._origins.setdefault(finger, position))
        while len(window) > 2 and time - window[1][0] >= _SPEED_WINDOW:
            window.popleft()
        if len(window) < 2 or time - self._estimate_times.get(finger, -np.inf) < _SPEED_PERIOD:
            return
        self._estimate_times[finger] = time
        # The velocity is the slope of a least-squares line through the window.
        samples = np.subtract(window, window[0])
        times = samples[:, 0] - samples[:, 0].mean()
        sum_of_squares = times @ times
        speed = float(np.linalg.norm(times @ samples[:, 1:]) / sum_of_squares)
        standard_error = self._position_noise / np.sqrt(sum_of_squares)
        if speed - _SIGMA_COUNT * standard_error > SPEED_TOLERANCE * self._max_speed:
            self._violations[finger] = max(speed, self._violations.get(finger, 0.0))

    def add_contact(self, finger: Hashable, is_in_contact: bool) -> None:
        self._contact_counts[finger] = self._contact_counts[finger] + 1 if is_in_contact else 0
        if is_in_contact and finger in self._distances:
            self._contact_distances.setdefault(finger, self._distances[finger])

    def add_force(self, finger: Hashable, force: float) -> None:
        """Add a force magnitude. A withdrawal's limit counts from its first, which may be high."""
        baseline = force if self._phase is Phase.WITHDRAWAL else 0.0
        self._force_limits.setdefault(finger, baseline + self._max_force)
        self._forces[finger] = max(force, self._forces.get(finger, 0.0))

    def check_limits(self) -> None:
        """Raise `RigError` if the samples so far violate any limit of this phase."""
        self._check_speed()
        self._check_force()
        if self._phase is Phase.TRAVEL:
            self._check_collision()
        if self._phase is Phase.APPROACH and self._is_guarded:
            self._check_overtravel()

    def _check_speed(self) -> None:
        if self._violations:
            finger, speed = max(self._violations.items(), key=lambda item: item[1])
            raise SpeedLimitError(
                f"finger {finger} moved at {speed:.2f} m/s, which exceeds workspace.max_speed "
                f"({self._max_speed:g} m/s). The fingers were stopped and not withdrawn. "
                f"{self._advice}"
            )

    def _check_force(self) -> None:
        for finger, force in self._forces.items():
            if force > self._force_limits[finger]:
                message = (
                    f"the force on finger {finger} reached {force:.1f} N, which exceeds "
                    f"workspace.max_force ({self._max_force:g} N)"
                )
                if self._phase is Phase.WITHDRAWAL:
                    raise UnsafeRetreatError(f"{message}, as it withdrew. The fingers were held.")
                raise RigError(message)

    def _check_collision(self) -> None:
        for finger, count in self._contact_counts.items():
            # A guarded robot stops at its first reading, and may send no second one.
            if count >= (1 if self._is_guarded else COLLISION_READING_COUNT):
                raise RigError(
                    f"finger {finger} is in contact during a move through free space "
                    f"(consecutive readings: {count})"
                )

    def _check_overtravel(self) -> None:
        for finger, contact_distance in self._contact_distances.items():
            overtravel = self._distances[finger] - contact_distance
            if overtravel > MAX_OVERTRAVEL + _SIGMA_COUNT * self._position_noise:
                raise RigError(
                    f"finger {finger} advanced {1000 * overtravel:.1f} mm after it reported "
                    'contact. With actions.motion = "guarded", the robot must stop at contact.'
                )
