"""The grasp margin against closed forms, and against the simulated lift."""

import numpy as np
import pytest
import trimesh

from book.priors.grasping import FRICTION, GRIP_FORCE, WEIGHT, compute_margins, select_grasp
from book.priors.lifting import LIFT_HEIGHT, simulate_lift

BAR = trimesh.creation.box(bounds=[[-0.02, -0.06, 0], [0.02, 0.06, 0.03]])


def test_centred_grasp_has_the_closed_form_margin_and_lifts():
    grasp = np.array([0, 0, 0.002, 0])
    expected = 1 - WEIGHT / (2 * FRICTION * GRIP_FORCE)
    assert compute_margins(BAR, grasp[None])[0] == pytest.approx(expected, abs=0.05)
    assert simulate_lift(BAR, grasp)[0] == pytest.approx(LIFT_HEIGHT, abs=0.015)


@pytest.mark.parametrize(
    "grasp",
    [[0, 0, 0.002, np.pi / 2], [0.1, 0, 0.002, 0], [0, 0.05, 0.002, 0]],
    ids=["too wide", "empty", "far from the centre of mass"],
)
def test_bad_grasp_has_a_negative_margin_and_fails(grasp):
    assert compute_margins(BAR, np.array([grasp]))[0] < 0
    assert simulate_lift(BAR, np.array(grasp))[0] < 0.02


def test_selection_counts_samples_before_it_compares_margins():
    assert select_grasp(np.array([[0.9, 0.1, 0.2], [-0.1, 0.1, 0.1]])) == 2
