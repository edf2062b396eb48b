"""Two ways to push a box over on purpose: in a closed loop, and in a scripted log."""

import numpy as np
import trimesh

from tactex import Approach, TouchLog
from tactex.experiments.settings import SETTINGS
from tactex.experiments.trial import Trial, set_up
from tactex.planning.actions import outward
from tactex.planning.default import DefaultPlanner
from tactex.robots.drake import DrakeRobot

SHOVE = 3  # the index of the action that topples it
GRIPPY = SETTINGS["grippy"]


def shove(mesh, depth=0.045, duration=2.0, heading=0.0):
    """The first finger comes in level, high on the object, and goes `depth` past its outline."""
    way = np.array([np.cos(heading), np.sin(heading), 0.0])
    height = max(0.75 * mesh.bounds[1, 2], GRIPPY.scene.actions.min_height)
    aim = np.array([*mesh.center_mass[:2], height])
    touch = aim + (((mesh.vertices - aim) @ way).min() - GRIPPY.scene.fingers.radius) * way
    aside = aim + [0.0, 0.0, 0.2]
    start, end = touch - 0.015 * way, touch + depth * way
    return Approach(np.array([start, aside]), np.array([end, aside]), duration)


class Shover(DefaultPlanner):
    """The default planner, but for one shove. That too is aimed by the estimate alone."""

    duration = 2.0

    def plan(self, estimate, log):
        if len(log) == SHOVE:
            return shove(estimate.mesh(), duration=self.duration)
        return super().plan(estimate, log)


class Knocker(Shover):
    """The shove is so brisk that the finger seldom reports a contact."""

    duration = 0.4


class Script:
    """Records a log as a person might who can see the object. The estimator gets only the log."""

    def __init__(self, seed=0, sides=None):
        self.scene, self.robot = set_up(Trial("tower", "grippy", seed=seed))
        if sides is not None:
            box = trimesh.creation.box(sides).apply_translation([0, 0, sides[2] / 2])
            self.robot = DrakeRobot(self.scene, box, patience=GRIPPY.settling_timeout)
        self.log, self.truths, self.rng = TouchLog(), [], np.random.default_rng(seed)

    def run(self, approach):
        self.log += self.robot.execute(approach)
        self.truths.append(self.robot.true_mesh())
        return self

    def squeeze(self, *angles):
        """For each azimuth and elevation, both fingers close on the object, slightly mis-aimed."""
        actions = self.scene.actions
        for azimuth, elevation in angles:
            aim = self.robot.true_mesh().center_mass.clip(min=[-1, -1, actions.min_height])
            out = outward(actions, np.full(2, azimuth), np.full(2, elevation))
            end = aim + 1.2 * self.scene.fingers.radius * out
            end[:, :2] += self.rng.normal(0, 0.003, (2, 2))
            self.run(Approach(aim + actions.radius * out, end, actions.duration))
        return self

    def shove(self, **how):
        return self.run(shove(self.robot.true_mesh(), **how))

    def topple(self):
        """Three squeezes, the shove, and three more."""
        self.squeeze((0, 0), (1.25, 0), (0, 1.25)).shove()
        return self.squeeze((0.7, 0), (-0.6, 0), (1.0, 0.7))
