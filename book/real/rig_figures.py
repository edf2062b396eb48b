"""Pictures for the chapter on the rig."""

import matplotlib.pyplot as plt
import numpy as np
import trimesh

from tactex import SE3
from tactex.plots.style import CONTACT, FINGER, MUTED, TRUTH
from tactex.shapes.measures import surface_distance


def show_route(recording, body, actions):
    """Where the fingers went, from the side and from above."""
    rows = recording.table()
    _, axes = plt.subplots(1, 2, figsize=(7.5, 3.6))
    for ax, (across, up) in zip(axes, ([0, 2], [0, 1]), strict=True):
        outline = trimesh.convex.hull_points(1000 * body.vertices[:, [across, up]])
        ax.fill(*outline.T, color=TRUTH, alpha=0.35, lw=0, label="object")
        for _, path in rows.groupby("finger"):
            ax.plot(*1000 * path[["xyz"[across], "xyz"[up]]].values.T, color=MUTED, lw=1)
        for action in actions:
            ax.plot(*1000 * action.position[..., [across, up]].transpose(2, 0, 1), color=FINGER)
            ax.plot(*1000 * action.position[action.contact][:, [across, up]].T, ".", color=CONTACT)
        ax.set(xlabel="x (mm)", ylabel=f"{'xyz'[up]} (mm)", aspect="equal", adjustable="datalim")
    axes[0].set_title("From the side")
    axes[1].set_title("From above")
    axes[1].plot([], [], color=MUTED, lw=1, label="travel")
    axes[1].plot([], [], color=FINGER, label="recorded")
    axes[1].plot([], [], ".", color=CONTACT, label="contact")
    axes[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    plt.show()


def show_timing(recording, surface, radius, action, offset):
    """One finger's distance from the true surface, with contacts placed `offset` seconds early."""
    times, poses = recording.reference()

    def gaps(rows):
        frames = poses[np.searchsorted(times, rows.time - 1e-3).clip(max=len(times) - 1)]
        points = zip(frames, rows[["x", "y", "z"]].values, strict=True)
        local = [np.linalg.solve(SE3(pose).as_matrix(), [*point, 1])[:3] for pose, point in points]
        return 1000 * (surface_distance(surface, np.array(local)) - radius)

    def during():
        rows = recording.table()
        return rows[(rows.finger == 0) & rows.time.between(action.time[0], action.time[-1] + 0.2)]

    path = during()
    recording.clock_offset = offset
    felt = during().query("contact")
    recording.clock_offset = 0.0
    _, ax = plt.subplots(figsize=(6.5, 2.8))
    ax.plot(path.time - action.time[0], gaps(path), color=FINGER, label="the finger")
    ax.plot(felt.time - action.time[0], gaps(felt), "o", color=CONTACT, label="flagged as contact")
    ax.set(xlabel="time (s)", ylabel="gap to the object (mm)", xlim=(0.2, 1.7), ylim=(-2, 25))
    ax.set_title(f"The worst contact is {max(gaps(felt).max(), 0):.1f} mm from the surface")
    ax.legend(loc="upper center")
