from contextlib import suppress

import lcm
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from tactex import InputError, Scene
from tactex.experiments.rig import validate_reference_track
from tactex.robots.rig import read_lcm_log, recording
from tactex.robots.rig.wire import POSES, REFERENCE, TOUCHES, encode

FUZZ_COUNT = 20
EPOCH = 1_700_000_000
TIP_FRAME = Rotation.from_euler("y", 90, degrees=True)  # its z is the fingertip's x


def events(offset=0.0, lost=(0, 0), touching=lambda time: True):
    """A finger that slides along x at 0.1 m/s and spins at 30 rad/s, with poses at only 25 Hz."""
    frame, rng = np.eye(4), np.random.default_rng(0)
    frame[:3, :3] = TIP_FRAME.as_matrix()
    for time in np.arange(100) / 25:
        wxyz = rng.choice([-1, 1]) * np.array([np.cos(15 * time), 0, 0, np.sin(15 * time)])
        if not lost[0] < time < lost[1]:
            yield POSES, encode(POSES, (round(1e6 * (EPOCH + time)), [0.1 * time, 0, 0], 0, wxyz))
        stamp = round(1e6 * (EPOCH + time - 0.011 + offset))
        yield TOUCHES, encode(TOUCHES, (stamp, touching(time), frame, 0))


@pytest.fixture
def read(tmp_path):
    def read(messages, cut=None, edit=bytes, **options):
        path = tmp_path / "rig.lcm"
        file = lcm.EventLog(path, "w", overwrite=True)
        for channel, data in [("LCM_SELF_TEST", b"lcm self test"), *messages]:
            file.write_event(0, channel, data)
        file.close()
        path.write_bytes(edit(path.read_bytes()[:cut]))
        return read_lcm_log(path, **{"fingers": 1} | options)

    return read


@pytest.mark.parametrize(("offset", "sign"), [(0.0, 1), (-3600.0, -1)])
def test_readings_get_the_pose_of_their_own_instant(read, offset, sign):
    messages = list(events(offset))
    messages[10:14] = [*messages[12:14], *messages[10:12], *messages[10:12]]  # late, and twice
    log = read(messages, clock_offset=offset, normal_sign=sign).touch_log()
    (action,) = log.actions
    time = np.arange(1, 100) / 25 - 0.011  # the first has no pose before it
    assert action.time - EPOCH == pytest.approx(time, abs=1e-6)
    assert action.position[:, 0, 0] == pytest.approx(0.1 * time, abs=1e-7)
    spun = np.c_[np.cos(30 * time), np.sin(30 * time), 0 * time]
    assert action.normal[:, 0] == pytest.approx(sign * spun, abs=3e-5)


def test_no_pose_is_made_up_across_a_dropout(read):
    time = read(events(lost=(1, 2))).table().time - EPOCH
    assert not time.between(1, 2).any() and len(time) == 74


def test_actions_end_after_each_spell_of_contact_but_not_a_lone_reading(read):
    log = read(events(touching=lambda t: 0.3 < t < 0.5 or t == 2 or 3.3 < t < 3.5)).touch_log()
    assert [action.contact.sum() for action in log.actions] == [5, 6]
    assert sum(len(action.time) for action in log.actions) == 99


def test_a_log_that_was_cut_short_keeps_its_whole_messages(read):
    assert read(events(), cut=-50).counts == {POSES: 100, TOUCHES: 99}


@pytest.mark.parametrize(
    ("messages", "options", "message"),
    [
        (lambda: events(0.5), {}, "ahead of the poses.*clock_offset to 0.489"),
        (lambda: events(-0.5), {}, "behind the poses.*clock_offset to -0.511"),
        (events, {"fingers": 2}, "1 sensors for 2 fingers"),
        (list, {}, "not an LCM log with messages on FINGERTIPS_POSITION"),
        (lambda: [*events(), *events()], {}, "clock restarts"),
        (lambda: [*events(), (POSES + "_SIMULATION", next(events())[1])], {}, "are mixed"),
    ],
)
def test_bad_logs_are_refused_with_file_and_cause(read, messages, options, message):
    with pytest.raises(InputError, match=f"rig.lcm: .*{message}"):
        read(messages(), **options)


def test_absent_foreign_and_huge_files_are_refused(tmp_path):
    path = tmp_path / "log"
    with pytest.raises(InputError, match="cannot be read"):
        read_lcm_log(path)
    path.write_text("time,finger\n")
    with pytest.raises(InputError, match="not an LCM log"):
        read_lcm_log(path)
    with path.open("wb") as file:
        file.truncate(recording.MAX_MEGABYTES * 10**6 + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_lcm_log(path)


def damage_span(content, rng):
    """Overwrite, insert or delete ten bytes."""
    start, (removed, added) = rng.integers(len(content)), rng.choice([(10, 10), (10, 0), (0, 10)])
    return content[:start] + rng.choice([bytes, rng.bytes])(int(added)) + content[start + removed :]


@pytest.mark.filterwarnings("ignore:.*the log is damaged", "error::RuntimeWarning")
def test_ten_damaged_bytes_lose_only_the_readings_beside_them(read):
    messages, rng = list(events()), np.random.default_rng(0)
    for _ in range(60):
        rows = read(messages, edit=lambda content: damage_span(content, rng)).table()
        assert rows.time.nunique() >= 95
        assert np.abs(rows.x - 0.1 * (rows.time - EPOCH)).max() < 0.09


def test_a_damaged_header_is_skipped_with_a_warning_that_locates_it(read):
    def edit(content):
        start = content.index(POSES.encode(), len(content) // 3) - 10
        return content[:start] + b"\xff" * 10 + content[start + 10 :]

    with pytest.warns(UserWarning, match="rig.lcm: .*1 unreadable spans, the first at byte 17,564"):
        assert read(events(), edit=edit).counts == {POSES: 99, TOUCHES: 100}


@pytest.mark.parametrize(("seconds", "x"), [(1e6, 0.2), (-1e6, 0.2), (2.0, 1e200)])
def test_a_message_with_an_impossible_value_is_dropped(read, seconds, x):
    messages = list(events())
    messages[100] = POSES, encode(POSES, (1e6 * (EPOCH + seconds), [x, 0, 0], 0, [1, 0, 0, 0]))
    with pytest.warns(UserWarning, match="1 messages with an impossible"):
        rows = read(messages).table()
    assert len(rows) == 97
    assert rows.x.tolist() == pytest.approx(0.1 * (rows.time - EPOCH), abs=1e-7)


@pytest.mark.filterwarnings("ignore:.*the log is damaged", "error::RuntimeWarning")
def test_heavy_damage_gives_a_log_or_an_input_error(read):
    reference = [(REFERENCE, encode(REFERENCE, (k, [1, 0, 0, 0, 0, 0, 0]))) for k in range(9)]
    messages, rng, lengths = [*events(), *reference], np.random.default_rng(0), []

    def edit(content):
        damaged = np.frombuffer(content, np.uint8).copy()
        count = rng.choice([10, 100, 1000])
        damaged[rng.integers(len(damaged), size=count)] = rng.integers(256, size=count)
        return damaged.tobytes()

    for _ in range(FUZZ_COUNT):
        with suppress(InputError):
            result = read(messages, edit=edit)
            assert np.isfinite(result.reference()[1]).all()
            lengths.append(len(result.touch_log()))
    assert lengths and min(lengths) > 0


@pytest.mark.parametrize("yaw", [0.3, 1.5, -2.5])
def test_a_reference_track_in_the_other_quaternion_order_is_refused(read, yaw):
    log = read(events(touching=lambda time: 1 < time < 1.1)).touch_log()
    scene = Scene(fingers={"radius": 0.01}, table={"origin": (0, 0, -0.025)})
    box, rotation = trimesh.creation.box([0.06, 0.04, 0.05]), Rotation.from_euler("z", yaw)
    position, times = rotation.apply([0.04, 0, 0]) + [0.105, 0, 0], EPOCH + np.arange(5)
    wxyz, xyzw = (
        np.tile([*rotation.as_quat(scalar_first=f), *position], (5, 1)) for f in (True, False)
    )
    assert (validate_reference_track(times, wxyz, box, log, scene) == wxyz).all()
    assert (validate_reference_track(times, xyzw, box, log, scene, "xyzw") == wxyz).all()
    with pytest.raises(InputError, match="seem to be xyzw, not wxyz"):
        validate_reference_track(times, xyzw, box, log, scene)
