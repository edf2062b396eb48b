"""Turn a sample of a posterior into a watertight mesh."""

import numpy as np
import trimesh
from scipy.spatial import KDTree

from tactex.shapes.compound import Body, Compound
from tactex.shapes.convex import Convex
from tactex.shapes.level_set import Grid, extract_mesh

_VOXEL_COUNT = 14_000
_NEIGHBOUR_COUNT = 4  # whose tangent planes are blended


def build_mesh(body: Body) -> trimesh.Trimesh:
    if isinstance(body, Convex):
        return trimesh.convex.convex_hull(body.vertices)
    lower, upper = body.vertices.min(axis=0), body.vertices.max(axis=0)
    margin = (upper - lower).max() / 20
    grid = Grid.from_bounds(lower - margin, upper + margin, _VOXEL_COUNT)
    if isinstance(body, Compound):
        field = body.height(grid.points)
    else:
        distance, nearest = KDTree(body.vertices).query(grid.points, _NEIGHBOUR_COUNT)
        along = np.vecdot(grid.points[:, None] - body.vertices[nearest], body.normals[nearest])
        field = np.average(along, axis=1, weights=(distance + body.spacing / 10) ** -4)
    mesh = extract_mesh(grid, field, floor=lower[2]).to_trimesh()
    return max(mesh.split(only_watertight=False), key=lambda part: part.volume)
