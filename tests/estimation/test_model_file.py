import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from pydrake.geometry import AddRigidHydroelasticProperties, HalfSpace, ProximityProperties, Sphere
from pydrake.math import RigidTransform
from pydrake.multibody.parsing import Parser
from pydrake.multibody.plant import AddMultibodyPlantSceneGraph, CoulombFriction
from pydrake.multibody.tree import SpatialInertia
from pydrake.systems.analysis import Simulator
from pydrake.systems.framework import DiagramBuilder

from tactex import SE3, SO3, Estimate, InputError, Status
from tactex.estimation.model_file import MODEL_SUFFIXES, write_model
from tactex.experiments.settings import SETTINGS
from tactex.shapes import Cuboid, Mesh, Polytope, Union, surface

POSE = SE3.from_rotation_and_translation(SO3.from_z_radians(0.5), jnp.array([0.1, 0.2, 0.015]))
ARMS = [[[0, 0, -0.015], [0.08, 0.02, 0.015]], [[0, 0, -0.015], [0.02, 0.08, 0.015]]]
PARTS = (Polytope(jnp.array(trimesh.bounds.corners(arm))) for arm in ARMS)
ELL = Estimate(Union(tuple(PARTS)), POSE, Status.CONVERGED)


def load_model(path):
    builder = DiagramBuilder()
    plant, geometry = AddMultibodyPlantSceneGraph(builder, 1e-3)
    parser = Parser(plant)
    parser.SetStrictParsing()
    parser.AddModels(str(path))
    return builder, plant, geometry.model_inspector(), plant.GetBodyByName("object")


def add_table(plant):
    table = ProximityProperties()
    table.AddProperty("material", "coulomb_friction", CoulombFriction(0.46, 0.46))
    AddRigidHydroelasticProperties(table)
    plant.RegisterCollisionGeometry(plant.world_body(), RigidTransform(), HalfSpace(), "t", table)


def test_an_ell_rests_on_a_table_and_a_ball_rolls_into_its_notch(tmp_path):
    path = tmp_path / "<my> & {{ell}}::é.sdf"
    write_model(ELL, path, SETTINGS["paper"].scene)
    builder, plant, _, ell = load_model(path)
    add_table(plant)
    ball = plant.AddRigidBody(
        "ball", plant.AddModelInstance("ball"), SpatialInertia.SolidSphereWithMass(0.01, 0.01)
    )
    plant.RegisterCollisionGeometry(ball, RigidTransform(), Sphere(0.01), "ball", CoulombFriction())
    plant.Finalize()
    simulator = Simulator(builder.Build())
    context = plant.GetMyContextFromRoot(simulator.get_mutable_context())
    start, notch = (np.asarray(POSE @ jnp.array([at, at, -0.005])) for at in (0.08, 0.03))
    plant.SetFreeBodyPose(context, ball, RigidTransform(start))
    plant.SetVelocities(context, ball.model_instance(), [0, 0, 0, *(2 * (notch - start))])
    misses = []
    for time in np.arange(0.01, 1, 0.01):
        simulator.AdvanceTo(time)
        misses.append(np.linalg.norm(ball.EvalPoseInWorld(context).translation() - notch))
    assert min(misses) < 1e-3  # the hull would have stopped it 38 mm short
    assert np.abs(ell.EvalPoseInWorld(context).GetAsMatrix4() - POSE.as_matrix()).max() < 1e-3


def test_overlapping_parts_count_once_in_the_inertia(tmp_path):
    write_model(ELL, tmp_path / "ell.sdf", SETTINGS["paper"].scene)
    _, plant, inspector, ell = load_model(tmp_path / "ell.sdf")
    expected = SpatialInertia.Zero()
    for sides, centre in [((0.08, 0.02), (0.04, 0.01)), ((0.02, 0.06), (0.01, 0.05))]:
        box = SpatialInertia.SolidBoxWithDensity(0.5 / (0.14 * 0.02 * 0.03), *sides, 0.03)
        expected += box.Shift(-np.array([*centre, 0]))
    found = ell.default_spatial_inertia().CopyToFullMatrix6()
    np.testing.assert_allclose(found, expected.CopyToFullMatrix6(), rtol=1e-5, atol=1e-9)
    parts = map(inspector.GetProximityProperties, plant.GetCollisionGeometriesForBody(ell))
    frictions = [part.GetProperty("material", "coulomb_friction") for part in parts]
    assert [friction.dynamic_friction() for friction in frictions] == [0.46, 0.46]


def test_drake_loads_a_part_whose_corners_all_but_line_up(tmp_path):
    base = trimesh.bounds.corners([[-0.03, -0.02, 0], [0.05, 0.01, 0.01]])
    sliver = [[51.76881, 18.93768, 17.67452], [51.76871, 18.93783, 17.67453]]
    sliver += [[51.76928, 18.93698, 17.67446], [-34.11725, 23.64323, 18.2329]]
    part = Polytope(jnp.array([*base, *np.divide(sliver, 1000)]))
    write_model(Estimate(part, POSE, Status.CONVERGED), tmp_path / "part.sdf")
    volume = trimesh.convex.convex_hull(np.array(part.vertices)).volume
    assert load_model(tmp_path / "part.sdf")[3].default_mass() == pytest.approx(
        1000 * volume, rel=1e-3
    )


def test_a_second_model_leaves_the_first_whole_and_an_unknown_mass_is_waters(tmp_path):
    write_model(Estimate(Cuboid(jnp.full(3, 0.05)), POSE, Status.CONVERGED), tmp_path / "a.sdf")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    write_model(ELL, tmp_path / "b.sdf")
    assert all(path.read_bytes() == content for path, content in before.items())
    assert load_model(tmp_path / "a.sdf")[3].default_mass() == pytest.approx(1.0)


@pytest.mark.parametrize("name", ["scene.toml", "absent/model.sdf"])
def test_a_bad_name_writes_nothing(tmp_path, name):
    with pytest.raises(InputError):
        write_model(ELL, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A non-convex mesh whose frame is tilted, in each format; CoACD finds its parts."""
    directory = tmp_path_factory.mktemp("models")
    tilt = SE3(np.array([0.8, 0.36, 0.48, 0, 0.01, 0, 0]))
    solid = surface(ELL.shape).apply_transform(np.linalg.inv(tilt.as_matrix()))
    estimate = Estimate(Mesh(solid.vertices, solid.faces), POSE @ tilt, Status.CONVERGED)
    for suffix in MODEL_SUFFIXES:
        write_model(estimate, directory / f"ell{suffix}", SETTINGS["paper"].scene)
    return directory


@pytest.mark.parametrize("suffix", MODEL_SUFFIXES)
def test_drake_loads_each_format_in_place_and_it_settles_there(models, suffix):
    builder, plant, inspector, body = load_model(models / f"ell{suffix}")
    add_table(plant)
    plant.Finalize()
    simulator, truth = Simulator(builder.Build()), ELL.mesh()
    context = plant.GetMyContextFromRoot(simulator.get_mutable_context())
    start = RigidTransform(body.EvalPoseInWorld(context))
    inertia = plant.CalcSpatialInertia(context, plant.world_frame(), [body.index()])
    assert inertia.get_mass() == 0.5
    assert inertia.get_com() == pytest.approx(truth.center_mass, abs=1e-7)
    central = inertia.Shift(inertia.get_com()).CalcRotationalInertia().CopyToFullMatrix3()
    np.testing.assert_allclose(central, truth.moment_inertia * 0.5 / truth.mass, atol=1e-9)
    parts = [
        trimesh.load_mesh(inspector.GetShape(part).source().path()).apply_transform(
            (start @ inspector.GetPoseInFrame(part)).GetAsMatrix4()
        )
        for part in plant.GetCollisionGeometriesForBody(body)
    ]
    assert sum(part.volume for part in parts) == pytest.approx(truth.volume, rel=0.1)
    np.testing.assert_allclose(trimesh.util.concatenate(parts).bounds, truth.bounds, atol=1e-4)
    simulator.AdvanceTo(0.5)
    settled = (body.EvalPoseInWorld(context) @ start.inverse() @ truth.vertices.T).T
    assert np.linalg.norm(settled - truth.vertices, axis=1).max() < 2e-3


def test_mujoco_loads_a_free_body_that_settles_in_place(models):
    mujoco = pytest.importorskip("mujoco", reason="MuJoCo is not installed")
    assert mujoco.MjModel.from_xml_path(str(models / "ell.urdf")).ngeom > 2
    specification = mujoco.MjSpec.from_file(str(models / "ell.xml"))
    specification.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 1])
    model = specification.compile()
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 500)
    assert (model.nq, model.body("object").mass[0]) == (7, 0.5)
    assert data.body("object").xipos == pytest.approx(ELL.mesh().center_mass, abs=1e-3)
    assert data.qpos[3:] == pytest.approx(model.qpos0[3:], abs=5e-3)
