"""The arming, checks and fault handling that every physical robot passes through."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

import numpy as np

from tactex.errors import InputError
from tactex.planning.actions import Approach
from tactex.planning.limits import check_compliance
from tactex.robots.monitor import Phase, RigError, UnsafeRetreatError
from tactex.robots.rig import safety
from tactex.scene import Scene
from tactex.touch_log import TouchLog

ARRIVAL_TOLERANCE = 0.015  # metres between a finger and its waypoint
ARRIVAL_TIMEOUT = 2.0  # seconds after a move's nominal end


class SupervisedRobot(ABC):
    """A robot that moves only when armed, along checked routes, and stops on any fault.

    A subclass supplies the transport, and lists in `motions` the values of `scene.actions.motion`
    that it can run. A guarded approach or a path has its own duration, and any other move takes
    at least `scene.actions.duration`.
    """

    motions: tuple[str, ...] = ("line",)

    def __init__(self, scene: Scene) -> None:
        self.scene, self.log = scene, TouchLog()
        self._finger_count, self._is_armed = len(scene.actions.sides), False
        self._parked_positions = np.zeros((0, 3))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_armed = False

    def arm(self) -> None:
        """Check the robot, and allow motion until the first fault or the end of the `with` block.

        The scene must have a `[workspace]`, and an `actions.motion` that this robot can run.
        """
        self._is_armed = False
        safety.require_workspace(self.scene)
        if (motion := self.scene.actions.motion) not in self.motions:
            raise InputError(
                f'refused: scene.actions.motion is "{motion}", but the motions of this robot are '
                f"{list(self.motions)}. Nothing was moved."
            )
        check_compliance(self.scene, TouchLog())
        self._run_self_test()
        self._is_armed = True

    def execute(self, approach: Approach, min_height: float | None = None) -> TouchLog:
        """Travel to the start, approach and withdraw. `min_height` overrides the scene's, once."""
        if not self._is_armed:
            raise InputError("the robot is not armed, so nothing was moved")
        scene, shape = self.scene, (self._finger_count, 3)
        points = [approach.start, approach.end]
        points += [] if approach.via_points is None else list(approach.via_points)
        if any(np.shape(point) != shape or not np.isfinite(point).all() for point in points):
            raise InputError(f"each waypoint of the approach must be finite, of shape {shape}")
        if not approach.duration <= scene.actions.duration:
            raise InputError(
                f"approach.duration ({approach.duration:g} s) exceeds scene.actions.duration "
                f"({scene.actions.duration:g} s)"
            )
        if min_height is not None:
            actions = scene.actions.model_copy(update={"min_height": min_height})
            scene = scene.model_copy(update={"actions": actions})
        with self._disarm_on_error():
            positions = self._measure_positions()
        if scene.actions.motion == "line":
            approach = replace(approach, duration=scene.actions.duration)
        inbound, outbound = safety.route(scene, positions, approach, self._parked_positions)

        retreat_target = positions
        try:
            with self._disarm_on_error():
                for target in inbound:
                    self._move_to(target, Phase.TRAVEL)
                    retreat_target = target
                self._run_approach(approach)
                if scene.actions.motion == "guarded":  # a stiff finger is guarded both ways
                    for target in outbound:
                        self._move_to(target, Phase.TRAVEL)
                        retreat_target = target
                else:
                    for retreat_target in outbound:
                        self._move_to(retreat_target, Phase.WITHDRAWAL)
        except UnsafeRetreatError:
            self._hold_position()
            raise
        except BaseException:
            self._retreat_or_hold(retreat_target)
            raise
        finally:
            log = self._collect_action()
            self._append_log(log)
        return log

    @contextmanager
    def _disarm_on_error(self) -> Iterator[None]:
        self._is_armed = False
        yield
        self._is_armed = True

    def _retreat_or_hold(self, target: np.ndarray) -> None:
        """Retreat to `target`. A second fault does not replace the one being handled."""
        with suppress(RigError, InputError):
            try:
                self._retreat_to(target)
            except UnsafeRetreatError:
                self._hold_position()

    def _has_arrived(self, positions: np.ndarray, target: np.ndarray, lateness: float) -> bool:
        """Whether every finger is at `target`. Raises once `lateness` passes the timeout."""
        distances = np.linalg.norm(positions - target, axis=1)
        if distances.max() < ARRIVAL_TOLERANCE:
            return True
        if lateness >= ARRIVAL_TIMEOUT:
            raise RigError(
                f"finger {distances.argmax()} stopped {1000 * distances.max():.0f} mm from its "
                "target. It is blocked, or the robot is not obeying."
            )
        return False

    def _append_log(self, log: TouchLog) -> None:
        self.log += log

    @abstractmethod
    def _run_self_test(self) -> None:
        """Raise unless the robot is fit to be armed."""

    @abstractmethod
    def _measure_positions(self) -> np.ndarray:
        """Current fingertip centres, (fingers, 3)."""

    @abstractmethod
    def _move_to(self, target: np.ndarray, phase: Phase) -> None:
        """Move straight to `target` under a `MotionMonitor`."""

    @abstractmethod
    def _run_approach(self, approach: Approach) -> None:
        """Record `approach`. Unless the motion is `"line"`, then return along it to its start."""

    @abstractmethod
    def _retreat_to(self, target: np.ndarray) -> None:
        """Return to `target` after a fault, by the same path, still under a `MotionMonitor`."""

    @abstractmethod
    def _hold_position(self) -> None:
        """Replace the current target with the measured positions."""

    @abstractmethod
    def _collect_action(self) -> TouchLog:
        """The recording of the action that has just ended or been stopped."""
