"""Touches in the body frame, which moves with the object and has the table at z = 0."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from trimesh import unitize

_MERGE_GROWTH = 1.3  # factor on the merge distance while too many observations remain
_NORMAL_BIN = 0.25  # the distance between two noisy unit normals that keeps them apart


class Observations(NamedTuple):
    """Points on a surface, with outward normals."""

    point: np.ndarray  # (n, 3) metres
    normal: np.ndarray  # (n, 3)
    position_sigma: np.ndarray  # (n,) metres, along the normal
    normal_sigma: np.ndarray  # (n,) radians, along each tangent
    touch_index: np.ndarray  # (n,) equal for the contacts of one uninterrupted touch

    def merge_neighbours(self, distance: float, max_count: int) -> tuple[Observations, np.ndarray]:
        """Average contacts that are close and parallel, leaving at most `max_count`.

        Also returns the index of each contact's group.
        """
        sigma = np.median(self.normal_sigma)
        normal_bin = max(min(_NORMAL_BIN, 6 * sigma + _NORMAL_BIN / 5), sigma)
        features = np.hstack([self.point / distance, self.normal / normal_bin])
        while (group := _group_neighbours(features, max_count)) is None:
            features /= _MERGE_GROWTH
        return self.average_groups(group), group

    def average_groups(self, group: np.ndarray) -> Observations:
        """A group keeps its smallest sigmas, since its members share most of their error."""
        is_member = group == np.c_[: group.max() + 1]
        weight = is_member / self.position_sigma**2
        weight /= weight.sum(axis=1, keepdims=True)
        normal_sigma = np.where(is_member, self.normal_sigma, np.inf).min(axis=1)
        return Observations(
            weight @ self.point,
            unitize(weight @ self.normal),
            np.where(is_member, self.position_sigma, np.inf).min(axis=1),
            normal_sigma,
            self.touch_index[is_member.argmax(axis=1)],
        )


class FreeSpace(NamedTuple):
    """Balls that the object does not enter."""

    centre: np.ndarray  # (m, 3) metres
    radius: np.ndarray  # (m,) the fingertip's radius, less a margin for the centre's error


def _group_neighbours(features: np.ndarray, max_count: int) -> np.ndarray | None:
    """Return each row's group of unit radius, or `None` if that takes over `max_count` groups."""
    group = np.full(len(features), -1)
    for index in range(max_count):
        is_near = cdist(features[None, group.argmin()], features)[0] < 1
        group[is_near & (group < 0)] = index
        if group.min() >= 0:
            return group
    return None


def fit_dome(point: np.ndarray, normal: np.ndarray, prior_width: float) -> tuple[np.ndarray, float]:
    """Return the centre (3,), on the table, and the radius of a hemisphere near the contacts.

    Seen from above, a contact lies at `centre + radius * normal`. One more equation, of equal
    weight, says that the radius is half of `prior_width`; it decides when all normals are parallel.
    """
    count = len(point)
    matrix = np.column_stack([np.tile(np.eye(2), (count, 1)), normal[:, :2].ravel()])
    target = np.append(point[:, :2].ravel(), prior_width / 2)
    centre = np.linalg.lstsq(np.vstack([matrix, [0, 0, 1]]), target)[0] * [1, 1, 0]
    distances = np.linalg.norm(point - centre, axis=1)
    return centre, float(np.median(np.append(distances, prior_width / 2)))
