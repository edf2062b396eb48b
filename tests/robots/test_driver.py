"""`DriverRobot` and its notebook, on a simulated driver."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tactex import Approach, InputError, read_log, write_scene
from tactex.experiments.rig import rig_scene
from tactex.robots.driver import DriverRobot
from tactex.robots.rig import RigError
from tactex.scene import Workspace

NOTEBOOK = Path(__file__).resolve().parents[2] / "hardware_notebooks" / "own_robot.py"
APPROACH = Approach(*np.array([[[-x, 0, 0.03], [x, 0, 0.03]] for x in (0.08, 0.025)]), 1.0)
UNLIMITED_SCENE = rig_scene().model_copy(update={"workspace": Workspace()})


class SimulatedDriver:
    """Stiff fingers with 0.5 mm of noise, which are in contact within 30 mm of x = 0."""

    def __init__(self, sample_rate=30):
        self.positions = np.array([[-0.12, 0, 0.12], [0.12, 0, 0.12]])
        self.lines, self.time_scale, self.sample_rate = [], 1.0, sample_rate
        self.rng, self.on_sample = np.random.default_rng(0), lambda row: row

    def position(self):
        return self.positions

    def move(self, line):
        self.lines.append(line)
        for time in np.arange(0, line.duration, 1 / self.sample_rate):
            self.positions = line.at(time)[0]
            for finger, point in enumerate(self.positions + self.rng.normal(0, 5e-4, (2, 3))):
                row = [self.time_scale * time, finger, *point, abs(point[0]) < 0.03, 1, 0, 0]
                yield self.on_sample(row)


def make_armed_robot(**options):
    robot = DriverRobot(SimulatedDriver(**options), rig_scene("rig"))
    robot.arm()
    return robot, robot.driver


@pytest.mark.parametrize("sample_rate", [30, 1000])
def test_an_approach_is_recorded_and_takes_the_duration_of_the_scene(sample_rate):
    robot, driver = make_armed_robot(sample_rate=sample_rate)
    (action,) = robot.execute(Approach(APPROACH.start, APPROACH.end, 0.01)).actions
    assert len(action.time) == sample_rate and action.contact[-1].all()
    assert min(line.duration for line in driver.lines) == 1.0
    assert np.abs(driver.positions[:, 0]).min() > 0.1


def test_nothing_moves_without_a_workspace_or_without_arming():
    robot = DriverRobot(SimulatedDriver(), UNLIMITED_SCENE)
    with pytest.raises(InputError, match=r"\[workspace\]"):
        robot.arm()
    with pytest.raises(InputError, match="not armed"):
        robot.execute(APPROACH)
    assert not robot.driver.lines


def test_the_notebook_refuses_a_scene_without_a_workspace(tmp_path):
    write_scene(UNLIMITED_SCENE, tmp_path / "scene.toml")
    parameters = {
        "driver": "builtins:int",  # raises TypeError if it is constructed
        "scene": tmp_path / "scene.toml",
        "armed": True,
        "runs": tmp_path,
    }
    code = NOTEBOOK.read_text().split("# ## The driver")[1]
    with pytest.raises(InputError, match=r"\[workspace\]"):
        exec(code, parameters)


def test_the_notebook_measures_its_box_within_the_force_limit(tmp_path):
    parameters = {"driver": None, "scene": None, "shape": "cuboid", "actions": 2, "runs": tmp_path}
    exec(NOTEBOOK.read_text().split("# ## The driver")[1].split("# %% tags")[0], parameters)
    log, (lower, upper) = read_log(*tmp_path.glob("*/touch.csv")), parameters["SimulatedArm"].box
    contacts = np.concatenate([action.position[action.contact] for action in log.actions])
    distances = np.linalg.norm(contacts - contacts.clip(lower, upper), axis=1)
    assert len(log) == 2 and len(contacts) and distances == pytest.approx(0.005)
    assert max(np.linalg.norm(action.force, axis=-1).max() for action in log.actions) < 20


def test_excess_speed_holds_the_fingers_and_disarms():
    robot, driver = make_armed_robot()
    driver.time_scale, driver.sample_rate = 0.05, 200
    with pytest.raises(RigError, match="exceeds workspace.max_speed"):
        robot.execute(APPROACH)
    first, hold = driver.lines
    assert np.array_equal(hold.start, hold.end)
    assert np.abs(hold.end - first.start).max() < 0.5 * np.abs(first.end - first.start).max()
    with pytest.raises(InputError, match="not armed"):
        robot.execute(APPROACH)


def test_an_interrupt_withdraws_and_keeps_the_rows():
    robot, driver = make_armed_robot()

    def interrupt_on_contact(row):
        if row[5]:
            driver.on_sample = lambda row: row
            raise KeyboardInterrupt
        return row

    driver.on_sample = interrupt_on_contact
    with pytest.raises(KeyboardInterrupt):
        robot.execute(APPROACH)
    assert driver.positions == pytest.approx(APPROACH.start, abs=1e-3)
    assert len(robot.log) == 1


@pytest.mark.parametrize(
    ("modify_row", "error", "message"),
    [
        (lambda row: [*row[:5], True, *row[6:]], RigError, "finger 0 is in contact"),
        (lambda row: [*row[:2], np.nan, *row[3:]], RigError, "not finite"),
        (lambda row: row[:5], InputError, "must yield rows of"),
    ],
)
def test_a_fault_in_travel_retreats_before_any_approach(modify_row, error, message):
    robot, driver = make_armed_robot()
    driver.on_sample, initial = modify_row, driver.positions
    with pytest.raises(error, match=message):
        robot.execute(APPROACH)
    assert len(driver.lines) == 2 and np.array_equal(driver.lines[-1].end, initial)


def test_a_blocked_finger_stops_the_run():
    robot, driver = make_armed_robot()
    driver.move = lambda line: []
    with pytest.raises(RigError, match="from its target"):
        robot.execute(APPROACH)


def test_a_driver_needs_neither_lcm_nor_drake():
    code = (
        "import sys; sys.modules['lcm'] = sys.modules['pydrake'] = None\n"
        "import tactex.robots.driver, tactex.experiments.rig"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
