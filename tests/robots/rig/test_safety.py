from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from tactex import Approach, InputError
from tactex.experiments.objects import make_object
from tactex.experiments.rig import rig_scene
from tactex.frames import Change
from tactex.planning.actions import converge, stations
from tactex.robots.rig.safety import plan_retreat, plan_test_move, route
from tactex.scene import Shaft, Table, Workspace
from tactex.shapes.convex import Convex

NOBODY = np.zeros((0, 3))


@pytest.mark.parametrize("table", [Table(), Table(origin=(0, 0, 0.02), normal=(0.1, 0, 1))])
def test_routes_keep_clear_of_the_object_and_within_every_limit(table):
    scene, rng = rig_scene().model_copy(update={"table": table}), np.random.default_rng(0)
    to_robot, radius = Change.robot_from(table), scene.fingers.radius
    body = Convex.around(make_object("hull", 0).vertices)
    here = to_robot.points(stations(scene.actions, 0.1))
    for angles in rng.uniform([-1.25, -0.5], [1.25, 1.25], (60, 2, 2)):
        approach = converge(scene, body.vertices, body.vertices.mean(axis=0), angles)
        way_in, way_out = route(scene, here, approach.seen_through(to_robot), NOBODY)
        assert to_robot.inverse.points(way_in[-1]) == pytest.approx(approach.start)
        for origin, target in pairwise([here, *way_in]):
            assert 1.5 * np.linalg.norm(target - origin, axis=1).max() <= 0.4 + 1e-9
            path = to_robot.inverse.points(np.linspace(origin, target, 30))
            assert body.height(path).min() > radius and path[..., 2].min() > 0.0219
            assert min(pdist(tips).min() for tips in path) > 2 * radius
        here = way_out[-1]
        back = to_robot.inverse.points(here) - approach.end
        assert np.cross(back, approach.start - approach.end) == pytest.approx(0, abs=1e-9)


def test_fingers_that_change_sides_pass_at_different_heights(scene, pinch):
    way_in, _ = route(scene, pinch().start, pinch(np.pi), NOBODY)
    assert np.ptp(way_in[0][:, 2]) > 2 * scene.fingers.radius


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ([-0.3, 0, 0.03], "finger 0, .* leave the workspace"),
        ([-0.03, 0, 0.02], "under actions.min_height"),
        ([0.0, 0, 0.023], "fingers 0 and 1 would come within 25 mm"),
        ([0.2, 0.24, 0.34], "over workspace.max_speed"),
        ([-0.08, 0.2, 0.023], "fingers 0 and 2"),
    ],
)
def test_a_dangerous_approach_is_refused(scene, pinch, end, message):
    safe, parked = pinch(), np.array([[-0.08, 0.1, 0.03]])
    with pytest.raises(InputError, match=message):
        route(scene, safe.start, Approach(safe.start, np.array([end, safe.end[1]]), 0.4), parked)


def test_a_low_ceiling_is_refused_instead_of_crossing_lower(scene, pinch):
    low = scene.workspace.model_copy(update={"upper": (0.25, 0.25, 0.15)})
    with pytest.raises(InputError, match="travel_height of 0.238"):
        route(scene.model_copy(update={"workspace": low}), pinch().start, pinch(1), NOBODY)
    low = low.model_copy(update={"travel_height": 0.1})
    way_in, _ = route(scene.model_copy(update={"workspace": low}), pinch().start, pinch(1), NOBODY)
    assert np.max(way_in) <= 0.15


def test_route_requires_a_workspace(scene, pinch):
    with pytest.raises(InputError, match=r"\[workspace\]"):
        route(scene.model_copy(update={"workspace": Workspace()}), pinch().start, pinch(), NOBODY)


def test_route_checks_the_speed_at_the_duration_of_the_approach(scene, pinch):
    with pytest.raises(InputError, match=r"approach.duration \(0.01 s\)"):
        route(scene, pinch().start, Approach(pinch().start, pinch().end, 0.01), NOBODY)


@pytest.mark.parametrize(
    ("position", "parked", "direction"),
    [
        ([-0.1, 0, 0.1], NOBODY, [0, 0, 1]),
        ([-0.1, 0, 0.016], NOBODY, [0, 0, 1]),  # under min_height
        ([-0.1, 0, 0.351], NOBODY, [-1, 0, 0]),  # at the ceiling
        ([-0.1, 0, 0.1], np.array([[-0.1, 0, 0.14]]), [-1, 0, 0]),
        ([-0.25, 0.25, 0.35], NOBODY, [0.5**0.5, -(0.5**0.5), 0]),  # in a corner
    ],
)
def test_the_test_move_is_within_every_limit_at_50_ms(position, parked, direction):
    scene, positions = rig_scene(), np.array([position, [0.1, 0, 0.1]])
    start, end = plan_test_move(scene, positions, parked)
    assert (end - start) / 0.008 == pytest.approx(np.array([direction, [0, 0, 1]]), abs=1e-9)
    assert 1.5 * np.linalg.norm(start - positions, axis=1).max() / 0.05 <= 0.4
    points = np.vstack([start, end])
    assert (points >= [-0.25, -0.25, 0.022]).all() and (points <= scene.workspace.upper).all()


def test_the_test_move_scales_with_max_speed_and_needs_a_start_in_the_workspace(scene, pinch):
    slow = scene.workspace.model_copy(update={"max_speed": 0.1})
    start, end = plan_test_move(scene.model_copy(update={"workspace": slow}), pinch().start, NOBODY)
    assert 0 < 1.5 * np.linalg.norm(end - start, axis=1).max() / 0.05 < 0.1
    with pytest.raises(InputError, match="finger 0 is 70 mm outside"):
        plan_test_move(scene, pinch().start * [4, 1, 1], NOBODY)


def make_path(*via_points, times=None):
    """Return a path in which finger 0 passes `via_points` and finger 1 is idle."""
    points = [[-0.1, 0, 0.05], *via_points, [-0.05, 0, 0.05]]
    times = np.linspace(0, 3, len(points)) if times is None else times
    return Approach.from_waypoints([[point, [0.1, 0, 0.05]] for point in points], times)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (make_path([-0.26, 0, 0.05]), "leave the workspace"),
        (make_path([-0.07, 0, 0.01]), "under actions.min_height"),
        (make_path([-0.1, 0.05, 0.05], times=[0, 0.1, 3]), "over workspace.max_speed"),
        (make_path([0.1, 0.05, 0.05], [0.1, -0.05, 0.05]), "fingers 0 and 1 would come within"),
        (make_path([-0.07, 0, 0.05], times=[0, 4, 3]), "approach.times must increase"),
    ],
)
def test_path_with_safe_ends_is_refused_for_what_lies_between(path, message):
    with pytest.raises(InputError, match=message):
        route(rig_scene("sliding"), path.start, path, NOBODY)


def test_path_is_entered_and_left_along_its_first_segment():
    path = make_path([-0.1, 0, 0.03], [-0.05, 0.05, 0.03])
    inbound, outbound = route(rig_scene("sliding"), path.start + [0, 0.1, 0], path, NOBODY)
    assert inbound[-2][0] == pytest.approx([-0.1, 0, 0.15])
    np.testing.assert_array_equal(outbound, [inbound[-2]])
    with pytest.raises(InputError, match='via points, but actions.motion is "line"'):
        route(rig_scene(), path.start, path, NOBODY)


@pytest.mark.parametrize("time", [0.0, 1.4, 3.0])
def test_retreat_follows_the_path_backwards_within_the_speed_limit(time):
    scene, path = rig_scene("sliding"), make_path([-0.1, 0.2, 0.05], [-0.05, 0.2, 0.1])
    positions = path.at(time)[0] + [0, 0, 0.002]
    retreat = plan_retreat(scene, path, positions)
    points, velocities = retreat.at(np.linspace(0, retreat.duration, 500))
    np.testing.assert_allclose(points[[0, -1]], [positions, path.start], atol=1e-12)
    travelled = path.at(np.linspace(0, time, 1000))[0]
    assert KDTree(travelled[:, 0]).query(points[:, 0])[0].max() < 0.003
    assert np.linalg.norm(velocities, axis=-1).max() <= scene.workspace.max_speed


def test_guarded_fingers_keep_apart_wherever_each_one_stops():
    # Finger 1 follows finger 0 at a constant distance, and hits it only if finger 0 stops.
    start = np.array([[-0.05, 0, 0.03], [-0.1, 0, 0.03]])
    approach = Approach(start, start + [0.08, 0, 0], 1.0)
    route(rig_scene("paper"), start, approach, NOBODY)
    with pytest.raises(InputError, match="fingers 0 and 1 would come within 0 mm"):
        route(rig_scene("arm"), start, approach, NOBODY)


def test_finger_does_not_pass_through_the_shaft_of_another():
    start = np.array([[-0.05, 0, 0.03], [0.05, 0, 0.1]])
    approach, scene = Approach(start, start * [0, 1, 1], 1.0), rig_scene()
    route(scene, start, approach, NOBODY)
    with pytest.raises(InputError, match="shafts of fingers 0 and 1"):
        route(scene.model_copy(update={"shaft": Shaft(radius=0.003)}), start, approach, NOBODY)
