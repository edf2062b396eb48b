import math
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh

from tactex import Explorer, InputError, Scene, Status, TouchLog, read_log, read_scene
from tactex.estimation.paper import FitSettings, PaperEstimator, Schedule
from tactex.estimation.paper.descent import replace_buried_vertices
from tactex.estimation.paper.samples import choose_samples
from tactex.experiments.settings import SETTINGS
from tactex.shapes import Cuboid, Polytope, surface
from tactex.shapes.measures import exact_bch
from tactex.touch_log import Action

SCENE = SETTINGS["paper"].scene
BRIEF = FitSettings(schedule=Schedule(epochs=5), starts=("warm",))


def changed(log, change):
    return replace(log, actions=tuple(replace(each, **change(each)) for each in log.actions))


def fit(log, scene=SCENE, shape="cuboid", settings=None):
    return PaperEstimator(scene, shape, settings=settings).update(log)


def test_the_closed_loop_finds_a_cuboid(steps):
    estimate = steps[-1].estimate
    assert exact_bch(estimate.mesh(), steps[-1].truth) < 0.002
    assert estimate.status in (Status.CONVERGED, Status.ITERATION_LIMIT)
    assert estimate.error_bound() == math.inf
    np.testing.assert_allclose(estimate.trajectory.wxyz_xyz[-1], estimate.pose.wxyz_xyz)


def test_telling_all_at_once_gives_the_same_estimate(steps):
    np.testing.assert_array_equal(
        fit(steps[2].log).mesh().vertices, steps[2].estimate.mesh().vertices
    )


def test_a_finger_that_appears_later_changes_no_earlier_fit(steps):
    late = TouchLog(("2",), ())
    np.testing.assert_array_equal(
        fit(steps[0].log + late).pose.wxyz_xyz, steps[0].estimate.pose.wxyz_xyz
    )


def test_before_contact_the_estimate_is_the_first_guess(steps):
    miss = changed(steps[0].log, lambda a: {"contact": a.contact & False, "normal": 0 * a.normal})
    for log in (TouchLog(), miss):
        estimate = fit(log)
        assert estimate.status == Status.NO_CONTACT
        assert np.linalg.norm(estimate.pose.translation()[:2]) <= 0.02
        assert estimate.mesh().bounds[0, 2] == pytest.approx(0)


def test_a_refused_log_changes_nothing(steps):
    explorer = Explorer(SCENE, "cuboid", method="paper")
    explorer.tell(steps[0].log)
    with pytest.raises(InputError, match="in metres"):
        explorer.tell(changed(steps[1].log[1], lambda a: {"position": 1000 * a.position}))
    with pytest.raises(InputError, match="at most 4096"):
        explorer.tell(replace(steps[0].log, actions=steps[0].log.actions * 600))
    after = explorer.tell(steps[1].log[1])
    np.testing.assert_array_equal(after.pose.wxyz_xyz, steps[1].estimate.pose.wxyz_xyz)


def test_a_bare_scene_far_away_with_forces_and_gaps_still_fits(steps):
    rng, offset = np.random.default_rng(0), np.array([3.0, -2.0, 0.0])

    def degrade(action):
        sensed = rng.random(action.sensed.shape) > 0.2
        return {
            "time": action.time + 1.8e9,
            "position": action.position + offset,
            "sensed": sensed,
            "contact": action.contact & sensed,
            "normal": 0 * action.normal,
            "force": action.normal * 2,
        }

    estimate = fit(changed(steps[-1].log, degrade), Scene(fingers={"radius": 0.01}))
    assert exact_bch(estimate.mesh().apply_translation(-offset), steps[-1].truth) < 0.003


def test_contacts_without_any_direction_and_an_absent_finger_give_no_nan(steps):
    def bare(action):
        present = action.present & (np.arange(len(action.time))[:, None] % 7 != [3, 5])
        position = action.position * present[..., None]
        nothing = {"normal": 0 * action.normal, "force": 0 * action.force}
        return {"present": present, "position": position, **nothing}

    estimate = fit(changed(steps[1].log, bare))
    assert np.isfinite(estimate.trajectory.wxyz_xyz).all()
    assert np.isfinite(estimate.statistics["loss"])


def test_readings_that_no_object_explains_are_a_poor_fit(steps):
    rng = np.random.default_rng(0)
    scrambled = changed(steps[1].log, lambda a: {"normal": rng.normal(size=a.normal.shape)})
    assert fit(scrambled).status == Status.POOR_FIT


@pytest.mark.parametrize("rate", [10, 30, 1000])
def test_any_rate_is_thinned_to_30_hz_without_losing_a_brief_touch(rate):
    time = np.arange(rate) / rate
    contact, known = (np.arange(rate) == rate // 2 + 1)[:, None], np.ones((rate, 1), bool)
    zero = np.zeros((rate, 1, 3))
    rows = choose_samples(Action(time, zero, known, known, contact, zero, zero))
    assert contact[rows[0], 0]
    assert np.median(np.diff(time[rows])) == pytest.approx(1 / min(rate, 30), rel=0.05)


@pytest.mark.parametrize("solver", ["moreau", "diffcp"])
def test_the_whole_fit_can_run_on_cvxpylayers(steps, solver):
    pytest.importorskip(solver)
    ours = fit(steps[0].log, settings=BRIEF)
    theirs = fit(steps[0].log, settings=replace(BRIEF, solver=solver))
    assert theirs.statistics["loss"] == pytest.approx(ours.statistics["loss"], rel=1e-3)
    np.testing.assert_allclose(theirs.shape.half_lengths, ours.shape.half_lengths, atol=1e-5)


def test_a_users_shape_is_fitted(steps):
    @jax.tree_util.register_dataclass
    @dataclass(frozen=True)
    class Cube:
        half: float

        @property
        def vertices(self):
            return Cuboid(jnp.full(3, self.half)).vertices

        def distance(self, points):
            return Cuboid(jnp.full(3, self.half)).distance(points)

    estimate = fit(steps[1].log, shape=Cube(0.005), settings=FitSettings(starts=("warm",)))
    assert isinstance(estimate.shape, Cube)
    assert 0.015 < estimate.shape.half < 0.03


def test_buried_vertices_return_to_the_surface_and_the_hull_is_unchanged():
    corners = Cuboid(np.array([0.02, 0.01, 0.03])).vertices
    before = Polytope(np.vstack([corners, corners / 2, corners[:4] / 9]))
    after = jax.jit(replace_buried_vertices)(before, jax.random.key(0))
    np.testing.assert_allclose(Cuboid(corners[-1]).distance(after.vertices)[0], 0, atol=1e-7)
    assert surface(after).volume == pytest.approx(surface(before).volume, rel=1e-5)


@pytest.mark.parametrize("settings", [{"solver": "mosek"}, {"starts": ("cold",)}, {"starts": ()}])
def test_a_mistyped_setting_lists_the_choices(settings):
    with pytest.raises(InputError, match="Choose from"):
        FitSettings(**settings)


@pytest.mark.parametrize(
    ("name", "shape", "limit"),
    [("cuboid-slippery-0", "cuboid", 0.002), ("platonic-1", "polytope", 0.005)],
)
def test_logs_from_a_second_simulator(shared, name, shape, limit):
    folder = shared / "logs" / name
    estimate = fit(read_log(folder / "touch.csv"), read_scene(folder / "scene.toml"), shape)
    assert exact_bch(estimate.mesh(), trimesh.load_mesh(folder / "truth.obj")) < limit


def test_a_union_is_left_to_the_default_method():
    with pytest.raises(InputError, match="only convex shapes"):
        PaperEstimator(SCENE, "union")
