from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from tactex import Scene
from tactex.scene import Fingers


@dataclass
class Probing:
    """A simulated arm probes a fixed hemisphere along its radii, with a ball at `tip`."""

    time: np.ndarray
    centre: np.ndarray  # of the ball
    rotation: Rotation
    force: np.ndarray  # on the ball, in the base frame, without bias
    directions: np.ndarray  # (touches, 3) the true normals
    distance = 0.035  # from the origin to the ball's centre at first contact
    tip = (0.01, 0.0, 0.12)

    def make_scene(self, **recording):
        return Scene(fingers=Fingers(radius=0.005, tip=self.tip), recording=recording)

    @property
    def flange(self):
        return self.centre - self.rotation.apply(self.tip)

    def measure_force(self, frame="base", noise=0.03):
        force = self.rotation.inv().apply(self.force) if frame == "tool" else self.force
        bias = [1.8, -0.9, 3.2] + np.outer(self.time, [0.01, 0.005, -0.02])
        return force + bias + np.random.default_rng(0).normal(0, noise, force.shape)

    def to_rtde(self, force=None):
        force = self.measure_force() if force is None else force
        names = [f"actual_TCP_{kind}_{index}" for kind in ("pose", "force") for index in range(6)]
        values = np.c_[8000 + self.time, self.flange, self.rotation.as_rotvec(), force, 0 * force]
        return pd.DataFrame(values, columns=["timestamp", *names])

    def to_table(self, force):
        values = np.c_[self.time, self.flange, self.rotation.as_quat(), force]
        names = ["time", "x", "y", "z", "qx", "qy", "qz", "qw", "fx", "fy", "fz"]
        return pd.DataFrame(values, columns=names)

    def assert_recovered(self, log, tolerance=4e-4):
        """Each touch is one action, whose contacts lie on the surface with the true normal."""
        assert len(log) == len(self.directions)
        for action, expected in zip(log.actions, self.directions, strict=True):
            centres, force = action.position[action.contact], action.force[action.contact]
            assert np.linalg.norm(centres - self.distance * expected, axis=1).max() < tolerance
            assert force.sum(axis=0) @ expected > 0.99 * np.linalg.norm(force.sum(axis=0))
            assert np.linalg.norm(action.position[0] - centres[0]) > 0.02


@pytest.fixture(scope="session")
def simulate_probing():
    def simulate(touch_count=6, rate=125, dwell=0.2, tilt=0.0, elevation=(0.4, 1.0), seed=0):
        """The tool tilts by up to `tilt` radians between touches."""
        rng = np.random.default_rng(seed)
        azimuths, elevations = 2.4 * np.arange(touch_count), rng.uniform(*elevation, touch_count)
        directions = Rotation.from_euler("yz", np.c_[-elevations, azimuths]).apply([1, 0, 0])
        radii, durations = np.array([0.07, 0.07, 0.0348, 0.0348, 0.07, 0.07]), [0.8, 0.6, 1.2]
        waypoints = directions[:, None] * radii[:, None]
        waypoints[:, [0, -1], 2] = 0.1
        knots = np.cumsum(np.tile([*durations, dwell, 0.5, 0.6], touch_count)) - durations[0]
        time = np.arange(0, knots[-1], 1 / rate)
        progress = np.interp(time, knots, np.arange(len(knots)))
        progress -= np.sin(2 * np.pi * progress) / (2 * np.pi)  # at rest at each waypoint
        tilts = np.repeat(rng.uniform(-tilt, tilt, (touch_count, 3)), 6, axis=0)
        centre, rotvec = (
            np.column_stack([np.interp(progress, np.arange(len(knots)), axis) for axis in each.T])
            for each in (waypoints.reshape(-1, 3), tilts)
        )
        rotation = Rotation.from_rotvec(rotvec) * Rotation.from_rotvec([3.0, 0.93, 0])
        distance = np.linalg.norm(centre, axis=1, keepdims=True)
        force = 2e4 * (Probing.distance - distance).clip(min=0) * centre / distance
        return Probing(time, centre, rotation, force, directions)

    return simulate
