"""The points, lines and surfaces that both kinds of picture draw, in millimetres."""

from collections.abc import Iterable

import jax
import numpy as np
import trimesh

from tactex.estimation.estimate import Estimate
from tactex.estimation.touched_points import compute_touched_points
from tactex.shapes import Polytope, surface
from tactex.shapes.compound import Body, Compound
from tactex.shapes.level_set import Grid, extract_mesh
from tactex.shapes.point_surface import PointSurface
from tactex.shapes.union import Union
from tactex.touch_log import Action, TouchLog

MM = 1000.0
UNCERTAINTY_TICKS = (0.03, 0.1, 0.3, 1, 3, 10)  # one log scale for all, so that pictures compare
_CREASE = np.radians(4)
_MOST_CREASES = 500  # more would blot out what lies behind them
_SLICES = (2, 2, 6)  # across x, y and z
_MOST_MARKS = 2000
_CELLS_ACROSS = 8
_OUTLINE_VOXEL_COUNT = 4000


def coloured_surface(estimate: Estimate) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Vertices, faces, and log10 of each vertex's uncertainty if the estimator gives one.

    The mesh is subdivided: the middle of a face may be well known while its corners are not, and
    only small faces can be sorted by depth.
    """
    mesh = estimate.mesh()
    cell = mesh.extents.max() / _CELLS_ACROSS
    fine = trimesh.Trimesh(*trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, cell))
    spread = MM * estimate.uncertainty(fine.vertices)
    shade = np.log10(spread.clip(UNCERTAINTY_TICKS[0], UNCERTAINTY_TICKS[-1]))
    return MM * fine.vertices, fine.faces, shade if np.isfinite(spread).all() else None


def creases(*meshes: trimesh.Trimesh) -> np.ndarray:
    """The edges at which surfaces bend, as one broken line; slices, for one that curves."""
    return broken_line(segment for mesh in meshes for segment in _segments(mesh))


def _segments(mesh: trimesh.Trimesh) -> np.ndarray:
    bent = mesh.face_adjacency_edges[mesh.face_adjacency_angles > _CREASE]
    if len(bent) <= _MOST_CREASES:
        return mesh.vertices[bent]
    slices = [
        trimesh.intersections.mesh_plane(mesh, normal, mesh.bounds[0] + share * mesh.extents)
        for normal, count in zip(np.eye(3), _SLICES, strict=True)
        for share in (np.arange(count) + 0.5) / count
    ]
    return np.concatenate(slices)


def outer_surface(body: Body) -> trimesh.Trimesh:
    """Of one alternative, with any round hollows filled."""
    if isinstance(body, PointSurface):
        lower, upper = body.vertices.min(axis=0), body.vertices.max(axis=0)
        grid = Grid.from_bounds(lower, upper, _OUTLINE_VOXEL_COUNT)
        return extract_mesh(grid, body.height(grid.points), floor=lower[2]).to_trimesh()
    parts = body.parts if isinstance(body, Compound) else (body,)
    return surface(Union(tuple(Polytope(jax.device_put(part.vertices)) for part in parts)))


def thinned(marks: np.ndarray) -> np.ndarray:
    """Evenly chosen rows, no more than a picture can show apart."""
    return marks[:: len(marks) // _MOST_MARKS + 1]


def finger_paths(*actions: Action) -> np.ndarray:
    """Where the fingers' centres went, as one broken line."""
    return broken_line(
        path[known]
        for action in actions
        for path, known in zip(action.position.swapaxes(0, 1), action.present.T, strict=True)
    )


def broken_line(pieces: Iterable[np.ndarray]) -> np.ndarray:
    """(n, 3) points, with a row of NaN wherever the pen lifts."""
    gap = np.full((1, 3), np.nan)
    return MM * np.concatenate([gap, *(part for piece in pieces for part in (piece, gap))])


def touched_points(estimate: Estimate, log: TouchLog, finger_radius: float) -> np.ndarray:
    """Each touched point, carried along with the object to where it now lies."""
    return MM * thinned(compute_touched_points(estimate, log, finger_radius))


def stage(meshes: Iterable[trimesh.Trimesh], margin: float) -> np.ndarray:
    """(3, 2) axis limits round these meshes, square from above, with the floor beneath them."""
    corners = MM * np.concatenate([mesh.bounds for mesh in meshes])
    low, high = corners.min(axis=0), corners.max(axis=0)
    centre, half = (low + high) / 2, (high - low).max() * (0.5 + margin)
    level = [[middle - half, middle + half] for middle in centre[:2]]
    return np.array([*level, [low[2] - 0.5, high[2] + half * margin]])
