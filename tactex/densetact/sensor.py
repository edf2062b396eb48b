"""One image in, one reading out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from tactex.densetact.calibration import Calibration
from tactex.densetact.fields import Fields, mean_near
from tactex.densetact.flow import MAX_LOST, Tracker, crop, measure_tear
from tactex.densetact.frames import Frame
from tactex.densetact.lens import angle_between

_MAX_CONTRAST_RATIO = 2.0  # between a frame and the reference, either way
_MAX_HIDDEN = 0.02  # more of the pattern than this could hide a touch
_MAX_TEAR = 1.5  # as a multiple of the peak strain: a tear gives 2 or more, and a press under 1.5
_LEAST_FOCUS = 0.6  # the strain near the centre, as a share of its peak
_MAX_SPREAD = 0.4  # in radii of the disc
_EDGE = 0.95  # strain that runs off the disc is unseen, which would pull its centre inwards
_COLUMNS = {
    "normal": ("nx", "ny", "nz"),
    "centre": ("centre_x", "centre_y"),
    "strain": ("strain",),
    "press": ("press",),
    "shear": ("shear_x", "shear_y", "shear_z"),
    "torsion": ("torsion",),
}


class ReadingStatus(StrEnum):
    OK = "ok"
    OUTSIDE_CONE = "outside the calibrated cone"
    SCATTERED = "no single centre"
    LITTLE_TEXTURE = "too little texture"
    PATTERN_LOST = "pattern lost"
    DAMAGED = "damaged frame"


@dataclass(frozen=True, eq=False)
class Reading:
    """None stands for whatever could not be measured, and `status` says why.

    Press, shear and torsion grow with the load, but measure deformation, not newtons.
    """

    status: ReadingStatus
    contact: bool | None = None
    normal: np.ndarray | None = None  # in the sensor's frame, out of the object into the dome
    centre: np.ndarray | None = None  # of pressure: x, y in pixels
    strain: float | None = None  # at its peak; contact means that it passes the threshold
    press: float | None = None  # the mean divergence near the centre
    shear: np.ndarray | None = None  # the mean harmonic flow, along the dome in the sensor's frame
    torsion: float | None = None  # the mean curl near the centre, about the outward normal
    fields: Fields | None = field(default=None, repr=False)


class DenseTact:
    """Reads one sensor. No reading depends on an earlier one. Use one instance a thread."""

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self._track = Tracker(calibration.reference)

    def read(self, image: np.ndarray | None) -> Reading:
        """Read a BGR or grey image. None, a `Frame`'s image where it is damaged, is no error."""
        if image is None:
            return Reading(ReadingStatus.DAMAGED)
        known = self.calibration
        disc = crop(image, known.size, known.disc, "the frame")
        fields, strain, lost, contrast = self._track(disc)
        if not 1 / _MAX_CONTRAST_RATIO <= contrast <= _MAX_CONTRAST_RATIO:
            return Reading(ReadingStatus.LITTLE_TEXTURE)
        contact = strain > known.threshold
        if lost > (MAX_LOST if contact else _MAX_HIDDEN):
            return Reading(ReadingStatus.PATTERN_LOST)
        if not contact:
            return Reading(ReadingStatus.OK, False, strain=strain, fields=fields)
        if measure_tear(fields) > _MAX_TEAR * strain:
            return Reading(ReadingStatus.DAMAGED)

        centre, spread, lens = fields.centre, fields.spread, known.lens
        focus = mean_near(centre, fields.strain).real / fields.strain.max()
        if focus < _LEAST_FOCUS or spread > _MAX_SPREAD:
            return Reading(ReadingStatus.SCATTERED, True, strain=strain, fields=fields)
        normal = lens.normal(centre)
        inside = (
            angle_between(normal, lens.normal(0j)) <= known.cone and abs(centre) + spread < _EDGE
        )
        sources = mean_near(centre, fields.sources)
        return Reading(
            ReadingStatus.OK if inside else ReadingStatus.OUTSIDE_CONE,
            contact=True,
            normal=normal if inside else None,
            centre=known.disc[:2] + known.disc.radius * np.array([centre.real, centre.imag]),
            strain=strain,
            press=sources.real,
            shear=normal - lens.normal(centre + fields.harmonic[fields.mask].mean()),
            torsion=sources.imag,
            fields=fields,
        )

    def rows(self, frames: Iterable[Frame]) -> Iterator[dict[str, Any]]:
        """A row of the readings table for each frame, ready for `pandas.DataFrame`."""
        for frame in frames:
            reading = self.read(frame.image)
            row: dict[str, Any] = {"time": frame.time, "dropped": frame.dropped}
            row["status"] = str(reading.status)
            row["contact"] = None if reading.contact is None else int(reading.contact)
            for name, columns in _COLUMNS.items():
                value = getattr(reading, name)
                values = [None] * len(columns) if value is None else np.ravel(value).tolist()
                row.update(zip(columns, values, strict=True))
            yield row
