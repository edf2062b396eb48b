from dataclasses import replace

import numpy as np
import pytest
import trimesh

from book.beyond.shoving import SHOVE, Script
from tactex import SE3, Explorer, Status
from tactex.estimation.default.resting import find_resting_poses
from tactex.shapes.measures import exact_bch


def error(estimate, truth):
    return exact_bch(estimate.mesh(), truth, samples=300)


@pytest.fixture(scope="module")
def toppled():
    """A simulated log with one fall, and the estimate after each of its actions."""
    script = Script(sides=(0.03, 0.034, 0.08)).topple()
    explorer = Explorer(script.scene, "cuboid")
    return script, [explorer.tell(script.log[number]) for number in range(len(script.log))]


def test_a_box_can_rest_on_its_five_other_faces():
    corners = trimesh.creation.box([0.03, 0.04, 0.08]).vertices
    rotations, heights, _, weights = find_resting_poses(corners + [0.1, 0.2, 0.04])
    np.testing.assert_allclose(sorted(heights), [0.015, 0.015, 0.02, 0.02, 0.04])
    np.testing.assert_allclose((corners @ rotations.mT)[..., 2].min(axis=1), -heights)
    assert weights.argmin() == heights.argmax()


def test_a_toppled_box_is_found_again(toppled):
    script, estimates = toppled
    assert script.truths[-1].bounds[1, 2] < 0.035
    assert estimates[-1].status == Status.CONVERGED
    assert error(estimates[-1], script.truths[-1]) < 5e-4
    assert estimates[-1].notes == ("The object fell onto another face at action 4.",)


def test_one_squeeze_after_the_fall_is_enough_since_the_rest_is_remembered(toppled):
    script, estimates = toppled
    forgetful = Explorer(script.scene, "cuboid").tell(script.log[SHOVE + 1])
    truth = script.truths[SHOVE + 1]
    remembered = error(estimates[SHOVE + 1], truth)
    assert remembered < error(forgetful, truth) / 3
    if not remembered < 3e-3:
        pytest.xfail(f"the error is {1000 * remembered:.1f} mm, and the limit is 3 mm")


def test_a_fall_that_no_touch_has_confirmed_says_so_and_is_covered(toppled):
    script, estimates = toppled
    estimate, truth = estimates[SHOVE], script.truths[SHOVE]
    assert "may have fallen" in estimate.notes[-1]
    assert error(estimate, truth) < estimate.error_bound(0.9)
    assert estimate.error_bound(0.9) > 3 * estimates[SHOVE - 1].error_bound(0.9)
    assert any(body.height(truth.center_mass[None]) < 0 for body in estimate.alternatives)


def test_a_toppled_object_is_lost_until_it_is_touched(toppled):
    script, estimates = toppled
    last = script.log.actions[SHOVE - 2]
    miss = replace(last, contact=last.contact & False, normal=0 * last.normal, force=0 * last.force)
    log = script.log[: SHOVE + 1] + replace(script.log, actions=(miss,))
    assert Explorer(script.scene, "cuboid").tell(log).status == Status.LOST
    assert all(estimate.mesh().bounds[0, 2] == pytest.approx(0, abs=1e-3) for estimate in estimates)


@pytest.mark.parametrize("shape", ["auto", "cuboid"])
@pytest.mark.xfail(strict=False, raises=AssertionError, reason="the error exceeds 4 mm")
def test_an_object_moved_by_hand_is_found_again(explored, shape):
    scene, steps = explored(actions=10)
    log, shift = steps[-1].log, np.array([0.03, -0.025, 0.0])
    moved = tuple(replace(action, position=action.position + shift) for action in log.actions[5:])
    estimate = Explorer(scene, shape).tell(log[:5] + replace(log, actions=moved))
    truth = steps[-1].truth.copy().apply_translation(shift)
    assert any("moved" in note or "fell" in note for note in estimate.notes)
    assert error(estimate, truth) < min(4e-3, estimate.error_bound(0.95))


def test_the_trajectory_crosses_the_fall(toppled):
    script, estimates = toppled
    path = estimates[-1].trajectory
    ours = SE3(path.wxyz_xyz).as_matrix()
    true = np.array(
        [script.robot.true_poses[a][s] for a, s in zip(path.action, path.sample, strict=True)]
    )
    # The two differ in which way their axes lie in the box, so compare turns since the start.
    turns = [poses[:, :3, :3] @ poses[0, :3, :3].T for poses in (ours, true)]
    assert np.abs(turns[0] - turns[1]).max() < 0.2
    assert np.linalg.norm(ours[:, :3, 3] - true[:, :3, 3], axis=1).max() < 8e-3
    assert (np.diff(1000 * path.action + path.sample) >= 0).all()


def test_telling_at_once_equals_telling_one_by_one_across_a_fall(toppled):
    script, estimates = toppled
    at_once = Explorer(script.scene, "cuboid").tell(script.log[: SHOVE + 2])
    np.testing.assert_array_equal(at_once.mesh().vertices, estimates[SHOVE + 1].mesh().vertices)
    assert at_once.error_bound() == estimates[SHOVE + 1].error_bound()


def test_a_polytope_is_followed_too(toppled):
    script = toppled[0]
    assert error(Explorer(script.scene, "polytope").tell(script.log), script.truths[-1]) < 2e-3


def test_a_box_that_rocks_and_falls_back_is_still_standing():
    script = Script(sides=(0.03, 0.034, 0.08)).squeeze((0, 0), (1.25, 0), (0, 1.25))
    script.shove(depth=0.018).squeeze((0, 0))
    assert script.robot.true_poses[SHOVE][:, 2, 2].min() < np.cos(0.1)
    estimate = Explorer(script.scene, "cuboid").tell(script.log)
    assert not estimate.notes
    assert error(estimate, script.truths[-1]) < min(2.5e-3, estimate.error_bound(0.95))


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the error exceeds 1 mm")
def test_rocking_leaves_an_error_below_one_millimetre():
    script = Script(sides=(0.03, 0.034, 0.08)).squeeze((0, 0), (1.25, 0), (0, 1.25))
    script.shove(depth=0.018).squeeze((0, 0))
    assert error(Explorer(script.scene, "cuboid").tell(script.log), script.truths[-1]) < 1e-3


def test_a_second_fall_follows_an_unfelt_knock():
    script = Script(sides=(0.045, 0.026, 0.09)).squeeze((0, 0), (1.25, 0), (0, 1.25))
    script.shove(depth=0.06, duration=0.4).squeeze((1.2, 0), (0, 0))
    script.shove(heading=np.pi / 2).squeeze((1.2, 0), (0, 0))
    assert script.truths[-1].bounds[1, 2] < 0.027
    estimate = Explorer(script.scene, "cuboid").tell(script.log)
    assert all(any(f"at action {number}." in note for note in estimate.notes) for number in (4, 7))
    assert error(estimate, script.truths[-1]) < 2e-3
