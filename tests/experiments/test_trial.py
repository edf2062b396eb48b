"""Whole simulated trials of the default method."""

from tactex.experiments.rig import rig_scene
from tactex.experiments.trial import Trial, explore


def test_stiff_arm_explores_a_cup_within_the_force_limit_and_its_shaft_touches_nothing():
    steps = list(explore(Trial("cup", "stylus", "auto", actions=16, seed=1000)))
    assert sum(action.contact.any() for action in steps[-1].log.actions) >= 3
    assert 0 < max(step.peak_force for step in steps) < rig_scene("stylus").workspace.max_force
    assert min(step.shaft_clearance for step in steps) > 0
