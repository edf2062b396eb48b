import subprocess
import sys
from itertools import product

import cv2
import numpy as np
import pytest

from tactex import InputError
from tactex.densetact import DenseTact, ReadingStatus, calibrate, read_calibration, read_frames
from tactex.densetact.lens import angle_between
from tactex.densetact.synthetic import Load, SyntheticDome


def test_unseen_presses_with_shear_and_twist(dome, sensor):
    loads = [dome.draw_load() for _ in range(60)]
    normals = np.array([sensor.read(dome.render(load)).normal for load in loads])
    errors = np.degrees(angle_between(normals, np.array([load.normal for load in loads])))
    assert np.median(errors) < 2
    assert np.percentile(errors, 95) < 5


@pytest.mark.parametrize("sign", [1, -1])
def test_press_shear_and_torsion_follow_their_own_loads(dome, sensor, sign):
    plain, harder = (sensor.read(dome.render(Load.at(0.5, 2, press))) for press in (2, 4))
    dragged = Load.at(0.5, 2, 2, shear=sign * (0.5 + 0.6j))
    sheared = sensor.read(dome.render(dragged))
    twisted = sensor.read(dome.render(Load.at(0.5, 2, 2, torque=sign * 0.002)))
    assert harder.press > 1.3 * plain.press > 0
    assert twisted.press == pytest.approx(plain.press, rel=0.1)
    assert angle_between(sheared.shear, dragged.force - 2 * dragged.normal) < np.radians(15)
    assert np.linalg.norm(sheared.shear) > 4 * np.linalg.norm(twisted.shear)
    assert sign * twisted.torsion > 3 * max(abs(sheared.torsion), abs(plain.torsion))


def test_a_reading_owes_nothing_to_earlier_frames(dome, sensor):
    image = dome.render(dome.draw_load())
    before = sensor.read(image)
    for _ in range(10):
        sensor.read(dome.render(dome.draw_load()))
    assert np.array_equal(sensor.read(image).fields.flow, before.fields.flow)
    assert sensor.read(dome.render()).contact is False


def test_exposure_never_invents_or_hides_a_touch(dome, sensor):
    for exposure in np.geomspace(0.01, 10, 19):
        idle = sensor.read(dome.render(exposure=exposure))
        pressed = sensor.read(dome.render(Load.at(0.4, 1, 1.0), exposure))
        for reading, truth in ((idle, False), (pressed, True)):
            declined = reading.status == ReadingStatus.LITTLE_TEXTURE and reading.contact is None
            assert reading.contact is truth or (declined and not 0.2 < exposure < 2)


def test_a_shifted_camera_or_a_glint_is_not_a_touch(dome, sensor):
    assert sensor.read(np.roll(dome.render(), 3, axis=1)).contact is False
    rng = np.random.default_rng(0)
    for radius in range(3, 24):
        place, shade = rng.integers(-150, 150, 2) + [500, 380], (255 * (radius % 2),) * 3
        assert not sensor.read(cv2.circle(dome.render(), place, radius, shade, -1)).contact


def test_what_cannot_be_measured_is_named(dome, sensor):
    covered = cv2.circle(dome.render(), (500, 380), 80, (0, 0, 0), -1)
    left, right = (dome.render(Load.at(0.7, bearing, 1.0)) for bearing in (np.pi, 0))
    for image, status, contact in [
        (None, ReadingStatus.DAMAGED, None),
        (np.zeros_like(covered), ReadingStatus.LITTLE_TEXTURE, None),
        (covered, ReadingStatus.PATTERN_LOST, None),
        (SyntheticDome(4).render(), ReadingStatus.PATTERN_LOST, None),
        (dome.render(Load.at(1.3, 0, 2.0)), ReadingStatus.OUTSIDE_CONE, True),
        (np.hstack([left[:, :512], right[:, 512:]]), ReadingStatus.SCATTERED, True),
    ]:
        reading = sensor.read(image)
        assert (reading.status, reading.contact, reading.normal) == (status, contact, None)


@pytest.mark.parametrize("press", [1, 3, 8, 15, 25])
def test_hard_drags_near_the_rim_give_a_good_normal_or_none(press):
    dome = SyntheticDome(0, radius=0.01)
    sensor = DenseTact(calibrate(*dome.calibration_frames()))
    for tilt, friction in product(np.radians([30, 50, 60, 70, 80, 90, 100]), (0.46, -0.46)):
        load = Load.at(tilt, 0, press, friction * press)
        normal = sensor.read(dome.render(load)).normal
        assert normal is None or angle_between(normal, load.normal) < np.radians(6)


def test_refuses_other_images(dome, sensor):
    with pytest.raises(InputError, match=r"\(512, 384\).*\(1024, 768\)"):
        sensor.read(dome.render()[::2, ::2])
    with pytest.raises(InputError, match="uint8"):
        sensor.read(dome.render() / 255)


def test_imports_neither_jax_nor_drake():
    code = "import sys, tactex.densetact.synthetic; print({'jax', 'pydrake'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("unloaded", [[0], [0, 30]])
def test_soft_bubble(shared, unloaded):
    frames = {
        int(path.stem[-3:]): cv2.imread(str(path))
        for path in (shared / "real/soft-bubble").glob("rgb_*.png")
    }
    sensor = DenseTact(calibrate([frames[number] for number in unloaded]))
    for number in (0, 30, 130):
        assert sensor.read(frames[number]).contact is False
    for number in (64, 66, 72, 85, 103):
        reading = sensor.read(frames[number])
        assert reading.contact
        assert np.linalg.norm(reading.centre - [259, 289]) < 40


def test_real_clip_is_tracked_and_its_cut_frame_reported(shared):
    frames = list(read_frames(shared / "real/densetact-clip/run_2_raw.avi"))
    sensor = DenseTact(calibrate([frames[0].image]))
    *moved, last = (sensor.read(frame.image) for frame in frames[1:])
    assert [reading.status for reading in moved] == [ReadingStatus.OK] * 6
    peaks = [np.abs(each.fields.flow).max() * sensor.calibration.disc.radius for each in moved]
    assert min(peaks) > 10
    assert max(peaks) < 100
    assert last.status == ReadingStatus.DAMAGED


def test_real_faint_pattern_is_refused(shared):
    with pytest.raises(InputError, match="too little texture"):
        calibrate([cv2.imread(str(shared / "real/densetact-pair/undeformed_tactile.png"))])


@pytest.mark.parametrize(("shift", "axis"), [(3, 1), (-8, 1), (20, 1), (8, 0)])
def test_a_torn_frame_is_no_contact(dome, sensor, shift, axis):
    image = dome.render()
    for row in (200, 390, 560):
        assert not sensor.read(np.r_[image[:row], np.roll(image, shift, axis)[row:]]).contact


def test_a_dark_reference_gives_no_false_contact(dome):
    assert not DenseTact(calibrate([dome.render(exposure=0.04)])).read(dome.render()).contact


def test_shared_torn_frames_are_damaged(shared):
    sensor = DenseTact(read_calibration(shared / "inputs/frame-torn/cal.json"))
    rows = sensor.rows(read_frames(shared / "inputs/frame-torn/frames"))
    assert [row["status"] for row in rows] == ["ok"] + ["damaged frame"] * 3
