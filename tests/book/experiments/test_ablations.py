import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from book.experiments import arms, plans
from tactex import SE3
from tactex.contact.physics import Physics
from tactex.contact.violation import Model, Weights
from tactex.estimation.estimate import Estimate, Status, Trajectory
from tactex.estimation.paper.samples import gather
from tactex.experiments.settings import SETTINGS
from tactex.experiments.tables import job_for
from tactex.planning.actions import outward
from tactex.planning.information import ANGLE_SPREAD, LENGTH_SPREAD
from tactex.shapes import Cuboid
from tactex.touch_log import Action, TouchLog

SCENE = SETTINGS["slippery"].scene
COUNT = 5


@pytest.fixture(scope="module")
def push():
    """One finger slides a cube along x, off centre."""
    shape, time = Cuboid(jnp.full(3, 0.02)), np.arange(COUNT) / 30
    poses = np.tile([1.0, 0, 0, 0, 0, 0, 0.02], (COUNT, 1))
    poses[:, 4] = 0.1 * time
    position = (poses[:, 4:] + [-0.02 - SCENE.fingers.radius, 0.008, 0.003])[:, None]
    yes, normal = np.ones((COUNT, 1), bool), np.tile([-1.0, 0, 0], (COUNT, 1, 1))
    log = TouchLog(("0",), (Action(time, position, yes, yes, yes, normal, 0 * normal),))
    path = Trajectory(np.zeros(COUNT, int), np.arange(COUNT), time, poses)
    estimate = Estimate(shape, SE3(jnp.array(poses[-1])), Status.CONVERGED, path)
    return estimate, log, Model(Physics.of(SCENE, shape))


def readings_of(estimate, log, model):
    poses = estimate.trajectory.wxyz_xyz
    return plans._in_blocks(plans._each_reading, estimate.shape, model, poses, gather(log)[0])


def test_marginalising_equals_inverting_the_whole_trajectory(push):
    spread = np.repeat([LENGTH_SPREAD, ANGLE_SPREAD], 3)
    tie = np.diag(2 * 100 * np.asarray(push[2].physics.masses) * (30 * spread) ** 2)
    chain = np.diff(np.eye(COUNT), axis=0)
    whole = np.zeros((3 + 6 * COUNT, 3 + 6 * COUNT))
    whole[3:, 3:] = np.kron(chain.T @ chain, tie)
    for index, reading in enumerate(readings_of(*push)):
        rows = np.r_[:3, 3 + 6 * index : 9 + 6 * index]
        whole[np.ix_(rows, rows)] += reading
    whole[rows, rows] += 1
    expected = np.linalg.inv(whole)[np.ix_(rows, rows)]
    found = np.linalg.inv(plans.marginalised_information(*push) + np.eye(9))
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_rigid_tie_is_the_identity_jacobian(push):
    estimate, log, model = push
    rigid = model._replace(weights=Weights(position=1e10))
    found = plans.marginalised_information(estimate, log, rigid)
    np.testing.assert_allclose(found, readings_of(*push).sum(axis=0), atol=1e-2)


def test_a_pushed_object_follows_the_finger_whatever_its_pose_was(push):
    """A longer or a nearer cube meets the finger sooner, and nothing fixes its y."""
    estimate, log, model = push
    samples = gather(log)[0]
    before = plans._states_before(estimate.trajectory.wxyz_xyz, samples)
    steps = plans._in_blocks(plans.step_sensitivities, estimate.shape, model, before, samples)
    by_shape, by_pose = steps[-1, :3, :3], steps[-1, :3, 3:6]
    assert by_pose[0, 0] < 0.97
    assert by_pose[0, 0] + by_shape[0, 0] == pytest.approx(1, abs=0.02)
    assert by_pose[1, 1] == pytest.approx(1, abs=0.1)

    known = plans.differentiated_information(*push) + np.eye(9)
    assert np.linalg.eigvalsh(known).min() > 0
    gap = np.array([-1.0, 0, 0, 1, 0, 0, 0, 0, 0])
    assert gap @ np.linalg.solve(known, gap) < 0.2 < np.linalg.inv(known)[1, 1]


def test_spread_touches_keep_to_the_bounds_and_apart():
    angles = np.array([plans.Spread(SCENE).angles(action) for action in range(5)])
    low, high = np.array([SCENE.actions.azimuth, SCENE.actions.elevation]).T
    assert ((low - 1e-12 <= angles) & (angles <= high + 1e-12)).all()
    directions = outward(SCENE.actions, angles[..., 0], angles[..., 1]).reshape(-1, 3)
    assert pdist(directions).min() > 2 * np.sin(np.radians(30) / 2)


def test_ablations_differ_from_each_other_and_share_their_baseline():
    keys = {name: job_for(arm.trial).key() for name, arm in arms.ablations().items()}
    assert len(set(keys.values())) == len(keys)
    assert keys["baseline"] == job_for(arms.CUBOID).key()
