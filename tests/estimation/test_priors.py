"""A known model, a point cloud and the posterior's API, on objects simulated in Drake."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from pydrake.multibody.parsing import Parser
from pydrake.multibody.plant import MultibodyPlant
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import tactex
from book.priors.camera import capture_cloud
from tactex import SE3, Estimate, Explorer, InputError, Status
from tactex.cli import app
from tactex.estimation.default import EstimatorConfig
from tactex.estimation.default.cloud import convert_cloud
from tactex.estimation.model_file import MODEL_SUFFIXES
from tactex.experiments.objects import make_object
from tactex.experiments.settings import SETTINGS
from tactex.frames import Change
from tactex.point_cloud_file import MAX_POINTS
from tactex.robots.drake import DrakeRobot
from tactex.scene import Table
from tactex.shapes import Cuboid, Mesh
from tactex.shapes.compound import Compound
from tactex.shapes.convex import Convex
from tactex.shapes.measures import exact_bch
from tactex.shapes.meshing import build_mesh

SCENE = SETTINGS["fingers"].scene
TILTED = SCENE.model_copy(update={"table": Table(origin=(0.5, -0.2, 0.1), normal=(0.6, 0.0, 0.8))})
TO_ROBOT = Change.robot_from(TILTED.table)
FRAME = trimesh.transformations.compose_matrix(angles=(0.7, -1.1, 2.0), translate=(0.4, -0.2, 0.9))
BODY = make_object("hull", 0)
MODEL = BODY.copy().apply_transform(FRAME)
RADIUS = 0.028  # of the cylinder
FIT = ["fit", "touch.csv", "--scene", "scene.toml", "--mesh", "out.obj"]


def compute_error(estimate, truth):
    return exact_bch(estimate.mesh(), truth, samples=300)


def compute_exact_distance(mesh, points):
    return -trimesh.proximity.signed_distance(mesh.copy().apply_scale(1e3), 1e3 * points) / 1e3


def sample_points(mesh, count=300):
    return np.random.default_rng(0).uniform(*mesh.bounds + [[-0.01], [0.01]], (count, 3))


@pytest.fixture(scope="module")
def step(explored):
    """Six actions on `BODY`, planned without a prior."""
    return explored(object="hull", setting="fingers", shape="auto", actions=6)[1][-1]


@pytest.fixture(scope="module")
def known(step):
    return Explorer(SCENE, MODEL).tell(step.log)


@pytest.fixture(scope="module")
def cylinder(explored, tmp_path_factory):
    path = tmp_path_factory.mktemp("priors") / "cylinder.stl"
    trimesh.creation.cylinder(RADIUS, 0.06, sections=32).export(path)
    return explored(object=str(path), shape="auto", actions=6)[1][-1]


def test_model_in_an_arbitrary_frame_is_located(known, step):
    assert known.status == Status.CONVERGED and known.statistics["hypotheses"] == 1
    assert compute_error(known, step.truth) < min(1e-3, 2 * known.error_bound(0.9))
    placed = MODEL.copy().apply_transform(known.pose.as_matrix())
    np.testing.assert_allclose(known.mesh().bounds, placed.bounds, atol=1e-9)
    np.testing.assert_allclose(placed.center_mass, step.truth.center_mass, atol=1e-3)


def test_pose_covariance_predicts_the_scatter_of_the_samples(known):
    known, errors = replace(known, misfit=0.0), []
    vertices = known.mesh().vertices - known.pose.translation()
    for mesh in known.sample_meshes(len(known.alternatives)):
        centred = (each - each.mean(axis=0) for each in (mesh.vertices, vertices))
        rotation = Rotation.align_vectors(*centred)[0]
        origin = np.mean(mesh.vertices - rotation.apply(vertices), axis=0)
        errors.append([*origin - known.pose.translation(), *rotation.as_rotvec()])
    expected = known.calibration**2 * np.transpose(errors) @ errors / len(errors)
    sigma = np.sqrt(expected.diagonal())
    assert (np.abs(known.pose_covariance - expected) < 0.05 * np.outer(sigma, sigma)).all()
    assert np.linalg.eigvalsh(known.pose_covariance).min() > 0


def test_symmetric_model_keeps_several_hypotheses(explored):
    scene, (*_, step) = explored()
    estimate = Explorer(scene, make_object("cuboid", 0).apply_transform(FRAME)).tell(step.log)
    angles = np.linalg.norm(SE3(estimate.alternative_frames).rotation().log(), axis=1)
    assert estimate.statistics["hypotheses"] == 4  # a cuboid's proper symmetries
    assert (np.minimum(angles, np.pi - angles) < 0.1).all() and (angles > 3).any()
    assert compute_error(estimate, step.truth) < estimate.error_bound(0.9) < 3e-3
    assert np.trace(estimate.pose_covariance[3:, 3:]) > 1


@pytest.mark.parametrize("model", [make_object("hull", 1), MODEL.copy().apply_scale(1.1)])
def test_wrong_model_is_reported(step, model):
    estimate = Explorer(SCENE, model).tell(step.log)
    assert estimate.status == Status.POOR_FIT and "not this model" in " ".join(estimate.notes)
    assert compute_error(estimate, step.truth) < estimate.error_bound(0.9)


def test_model_rests_on_the_table_before_any_contact():
    estimate = Explorer(TILTED, MODEL).estimate
    for mesh in (estimate.mesh(), *estimate.sample_meshes(2)):
        assert TO_ROBOT.inverse.points(mesh.vertices)[:, 2].min() == pytest.approx(0, abs=1e-6)
    assert estimate.status == Status.NO_CONTACT and not estimate.primitives


@pytest.mark.parametrize("suffix", MODEL_SUFFIXES)
def test_exported_model_has_the_true_centre_and_inertia(known, step, tmp_path, suffix):
    tactex.write_model(known, tmp_path / f"model{suffix}", SCENE)
    plant = MultibodyPlant(0.0)
    Parser(plant).AddModels(str(tmp_path / f"model{suffix}"))
    plant.Finalize()
    body, context = plant.GetBodyByName("object"), plant.CreateDefaultContext()
    inertia = plant.CalcSpatialInertia(context, plant.world_frame(), [body.index()])
    np.testing.assert_allclose(inertia.get_com(), step.truth.center_mass, atol=1e-3)
    central = inertia.Shift(inertia.get_com()).CalcRotationalInertia().CopyToFullMatrix3()
    expected = step.truth.moment_inertia * SCENE.object.mass / step.truth.mass
    np.testing.assert_allclose(central, expected, atol=0.02 * expected.max())


@pytest.mark.parametrize("is_known", [False, True])
def test_cylinder_is_measured_within_its_stated_errors(cylinder, is_known):
    estimate, truth, scene = cylinder.estimate, cylinder.truth, SETTINGS["paper"].scene
    if is_known:
        estimate = Explorer(scene, truth.copy().apply_transform(FRAME)).tell(cylinder.log)
    (side,) = (each for each in estimate.primitives if each.kind == "cylinder")
    mean_radius = np.sqrt(truth.volume / 0.06 / np.pi)  # of the 32-sided prism
    assert abs(side.radius - mean_radius) < 3 * side.radius_sigma < 1e-3
    assert np.arccos(side.axis[2]) < 3 * side.axis_sigma < 0.1
    assert np.linalg.norm((side.point - truth.center_mass)[:2]) < 3 * side.point_sigma < 3e-3


def test_primitives_follow_the_frame_of_the_table(cylinder):
    moved = TO_ROBOT.estimate(cylinder.estimate)
    assert moved.primitives
    for before, after in zip(cylinder.estimate.primitives, moved.primitives, strict=True):
        np.testing.assert_allclose(after.point, TO_ROBOT.points(before.point), atol=1e-5)
        assert abs(after.axis @ TO_ROBOT.vectors(before.axis)) == pytest.approx(1)
        assert after.point_sigma == pytest.approx(before.point_sigma, rel=0.01)


@pytest.mark.parametrize(
    "shape", ["auto", "cuboid", "polytope", "union", pytest.param(MODEL, id="model")]
)
def test_sample_meshes_are_solids_on_their_alternatives(step, shape):
    estimate = Explorer(TILTED, shape).tell(TO_ROBOT.log(step.log[:1]))
    for mesh, body in zip(estimate.sample_meshes(2), estimate.alternatives, strict=False):
        assert mesh.is_volume and mesh.body_count == 1
        assert np.abs(compute_exact_distance(mesh, body.surface_points)).mean() < 3e-4


def test_mesh_of_overlapping_parts_has_their_volume():
    boxes = [[0, 0, 0], [0.08, 0.02, 0.03]], [[0, 0, 0], [0.02, 0.08, 0.03]]
    mesh = build_mesh(Compound(tuple(Convex.around(trimesh.bounds.corners(b)) for b in boxes)))
    assert mesh.is_volume and mesh.volume == pytest.approx(0.14 * 0.02 * 0.03, rel=0.03)


@pytest.mark.parametrize("name", ["skew", "part", "cup"])
def test_mesh_distance_matches_trimesh(name):
    mesh = make_object(name, 0)
    points = sample_points(mesh)
    distance, gradient = Mesh(mesh.vertices, mesh.faces).distance(points)
    np.testing.assert_allclose(distance, compute_exact_distance(mesh, points), atol=2e-4)
    assert np.abs(compute_exact_distance(mesh, points - distance[:, None] * gradient)).max() < 1e-6


def test_signed_distance_has_the_closed_form_mean_and_sigma():
    cube = Cuboid(np.full(3, 0.02))
    wider = [Convex.around(np.asarray(cube.vertices) * [scale, 1, 1]) for scale in (0.9, 1.1)]
    estimate = Estimate(cube, SE3.identity(), Status.CONVERGED, alternatives=tuple(wider))
    mean, sigma = estimate.compute_signed_distance([[0.03, 0, 0], [0, 0, 0.015]])
    np.testing.assert_allclose([mean, sigma], [[0.01, -0.005], [0.002, 0]], atol=1e-9)
    assert estimate.compute_signed_distance(np.zeros((0, 3)))[1].shape == (0,)
    assert len(estimate.sample_meshes(5)) == 5 and estimate.sample_meshes(0) == []
    bare = replace(estimate, alternatives=())
    assert np.isinf(bare.compute_signed_distance([0, 0, 0])[1])
    for call, message in [
        (lambda: estimate.compute_signed_distance([1, 2]), r"shape \(n, 3\)"),
        (lambda: estimate.compute_signed_distance([[0, 0, np.nan]]), "finite"),
        (lambda: estimate.sample_meshes(-1), "count must be"),
        (lambda: bare.sample_meshes(1), "no posterior"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_signed_distance_covers_the_truth(step):
    points = sample_points(step.truth)
    points = points[points[:, 2] > 0]
    mean, sigma = step.estimate.compute_signed_distance(points)
    errors = np.abs(mean - compute_exact_distance(step.truth, points))
    assert np.mean(errors < 2 * sigma) > 0.8 and np.median(sigma) < 4 * np.median(errors)


def test_estimate_file_keeps_the_posterior(cylinder, known, tmp_path):
    for estimate in (cylinder.estimate, known):
        tactex.write_estimate(estimate, tmp_path / "estimate.json")
        reopened = tactex.read_estimate(tmp_path / "estimate.json")
        sigma = np.sqrt(estimate.pose_covariance.diagonal())  # the file rounds to micrometres
        difference = reopened.pose_covariance - estimate.pose_covariance
        assert (np.abs(difference) < 1e-3 * np.outer(sigma, sigma)).all()
        assert list(map(str, reopened.primitives)) == list(map(str, estimate.primitives))
        (first,), (second,) = reopened.sample_meshes(1), estimate.sample_meshes(1)
        np.testing.assert_allclose(first.center_mass, second.center_mass, atol=1e-5)


@pytest.mark.parametrize("name", ["cuboid", "polytope", "union", "run/estimate"])
def test_released_estimate_answers_the_new_queries(name):
    estimate = tactex.read_estimate(Path(__file__).parents[1] / f"released/files/{name}.json")
    assert estimate.compute_signed_distance(estimate.mesh().vertices)[0] == pytest.approx(
        0, abs=1e-4
    )
    assert not estimate.primitives and np.isinf(estimate.pose_covariance.diagonal()).all()
    assert not estimate.alternatives or estimate.sample_meshes(1)[0].is_volume


@pytest.mark.parametrize("case", ["table", "no table", "outliers", "second object", "high table"])
def test_cloud_keeps_only_the_object(case):
    other = trimesh.creation.box(bounds=[[0.07, -0.05, 0], [0.13, 0.05, 0.08]])
    offset = [0, 0, 0.004 * (case == "high table")]
    share = 0.15 if case == "outliers" else 0.0
    cloud = capture_cloud(BODY + other if case == "second object" else BODY, 0, offset, share)
    cloud = cloud[cloud[:, 2] > 0.005] if case == "no table" else cloud
    (centre, normal, *_), free = convert_cloud(cloud, SCENE, EstimatorConfig())
    point = centre - SCENE.fingers.radius * normal - offset
    assert np.abs(compute_exact_distance(BODY, point)).max() < 3e-3
    assert np.ptp(point[:, 0]) > 0.7 * BODY.extents[0]
    assert compute_exact_distance(BODY, centre - offset).min() > 0.5 * SCENE.fingers.radius
    gap = compute_exact_distance(BODY, free.centre - offset) - SCENE.fingers.radius
    assert -1e-3 < gap.min() < 3e-3  # the silhouette's free space is close, and outside


def test_touch_corrects_a_miscalibrated_cloud_on_a_tilted_table():
    body = make_object("cuboid", 0)
    robot = DrakeRobot(TILTED, body)
    cloud = TO_ROBOT.points(capture_cloud(body, offset=[0.002, -0.002, 0.003]))
    explorer = Explorer(TILTED, point_cloud=cloud)

    def compute_top_error():
        top = TO_ROBOT.points(TO_ROBOT.inverse.points(robot.true_mesh().center_mass) * [1, 1, 2])
        return abs(explorer.estimate.compute_signed_distance(top)[0])

    assert explorer.estimate.status == Status.NO_CONTACT and compute_top_error() > 2e-3
    before = compute_error(explorer.estimate, robot.true_mesh())
    for _ in range(6):
        estimate = explorer.tell(robot.execute(explorer.ask()))
    assert estimate.status == Status.CONVERGED and compute_top_error() < 1e-3
    assert compute_error(estimate, robot.true_mesh()) < min(before / 2, estimate.error_bound(0.9))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": MODEL.copy().apply_scale(1000)}, "If its unit is mm"),
        ({"point_cloud": np.zeros((0, 3))}, "is empty"),
        ({"point_cloud": np.broadcast_to(0.01, (MAX_POINTS + 1, 3))}, "the limit is 5,000,000"),
        ({"point_cloud": 1000 * BODY.vertices}, "Convert the unit to metres"),
        ({"point_cloud": sample_points(BODY) + 1}, "in the robot's frame"),
        ({"point_cloud": capture_cloud(BODY.copy().apply_translation([1, 0, 0]))}, "are needed"),
        ({"shape": MODEL, "method": "paper"}, 'needs the estimator "default"'),
    ],
)
def test_explorer_rejects_a_bad_prior(arguments, message):
    with pytest.raises(InputError, match=message):
        Explorer(SCENE, **arguments)


@pytest.fixture
def input_directory(step, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tactex.write_log(step.log, "touch.csv")
    tactex.write_scene(SCENE, "scene.toml")
    MODEL.copy().apply_scale(1000).export("part.stl")


@pytest.mark.usefixtures("input_directory")
def test_fit_reads_a_model_in_millimetres_with_a_cloud(step):
    trimesh.PointCloud(capture_cloud(BODY, offset=[0.002, 0, 0.002])).export("cloud.ply")
    options = ["--known-mesh", "part.stl", "--units", "mm", "--point-cloud", "cloud.ply"]
    result = CliRunner().invoke(app, FIT + options, catch_exceptions=False)
    assert "status:      converged" in result.stdout
    assert exact_bch(trimesh.load_mesh("out.obj"), step.truth, 300) < 1e-3


@pytest.mark.usefixtures("input_directory")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--known-mesh part.stl", "^part.stl: .* If its unit is mm.*--units"),
        ("--known-mesh part.stl --units nm", "unknown unit 'nm'"),
        ("--known-mesh part.stl --shape cuboid", "--shape cuboid cannot be given"),
        ("--known-mesh part.stl --method paper", "need --method default"),
        ("--units mm", "unit of --known-mesh"),
        ("--point-cloud empty.npy", "^empty.npy: the point cloud is empty"),
        ("--point-cloud large.npy", "^large.npy: .* the limit is 5,000,000"),
        ("--point-cloud far.npy", "^far.npy: 0 of its 300 points"),
    ],
)
def test_fit_rejects_a_bad_prior(options, message):
    np.save("empty.npy", np.zeros((0, 3)))
    np.save("far.npy", sample_points(BODY) + 1)
    if "large" in options:
        np.save("large.npy", np.ones((MAX_POINTS + 1, 3), np.int8))
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, FIT + options.split(), catch_exceptions=False)
    assert not Path("out.obj").exists()
