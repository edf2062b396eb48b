import jax
import numpy as np
import pytest

from tactex import SO3
from tactex.contact.physics import Physics
from tactex.contact.violation import Model
from tactex.planning.information import (
    ANGLE_SPREAD,
    LENGTH_SPREAD,
    expected_gain,
    information,
)
from tactex.shapes import Cuboid

MODEL = Model(Physics(finger_radius=0.01, inertia=np.ones(3)))


def test_fisher_information_is_the_covariance_of_the_score():
    rng, sensor = np.random.default_rng(0), MODEL.likelihood
    half, turn, centre = np.array([0.02, 0.015, 0.025]), SO3.exp(np.array([0.1, 0, 0.7])), 0.03
    # Two faces, two edges and a corner, from slightly inside to slightly clear.
    local = 1e-3 * np.array([[30, 5, 3], [4, -27, 9], [28, 22, 0], [-3, 20, 32], [-26, 21, 31.0]])
    fingers = turn @ local + centre

    def predict(change):
        rotation = SO3.exp(ANGLE_SPREAD * change[6:]) @ turn
        points = rotation.inverse() @ (fingers - centre - LENGTH_SPREAD * change[3:6])
        distance, normal = Cuboid(half + LENGTH_SPREAD * change[:3]).distance(points)
        return distance - 0.01, rotation @ normal

    def loss(change, contact, measured):
        gap, normal = predict(change)
        return sum(
            sensor.contact_loss(gap, contact) + contact * sensor.normal_loss(normal, measured)
        )

    gap, normal = jax.jit(predict)(np.zeros(9))
    contact = rng.random((100_000, 5)) < sensor.contact_probability(gap)
    measured = normal + np.sqrt(sensor.normal_variance) * rng.normal(size=(100_000, 5, 3))
    scores = jax.jit(jax.vmap(jax.grad(loss), (None, 0, 0)))(np.zeros(9), contact, measured)

    pose = np.array([[*turn.wxyz, centre, centre, centre]])
    fisher = information(Cuboid(half), pose, fingers[None], np.ones((1, 5), bool), MODEL)
    scale = np.sqrt(np.outer(np.diag(fisher), np.diag(fisher)))
    np.testing.assert_allclose(np.cov(scores.T) / scale, fisher / scale, atol=0.02)


def test_gain_is_the_drop_in_gaussian_entropy():
    from scipy.stats import multivariate_normal

    observed, fisher = (rows.T @ rows for rows in np.random.default_rng(0).normal(size=(2, 2, 4)))
    before, after = (
        multivariate_normal(cov=np.linalg.inv(known + np.eye(4))).entropy()
        for known in (observed, observed + fisher)
    )
    assert expected_gain(observed, fisher) == pytest.approx(before - after)
