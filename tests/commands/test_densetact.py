from unittest.mock import Mock

import cv2
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tactex import InputError
from tactex.cli import app
from tactex.densetact import DenseTact
from tactex.densetact.synthetic import Load, SyntheticDome

LOAD = Load.at(0.5, 1.0, 3.0, 0.5j)


def run(arguments):
    return CliRunner().invoke(app, ["densetact", *arguments.split()], catch_exceptions=False).output


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dome = SyntheticDome(0, size=(400, 300))
    unloaded, presses = dome.calibration_frames()
    images = {"run/0": dome.render(), "run/1": dome.render(LOAD), "run/4": 0 * unloaded[0]}
    images |= {f"idle/{number}": image for number, image in enumerate(unloaded[:3])}
    images |= {f"press/{number}": image for number, (image, _) in enumerate(presses)}
    for name, image in images.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(f"{name}.bmp", image)
    listed = [(f"press/{number}.bmp", *normal) for number, (_, normal) in enumerate(presses)]
    pd.DataFrame(listed, columns=["image", "nx", "ny", "nz"]).to_csv("presses.csv")


def test_calibrate_read_and_reuse(tmp_path):
    said = run("run --unloaded idle --presses presses.csv --save-calibration a.json --out a.csv")
    table = pd.read_csv("a.csv")
    assert table.contact.fillna(-1).tolist() == [0, 1, -1]
    assert table.dropped.tolist() == [0, 0, 2]
    assert np.allclose(table.loc[1, ["nx", "ny", "nz"]].astype(float), LOAD.normal, atol=0.05)
    assert "1 too little texture" in said
    run("run --calibration a.json --out b.csv")
    assert (tmp_path / "b.csv").read_text() == (tmp_path / "a.csv").read_text()


def test_says_what_it_assumed():
    said = run("run --out a.csv --frames 2")
    assert "taken to be unloaded" in said
    assert "nominal" in said
    assert pd.read_csv("a.csv").contact.tolist() == [0, 1]


def test_ctrl_c_keeps_the_rows_so_far(monkeypatch):
    def interrupted(sensor, frames, rows=DenseTact.rows):
        yield next(rows(sensor, frames))
        raise KeyboardInterrupt

    monkeypatch.setattr(DenseTact, "rows", interrupted)
    assert "1 ok" in run("run --out a.csv")
    assert len(pd.read_csv("a.csv")) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --out presses.csv", "new file"),
        ("lost.avi --out a.csv", "no such video"),
        ("run --out a.csv --calibration presses.csv", "not a DenseTact calibration"),
        ("run --out a.csv --calibration a.json --unloaded idle", "not both"),
        ("run --out a.csv --unloaded press --save-calibration a.json", "being touched"),
        ("run --out a.csv --rate 0", "frame rate"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, arguments, cause):
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=cause):
        run(arguments)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == before


def test_a_dark_or_damaged_first_frame_is_not_the_reference(tmp_path):
    unloaded, pressed = cv2.imread("run/0.bmp"), cv2.imread("run/1.bmp")
    for number, image in enumerate([unloaded // 30, unloaded, pressed], 1):
        cv2.imwrite(f"run/{number}.bmp", image)
    (tmp_path / "run/0.bmp").write_text("half an image")
    assert "Frame 3 was taken to be unloaded" in run("run --out a.csv")
    assert pd.read_csv("a.csv").contact.fillna(-1).tolist() == [-1, -1, 0, 1, -1]


def test_a_camera_is_opened_at_the_calibrated_size(monkeypatch):
    camera = Mock(get=lambda _: 30.0, read=lambda: (True, cv2.imread("run/1.bmp")))
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: camera)
    assert "2 with contact" in run("0 --unloaded idle --frames 2 --out a.csv")
    camera.set.assert_any_call(cv2.CAP_PROP_FRAME_WIDTH, 400)
