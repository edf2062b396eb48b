"""A fixed body of any shape, as oriented points: one sample of a posterior over surfaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import trimesh
from scipy.spatial import KDTree

_SUBSET_COUNT = 256
_DISC_RADIUS = 0.75  # of the spacing: discs this large cover the surface


@dataclass(frozen=True, eq=False)
class PointSurface:
    """A small disc at each vertex. It answers the same queries as `Convex`."""

    vertices: np.ndarray  # (n, 3) metres, spread over the whole surface
    normals: np.ndarray  # (n, 3) outward
    spacing: float  # metres, typical between neighbours

    @classmethod
    def from_mesh(cls, mesh: trimesh.Trimesh, count: int = 8000) -> PointSurface:
        points, faces = trimesh.sample.sample_surface(mesh, count, seed=0)
        # Random points leave gaps twice as wide as those of a grid.
        return cls(points, mesh.face_normals[faces], 2 * float(np.sqrt(mesh.area / count)))

    @cached_property
    def surface_points(self) -> np.ndarray:
        """A subset of the vertices, the same on every call."""
        return np.random.default_rng(0).choice(self.vertices, _SUBSET_COUNT)

    def moved(self, matrix: np.ndarray) -> PointSurface:
        """Return the same body after a rigid motion (3 or 4, 4)."""
        rotation, translation = matrix[:3, :3].T, matrix[:3, 3]
        vertices = self.vertices @ rotation + translation
        return PointSurface(vertices, self.normals @ rotation, self.spacing)

    def height(self, points: np.ndarray) -> np.ndarray:
        """Return the signed distance from `points` (..., 3) to the nearest disc."""
        distance, nearest = self._tree.query(points)
        along = np.vecdot(points - self.vertices[nearest], self.normals[nearest])
        across = np.sqrt((distance**2 - along**2).clip(min=0)) - _DISC_RADIUS * self.spacing
        return np.copysign(np.hypot(along, across.clip(min=0)), along)

    def normals_at(self, points: np.ndarray) -> np.ndarray:
        """Return the nearest vertex's normal at each point."""
        return self.normals[self._tree.query(points)[1]]

    def cast(
        self, points: np.ndarray, way_out: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return where a ball on each line `points + s * way_out` first touches, and the normal.

        The ball arrives from large s. The result is s, which is NaN for a miss.
        """
        centre = self.vertices.mean(axis=0)
        vertices, origins = (self.vertices - centre).astype("f4"), (points - centre).astype("f4")
        directions = way_out.astype("f4")
        along = directions @ vertices.T - np.vecdot(origins, directions)[:, None]
        square = np.vecdot(vertices, vertices) - 2 * origins @ vertices.T
        half_chord = (radius**2 - np.vecdot(origins, origins))[:, None] - square + along**2
        entry = np.where(half_chord > 0, along + np.sqrt(np.abs(half_chord)), -np.inf)
        first = entry.argmax(axis=1)
        contact = entry[np.arange(len(points)), first].astype(float)
        return np.where(np.isfinite(contact), contact, np.nan), self.normals[first]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.vertices, balanced_tree=False, compact_nodes=False)
