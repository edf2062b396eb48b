"""Surfaces extracted from grids, against the closed forms of a sphere."""

import numpy as np
import pytest

from tactex.shapes.level_set import Grid, extract_mesh, extract_points

GRID = Grid.from_bounds(np.array([-0.05, -0.05, 0.0]), np.array([0.05, 0.05, 0.1]), 30_000)
CENTRE, RADIUS = np.array([0.003, -0.002, 0.05]), 0.03
FIELD = np.linalg.norm(GRID.points - CENTRE, axis=1) - RADIUS


def test_mesh_has_the_volume_and_distances_of_a_sphere():
    mesh = extract_mesh(GRID, FIELD)
    assert mesh.to_trimesh().volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.015)
    distance, normal = mesh.distance(CENTRE + np.array([[0.04, 0, 0], [0, 0.028, 0]]))
    np.testing.assert_allclose(distance, [0.01, -0.002], atol=3e-4)
    np.testing.assert_allclose(normal, np.eye(2, 3), atol=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_any_field_gives_a_watertight_mesh_above_the_table(seed):
    grid = Grid(np.array([0.0, 0.0, -0.5]), 1.0, (7, 6, 5))
    mesh = extract_mesh(grid, np.random.default_rng(seed).integers(-1, 2, 210) * 1.0).to_trimesh()
    assert mesh.is_watertight and mesh.volume > 0 and mesh.bounds[0, 2] >= -1e-9


def test_points_give_the_distances_and_contacts_of_a_sphere():
    surface = extract_points(GRID, FIELD)
    directions = np.array([[1.0, 0, 0], [0, 0.6, 0.8], [0, -1.0, 0]])
    heights = np.array([0.01, -0.003, 0.0])
    points = CENTRE + (RADIUS + heights)[:, None] * directions
    np.testing.assert_allclose(surface.height(points), heights, atol=3e-4)
    origins = CENTRE + np.array([[0, 0, 0], [0, 0, 0], [0.05, 0, 0]])
    contact, normal = surface.cast(origins, directions, 0.01)
    np.testing.assert_allclose(contact, [0.04, 0.04, np.nan], atol=5e-4)
    np.testing.assert_allclose(normal[:2], directions[:2], atol=0.1)


def test_upsampling_reproduces_a_quadratic():
    values, expected = (np.sum(grid.points**2, axis=1) for grid in (GRID, GRID.refine(3)))
    np.testing.assert_allclose(GRID.upsample(values, 3), expected, atol=1e-12)
