"""How far the poses' errors move each touched point, by the Laplace approximation."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tactex.estimation.default.factors import to_complex

if TYPE_CHECKING:
    from tactex.estimation.default.graph import Graph

_LINEAR_SCALE = 1e-3  # shrinks a sample, so that it is propagated to first order
_MIN_SINGULAR_RATIO = 0.02  # below it, a motion leaves the surface as it is, like a can's spin


class PoseErrors(NamedTuple):
    """The errors, split into a rigid motion of the whole surface and a remainder."""

    position: np.ndarray  # (contacts,) metres along the normal
    angle: np.ndarray  # (contacts,) radians
    motions: np.ndarray  # (samples, 4) x, y, z and yaw about the base's centre, in the body frame


def compute_pose_errors(graph: Graph) -> PoseErrors:
    """Sample where each touched point is now, and fit a rigid motion to each sample."""
    values, deviations = graph.values, graph.deviations
    samples = {name: values[name] + _LINEAR_SCALE * each for name, each in deviations.items()}
    (centre, normal), (centres, normals) = map(graph.transform_contacts, (values, samples))
    middle, arm, count = np.append(graph.base[:2], 0.0), graph.base[2] / 2, len(centre)

    # Columns: each contact's shift along its normal, then its normal's change times `arm`.
    rotation = arm * (normals - normal).reshape(len(normals), -1)
    errors = np.hstack([np.vecdot(centres - centre, normal), rotation]) / _LINEAR_SCALE
    lever, turn = np.cross([0, 0, 1.0], [(centre - middle) / arm, normal])
    design = np.hstack([[*normal.T, np.vecdot(lever, normal)], np.outer([0, 0, 0, 1], turn)])
    # The error of the last pose is a rigid motion of every touched point.
    last, heading = deviations["poses"][:, -1], np.exp(1j * values["poses"][-1, 2])
    shift = to_complex(last) / heading + 1j * last[:, 2] * to_complex(middle)
    errors += np.column_stack([shift.real, shift.imag, 0 * shift.real, arm * last[:, 2]]) @ design

    weight = np.ones(4 * count)
    for _ in range(2):  # the second pass aligns on the contacts that are best known
        motions = (errors * weight) @ np.linalg.pinv(design * weight, rcond=_MIN_SINGULAR_RATIO)
        variance = np.mean((errors - motions @ design) ** 2, axis=0)
        position, angle = np.sqrt([variance[:count], variance[count:].reshape(-1, 3).sum(axis=1)])
        weight = 1 / np.hypot(position + angle, np.median(position + angle) + 1e-6)
        weight = np.append(weight, weight.repeat(3))
    return PoseErrors(position, angle / arm, motions / [1, 1, 1, arm])
