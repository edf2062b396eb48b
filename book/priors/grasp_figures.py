"""The gripper and the object that it lifts, in millimetres."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PolyCollection
from scipy.spatial.transform import Rotation

from book.priors.grasping import JAW_SIZE, OPENING
from tactex.plots.style import FINGER, MUTED, TRUTH

_SQUARE = np.array([[0, -0.5], [1, -0.5], [1, 0.5], [0, 0.5]])


def draw_jaws(ax, grasp, **style):
    """Draw the open jaws from above."""
    rotation = Rotation.from_euler("z", grasp[3]).as_matrix()[:2, :2]
    for sign in (1, -1):
        corners = sign * (_SQUARE * JAW_SIZE[:2] + [OPENING / 2, 0])
        ax.fill(*1000 * (corners @ rotation.T + grasp[:2]).T, **style)


def draw_lift(mesh, grasp, frame):
    """Draw one `frame` of `simulate_lift` from the side, with the closing axis across the page."""
    _, displacement, height, opening = frame
    moved = mesh.copy().apply_transform(displacement)
    axes = np.array([[np.cos(grasp[3]), np.sin(grasp[3]), 0], [0, 0, 1]])
    _, ax = plt.subplots(figsize=(7, 3.8))
    triangles = 1000 * (moved.triangles - [*grasp[:2], 0]) @ axes.T
    ax.add_collection(PolyCollection(triangles, color=MUTED))
    thickness, _, length = JAW_SIZE
    for sign in (1, -1):
        corners = _SQUARE * [sign * thickness, length] + [sign * opening / 2, height + length / 2]
        ax.fill(*1000 * corners.T, color=FINGER)
    width = OPENING + 2 * thickness
    palm = _SQUARE * [width, 0.02] + [-width / 2, height + length + 0.01]
    ax.fill(*1000 * palm.T, color=FINGER)
    ax.axhline(0, color=TRUTH)
    ax.set(aspect="equal", xlim=(-120, 120), ylim=(-5, 200), xlabel="u (mm)", ylabel="z (mm)")
    ax.set_title("Simulated lift")
