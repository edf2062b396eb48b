from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import trimesh

from tactex import Explorer
from tactex.experiments.objects import make_object
from tactex.experiments.settings import SETTINGS
from tactex.planning.default import DefaultPlanner, compute_expected_gain
from tactex.robots.drake import DrakeRobot
from tactex.scene import Actions
from tactex.shapes.convex import Convex
from tactex.shapes.measures import exact_bch


def assert_within_bounds(approach, scene):
    actions = scene.actions
    assert approach.start.shape == approach.end.shape == (len(actions.sides), 3)
    assert 0 < approach.duration <= actions.duration
    assert min(approach.start[:, 2].min(), approach.end[:, 2].min()) >= actions.min_height
    for (x, y, z), side in zip(approach.start - approach.end, actions.sides, strict=True):
        if (x, y, z) != (0, 0, 0):
            assert (
                actions.azimuth[0]
                <= np.angle(complex(x, y) / complex(*side[:2]))
                <= actions.azimuth[1]
            )
            assert actions.elevation[0] <= np.arctan2(z, np.hypot(x, y)) <= actions.elevation[1]
    for ends in (approach.start, approach.end):
        assert all(
            np.linalg.norm(a - b) >= 2.4 * scene.fingers.radius for a, b in combinations(ends, 2)
        )


@pytest.mark.parametrize("fields", [{"actions": 10}, {"setting": "rig", "object": "box"}])
def test_every_approach_keeps_the_bounds_and_starts_clear(explored, fields):
    scene, steps = explored(**fields)
    for before, step in zip([steps[0], *steps], steps, strict=False):
        assert_within_bounds(step.approach, scene)
        assert (
            Convex.around(before.truth.vertices).height(step.approach.start).min()
            > scene.fingers.radius
        )


@pytest.mark.parametrize("seed", range(12))
def test_any_bounds_are_kept(explored, seed):
    rng, (scene, steps) = np.random.default_rng(seed), explored()
    headings = rng.uniform(0, 6) + np.linspace(0, 2 * np.pi, 1 + seed % 3, endpoint=False)
    actions = Actions(
        sides=[(np.cos(heading), np.sin(heading), 0) for heading in headings],
        min_height=rng.uniform(0.011, 0.05),
        azimuth=np.sort(rng.uniform(-1.3, 1.3, 2)).tolist(),
        elevation=np.sort(rng.uniform(-0.5, 1.2, 2)).tolist(),
    )
    scene = scene.model_copy(update={"actions": actions})
    assert_within_bounds(Explorer(scene, "cuboid", seed).ask(), scene)
    assert_within_bounds(DefaultPlanner(scene, seed).plan(steps[1].estimate, steps[1].log), scene)


def test_it_plans_for_an_estimator_that_draws_no_alternatives(explored):
    scene, steps = explored()
    approach = DefaultPlanner(scene).plan(replace(steps[2].estimate, alternatives=()), steps[2].log)
    assert_within_bounds(approach, scene)
    assert Convex.around(steps[2].truth.vertices).height(approach.end).min() < scene.fingers.radius


def test_after_misses_it_searches_and_finds_an_object_off_to_the_side():
    scene = SETTINGS["paper"].scene
    body = make_object("cuboid", 0)
    body.apply_translation([0, 0.07, 0] - body.center_mass * [1, 1, 0])
    robot, explorer = DrakeRobot(scene, body), Explorer(scene, "cuboid")
    for _ in range(14):
        explorer.tell(robot.execute(explorer.ask()))
    assert exact_bch(explorer.estimate.mesh(), robot.true_mesh(), samples=300) < 1.5e-3


def test_the_gain_matches_a_gaussians_closed_form():
    prior, noise = 0.004, 0.002
    explained = np.array([[prior**2 / (prior**2 + noise**2)], [0.0]])
    expected = prior - (prior**-2 + noise**-2) ** -0.5
    np.testing.assert_allclose(compute_expected_gain(explained, np.array([prior])), [expected, 0])


def test_a_cast_ball_stops_one_radius_from_the_surface():
    rng, box = np.random.default_rng(0), trimesh.creation.box([0.03, 0.04, 0.05])
    way_out, points = trimesh.unitize(rng.normal(size=(200, 3))), 0.015 * rng.normal(size=(200, 3))
    contact, _ = Convex.around(box.vertices).cast(points, way_out, 0.01)
    hit = ~np.isnan(contact)
    gaps = trimesh.proximity.closest_point(box, (points + contact[:, None] * way_out)[hit])[1]
    assert hit.mean() > 0.7
    assert gaps.min() > 0.01 - 1e-9 and np.median(gaps) < 0.0102 and gaps.max() < 0.012


@pytest.mark.parametrize(("axis", "sign"), [(0, -1), (0, 1), (1, -1), (1, 1), (2, 1)])
def test_whichever_face_is_in_doubt_is_touched(explored, axis, sign):
    scene, steps = explored()
    corners = trimesh.creation.box([0.05] * 3).vertices
    moving = np.outer(sign * corners[:, axis] > 0, sign * np.eye(3)[axis])
    boxes = [corners + [0, 0, 0.025] + grown * moving for grown in 0.01 * np.cos(np.arange(24))]
    estimate = replace(steps[-1].estimate, alternatives=tuple(map(Convex.around, boxes)))
    approach = DefaultPlanner(scene).plan(estimate, steps[-1].log)
    way_out = trimesh.unitize(approach.start - approach.end)
    _, normals = estimate.alternatives[11].cast(approach.end, way_out, scene.fingers.radius)
    assert (sign * normals[:, axis]).max() > 0.5
