from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

from tactex import InputError, Scene, TouchLog, log_table, logs, read_log, write_log
from tactex.touch_log import Action


def make_table(actions=3, samples=20, rate=30):
    """Two fingers close in from a new bearing each action, and touch for the last five samples."""
    rows = []
    for action in range(actions):
        for sample in range(samples):
            for finger in (0, 1):
                bearing = 0.9 * action + np.pi * finger
                out = np.array([np.cos(bearing), np.sin(bearing), 0.0])
                at = out * max(0.12 - 0.006 * sample, 0.03) + [0, 0, 0.02]
                touching = sample >= 15
                normal = out if touching else [np.nan] * 3
                rows.append([3 * action + sample / rate, action, finger, *at, touching, *normal])
    names = ["time", "action", "finger", "x", "y", "z", "contact", "nx", "ny", "nz"]
    return pd.DataFrame(rows, columns=names).astype({"contact": int}).round(6)


TABLE = make_table()
TEXT = TABLE.to_csv(index=False)
CLEAN = read_log(TABLE)
READINGS = TABLE.drop(columns=["x", "y", "z"]).assign(time=TABLE.time + 0.002)
RESTARTED = TABLE.assign(time=(TABLE.time - 3 * TABLE.action).round(6))


@pytest.fixture
def read(tmp_path):
    def read(content):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / "touch.csv").write_bytes(content.encode())
        return read_log(tmp_path / "touch.csv")

    return read


def assert_same(log, expected, ignore=()):
    assert (log.fingers, len(log)) == (expected.fingers, len(expected))
    for ours, theirs in zip(log.actions, expected.actions, strict=True):
        for name in {field.name for field in fields(Action)} - set(ignore):
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)


def changed(row, **cells):
    table = TABLE.astype(object)
    table.loc[row, list(cells)] = list(cells.values())
    return table


def test_values_land_where_they_belong():
    second = CLEAN.actions[1]
    assert (CLEAN.fingers, len(CLEAN), second.time[0]) == (("0", "1"), 3, 3.0)
    np.testing.assert_allclose(second.position[0, 1], [-0.074593, -0.093999, 0.02])
    np.testing.assert_allclose(second.normal[-1, 0], [np.cos(0.9), np.sin(0.9), 0], atol=1e-6)
    assert second.contact.sum(axis=0).tolist() == [5, 5]
    assert second.sensed.all() and not second.normal[:15].any()


def test_a_log_is_a_sequence_of_logs():
    assert_same(CLEAN[-1], CLEAN[2:])
    assert_same(sum(CLEAN, TouchLog()), CLEAN)


FORMS = {
    "clean": TEXT,
    "european": "\ufeff" + TABLE.to_csv(index=False, sep=";", decimal=",").upper(),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "windows": TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "title": 'Touch, time and "x\n# time, finger, x, y, z\n,,,\n\n' + TEXT,
    "empty rows": TEXT.replace("\n", "\n,,,,,,,,,\n\n"),
    "padded": TEXT.replace(",", " , "),
    "trimmed": TEXT.replace(",,,\n", "\n"),
    "units": TEXT.replace("time,", "Time (s),").replace(",x,", ",x [m],"),
    "numpy": "# " + TABLE.astype(float).to_csv(index=False, na_rep="nan"),
    "savetxt": "# " + TABLE.astype(float).to_csv(index=False, sep=" ", na_rep="nan") + "# the end",
    "savetxt, header in commas": "# "
    + ",".join(TABLE)
    + "\n"
    + TABLE.to_csv(index=False, header=False, sep=" ", na_rep="nan"),
    "spaces and units": TABLE.to_csv(index=False, sep=" ", na_rep="-").replace(" x ", " x (m) "),
    "row of units": TEXT.replace("\n", "\n[s],-,-,m,m,m,,,,\n", 1) * 2,
    "index heading": TABLE.to_csv(index_label="#"),
    "unused synonyms": TABLE.assign(timestamp=0, x_mm=0),
    "sparse": pd.concat([TABLE.iloc[:, :6], READINGS]).sort_values("time"),
    "sparse, by stream": pd.concat(
        [TABLE.iloc[:, :6], READINGS.iloc[:, :4], READINGS.drop(columns="contact")]
    ),
    "sparse, gaps": pd.concat([TABLE.iloc[:, :6], READINGS]).drop(columns="action"),
    "words": TABLE.astype({"contact": bool}),
    "minus sign": TEXT.replace(",-", ",−"),
    "other columns": TABLE.assign(note='a, "b"\nc')[["note", *TABLE.columns[::-1]]],
    "shuffled": TABLE.sample(frac=1, random_state=0),
    "reversed": TABLE[::-1],
    "by finger": TABLE.sort_values(["finger", "time"]),
    "by contact": TABLE.sort_values(["contact", "time"]),
    "twice over": TEXT + TEXT,
    "gaps": TABLE.drop(columns="action"),
    "gaps, shuffled": TABLE.drop(columns="action").sample(frac=1, random_state=1),
    "gaps, by x": TABLE.drop(columns="action").sort_values("x"),
    "numbering restarts": TABLE.assign(action=TABLE.action % 2),
    "named actions": TABLE.assign(action=TABLE.action.map({0: "top", 1: "side", 2: "back"})),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_clean_log(read, form):
    assert_same(read(FORMS[form]), CLEAN)


@pytest.mark.parametrize(
    "table",
    [
        RESTARTED,
        RESTARTED.assign(action=RESTARTED.action + 9).sample(frac=1, random_state=0),
        RESTARTED.assign(action=RESTARTED.action.map({0: "top", 1: "side", 2: "back"})),
        RESTARTED.assign(action=RESTARTED.action % 2),
        RESTARTED.drop(columns="action"),
        TABLE.assign(time=TABLE.time + 1.7e9).drop(columns="action"),
    ],
)
def test_any_clock_gives_the_same_actions(read, table):
    assert_same(read(table), CLEAN, ignore=["time"])


def assert_close(log, expected, time_tolerance=1e-5):
    """Equal but for rounding and the origin of time."""
    assert_same(log, expected, ignore=["time", "position"])
    for ours, theirs in zip(log.actions, expected.actions, strict=True):
        np.testing.assert_allclose(ours.position, theirs.position, atol=1e-9)
        np.testing.assert_allclose(np.diff(ours.time), np.diff(theirs.time), atol=time_tolerance)


@pytest.mark.parametrize("pattern", ["{} ({})", "{} [{}]", "{}_{}", "{}/{}", "row"])
@pytest.mark.parametrize(("unit", "per_metre"), [("mm", 1e3), ("µm", 1e6), ("in", 1 / 0.0254)])
def test_stated_units_are_converted(read, pattern, unit, per_metre):
    table = TABLE.assign(time=1e3 * TABLE.time, **{axis: per_metre * TABLE[axis] for axis in "xyz"})
    units = {"time": "ms"} | dict.fromkeys("xyz", unit)
    if pattern == "row":
        table = pd.concat([pd.DataFrame([units]), table])
    else:
        table = table.rename(columns={name: pattern.format(name, units[name]) for name in units})
    assert_close(read(table), CLEAN)


def test_scene_states_units_and_headings():
    table = TABLE.assign(time=1e3 * TABLE.time, **{axis: 100 * TABLE[axis] for axis in "xyz"})
    recording = {"time_unit": "ms", "length_unit": "cm", "columns": {"contact": "field.touch"}}
    scene = Scene(fingers={"radius": 0.01}, recording=recording)
    assert_close(read_log(table.rename(columns={"contact": "field.touch"}), scene), CLEAN)


DATES = pd.to_datetime(TABLE.time + 1.8e9, unit="s", utc=True)
CLOCKS = {
    **{f"Unix, {scale:g}": (TABLE.time + 1.8e9) * scale for scale in (1e3, 1e6, 1e9)},
    "ISO": DATES.dt.tz_localize(None),
    "ISO with zone": DATES.dt.tz_convert("+05:30").map(pd.Timestamp.isoformat),
    "time of day": DATES.dt.strftime("%H:%M:%S,%f"),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_dates_are_read_as_seconds(read, clock):
    assert_close(read(TABLE.assign(time=CLOCKS[clock]).drop(columns="action")), CLEAN)


def test_rounded_times_lose_no_sample(read):
    log = read(TABLE.assign(time=TABLE.time.round(1)))
    assert_close(log, CLEAN, time_tolerance=2e-3)
    assert "rounded" in log.notes[0]


@pytest.mark.parametrize("rate", [60, 100, 1000])
@pytest.mark.parametrize("is_position_held", [True, False])
def test_held_readings_count_once(rate, is_position_held):
    rng = np.random.default_rng(0)
    table = TABLE.assign(
        x=TABLE.x + rng.normal(0, 1e-4, 120), nz=TABLE.nz + rng.normal(0, 0.1, 120)
    )
    ticks = table[table.time % 3 == 0].loc[lambda rows: rows.index.repeat(rate * 2 // 3)]
    ticks = ticks.assign(time=ticks.time + (ticks.groupby(level=0).cumcount() + 0.1) / rate)
    ticks = ticks[["time", "finger"]].sort_values("time")
    held = pd.merge_asof(ticks, table, on="time", by="finger")
    if is_position_held:
        assert_close(read_log(held), read_log(table), time_tolerance=1e-3)
    else:
        log = read_log(held.assign(z=held.z + 1e-3 * held.time))
        assert [action.contact.sum() for action in log.actions] == [10, 10, 10]


def test_finger_at_rest_is_not_a_held_reading():
    log = read_log(make_table(actions=8, samples=60, rate=100))
    assert [len(action.time) for action in log.actions] == 8 * [60] and not log.notes


@pytest.mark.parametrize("dropped", [[], ["finger", "contact"], ["time"], ["time", "contact"]])
def test_each_hit_of_a_list_is_an_action(read, dropped):
    hits = TABLE[(TABLE.contact == 1) & (TABLE.finger == 0)].iloc[:, :7].drop(columns="action")
    hits["z"] = np.resize([0.01, 0.03], 15)
    log = read(hits.assign(time=0.8 * np.arange(15)).drop(columns=dropped))
    assert [action.contact.tolist() for action in log.actions] == 15 * [[[True]]]
    np.testing.assert_array_equal(log_table(log)[["x", "y", "z"]], hits[["x", "y", "z"]])


def test_thousands_separators_in_unix_time(read):
    table = TABLE.assign(time=[f"{time + 1.7e9:,.3f}" for time in TABLE.time])
    assert read(table).actions[1].time[0] == 1_700_000_003


def test_dataframes_may_hold_dates_flags_and_an_index():
    dates = pd.to_datetime(TABLE.time + 1e9, unit="s", utc=True)
    table = TABLE.assign(time=dates).astype({"contact": "boolean", "finger": "category"})
    log = read_log(table.set_index("time"))
    assert_same(log, CLEAN, ignore=["time"])
    np.testing.assert_allclose(log.actions[2].time - 1e9, CLEAN.actions[2].time, atol=1e-5)
    assert_same(read_log(pd.concat([TABLE[:40], TABLE[40:].reset_index(drop=True)])), CLEAN)


def test_a_missing_reading_is_not_a_reading_of_no_contact(read):
    action = read(changed(30, contact=None)).actions[0]
    assert action.present[15, 0] and not action.sensed[15, 0] and not action.contact[15, 0]


def test_force_stands_in_for_the_normal(read):
    table = TABLE.assign(fx=3 * TABLE.nx, fy=3 * TABLE.ny, fz=3 * TABLE.nz)
    action = read(table.drop(columns=["nx", "ny", "nz"])).actions[1]
    assert not action.has_normal.any()
    np.testing.assert_allclose(action.direction, CLEAN.actions[1].normal, atol=1e-9)


def test_fingers_on_different_clocks_keep_their_own_times(read):
    action = read(TABLE.assign(time=TABLE.time + TABLE.finger / 60)).actions[0]
    assert action.sensed.tolist() == [[True, False], [False, True]] * 20
    assert action.present.sum() == 78 and action.contact.sum() == 10
    np.testing.assert_allclose(action.position[1, 0], [0.117, 0, 0.02], atol=1e-6)


def test_nearly_equal_timestamps_are_one_sample(read):
    assert_same(read(TABLE.assign(time=TABLE.time + TABLE.finger * 1e-4)), CLEAN)


def test_a_repeated_timestamp_keeps_the_contact(read):
    extra = TABLE.loc[[30]].assign(contact=0)
    assert_same(read(pd.concat([extra, TABLE, extra])), CLEAN)


def test_samples_lost_during_a_touch_do_not_split_the_action(read):
    table = make_table(samples=40).drop(columns="action")
    assert len(read(table[~table.time.between(0.7, 1.2)])) == 3


def test_fingers_are_sorted_by_value(read):
    log = read(TABLE.assign(finger=TABLE.finger.map({0: 10, 1: 2})))
    assert log.fingers == ("2", "10") and log.actions[0].position[0, 0, 0] == -0.12


BAD = [
    (changed(5, x="nan"), "line 7: x is empty or NaN"),
    (changed(5, time=None), "line 7: time must be a finite number"),
    (changed(31, nz="inf"), "line 33: nz must be a finite number"),
    (changed(31, ny=None), "line 33: ny is empty"),
    (changed(31, nx=50), "line 33: the normal has length 50"),
    (changed(5, z="2 cm"), "line 7: z must be a number, not '2 cm'"),
    (changed(5, x="1,234"), "line 7: x mixes decimal points and commas"),
    (changed(5, contact=2), "line 7: contact must be 1, 0"),
    (changed(5, finger=None), "line 7: finger is empty"),
    (changed(5, finger="LEFT").replace({"finger": {1: "left"}}), "line 7: finger 'LEFT' is else"),
    (changed(5, action=None), "line 7: action is empty"),
    (TABLE.assign(time=TABLE.time + 5e13), "line 2: time is .* State its unit"),
    (TABLE.assign(time=1.44e9), "two distant places"),
    (RESTARTED.drop(columns="action").sample(frac=1, random_state=0), "two distant places"),
    (TABLE.assign(finger=TABLE.index), "more fingers than the limit of 8"),
    (TABLE.drop(columns="time"), "no column named time"),
    (TABLE.rename(columns={"time": "t", "contact": "touch"}), "no column named time.*'touch'"),
    (TABLE.drop(columns="contact"), "no column named contact, and none named fx"),
    (TABLE.add_prefix("field."), "line 1: no column named x.*'field.x'.*recording.columns"),
    (TABLE.assign(time="01/02/2027 08:00:00"), "line 2: time must be a number, or a time like"),
    (TEXT.encode("utf-16").decode("latin-1"), "must be CSV in UTF-8"),
    (TABLE.drop(columns="z"), "line 1: no column named z"),
    (TABLE.drop(columns="nz"), "line 1: no column named nz"),
    (TABLE.assign(X=0), "two columns named 'x'"),
    (TEXT.replace(",x,", ",x (px),"), "the unit of .x .px.. must be one of m, "),
    (TEXT.replace(".", ","), "line 2: .* values stand under 10 headings"),
    (TEXT.replace("\n0.1,", '\n"0.1,', 1), "line 8: not valid CSV"),
    (TABLE[:0], "no samples"),
    ("", "no header"),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_logs_are_refused_with_file_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=f"touch.csv.*{message}"):
        read(content)


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="absent.csv: cannot be read"):
        read_log(tmp_path / "absent.csv")


def test_size_limits(read, monkeypatch):
    with pytest.raises(InputError, match="2,000,001 rows"):
        read(TEXT.splitlines()[0] + "\n" + "0,0,0,0,0,0,0\n" * 2_000_001)
    monkeypatch.setattr(logs.file, "MAX_MEGABYTES", 1)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read(" " * 2_000_000)


@pytest.mark.parametrize("seed", range(5))
def test_a_written_log_reads_back_the_same(tmp_path, seed):
    rng = np.random.default_rng(seed)
    actions = []
    for samples in rng.integers(1, 30, 4):
        sensed = rng.random((samples, 3)) < 0.8
        contact = sensed & (rng.random((samples, 3)) < 0.5)
        position, normal, force = rng.normal(size=(3, samples, 3, 3))
        normal *= contact[..., None] / np.linalg.norm(normal, axis=-1, keepdims=True)
        time = rng.choice([0, 100, 1.7e9]) + rng.exponential(0.1, samples).cumsum()
        actions.append(Action(time, position, np.ones_like(sensed), sensed, contact, normal, force))
    log = TouchLog(("1.0", "NA", 'a,"b"'), tuple(actions))
    write_log(log, tmp_path / "saved.csv")
    assert_same(read_log(tmp_path / "saved.csv"), log)


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    log = replace(CLEAN, fingers=("=1+1", "@A1"))
    write_log(log, tmp_path / "saved.csv")
    cells = pd.read_csv(tmp_path / "saved.csv").finger
    assert set(cells) == {"'=1+1", "'@A1"}
    assert_same(read_log(tmp_path / "saved.csv"), log)


def test_the_table_of_a_log_is_the_table_it_came_from():
    np.testing.assert_allclose(log_table(CLEAN).astype(float), TABLE, atol=1e-6)


@pytest.mark.parametrize("name", ["logs/cuboid-rig-0", "real/triangle-pokes"])
def test_gaps_find_the_actions_of_recorded_logs(shared, name):
    table = pd.read_csv(shared / name / "touch.csv")
    log = read_log(shared / name / "touch.csv")
    assert sum(action.contact.sum() for action in log.actions) == table.contact.sum()
    assert_same(read_log(table.drop(columns="action")), log, ignore=["time"])
