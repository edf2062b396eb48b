"""A robot built on a user's driver, with the same routes and checks as the LCM rig."""

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

import numpy as np
import pandas as pd

from tactex.errors import InputError
from tactex.logs import read_log
from tactex.planning.approach import Approach
from tactex.robots.monitor import MotionMonitor, Phase, RigError
from tactex.robots.rig import safety
from tactex.robots.supervised import SupervisedRobot
from tactex.scene import Scene
from tactex.touch_log import TouchLog

COLUMNS = ("time", "finger", "x", "y", "z", "contact", "nx", "ny", "nz", "fx", "fy", "fz")
_ROW_LENGTHS = (6, 9, 12)  # up to the contact flag, the normal or the force
_DEFAULT_POSITION_NOISE = 5e-4  # metres, if the scene has no sensor.position_noise
_SPEED_ADVICE = "The driver's move(line) must take line.duration, and report times in seconds."
_MOVE_INTERVAL = 0.01  # seconds between two recorded moves, if the driver's clock restarts


class Driver(Protocol):
    """What `DriverRobot` needs of the hardware. Coordinates are in the robot's frame.

    An attribute `motions` lists the values of `scene.actions.motion` that the hardware can run;
    without it, that is `("line",)`. `"guarded"` needs a third method, `move_until_contact(line)`,
    which is like `move` but stops each finger at its first contact.
    """

    def position(self) -> np.ndarray:
        """Current fingertip centres, (fingers, 3)."""

    def move(self, line: Approach) -> Iterable[Sequence[Any] | Mapping[str, Any]]:
        """Follow `line.at(time)`, yielding a row of the touch log for each finger and sample.

        A row is a mapping, or `time, finger, x, y, z, contact[, nx, ny, nz[, fx, fy, fz]]`.
        Yield each row as it is measured: a move is stopped by closing the generator.
        """


class DriverRobot(SupervisedRobot):
    """Runs approaches on `driver`. It moves nothing until `arm` is called."""

    def __init__(self, driver: Driver, scene: Scene) -> None:
        super().__init__(scene)
        self.driver = driver
        motions = getattr(driver, "motions", self.motions)
        self.motions = (motions,) if isinstance(motions, str) else tuple(motions)
        self._rows: list[dict[str, Any]] = []
        self._active_path: Approach | None = None  # until the fingers are back at its start

    def _run_self_test(self) -> None:
        if self.scene.actions.motion == "guarded" and not hasattr(
            self.driver, "move_until_contact"
        ):
            raise InputError("refused: a guarded driver needs a method move_until_contact(line)")
        self._active_path = None
        self._measure_positions()

    def _measure_positions(self) -> np.ndarray:
        positions, shape = np.array(self.driver.position(), float), (self._finger_count, 3)
        if positions.shape != shape or not np.isfinite(positions).all():
            raise RigError(
                f"driver.position() must be finite, of shape {shape}, got {positions.tolist()}"
            )
        return positions

    def _move_to(self, target: np.ndarray, phase: Phase) -> None:
        for retry_count in count():
            self._follow(self._plan_line(target), phase)
            lateness = retry_count * self.scene.actions.duration
            if self._has_arrived(self._measure_positions(), target, lateness):
                return

    def _run_approach(self, approach: Approach) -> None:
        if self.scene.actions.motion == "path":
            self._active_path = approach
            self._follow(approach, Phase.APPROACH)
            self._retrace_path()
            return
        self._follow(self._plan_line(approach.end, approach.duration), Phase.APPROACH)
        if self.scene.actions.motion == "guarded":
            self._move_to(approach.start, Phase.WITHDRAWAL)

    def _retreat_to(self, target: np.ndarray) -> None:
        self._retrace_path()
        self._follow(self._plan_line(target), Phase.WITHDRAWAL)

    def _retrace_path(self) -> None:
        if self._active_path:
            positions = self._measure_positions()
            self._follow(
                safety.plan_retreat(self.scene, self._active_path, positions), Phase.WITHDRAWAL
            )
            self._active_path = None

    def _hold_position(self) -> None:
        self._active_path = None
        with suppress(RigError, InputError):
            self._follow(self._plan_line(self._measure_positions()), Phase.WITHDRAWAL)

    def _collect_action(self) -> TouchLog:
        rows, self._rows = self._rows, []
        return read_log(pd.DataFrame(rows).assign(action=0)) if rows else TouchLog()

    def _plan_line(self, target: np.ndarray, duration: float | None = None) -> Approach:
        origin = self._measure_positions()
        # A finger may lag its last waypoint, and a guarded one has a lower speed limit.
        min_duration = safety.compute_min_duration(self.scene, origin, target)
        return Approach(origin, target, max(duration or self.scene.actions.duration, min_duration))

    def _follow(self, approach: Approach, phase: Phase) -> None:
        noise = self.scene.sensor.position_noise
        noise = _DEFAULT_POSITION_NOISE if noise is None else noise
        monitor = MotionMonitor(self.scene, phase, noise, _SPEED_ADVICE)
        is_guarded = self.scene.actions.motion == "guarded" and phase is not Phase.WITHDRAWAL
        # The return along a path still touches the object, so it is part of the action.
        is_recorded = phase is Phase.APPROACH or self._active_path is not None
        previous_time = max((row["time"] for row in self._rows), default=-math.inf)
        time_offset = None
        samples = getattr(self.driver, "move_until_contact" if is_guarded else "move")(approach)
        try:
            for row in map(_parse_row, samples):
                finger, time = row["finger"], row["time"]
                if time_offset is None:
                    time_offset = max(0.0, previous_time + _MOVE_INTERVAL - time)
                if is_recorded:
                    self._rows.append(row | {"time": time + time_offset})
                monitor.add_position(finger, time, np.array([row[name] for name in "xyz"]))
                if not pd.isna(row["contact"]):
                    monitor.add_contact(finger, row["contact"] == 1)
                if row["fx"] is not None:
                    monitor.add_force(finger, math.hypot(*(row[name] for name in COLUMNS[9:])))
                monitor.check_limits()
        finally:
            if isinstance(samples, Generator):
                samples.close()


def _parse_row(sample: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    values = [sample.get(name) for name in COLUMNS] if isinstance(sample, Mapping) else sample
    if len(values) not in _ROW_LENGTHS:
        raise InputError(
            "driver.move() must yield rows of time, finger, x, y, z, contact, optionally followed "
            f"by nx, ny, nz and then fx, fy, fz, got {sample!r}"
        )
    row = dict.fromkeys(COLUMNS) | dict(zip(COLUMNS, values, strict=False))
    has_force = any(row[name] is not None for name in COLUMNS[9:])
    required = ["time", *"xyz", *(COLUMNS[9:] if has_force else ())]
    if not np.isfinite(np.array([row[name] for name in required], float)).all():
        raise RigError(
            f"driver.move() yielded a time, position or force that is not finite: {sample!r}"
        )
    return row
