"""Guarded moves, paths, sensor outputs and the shaft, on scripted approaches."""

import numpy as np
import pytest
import trimesh

from tactex import Approach
from tactex.experiments.settings import SETTINGS
from tactex.experiments.trial import Trial, set_up
from tactex.robots.drake import GUARD_LATENCY, DrakeRobot
from tactex.robots.sensor_noise import SensorNoise
from tactex.scene import Table
from tactex.shapes.measures import surface_distance

CUBE = trimesh.creation.box(bounds=[[-0.025, -0.025, 0], [0.025, 0.025, 0.05]])
CUP_PROFILE = [[0, 0], [0.025, 0], [0.04, 0.06], [0.036, 0.06], [0.022, 0.004], [0, 0.004]]
CUP = trimesh.creation.revolve(CUP_PROFILE, sections=48)
FUNNEL = CUP.convex_hull


def run_line(setting, body, start, end, duration=3.0):
    robot = DrakeRobot(SETTINGS[setting].scene, body, SETTINGS[setting].noise)
    (action,) = robot.execute(Approach(np.array([start]), np.array([end]), duration)).actions
    return robot, action


@pytest.mark.parametrize("setting", ["arm", "switch", "stylus"])
def test_guarded_probe_stops_at_contact_and_reports_only_its_sensor_output(setting):
    robot, action = run_line(setting, CUBE, [-0.04, 0, 0.02], [-0.01, 0, 0.02])
    first = action.contact[:, 0].argmax()
    assert action.position[first, 0, 0] == pytest.approx(-0.03, abs=4e-4)
    assert action.position[:, 0, 0].max() < -0.0294 and action.time[-1] - action.time[first] < 0.12
    assert np.abs(robot.true_mesh().bounds - CUBE.bounds).max() < 4e-4
    assert (np.diff(action.time) > 0).all() and not action.normal.any()
    assert len(robot.true_poses[0]) == len(action.time)
    if setting == "switch":
        assert not action.force.any()
    else:
        assert action.force[first, 0, 0] < -0.15
        assert action.force[:first].std() == pytest.approx(0.05, rel=0.25)


@pytest.mark.parametrize(("x", "height"), [(0.0, 0.055), (0.1, 0.005)], ids=["object", "table"])
def test_force_after_a_guarded_stop_is_stiffness_times_overtravel(x, height):
    # Contact is at the middle of the cubic, where the speed is 1.5 * 20 mm / 3 s.
    robot, action = run_line("arm", CUBE, [x, 0, height + 0.01], [x, 0, height - 0.01])
    expected = 5000 * 0.01 * GUARD_LATENCY
    assert action.force[-3:, 0, 2].mean() == pytest.approx(expected, rel=0.35)
    assert robot.peak_forces[0] > 140 * 0.01  # the damper alone exerts this at impact


def test_guarded_move_that_misses_runs_to_its_end():
    robot, action = run_line("arm", CUBE, [-0.05, 0.04, 0.02], [0.05, 0.04, 0.02])
    assert not action.contact.any() and robot.peak_forces == [0.0]
    assert action.position[-1, 0] == pytest.approx([0.05, 0.04, 0.02], abs=4e-4)
    later = robot.execute(Approach(action.position[0], action.position[-1], 1.0)).actions[0]
    assert later.time[0] > action.time[-1]


def test_each_guarded_finger_stops_at_its_own_contact():
    scene = SETTINGS["arm"].scene
    actions = scene.actions.model_copy(update={"sides": ((-1, 0, 0), (1, 0, 0))})
    noise = SensorNoise(force_threshold=0.25)
    robot = DrakeRobot(scene.model_copy(update={"actions": actions}), CUBE, noise)
    start, end = np.array([[[-x, 0, 0.02], [x + 0.004, 0, 0.02]] for x in (0.033, 0.02)])
    (action,) = robot.execute(Approach(start, end, 1.5)).actions
    first, second = action.time[action.contact.argmax(axis=0)]
    assert second - first > 0.2
    assert action.position[-1, :, 0] == pytest.approx([-0.03, 0.03], abs=4e-4)


@pytest.mark.parametrize("body", [CUP, FUNNEL], ids=["concave", "convex"])
def test_shaft_stops_a_probe_at_an_overhanging_rim(body):
    robot, action = run_line("stylus", body, [-0.05, 0, 0.015], [-0.03, 0, 0.015])
    first = action.contact[:, 0].argmax()
    assert action.position[first, 0, 0] == pytest.approx(-0.042, abs=4e-4)
    assert surface_distance(body, action.position[first])[0] > 0.01  # the tip is in free space
    assert -1e-4 < robot.shaft_clearances[0] <= 0 and action.force[first, 0, 0] < -0.15


def test_shaft_clearance_is_the_least_distance_to_the_object():
    robot, action = run_line("stylus", CUP, [0.01, 0, 0.08], [0.01, 0, 0.006], 5.0)
    assert action.position[-1, 0, 2] == pytest.approx(0.009, abs=4e-4)
    assert robot.shaft_clearances[0] == pytest.approx(0.02325 - 0.01 - 0.002, abs=2e-4)


def test_shaft_that_starts_through_a_face_is_recorded_as_contact():
    roof = trimesh.creation.box(bounds=[[-0.06, -0.06, 0.04], [0.06, 0.06, 0.05]])
    robot, _ = run_line("stylus", CUBE.union(roof), [0.05, 0.01, 0.02], [0.049, 0.01, 0.02], 0.2)
    assert robot.shaft_clearances[0] < 0


def test_shaft_axis_is_in_the_frame_of_the_robot():
    setting = SETTINGS["stylus"]
    scene = setting.scene.model_copy(update={"table": Table(normal=(-0.2, 0, 1))})
    robot = DrakeRobot(scene, CUBE, setting.noise)
    line = Approach(np.array([[-0.06, 0, 0.012]]), np.array([[-0.03, 0, 0.012]]), 3.0)
    (action,) = robot.execute(line.seen_through(robot._to_robot)).actions
    expected = robot.true_mesh().bounds[0, 0] - 0.002
    assert action.position[-1, 0, 0] == pytest.approx(expected, abs=5e-4)


def test_compliant_finger_slides_along_a_path():
    setting, idle = SETTINGS["sliding"], [0.2, 0, 0.1]
    corners = [[-0.015, -0.015, 0.07], [-0.015, -0.015, 0.04], [0.015, -0.015, 0.04]]
    waypoints = [[point, idle] for point in [*corners, [0.015, 0.015, 0.04]]]
    path = Approach.from_waypoints(waypoints, [0, 0.6, 1.8, 3.0])
    (action,) = DrakeRobot(setting.scene, CUBE, setting.noise).execute(path).actions
    contacts = action.position[action.contact]
    assert len(contacts) > 60 and np.ptp(contacts[:, :2], axis=0).min() > 0.015
    assert contacts[:, 2] == pytest.approx(0.06, abs=1e-3)


def test_explorer_is_told_the_shaft_without_the_physics():
    scene, _ = set_up(Trial("cup", "stylus", told_physics=False))
    assert scene.shaft.radius == 0.002 and scene.fingers.stiffness is None
