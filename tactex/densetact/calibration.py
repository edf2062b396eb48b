"""What one sensor looks like unloaded, how noisy it is, and where its presses appear."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tactex.densetact.flow import MAX_LOST, SIDE, Disc, Tracker, crop, find_disc, select_exposed
from tactex.densetact.frames import MAX_SIDE, check_image
from tactex.densetact.lens import Lens, angle_between, fit_lens
from tactex.errors import InputError
from tactex.files import FilePath, read_text, write_atomically
from tactex.spreadsheet import Columns, Source, numbers, read_cells

MIN_PRESSES = 5
_LEAST_THRESHOLD = 0.007  # strain; a change of light alone can give half of this
_MAX_NOISE = 0.015  # unloaded sensors, real and simulated, show a fifth of this or less
_NOISE_MARGIN = 3.0
_CONE_MARGIN = np.radians(10)
_MAX_RESIDUAL = np.radians(5)
_PRESSES = Columns(["image", "nx", "ny", "nz"])

Press = tuple[np.ndarray, np.ndarray]  # an image, and its known normal in the sensor's frame


class Calibration(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    version: Literal[1]
    size: tuple[int, int]  # of the camera's images: width, height
    disc: Disc
    threshold: float = Field(gt=0)  # the strain that counts as contact
    lens: Lens
    cone: float = Field(gt=0)  # radians from the middle of the disc, within which normals are given
    residual: float | None  # rms angle left by the lens fit; None for a nominal lens
    pixels: bytes = Field(min_length=SIDE**2, max_length=SIDE**2, repr=False)

    @property
    def reference(self) -> np.ndarray:
        """The unloaded disc, in grey."""
        return np.frombuffer(self.pixels, np.uint8).reshape(SIDE, SIDE)

    def save(self, path: FilePath) -> None:
        write_atomically(path, self.model_dump_json(indent=1) + "\n")


def calibrate(
    unloaded: Iterable[np.ndarray],
    presses: Sequence[Press] = (),
    disc: tuple[float, float, float] | None = None,
) -> Calibration:
    """Calibrate from images of the untouched sensor and presses with known normals.

    Dark or washed-out `unloaded` images are skipped.
    Without presses the lens is nominal. `disc` is (x, y, radius) in pixels, and found if left out.
    """
    images = [check_image(image, f"unloaded image {k}") for k, image in enumerate(unloaded, 1)]
    if not images:
        raise InputError("calibration needs at least one image of the unloaded sensor")
    indices = select_exposed(images)
    size = images[indices[0]].shape[1::-1]
    disc = _check_disc(Disc(*disc) if disc else find_disc(images[indices[0]]), size, "disc")
    crops = {k + 1: crop(images[k], size, disc, f"unloaded image {k + 1}") for k in indices}
    reference = np.mean(list(crops.values()), axis=0).round().astype(np.uint8)
    threshold = _compute_threshold(crops)
    lens, cone, residual = Lens(), np.pi / 3, None
    if presses:
        tracker, centres = Tracker(reference), []
        for number, (image, _) in enumerate(presses, 1):
            track = tracker(crop(image, size, disc, f"press {number}"))
            if track.lost > MAX_LOST or track.strain < threshold:
                cause = "the pattern is lost" if track.lost > MAX_LOST else "no contact is seen"
                raise InputError(f"press {number}: {cause} in its image")
            centres.append(track.fields.centre)
        lens, cone, residual = _fit(np.array(centres), [normal for _, normal in presses])
    return Calibration(
        version=1,
        size=size,
        disc=disc,
        threshold=threshold,
        lens=lens,
        cone=cone,
        residual=residual,
        pixels=reference.tobytes(),
    )


def read_calibration(path: FilePath) -> Calibration:
    try:
        calibration = Calibration.model_validate_json(read_text(path, megabytes=1))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "not a DenseTact calibration"
        raise InputError(f"{path}: {place}: {first['msg']}") from error
    _check_disc(calibration.disc, calibration.size, f"{path}: disc")
    return calibration


def read_presses(path: FilePath) -> list[Press]:
    """A CSV file with the columns image, nx, ny and nz. Images are named relative to it."""
    source, presses = Source(str(path)), []
    for cells in read_cells(read_text(path, megabytes=1), _PRESSES, source):
        normals = np.column_stack([numbers(cells[axis], source) for axis in ("nx", "ny", "nz")])
        for (line, name), normal in zip(cells.image.str.strip().items(), normals, strict=True):
            if name or not np.isnan(normal).all():
                file = str(Path(path).parent / name)
                image = check_image(cv2.imread(file), f"{path}, line {line}: {file}")
                presses.append((image, normal))
    if not presses:
        raise InputError(f"{path}: lists no presses")
    return presses


def _check_disc(disc: Disc, size: Sequence[int], place: str) -> Disc:
    inside = 0 <= disc.x <= size[0] and 0 <= disc.y <= size[1]
    if not (inside and 16 <= disc.radius <= max(size) <= MAX_SIDE):
        raise InputError(f"{place}: {disc} is not a patterned disc in an image of size {size}")
    return disc


def _compute_threshold(crops: dict[int, np.ndarray]) -> float:
    (_, first), *others = crops.items()
    tracker = Tracker(first)
    strains = []
    for number, image in others:
        track = tracker(image)
        strains.append(track.strain)
        if track.strain > _MAX_NOISE or track.lost > MAX_LOST:
            raise InputError(
                f"unloaded image {number} differs from the first: was the sensor being touched?"
            )
    return max(_LEAST_THRESHOLD, _NOISE_MARGIN * max(strains, default=_MAX_NOISE))


def _fit(centres: np.ndarray, known: list[np.ndarray]) -> tuple[Lens, float, float]:
    for number, normal in enumerate(known, 1):
        if np.shape(normal) != (3,) or not abs(np.linalg.norm(normal) - 1) < 0.05:
            raise InputError(f"press {number}: its normal must be a unit vector, not {normal}")
    if (
        len(known) < MIN_PRESSES
        or np.linalg.eigvalsh(np.cov(centres.real, centres.imag))[0] < 0.005
    ):
        raise InputError(
            f"calibration needs at least {MIN_PRESSES} presses, spread round the dome and not "
            f"along one line; there are {len(known)}"
        )
    normals = np.array(known) / np.linalg.norm(known, axis=1, keepdims=True)
    lens = fit_lens(centres, normals)
    errors = angle_between(lens.normal(centres), normals)
    residual = float(np.sqrt(np.mean(errors**2)))
    if residual > _MAX_RESIDUAL:
        raise InputError(
            f"no lens fits these presses: press {errors.argmax() + 1} is "
            f"{np.degrees(errors.max()):.0f} degrees out. Check that images and normals are "
            "paired, that normals point into the sensor, and that the image is not mirrored."
        )
    return lens, float(angle_between(normals, lens.normal(0j)).max() + _CONE_MARGIN), residual
