"""Frames from a camera, a video file or a directory of images."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import count, pairwise
from pathlib import Path
from statistics import median_low
from threading import Thread
from time import time as unix_time
from typing import NamedTuple

import cv2
import numpy as np

from tactex.errors import InputError
from tactex.files import FilePath

MAX_SIDE = 8192  # pixels
_MAX_CAMERA_FAILURES = 10  # in a row
_RAW_STREAM_SUFFIXES = {".mjpeg", ".mjpg", ".h264", ".264"}  # these state no frame rate
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"}
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
_UNIX_TICKS = (10**3, 10**6, 10**9)  # a second, in the stamps that name frames taken from a ROS bag


class Frame(NamedTuple):
    time: float  # seconds: Unix time from a camera, otherwise from the start of the recording
    image: np.ndarray | None  # BGR; None where the file is damaged
    dropped: int = 0  # frames missing just before this one


def read_frames(
    source: int | FilePath,
    rate: float = 30.0,
    size: tuple[int, int] | None = None,
    pixel_format: str | None = None,
    timeout: float = 5.0,
) -> Iterator[Frame]:
    """Stream a camera (by number), a video, a directory, an image or a pattern like `rgb_*.png`.

    The last number in an image's name counts frames at `rate`, which also stands in for the rate
    of a camera or a video that states none. A Unix time in ms, µs or ns is read as that instead.
    A camera is set to `size` (width, height) and `pixel_format` (a FourCC code such as `"MJPG"`),
    and must deliver each frame within `timeout` seconds.
    """
    if not 0 < rate < np.inf:
        raise InputError(f"the frame rate must be a positive number, not {rate}")
    if isinstance(source, int):
        frames = _read_camera(source, rate, size, pixel_format, timeout)
    elif Path(source).is_dir():
        frames = _read_images(Path(source), Path(source).iterdir(), rate)
    elif (path := Path(source)).suffix.lower() in _SUFFIXES:
        frames = _read_images(path, [path] if path.exists() else path.parent.glob(path.name), rate)
    elif path.is_file():
        frames = _read_video(path, rate)
    else:
        raise InputError(f"{source}: no such video or directory")
    previous_time = None
    for time, image, period in frames:
        yield Frame(
            time,
            image,
            0 if previous_time is None else max(0, round((time - previous_time) / period) - 1),
        )
        previous_time = time


def check_image(image: np.ndarray | None, name: str) -> np.ndarray:
    if image is None:
        raise InputError(f"{name}: cannot be read as an image")
    if (
        getattr(image, "dtype", None) != np.uint8
        or image.ndim < 2
        or image.shape[2:] not in ((), (3,))
    ):
        raise InputError(f"{name}: must be a uint8 array, (height, width) or (height, width, 3)")
    if min(image.shape[:2]) < 64 or max(image.shape[:2]) > MAX_SIDE:
        raise InputError(
            f"{name}: each side must be 64 to {MAX_SIDE} pixels, not {image.shape[:2]}"
        )
    return image


_TimedImages = Iterator[tuple[float, np.ndarray | None, float]]  # time, image, the usual interval


def _read_images(source: Path, files: Iterable[Path], rate: float) -> _TimedImages:
    paths = sorted(f for f in files if f.suffix.lower() in _SUFFIXES and f.name[0] != ".")
    if not paths:
        raise InputError(f"{source}: no images found ({', '.join(sorted(_SUFFIXES))})")
    numbered: dict[int, Path] = {}
    series = _LAST_NUMBER.sub("", paths[0].stem)
    for path in paths:
        digits = _LAST_NUMBER.search(path.stem if len(paths) > 1 else "0")
        if not digits:
            raise InputError(f"{path}: the name needs a frame number, as in frame_012.png")
        other = numbered.setdefault(int(digits[0]), path)
        # Two cameras' frames, or time stamps such as 17.95 and 18.02, would come in a wrong order.
        if other != path or _LAST_NUMBER.sub("", path.stem) != series:
            raise InputError(
                f"{source}: the names must differ in their last number alone, which counts frames, "
                f"but there are {(paths[0] if other == path else other).name} and {path.name}. "
                "Rename them, or choose one set with a pattern, such as 'run/rgb_*.png'."
            )
    numbers = sorted(numbered)
    ticks = next((ticks for ticks in _UNIX_TICKS if numbers[0] // (10**9 * ticks) == 1), None)
    period = median_low(b - a for a, b in pairwise(numbers)) / ticks if ticks else 1 / rate
    for number in numbers:
        yield (number - numbers[0]) / (ticks or rate), cv2.imread(str(numbered[number])), period


def _read_video(path: Path, rate: float) -> _TimedImages:
    """The decoder fails alike at a damaged frame and at the end, so also read the raw packets."""
    decoder, demuxer = (cv2.VideoCapture(str(path.resolve())) for _ in range(2))
    try:
        demuxer.set(cv2.CAP_PROP_FORMAT, -1)
        is_raw = path.suffix.lower() in _RAW_STREAM_SUFFIXES
        period = 1 / rate if is_raw else _get_period(decoder, rate)
        stated_count = decoder.get(cv2.CAP_PROP_FRAME_COUNT)
        time, last_packet_time, is_readable = -period, 0.0, False
        next_packet = demuxer.read()[1]
        while (image := decoder.read()[1]) is not None or next_packet is not None:
            packet = b"" if next_packet is None else next_packet.tobytes()
            last_packet_time = max(last_packet_time, demuxer.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            next_packet = demuxer.read()[1]
            is_readable |= image is not None
            has_time = image is not None and not is_raw
            time = decoder.get(cv2.CAP_PROP_POS_MSEC) / 1000 if has_time else time + period
            # The decoder fills in the missing part of a truncated frame.
            if packet.startswith(_JPEG_START):
                is_complete = packet.rfind(_JPEG_END) > packet.rfind(_JPEG_START)
            else:
                is_complete = next_packet is not None or 0 < stated_count <= time / period + 1.5
            if has_time or is_raw or time < last_packet_time + period / 2:
                yield time, image if is_complete else None, period
        if not is_readable:
            raise InputError(f"{path}: cannot be read as a video")
    finally:
        decoder.release()
        demuxer.release()


def _read_camera(
    number: int, rate: float, size: tuple[int, int] | None, pixel_format: str | None, timeout: float
) -> _TimedImages:
    if pixel_format is not None and not re.fullmatch(r"[ -~]{4}", pixel_format):
        raise InputError(f"the pixel format must be 4 characters, like MJPG, not {pixel_format!r}")
    if not 0 < timeout < np.inf:
        raise InputError(f"the timeout must be a positive number of seconds, not {timeout}")
    capture, is_blocked = cv2.VideoCapture(number), False

    def read_image(result: Future) -> None:
        try:
            attempts = (capture.read() for _ in range(_MAX_CAMERA_FAILURES))
            result.set_result(next((image for is_valid, image in attempts if is_valid), None))
        except Exception as error:
            result.set_exception(error)

    try:
        if pixel_format:  # first, as the format decides which sizes are available
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*pixel_format.upper()))
        if size:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # a queued frame would get a late time
        period = _get_period(capture, rate)
        for index in count():
            # A blocked read cannot be interrupted, and only a daemon thread lets the process exit.
            result: Future = Future()
            Thread(target=read_image, args=(result,), daemon=True).start()
            is_blocked = True
            image, is_blocked = result.result(timeout), False
            if image is None:
                cause = f"stopped after {index} frames" if index else "cannot be opened"
                raise InputError(f"camera {number}: {cause}")
            if size and (found := image.shape[1::-1]) != tuple(size):
                raise InputError(
                    f"camera {number}: delivers {found}, not the requested size {size}. "
                    "It may offer that size only in another pixel format, such as MJPG."
                )
            yield unix_time(), image, period
    except TimeoutError:
        raise InputError(
            f"camera {number}: timed out after {index} frames, with none for {timeout:g} s"
        ) from None
    finally:
        if not is_blocked:  # releasing a capture during a read can crash the driver
            capture.release()


def _get_period(capture: cv2.VideoCapture, rate: float) -> float:
    stated = capture.get(cv2.CAP_PROP_FPS)
    return 1 / (stated if stated > 0 else rate)
