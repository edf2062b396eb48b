"""Seeded properties of the readers: saved forms agree, and damage raises only `InputError`."""

import os
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from tactex import InputError, Scene, log_table, read_log, read_scene, write_scene

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CASE_COUNT = int(os.environ.get("TACTEX_FUZZ_CASES", "16"))
TOKENS = [
    "",
    "nan",
    "inf",
    "-1",
    "0",
    "1",
    "1e308",
    "1e-320",
    "1e9",
    "0.5",
    "x",
    '"',
    "#",
    "\0",
    "true",
]
TOKENS += [
    "1,5",
    "²",
    "9" * 5000,
    "12:00:00",
    "(mm)",
    "[]",
    "{}",
    "\n",
    "\r",
    "[1, 2]",
    "[[0, 0, 0]]",
]


def make_random_table(rng):
    """Return up to three actions of up to three fingers, at uneven times."""
    index = pd.MultiIndex.from_product(
        [range(rng.integers(1, 4)), range(12), range(rng.integers(1, 4))]
    )
    table = index.to_frame(index=False, name=["action", "time", "finger"])
    table["time"] = 5 * table.action + rng.uniform(0.01, 0.05, 12).cumsum()[table.time]
    table[["x", "y", "z", "fx", "fy", "fz"]] = rng.uniform(0.01, 0.1, (len(table), 6))
    return table.assign(contact=rng.integers(0, 2, len(table)))


def damage_text(text, rng):
    """Apply up to three edits, each to a token, a column or a range of lines."""
    for _ in range(rng.integers(1, 4)):
        lines = [re.split(r"([ ,=]+)", line) for line in text.split("\n")]
        token, kind = TOKENS[rng.integers(len(TOKENS))], rng.integers(6)
        start, end = sorted(rng.integers(0, len(lines) + 1, 2))
        column = 2 * rng.integers(len(lines[start - 1]) // 2 + 1)
        for line in {0: [lines[start - 1]], 1: lines[start:end], 2: lines[1:]}.get(kind, []):
            line[column : column + 1] = [token]
        edits = {
            3: lines[:start] + lines[end:],
            4: lines[:end] + lines[start:],
            5: lines[:1] + lines[start : start + 3],
        }
        text = "\n".join(map("".join, edits.get(kind, lines)))
    return text


def assert_valid(log):
    for action in log.actions:
        assert len(action.time) and (np.diff(action.time) > 0).all()
        assert np.isfinite([action.position, action.normal, action.force]).all()
        assert (action.contact <= action.sensed).all() and (action.sensed <= action.present).all()


def test_random_log_reads_the_same_in_a_random_form(tmp_path):
    for seed in range(CASE_COUNT):
        rng = np.random.default_rng(seed)
        table = make_random_table(rng)
        delimiter, decimal = [",.", ";,", "\t.", "\t,", " .", "|."][rng.integers(6)]
        saved = table.assign(x=1e3 * table.x).rename(columns={"x": "X_mm"})
        saved = saved.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
        newline = rng.choice(["\n", "\r\n", "\r"])
        text = saved.to_csv(sep=delimiter, decimal=decimal, index=False, lineterminator=newline)
        (tmp_path / "log.csv").write_bytes(
            (rng.choice(["", "\ufeff", "# ", "A title\n"]) + text).encode()
        )
        actual = log_table(read_log(tmp_path / "log.csv"))[table.columns].astype(float)
        np.testing.assert_allclose(actual, table, rtol=1e-12, err_msg=f"{seed=}")


def test_random_recording_gives_its_touches(simulate_probing):
    for seed in range(CASE_COUNT // 4):
        rng = np.random.default_rng(seed)
        rate, dwell, tilt = rng.choice([60, 125, 500]), rng.uniform(0.05, 2), rng.uniform(0, 0.4)
        probing = simulate_probing(6, rate, dwell, tilt, seed=seed)
        force = probing.measure_force(rng.choice(["base", "tool"]), rng.uniform(0, 0.15))
        force = rng.choice([-1, 1]) * force + rng.normal(0, 10, 3)
        probing.assert_recovered(read_log(probing.to_table(force), probing.make_scene()))


@pytest.mark.parametrize("kind", ["log", "sparse", "rtde"])
def test_damaged_table_is_valid_or_raises_input_error(simulate_probing, tmp_path, kind):
    probing = simulate_probing(touch_count=2, rate=15)
    recording = probing.to_table(probing.measure_force())
    sparse = pd.concat([recording.iloc[:, :8], recording[["time", "fx", "fy", "fz"]]])
    for seed in range(CASE_COUNT):
        rng = np.random.default_rng(seed)
        table = {"log": make_random_table(rng), "sparse": sparse, "rtde": probing.to_rtde()}[kind]
        text = table.round(5).to_csv(index=False, na_rep="nan")
        (tmp_path / "log.csv").write_text(damage_text(text, rng))
        with suppress(InputError):
            assert_valid(read_log(tmp_path / "log.csv", probing.make_scene()))


def test_damaged_scene_is_valid_or_raises_input_error(tmp_path):
    path = tmp_path / "scene.toml"
    write_scene(Scene(fingers={"radius": 0.01}, recording={"columns": {"x": "a"}}), path)
    text = re.sub(r"\n +|,\n(?=\])", "", path.read_text())
    for seed in range(8 * CASE_COUNT):
        path.write_text(damage_text(text, np.random.default_rng(seed)))
        try:
            scene = read_scene(path)
        except InputError as error:
            assert str(error).startswith(str(path))
        else:
            write_scene(scene, path)
            assert read_scene(path) == scene
