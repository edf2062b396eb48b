"""Guarded moves, paths, and the limits on force and speed."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh

from tactex import SE3, Approach, Estimate, Explorer, InputError, Scene, Status, TouchLog
from tactex.estimation.primitives import LabelledContacts
from tactex.planning.default import DefaultPlanner
from tactex.planning.limits import compute_speed_limit
from tactex.shapes import Cuboid
from tactex.shapes.convex import Convex
from tactex.touch_log import Action

BOX = trimesh.creation.box(bounds=[[-0.03, -0.025, 0], [0.03, 0.025, 0.05]])
RADIUS = 0.005


def make_scene(motion, fingers=None, actions=None, **sections):
    return Scene(
        fingers={"radius": RADIUS} | (fingers or {}),
        actions={"motion": motion} | (actions or {}),
        **sections,
    )


def make_estimate(rng):
    """A box that is known to about a millimetre."""
    boxes = tuple(Convex.around(BOX.vertices * rng.normal(1, 0.02, 3)) for _ in range(12))
    points = trimesh.sample.sample_surface(BOX, 30, seed=0)[0]
    contacts = LabelledContacts(point=points)
    return Estimate(
        Cuboid(BOX.extents / 2),
        SE3.identity(),
        Status.CONVERGED,
        alternatives=boxes,
        contacts=contacts,
    )


def make_log(force, speed=0.03, stiffness=0.0, contact_count=12):
    """A finger that stops at a wall, and then feels `force` plus that of a spring."""
    time = np.arange(30 + contact_count) / 30
    position = (np.outer(speed * np.minimum(time, 1) - 0.06, [1, 0, 0]) + [0, 0, 0.02])[:, None]
    contact, known = (time >= 1)[:, None], np.ones((len(time), 1), bool)
    forces = (contact * (force + stiffness * speed * (time[:, None] - 1)))[..., None] * [-1, 0, 0]
    return TouchLog(
        ("0",), (Action(time, position, known, known, contact, 0 * forces, forces),) * 3
    )


def test_a_line_follows_the_cubic_of_the_contract():
    approach = Approach(np.array([[0.1, 0, 0.02]]), np.array([[0.0, 0.03, 0.02]]), 2.0)
    phase, travel = np.linspace(0, 1, 9)[:, None, None], approach.end - approach.start
    positions, velocities = approach.at(2 * phase.ravel())
    np.testing.assert_allclose(
        positions, approach.start + phase**2 * (3 - 2 * phase) * travel, atol=1e-12
    )
    np.testing.assert_allclose(velocities, 3 * phase * (1 - phase) * travel, atol=1e-12)


def test_a_path_passes_its_waypoints_at_the_velocity_that_it_states():
    rng = np.random.default_rng(0)
    waypoints, times = rng.normal(size=(6, 2, 3)), np.r_[0, rng.uniform(0.2, 1, 5).cumsum()]
    approach, time = Approach.from_waypoints(waypoints, times), rng.uniform(0, times[-1], 20)
    np.testing.assert_allclose(approach.at(times)[0], waypoints, atol=1e-12)
    slope = (approach.at(time + 1e-6)[0] - approach.at(time - 1e-6)[0]) / 2e-6
    np.testing.assert_allclose(approach.at(time)[1], slope, atol=1e-6)
    assert approach.at(0.5)[0].shape == (2, 3) and not approach.at(99.0)[1].any()


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("motion", ["line", "guarded", "path"])
def test_every_motion_keeps_to_the_limits_and_starts_clear(motion, seed):
    rng = np.random.default_rng(seed)
    actions = {"duration": rng.uniform(1, 5), "min_height": rng.uniform(0.008, 0.03)}
    actions["sides"] = [[-1, 0, 0], [1, 0, 0]][: 1 + seed % 2]
    scene = make_scene(motion, actions=actions, workspace={"max_speed": rng.uniform(0.03, 0.4)})
    approach = DefaultPlanner(scene, seed).plan(make_estimate(rng), TouchLog())
    positions, velocities = approach.at(np.linspace(0, approach.duration, 500))
    assert 0.3 < approach.duration <= scene.actions.duration
    assert np.linalg.norm(velocities, axis=-1).max() <= compute_speed_limit(scene)
    assert positions[..., 2].min() >= scene.actions.min_height
    assert Convex.around(BOX.vertices).height(approach.start).min() > RADIUS
    assert (np.linalg.norm(np.diff(positions, axis=1), axis=-1) > 2.2 * RADIUS).all()


def test_a_path_presses_on_the_surface_while_it_slides():
    scene = make_scene("path", {"radius": 0.01})
    approach = DefaultPlanner(scene).plan(make_estimate(np.random.default_rng(0)), TouchLog())
    waypoints = approach.waypoints[len(approach.waypoints) // 2 :]
    depth = 0.01 + trimesh.proximity.signed_distance(BOX, waypoints.reshape(-1, 3))
    assert np.median(depth) > 0.004 and depth.max() < 0.02
    assert (np.linalg.norm(np.diff(waypoints, axis=0), axis=-1).sum(axis=0) > 0.015).all()


def test_a_guarded_probe_is_slow_enough_for_its_stiffness():
    scene = make_scene("guarded", {"stiffness": 4e4, "mass": 1.0}, workspace={"max_force": 6.0})
    assert compute_speed_limit(scene) == pytest.approx(6 / (400 + 200))
    assert compute_speed_limit(scene, make_log(60.0)) == pytest.approx(6 / (60 / 0.03))


def test_a_line_that_the_speed_limit_cut_short_is_resumed():
    scene = make_scene("guarded", {"stiffness": 5e4}, {"duration": 2.0})
    explorer = Explorer(scene)
    first, time = explorer.ask(), np.linspace(0, 2, 60)
    position, known = first.at(time)[0], np.ones((60, 1), bool)
    miss = Action(time, position, known, known, ~known, 0 * position, 0 * position)
    explorer.tell(TouchLog(("0",), (miss,)))
    np.testing.assert_allclose(explorer.ask().start, first.end, atol=1e-5)


def test_one_guarded_probe_approaches_from_every_side():
    scene, estimate = make_scene("guarded"), make_estimate(np.random.default_rng(0))
    strokes = DefaultPlanner(scene).score_strokes(estimate, TouchLog())[0]
    outward = trimesh.unitize(strokes.start - strokes.end)
    assert (outward.max(axis=0) > 0.9).all() and (outward[:, :2].min(axis=0) < -0.9).all()


@pytest.mark.parametrize("motion", ["line", "path"])
@pytest.mark.parametrize(
    ("fingers", "log"),
    [
        ({"stiffness": 5000.0}, TouchLog()),
        ({}, make_log(50.0)),
        ({}, make_log(0.5, stiffness=1000.0)),
        ({}, make_log(0.5, contact_count=4)),
    ],
)
def test_a_stiff_robot_is_refused_unless_it_is_guarded(motion, fingers, log):
    explorer = Explorer(make_scene(motion, fingers))
    if len(log):
        assert explorer.tell(log).mesh().is_watertight
    with pytest.raises(InputError, match='"guarded"'):
        explorer.ask()


def test_a_compliant_finger_that_reports_forces_is_not_refused():
    explorer = Explorer(make_scene("line"))
    explorer.tell(make_log(0.3, stiffness=20.0))
    assert explorer.ask().duration == 1.0


def test_before_any_touch_a_probe_with_a_shaft_moves_along_it():
    scene = make_scene("guarded", shaft={"radius": 0.002})
    approach = Explorer(scene).ask()
    np.testing.assert_allclose(approach.start[:, :2], approach.end[:, :2], atol=1e-4)


def test_no_candidate_brings_the_shaft_into_an_overhang():
    scene, rng = make_scene("guarded", shaft={"radius": 0.002}), np.random.default_rng(0)
    flared = BOX.vertices * np.where(BOX.vertices[:, 2:] > 0, [1, 1, 1], [0.5, 0.5, 1])
    estimate = replace(make_estimate(rng), alternatives=(Convex.around(flared),) * 4)
    strokes = DefaultPlanner(scene).score_strokes(estimate, TouchLog())[0]
    direction = trimesh.unitize(strokes.start - strokes.end)
    stops = strokes.end + strokes.depth[:, :1] * direction
    shafts = stops[strokes.weight > 0, None] + np.outer(np.linspace(RADIUS, 0.08, 60), [0, 0, 1])
    assert len(shafts) > 10
    assert estimate.alternatives[0].height(shafts.reshape(-1, 3)).min() > 0.002
