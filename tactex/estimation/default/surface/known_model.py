"""A mesh that the object is known to have: its distance field, and the ways that it can rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from trimesh import triangles, unitize

from tactex.estimation.default.config import EstimatorConfig
from tactex.poses import SE3, SO3
from tactex.shapes.level_set import Grid
from tactex.shapes.mesh import Mesh
from tactex.shapes.point_surface import PointSurface

_POINT_COUNT = 2500  # of a posterior sample
_TILTS = np.outer([0.02, 0.1, 0.25], np.exp(2j * np.pi * np.arange(8) / 8)).ravel()  # radians


@dataclass(frozen=True, eq=False)
class KnownModel:
    """A placement is a face to rest on, and (x, y, yaw, tilt x, tilt y) in the table's frame."""

    mesh: Mesh
    centre: np.ndarray  # (3,) of mass, for a uniform solid, in the mesh's frame
    grid: Grid  # about `centre`
    field: np.ndarray  # (m, 4) signed distance and its gradient
    rotations: np.ndarray  # (faces, 3, 3) each turns a face downwards; the likeliest is first
    log_prior: np.ndarray  # (faces,)
    feet: np.ndarray  # (faces, k, 3) the vertices, about `centre`, that a tilt may make the lowest
    tilt_sigma: np.ndarray  # (faces,) radians; small on a flat face, and large on a round one

    @classmethod
    def from_mesh(cls, mesh: Mesh, finger_radius: float, config: EstimatorConfig) -> KnownModel:
        centre = mesh.to_trimesh().center_mass
        vertices, margin = mesh.vertices - centre, 1.5 * finger_radius
        grid = Grid.from_bounds(
            vertices.min(axis=0) - margin, vertices.max(axis=0) + margin, config.model_voxel_count
        )
        field = np.column_stack(mesh.distance(grid.points + centre, candidate_count=2))
        hull = ConvexHull(vertices)
        down, weight = _find_resting_faces(hull, config)
        rotations = np.array(
            [Rotation.align_vectors([0, 0, -1], each)[0].as_matrix() for each in down]
        )
        corners = vertices[hull.vertices]
        tilted = unitize(np.c_[_TILTS.real, _TILTS.imag, -np.ones(len(_TILTS))]) @ rotations
        depth = np.concatenate([tilted, down[:, None]], axis=1) @ corners.T
        # The tilt that raises the centre by `tilt_rise`, in the easiest direction.
        rise = (depth[:, 8:16].max(axis=-1) - depth[:, -1:].max(axis=-1)).min(axis=1)
        tilt_sigma = 0.1 * config.tilt_rise / rise.clip(min=config.tilt_rise)
        feet = corners[depth.argmax(axis=-1)]
        return cls(mesh, centre, grid, field, rotations, np.log(weight), feet, tilt_sigma)

    @cached_property
    def surface(self) -> PointSurface:
        return PointSurface.from_mesh(self.mesh.to_trimesh(), _POINT_COUNT)

    def compute_poses(self, face: np.ndarray, parameters: np.ndarray) -> SE3:
        """Return the transforms from the mesh's frame to the table's, for (..., 5) `parameters`."""
        rotation, origin = self._place_model(face, parameters)
        return SE3.from_rotation_and_translation(
            SO3.from_matrix(rotation), origin - rotation @ self.centre
        )

    def evaluate_placements(
        self, face: np.ndarray, parameters: np.ndarray, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return distances (..., n) and their gradients (..., n, 3) at `points` (..., n, 3)."""
        rotation, origin = self._place_model(face, parameters)
        local = (points - origin[..., None, :]) @ rotation
        values, outside = self.grid.interpolate(self.field, local)
        excess = np.sqrt(np.vecdot(outside, outside))
        return values[..., 0] + excess, values[..., 1:] @ rotation.mT

    def _place_model(self, face: np.ndarray, parameters: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the rotation, and the position of the centre."""
        tilt = SO3.exp(parameters[..., [3, 4, 4]] * [1, 1, 0])
        rotation = (SO3.from_z_radians(parameters[..., 2]) @ tilt).as_matrix() @ self.rotations[
            face
        ]
        height = -np.matvec(self.feet[face], rotation[..., 2, :]).min(axis=-1)
        return rotation, np.concatenate([parameters[..., :2], height[..., None]], axis=-1)


def _find_resting_faces(hull: ConvexHull, config: EstimatorConfig) -> tuple[np.ndarray, np.ndarray]:
    """Return the outward normals (faces, 3) of the hull's distinct faces, and their weights.

    A face is stable if the centre of mass, the origin, lies above it. A large one that is not may
    still carry an object that is not uniform.
    """
    normals, corners = hull.equations[:, :3], hull.points[hull.simplices]
    foot = -hull.equations[:, 3:] * normals
    with np.errstate(all="ignore"):  # a sliver has no barycentric coordinates
        is_stable = (triangles.points_to_barycentric(corners, foot) > -1e-6).all(axis=1)
    area, chosen, weights = triangles.area(corners) / hull.area, list[np.ndarray](), []
    priority, min_cosine = area + is_stable, np.cos(config.face_separation)
    while len(chosen) < config.max_resting_face_count and priority.max() > config.min_face_share:
        # Among the stable faces, the next is the one furthest from those already chosen.
        nearest = (normals @ np.reshape(chosen, (-1, 3)).T).max(axis=1, initial=-1)
        best = (priority * (2 - nearest * is_stable)).argmax()
        is_near = normals @ normals[best] > min_cosine
        chosen.append(normals[best])
        weights.append(area[is_near].sum() * (1 if is_stable[best] else config.unstable_odds))
        priority[is_near] = 0.0
    order = np.argsort(weights)[::-1]
    return np.array(chosen)[order], np.array(weights)[order] / np.sum(weights)
