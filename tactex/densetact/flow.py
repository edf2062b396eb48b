"""Optical flow from the unloaded image to a frame, and how far it can be trusted.

Every frame is compared with the same reference, so errors cannot add up over a recording.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from tactex.densetact.fields import GRID, POINTS, STEP, Decomposer, Fields, pool
from tactex.densetact.frames import check_image
from tactex.errors import InputError

SIDE = 3 * GRID  # the disc is tracked at this many pixels across
MIN_CONTRAST = 0.08
MAX_LOST = 0.1
_WINDOW = (11, 11)
_MIN_CORRELATION = 0.6
_MIN_EXPOSURE = 0.4  # of the best images' texture; a camera starts with dark frames
_GLINT = 45.0  # grey levels of the flattened image, whose pattern varies by 50
_DEEP_PRESS = 0.06  # strain; a real dent shines, and outweighs any strain that a glint fakes
_DOUBT = 0.2  # dim or clipped images fake up to this strain for each unit of correlation lost
_PIXELS = np.indices((SIDE, SIDE), np.float32)[::-1].transpose(1, 2, 0).copy()


class Disc(NamedTuple):
    """Where the pattern lies in the image, in pixels."""

    x: float
    y: float
    radius: float


class Track(NamedTuple):
    fields: Fields
    strain: float  # at its peak, less what a poor match could explain
    lost: float  # the share of the pattern that was not found in the frame
    contrast: float  # as a share of the reference's


class Tracker:
    """Follows the pattern of `reference`, a `crop` of the unloaded sensor."""

    def __init__(self, reference: np.ndarray) -> None:
        self._reference, contrast = _flatten(reference)
        patterned = (_cells(_patterned(reference).astype(np.float32)) > 0.5) & (np.abs(POINTS) < 1)
        self.mask = ndimage.binary_erosion(patterned, iterations=2)
        found = float(np.median(_cells(contrast)[self.mask])) if self.mask.mean() > 0.1 else 0.0
        self.contrast = found
        if found < MIN_CONTRAST:
            raise InputError(
                f"too little texture for optical flow: the pattern's contrast is {found:.1%}, and "
                f"must be at least {MIN_CONTRAST:.0%}. Check the pattern, focus and exposure."
            )
        self._decompose = Decomposer(self.mask)
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._search.setFinestScale(0)

    def __call__(self, image: np.ndarray) -> Track:
        flat, contrast = _flatten(image)
        flow = self._search.calc(self._reference, flat, None)  # type: ignore[call-overload]
        returned = cv2.remap(flat, _PIXELS + flow, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
        a, b = (values.astype(np.float32) - 128 for values in (self._reference, returned))
        aa, ab, bb = (_cells(cv2.blur(product, _WINDOW)) for product in (a * a, a * b, b * b))
        correlation = ab / (np.sqrt(np.abs(aa * bb)) + 1)
        lost = (correlation < _MIN_CORRELATION) & self.mask
        glint = (_cells((a - b) ** 2) > _GLINT**2) & self.mask  # too small to spoil the correlation
        for ignored in (lost | glint, lost):
            trusted = ~ndimage.binary_dilation(ignored, iterations=3)
            fields = self._decompose(_cells(flow) @ [2 / SIDE, 2j / SIDE], trusted)
            if not glint.any() or fields.strain.max() < _DEEP_PRESS:
                break
        kept = np.median(_cells(contrast)[self.mask]) / self.contrast
        doubt = _DOUBT * pool((1 - correlation) * self.mask)
        strain = max(0.0, float((fields.strain - doubt).max()))
        return Track(fields, strain, float(lost[self.mask].mean()), float(kept))


def measure_tear(fields: Fields) -> float:
    """Return the largest step in the flow along a whole row, as a strain.

    Lost bytes shift the rest of an image. A gel's deformation is smooth from row to row.
    """
    steps = (fields.flow[2:] - fields.flow[:-2]) / (2 * STEP)
    is_outside = ~(fields.mask[2:] & fields.mask[:-2])
    rows = [
        np.ma.median(np.ma.array(part, mask=is_outside), axis=1).filled(0)
        for part in (steps.real, steps.imag)
    ]
    return float(np.hypot(*(rows - ndimage.median_filter(rows, (1, 9)))).max())


def select_exposed(images: list[np.ndarray]) -> list[int]:
    """Return the indices of the images that are neither dark nor washed out beside the rest."""
    small = [
        cv2.resize(_grey(image), (SIDE, SIDE), interpolation=cv2.INTER_AREA) for image in images
    ]
    textures = np.array([np.std(image - cv2.blur(image, _WINDOW).astype(float)) for image in small])
    return np.flatnonzero(textures >= _MIN_EXPOSURE * np.quantile(textures, 0.9)).tolist()


def find_disc(image: np.ndarray) -> Disc:
    """The smallest circle round the largest patterned region. A housing is smooth, or dark."""
    scale = 1.5 * SIDE / min(image.shape[:2])
    small = cv2.resize(_grey(image), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    region = np.argwhere(_patterned(small))[:, ::-1]
    if not len(region):
        raise InputError("too little texture for optical flow: the unloaded image is blank")
    (x, y), radius = cv2.minEnclosingCircle(region.astype(np.float32) + 0.5)
    return Disc(round(x / scale), round(y / scale), round((radius - _WINDOW[0] / 2) / scale))


def crop(image: np.ndarray, size: tuple[int, int], disc: Disc, place: str) -> np.ndarray:
    """The square round the disc: grey, SIDE pixels across, and black beyond the image."""
    if (found := check_image(image, place).shape[1::-1]) != size:
        raise InputError(f"{place}: its size is {found}, and the sensor's is {size}")
    side = round(2 * disc.radius)
    shift = np.array([[1.0, 0, round(disc.radius - disc.x)], [0, 1, round(disc.radius - disc.y)]])
    square = cv2.warpAffine(_grey(image), shift, (side, side), flags=cv2.INTER_NEAREST)
    return cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _flatten(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image with one mean and contrast throughout, whatever the light; and that contrast."""
    values = image.astype(np.float32)
    detail = values - cv2.blur(values, _WINDOW)
    texture = np.sqrt(np.abs(cv2.blur(detail**2, _WINDOW)))
    flat = (128.5 + 50 * detail / (texture + 1)).clip(0, 255).astype(np.uint8)
    return flat, texture / (values - detail + 10)  # the 10 keeps noise in the dark from counting


def _patterned(image: np.ndarray) -> np.ndarray:
    """The largest region that varies in both directions, as flow needs: an edge is not enough."""
    texture = np.sqrt(np.abs(cv2.cornerMinEigenVal(image, _WINDOW[0])))
    rough = texture > 0.25 * np.percentile(texture, 90)
    labels, _ = ndimage.label(ndimage.binary_opening(rough, iterations=3))
    largest = np.bincount(labels.ravel(), labels.ravel() > 0).argmax()
    return ndimage.binary_fill_holes((labels == largest) & (labels > 0))


def _cells(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, (GRID, GRID), interpolation=cv2.INTER_AREA)
