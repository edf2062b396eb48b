"""A simulated arm probes a clamped, tapered cup, and records it as an RTDE table."""

import numpy as np
import pandas as pd
import trimesh
from scipy.spatial.transform import Rotation

RATE, RADIUS, TIP = 125, 0.005, (0.0, 0.0, 0.12)
BASE_RADIUS, TOP_RADIUS, HEIGHT = 0.035, 0.025, 0.05
STIFFNESS, PRESS_DEPTH, FRICTION = 2e4, 1.5e-4, 0.2  # N/m, m, and the coefficient
TOOL = Rotation.from_rotvec([3.0, 0.93, 0.0])  # pointing down
DURATIONS = [0.8, 0.5, 1.2, 0.3, 0.6, 0.5]  # seconds: across, down, in, dwell, out, up


def make_cup():
    profile = [[0, 0], [BASE_RADIUS, 0], [TOP_RADIUS, HEIGHT], [0, HEIGHT]]
    return trimesh.creation.revolve(profile, sections=96)


def choose_touches(count):
    """Return surface points and normals: three on the side for each one on the top."""
    index = np.arange(count)
    outward = np.c_[np.cos(2.4 * index), np.sin(2.4 * index), 0 * index]
    fraction, up = (0.15 + 0.8 * (0.382 * index**2 % 1))[:, None], np.array([0.0, 0.0, 1.0])
    side = outward * (BASE_RADIUS + fraction * (TOP_RADIUS - BASE_RADIUS)) + fraction * HEIGHT * up
    slope = trimesh.unitize(outward * HEIGHT + up * (BASE_RADIUS - TOP_RADIUS))
    is_top = (index % 4 == 2)[:, None]
    top = outward * TOP_RADIUS * fraction + HEIGHT * up
    return np.where(is_top, top, side), np.where(is_top, up, slope)


def simulate_recording(touch_count=24, noise=0.05, drift=0.02, table_height=None):
    """`noise` is in N and `drift` in N/s. With `table_height`, the last touch is on the table."""
    rng, (points, normals) = np.random.default_rng(0), choose_touches(touch_count)
    if table_height is not None:
        points[-1], normals[-1] = [0.07, 0.0, table_height], [0.0, 0.0, 1.0]
    contacts = points + RADIUS * normals
    retreats = trimesh.unitize(normals + rng.normal(0, 0.15, normals.shape) * [1, 1, 0])
    distances = np.array([0.03, 0.03, -PRESS_DEPTH, -PRESS_DEPTH, 0.03, 0.03])
    waypoints = contacts[:, None] + distances[:, None] * retreats[:, None]
    waypoints[:, [0, -1], 2] = 0.12
    knots = np.cumsum(np.tile(DURATIONS, touch_count)) - DURATIONS[0]
    time = np.arange(0, knots[-1], 1 / RATE)
    progress = np.interp(time, knots, np.arange(len(knots)))
    progress -= np.sin(2 * np.pi * progress) / (2 * np.pi)  # at rest at each waypoint
    coordinates = waypoints.reshape(-1, 3).T
    centre = np.column_stack([np.interp(progress, range(len(knots)), each) for each in coordinates])
    touch = progress.astype(int) // len(DURATIONS)
    normal, retreat = normals[touch], retreats[touch]
    depth = np.vecdot(contacts[touch] - centre, normal).clip(min=0) * (progress % 6 < 5)
    slip = trimesh.unitize(retreat - np.vecdot(retreat, normal)[:, None] * normal)
    force = STIFFNESS * depth[:, None] * (normal + FRICTION * slip)
    force += [1.8, -0.9, 3.2] + drift * np.outer(time, [0.6, 0.3, -0.7])
    force += rng.normal(0, noise, force.shape)
    flange = centre - TOOL.apply(TIP) + rng.normal(0, 2e-5, centre.shape)
    values = np.c_[8000 + time, flange, np.tile(TOOL.as_rotvec(), (len(time), 1)), force, 0 * force]
    names = [f"actual_TCP_{kind}_{index}" for kind in ("pose", "force") for index in range(6)]
    return pd.DataFrame(values, columns=["timestamp", *names])
