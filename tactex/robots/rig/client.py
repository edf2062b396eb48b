"""The robot that drives a rig over LCM."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from tactex.errors import InputError
from tactex.files import FilePath, make_folder
from tactex.logs import write_log
from tactex.planning.approach import Approach
from tactex.robots.monitor import COLLISION_READING_COUNT, MotionMonitor, Phase, RigError
from tactex.robots.rig import safety
from tactex.robots.rig.channels import POSES, REFERENCE, TARGETS, TOUCHES, ChannelOverrides
from tactex.robots.rig.move_duration import (
    MoveResponse,
    check_duration,
    estimate_duration,
    format_controller_advice,
)
from tactex.robots.rig.recording import Recording
from tactex.robots.rig.wire import Bus, encode, lcm
from tactex.robots.supervised import ARRIVAL_TIMEOUT, SupervisedRobot
from tactex.scene import Scene, write_scene
from tactex.touch_log import TouchLog

# Seconds, all on the rig's clock.
HOLD = 0.25  # at the end of an approach
_SETTLING_TIME = 0.1  # at the end of any other move
_RESEND_PERIOD = 0.02
_TOUCH_TIMEOUT = 0.5

_STOP_COPY_COUNT = 10  # copies of a stop command that are sent at once
_MAX_TEST_MOVE_COUNT = 8
_MIN_TEST_PROGRESS = 1 / 3  # fraction of a test move that every finger must cover
_AVERAGED_POSE_COUNT = 30


class Rig(SupervisedRobot):
    """A robot that runs approaches over LCM. It moves nothing until `arm` is called.

    `url` is the rig's LCM URL. `simulated` selects the `_SIMULATION` channels, and `channels` maps
    any default channel name to the exact name to use instead. `folder` receives the scene, the
    touch log after each action, and every message. `timeout` is the longest silence, in seconds.
    See `Recording` for `clock_offset` and `normal_sign`.

    `arm` moves the fingers by up to 8 mm and back, stores the time that a move took in
    `measured_duration`, and refuses a rig for which that is not the scene's `actions.duration`.
    The protocol has neither guarded moves nor paths, so `actions.motion` must be `"line"`.
    """

    def __init__(
        self,
        url: str | Bus,
        scene: Scene,
        folder: FilePath | None = None,
        simulated: bool = False,
        clock_offset: float = 0.0,
        normal_sign: int = 1,
        timeout: float = 0.5,
        channels: ChannelOverrides = None,
    ) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= 60:
            raise InputError(f"timeout must be above 0 and at most 60 seconds, not {timeout!r}")
        if isinstance(url, Bus) and channels is not None:
            raise InputError("channels applies only to a URL: a Bus has its own channel names")
        super().__init__(scene)
        self.folder = Path(folder) if folder else None
        self.measured_duration: float | None = None
        self._timeout = timeout
        self._conventions = self._finger_count, clock_offset, normal_sign
        self._recording = Recording(*self._conventions)
        self._bus = url if isinstance(url, Bus) else Bus(url, simulated, channels)
        self._inbox = self._bus.listen(POSES, TOUCHES, REFERENCE)
        self._last_pose_time, self._has_old_poses = 0.0, False
        self._utime, self._message, self._send_time = 0, b"", -np.inf
        self._origin = self._target = np.zeros((self._finger_count, 3))  # of the current move
        self._action_start, self._action_end = np.inf, np.inf
        self._position_noise = scene.sensor.position_noise or 0.0
        self._monitor: MotionMonitor | None = None
        self._file = None
        if self.folder:
            if any(
                (self.folder / name).exists() for name in ("scene.toml", "touch.csv", "rig.lcm")
            ):
                raise InputError(f"{folder}: the folder holds a run, which will not be overwritten")
            make_folder(self.folder)
            write_scene(scene, self.folder / "scene.toml")
            self._file = lcm.EventLog(str(self.folder / "rig.lcm"), "w")

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        if self._file:
            self._file.close()
            self._file = None

    def listen(self, seconds: float = 0.3) -> Recording:
        """Drop what has queued up, and check some fresh messages. Nothing is sent."""
        self._bus.deliver()
        self._inbox.clear()
        self._recording, self._monitor = Recording(*self._conventions), None
        self._last_pose_time = time.monotonic()
        recording = self._recording
        while not recording.counts[POSES]:
            self._receive_messages()
        start_time = recording.now
        while (elapsed := recording.now - start_time) < seconds or (
            recording.counts[TOUCHES] < COLLISION_READING_COUNT
        ):
            if elapsed > max(seconds, _TOUCH_TIMEOUT):
                raise RigError(f"{self._bus.names[TOUCHES]} is silent, though poses arrive")
            self._receive_messages()
        recording.check_clocks()
        return recording

    def health(self, seconds: float = 2.0) -> pd.DataFrame:
        """Listen, and tabulate each stream's rate, longest gap and lag."""
        recording = self.listen(seconds)
        stamps = {POSES: recording.rows(POSES)["utime"] / 1e6, REFERENCE: recording.reference()[0]}
        sensors = [f"{TOUCHES} {finger}" for finger in range(self._finger_count)]
        stamps |= dict(zip(sensors, recording.touch_times().T, strict=True))
        gaps = pd.DataFrame({name: pd.Series(np.unique(t)).diff() for name, t in stamps.items()})
        lag = pd.Series(recording.check_clocks(), sensors)
        columns = {"rate (Hz)": 1 / gaps.mean(), "longest gap (ms)": 1000 * gaps.max()}
        return pd.DataFrame(columns | {"lag (ms)": 1000 * lag})

    def _run_self_test(self) -> None:
        self.measured_duration, count = None, self._finger_count
        recording = self.listen()
        in_contact = recording.rows(TOUCHES, COLLISION_READING_COUNT)["contact"].all(axis=0)
        if in_contact.any():
            raise RigError(f"finger {in_contact.argmax()} is in contact: free it before arming")
        # Differences of consecutive samples measure the noise even if the fingers are drifting.
        steps = np.diff(self._get_positions(0)[:, :count], axis=0)
        noise = float(steps.std(axis=0).max() / np.sqrt(2))
        self._position_noise = max(noise, self.scene.sensor.position_noise or 0.0)
        positions = self._get_positions(_AVERAGED_POSE_COUNT).mean(axis=0)
        self._origin = self._target = positions[:count]
        self._parked_positions = positions[count:]
        start, end = safety.plan_test_move(self.scene, self._target, self._parked_positions)
        try:
            self.measured_duration = self._measure_duration(start, end)
        except BaseException:
            self._hold_position()
            raise
        check_duration(self.measured_duration, self.scene.actions.duration)

    def _measure_duration(self, start: np.ndarray, end: np.ndarray) -> float:
        """Move between `start` and `end` until the estimate is conclusive. Finish at `start`."""
        # A constant position offset displaces the fingers here, and so not in the timed moves.
        self._move_to(start, Phase.TRAVEL)
        responses: list[MoveResponse] = []
        while True:
            responses += [self._record_test_move(end), self._record_test_move(start)]
            estimate = estimate_duration(responses)
            if (
                estimate.is_conclusive(self.scene.actions.duration)
                or len(responses) >= _MAX_TEST_MOVE_COUNT
            ):
                return estimate.duration
            self.listen(_SETTLING_TIME)  # messages were not read during the fit

    def _record_test_move(self, target: np.ndarray) -> MoveResponse:
        recording, count = self._recording, self._finger_count
        duration, displacement = self.scene.actions.duration, target - self._target
        baseline = self._get_positions(_AVERAGED_POSE_COUNT)[:, :count].mean(axis=0)

        def compute_progress(pose_count: int) -> np.ndarray:
            offsets = self._get_positions(pose_count)[:, :count] - baseline
            return np.sum(offsets * displacement, axis=-1) / np.sum(displacement**2, axis=-1)

        start_time = recording.now
        self._send_target(target, Phase.TRAVEL)
        while (progress := compute_progress(_AVERAGED_POSE_COUNT).mean(axis=0)).min() < (
            _MIN_TEST_PROGRESS
        ):
            if recording.now > start_time + duration + ARRIVAL_TIMEOUT:
                raise RigError(
                    f"finger {progress.argmin()} did not follow a test move of "
                    f"{1000 * np.linalg.norm(displacement[0]):.1f} mm. It is blocked, or the rig "
                    f"is not obeying {self._bus.names[TARGETS]}, or its moves take far longer than "
                    f"actions.duration. {format_controller_advice(duration)}"
                )
            self._monitor_until(recording.now + _RESEND_PERIOD)
        # A cubic covers its first third in 39% of its duration.
        remaining = max(1.6 * (recording.now - start_time), 0.7 * duration)
        self._monitor_until(recording.now + remaining + HOLD)
        times, indices = np.unique(recording.rows(POSES)["utime"], return_index=True)
        times = times / 1e6 - start_time
        is_recent = times > -_SETTLING_TIME
        return MoveResponse(times[is_recent], compute_progress(0)[indices[is_recent]].mean(axis=1))

    def _measure_positions(self) -> np.ndarray:
        self._action_start, self._action_end = self.listen(_SETTLING_TIME).now, np.inf
        self._origin = self._target = self._get_finger_positions()
        return self._target

    def _move_to(self, target: np.ndarray, phase: Phase) -> None:
        recording, is_approach = self._recording, phase is Phase.APPROACH
        self._send_target(target, phase)
        self._receive_messages()  # the move cannot have begun before the poses still in transit
        deadline = recording.now + self.scene.actions.duration
        deadline += HOLD if is_approach else _SETTLING_TIME
        self._monitor_until(deadline)
        if is_approach:
            self._action_end = recording.now
            return
        while not self._has_arrived(self._get_finger_positions(), target, recording.now - deadline):
            self._monitor_until(recording.now + _RESEND_PERIOD)
        if phase is Phase.TRAVEL:
            self._action_start = recording.now

    def _run_approach(self, approach: Approach) -> None:
        self._move_to(approach.end, Phase.APPROACH)

    def _monitor_until(self, deadline: float) -> None:
        recording, monitor = self._recording, self._monitor
        assert monitor
        while True:
            monitor.check_limits()
            if self._resend_target():
                # The rig reports no force, so this takes that of the controller's spring.
                commanded, _ = self._command.at(recording.now - self._command_time)
                lags = np.linalg.norm(commanded - self._get_finger_positions(), axis=1)
                for finger, lag in enumerate(lags):
                    monitor.add_force(finger, (self.scene.fingers.stiffness or 0.0) * lag)
                (ages,) = np.abs(recording.now - recording.touch_times(1))
                if ages.max() > _TOUCH_TIMEOUT:
                    raise RigError(f"touch sensor {ages.argmax()} is stale by {ages.max():.2f} s")
            if recording.now >= deadline:
                return
            self._receive_messages()

    def _retreat_to(self, target: np.ndarray) -> None:
        """Go back along the current line, even if no poses arrive."""
        self._action_end = self._recording.now
        self._send_target(target, Phase.WITHDRAWAL, _STOP_COPY_COUNT)
        assert self._monitor
        deadline = self._recording.now + self.scene.actions.duration + _SETTLING_TIME
        try:
            while self._recording.now < deadline:
                self._receive_messages()
                self._monitor.check_limits()
                self._resend_target()
        finally:
            # The rig would obey a delayed copy of the previous command, so this one must be last.
            self._bus.send(TARGETS, self._message)

    def _hold_position(self) -> None:
        """Command the points of the current, checked lines that are nearest to the fingers."""
        recording = self._recording
        self._action_end = min(self._action_end, recording.now)
        with suppress(RigError, InputError):
            line, offset = self._target - self._origin, self._get_finger_positions() - self._origin
            fraction = np.sum(offset * line, axis=1) / np.sum(line**2, axis=1).clip(min=1e-18)
            target = self._origin + fraction.clip(0, 1)[:, None] * line
            self._send_target(target, Phase.WITHDRAWAL, _STOP_COPY_COUNT)
            deadline = recording.now + HOLD
            while recording.now < deadline:
                self._receive_messages()
                # If every copy was lost and the fingers went on, another would command a long
                # move back at the same excess speed.
                distances = np.linalg.norm(self._get_finger_positions() - self._target, axis=1)
                if distances.max() <= safety.compute_safe_distance(self.scene):
                    self._resend_target()

    def _collect_action(self) -> TouchLog:
        return self._recording.action(self._action_start, self._action_end)

    def _append_log(self, log: TouchLog) -> None:
        super()._append_log(log)
        if self.folder and len(self.log):
            write_log(self.log, self.folder / "touch.csv")

    def _send_target(self, target: np.ndarray, phase: Phase, copy_count: int = 1) -> None:
        """Start a move. The rig obeys a message whose `utime` differs from the previous one's."""
        # The wall clock makes it differ from an earlier client's too.
        self._utime = max(time.time_ns() // 1000, self._utime + 1)
        if not np.array_equal(target, self._target):
            self._origin, self._target = self._target, target
        self._send_time = self._command_time = self._recording.now
        measured = self._recording.rows(POSES, 1)["position"][0, : self._finger_count]
        origin = np.where(np.isfinite(measured), measured, target)
        self._command = Approach(origin, target, self.scene.actions.duration)
        positions = np.vstack([target, self._parked_positions])
        self._message = encode(TARGETS, (self._utime, True, positions, 0.0))
        advice = format_controller_advice(self.scene.actions.duration)
        self._monitor = MotionMonitor(self.scene, phase, self._position_noise, advice)
        for _ in range(copy_count):
            self._bus.send(TARGETS, self._message)
        self._store_message(TARGETS, self._message)

    def _resend_target(self) -> bool:
        """Send a copy of the latest command if one is due. Copies share a `utime`."""
        if self._recording.now < self._send_time + _RESEND_PERIOD:
            return False
        self._bus.send(TARGETS, self._message)
        self._send_time = self._recording.now
        return True

    def _receive_messages(self) -> None:
        previous_time = self._recording.now
        self._bus.deliver(wait=0.05)
        messages, self._inbox[:] = self._inbox[:], []
        for channel, data in messages:
            self._store_message(channel, data)
            self._has_old_poses |= channel == POSES
            try:
                self._recording.add(channel, data)
            except InputError:
                if channel != REFERENCE:  # the run does not depend on that one
                    raise
            self._update_monitor(channel)
        if self._recording.now > previous_time:
            self._last_pose_time, self._has_old_poses = time.monotonic(), False
        elif time.monotonic() - self._last_pose_time > self._timeout:
            fault = "had only old stamps" if self._has_old_poses else "been silent"
            raise RigError(f"{self._bus.names[POSES]} has {fault} for {self._timeout:g} s")

    def _update_monitor(self, channel: str) -> None:
        if self._monitor and channel == POSES:
            (pose,) = self._recording.rows(POSES, 1)
            for finger, position in enumerate(pose["position"][: self._finger_count]):
                self._monitor.add_position(finger, pose["utime"] / 1e6, position)
        if self._monitor and channel == TOUCHES:
            for finger, is_in_contact in enumerate(self._recording.rows(TOUCHES, 1)["contact"][0]):
                self._monitor.add_contact(finger, is_in_contact)

    def _store_message(self, channel: str, data: bytes) -> None:
        if self._file:
            self._file.write_event(time.time_ns() // 1000, self._bus.names[channel], data)

    def _get_positions(self, pose_count: int = 1) -> np.ndarray:
        """(poses, 3, 3) positions in the last `pose_count` poses; 0 selects all poses."""
        positions = self._recording.rows(POSES, pose_count)["position"].astype(float)
        if not np.isfinite(positions).all():
            raise RigError(f"{self._bus.names[POSES]} gives a position that is not finite")
        return positions

    def _get_finger_positions(self) -> np.ndarray:
        return self._get_positions()[0, : self._finger_count]
