from dataclasses import replace

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import trimesh
from matplotlib.colors import to_rgb

from tactex import SE3, SO3, Estimate, Status, TouchLog, plots, read_log
from tactex.plots import geometry
from tactex.shapes import Polytope
from tactex.shapes.compound import body_of
from tactex.shapes.union import Union

POKE = {"time": [0, 0.1], "finger": 0, "x": [0.1, 0.03], "y": 0, "z": 0.02, "contact": [0, 1]}


@pytest.fixture
def explorer(toy_explorer):
    explorer = toy_explorer()
    explorer.tell(read_log(pd.DataFrame(POKE | {"nx": 1, "ny": 0, "nz": 0})))
    return explorer


def test_touched_points_move_with_the_object(explorer):
    turned = SE3.from_rotation_and_translation(
        SO3.from_z_radians(np.pi / 2), jnp.array([1, 0, 0.02])
    )
    points = geometry.touched_points(replace(explorer.estimate, pose=turned), explorer.log, 0.01)
    np.testing.assert_allclose(points, [[1000, 20, 20]], atol=1e-9)


def test_the_doubtful_faces_are_the_brighter_ones(explorer):
    vertices, _, shade = geometry.coloured_surface(explorer.estimate)
    assert shade[np.abs(vertices[:, 0]) > 19.9].min() > shade[np.abs(vertices[:, 0]) < 10].max()


def test_an_estimate_with_no_alternatives_has_no_colour_scale(explorer):
    plain = replace(explorer.estimate, alternatives=())
    assert plots.view(plain).data[0].intensity is None
    assert plots.view(explorer.estimate, plain.mesh(), explorer.log).data[0].intensity is not None
    assert len(plots.draw_estimate(plain, plain.mesh()).figure.axes) == 1


def test_a_cube_has_twelve_creases(explorer):
    assert np.isfinite(geometry.creases(explorer.estimate.mesh())).all(axis=1).sum() == 24


def boxes(*corners, height=0.0):
    """An estimate made of boxes, each given by two corners in millimetres."""
    parts = (Polytope(jnp.array(trimesh.bounds.corners(box)) / 1000) for box in corners)
    pose = SE3.from_translation(jnp.array([0, 0, height]))
    return Estimate(Union(tuple(parts)), pose, Status.CONVERGED)


ELL = [[-40, -30, 0], [40, -5, 40]], [[-40, -30, 0], [-15, 40, 40]]
SLOT = [[-30, -30, 0], [30, 30, 2]], [[-30, -8, 0], [30, -6, 60]], [[-30, 6, 0], [30, 8, 40]]


@pytest.mark.parametrize("corners", [ELL, SLOT])
def test_each_pixel_shows_the_face_that_a_ray_meets_first(corners):
    estimate = boxes(*corners)
    ax = plots.draw_estimate(estimate)
    ax.view_init(35, 50)  # after the call, as a reader may
    ax.set_proj_type("ortho")
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3] / 255
    mesh = estimate.mesh().apply_scale(1000)
    up, around = np.radians([35, 50])
    eye = np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    points = trimesh.sample.sample_surface(mesh, 200, seed=0)[0]
    nudges = np.vstack([np.eye(3), -np.eye(3)])  # to leave out pixels at an edge
    origins = (points[:, None] + nudges + 500 * eye).reshape(-1, 3)
    hits = mesh.ray.intersects_first(origins, np.tile(-eye, (len(origins), 1))).reshape(-1, 6)
    light = mesh.face_normals[hits] @ plots.still._LIGHT
    clear = (hits >= 0).all(axis=1) & (np.ptp(light, axis=1) < 1e-6)
    flat = np.c_[points, np.ones(len(points))] @ ax.M.T
    column, row = ax.transData.transform(flat[:, :2] / flat[:, 3:]).astype(int).T
    expected = np.outer(0.75 + 0.25 * light[:, 0], to_rgb(plots.style.ESTIMATE))
    assert clear.sum() > 100
    np.testing.assert_allclose(pixels[row, column][clear], expected[clear], atol=0.012)
    plt.close(ax.figure)


def test_an_alternative_keeps_its_hollow_corner():
    outline = geometry.outer_surface(body_of(boxes(*ELL).shape))
    assert 1e9 * outline.volume == pytest.approx(40 * (80 * 25 + 25 * 45), rel=1e-4)


def test_a_curved_surface_is_drawn_as_a_few_slices():
    ball = trimesh.creation.icosphere(3, radius=0.02)
    steps = np.linalg.norm(np.diff(geometry.creases(ball), axis=0), axis=1)
    assert 5 < np.nansum(steps) / (2 * np.pi * 20) < 10


def test_an_object_on_a_high_table_fills_the_picture():
    heights = geometry.stage([boxes(*ELL, height=0.75).mesh()], margin=0.1)[2]
    assert heights == pytest.approx([750, 790], abs=6)


def test_logs_and_estimates_display_as_pictures(explorer):
    for thing in (explorer.log, TouchLog(), explorer.estimate):
        assert thing._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("columns", "label"), [({}, "contact"), ({"fx": 2, "fy": 0, "fz": 0}, "contact and force")]
)
def test_log_legend_names_what_the_sensor_reports(columns, label):
    ax = plots.draw_log(read_log(pd.DataFrame(POKE | columns)))
    assert ax.get_legend_handles_labels()[1] == ["finger centre", label]
    plt.close(ax.figure)
