from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np
import pytest
import trimesh

import tactex
from book.beyond.shoving import Script
from tactex import Explorer, Status, TouchLog
from tactex.estimation.default import DefaultEstimator, EstimatorConfig
from tactex.estimation.default.touches import track_finger
from tactex.estimation.noise import Noise
from tactex.experiments.settings import SETTINGS
from tactex.robots.sensor_noise import SensorNoise
from tactex.shapes import Cuboid
from tactex.shapes.measures import exact_bch
from tactex.touch_log import Action

LOGS = Path(__file__).with_name("logs")

MISSED_ON_HARD_SQUEEZES = pytest.mark.xfail(
    strict=False, raises=AssertionError, reason="the median error on scripted squeezes exceeds goal"
)


def error(estimate, truth):
    return exact_bch(estimate.mesh(), truth, samples=300)


def changed(log, change):
    return replace(log, actions=tuple(map(change, log.actions)))


def fit(scene, log, shape="cuboid"):
    return Explorer(scene, shape).tell(log)


@pytest.mark.parametrize(
    ("fields", "goal"),
    [
        ({}, 1.5e-3),
        ({"setting": "slippery"}, 2e-3),
        ({"setting": "slippery", "told_physics": False}, 3e-3),
        pytest.param(
            {"setting": "rig", "object": "box"},
            7e-3,
            marks=pytest.mark.xfail(
                strict=False, raises=AssertionError, reason="the bound shrinks by less than 1.5"
            ),
        ),
        ({"object": "icosahedron", "shape": "polytope", "actions": 8}, 3.5e-3),
        ({"setting": "slippery", "object": "hull", "shape": "polytope", "actions": 8}, 5e-3),
    ],
)
def test_the_closed_loop_meets_the_worst_case_goal(explored, fields, goal):
    first, *_, last = explored(**fields)[1]
    assert error(last.estimate, last.truth) < goal
    assert last.estimate.error_bound(0.9) < first.estimate.error_bound(0.9) / 1.5
    assert last.estimate.error_bound(0.5) < last.estimate.error_bound(0.99) < np.inf
    assert last.estimate.mesh().is_watertight


@pytest.mark.parametrize(
    ("family", "shape", "goal"),
    [
        ("cuboid-paper", "cuboid", 0.3e-3),
        ("cuboid-slippery", "cuboid", 0.5e-3),
        ("topple", "cuboid", 2e-3),
        pytest.param("cuboid-rig", "cuboid", 3.5e-3, marks=MISSED_ON_HARD_SQUEEZES),
        pytest.param("platonic", "polytope", 1.2e-3, marks=MISSED_ON_HARD_SQUEEZES),
        pytest.param("polytope", "polytope", 2.5e-3, marks=MISSED_ON_HARD_SQUEEZES),
    ],
)
def test_logs_from_another_simulator_meet_the_median_goal(shared, family, shape, goal):
    errors = [
        error(fit(*opened(folder), shape), trimesh.load_mesh(folder / "truth.obj"))
        for folder in sorted((shared / "logs").glob(f"{family}-*"))
    ]
    assert np.median(errors) < goal


@pytest.mark.parametrize(
    ("family", "shape"), [("cuboid-rig", "cuboid"), ("p[lo]*", "polytope"), ("probe", "auto")]
)
def test_the_bound_is_honest_when_a_script_chose_the_touches(shared, family, shape):
    ratios = []
    for folder in sorted((shared / "logs").glob(f"{family}-*")):
        estimate = fit(*opened(folder), shape)
        ratios.append(
            estimate.error_bound() / error(estimate, trimesh.load_mesh(folder / "truth.obj"))
        )
    assert np.mean(np.greater(ratios, 1)) >= 0.8 and np.median(ratios) < 4 and min(ratios) > 0.5


def opened(folder):
    return tactex.read_scene(folder / "scene.toml"), tactex.read_log(folder / "touch.csv")


@pytest.mark.parametrize("shape", ["cuboid", "polytope"])
def test_what_the_model_cannot_explain_is_a_poor_fit_with_a_wide_bound(shared, shape):
    folder = shared / "logs" / "ell-0"
    estimate = fit(*opened(folder), shape)
    assert estimate.status == Status.POOR_FIT
    assert "cannot explain" in estimate.notes[0]
    assert estimate.error_bound(0.9) > error(estimate, trimesh.load_mesh(folder / "truth.obj"))


@pytest.mark.parametrize("shape", ["auto", "polytope"])
def test_real_pokes_with_forces_alone_find_the_triangle(shared, shape):
    from book.real.pokes import section_bch

    folder = shared / "real" / "triangle-pokes"
    estimate = fit(*opened(folder), shape)
    assert section_bch(estimate.mesh(), trimesh.load_mesh(folder / "truth.obj")) < 3e-3
    assert any("Height is unobserved" in note for note in estimate.notes)


@pytest.mark.parametrize("shape", ["auto", "cuboid", "polytope"])
def test_telling_at_once_equals_telling_one_by_one(explored, shape):
    scene, steps = explored(actions=10)
    log, stepwise = steps[-1].log, Explorer(scene, shape)
    for number in range(len(log)):
        stepwise.tell(log[number : number + 1])
    at_once = fit(scene, log, shape)
    np.testing.assert_array_equal(at_once.mesh().vertices, stepwise.estimate.mesh().vertices)
    assert at_once.error_bound() == stepwise.estimate.error_bound()


def test_a_long_log_keeps_the_graph_bounded_and_the_trajectory_whole(explored):
    scene, steps = explored(actions=10)
    estimator = DefaultEstimator(scene, "cuboid", config=EstimatorConfig(max_keyframe_count=24))
    estimate = estimator.update(steps[-1].log)
    assert len(estimator.graph.keyframes.action) < 36 < len(estimate.trajectory)
    assert set(estimate.trajectory.action) == set(range(10))
    assert error(estimate, steps[-1].truth) < 5e-4


@pytest.mark.parametrize("shape", ["auto", "cuboid"])
def test_a_fixed_object_keeps_its_pose(explored, shape):
    scene, steps = explored(actions=10)
    fixed = scene.model_copy(update={"object": scene.object.model_copy(update={"fixed": True})})
    poses = fit(fixed, steps[-1].log, shape).trajectory.wxyz_xyz
    assert (
        np.ptp(poses, axis=0).max()
        == 0
        < np.ptp(steps[-1].estimate.trajectory.wxyz_xyz, axis=0).max()
    )


def test_a_constant_force_bias_changes_nothing(explored):
    scene, steps = explored()
    rng = np.random.default_rng(0)

    def report_force(action):
        force = action.normal + rng.normal(0, 0.02, action.normal.shape)
        return replace(action, normal=0 * action.normal, force=force)

    log = changed(steps[-1].log, report_force)
    biased = changed(log, lambda action: replace(action, force=action.force + [2.0, -1.0, 3.0]))
    clean, estimate = fit(scene, log), fit(scene, biased)
    assert error(estimate, clean.mesh()) < 1e-5
    assert error(estimate, steps[-1].truth) < estimate.error_bound(0.95)


def test_the_trajectory_follows_the_object(explored):
    steps = explored(setting="slippery")[1]
    trajectory = steps[-1].estimate.trajectory
    for number, step in enumerate(steps):
        centre = trajectory.wxyz_xyz[trajectory.action == number][-1, 4:]
        np.testing.assert_allclose(centre, step.truth.center_mass, atol=2e-3)


def test_a_workspace_far_from_the_origin_changes_nothing(explored):
    scene, steps = explored()
    away = np.array([40.0, -25.0, 0.0])
    log = changed(
        steps[-1].log, lambda a: replace(a, position=a.position + away, time=a.time + 2e9)
    )
    moved = fit(scene, log).mesh().apply_translation(-away)
    assert exact_bch(moved, steps[-1].estimate.mesh(), samples=300) < 2e-5


def test_false_and_missed_contacts_do_not_change_the_fit(explored):
    scene, steps = explored(setting="slippery")
    rng = np.random.default_rng(0)

    def spoil(action):
        false = ~action.contact & (rng.random(action.contact.shape) < 0.02)
        kept = action.contact & (rng.random(action.contact.shape) > 0.3)
        anywhere = trimesh.unitize(rng.normal(size=(false.size, 3))).reshape(action.normal.shape)
        normal = false[..., None] * anywhere + kept[..., None] * action.normal
        return replace(action, contact=false | kept, normal=normal)

    assert error(fit(scene, changed(steps[-1].log, spoil)), steps[-1].truth) < 1e-3


# Stored logs of Trial(setting="slippery", seed=seed): a closed loop depends on rounding.
@pytest.mark.parametrize(
    ("seed", "stated"),
    [(0, 0.004), (0, None), (3, 0.004), (3, None)],
)
def test_the_fingers_offsets_are_estimated_or_allowed_for(seed, stated):
    scene, path = SETTINGS["slippery"].scene, LOGS / f"slippery-{seed}.csv"
    truth = trimesh.load_mesh(path.with_suffix(".obj"))
    offsets = np.array([[0.002, 0.002, 0.001], [-0.002, -0.002, -0.001]])
    sensor = scene.sensor.model_copy(update={"position_offset": stated})
    log = changed(tactex.read_log(path), lambda a: replace(a, position=a.position + offsets))
    estimate = fit(scene.model_copy(update={"sensor": sensor}), log)
    assert error(estimate, truth) < min(3e-3, estimate.error_bound(0.95))


@pytest.mark.parametrize("shape", ["auto", "cuboid", "polytope"])
def test_contact_flags_alone_give_a_finite_and_modest_answer(explored, shape):
    scene, steps = explored()
    log = changed(steps[-1].log, lambda a: replace(a, normal=0 * a.normal))
    estimate = fit(scene, log, shape)
    assert error(estimate, steps[-1].truth) < estimate.error_bound(0.99) < np.inf


@pytest.mark.parametrize("shape", ["auto", "cuboid", "polytope"])
@pytest.mark.parametrize("samples", [1, 2, 5])
def test_a_scrap_of_an_action_is_data(explored, shape, samples):
    scene, steps = explored()
    action = steps[0].log.actions[0]
    cut = replace(action, **{name: value[-samples:] for name, value in vars(action).items()})
    estimate = fit(scene, TouchLog(steps[0].log.fingers, (cut,)), shape)
    assert np.isfinite(estimate.mesh().vertices).all()
    assert 3e-3 < estimate.error_bound() < np.inf


def test_ten_times_the_sample_rate_needs_no_more_keyframes(explored):
    scene, steps = explored(setting="slippery")

    def resample(action):
        time = np.linspace(action.time[0], action.time[-1], 10 * len(action.time) - 9)
        held = {name: value[np.arange(len(time)) // 10] for name, value in vars(action).items()}
        position = np.apply_along_axis(
            lambda x: np.interp(time, action.time, x), 0, action.position
        )
        return replace(action, **held | {"time": time, "position": position})

    dense = fit(scene, changed(steps[-1].log, resample))
    assert len(dense.trajectory) < 1.5 * len(steps[-1].estimate.trajectory)
    assert error(dense, steps[-1].truth) < 1e-3


def test_before_any_contact_the_estimate_is_the_prior(explored):
    scene, steps = explored()
    explorer = Explorer(scene, "cuboid")
    prior = explorer.estimate
    high = changed(
        steps[0].log, lambda a: replace(a, contact=a.contact & False, normal=0 * a.normal)
    )
    after_a_miss = explorer.tell(high)
    assert prior.status == after_a_miss.status == Status.NO_CONTACT
    np.testing.assert_array_equal(prior.mesh().vertices, after_a_miss.mesh().vertices)
    swept = high.actions[0].position.reshape(-1, 3)
    assert all(body.height(swept).min() > 0 for body in after_a_miss.alternatives)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SquareBlock:
    half_width: jax.Array
    half_height: jax.Array

    def _cuboid(self):
        return Cuboid(jax.numpy.stack([self.half_width, self.half_width, self.half_height]))

    @property
    def vertices(self):
        return self._cuboid().vertices

    def distance(self, points):
        return self._cuboid().distance(points)


def test_a_users_own_shape_is_fitted(explored):
    scene, steps = explored(object="cube", actions=4)
    estimate = fit(scene, steps[-1].log, SquareBlock(np.array(0.02), np.array(0.03)))
    assert isinstance(estimate.shape, SquareBlock)
    assert error(estimate, steps[-1].truth) < 1e-3


def test_noisy_normals_do_not_lower_a_top_that_was_never_touched():
    script = Script(sides=(0.05, 0.05, 0.05))
    log = script.squeeze((0, 0), (1.25, 0), (0, 0), (1.25, 0)).log
    rng, noise = np.random.default_rng(0), SensorNoise(normal_noise=0.12)
    noisy = changed(log, lambda action: noise.corrupt(action, np.zeros((2, 3)), rng))
    clean_top, noisy_top = (fit(script.scene, one).mesh().bounds[1, 2] for one in (log, noisy))
    assert noisy_top == pytest.approx(clean_top, abs=4e-3)


@pytest.mark.parametrize("repeat_count", [1, 10])
@pytest.mark.parametrize(("stop", "expected"), [(0.06, False), (0.03, True)])
def test_a_lone_contact_counts_only_if_it_stopped_the_finger(repeat_count, stop, expected):
    time = np.arange(20 * repeat_count) / (30 * repeat_count)
    position = (np.outer(np.minimum(0.09 * time, stop), [1, 0, 0]) + [0, 0, 0.02])[:, None]
    contact, known = (
        (np.arange(len(time)) // repeat_count == 10)[:, None],
        np.ones((len(time), 1), bool),
    )
    normal = contact[..., None] * np.array([-1.0, 0, 0])
    action = Action(time, position, known, known, contact, normal, 0 * normal)
    track = track_finger(action, 0, 0.01, Noise(2e-4, 0.1, 0), 0.4, EstimatorConfig())
    assert track.is_contact.any() == expected


@pytest.mark.parametrize(("lift", "touch_count"), [(0.0, 1), (0.01, 4)])
def test_sparse_contacts_are_one_touch_only_while_the_finger_stays_on_the_surface(
    lift, touch_count
):
    time = np.arange(50) / 30
    contact = (np.arange(50) % 15 < 2)[:, None]
    height = 0.04 + lift * ~contact[:, 0]
    position = np.c_[0.03 * time, 0 * time, height][:, None]
    normal, known = contact[..., None] * np.array([0, 0, 1.0]), np.ones((50, 1), bool)
    action = Action(time, position, known, known, contact, normal, 0 * normal)
    track = track_finger(action, 0, 0.01, Noise(2e-4, 0.05, 0), 0.4, EstimatorConfig())
    assert len(track.touches) == touch_count
