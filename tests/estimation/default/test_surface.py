"""The surface model, given true poses, against solids whose shape is known."""

from dataclasses import replace

import numpy as np
import pytest

from book.better.solids import KINDS, make_solid, simulate_touches
from tactex import Estimate, Status
from tactex.estimation.default import EstimatorConfig
from tactex.estimation.default.keyframes import concatenate, select_rows
from tactex.estimation.default.surface.cells import label_cells
from tactex.estimation.default.surface.convex import infer_polytope
from tactex.estimation.default.surface.free_form import infer_free_form
from tactex.estimation.default.surface.gaussian_process import ImplicitSurface
from tactex.estimation.default.surface.observations import FreeSpace
from tactex.estimation.default.surface.patches import (
    PATCH_TYPES,
    compute_monomials,
    evaluate_quadrics,
    fit_patches,
)
from tactex.estimation.default.surface.union import infer_union
from tactex.experiments.objects import make_object
from tactex.shapes.measures import exact_bch

NO_FREE_SPACE = FreeSpace(np.zeros((0, 3)), np.zeros(0))


def make_case(kind, count=40, seed=0):
    rng = np.random.default_rng(seed)
    solid = make_solid(kind, rng)
    return solid, simulate_touches(solid, count, rng)


def infer_estimate(data, infer=infer_free_form, **options):
    config = EstimatorConfig(**{"mesh_refinement": 2} | options)
    posterior = infer(data, config, np.random.default_rng(0))
    return Estimate(
        posterior.shape,
        posterior.body_from_shape,
        Status.CONVERGED,
        alternatives=posterior.samples,
        statistics=posterior.statistics,
        calibration=config.calibration,
    )


@pytest.mark.parametrize("kind", KINDS)
def test_estimate_is_watertight_and_beats_the_gaussian_process(kind):
    solid, data = make_case(kind)
    mesh, smooth = (infer_estimate(data, use_patches=flag).mesh() for flag in (True, False))
    assert mesh.is_volume and mesh.bounds[0, 2] == pytest.approx(0, abs=1e-3)
    assert exact_bch(mesh, solid, 300) < min(1e-3, exact_bch(smooth, solid, 300) + 1e-4)


def test_bound_covers_the_error_at_the_stated_frequency():
    is_covered = []
    for seed, (kind, count) in enumerate((kind, n) for kind in KINDS for n in (4, 8, 16, 32)):
        solid, data = make_case(kind, count, seed)
        estimate = infer_estimate(data)
        is_covered.append(exact_bch(estimate.mesh(), solid, 200) <= estimate.error_bound(0.9))
    assert np.mean(is_covered) >= 0.8


def test_can_is_one_cylinder_of_the_true_radius_and_one_level_plane():
    solid, data = make_case("can")
    patches = fit_patches(data.observations, data.prior_width, EstimatorConfig())
    names = [list(PATCH_TYPES)[index] for index in patches.type_index]
    assert names == ["upright circular cylinder", "level plane"]
    constant, x, y, _, square = patches.coefficients[0, :5]
    radius = patches.radius * np.sqrt((x**2 + y**2) / (4 * square**2) - constant / square)
    assert radius == pytest.approx(solid.extents[0] / 2, abs=2e-4)
    assert patches.missing_mass == 1 / 42


@pytest.mark.parametrize("seed", range(3))
def test_quadric_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    point, coefficients = rng.normal(size=3), rng.normal(size=10)
    value, gradient = evaluate_quadrics(point, coefficients)
    forward, backward = (compute_monomials(point + sign * np.eye(3)) for sign in (1, -1))
    assert value == pytest.approx(compute_monomials(point) @ coefficients)
    np.testing.assert_allclose(gradient, (forward - backward) @ coefficients / 2)


def test_result_scales_with_the_object():
    data = replace(make_case("bracket")[1], free_space=NO_FREE_SPACE)
    point, _, sigma, *_ = data.observations
    observations = data.observations._replace(point=8 * point, position_sigma=8 * sigma)
    larger = replace(data, observations=observations, width_range=(0.16, 1.6))
    large, small = (infer_estimate(each).mesh().volume for each in (larger, data))
    assert large == pytest.approx(8**3 * small, rel=1e-3)


def test_walls_touched_at_one_height_keep_their_corners():
    solid, data = make_case("box", 120)
    point, normal = data.observations[:2]
    walls = select_rows(data.observations, (np.abs(normal[:, 2]) < 0.5) & (point[:, 2] < 0.024))
    estimate = infer_estimate(replace(data, observations=walls, free_space=NO_FREE_SPACE))
    corners = solid.vertices * [1, 1, 0] + [0, 0, 0.02]
    assert np.abs(estimate.shape.distance(estimate.pose.inverse() @ corners)[0]).max() < 2.5e-3


def test_free_space_lowers_an_untouched_top():
    _, data = make_case("can")
    point, normal = data.observations[:2]
    walls = select_rows(data.observations, (np.abs(normal[:, 2]) < 0.5) & (point[:, 2] < 0.03))
    centre = np.array([[0.0, 0.0, 0.04]])
    estimates = (
        infer_estimate(replace(data, observations=walls, free_space=space))
        for space in (FreeSpace(centre, np.array([0.01])), NO_FREE_SPACE)
    )
    free, full = (each.shape.distance(each.pose.inverse() @ centre)[0] for each in estimates)
    assert free > 0.008 > full


@pytest.mark.parametrize("infer", [infer_free_form, infer_polytope, infer_union])
@pytest.mark.parametrize("count", [1, 2, 300])
def test_any_number_of_contacts_gives_a_solid(infer, count):
    estimate = infer_estimate(make_case("ball", count)[1], infer, sample_count=4)
    assert estimate.mesh().is_watertight and estimate.mesh().volume > 0
    assert 0 < estimate.error_bound() < 0.2


def test_process_matches_values_and_finite_difference_gradients_at_contacts():
    _, data = make_case("ball", 12)
    observations = fit_patches(data.observations, data.prior_width, EstimatorConfig()).observations
    exact = observations._replace(position_sigma=np.zeros(12), normal_sigma=np.zeros(12))
    config, step = EstimatorConfig(process_position_sigma=1e-6, process_normal_sigma=1e-6), 2e-3
    queries = (exact.point + step * np.vstack([np.eye(3), -np.eye(3)])[:, None]).reshape(-1, 3)
    process = ImplicitSurface(exact, NO_FREE_SPACE, config, np.random.default_rng(0))
    forward, backward = np.vstack(process.sample(queries)).reshape(-1, 2, 3, 12).swapaxes(0, 1)
    np.testing.assert_allclose(forward + backward, 0, atol=3e-4)
    assert np.abs((forward - backward) / (2 * step) - exact.normal.T).max() < 0.02
    assert process.predict(exact.point)[1].max() < 1e-3 < process.predict(2 * exact.point)[1].min()


def test_union_of_a_bracket_has_its_notch():
    solid, data = make_case("bracket", 60)
    estimate = infer_estimate(data, infer_union)
    assert 2 <= len(estimate.shape.parts) <= 8 and estimate.mesh().is_watertight
    assert exact_bch(estimate.mesh(), solid, 300) < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_every_convex_sample_holds_the_contacts_and_stands_on_the_table(seed):
    data = simulate_touches(make_object("hull", seed), 14, np.random.default_rng(seed))
    for sample in infer_estimate(data, infer_polytope).alternatives:
        assert sample.height(data.observations.point).max() < 1.5e-3
        assert sample.vertices[:, 2].min() == pytest.approx(0, abs=1e-9)


def test_symmetry_gives_a_dodecahedron_its_underside():
    solid = make_object("dodecahedron", 0).apply_scale(1.5)
    data = simulate_touches(solid, 10, np.random.default_rng(0))  # too few to meet every low face
    symmetric, plain = (
        exact_bch(infer_estimate(data, infer_polytope, use_symmetry=flag).mesh(), solid, 300)
        for flag in (True, False)
    )
    assert symmetric < plain / 2


def test_cells_keep_a_corner_that_the_votes_round_off():
    points = np.random.default_rng(0).uniform(-2, 2, (4000, 3))
    planes = np.zeros((6, 10))
    planes[:, 0], planes[:, 1:4] = -1, np.vstack([np.eye(3), -np.eye(3)])
    votes = np.linalg.norm(points, axis=1) - 1.1
    distance = label_cells(planes @ compute_monomials(points).T, np.sign(votes))
    expected = np.abs(points).max(axis=1) - 1
    np.testing.assert_array_equal(distance < 0, expected < 0)
    np.testing.assert_allclose(distance[expected < 0], expected[expected < 0])


def test_free_space_that_covers_every_contact_still_leaves_a_solid():
    data = replace(make_case("can", 3)[1], free_space=FreeSpace(np.zeros((1, 3)), np.ones(1)))
    estimate = infer_estimate(data, sample_count=2)
    assert estimate.mesh().is_volume
    assert all(len(sample.vertices) for sample in estimate.alternatives)


@pytest.mark.parametrize("infer", [infer_free_form, infer_union])
def test_contacts_far_above_the_table_give_a_solid_that_stands_on_it(infer):
    _, data = make_case("ball", 30)
    point, normal = data.observations[:2]
    both = concatenate(
        [
            data.observations,
            data.observations._replace(
                point=[1, 1, -1] * point + [0, 0, 0.054], normal=[1, 1, -1] * normal
            ),
        ]
    )
    raised = both._replace(point=both.point + [0, 0, 0.03])
    estimate = infer_estimate(replace(data, observations=raised, free_space=NO_FREE_SPACE), infer)
    assert estimate.mesh().bounds[0, 2] == pytest.approx(0, abs=1e-4)
