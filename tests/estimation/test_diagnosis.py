"""Seeded faults in synthetic logs, and the shared examples of each kind."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import tactex
from tactex import SE3, Estimate, Explorer, InputError, Scene, Status, TouchLog
from tactex.estimation.diagnosis import Diagnosis
from tactex.estimation.diagnosis.diagnosis import WINDOW
from tactex.estimation.diagnosis.features import FingerRecord
from tactex.shapes import Cuboid
from tactex.shapes.measures import exact_bch
from tactex.touch_log import Action

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RADIUS, HALF = 0.01, np.array([0.03, 0.02, 0.025])
SCENE = Scene.model_validate({"fingers": {"radius": RADIUS}})
BOX = Estimate(Cuboid(HALF), SE3.from_translation(HALF * [0, 0, 1]), Status.CONVERGED)
FACES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, -1, 0]], float)  # of the second finger


def make_log(sensor="normal", seed=0, action_count=8, rate=30, jitter=0.0, spread=0.2, yaw=0.0):
    """Two fingers on cubic lines, which a clamped box stops. `yaw` turns the box alone."""
    rng, actions = np.random.default_rng(seed), []
    time = np.arange(1, 1.2 * rate) / rate
    phase = time.clip(max=1)
    for index in range(action_count):
        face = FACES[index % 4] * [[-1, -1, 1], [1, 1, 1]]
        retreat = trimesh.unitize(face + rng.normal(0, spread, (2, 3)) * [1, 1, 0])
        lateral = rng.uniform(-0.3, 0.5, (2, 3)) * HALF * (face == 0)
        turn = Rotation.from_rotvec([0, 0, yaw])
        target = turn.apply(face * (HALF + RADIUS) + lateral) + HALF * [0, 0, 1]
        gap = (rng.uniform(0.07, 0.085, 2) - 0.11 * (3 * phase**2 - 2 * phase**3)[:, None]).clip(0)
        position, contact = target + gap[..., None] * retreat, gap == 0
        normal = contact[..., None] * turn.apply(face)
        force = 3 * normal + rng.normal(0, 0.03, normal.shape)
        position = position + rng.normal(0, jitter, position.shape)
        vectors = normal * (sensor == "normal"), force * (sensor == "force")
        known = np.ones_like(contact)
        actions.append(Action(time + 3 * index, position, known, known, contact, *vectors))
    return TouchLog(("a", "b"), tuple(actions))


def corrupt(log, change, actions=np.s_[:], finger=None):
    """`change` maps an action to new values of its fields, which only `finger` takes if given."""
    result = list(log.actions)
    for index in range(len(log))[actions]:
        values = change(action := result[index])
        if finger is not None:
            for name, value in values.items():
                values[name] = getattr(action, name).copy()
                values[name][:, finger] = value[:, finger]
        result[index] = replace(action, **values)
    return replace(log, actions=tuple(result))


def review(log, scene=SCENE, estimate=BOX):
    return Diagnosis(scene).extend(log).review(estimate)


def transform_vectors(matrix):
    return lambda a: {"normal": a.normal @ matrix.T, "force": a.force @ matrix.T}


def rotate_vectors(axis, degrees):
    return transform_vectors(Rotation.from_euler(axis, degrees, degrees=True).as_matrix())


def delay_positions(count):
    return lambda a: {"position": a.position[(np.arange(len(a.time)) - count).clip(min=0)]}


def follow_approach(action):
    """Normals in a frame whose z axis is the direction of travel."""
    travel = action.position[-1] - action.position[0]
    turns = [Rotation.align_vectors([0, 0, 1], each)[0].as_matrix() for each in travel]
    return {"normal": np.matvec(np.array(turns), action.normal)}


def silence(action):
    return {"contact": action.contact & False, "normal": 0 * action.normal}


def edit_scene(**sections):
    return Scene.model_validate({"fingers": {"radius": RADIUS}} | sections)


@pytest.mark.parametrize("sensor", ["normal", "force", "flag"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rate": 250, "jitter": 2e-4},
        {"jitter": 5e-4, "spread": 0.6, "action_count": 30},
        {"spread": 0.0, "yaw": 0.7, "action_count": 24},  # every normal is 40° from its approach
    ],
)
def test_a_clean_log_is_left_alone(sensor, options):
    log = make_log(sensor, seed=1, **options)
    assert review(log) is BOX
    assert Diagnosis(SCENE).extend(log).log.actions == log.actions


@pytest.mark.parametrize("row_count", [1, 2, 8])
def test_a_log_of_contacts_alone_is_not_a_stuck_flag(row_count):
    names = ("time", "position", "present", "sensed", "contact", "normal", "force")
    log = corrupt(make_log("flag"), lambda a: {n: getattr(a, n)[-row_count:] for n in names})
    assert review(log) is BOX


def test_a_stiff_push_that_ends_in_an_abrupt_stop_is_not_a_lag():
    time = np.arange(40) / 30
    travel = 0.06 * (time - 0.2).clip(0, 0.9)[:, None, None]
    actions = []
    for normal in np.tile(FACES[[0, 1, 3]], (3, 1)):
        contact = travel[..., 0] > 0.045
        position, known = [0, 0, 0.02] + (0.08 - travel) * normal, np.ones_like(contact)
        felt = contact[..., None] * normal
        actions.append(Action(time, position, known, known, contact, felt, 0 * felt))
    assert review(TouchLog(("a",), tuple(actions))) is BOX


@pytest.mark.parametrize(
    ("sensor", "change", "finger", "message"),
    [
        ("normal", lambda a: {"position": 1000 * a.position}, None, "millimetres"),
        ("normal", lambda a: {"position": 100 * a.position}, None, "centimetres"),
        ("normal", lambda a: {"position": a.position + [0, 0, 0.75]}, None, "above the table"),
        ("normal", lambda a: {"position": a.position - [0, 0, 0.015]}, None, "inside the table"),
        ("normal", transform_vectors(-np.eye(3)), None, "normals.*negate their x, y and z"),
        ("normal", transform_vectors(-np.eye(3)), 1, "finger 'b'.*negate"),
        ("force", transform_vectors(-np.eye(3)), None, "forces.*negate their x, y and z"),
        ("force", rotate_vectors("z", 180), None, "negate their x and y, and keep their z"),
        ("force", rotate_vectors("x", 180), None, "negate their y and z, and keep their x"),
        ("flag", lambda a: {"contact": ~a.contact}, None, "inverted"),
        ("force", lambda a: {"contact": ~a.contact}, 0, "finger 'a'.*inverted"),
        ("normal", lambda a: {"contact": a.sensed}, 1, "finger 'b'.*stuck"),
        ("force", lambda a: {"contact": a.sensed, "force": a.force + 2}, None, "stuck.*bias"),
    ],
)
@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_log_that_cannot_be_fitted_is_refused(sensor, change, finger, message, method):
    explorer = Explorer(SCENE, "cuboid", method=method)
    with pytest.raises(InputError, match=message):
        explorer.tell(corrupt(make_log(sensor), change, finger=finger))
    assert len(explorer.log) == 0


def test_reversed_normals_are_refused_in_the_first_action():
    with pytest.raises(InputError, match="negate their x .no touch shows the sign of y and z"):
        review(corrupt(make_log()[0], transform_vectors(-np.eye(3))))


def test_one_finger_caught_from_behind_is_no_fault():
    assert review(corrupt(make_log(), transform_vectors(-np.eye(3)), np.s_[3:4], 0)) is BOX


def test_a_diameter_given_as_the_radius_is_refused():
    with pytest.raises(InputError, match="diameter"):
        review(make_log(), edit_scene(fingers={"radius": 3 * RADIUS}))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("sensor", "change", "actions", "finger", "message"),
    [
        ("force", rotate_vectors("z", 50), np.s_[:], None, "forces.*about -[45].° about z"),
        ("normal", rotate_vectors("z", -90), np.s_[:], 1, "finger 'b'.*rotated frame"),
        ("normal", rotate_vectors("y", 90), np.s_[:], None, "rotated frame: multiplying"),
        ("normal", follow_approach, np.s_[:], None, "sensor's moving frame"),
        ("normal", lambda a: {"normal": a.contact[..., None] * FACES[1]}, np.s_[:], 0, "frozen"),
        (
            "force",
            lambda a: {"force": 0 * a.force + 2},
            np.s_[9:],
            1,
            "10 to 16, finger 'b'.*frozen",
        ),
        ("normal", silence, np.s_[8:], 0, "9 to 16, finger 'a'.*dead"),
        (
            "normal",
            lambda a: silence(a) | {"sensed": ~a.sensed},
            np.s_[2:3],
            1,
            "3, finger 'b'.*dead",
        ),
        ("normal", delay_positions(3), np.s_[:], None, "positions lag.* (9|10|11)0 ms"),
        ("flag", delay_positions(6), np.s_[:], 0, "finger 'a'.*positions lag.* (19|20|21)0 ms"),
    ],
)
def test_a_fault_is_named_and_the_fit_distrusted(sensor, change, actions, finger, message, seed):
    log = make_log(sensor, seed, action_count=16, jitter=1e-4 * seed)
    estimate = review(
        corrupt(log, change, actions, finger), estimate=replace(BOX, notes=("Bent?",))
    )
    assert estimate.status == Status.POOR_FIT and estimate.misfit >= 2 * HALF.max()
    assert len(estimate.notes) == 1 and re.search(message, estimate.notes[0])


@pytest.mark.parametrize(("factor", "unit"), [(1e3, "milli"), (1e6, "micro"), (1e9, "nano")])
@pytest.mark.parametrize("rate", [30, 1000])
def test_a_time_unit_is_repaired(factor, unit, rate):
    log = make_log(rate=rate, action_count=3)
    diagnosis = Diagnosis(SCENE).extend(corrupt(log, lambda a: {"time": factor * a.time}))
    for repaired, expected in zip(diagnosis.log.actions, log.actions, strict=True):
        np.testing.assert_allclose(repaired.time, expected.time)
    estimate = diagnosis.review(BOX)
    assert estimate.status == Status.CONVERGED and f"{unit}seconds" in estimate.notes[0]


def add_false_run(rows, normal):
    def change(action):
        contact, normals = action.contact.copy(), action.normal.copy()
        contact[rows], normals[rows] = True, np.array(normal) * action.normal.any()
        return {"contact": contact, "normal": normals}

    return change


@pytest.mark.parametrize("sensor", ["normal", "force", "flag"])
@pytest.mark.parametrize(
    ("rows", "normal"),
    [(np.s_[:5], [0, 0, 1]), (np.s_[4:10], [0, 1, 0]), (np.s_[12:15], [1, 0, 0])],
)
def test_a_run_of_false_contacts_is_removed(sensor, rows, normal):
    log = make_log(sensor, jitter=1e-4)
    diagnosis = Diagnosis(SCENE).extend(corrupt(log, add_false_run(rows, normal), np.s_[4:5], 1))
    np.testing.assert_array_equal(diagnosis.log.actions[4].contact, log.actions[4].contact)
    np.testing.assert_array_equal(diagnosis.log.actions[4].normal, log.actions[4].normal)
    estimate = diagnosis.review(BOX)
    assert estimate.status == Status.CONVERGED
    assert estimate.notes[0].startswith("Action 5, finger 'b': a run of false contacts")


def make_rolling_log(radius):
    angle = np.r_[np.full(10, 1.2), np.linspace(1.2, 0.2, 20)]
    normal = np.column_stack([np.cos(angle), 0 * angle, np.sin(angle)])[:, None]
    gap = np.r_[np.linspace(0.03, 0, 10), np.zeros(20)][:, None, None]
    position, contact = [0.02, 0, 0.025] + (radius + gap) * normal, gap[..., 0] == 0
    known, felt = np.ones_like(contact), contact[..., None] * normal
    action = Action(np.arange(30) / 30, position, known, known, contact, felt, 0 * felt)
    return TouchLog(("0",), (action,))


def test_rolling_over_an_edge_shows_a_wrong_radius():
    estimate = review(make_rolling_log(0.015))
    assert estimate.status == Status.POOR_FIT and "15.0 mm" in estimate.notes[0]
    assert review(make_rolling_log(RADIUS)) is BOX
    assert review(make_rolling_log(RADIUS + 0.02)) is BOX  # a curved face


@pytest.mark.parametrize("offset", [0.04, 0.12])
def test_a_flange_above_the_tip_widens_the_bound(offset):
    estimate = review(corrupt(make_log(), lambda a: {"position": a.position + [0, 0, offset]}))
    assert estimate.misfit >= offset and "flange" in estimate.notes[0]


@pytest.mark.parametrize(
    ("scene", "estimate", "message"),
    [
        (edit_scene(object={"size": [0.02, 0.055]}), BOX, "0.060 m across, outside object.size"),
        (edit_scene(object={"size": [0.08, 0.2]}), BOX, "outside object.size"),
        (SCENE, replace(BOX, pose=SE3.from_translation([0, 0, 0.055])), "rest on the table"),
    ],
)
def test_an_estimate_that_contradicts_the_scene_is_not_converged(scene, estimate, message):
    reviewed = review(make_log(), scene, estimate)
    assert reviewed.status == Status.POOR_FIT and message in reviewed.notes[0]


def test_the_split_among_calls_does_not_matter_and_old_actions_are_not_read_again(monkeypatch):
    log = corrupt(make_log(action_count=WINDOW + 5), silence, np.s_[3:11], 0)
    expected, stepwise = review(log), Diagnosis(SCENE)
    records, from_action = [], FingerRecord.from_action
    monkeypatch.setattr(
        FingerRecord, "from_action", lambda *key: records.append(key) or from_action(*key)
    )
    for index in range(len(log)):
        stepwise = stepwise.extend(log[index])
    assert stepwise.review(BOX).notes == expected.notes
    assert expected.notes[0].startswith("Actions 4 to 11, finger 'a'")
    assert len(records) == 2 * len(log)


def test_a_poor_fit_makes_a_weak_cause_worth_naming():
    log = corrupt(make_log(action_count=2), silence, finger=0)
    assert review(log) is BOX
    poor = replace(BOX, status=Status.POOR_FIT, notes=("Bent?",))
    first, second = review(log, estimate=poor).notes
    assert "finger 'a': possibly the sensor is dead" in first and second == "Bent?"
    assert review(make_log(), estimate=poor) is poor


def test_arbitrary_samples_raise_nothing_but_input_errors():
    rng, statuses = np.random.default_rng(0), set()
    for _ in range(60):
        actions = []
        for count in rng.choice([1, 2, 5, 6, 7, 40], rng.integers(1, 6)):
            step = rng.choice([0, 1e-4, 5e-3]) * rng.normal(size=(count, 2, 3))
            present, sensed, contact = rng.random((3, count, 2)) < rng.choice(
                [0, 0.5, 1], (3, 1, 1)
            )
            contact &= (sensed := sensed & present)
            vectors = trimesh.unitize(rng.normal(size=(2 * count, 3))).reshape(count, 2, 3)
            normal, force = (
                vectors * contact[..., None] * rng.integers(2),
                vectors * rng.integers(2),
            )
            time = rng.choice([1e-3, 0.03, 30, 3e7]) * rng.uniform(0.1, 2, count).cumsum()
            position = 0.08 + step.cumsum(axis=0)
            actions.append(Action(time, position, present, sensed, contact, normal, force))
        with suppress(InputError):
            statuses.add(review(TouchLog(("a", "b"), tuple(actions))).status)
    assert statuses == {Status.CONVERGED, Status.POOR_FIT}


def test_a_removed_object_is_named():
    def close_on_nothing(action):
        start, phase = action.position[0], (action.time - action.time[0]).clip(max=1)[:, None, None]
        travel = 0.9 * (HALF * [0, 0, 1] - start)
        return silence(action) | {"position": start + travel * (3 * phase**2 - 2 * phase**3)}

    estimate = Explorer(SCENE).tell(corrupt(make_log(), close_on_nothing, np.s_[5:]))
    assert estimate.status != Status.CONVERGED
    assert re.match("Actions 6, 7, 8, .*removed", estimate.notes[0])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("contact-inverted", "inverted"),
        ("force-bias-always-contact", "stuck at 1.*bias"),
        ("force-base-link", "negate their x and y, and keep their z"),
        ("force-tool-frame", "frame.*negate their y and z"),
        ("normals-sensor-frame", "sensor's moving frame"),
        ("force-frozen", "frozen"),
        ("sensor-no-reading", "finger '1'.*no reading"),
        ("pose-lag", "positions lag.* 1[012]0 ms"),
        ("flange-height", "flange"),
        ("object-removed", "Actions 6, 7, 8.*removed"),
        ("time-ms-from-zero", "milliseconds"),
        ("time-ns-from-zero", "nanoseconds"),
        ("false-contact-run", "Action 3, finger '0'.*false contacts"),
    ],
)
def test_a_shared_faulty_input_is_named_and_never_converged_beyond_its_bound(shared, name, message):
    directory = shared / "inputs" / name
    explorer = Explorer(tactex.read_scene(directory / "scene.toml"))
    try:
        estimate = explorer.tell(tactex.read_log(directory / "touch.csv"))
    except InputError as error:
        assert re.search(message, str(error))
        return
    assert re.search(message, estimate.notes[0])
    if estimate.status == Status.CONVERGED:
        truth = trimesh.load_mesh(directory / "truth.obj")
        assert exact_bch(estimate.mesh(), truth, samples=300) < estimate.error_bound(0.9)


def test_no_shared_clean_log_has_a_finding(shared):
    for path in [*shared.glob("logs/*/touch.csv"), *shared.glob("real/triangle-*/touch.csv")]:
        diagnosis = Diagnosis(tactex.read_scene(path.with_name("scene.toml")))
        assert diagnosis.extend(tactex.read_log(path)).review(BOX) is BOX, path


def test_real_pokes_with_turned_forces_are_distrusted(shared):
    log = tactex.read_log(shared / "real" / "triangle-pokes" / "touch.csv")
    scene = edit_scene(fingers={"radius": 1e-4})
    assert review(corrupt(log, lambda a: {"force": a.force + [-0.2, 1.3, 4.1]}), scene) is BOX
    estimate = review(corrupt(log, rotate_vectors("z", 45)), scene)
    assert estimate.status == Status.POOR_FIT
    angle = int(re.findall(r"(-?\d+)° about z", estimate.notes[0])[0])
    assert angle == pytest.approx(-45, abs=10)  # friction also turns each force


def test_one_approach_that_starts_in_contact_is_not_an_inverted_flag():
    def invert(action):
        return {"contact": ~action.contact}

    log = corrupt(make_log("flag"), invert, np.s_[1:2], finger=0)
    assert Diagnosis(SCENE).extend(log).review(BOX).status == Status.CONVERGED
