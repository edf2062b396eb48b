import re
from threading import Event
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from tactex import InputError
from tactex.densetact import frames, read_frames


def make_image(level):
    return np.full((64, 64, 3), level, np.uint8)


def test_folder_is_ordered_by_number_with_gaps_and_damage_reported(tmp_path):
    for number in (8, 9, 12):
        cv2.imwrite(str(tmp_path / f"cam1_{number}.png"), make_image(number))
    (tmp_path / "cam1_13.png").write_text("half an image")
    (tmp_path / "notes.txt").write_text("ignored")
    times, images, dropped = zip(*read_frames(tmp_path, rate=10), strict=True)
    assert times == pytest.approx([0, 0.1, 0.4, 0.5])
    assert [image[0, 0, 0] for image in images[:3]] == [8, 9, 12]
    assert images[3] is None
    assert dropped == (0, 0, 2, 0)
    for pattern, levels in [("cam1_?.png", [8, 9]), ("cam1_12.png", [12])]:
        assert [frame.image[0, 0, 0] for frame in read_frames(tmp_path / pattern)] == levels


@pytest.mark.parametrize("ticks", [10**3, 10**6, 10**9])
def test_images_named_by_unix_time_keep_their_times(tmp_path, ticks):
    for tenths in (0, 1, 3):
        cv2.imwrite(str(tmp_path / f"{(17 * 10**9 + tenths) * ticks // 10}.png"), make_image(0))
    times, _, dropped = zip(*read_frames(tmp_path, rate=10), strict=True)
    assert times == pytest.approx([0, 0.1, 0.3]) and dropped == (0, 0, 1)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.avi", "MJPG"), ("a.mp4", "mp4v"), ("a.mkv", "FFV1")]
)
def test_whole_video(tmp_path, name, codec):
    writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*codec), 20, (64, 64))
    for number in range(5):
        writer.write(make_image(40 * number))
    writer.release()
    times, images, dropped = zip(*read_frames(tmp_path / name), strict=True)
    assert times == pytest.approx(np.arange(5) / 20)
    assert np.mean(images, axis=(1, 2, 3)) == pytest.approx(40 * np.arange(5), abs=5)
    assert not any(dropped)


def test_camera_that_skips_and_then_stops(monkeypatch):
    camera = Mock(get=lambda _: 10.0)
    camera.read.side_effect = [(True, make_image(0))] * 3 + [(False, None)] * 10
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: camera)
    monkeypatch.setattr(frames, "unix_time", iter([50.0, 50.11, 50.4]).__next__)
    stream = read_frames(2)
    assert [next(stream).dropped for _ in range(3)] == [0, 0, 2]
    with pytest.raises(InputError, match="camera 2: stopped after 3 frames"):
        next(stream)
    camera.release.assert_called_once()


@pytest.mark.parametrize(
    ("files", "source", "cause"),
    [
        ([], "", "no images found"),
        ([], "a.avi", "no such video"),
        (["a.avi"], "a.avi", "cannot be read as a video"),
        (["first.png", "last.png"], "", "needs a frame number"),
        (["rgb_1.png", "depth_1.png"], "", "depth_1.png and rgb_1.png"),
        (["1.png", "01.png"], "", "01.png and 1.png"),
        (["17.95.png", "18.02.png"], "", "differ in their last number alone"),
    ],
)
def test_bad_sources(tmp_path, files, source, cause):
    for name in files:
        (tmp_path / name).write_text("text")
    with pytest.raises(InputError, match=cause):
        list(read_frames(tmp_path / source))


def test_the_frame_period_comes_from_the_stamps(tmp_path):
    for milliseconds in (0, 56, 111, 166, 278, 333):
        cv2.imwrite(str(tmp_path / f"{1766147454000 + milliseconds}.png"), make_image(0))
    assert [frame.dropped for frame in read_frames(tmp_path)] == [0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize("damaged", [{0}, {2}, {3, 4}, {7}])
def test_a_damaged_frame_does_not_end_a_video(tmp_path, damaged):
    path = tmp_path / "a.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 64))
    for number in range(8):
        writer.write(make_image(30 * number))
    writer.release()
    content = bytearray(path.read_bytes())
    for index, match in enumerate(list(re.finditer(rb"(?s)\xff\xd8.*?\xff\xd9", bytes(content)))):
        if index in damaged:
            content[match.start() : match.end()] = bytes(len(match[0]))
    path.write_bytes(content)
    times, images, dropped = zip(*read_frames(path), strict=True)
    assert times == pytest.approx(np.arange(8) / 20) and not any(dropped)
    levels = [None if image is None else round(image.mean() / 30) for image in images]
    assert levels == [None if index in damaged else index for index in range(8)]


@pytest.mark.parametrize("missing_bytes", [0, 20])
def test_raw_mjpeg_keeps_its_last_frame_if_it_is_complete(tmp_path, missing_bytes):
    content = b"".join(cv2.imencode(".jpg", make_image(40 * k))[1].tobytes() for k in range(4))
    (tmp_path / "a.mjpeg").write_bytes(content[: len(content) - missing_bytes])
    times, images, _ = zip(*read_frames(tmp_path / "a.mjpeg", rate=10), strict=True)
    assert times == pytest.approx([0, 0.1, 0.2, 0.3])
    assert [image is None for image in images] == [False] * 3 + [missing_bytes > 0]


@pytest.fixture
def camera(monkeypatch):
    mock = Mock(get=lambda _: 10.0)
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: mock)
    return mock


def test_a_camera_is_configured_and_survives_a_bad_frame(camera):
    camera.read.side_effect = [(False, None), (True, make_image(7)), (True, make_image(7)[:32])]
    stream = read_frames(0, size=(64, 64), pixel_format="MJPG")
    assert next(stream).image.mean() == 7
    assert [call.args for call in camera.set.call_args_list[:3]] == [
        (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")),
        (cv2.CAP_PROP_FRAME_WIDTH, 64),
        (cv2.CAP_PROP_FRAME_HEIGHT, 64),
    ]
    with pytest.raises(InputError, match=r"delivers \(64, 32\), not the requested size"):
        next(stream)


def test_a_camera_that_hangs_times_out(camera):
    unblocked = Event()
    camera.read = lambda: (unblocked.wait(), None)
    with pytest.raises(InputError, match="camera 0: timed out after 0 frames"):
        next(read_frames(0, timeout=0.01))
    unblocked.set()
