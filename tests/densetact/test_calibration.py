import json

import cv2
import numpy as np
import pytest

from tactex import InputError
from tactex.densetact import calibrate, read_calibration, read_presses
from tactex.densetact.synthetic import SyntheticDome


def test_finds_the_disc(session, sensor):
    rows, columns = np.nonzero(np.mean(session[0], axis=(0, 3)) > 15)
    outline = columns.mean(), rows.mean(), np.ptp(rows) / 2
    assert sensor.calibration.disc == pytest.approx(outline, abs=6)


def test_file_round_trip(sensor, tmp_path):
    sensor.calibration.save(tmp_path / "left.json")
    assert read_calibration(tmp_path / "left.json") == sensor.calibration


@pytest.mark.parametrize(
    "change",
    [{"version": 2}, {"threshold": -1}, {"pixels": "AAAA"}, {"disc": [1, 1, 1e9]}, {"cones": 1}],
)
def test_a_bad_file_names_its_key(sensor, tmp_path, change):
    path = tmp_path / "left.json"
    path.write_text(json.dumps(json.loads(sensor.calibration.model_dump_json()) | change))
    with pytest.raises(InputError, match=f"left.json: {next(iter(change))}"):
        read_calibration(path)


def test_a_file_that_is_no_calibration(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_calibration(tmp_path / "left.json")
    (tmp_path / "left.json").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match="not a DenseTact calibration"):
        read_calibration(tmp_path / "left.json")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda idle, presses: ([], presses), "at least one image"),
        (lambda idle, presses: ([0 * idle[0]],), "too little texture"),
        (lambda idle, presses: ([SyntheticDome(contrast=0.1).render()],), "too little texture"),
        (lambda idle, presses: ([idle[0], idle[1][:700]],), "image 2: its size"),
        (lambda idle, presses: ([*idle, presses[0][0]],), "being touched"),
        (lambda idle, presses: (idle, presses[:1]), "at least 5"),
        (lambda idle, presses: (idle, presses[:2] * 3), "one line"),
        (lambda idle, presses: (idle, [(idle[0], [0, 0, -1])]), "press 1: no contact"),
        (lambda idle, presses: (idle, [(a, 2 * n) for a, n in presses]), "unit vector"),
        (lambda idle, presses: (idle, [(a, -n) for a, n in presses]), "point into the sensor"),
        (lambda idle, presses: (idle, (), (5000, 0, 100)), "not a patterned disc"),
    ],
)
def test_mistakes_are_named(session, spoil, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(*spoil(session[0][:3], session[1]))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffnz,ny,nx,image\n-0.8, 0.6, 0, a.bmp\n",
        "Left dome\r\n;;;\r\nImage;NX;NY;NZ\r\na.bmp ;0;0,6;−0,8\r\n;;;\r\n",
    ],
)
def test_presses_file(session, tmp_path, saved):
    image, path = session[1][0][0], tmp_path / "presses.csv"
    cv2.imwrite(str(tmp_path / "a.bmp"), image)
    path.write_bytes(saved.encode())
    ((read, normal),) = read_presses(path)
    assert np.array_equal(read, image)
    assert normal.tolist() == [0, 0.6, -0.8]
    for text, cause in [
        ("image,nx\n", "columns"),
        ("image,nx,ny,nz\nb.png,0,0,-1", "line 2: .*b.png"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_presses(path)


def test_dark_unloaded_frames_are_skipped(session):
    unloaded = session[0][:2]
    assert calibrate([0 * unloaded[0], unloaded[0] // 20, *unloaded]) == calibrate(unloaded)
