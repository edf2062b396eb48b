"""A solid of any shape, bounded by triangles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import trimesh
from manifold3d import Manifold
from scipy.spatial import KDTree

_INDEX_POINT_COUNT = 20_000
_ON_SURFACE = 1e-6  # millimetres from the surface within which a face gives the normal
# The mesh is already watertight. A shallower tree search than the default keeps this to seconds.
_COACD_OPTIONS = {
    "threshold": 0.05,
    "preprocess_mode": "off",
    "mcts_iterations": 20,
    "mcts_max_depth": 1,
    "mcts_nodes": 8,
    "resolution": 1000,
}


@dataclass(frozen=True, eq=False)
class Mesh:
    """A watertight surface with outward normals: what `shape="auto"` estimates."""

    vertices: np.ndarray  # (v, 3) metres
    faces: np.ndarray  # (f, 3) indices into `vertices`

    @classmethod
    def from_manifold(cls, solid: Manifold) -> Mesh:
        mesh = solid.to_mesh64()
        return cls(np.array(mesh.vert_properties), np.array(mesh.tri_verts, int))

    def to_trimesh(self) -> trimesh.Trimesh:
        return trimesh.Trimesh(np.array(self.vertices), np.array(self.faces), process=False)

    def distance(self, points: Any, candidate_count: int = 8) -> tuple[Any, Any]:
        """Return signed distances (n,) and outward normals (n, 3). JAX cannot trace this.

        It searches the triangles of the `candidate_count` nearest of many points on the surface.
        """
        points, (tree, owner, corners, feature_normals) = np.asarray(points, float), self._index
        faces = owner[tree.query(points, [*range(1, candidate_count + 1)], eps=0.02)[1]]
        # trimesh's tolerances are absolute, and misjudge millimetre triangles given in metres.
        queries = 1000 * points.repeat(candidate_count, axis=0)
        offset = queries - trimesh.triangles.closest_point(corners[faces.ravel()], queries)
        best = np.linalg.norm(offset, axis=1).reshape(faces.shape).argmin(axis=1)
        best += candidate_count * np.arange(len(points))
        face, offset = faces.ravel()[best], offset[best]
        # The sign is that of the pseudonormal of the nearest face, edge or vertex.
        weights = trimesh.triangles.points_to_barycentric(corners[face], queries[best] - offset)
        normal = feature_normals[face, (weights > _ON_SURFACE) @ [1, 2, 4]]
        sign = np.where(np.vecdot(offset, normal) < 0, -1.0, 1.0)
        gradient = trimesh.unitize(sign[:, None] * offset + _ON_SURFACE * normal)
        return sign * np.linalg.norm(offset, axis=1) / 1000, gradient

    @cached_property
    def _index(self) -> tuple[KDTree, np.ndarray, np.ndarray, np.ndarray]:
        """Points on the surface, each one's face, the corners in mm, and (f, 8, 3) pseudonormals.

        The bits of the second index say which corners span the vertex, the edge or the face.
        """
        mesh = self.to_trimesh().apply_scale(1000)
        points, owner = trimesh.sample.sample_surface(mesh, _INDEX_POINT_COUNT, seed=0)
        # Random points miss small triangles, so each vertex is added, with one of its faces.
        vertex, corner = np.unique(mesh.faces, return_index=True)
        points, owner = np.vstack([points, mesh.vertices[vertex]]), np.append(owner, corner // 3)
        edge_normals = np.zeros((len(mesh.edges_unique), 3))
        np.add.at(edge_normals, mesh.faces_unique_edges, mesh.face_normals[:, None])
        normals = np.repeat(mesh.face_normals[:, None], 8, axis=1)
        normals[:, [1, 2, 4]] = mesh.vertex_normals[mesh.faces]
        normals[:, [3, 6, 5]] = edge_normals[mesh.faces_unique_edges]
        tree = KDTree(points / 1000, leafsize=32, balanced_tree=False, compact_nodes=False)
        return tree, owner, np.array(mesh.triangles), normals

    def decompose(self) -> list[np.ndarray]:
        """Return the vertices of convex parts whose union is close to the solid, by CoACD."""
        import coacd

        coacd.set_log_level("off")
        mesh = coacd.Mesh(np.array(self.vertices), np.array(self.faces))
        parts = coacd.run_coacd(mesh, **_COACD_OPTIONS)
        return [vertices for vertices, _ in parts]

    def __str__(self) -> str:
        sides = " × ".join(f"{1000 * side:.2f}" for side in np.ptp(self.vertices, axis=0))
        return f"mesh of {len(self.faces)} triangles, {sides} mm"


class DeferredMesh(Mesh):
    """A mesh that is built when it is first read. Choosing the next touch never reads it."""

    def __init__(self, build: Callable[[], Mesh]) -> None:
        self.__dict__["_build"] = cache(build)

    @property
    def vertices(self) -> np.ndarray:  # type: ignore[override]
        return self.__dict__["_build"]().vertices

    @property
    def faces(self) -> np.ndarray:  # type: ignore[override]
        return self.__dict__["_build"]().faces

    def __reduce__(self) -> tuple[Any, ...]:
        return Mesh, (self.vertices, self.faces)
