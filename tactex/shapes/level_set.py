"""Scalar fields on a regular grid, and the solids where they are negative and z is positive."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations

import numpy as np
from manifold3d import Manifold, Mesh64
from scipy import ndimage
from scipy.interpolate import CubicSpline
from trimesh import unitize

from tactex.shapes.mesh import Mesh
from tactex.shapes.point_surface import PointSurface

_SIMPLIFY_TOLERANCE = 0.02  # of the spacing, by which merging triangles may move the surface
_MIN_FRACTION = 1e-3  # of an edge, between a vertex and a grid point; prevents degenerate faces
_CUBE = np.indices((2, 2, 2)).reshape(3, -1).T


@dataclass(frozen=True, eq=False)
class Grid:
    origin: np.ndarray  # (3,) the first point
    spacing: float
    shape: tuple[int, ...]

    @classmethod
    def from_bounds(cls, lower: np.ndarray, upper: np.ndarray, point_count: int) -> Grid:
        """Cover a box with about `point_count` points, from half a spacing below `lower`."""
        spacing = float(np.cbrt(np.prod(upper - lower) / point_count))
        shape = np.ceil((upper - lower) / spacing).astype(int) + 1
        return cls(lower - spacing / 2, spacing, tuple(shape.tolist()))

    @cached_property
    def points(self) -> np.ndarray:
        """(m, 3) every point, in C order."""
        return self.origin + self.spacing * np.indices(self.shape).reshape(3, -1).T

    def refine(self, factor: int) -> Grid:
        """Return the grid of `factor` times the density over the same box."""
        return Grid(
            self.origin,
            self.spacing / factor,
            tuple(factor * (size - 1) + 1 for size in self.shape),
        )

    def upsample(self, values: np.ndarray, factor: int) -> np.ndarray:
        """Interpolate `values` (m,) to the points of `refine(factor)`, with a cubic spline."""
        values = values.reshape(self.shape)
        for size in self.shape:  # each pass moves the axis that it refines to the end
            spline = CubicSpline(np.arange(size), np.eye(size))(
                np.arange(factor * (size - 1) + 1) / factor
            )
            values = np.tensordot(values, spline, (0, 1))
        return values.ravel()

    def interpolate(self, values: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `values` (m, c), trilinearly, at `points` (..., 3) clipped to the box.

        Also returns (..., 3) how far outside the box each point is.
        """
        position = (points - self.origin) / self.spacing
        inside = position.clip(0, np.subtract(self.shape, 1 + 1e-9))
        corner, strides = inside.astype(int), _compute_strides(self)
        offsets = (_CUBE @ strides).reshape(2, 2, 2, *[1] * (points.ndim - 1))
        result = values.take(corner @ strides + offsets, axis=0)
        for fraction in np.unstack(inside - corner, axis=-1):
            result = result[0] + fraction[..., None] * (result[1] - result[0])
        return result, self.spacing * (position - inside)

    def find_nearest(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the index, for an array of this shape, of the grid point nearest each point."""
        index = np.rint((points - self.origin) / self.spacing).astype(int)
        return tuple(index.clip(0, np.subtract(self.shape, 1)).T)


def extract_points(grid: Grid, field: np.ndarray) -> PointSurface:
    """Return the points at which the surface crosses the grid's edges, with their normals."""
    grid, field = _close_boundary(grid, field)
    field = np.maximum(field, -(grid.origin[2] + grid.spacing * np.arange(grid.shape[2])))
    values, strides = field.ravel(), _compute_strides(grid)
    is_inside = values < 0
    starts = [np.flatnonzero(is_inside[:-stride] != is_inside[stride:]) for stride in strides]
    start = np.concatenate(starts)
    end = start + np.repeat(strides, list(map(len, starts)))
    fraction = (values[start] / (values[start] - values[end]))[:, None]
    first, second = (
        values.take(index[:, None] + strides, mode="clip")
        - values.take(index[:, None] - strides, mode="clip")
        for index in (start, end)
    )
    normals = unitize(first + fraction * (second - first))
    return PointSurface(_interpolate_edges(grid, start, end, fraction), normals, grid.spacing)


def extract_mesh(grid: Grid, field: np.ndarray, floor: float = 0.0) -> Mesh:
    """Return the watertight surface above z = `floor`, by marching tetrahedra."""
    grid, field = _close_boundary(grid, field)
    values, strides = field.ravel(), _compute_strides(grid)
    is_inside = values < 0
    is_mixed = ndimage.maximum_filter(field, 2, origin=-1) >= 0
    is_mixed &= ndimage.minimum_filter(field, 2, origin=-1) < 0
    corners = (np.flatnonzero(is_mixed)[:, None, None] + _TETRAHEDRA @ strides).reshape(-1, 4)
    triangles = _TRIANGLE_TABLE[is_inside[corners] @ (1 << np.arange(4))]
    tetrahedron, slot = np.nonzero(triangles[:, :, 0, 0] >= 0)
    edges = corners[tetrahedron[:, None, None], triangles[tetrahedron, slot]]
    keys, faces = np.unique(edges[..., 0] * len(values) + edges[..., 1], return_inverse=True)
    start, end = np.divmod(keys, len(values))
    fraction = (values[start] / (values[start] - values[end])).clip(
        _MIN_FRACTION, 1 - _MIN_FRACTION
    )
    vertices = _interpolate_edges(grid, start, end, fraction[:, None])
    solid = Manifold(Mesh64(np.ascontiguousarray(vertices), faces.astype(np.uint64)))
    solid = solid.trim_by_plane((0.0, 0.0, 1.0), floor).as_original()
    mesh = Mesh.from_manifold(solid.simplify(_SIMPLIFY_TOLERANCE * grid.spacing))
    return Mesh(np.maximum(mesh.vertices, [-np.inf, -np.inf, floor]), mesh.faces)


def _close_boundary(grid: Grid, field: np.ndarray) -> tuple[Grid, np.ndarray]:
    """Surround the field with a layer of positive values."""
    padded = np.pad(field.reshape(grid.shape), 1, constant_values=grid.spacing)
    return Grid(grid.origin - grid.spacing, grid.spacing, padded.shape), padded


def _compute_strides(grid: Grid) -> np.ndarray:
    return np.array([grid.shape[1] * grid.shape[2], grid.shape[2], 1])


def _interpolate_edges(
    grid: Grid, start: np.ndarray, end: np.ndarray, fraction: np.ndarray
) -> np.ndarray:
    first, second = (np.column_stack(np.unravel_index(index, grid.shape)) for index in (start, end))
    return grid.origin + grid.spacing * (first + fraction * (second - first))


def _build_tetrahedra() -> np.ndarray:
    """Return (6, 4, 3) the corners of Kuhn's tetrahedra of a cube, each positively oriented."""
    tetrahedra = []
    for axes in permutations(np.eye(3, dtype=int)):
        corners = np.cumsum([np.zeros(3, int), *axes], axis=0)
        tetrahedra.append(corners if np.linalg.det(axes) > 0 else corners[[1, 0, 2, 3]])
    return np.array(tetrahedra)


def _build_triangle_table() -> np.ndarray:
    """Return (16, 2, 3, 2), for each set of inside corners, up to two outward triangles.

    A vertex is an edge of the tetrahedron: its inside corner, then its outside one. −1 pads.
    """
    table, corners = np.full((16, 2, 3, 2), -1), np.eye(4, 3, -1)
    for inside in (subset for size in (1, 2, 3) for subset in combinations(range(4), size)):
        edges = np.array([(a, b) for a in inside for b in range(4) if b not in inside])
        fans = [[0, 1, 3], [0, 3, 2]] if len(edges) == 4 else [[0, 1, 2]]
        for slot, triangle in enumerate(edges[fans]):
            a, b, c = corners[triangle].mean(axis=1)
            is_outward = np.cross(b - a, c - a) @ (a - corners[triangle[0, 0]]) > 0
            table[sum(1 << corner for corner in inside), slot] = triangle[
                :: 1 if is_outward else -1
            ]
    return table


_TETRAHEDRA, _TRIANGLE_TABLE = _build_tetrahedra(), _build_triangle_table()
