"""Where an object may have come to rest, after a topple, a knock or a move by hand."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from trimesh import unitize

from tactex.estimation.default.config import EstimatorConfig
from tactex.poses import SE3, SO3

_MIN_ANGLE = 0.5  # radians between two faces that count as different
_MAX_FACE_COUNT = 8
_HEADING_CONCENTRATION = 3.0  # of the von Mises distribution of a fall about the lean
_FLAT_COSINE = np.cos(0.12)  # triangles within this angle make one face


class Moves(NamedTuple):
    """A Gaussian mixture over where the object now rests. Component 0 is "it did not move"."""

    rest: SE3  # (c,) puts the known surface on a face, with its centre on the z axis
    mean: np.ndarray  # (c, 3) x, y and yaw that follow
    sigma: np.ndarray  # (c, 3)
    weight: np.ndarray  # (c,)


def build_moves(
    points: np.ndarray,
    lean: np.ndarray | None,
    push: float,
    prior_lean: float,
    config: EstimatorConfig,
) -> Moves:
    """Return the prior over the motions of the surface through `points` (n, 3).

    `lean` (2,) is the heading in which it was seen to tip, times the probability that it toppled.
    `push` is how far, in metres, it was last pushed, and `prior_lean` by how much, in radians,
    that was expected to tip it.
    """
    centre, width = points.mean(axis=0), np.ptp(points, axis=0).max()
    rotations, heights, headings, ease = find_resting_poses(points)
    provoked = config.move_probability * min(push / config.provoking_push, 1)
    moved, toppled_share = (
        config.unprovoked_probability + provoked,
        np.clip(3 * prior_lean / config.max_lean, 0.02, 0.5),
    )
    if lean is not None:
        ease = ease * np.exp(_HEADING_CONCENTRATION * headings @ unitize(lean))
        moved, toppled_share = 0.8 * float(np.linalg.norm(lean)), 0.9
    # Components: no move; near and far on the same face; near and far on each other face.
    weights = np.outer([0.8, 0.2], toppled_share * ease / ease.sum()).ravel()
    weight = np.r_[1 - moved, moved * (1 - toppled_share) * np.array([0.6, 0.4]), moved * weights]
    rotation = SO3.from_matrix(
        np.concatenate([np.tile(np.eye(3), (3, 1, 1)), rotations, rotations])
    )
    lift = np.outer(np.r_[3 * [centre[2]], heights, heights], [0, 0, 1])
    # A roll carries the centre by about its height before plus its height after.
    landing = centre[:2] + (centre[2] + heights[:, None]) * headings
    mean = np.pad(np.vstack([np.tile(centre[:2], (3, 1)), landing, landing]), [(0, 0), (0, 1)])
    still = config.registration_sigma * np.array([1, 1, 1 / width])
    near, far = [width / 6, width / 6, 0.3], [*2 * [config.jump_sigma + width / 6], 1.5]
    sigma = np.repeat([still, near, far, near, far], [1, 1, 1, len(heights), len(heights)], axis=0)
    return Moves(
        SE3.from_rotation_and_translation(rotation, lift - rotation @ centre), mean, sigma, weight
    )


def find_resting_poses(points: np.ndarray) -> tuple[np.ndarray, ...]:
    """For the hull of `points` (n, 3), return the largest faces other than the present base.

    For each: the rotation (f, 3, 3) of the shortest roll onto it, the height (f,) of the centre
    afterwards, the roll's heading (f, 2), and a weight (f,) that favours large, near faces.
    """
    centred = points - points.mean(axis=0)
    hull = ConvexHull(centred)
    normals, corners = hull.equations[:, :3], centred[hull.simplices]
    areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
    faces = ((normals @ normals.T > _FLAT_COSINE) * areas) @ normals
    score = np.linalg.norm(faces, axis=1) * (-normals[:, 2] < np.cos(_MIN_ANGLE))
    chosen, weights = list[np.ndarray](), list[float]()
    while len(chosen) < _MAX_FACE_COUNT and score.max() > 0:
        chosen.append(unitize(faces[score.argmax()]))
        weights.append(score.max())
        score[normals @ chosen[-1] > np.cos(_MIN_ANGLE)] = 0.0
    down = np.array(chosen)
    angle, heading = np.arccos(-down[:, 2].clip(-1, 1)), unitize(down * [1, 1, 0] + [1e-9, 0, 0])
    rotations = Rotation.from_rotvec(angle[:, None] * np.cross([0, 0, 1], heading)).as_matrix()
    return (
        rotations,
        (centred @ down.T).max(axis=0),
        heading[:, :2],
        weights * np.exp(-(angle**2) / 2),
    )
