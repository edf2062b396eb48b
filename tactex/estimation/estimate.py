"""What an estimator returns, and what it must provide."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from numbers import Integral
from typing import Protocol

import numpy as np
import trimesh
from scipy.spatial import KDTree

from tactex.errors import InputError
from tactex.estimation.primitives import LabelledContacts, Primitive, fit_primitives
from tactex.poses import SE3
from tactex.shapes import Mesh, Shape, surface
from tactex.shapes.compound import Body, body_of, quick_bch
from tactex.shapes.meshing import build_mesh
from tactex.touch_log import TouchLog

_FEATURE_SLOPE = 0.06  # metres of sigma, for each metre from the nearest touch
_FEATURE_RANGE = 0.05  # metres beyond which that distance counts no further
_MIN_SIGMA = 1e-5  # metres; keeps the pose's covariance positive definite
_RIDGE = 2e-3  # for each contact; suppresses motions that only the normals' noise would show


class Status(StrEnum):
    NO_CONTACT = "no contact yet"
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    POOR_FIT = "poor fit"
    LOST = "lost"


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The object's pose at some samples of the log, in order. It rests between actions."""

    action: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # (n,) index in the log
    sample: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # (n,) index in that
    time: np.ndarray = field(default_factory=lambda: np.zeros(0))  # (n,) on that action's clock
    wxyz_xyz: np.ndarray = field(default_factory=lambda: np.zeros((0, 7)))  # (n, 7)

    def __len__(self) -> int:
        return len(self.time)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The best guess at the object, and the other objects that the data still allows."""

    shape: Shape
    pose: SE3  # world from object, now
    status: Status
    trajectory: Trajectory = field(default_factory=Trajectory, repr=False)
    # Equally likely posterior draws, in the world frame.
    alternatives: tuple[Body, ...] = field(default=(), repr=False)
    misfit: float = 0.0  # metres of error that the alternatives do not account for
    notes: tuple[str, ...] = ()  # what the user should know before trusting it
    statistics: dict[str, float] = field(default_factory=dict)  # whatever the estimator reports
    calibration: float = 1.0  # the factor on the alternatives' errors in `error_bound`
    # (alternatives, 7) each alternative's frame in the object's, as wxyz_xyz.
    alternative_frames: np.ndarray = field(default_factory=lambda: np.zeros((0, 7)), repr=False)
    contacts: LabelledContacts = field(default=LabelledContacts(), repr=False)

    def mesh(self) -> trimesh.Trimesh:
        """The outer surface at its current pose, in the world frame."""
        return surface(self.shape).apply_transform(self.pose.as_matrix())

    def error_bound(self, probability: float = 0.9) -> float:
        """Metres that the exact bCH stays below with this probability.

        Infinite for an estimator that draws no alternatives, such as the paper's.
        """
        if not 0 < probability < 1:
            raise InputError(f"probability must lie between 0 and 1, not {probability}")
        if not self.alternatives:
            return math.inf
        return self.calibration * float(np.quantile(self._errors, probability)) + self.misfit

    def uncertainty(self, points: np.ndarray) -> np.ndarray:
        """Expected distance from each of `points` (n, 3) to the true surface, for colouring it."""
        if not self.alternatives:
            return np.full(len(points), math.inf)
        gaps = [np.abs(other.height(points)) for other in self.alternatives]
        return np.mean(gaps, axis=0) + self.misfit / 2

    def sample_meshes(self, count: int) -> list[trimesh.Trimesh]:
        """Return `count` equally probable watertight surfaces, in the world frame.

        They are the `alternatives`, which repeat if `count` exceeds their number.
        """
        if not self.alternatives:
            raise InputError('this estimator has no posterior to sample; use method="default"')
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"count must be an integer of at least 0, got {count!r}")
        if self.statistics.get("known model") and len(self.alternative_frames):
            poses = (self.pose @ SE3(self.alternative_frames[:count])).as_matrix()
            meshes = [surface(self.shape).apply_transform(pose) for pose in poses]
        else:
            meshes = list(map(build_mesh, self.alternatives[:count]))
        return [meshes[index % len(meshes)].copy() for index in range(count)]

    def compute_signed_distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (n,) the signed distance of `points` (n, 3) to the surface, and its sigma.

        All are in metres, in the world frame. The distance is that to `mesh()`, and is negative
        inside. The standard deviation is that of the alternatives about it; infinite without any.
        """
        points = np.asarray(points, float)
        if points.shape[-1:] != (3,):
            raise InputError(f"points must have shape (n, 3), got shape {points.shape}")
        if not np.isfinite(points).all():
            raise InputError("points must be finite, got NaN or infinity")
        if not points.size:
            return np.zeros(points.shape[:-1]), np.zeros(points.shape[:-1])
        flat, shape = points.reshape(-1, 3), points.shape[:-1]
        (mean, normal), sigma = self._world_mesh.distance(flat), np.full(len(flat), math.inf)
        if self.alternatives:
            heights = [other.height(flat) for other in self.alternatives]
            spread = np.sqrt(np.mean((heights - self._body.height(flat)) ** 2, axis=0))
            if isinstance(self.shape, Mesh) and not self.statistics.get("known model"):
                # Samples are few and coarse, so they lack the small features that no finger met.
                feet = flat - mean[:, None] * normal
                gap = KDTree(self.pose @ self.contacts.point).query(feet)[0]
                spread = np.hypot(spread, _FEATURE_SLOPE * gap.clip(max=_FEATURE_RANGE))
            sigma = self.calibration * spread + self.misfit / 2
        return mean.reshape(shape), sigma.reshape(shape)

    @cached_property
    def pose_covariance(self) -> np.ndarray:
        """(6, 6) of the error of `pose`: a translation (m), then a rotation vector (rad).

        Both are along the world's axes, and the rotation is about the object's origin: for a known
        model, that of its mesh. Where poses are symmetric, it spans them all. The diagonal is
        infinite before any contact, and if the estimator gives none.
        """
        if not len(self.alternative_frames):
            return np.diag(np.full(6, math.inf))
        frames, rotation = SE3(self.alternative_frames), self.pose.rotation()
        errors = np.hstack([rotation @ frames.translation(), rotation @ frames.rotation().log()])
        # The misfit shifts and turns the surface about its own middle, wherever the origin is.
        vertices, floor = self.alternatives[0].vertices, np.eye(6)
        floor[:3, 3:] = np.cross(self.pose.translation() - vertices.mean(axis=0), np.eye(3))
        floor[:, 3:] /= np.ptp(vertices, axis=0).max()
        floor *= self.misfit / 2 + _MIN_SIGMA
        return self.calibration**2 * errors.T @ errors / len(errors) + floor @ floor.T

    @cached_property
    def contact_covariance(self) -> np.ndarray:
        """(6, 6) of the rigid motion that takes the touched surface to that of an alternative.

        It is ordered as `pose_covariance`, with the rotation about the mean of the contacts. Unlike
        that, it omits every motion along the touched surface, such as a symmetry of a known model.
        It is zero without contacts or alternatives.
        """
        if not len(self.contacts.point) or not self.alternatives:
            return np.zeros((6, 6))
        point, normal = self.pose @ self.contacts.point, self.pose.rotation() @ self.contacts.normal
        heights = np.array([other.height(point) for other in self.alternatives])
        # Point-to-plane registration, with the rotation in metres at a radius of `width`.
        width = np.ptp(self.alternatives[0].vertices, axis=0).max()
        jacobian = np.hstack([normal, np.cross(point - point.mean(axis=0), normal) / width])
        hessian = jacobian.T @ jacobian + _RIDGE * len(point) * np.eye(6)
        motions = np.linalg.solve(hessian, jacobian.T @ (heights - np.median(heights, axis=0)).T)
        scale = np.repeat([1, 1 / width], 3)
        covariance = self.calibration**2 * motions @ motions.T / len(heights)
        return np.outer(scale, scale) * (covariance + (self.misfit / 2) ** 2 * np.eye(6))

    @cached_property
    def primitives(self) -> tuple[Primitive, ...]:
        """The planes, spheres and cylinders on which three or more touches lie."""
        return fit_primitives(self.contacts, self.pose, self.contact_covariance)

    def _repr_png_(self) -> bytes:
        from tactex.plots import as_png, draw_estimate

        return as_png(draw_estimate(self))

    @cached_property
    def _body(self) -> Body:
        return body_of(self.shape).moved(self.pose.as_matrix())

    @cached_property
    def _world_mesh(self) -> Mesh:
        mesh = self.mesh()
        return Mesh(mesh.vertices, mesh.faces)

    @cached_property
    def _errors(self) -> np.ndarray:
        return np.array([quick_bch(self._body, other) for other in self.alternatives])


class Estimator(Protocol):
    def update(self, log: TouchLog) -> Estimate:
        """Estimate from the whole log so far, which may be empty and only ever grows."""
