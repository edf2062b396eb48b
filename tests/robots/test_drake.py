import numpy as np
import pytest
import trimesh

from tactex import Approach, InputError
from tactex.experiments.objects import OBJECTS, make_object
from tactex.experiments.settings import SETTINGS
from tactex.experiments.trial import Trial, _encloses, set_up
from tactex.robots.drake import DrakeRobot
from tactex.scene import Fingers, Scene
from tactex.shapes.measures import surface_distance


def cube():
    return trimesh.creation.box([0.05] * 3).apply_translation([0, 0, 0.025])


def push(depth, duration=1.0):
    start = np.array([[-0.12, 0, 0.022], [0.3, 0, 0.1]])
    return Approach(start, np.array([[depth, 0, 0.022], start[1]]), duration)


def test_a_slow_push_stalls_where_the_spring_meets_coulomb_friction():
    scene = SETTINGS["slippery"].scene
    robot = DrakeRobot(scene, cube(), hold=0.0)
    action = robot.execute(push(0.02, duration=6.0)).actions[0]
    lag = 0.17 * 0.5 * 9.81 / scene.fingers.stiffness
    assert action.position[-1, 0, 0] == pytest.approx(0.02 - lag, abs=3e-3)
    touching = action.contact[:, 0]
    assert not action.contact[:, 1].any()
    assert action.normal[touching, 0, 0].max() < -0.99
    assert robot.true_mesh().bounds[0, 0] == pytest.approx(
        action.position[-1, 0, 0] + 0.01575, abs=3e-4
    )


def test_the_rig_adds_its_stated_noise():
    exact, noisy = (
        DrakeRobot(SETTINGS["rig"].scene, cube(), noise, hold=4.0).execute(push(0.0)).actions[0]
        for noise in (None, SETTINGS["rig"].noise)
    )
    error = noisy.position - exact.position
    np.testing.assert_allclose(np.linalg.norm(error.mean(axis=0), axis=-1), 0.004, atol=2e-4)
    np.testing.assert_allclose(error.std(axis=0), 5e-4, rtol=0.2)
    both = noisy.contact & exact.contact
    assert (noisy.normal - exact.normal)[both][:, 1:].std() == pytest.approx(0.12, rel=0.2)


@pytest.mark.parametrize("name", OBJECTS)
def test_every_object_rests_where_it_is_put(name):
    body = make_object(name, 3)
    assert np.hypot(*body.center_mass[:2]) <= 0.02
    settled = DrakeRobot(SETTINGS["paper"].scene, body).true_mesh()
    np.testing.assert_allclose(settled.bounds, body.bounds, atol=3e-4)
    assert settled.is_volume and settled.volume == pytest.approx(body.volume)


@pytest.mark.parametrize("name", ["cuboid", "tetrahedron", "icosahedron", "hull"])
def test_the_table_resists_a_spin_about_as_an_even_pressure_would(name):
    scene, body = SETTINGS["slippery"].scene, make_object(name, 3)
    base = trimesh.sample.sample_surface(body, 2000, body.face_normals[:, 2] < -0.9999, seed=0)[0]
    arm = np.linalg.norm((base - body.center_mass)[:, :2], axis=1).mean()
    even = scene.object.table_friction * 9.81 * arm * body.mass / body.moment_inertia[2, 2]

    robot = DrakeRobot(scene, body)
    plant, context, thing = robot._plant, robot._context, robot._object.model_instance()
    plant.SetVelocities(context, thing, [0, 0, 5.0, 0, 0, 0])
    robot._simulator.AdvanceTo(context.get_time() + 0.02)
    assert 0.5 * even < (5.0 - plant.GetVelocities(context, thing)[2]) / 0.02 < even


def reach(body, start, end):
    """One finger's gap to the true surface at each sample, then its last position and normal.

    The object's own motion is taken out of those two.
    """
    robot, idle = DrakeRobot(SETTINGS["paper"].scene, body), [0.3, 0, 0.1]
    (action,) = robot.execute(Approach(np.array([start, idle]), np.array([end, idle]), 1.0)).actions
    last, path = robot.true_poses[0][-1], np.c_[action.position[:, 0], np.ones(len(action.time))]
    carried = np.einsum("nij,nj->ni", last @ np.linalg.inv(robot.true_poses[0]), path)
    position = (action.position[-1, 0] - last[:3, 3]) @ last[:3, :3] + body.center_mass
    gap = surface_distance(robot.true_mesh(), carried[:, :3]) - 0.01
    return gap, position, action.normal[-1, 0] @ last[:3, :3]


def test_a_finger_in_a_corner_touches_both_walls_and_feels_the_harder_pressed_more():
    notch = trimesh.creation.box(bounds=[[0, 0, -1], [1, 1, 1]])
    ell = trimesh.creation.box(bounds=[[-0.03, -0.03, 0], [0.05, 0.05, 0.035]]).difference(notch)
    gap, position, (x, y, z) = reach(ell, [0.09, 0.09, 0.02], [-0.02, -0.005, 0.02])
    assert position[:2] == pytest.approx([0.01, 0.01], abs=3e-5)
    assert x > y > 0.2 and abs(z) < 0.01
    assert gap.min() > -2e-4


def test_a_finger_reaches_the_floor_of_a_cup_and_slides_to_its_wall():
    profile = [[0, 0], [0.04, 0], [0.04, 0.05], [0.037, 0.05], [0.037, 0.004], [0, 0.004]]
    cup = trimesh.creation.revolve(profile, sections=48)
    gap, position, normal = reach(cup, [0.0, 0.0, 0.1], [0.045, 0.0, -0.02])
    assert (np.hypot(*position[:2]), position[2]) == pytest.approx((0.027, 0.014), abs=1e-4)
    assert gap.min() > -2e-4 and normal[0] < -0.2 and normal[2] > 0.2
    assert not _encloses(cup, cup.center_mass) and _encloses(cup, np.array([0, 0, 0.002]))


@pytest.mark.parametrize(("tilt", "height"), [(0.0, 0.1), (0.4, 0.1), (1.2, 0.025)])
def test_a_mesh_file_takes_the_nearest_pose_in_which_it_stands(tmp_path, tilt, height):
    tower = trimesh.creation.box([10, 10, 40], trimesh.transformations.euler_matrix(tilt, 0, 0))
    tower.export(tmp_path / "tower.obj")
    width = 0.1 * tower.extents.max() / 40
    scene, robot = set_up(Trial(str(tmp_path / "tower.obj"), width=width, min_height=0.0105))
    assert robot.true_mesh().bounds[:, 2] == pytest.approx([0, height], abs=1e-4)
    assert scene.actions.min_height == 0.0105


def test_a_mesh_file_is_an_object_if_it_is_in_metres(tmp_path):
    cube().export(tmp_path / "cube.stl")
    assert make_object(str(tmp_path / "cube.stl"), 0).volume == pytest.approx(0.05**3)
    cube().apply_scale(1000).export(tmp_path / "large.stl")
    with pytest.raises(InputError, match="metres"):
        make_object(str(tmp_path / "large.stl"), 0)


def test_a_tower_that_is_let_go_while_it_tips_lands_before_the_next_action():
    _, robot = set_up(Trial("tower", "grippy"))
    standing = robot.true_mesh()
    top, idle = [*standing.center_mass[:2], 0.065], [0.3, 0, 0.1]
    start, end = (np.array([np.add(top, [x, 0, 0]), idle]) for x in (-0.1, -0.008))
    robot.execute(Approach(start, end, 1.0))
    assert robot.true_poses[0][-1, 2, 2] < 0.99  # it was left leaning
    assert robot.true_mesh().face_normals[:, 2].min() < -0.99999


def test_a_simulation_names_the_values_that_it_lacks():
    with pytest.raises(InputError, match="stiffness"):
        DrakeRobot(Scene(fingers=Fingers(radius=0.01)), cube())


def test_a_table_without_friction_is_refused():
    scene = SETTINGS["paper"].scene
    icy = scene.object.model_copy(update={"table_friction": 0.0})
    with pytest.raises(InputError, match="table_friction above 0"):
        DrakeRobot(scene.model_copy(update={"object": icy}), cube())
