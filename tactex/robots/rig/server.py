"""A simulated rig: Drake behind the rig's protocol."""

import time
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

from tactex.errors import InputError
from tactex.planning.actions import senses, stations
from tactex.robots.drake import SAMPLE_RATE, TIME_STEP, DrakeWorld
from tactex.robots.rig.channels import POSES, REFERENCE, TARGETS, TOUCHES
from tactex.robots.rig.wire import FINGERS, Bus, decode, encode
from tactex.robots.sensor_noise import SensorNoise
from tactex.scene import Scene
from tactex.touch_log import Action

_EPOCH = 1_700_000_000_000_000  # microseconds; as large as a real clock's, but repeatable
_STEPS = 5  # between two looks at the targets
_REST = 1.5  # seconds after a move, when physics pauses and only the clock runs on
_PARKING = np.array([[0.0, -0.4, 0.3], [0.0, -0.4, 0.3], [0.0, 0.4, 0.3]])
_SWING = 2.0  # a jointed finger turns as it moves: half-radians a metre
_ON_TABLE = 2e-5  # metres
_TRACKER_LEVER = 0.05  # metres of a tracker's position noise for each radian of its angle noise


@dataclass(frozen=True)
class Faults:
    loss: float = 0.0  # the share of messages that vanish, in each direction
    clock_offset: float = 0.0  # seconds by which the touch sensors' clock is ahead
    reference_noise: float = 0.0  # metres, for each axis of the reference pose


class Server(DrakeWorld):
    """Call `serve`, or let a `Rig` on the same bus call `step` whenever it would wait.

    Like dairlib's controller, it reaches every target in `move_duration` seconds, clamps neither
    position nor speed, and obeys any message whose `utime` differs from the previous one's.
    A change to `move_duration` applies from the next target.
    """

    def __init__(
        self,
        bus: Bus,
        scene: Scene,
        body: trimesh.Trimesh,
        noise: SensorNoise,
        faults: Faults,
        seed: int = 0,
        move_duration: float = 1.0,
    ) -> None:
        if not isinstance(move_duration, int | float) or not 0.01 <= move_duration <= 60:
            raise InputError(f"move_duration must be 0.01 to 60 seconds, got {move_duration!r}")
        if len(scene.actions.sides) > FINGERS:
            raise InputError(f"actions.sides has more entries than the rig's {FINGERS} fingers")
        if scene.actions.motion != "line" or noise.output != "normal":
            raise InputError(
                'the simulated rig runs only actions.motion = "line" and reports normals, got '
                f'motion "{scene.actions.motion}" and sensor output "{noise.output}"'
            )
        super().__init__(scene, body)
        self.move_duration = move_duration
        self.faults, self.surface = faults, self._surface  # in the reference pose's frame
        self._bus, self._inbox, self._noise = bus, bus.listen(TARGETS), noise
        self._rng, self._luck = (np.random.default_rng([seed, stream]) for stream in (1, 4))
        self._offsets = noise.draw_offsets(self._count, self._rng)
        self._steps, self._stamp, self._moved = 0, -1, 0.0
        home = stations(scene.actions, scene.actions.radius)
        self._place_fingers(home)
        self._head_for(home, 0 * home)

    def serve(self, speed: float = 1.0) -> None:
        """Run until interrupted, at no more than `speed` times real time while anything moves."""
        while True:
            due = time.monotonic() + _STEPS * TIME_STEP / (1.0 if self._resting else speed)
            self._bus.deliver()
            self.step()
            time.sleep(max(due - time.monotonic(), 0.0))

    def step(self) -> None:
        while self._inbox:
            self._obey(self._inbox.pop(0)[1])
        middle = min(self._moved + _STEPS * TIME_STEP / 2, self._path.x[-1])
        self._target = self._path(middle), self._path(middle, 1)
        self._command(*self._target)
        for _ in range(_STEPS):
            if not self._resting:
                self._simulator.AdvanceTo(self._simulator.get_context().get_time() + TIME_STEP)
            self._steps, self._moved = self._steps + 1, self._moved + TIME_STEP
            self._publish(_EPOCH + round(1e6 * TIME_STEP) * self._steps)

    @property
    def _resting(self) -> bool:
        return self._moved > self._path.x[-1] + _REST

    def _state(self) -> np.ndarray:
        return self._plant.GetPositionsAndVelocities(self._context, self._hand).reshape(2, -1, 3)

    def _head_for(self, position: np.ndarray, velocity: np.ndarray) -> None:
        (here, speed), times = self._state(), [0.0, self.move_duration]
        self._path, self._moved = (
            CubicHermiteSpline(times, [here, position], [speed, velocity]),
            0.0,
        )

    def _obey(self, data: bytes) -> None:
        try:
            ((stamp, absolute, position, velocity),) = decode(TARGETS, data)
        except InputError:
            return
        if self._lost() or stamp == self._stamp or not np.isfinite([position, velocity]).all():
            return
        self._stamp, to_table, used = stamp, self._to_robot.inverse, slice(self._count)
        origin = 0.0 if absolute else self._to_robot.points(self._state()[0])
        self._head_for(to_table.points(origin + position[used]), to_table.vectors(velocity[used]))

    def _lost(self) -> bool:
        return self._luck.random() < self.faults.loss

    def _send(self, channel: str, *rows: tuple) -> None:
        if not self._lost():
            self._bus.send(channel, encode(channel, *rows))

    def _publish(self, utime: int) -> None:
        (true, speed), used = self._state(), slice(self._count)
        position, velocity = _PARKING.copy(), np.zeros((FINGERS, 3))
        jitter = self._noise.position_noise * self._rng.normal(size=true.shape)
        position[used] = self._to_robot.points(true + self._offsets + jitter)
        velocity[used] = self._to_robot.vectors(speed)
        wxyz = np.hstack([np.ones((FINGERS, 1)), _SWING * position])
        wxyz /= np.sqrt(np.sum(wxyz**2, axis=1, keepdims=True))
        self._send(POSES, (utime, position, velocity, wxyz))
        if (self._steps * SAMPLE_RATE) % round(1 / TIME_STEP) < SAMPLE_RATE:
            self._publish_touch(utime, Rotation.from_quat(wxyz[used], scalar_first=True))
            self._publish_reference(utime)

    def _publish_touch(self, utime: int, fingertips: Rotation) -> None:
        (position, normal, force), fingers = self._read(), self._scene.fingers
        up = np.tile([0.0, 0.0, 1.0], (self._count, 1))
        low = position[:, 2] < fingers.radius + _ON_TABLE
        low &= senses(self._scene, np.arange(self._count), up)
        normal[low] = up[low]
        force[low] = (fingers.stiffness * (position - self._target[0]))[low]
        on = normal.any(axis=-1)[None]
        exact = Action(np.zeros(1), position[None], on, on, on, normal[None], force[None])
        felt = self._noise.corrupt(exact, self._offsets, self._rng)
        rows, stamp = [], utime + round(1e6 * self.faults.clock_offset)
        for seen in fingertips.apply(self._to_robot.vectors(felt.normal[0]), inverse=True):
            frame = trimesh.geometry.align_vectors([0, 0, 1], seen) if seen.any() else np.eye(4)
            rows.append((stamp, seen.any(), frame, 0.0))
        self._send(TOUCHES, *rows)

    def _publish_reference(self, utime: int) -> None:
        pose = self._object_pose()
        shift, tilt = self.faults.reference_noise * self._luck.normal(size=(2, 3))
        turn = Rotation.from_rotvec(tilt / _TRACKER_LEVER) * Rotation.from_matrix(pose[:3, :3])
        self._send(REFERENCE, (utime, [*turn.as_quat(scalar_first=True), *pose[:3, 3] + shift]))
