"""Matplotlib pictures. Each returns its axes, and draws on yours if you pass them."""

import io
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import trimesh
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from mpl_toolkits.mplot3d.proj3d import proj_transform

from tactex.errors import unknown_name
from tactex.estimation.estimate import Estimate
from tactex.plots import geometry
from tactex.plots.geometry import MM, UNCERTAINTY_TICKS
from tactex.plots.style import CONTACT, ESTIMATE, FINGER, MUTED, PAPER, TRUTH, UNCERTAINTY
from tactex.touch_log import TouchLog

_LIGHT = np.array([0.3, -0.5, 0.8])
_PLANES = ("xy", "xz", "yz")


class _Solid(Poly3DCollection):
    """Draws only the faces that look at the viewer, so that none shows through a thin wall."""

    def __init__(self, triangles: np.ndarray, colours: np.ndarray) -> None:
        super().__init__(triangles, linewidth=0.8, joinstyle="round")  # hides the seams
        self._triangles, self._colours = triangles, colours

    def do_3d_projection(self) -> float:
        x, y, _ = proj_transform(*self._triangles.reshape(-1, 3).T, self.axes.M)
        first, second, third = np.reshape(x + 1j * y, (-1, 3)).T
        facing = ((third - first) * (second - first).conj()).imag > 0
        self.set_verts(self._triangles[facing])
        self.set_color(self._colours[facing])
        return super().do_3d_projection()


def draw_log(log: TouchLog, ax: Axes | None = None, plane: str = "xy") -> Axes:
    """The fingers' paths, with each contact's normal or force direction; from above, or `"xz"`."""
    if plane not in _PLANES:
        raise unknown_name("plane", plane, _PLANES)
    ax = ax or _new_axes(5.5, 4.2)
    shown = ["xyz".index(name) for name in plane]
    paths = geometry.finger_paths(*log.actions)[:, shown]
    ax.plot(*paths.T, color=FINGER, linewidth=1, label="finger centre")
    if log.has_contact:
        at = MM * np.concatenate([one.position[one.contact] for one in log.actions])[:, shown]
        out = np.concatenate([one.direction[one.contact] for one in log.actions])[:, shown]
        at, out = geometry.thinned(at), geometry.thinned(out)
        has_normals = any(action.has_normal.any() for action in log.actions)
        label = (
            "contact and normal" if has_normals else "contact and force" if out.any() else "contact"
        )
        ax.plot(*at.T, ".", color=CONTACT, label=label)
        if out.any():
            ax.quiver(*at.T, *out.T, color=CONTACT, scale=18, width=0.004, zorder=3)
    title = f"{len(log)} action{'s' * (len(log) != 1)}"
    ax.set(xlabel=f"{plane[0]} (mm)", ylabel=f"{plane[1]} (mm)", title=title)
    ax.set_aspect("equal", adjustable="datalim")
    ax.legend(loc="best" if len(paths) < 10_000 else "upper right")  # the search is slow
    return ax


def draw_estimate(
    estimate: Estimate, truth: trimesh.Trimesh | None = None, ax: Any = None, key: bool = True
) -> Axes:
    """The estimated surface, coloured by its uncertainty, inside the truth's outline.

    `ax` needs `projection="3d"`. Without `key` there is no colour bar and no legend.
    """
    ax = ax or _new_axes(5.5, 4.2, projection="3d")
    ax.computed_zorder = False
    ax.set_facecolor("none")  # or it would hide the labels of a neighbour
    vertices, faces, shade = geometry.coloured_surface(estimate)
    colours = np.array([to_rgb(ESTIMATE)])
    if shade is not None:
        ticks = np.log10(UNCERTAINTY_TICKS)
        ramp = LinearSegmentedColormap.from_list("uncertainty", UNCERTAINTY)
        scale = ScalarMappable(Normalize(ticks[0], ticks[-1]), ramp)
        colours = scale.to_rgba(shade[faces].mean(axis=1))[:, :3]
        if key:
            bar = ax.figure.colorbar(scale, ax=ax, shrink=0.6, pad=0.1, label="uncertainty (mm)")
            bar.set_ticks(ticks, labels=map(str, UNCERTAINTY_TICKS))
    normals = trimesh.Trimesh(vertices, faces, process=False).face_normals
    lit = colours * (0.75 + 0.25 * normals @ _LIGHT)[:, None]
    ax.add_collection3d(_Solid(vertices[faces], lit))
    meshes = [estimate.mesh()]
    if truth is not None:
        ax.plot(*geometry.creases(truth).T, color=TRUTH, linewidth=1, label="truth", zorder=3)
        ax.legend(loc="upper left").set_visible(key)
        meshes.append(truth)
    limits = geometry.stage(meshes, margin=0.1)
    ax.set(xlim=limits[0], ylim=limits[1], zlim=limits[2], title=str(estimate.status))
    ax.set(xlabel="x (mm)", ylabel="y (mm)", zlabel="z (mm)")
    ax.set_box_aspect(np.ptp(limits, axis=1), zoom=0.9)
    ax.locator_params(nbins=4)
    return ax


def error_curve(scores: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Error against actions, from a table with one row of `Step.scores()` for each."""
    ax = ax or _new_axes(7.0, 3.2)
    curves = {
        "exact_bch": ("exact bCH", ESTIMATE, "o-"),
        "bound": ("its 90% bound", ESTIMATE, "v--"),
        "paper_bch": ("paper bCH", PAPER, "s-"),
        "paper_floor": ("its floor", MUTED, ":"),
    }
    for column, (label, colour, line) in curves.items():
        if np.isfinite(scores[column]).any():
            ax.plot(scores.action, MM * scores[column], line, color=colour, label=label, ms=4)
    ax.set(xlabel="actions", ylabel="error (mm)", yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter("{x:g}")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def as_png(ax: Axes) -> bytes:
    """The figure that holds these axes, which is then closed."""
    picture, figure = io.BytesIO(), ax.get_figure(root=True)
    assert figure is not None
    figure.savefig(picture, format="png", dpi=110)
    plt.close(figure)
    return picture.getvalue()


def _new_axes(width: float, height: float, projection: str | None = None) -> Axes:
    figure = plt.figure(figsize=(width, height), layout="constrained")
    return figure.add_subplot(projection=projection)
