"""Planes, spheres and cylinders, with their errors, from the contacts of each surface patch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from trimesh import unitize

from tactex.poses import SE3

_MIN_TOUCH_COUNT = 3  # separate touches on a patch that is reported
_POSITION_FLOOR, _NORMAL_FLOOR = 1e-4, 0.02  # metres and radians of roughness on any primitive
_MAX_REDUCED_CHI_SQUARE = 3.0
_PARAMETER_COST = 6.0  # of chi-square, that each parameter must save
# Parameters: the shift along the axis and two across it, two tilts of the axis, and the radius.
_FREE_PARAMETERS = {"plane": [0, 3, 4], "sphere": [0, 1, 2, 5], "cylinder": [1, 2, 3, 4, 5]}


class LabelledContacts(NamedTuple):
    """The points at which the surface was measured, in the object's frame."""

    point: np.ndarray = np.zeros((0, 3))  # metres
    normal: np.ndarray = np.zeros((0, 3))
    position_sigma: np.ndarray = np.zeros(0)  # metres
    normal_sigma: np.ndarray = np.zeros(0)  # radians
    touch_index: np.ndarray = np.zeros(0, int)  # equal within one uninterrupted touch
    label: np.ndarray = np.zeros(0, int)  # equal within one patch


@dataclass(frozen=True, eq=False)
class Primitive:
    """A part of the surface, in the world frame. Each sigma is a standard deviation.

    Attributes:
        kind: "plane", "sphere" or "cylinder".
        point: (3,) metres. A sphere's centre; otherwise on the plane or axis, amid the contacts.
        axis: (3,) a plane's outward normal, or the direction of a cylinder's axis; 0 for a sphere.
        radius: metres; negative for a hollow, such as a bore, and infinite for a plane.
        point_sigma: metres, across the plane or the axis, with the error that all contacts share.
        axis_sigma: radians, likewise.
        radius_sigma: metres.
        touch_count: how many separate touches lie on it.
    """

    kind: str
    point: np.ndarray
    axis: np.ndarray
    radius: float
    point_sigma: float
    axis_sigma: float
    radius_sigma: float
    touch_count: int

    def __str__(self) -> str:
        point, axis = (
            " ".join(f"{x:.{n}f}" for x in v) for v, n in ((1e3 * self.point, 1), (self.axis, 3))
        )
        parts = [f"{self.kind} at ({point}) ± {1e3 * self.point_sigma:.1f} mm"]
        if self.kind != "sphere":
            name = "normal" if self.kind == "plane" else "axis"
            parts.append(f"{name} ({axis}) ± {np.degrees(self.axis_sigma):.1f}°")
        if self.kind != "plane":
            parts.append(f"radius {1e3 * self.radius:.2f} ± {1e3 * self.radius_sigma:.2f} mm")
        return ", ".join(parts)


def fit_primitives(
    contacts: LabelledContacts, pose: SE3, covariance: np.ndarray
) -> tuple[Primitive, ...]:
    """Return the simplest primitive that explains each patch, if any does; most touched first.

    `covariance` (6, 6) is that of a rigid motion of all contacts, about their mean.
    """
    world = contacts._replace(point=pose @ contacts.point, normal=pose.rotation() @ contacts.normal)
    primitives = []
    for label in np.unique(contacts.label):
        patch = LabelledContacts(*(column[contacts.label == label] for column in world))
        if len(np.unique(patch.touch_index)) >= _MIN_TOUCH_COUNT:
            pivot = world.point.mean(axis=0)
            fits = [_fit_primitive(kind, patch, pivot, covariance) for kind in _FREE_PARAMETERS]
            cost, primitive = min(fits, key=lambda fit: fit[0])
            primitives += [primitive] * bool(np.isfinite(cost))
    return tuple(sorted(primitives, key=lambda primitive: -primitive.touch_count))


def _fit_primitive(
    kind: str, patch: LabelledContacts, pivot: np.ndarray, covariance: np.ndarray
) -> tuple[float, Primitive]:
    """Return a penalised chi-square, which is infinite for a poor fit, and the fit."""
    point, normal, middle = patch.point, patch.normal, patch.point.mean(axis=0)
    # The readings of one touch share their error, so together they weigh as much as one.
    weight = np.bincount(patch.touch_index)[patch.touch_index] ** -0.5
    position_weight = weight / np.hypot(patch.position_sigma, _POSITION_FLOOR)
    normal_weight = weight / np.hypot(patch.normal_sigma, _NORMAL_FLOOR)
    # The first row of `frame` is the initial axis. Initially, point = centre + radius × normal.
    axis = (
        unitize(normal.sum(axis=0))
        if kind == "plane"
        else np.linalg.svd(normal, full_matrices=False)[2][-1]
    )
    frame = np.vstack([axis, np.linalg.svd(axis[None])[2][1:]])
    spread = normal - normal.mean(axis=0)
    radius = np.vdot(spread, point - middle) / max(np.vdot(spread, spread), 1e-9)
    centre = middle - (kind != "plane") * radius * normal.mean(axis=0)
    free = _FREE_PARAMETERS[kind]

    def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        change = np.bincount(free, values, 6)
        return centre + change[:3] @ frame, unitize([1, *change[3:5]] @ frame), radius + change[5]

    def compute_residuals(values: np.ndarray) -> np.ndarray:
        at, axis, radius = unpack(values)
        offset = point - at
        if kind == "plane":
            gap, predicted = offset @ axis, axis
        else:
            offset = offset - (kind == "cylinder") * np.outer(offset @ axis, axis)
            predicted = np.sign(radius) * unitize(offset)
            gap = np.vecdot(offset, predicted) - radius
        return np.append(position_weight * gap, normal_weight[:, None] * (predicted - normal))

    fit = least_squares(compute_residuals, np.zeros(len(free)), x_scale="jac", max_nfev=30)
    touch_count = len(np.unique(patch.touch_index))
    reduced = 2 * fit.cost / (3 * touch_count - len(free))
    variances = max(reduced, 1) * np.linalg.pinv(fit.jac.T @ fit.jac).diagonal()
    variance, (at, axis, radius) = np.bincount(free, variances, 6), unpack(fit.x)
    # The contacts' common error moves `at` by a translation plus a rotation about `pivot`.
    lever = np.hstack([np.eye(3), np.cross(at - pivot, np.eye(3))])
    rows = frame[[index for index in free if index < 3]] @ lever
    tilts = frame[1:] @ covariance[3:, 3:] @ frame[1:].T
    primitive = Primitive(
        kind,
        at,
        axis * {"plane": 1, "sphere": 0, "cylinder": np.sign(axis[np.abs(axis).argmax()])}[kind],
        np.inf if kind == "plane" else float(radius),
        float(np.sqrt(variance[:3].sum() + np.trace(rows @ covariance @ rows.T))),
        float(np.sqrt(variance[3:5].sum() + np.trace(tilts))) * (kind != "sphere"),
        float(np.sqrt(variance[5])),
        touch_count,
    )
    cost = 2 * fit.cost + _PARAMETER_COST * len(free)
    return (cost if reduced < _MAX_REDUCED_CHI_SQUARE else np.inf), primitive
