"""Find the table by pressing on it."""

import numpy as np
import pandas as pd

from tactex.frames import Change
from tactex.planning.actions import Approach, stations
from tactex.robots.monitor import RigError
from tactex.robots.rig.client import HOLD, Rig
from tactex.scene import Table

_BEARINGS = (-np.pi / 3, 0.0, np.pi / 3)  # about each finger's side


def find_table(rig: Rig, reach: float = 0.015) -> tuple[Table, pd.DataFrame]:
    """Press each finger down at three spots, `actions.radius` from the centre, and fit a plane.

    The table must lie within `reach` of where the rig's scene has it. Also returns the presses,
    whose `residual` is the height above the plane, and whose `upward` should be near 1.
    """
    actions, radius = rig.scene.actions, rig.scene.fingers.radius
    to_robot, lift = Change.robot_from(rig.scene.table), np.array([0, 0, reach])
    presses = []
    for bearing in _BEARINGS:
        spots = stations(actions, radius, bearing)
        down = Approach(spots + 2 * lift, spots - 1.5 * lift, actions.duration)
        log = rig.execute(down.seen_through(to_robot), min_height=radius - 1.5 * reach)
        (action,) = to_robot.inverse.log(log).actions
        resting = np.abs(action.time - action.time[0] - actions.duration - HOLD / 2) < HOLD / 2
        for finger, known in enumerate(action.present.T):
            x, y, z = np.median(action.position[resting & known, finger], axis=0)
            if z < radius - reach:
                raise RigError(f"finger {finger} found no table within {1000 * reach:g} mm")
            felt = action.normal[resting & action.has_normal[:, finger], finger, 2]
            presses.append((finger, x, y, z - radius, np.median(felt) if len(felt) else np.nan))
    table = pd.DataFrame(presses, columns=["finger", "x", "y", "z", "upward"])

    # Each finger has its own constant error, which must not be mistaken for a tilt.
    points = table[["x", "y", "z"]]
    spread = (points - points.groupby(table.finger).transform("mean")).to_numpy()
    slope = np.linalg.lstsq(spread[:, :2], spread[:, 2])[0]
    height = table.z - points[["x", "y"]] @ slope
    origin = to_robot.points(np.array([0, 0, height.mean()]))
    normal = to_robot.vectors(np.r_[-slope, 1] / np.hypot(1, np.linalg.norm(slope)))
    found = Table(origin=origin.tolist(), normal=normal.tolist())
    return found, table.assign(residual=height - height.mean())
