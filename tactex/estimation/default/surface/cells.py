"""Turn patches into a solid: they cut space into cells, and each cell is inside or outside."""

import numpy as np
from scipy import ndimage

from tactex.estimation.default.surface.observations import Observations
from tactex.shapes.level_set import Grid

_SUPPORT_LAYER_COUNT = 2  # of a floating component, whose outline is extended downwards
_WALL_COSINE = 0.7  # between a normal and the table, above which its face is a wall
_CLOSING_COSINE = 0.35  # between a normal and a direction, above which its plane ends a solid there


def label_cells(patch_values: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return (m,) the signed distance to the boundary between inside and outside cells.

    `patch_values` (patches, m) holds each patch's h at m points, and points that agree on every
    sign share a cell. A cell is inside if the sum of its `votes` (m,) is negative. The result is
    ±inf in a cell that has no face on the boundary.
    """
    bits = 1 << np.arange(len(patch_values))
    code = bits @ (patch_values < 0)
    is_new = np.append(True, code[1:] != code[:-1])  # neighbours mostly share a cell, so sort few
    cells, run_index = np.unique(code[is_new], return_inverse=True)
    cell_index = run_index[is_new.cumsum() - 1]
    is_inside = np.bincount(cell_index, votes) < 0
    across = cells ^ bits[:, None]  # (patches, cells) the cell on the other side of each patch
    neighbour = np.searchsorted(cells, across).clip(max=len(cells) - 1)
    is_boundary = (cells[neighbour] == across) & (is_inside[neighbour] != is_inside)
    distance = np.where(is_boundary.take(cell_index, axis=1), np.abs(patch_values), np.inf).min(
        axis=0
    )
    return np.where(is_inside[cell_index], -distance, distance)


def find_open_directions(normals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return those of up and four level directions in which no plane with `normals` ends a solid.

    The level directions are square to the first wall.
    """
    level = normals @ [1, 1j, 0]
    wall = next(iter(level[np.abs(level) > _WALL_COSINE]), np.exp(2j * np.pi * rng.random()))
    heading = wall / abs(wall) * 1j ** np.arange(4)
    directions = np.vstack([np.column_stack([heading.real, heading.imag, np.zeros(4)]), [0, 0, 1]])
    return directions[(directions @ normals.T).max(axis=1) < _CLOSING_COSINE]


def remove_artifacts(grid: Grid, field: np.ndarray, observations: Observations) -> np.ndarray:
    """Return `field`, in the grid's shape, without untouched components or enclosed cavities."""
    field = field.reshape(grid.shape)
    interior = observations.point - grid.spacing * observations.normal
    beneath = grid.find_nearest(np.maximum(interior, [-np.inf, -np.inf, grid.spacing]))
    if (field[beneath] >= 0).all():  # free space contradicts every contact; keep the contacts
        field = field.clip(max=grid.spacing)
        field[beneath] = -grid.spacing
    components, count = ndimage.label(field < 0)
    is_touched = np.bincount(components[beneath], minlength=count + 1) * np.arange(count + 1) > 0
    outside, count = ndimage.label(~is_touched[components])
    is_open = np.zeros(count + 1, bool)
    for side in (outside[[0, -1]], outside[:, [0, -1]], outside[..., -1]):
        is_open[side] = side > 0
    is_inside = ~is_open[outside]
    return np.where(is_inside == (field < 0), field, np.where(is_inside, -1, 1) * grid.spacing)


def add_supports(grid: Grid, field: np.ndarray) -> np.ndarray:
    """Extend the lowest part of each floating component of `field` down to the table."""
    components, _ = ndimage.label(field < 0)
    field = field.copy()
    for label, (*_, layers) in enumerate(ndimage.find_objects(components), start=1):
        if grid.origin[2] + layers.start * grid.spacing > grid.spacing:
            lowest = np.s_[..., layers.start : layers.start + _SUPPORT_LAYER_COUNT]
            is_beneath = (components[lowest] == label).any(axis=-1)
            field[is_beneath, : layers.start + _SUPPORT_LAYER_COUNT] = -grid.spacing / 2
    return field
