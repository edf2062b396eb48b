"""Continuous recordings with biased forces and no contact flag."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from tactex import Explorer, InputError, Scene, log_table, read_log
from tactex.scene import Fingers, Table


@pytest.fixture(scope="module")
def probing(simulate_probing):
    return simulate_probing()


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_rtde_table_gives_the_touches(probing, tmp_path, delimiter):
    text = probing.to_rtde().assign(robot_mode=7).to_csv(sep=delimiter, index=False)
    (tmp_path / "rtde.csv").write_text(text[:-150])  # the recorder was stopped within a line
    probing.assert_recovered(read_log(tmp_path / "rtde.csv", probing.make_scene()))


def test_recording_fits_the_object(simulate_probing):
    probing = simulate_probing(touch_count=16, elevation=(0.25, 1.5))
    scene = probing.make_scene()
    estimate = Explorer(scene).tell(read_log(probing.to_rtde(), scene))
    radii = np.linalg.norm(estimate.mesh().vertices, axis=1)
    assert np.median(radii[estimate.mesh().vertices[:, 2] > 0.005]) == pytest.approx(0.03, abs=5e-4)


@pytest.mark.parametrize(("rate", "noise"), [(30, 0.05), (500, 0.0), (1000, 0.3)])
def test_contact_is_detected_at_any_rate_and_noise(simulate_probing, rate, noise):
    probing = simulate_probing(rate=rate)
    log = read_log(probing.to_rtde(probing.measure_force(noise=noise)), probing.make_scene())
    probing.assert_recovered(log)
    assert np.median(np.diff(log.actions[0].time)) == pytest.approx(1 / 30, rel=0.05)


def test_decimation_keeps_the_recorded_positions(probing):
    """Averaged positions would understate the noise of the first contact, which is one sample."""
    table = log_table(read_log(probing.to_rtde(), probing.make_scene()))
    index = np.searchsorted(probing.time, table.time - 8000 - 1e-6)
    np.testing.assert_allclose(table[["x", "y", "z"]], probing.centre[index], atol=1e-12)


def test_bias_is_found_when_most_samples_are_in_contact(simulate_probing):
    probing = simulate_probing(dwell=12.0)
    probing.assert_recovered(read_log(probing.to_rtde(), probing.make_scene()))


def test_zeroing_the_sensor_is_not_a_touch(probing):
    steps = np.random.default_rng(1).normal(0, 2, (7, 3))
    force = probing.measure_force() + steps[((probing.time + 3.3) // 3.9).astype(int)]
    probing.assert_recovered(read_log(probing.to_rtde(force), probing.make_scene()))


def test_spikes_and_dropouts_are_debounced(probing):
    force = probing.measure_force()
    force[::37] = probing.measure_force()[::37] + 5.0 * ~probing.force[::37].any(axis=1)[:, None]
    force[5::11] -= probing.force[5::11]
    probing.assert_recovered(read_log(probing.to_rtde(force), probing.make_scene()))


def test_pulse_of_one_sample_is_a_touch_if_the_probe_stops_at_it():
    """A light object bounces away from a guarded probe. The first pulse is electrical noise."""
    time = np.arange(250) / 125
    table = pd.DataFrame({"time": time, "x": 0.08 - 0.03 * time.clip(max=1.61), "y": 0, "z": 0.02})
    table = table.assign(fx=5.0 * table.index.isin([100, 200]), fy=1.0, fz=2.0)
    (action,) = read_log(table).actions
    assert action.time[action.contact[:, 0]].tolist() == [1.6]
    np.testing.assert_allclose(action.force[action.contact], [[5, 0, 0]], atol=0.01)


def test_rtde_headings_in_any_case_imply_the_base_frame(simulate_probing):
    probing = simulate_probing(elevation=(1.45, 1.5))
    table = probing.to_rtde().rename(columns=str.upper)
    probing.assert_recovered(read_log(table, probing.make_scene()))


@pytest.mark.parametrize("frame", ["base", "tool"])
def test_weight_and_inertia_of_a_tilting_tool_are_not_touches(simulate_probing, frame):
    probing = simulate_probing(tilt=0.5)
    acceleration = np.gradient(np.gradient(probing.centre, axis=0), axis=0) * 125**2
    loaded = replace(probing, force=probing.force - 0.6 * (acceleration + [0, 0, 9.81]))
    force = loaded.measure_force("tool")
    force = probing.rotation.apply(force) if frame == "base" else force
    probing.assert_recovered(read_log(probing.to_table(force), probing.make_scene()))


def test_filter_lag_gives_no_contact_off_the_surface(probing):
    lagging = replace(probing, force=lfilter([0.2], [1, -0.8], probing.force, axis=0))
    log = read_log(lagging.to_rtde(), probing.make_scene())
    probing.assert_recovered(log, tolerance=5e-4)


def test_sliding_is_one_action_with_the_true_force():
    """The probe lands on a cylinder, follows it for 20 s, and leaves."""
    time = np.arange(0, 23, 0.01)
    angle, radius = (
        np.interp(time, [1.5, 21.5], [0, 6]),
        0.04 + (abs(time - 11.5) - 10).clip(0) / 50,
    )
    normal = np.c_[np.cos(angle), np.sin(angle), 0 * angle]
    expected = 2.0 * normal * (radius == 0.04)[:, None]
    force = expected + [3, -1, 8] + np.random.default_rng(0).normal(0, 0.03, normal.shape)
    values = np.c_[time, radius[:, None] * normal + [0, 0, 0.02], force]
    (action,) = read_log(pd.DataFrame(values, columns=["time", *"xyz", "fx", "fy", "fz"])).actions
    assert np.ptp(action.time[action.contact[:, 0]]) == pytest.approx(20, abs=0.05)
    radial = (action.position * [1, 1, 0])[action.contact] / 0.04
    np.testing.assert_allclose(action.force[action.contact], 2 * radial, atol=0.15)


def test_pass_among_the_contacts_is_kept_as_a_miss(probing):
    is_third = (probing.time > 7.8) & (probing.time < 11)
    centre = np.where(is_third[:, None], probing.centre * [0.3, 0.3, 1], probing.centre)
    missing = replace(probing, centre=centre, force=probing.force * ~is_third[:, None])
    log = read_log(missing.to_rtde(), probing.make_scene())
    assert [action.contact.any() for action in log.actions] == [1, 1, 0, 1, 1, 1]


def test_force_may_be_empty_without_contact(probing):
    force = np.where(probing.force.any(axis=1, keepdims=True), probing.force, np.nan)
    probing.assert_recovered(read_log(probing.to_table(force), probing.make_scene()))


def test_stated_threshold_is_used(probing):
    log = read_log(probing.to_rtde(), probing.make_scene(contact_threshold=6.0))
    assert not log.has_contact and "above 6 N" in log.notes[0]


@pytest.mark.parametrize("frame", ["base", "tool"])
@pytest.mark.parametrize("sign", [1, -1])
def test_frame_and_sign_follow_the_motion(probing, frame, sign):
    force = sign * probing.measure_force(frame)
    for table in (probing.to_table(force), probing.to_rtde(force)):
        log = read_log(table, probing.make_scene())
        probing.assert_recovered(log)
        note = f'force_frame = "{frame}" and force_sign = {sign},'
        assert (note in "".join(log.notes)) == ((frame, sign) != ("base", 1))


def test_frame_is_ambiguous_if_every_touch_is_from_above(simulate_probing):
    probing = simulate_probing(elevation=(1.45, 1.5))
    table = probing.to_table(probing.measure_force("tool"))
    with pytest.raises(InputError, match="forces are ambiguous.*recording.force_frame"):
        read_log(table, probing.make_scene())
    probing.assert_recovered(read_log(table, probing.make_scene(force_frame="tool")))


def test_rotated_sensor_is_rejected_until_the_scene_describes_it(probing):
    mounting = Rotation.from_rotvec([1.57, 0, 0])
    table = probing.to_table(mounting.inv().apply(probing.measure_force("tool")))
    with pytest.raises(InputError, match="in no frame and sign.*recording.force_rotation"):
        read_log(table, probing.make_scene())
    probing.assert_recovered(read_log(table, probing.make_scene(force_rotation=[1.57, 0, 0])))


def test_sparse_export_is_read_under_the_scenes_headings(probing, tmp_path):
    table = probing.to_table(probing.measure_force("tool"))
    poses = table.iloc[::3, :8]
    wrenches = table.drop(columns=poses.columns[1:])[1:].assign(time=table.time + 0.003)
    headings = {name: f"/arm/{name[::-1]}" for name in table} | {"time": "__time"}
    pd.concat([poses, wrenches]).rename(columns=headings).to_csv(tmp_path / "plot.csv", index=False)
    probing.assert_recovered(read_log(tmp_path / "plot.csv", probing.make_scene(columns=headings)))
    with pytest.raises(InputError, match="no column named fx.*'/arm/xf'"):
        read_log(tmp_path / "plot.csv", probing.make_scene(columns=headings | {"fx": "typo"}))


def test_streams_on_different_clocks_are_rejected(probing):
    table = probing.to_table(probing.measure_force())
    wrenches = table[["time", "fx", "fy", "fz"]].assign(time=table.time + 1000)
    with pytest.raises(InputError, match="positions span 0.000 to 22.*readings 1000.000 to"):
        read_log(pd.concat([table.iloc[:, :8], wrenches]))


def test_flagged_recording_is_split_at_its_touches(simulate_probing):
    probing = simulate_probing(touch_count=18, rate=50)
    table = probing.to_table(probing.force).assign(contact=probing.force.any(axis=1))
    probing.assert_recovered(read_log(table, probing.make_scene()))


def test_tip_is_not_applied_to_a_log_without_orientation(probing):
    table = pd.DataFrame({"x": [0.01, 0.03], "y": 0.0, "z": 0.02})
    log = read_log(table, probing.make_scene())
    assert log.actions[1].position.tolist() == [[[0.03, 0.0, 0.02]]]
    assert "fingers.tip is unused" in log.notes[1]


def make_table_touch(height):
    """Touches on two sides of an object and on its top, then one beside it at `height`."""
    ends = [[0.03, 0, 0.03], [-0.03, 0, 0.03], [0, 0, 0.05], [0.08, 0, 0.005 + height]]
    normals, parts = [[1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, 1]], []
    for action, (end, normal) in enumerate(zip(ends, normals, strict=True)):
        distance = np.linspace(0.02, -0.004, 25).clip(min=0)
        values = np.c_[np.arange(25) / 30, end + np.outer(distance, normal)]
        part = pd.DataFrame(values, columns=["time", *"xyz"]).assign(action=action)
        parts.append(
            part.assign(
                **dict(zip(["fx", "fy", "fz"], np.outer(normal, distance == 0), strict=True))
            )
        )
    return pd.concat(parts)


SCENE = Scene(fingers=Fingers(radius=0.005))


def test_touch_on_the_table_is_not_a_touch_on_the_object():
    log = read_log(make_table_touch(0.0004), SCENE)
    assert [action.contact.any() for action in log.actions] == [True, True, True, False]
    assert "table is touched in action 4, at a height of +0.4 mm" in log.notes[-1]


@pytest.mark.parametrize(("height", "message"), [(0.008, "8.0 mm above"), (-0.003, "3.0 mm below")])
def test_touch_on_the_table_checks_its_height(height, message):
    with pytest.raises(InputError, match=rf"{message}.*table.origin = \[0.0, 0.0, {height}\]"):
        read_log(make_table_touch(height), SCENE)
    corrected = SCENE.model_copy(update={"table": Table(origin=(0, 0, height))})
    assert not read_log(make_table_touch(height), corrected).actions[3].contact.any()


def test_low_step_is_part_of_the_object_once_the_table_is_stated():
    stated = SCENE.model_copy(update={"table": Table(origin=(0, 0, 0))})
    log = read_log(make_table_touch(0.008), stated)
    assert log.actions[3].contact.any() and "8.0 mm above" in log.notes[-1]
