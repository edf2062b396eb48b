"""SO3 and SE3 against SciPy and finite differences, with NumPy and with JAX arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import RigidTransform, Rotation

from tactex import SE3, SO3

# Zero, both sides of the switch to a Taylor series, and nearly half a turn.
ANGLES = np.array([0.0, 1e-12, 9e-5, 1.1e-4, 1.9e-4, 2.1e-4, 0.5, 3.0, np.pi - 1e-7])
ROTATION_VECTORS = ANGLES[:, None] * Rotation.random(len(ANGLES), rng=0).apply([1, 0, 0])
pytestmark = pytest.mark.parametrize("to_array", [np.asarray, jnp.asarray])


def test_exp_and_log_agree_with_scipy(to_array):
    rotation = SO3.exp(to_array(ROTATION_VECTORS))
    expected = Rotation.from_rotvec(ROTATION_VECTORS).as_matrix()
    np.testing.assert_allclose(rotation.as_matrix(), expected, atol=1e-14)
    for sign in (1, -1):
        np.testing.assert_allclose(SO3(sign * rotation.wxyz).log(), ROTATION_VECTORS, atol=1e-14)
    assert type(rotation.wxyz) is type(to_array(ANGLES))


def test_transforms_agree_with_scipy(to_array):
    rng = np.random.default_rng(0)
    first, second = (RigidTransform.from_exp_coords(rng.normal(size=(5, 6))) for _ in range(2))
    a, b = (SE3(to_array(SE3.from_matrix(one.as_matrix()).wxyz_xyz)) for one in (first, second))
    points = rng.normal(size=(5, 3))
    expected = (first * second.inv()).as_matrix()
    np.testing.assert_allclose((a @ b.inverse()).as_matrix(), expected, atol=1e-14)
    np.testing.assert_allclose(a @ points, first.apply(points), atol=1e-14)
    np.testing.assert_allclose(SE3(a.wxyz_xyz[0]) @ points, first[0].apply(points), atol=1e-14)


def test_constructors_give_the_expected_transform(to_array):
    pose = SE3.from_rotation_and_translation(SO3.from_z_radians(np.pi / 2), to_array([1, 2, 3]))
    np.testing.assert_allclose(pose @ [1, 0, 0], [1, 3, 3])
    np.testing.assert_allclose((SE3.identity() @ pose).wxyz_xyz, pose.wxyz_xyz)
    assert SE3.from_translation(to_array([1, 2, 3])).wxyz_xyz.tolist() == [1, 0, 0, 0, 1, 2, 3]


def test_jacobians_match_finite_differences_at_every_angle(to_array):
    def transform(vector):
        pose = SE3.from_rotation_and_translation(SO3.exp(vector), vector)
        return pose.inverse() @ to_array([0.1, 0.2, 0.3]) + pose.rotation().log()

    vectors, step = ROTATION_VECTORS[:-1], 1e-6
    differences = [transform(vectors + d) - transform(vectors - d) for d in step * np.eye(3)]
    jacobians = jax.jit(jax.vmap(jax.jacrev(transform)))(vectors)
    np.testing.assert_allclose(jacobians, np.stack(differences, axis=-1) / (2 * step), atol=1e-8)
