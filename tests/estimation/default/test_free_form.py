"""`shape="auto"` in a closed loop, on a curved object that is not convex, simulated in Drake."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import trimesh
from pydrake.multibody.parsing import Parser
from pydrake.multibody.plant import AddMultibodyPlantSceneGraph
from pydrake.systems.framework import DiagramBuilder

import tactex
from book.better.solids import make_solid
from tactex import plots
from tactex.estimation.default.diagnostics import compute_unstable_share
from tactex.estimation.default.surface.data import ShapePosterior
from tactex.shapes import Mesh, Polytope
from tactex.shapes.measures import exact_bch
from tactex.shapes.point_surface import PointSurface


@pytest.fixture(scope="module")
def trial(explored, tmp_path_factory):
    path = tmp_path_factory.mktemp("free_form") / "shaft.stl"
    make_solid("stepped shaft", np.random.default_rng(0)).export(path)
    return explored(object=str(path), shape="auto", actions=14, told_physics=False)


def test_estimate_finds_the_step_within_its_bound(trial):
    *_, last = trial[1]
    mesh = last.estimate.mesh()
    assert mesh.is_volume and last.estimate.status == "converged"
    assert exact_bch(mesh, last.truth, 500) < min(2.5e-3, last.estimate.error_bound(0.9))
    assert mesh.volume < 0.9 * mesh.convex_hull.volume


def test_approaches_keep_to_the_bounds_and_start_outside(trial):
    scene, steps = trial
    actions, radius = scene.actions, scene.fingers.radius
    for before, step in zip(steps, steps[1:], strict=False):
        start, end = step.approach.start, step.approach.end
        assert min(start[:, 2].min(), end[:, 2].min()) >= actions.min_height
        assert np.linalg.norm(end[0] - end[1]) > 2 * radius
        assert (Mesh(before.truth.vertices, before.truth.faces).distance(start)[0] > radius).all()
        x, y, z = ((start - end) * [[-1, -1, 1], [1, 1, 1]])[(start != end).any(axis=1)].T
        assert (np.abs(np.arctan2(y, x)) <= actions.azimuth[1]).all()
        assert (np.arctan2(z, np.hypot(x, y)) <= actions.elevation[1]).all()


def test_a_whole_log_gives_the_same_estimate_as_its_actions_in_turn(trial):
    scene, steps = trial
    estimate = tactex.Explorer(scene, "auto").tell(steps[3].log)
    np.testing.assert_array_equal(estimate.shape.vertices, steps[3].estimate.shape.vertices)


def test_estimate_survives_storage_and_can_be_drawn(trial, tmp_path):
    estimate = trial[1][-1].estimate
    tactex.write_estimate(estimate, tmp_path / "estimate.json")
    copy = tactex.read_estimate(tmp_path / "estimate.json")
    np.testing.assert_array_equal(copy.mesh().triangles, estimate.mesh().triangles)
    assert copy.error_bound() == pytest.approx(estimate.error_bound(), abs=1e-5)
    outlines = next(trace for trace in plots.view(copy).data if trace.name == "also possible")
    assert len(outlines.x) > 100


def test_drake_loads_the_model_as_several_convex_parts(trial, tmp_path):
    tactex.write_model(trial[1][-1].estimate, tmp_path / "estimate.sdf")
    plant, _ = AddMultibodyPlantSceneGraph(DiagramBuilder(), 1e-3)
    Parser(plant).AddModels(str(tmp_path / "estimate.sdf"))
    assert plant.num_collision_geometries() > 1


def test_an_object_that_is_no_longer_found_is_not_converged(trial):
    scene, steps = trial
    log = steps[3].log
    first = log.actions[0]
    path = np.linspace(first.position[0], first.position[0, ::-1], len(first.time))
    misses = 2 * [replace(first, position=path, contact=first.contact & False, normal=0 * path)]
    estimate = tactex.Explorer(scene, "auto").tell(log + replace(log, actions=tuple(misses)))
    assert estimate.status == "lost" and estimate.error_bound() > 0.02
    assert any("moved" in note for note in estimate.notes)


def test_the_default_shape_is_a_mesh_that_is_built_only_when_read(trial):
    explorer = tactex.Explorer(trial[0])
    shape = explorer.tell(trial[1][2].log).shape
    explorer.ask()
    assert isinstance(shape, Mesh) and vars(shape)["_build"].cache_info().misses == 0
    assert shape.vertices is shape.vertices


def test_the_papers_method_takes_auto_as_a_polytope(trial):
    assert isinstance(tactex.Explorer(trial[0], "auto", method="paper").estimate.shape, Polytope)


def test_a_solid_whose_centre_is_beside_its_footprint_is_unstable():
    def make_posterior(shear):
        box = trimesh.creation.box(bounds=[[0, 0, 0], [0.03, 0.03, 0.08]])
        box.vertices += np.outer(box.vertices[:, 2], [shear, 0, 0])
        body = PointSurface.from_mesh(box)
        return ShapePosterior(None, tactex.SE3.identity(), body, (body,) * 9)

    # It falls once half of its height times the shear exceeds half of its width.
    assert compute_unstable_share(make_posterior(0.3)) == 0
    assert compute_unstable_share(make_posterior(0.45)) > 0.8


def test_a_list_of_bare_hits_is_within_its_bound():
    box = trimesh.creation.box(bounds=[[-0.03, -0.02, 0], [0.03, 0.02, 0.03]])
    points, faces = trimesh.sample.sample_surface(box, 40, seed=0)
    centres = (points + 0.0015 * box.face_normals[faces])[points[:, 2] > 0.004]
    table = pd.DataFrame(centres, columns=list("xyz")).assign(contact=1)
    log = tactex.read_log(table.assign(time=5.0 * table.index))
    estimate = tactex.Explorer(tactex.Scene(fingers={"radius": 0.0015})).tell(log)
    assert exact_bch(estimate.mesh(), box, samples=300) < min(5e-3, 2 * estimate.error_bound())
