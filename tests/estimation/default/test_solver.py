"""The linear-time solver against a dense one, and the factors against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tactex.estimation.default import DefaultEstimator
from tactex.estimation.default.factors import _whiten_vector, transform_to_body
from tactex.estimation.default.objective import build_factors


@pytest.fixture(scope="module")
def graph(explored):
    scene, steps = explored(setting="slippery")
    estimator = DefaultEstimator(scene)
    estimator.update(steps[2].log)
    return estimator.graph


def compute_dense_jacobian(graph):
    """Central differences of all residuals at once, with the robust weights held fixed."""
    factors, layout, degrees = build_factors(graph), graph.solution.layout, 4.0
    weights = []
    for factor in factors:
        residuals = factor.evaluate(graph.values)
        square = np.vecdot(residuals, residuals)[:, None]
        robust = np.sqrt((degrees + residuals.shape[1]) / (degrees + square))
        weights.append(robust if factor.is_robust else 1.0)

    def evaluate(step):
        values = {name: graph.values[name] + np.append(step, 0)[layout[name]] for name in layout}
        pairs = zip(factors, weights, strict=True)
        return np.concatenate([(weight * each.evaluate(values)).ravel() for each, weight in pairs])

    steps = 1e-8 * np.eye(1 + max(index.max() for index in layout.values()))
    return np.column_stack([evaluate(step) - evaluate(-step) for step in steps]) / 2e-8


def test_marginals_match_the_dense_normal_equations(graph):
    jacobian = compute_dense_jacobian(graph)
    information, hessian = jacobian.T @ jacobian, graph.solution.hessian
    scale = np.sqrt(np.diag(information))
    expected = np.linalg.inv(information / np.outer(scale, scale) + 1e-9 * np.eye(len(scale)))
    covariance = hessian.solve(np.eye(len(scale))) * np.outer(scale, scale)
    np.testing.assert_allclose(np.diag(covariance), np.diag(expected), rtol=0.02)
    root = hessian.transform_noise(np.eye(len(scale))) * scale[:, None]
    np.testing.assert_allclose(root @ root.T, covariance, atol=1e-6 * np.abs(covariance).max())


def test_solver_reports_whether_it_converged(graph):
    poses = graph.values["poses"] + np.linspace(0, 2e-3, len(graph.values["poses"]))[:, None]
    disturbed = replace(graph, values=graph.values | {"poses": poses})
    assert not disturbed.solve(iteration_count=0).solution.has_converged
    solution = disturbed.solve(iteration_count=60).solution
    assert solution.has_converged and solution.cost < graph.solution.cost + 5


@pytest.mark.parametrize("seed", range(5))
def test_whitening_gives_the_mahalanobis_length(seed):
    rng = np.random.default_rng(seed)
    vector, axes, sigma = rng.normal(size=3), rng.normal(size=(3, 3)), rng.random() + 0.1
    expected = vector @ np.linalg.solve(sigma**2 * np.eye(3) + axes.T @ axes, vector)
    np.testing.assert_allclose(np.sum(_whiten_vector(vector, list(axes), sigma) ** 2), expected)


@pytest.mark.parametrize("seed", range(5))
def test_pose_is_a_yaw_after_a_rotation_about_the_rim(seed):
    rng = np.random.default_rng(seed)
    pose, base, (point, normal) = (
        0.3 * rng.normal(size=5),
        np.array([0.1, -0.2, 0.3]),
        rng.normal(size=(2, 3)),
    )
    lean, yaw = Rotation.from_rotvec([-pose[4], pose[3], 0]), Rotation.from_euler("z", pose[2])
    rim = np.append(base[:2] + base[2] * pose[3:] / np.linalg.norm(pose[3:]), 0)
    world = yaw.apply(lean.apply(point - rim) + rim) + [*pose[:2], 0]
    ours = transform_to_body(world, (yaw * lean).apply(normal), pose, base)
    np.testing.assert_allclose(ours, [point, normal], atol=1e-3)
