"""`DriverRobot` with guarded moves, paths and a force limit, on a simulated driver."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from tactex import Approach, InputError
from tactex.experiments.rig import rig_scene
from tactex.robots.driver import DriverRobot
from tactex.robots.monitor import RigError

LINE = Approach(np.array([[-0.05, 0, 0.02]]), np.array([[0.0, 0, 0.02]]), 2.0)
CORNERS = [[-0.05, 0, 0.02], [-0.03, 0, 0.02], [-0.03, 0, 0.05], [0.03, 0, 0.05], [0.03, 0, 0.02]]
PATH = Approach.from_waypoints(np.array(CORNERS)[:, None], np.linspace(0, 3, 5))


class SimulatedProbe:
    """One probe that tracks exactly, and a clamped box with a contact stiffness in N/m."""

    motions = ("guarded", "path")

    def __init__(self, stiffness=5000.0, has_force=True):
        self.tip, self.stiffness, self.has_force = np.array([-0.1, 0, 0.1]), stiffness, has_force
        self.upper, self.track, self.calls = np.array([0.031, 0.031, 0.051]), [], []
        self.on_row = lambda row: row

    def position(self):
        return self.tip[None]

    def move(self, line, is_guarded=False):
        self.calls.append(is_guarded)
        times = np.linspace(0, line.duration, round(50 * line.duration) + 1)
        for time, (self.tip,) in zip(times, line.at(times)[0], strict=True):
            self.track.append(self.tip)
            force = self.stiffness * max(0, np.min(self.upper - np.abs(self.tip)))
            row = {"time": time, "finger": 0, "contact": force > 0}
            row |= dict(zip("xyz", self.tip, strict=True))
            yield self.on_row(row | ({"fx": -force, "fy": 0, "fz": 0} if self.has_force else {}))
            if is_guarded and force > 0:
                return

    def move_until_contact(self, line):
        return self.move(line, is_guarded=True)


def make_robot(motion, driver):
    scene = rig_scene("arm")
    actions = scene.actions.model_copy(update={"motion": motion})
    fingers = scene.fingers.model_copy(update={"stiffness": driver.stiffness})
    robot = DriverRobot(driver, scene.model_copy(update={"actions": actions, "fingers": fingers}))
    robot.arm()
    return robot


def measure_deviation(track, approach):
    """Return the largest distance from `approach` of the part of `track` that is near the box."""
    points = np.array([point for point in track if abs(point[0]) < 0.05 and point[2] < 0.08])
    return KDTree(approach.at(np.linspace(0, 3, 2000))[0][:, 0]).query(points)[0].max()


@pytest.mark.parametrize("has_force", [True, False])
def test_guarded_action_guards_every_move_but_the_return_from_contact(has_force):
    driver = SimulatedProbe(has_force=has_force)
    (action,) = make_robot("guarded", driver).execute(LINE).actions
    assert action.contact[:, 0].tolist() == [False] * (len(action.time) - 1) + [True]
    assert action.force.any() == has_force
    assert action.time[-1] == pytest.approx(0.84, abs=0.03)  # at the approach's own duration
    assert driver.calls.count(False) == 1 and not driver.calls[-2]
    assert measure_deviation(driver.track, LINE) < 1e-4 and driver.tip[0] < -0.1


@pytest.mark.parametrize(
    ("motion", "motions"), [("line", ("guarded",)), ("guarded", ("line",)), ("path", "guarded")]
)
def test_motion_that_the_driver_does_not_declare_is_refused(motion, motions):
    driver = SimulatedProbe()
    driver.motions = motions
    with pytest.raises(InputError, match=f'actions.motion is "{motion}"'):
        make_robot(motion, driver)
    assert not driver.calls


def test_stiff_robot_is_not_armed_for_a_motion_that_needs_compliance():
    with pytest.raises(InputError, match="fingers.stiffness is 5000 N/m"):
        make_robot("path", SimulatedProbe())


def test_guarded_robot_never_moves_faster_than_its_force_limit_allows():
    driver = SimulatedProbe(stiffness=50_000.0)
    robot = make_robot("guarded", driver)
    with pytest.raises(InputError, match="that workspace.max_force requires"):
        robot.execute(LINE)
    assert not driver.calls
    robot.execute(Approach(LINE.start, np.array([[-0.035, 0, 0.02]]), 1.0))
    speeds = 50 * np.linalg.norm(np.diff(driver.track, axis=0), axis=1)
    assert speeds.max() == pytest.approx(20 / (50_000 * 0.01 + 50_000**0.5), rel=0.01)


def test_guarded_driver_without_its_method_is_refused(monkeypatch):
    monkeypatch.delattr(SimulatedProbe, "move_until_contact")
    with pytest.raises(InputError, match="move_until_contact"):
        make_robot("guarded", SimulatedProbe())


@pytest.mark.parametrize(
    ("has_force", "message", "max_depth"),
    [
        (True, r"exceeds workspace.max_force \(20 N\)", 0.005),
        (False, "must stop at contact", 0.008),
    ],
)
def test_failed_guard_stops_the_run_and_withdraws(has_force, message, max_depth):
    driver = SimulatedProbe(has_force=has_force)
    driver.move_until_contact = driver.move
    robot = make_robot("guarded", driver)
    with pytest.raises(RigError, match=message):
        robot.execute(LINE)
    assert max(point[0] for point in driver.track) < -0.031 + max_depth
    assert driver.tip == pytest.approx(LINE.start[0]) and robot.log.has_contact
    with pytest.raises(InputError, match="not armed"):
        robot.execute(LINE)


def test_one_contact_reading_in_guarded_travel_stops_the_run():
    driver = SimulatedProbe()
    driver.upper = np.array([0.06, 0.06, 0.06])  # it contains the start
    robot = make_robot("guarded", driver)
    with pytest.raises(RigError, match="in contact during a move through free space"):
        robot.execute(LINE)
    assert max(point[0] for point in driver.track) < -0.059  # one sample is 0.5 mm
    assert driver.tip[0] < -0.1 and not len(robot.log)


def test_force_that_is_not_finite_stops_the_run():
    driver = SimulatedProbe()
    driver.on_row = lambda row: row | {"fx": np.nan}
    with pytest.raises(RigError, match="not finite"):
        make_robot("guarded", driver).execute(LINE)


def test_path_is_retraced_and_the_return_is_recorded():
    driver = SimulatedProbe(stiffness=100.0)
    (action,) = make_robot("path", driver).execute(PATH).actions
    assert measure_deviation(driver.track, PATH) < 2e-4 and driver.tip[0] < -0.1
    np.testing.assert_allclose(action.position[[0, 150, -1]], PATH.waypoints[[0, -1, 0]], atol=1e-9)
    assert (np.diff(action.time) > 0).all() and action.contact[151:].any()


def test_excess_force_on_a_path_retreats_along_it():
    driver = SimulatedProbe(stiffness=100.0)
    driver.on_row = lambda row: row | {"fz": 25.0 * (row["x"] > 0.02)}
    with pytest.raises(RigError, match="reached 25.0 N"):
        make_robot("path", driver).execute(PATH)
    assert max(point[0] for point in driver.track) < 0.024
    assert measure_deviation(driver.track, PATH) < 2e-4
    assert driver.tip == pytest.approx(PATH.start[0])


def test_excess_force_during_a_withdrawal_holds_the_fingers():
    driver = SimulatedProbe(stiffness=100.0)

    def block_return(row):
        has_turned = max(point[0] for point in driver.track) > 0.029
        return row | {"fz": 25.0 * (has_turned and row["x"] < 0)}

    driver.on_row = block_return
    with pytest.raises(RigError, match="fingers were held"):
        make_robot("path", driver).execute(PATH)
    assert driver.tip == pytest.approx([0, 0, 0.05], abs=0.003)
