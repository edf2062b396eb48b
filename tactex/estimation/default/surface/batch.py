"""Many small least-squares problems at once, each from its own start."""

from collections.abc import Callable

import numpy as np

from tactex.estimation.default.keyframes import select_rows
from tactex.estimation.default.surface.data import SurfaceData
from tactex.estimation.default.surface.observations import FreeSpace
from tactex.shapes.convex import spread_directions

SECTORS = spread_directions(40)
_DIFFERENCE_STEP = 1e-7
_DAMPING = 10.0  # times the weak prior's precision

# Maps parameters (k, problems, p) and a scale to whitened residuals (k, problems, residuals).
type ResidualFunction = Callable[[np.ndarray, float], np.ndarray]


def minimise_batch(
    compute_residuals: ResidualFunction,
    parameters: np.ndarray,
    gnc_scales: tuple[float, ...],
    prior_sigma: np.ndarray,
    degrees: float,
) -> np.ndarray:
    """Take a damped Gauss–Newton step for each scale, in metres, of extra contact noise.

    `parameters` is (problems, p). Only the first `prior_sigma.shape[-1]` of them change.
    """
    count = prior_sigma.shape[-1]
    steps = _DIFFERENCE_STEP * np.eye(count + 1, parameters.shape[1], -1)[:, None]
    damping, parameters = _DAMPING / prior_sigma[..., None] ** 2 * np.eye(count), parameters.copy()
    for gnc_scale in gnc_scales:
        residuals = compute_residuals(parameters + steps, gnc_scale)
        residuals *= np.sqrt((degrees + 1) / (degrees + residuals[0] ** 2))
        jacobian = (residuals[1:] - residuals[0]).swapaxes(0, 1) / _DIFFERENCE_STEP
        gradient = np.matvec(jacobian, residuals[0])[..., None]
        parameters[:, :count] -= np.linalg.solve(jacobian @ jacobian.mT + damping, gradient)[..., 0]
    return parameters


def compute_batch_cost(residuals: np.ndarray, degrees: float) -> np.ndarray:
    """Return (problems,) the Student-t cost of `residuals` (problems, residuals)."""
    return (degrees + 1) / 2 * np.log1p(residuals**2 / degrees).sum(axis=-1)


def thin_free_space(data: SurfaceData) -> FreeSpace:
    """Keep the ball nearest the contacts' centre in each of a few directions."""
    offset = data.free_space.centre - data.centres.point.mean(axis=0)
    order = np.linalg.norm(offset, axis=1).argsort()
    sector = (offset[order] @ SECTORS.T).argmax(axis=1)
    return select_rows(data.free_space, order[np.unique(sector, return_index=True)[1]])
