"""Whether to trust a fit, and what to tell the user about it."""

import numpy as np
from scipy.spatial.distance import cdist

from tactex.estimation.default.graph import Graph
from tactex.estimation.default.surface.data import ShapePosterior, SurfaceData
from tactex.shapes.convex import Convex
from tactex.shapes.point_surface import PointSurface
from tactex.touch_log import TouchLog

_HEADINGS = np.array([np.cos(np.arange(12) * np.pi / 6), np.sin(np.arange(12) * np.pi / 6)])
_UPWARD_NORMAL = 0.3  # z of a unit normal that shows the top
_MAX_UPWARD_SHARE = 0.03  # of the contacts, which noise may tilt that far
_MEASURED_NORMAL = 0.5  # radians of error, below which a normal is more than a guess


def compute_unexplained_share(
    data: SurfaceData, posterior: ShapePosterior, tolerance: float
) -> float:
    """Return the share of the touches that the estimate contradicts: a posterior predictive test.

    A contact is contradicted if it lies off the surface by more than three sigmas plus `tolerance`
    times the object's width, and counts double at twice that. Free space that far inside the solid
    counts as one more touch.
    """
    observations, (centre, radius), body = data.observations, data.free_space, posterior.outline
    limit = tolerance * np.ptp(body.vertices, axis=0).max()
    if isinstance(body, PointSurface):
        limit += body.spacing / 2
    excess = np.abs(body.height(observations.point)) - 3 * observations.position_sigma
    severity = np.maximum(np.floor(excess / limit).clip(0, 2), _find_undermined(data))
    is_entered = np.sum(body.height(centre) < np.minimum(radius, 0) - limit) > 1
    weight = 1 / np.bincount(observations.touch_index)[observations.touch_index]
    return float((weight @ severity + is_entered) / (weight.sum() + 1))


def _find_undermined(data: SurfaceData) -> np.ndarray:
    """Return (contacts,) whether a finger has been free just behind each, which no shape explains.

    Only free samples among the contacts count, as the others may be round an acute corner.
    """
    (point, normal, sigma, *_), centre = data.observations, data.free_space.centre
    reach = np.ptp(point, axis=0).max() / 8
    depth = np.vecdot(point, normal)[:, None] - normal @ centre.T
    is_behind = (depth > 3 * sigma[:, None] + reach / 4) & (cdist(point, centre) < reach)
    if not is_behind.any():
        return is_behind.any(axis=1)
    shadows = point * [1, 1, 0] - [0, 0, 2 * reach]
    hull = Convex.around(np.vstack([point, shadows, point[0] + 1e-4 * np.eye(3)]))
    return is_behind @ (hull.height(centre - [0, 0, reach]) < -reach / 4)


def compute_unstable_share(posterior: ShapePosterior, margin: float = 0.0) -> float:
    """Return the share of the free-form samples whose centre is not above their footprint.

    It must be inside by `margin` half-widths. With less, the object may roll unobserved.
    """
    is_unstable = [False]
    for sample in posterior.samples * (posterior.model is None):
        if isinstance(sample, PointSurface):
            offset = sample.vertices[:, :2] - sample.vertices[:, :2].mean(axis=0)
            footprint = offset[sample.vertices[:, 2] < sample.spacing]
            reach = (footprint @ _HEADINGS).max(axis=0, initial=-np.inf).min()
            is_unstable.append(reach < margin * np.abs(offset).max())
    return float(np.mean(is_unstable))


def compute_reduced_chi_square(graph: Graph) -> float:
    """Return twice the robust cost, divided by the number of measurements."""
    assert graph.solution is not None
    return 2 * graph.solution.cost / (3 * len(graph.label) + len(graph.keyframes.action))


def describe_coverage(log: TouchLog, data: SurfaceData) -> tuple[str, ...]:
    """Return a note on what the touches could not show."""
    if not any(action.direction.any() for action in log.actions):
        return ("No contact has nx, ny, nz or fx, fy, fz, so the fit had only positions.",)
    normals = data.observations.normal[data.observations.normal_sigma < _MEASURED_NORMAL]
    if np.sum(normals[:, 2] > _UPWARD_NORMAL) <= _MAX_UPWARD_SHARE * len(normals):
        return ("Height is unobserved: every touch came from the side, so the top is a guess.",)
    return ()
