from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tactex import SE3, Estimate, Explorer, Scene, Status, TouchLog
from tactex.experiments.settings import SETTINGS
from tactex.experiments.trial import Trial, set_up
from tactex.planning.actions import FINGER_SPACING, Approach
from tactex.planning.paper import PaperPlanner, PlanSettings, RandomPlanner
from tactex.shapes import Cuboid, Polytope
from tactex.shapes.convex import spread_directions
from tactex.touch_log import Action

SCENE = SETTINGS["paper"].scene
CUBE = Estimate(Cuboid(np.full(3, 0.02)), SE3(np.array([1, 0, 0, 0, 0, 0, 0.02])), Status.CONVERGED)


def assert_allowed(approach, scene, estimate):
    bounds, radius = scene.actions, scene.fingers.radius
    for ends in (approach.start, approach.end):
        assert ends.shape == (len(bounds.sides), 3)
        assert (ends[:, 2] >= bounds.min_height).all()
        assert (pdist(ends) > FINGER_SPACING * radius - 1e-9).all()
    assert (estimate.shape.distance(estimate.pose.inverse() @ approach.start)[0] > radius).all()
    assert (approach.start[0] != approach.end[0]).any()
    for (x, y, z), side in zip(approach.start - approach.end, bounds.sides, strict=True):
        if x or y or z:
            azimuth = np.angle(complex(x, y) / complex(*side[:2]))
            assert bounds.azimuth[0] - 1e-9 <= azimuth <= bounds.azimuth[1] + 1e-9
            elevation = np.arctan2(z, np.hypot(x, y))
            assert bounds.elevation[0] - 1e-9 <= elevation <= bounds.elevation[1] + 1e-9


def squeeze_along_x():
    position = np.tile([[-0.03, 0, 0.02], [0.03, 0, 0.02]], (15, 1, 1))
    normal, yes = np.sign(position) * [1, 0, 0], np.ones((15, 2), bool)
    action = Action(np.arange(15) / 30, position, yes, yes, yes, normal, 0 * normal)
    return TouchLog(("0", "1"), (action,))


@pytest.mark.parametrize("seed", range(100))
def test_random_approaches_keep_the_bounds_of_random_scenes(seed):
    rng = np.random.default_rng(seed)
    headings = rng.choice([0.0, 0.3, 2.1, np.pi, 4.2], rng.integers(1, 4))
    scene = Scene(
        fingers={"radius": rng.uniform(0.005, 0.03)},
        actions={
            "sides": [[np.cos(heading), np.sin(heading), 0.0] for heading in headings],
            "radius": rng.uniform(0.03, 0.2),
            "azimuth": sorted(rng.uniform(-1.5, 1.5, 2)),
            "elevation": sorted(rng.uniform(-0.8, 1.5, 2)),
        },
    )
    half = rng.uniform(0.005, 0.1, 3)
    pose = SE3(np.array([1, 0, 0, 0, *rng.normal(size=2) * 0.1, half[2]]))
    estimate = Estimate(Cuboid(half), pose, Status.CONVERGED)
    assert_allowed(RandomPlanner(scene, seed).plan(estimate, TouchLog()), scene, estimate)


@pytest.mark.parametrize("planner", ["paper", "random"])
def test_asking_works_before_any_data_and_twice_gives_the_same(planner):
    explorer = Explorer(SCENE, "cuboid", estimator="paper", planner=planner)
    np.testing.assert_array_equal(explorer.ask().start, explorer.ask().start)
    assert_allowed(explorer.ask(), SCENE, explorer.estimate)


def test_untouched_faces_promise_more_than_touched_ones():
    again, sides, top = np.zeros((2, 2)), [[1.2, 0], [1.2, 0]], [[0, 1.2], [0, 0]]
    angles = np.resize([again, sides, top], (70, 2, 2))
    gain = PaperPlanner(SCENE).scorer(CUBE, squeeze_along_x())(angles)
    assert gain[0] > 0
    assert min(gain[1:3]) > gain[0] + 1


def test_the_observed_information_can_be_swapped():
    certain = PlanSettings(observed=lambda *_: 1e12 * np.eye(9))
    gain = PaperPlanner(SCENE, 0, certain).scorer(CUBE, TouchLog())(np.zeros((70, 2, 2)))
    np.testing.assert_allclose(gain, 0, atol=1e-6)


def test_it_plans_for_a_large_polytope_with_no_trajectory():
    ball = replace(CUBE, shape=Polytope(0.02 * spread_directions(200)))
    assert_allowed(PaperPlanner(SCENE).plan(ball, squeeze_along_x()), SCENE, ball)


def test_after_a_miss_the_next_action_touches():
    pytest.importorskip("pydrake")
    scene, robot = set_up(Trial())
    explorer = Explorer(scene, "cuboid", method="paper")
    explorer.tell(robot.execute(explorer.ask()))
    first = explorer.ask()
    missed = robot.execute(Approach(first.start + [0, 0, 0.1], first.end + [0, 0, 0.1], 1.0))
    assert not missed.has_contact
    explorer.tell(missed)
    assert_allowed(explorer.ask(), scene, explorer.estimate)
    assert robot.execute(explorer.ask()).has_contact


def test_it_plans_for_three_fingers_when_the_log_holds_two():
    sides = [[-1.0, 0.0, 0.0], [0.5, 0.87, 0.0], [0.5, -0.87, 0.0]]
    scene = Scene(fingers={"radius": 0.01}, actions={"sides": sides})
    assert_allowed(PaperPlanner(scene).plan(CUBE, squeeze_along_x()), scene, CUBE)
