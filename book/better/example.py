"""The simulated logs that these chapters share, and plan views of bodies."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import ConvexHull

from tactex import Approach, TouchLog
from tactex.experiments.trial import Trial, set_up
from tactex.planning.actions import outward
from tactex.plots.style import CONTACT, ESTIMATE, TRUTH

# Azimuth and elevation of both fingers: around the sides, from above, and in between.
ANGLES = [(0, 0), (1.2, 0), (0, 1.2), (-1.2, 0), (0.6, 0.1), (-0.6, 0.1), (0.9, 0.8), (-0.8, 0.6)]


def scripted(actions, **trial):
    """Hard, slightly mis-aimed squeezes. Returns the scene, the log, each truth, and the robot."""
    scene, robot = set_up(Trial(**trial))
    rng, log, truths = np.random.default_rng(trial.get("seed", 0)), TouchLog(), []
    for number in range(actions):
        azimuth, elevation = ANGLES[number % len(ANGLES)]
        aim = robot.true_mesh().center_mass + [*rng.normal(0, 0.005, 2), 0]
        aim[2] = max(aim[2], scene.actions.min_height)
        out = outward(scene.actions, azimuth + rng.normal(0, 0.1, 2), np.full(2, elevation))
        start, end = aim + scene.actions.radius * out, aim + 1.2 * scene.fingers.radius * out
        log += robot.execute(Approach(start, end, scene.actions.duration))
        truths.append(robot.true_mesh())
    return scene, log, truths, robot


def outline(ax, vertices, plane=(0, 1), **style):
    """A convex body's shadow on a coordinate plane, in millimetres."""
    flat = 1000 * np.asarray(vertices)[:, plane]
    corners = ConvexHull(flat).vertices
    ax.plot(*flat[[*corners, corners[0]]].T, **style)


def two_views(estimate, truth, reach=65, shown=40, width=7.5):
    """The estimate, some of its alternatives and the truth, from above and from the side."""
    figure, axes = plt.subplots(1, 2, figsize=(width, 4.0), layout="constrained")
    every = max(len(estimate.alternatives) // shown, 1)
    x, y, _ = 1000 * truth.center_mass
    for ax, plane in zip(axes, [(0, 1), (0, 2)], strict=True):
        for number, body in enumerate(estimate.alternatives[::every]):
            label = None if number else "alternatives"
            outline(ax, body.vertices, plane, color=CONTACT, alpha=0.25, lw=0.7, label=label)
        outline(ax, truth.vertices, plane, color=TRUTH, lw=2.5, label="truth (simulated)")
        outline(ax, estimate.mesh().vertices, plane, color=ESTIMATE, ls="--", label="estimate")
        ax.set(aspect="equal", xlim=(x - reach, x + reach), xlabel="x (mm)")
    axes[0].set(ylim=(y - reach, y + reach), ylabel="y (mm)", title="From above")
    axes[1].set(ylim=(-5, 2 * reach - 5), ylabel="z (mm)", title="From the side")
    figure.legend(*axes[1].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return axes
