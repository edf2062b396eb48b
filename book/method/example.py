"""The box that the method's chapters keep touching, simulated in Drake."""

from dataclasses import dataclass

import numpy as np
import trimesh

from tactex import SE3, Estimate, Scene, Status, TouchLog
from tactex.experiments.settings import SETTINGS
from tactex.planning.actions import converge
from tactex.planning.paper import PaperPlanner, angle_bounds
from tactex.robots.drake import DrakeRobot
from tactex.shapes import Cuboid

BOX = Cuboid(np.array([0.025, 0.02, 0.022]))
CENTRE = np.array([0.0, 0.0, 0.022])
# Azimuth and elevation of each finger: across x, across y, then one finger from above.
TOUR = np.array([[[0.1, 0.0], [0.1, 0.0]], [[1.2, 0.0], [1.2, 0.0]], [[0.0, 1.2], [0.0, 0.0]]])


@dataclass(frozen=True)
class Example:
    scene: Scene
    robot: DrakeRobot
    log: TouchLog

    @property
    def truth(self):
        """The box as it ends up, in the form of an estimate."""
        return Estimate(BOX, SE3.from_matrix(self.robot.true_poses[-1][-1]), Status.CONVERGED)


def touched_box(setting="paper", approaches=None):
    """Run some approaches, by default the `TOUR`, on the box."""
    scene = SETTINGS[setting].scene
    robot = DrakeRobot(scene, trimesh.creation.box(2 * BOX.half_lengths).apply_translation(CENTRE))
    approaches = approaches or [converge(scene, BOX.vertices + CENTRE, CENTRE, a) for a in TOUR]
    return Example(scene, robot, sum(map(robot.execute, approaches), TouchLog()))


def gain_map(example, actions):
    """Azimuths, elevations and the EIG at each pair, after some of the example's actions.

    The left finger takes those angles; the right one comes in level from the opposite side.
    """
    (low, _), (high, _) = angle_bounds(example.scene)
    azimuths, elevations = np.linspace(low[0], high[0], 15), np.linspace(0, high[1], 14)
    left = np.stack(np.meshgrid(azimuths, elevations, indexing="ij"), axis=-1).reshape(-1, 2)
    angles = np.stack([left, left * [1, 0]], axis=1)
    score = PaperPlanner(example.scene).scorer(example.truth, example.log[:actions])
    # In the planner's own batches of 70, which are already compiled.
    gains = np.concatenate([score(batch) for batch in angles.reshape(-1, 70, 2, 2)])
    return azimuths, elevations, gains.reshape(15, 14)
