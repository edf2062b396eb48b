"""Detect contact from a force sensor that has a bias, a drift, a payload and noise."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import ndimage

from tactex.logs.rows import FORCE, POSITION, ROTATION
from tactex.logs.streams import compute_period, get_rotations

_BIN_RATE = 30  # Hz at which the bias is estimated, and at which the result is sampled
_DEBOUNCE = 0.0101  # seconds; a shorter pulse or dropout is noise
_STOP_WINDOW = 0.07  # seconds within which a guarded move stops
_THRESHOLD_SIGMAS = 7.0  # a touch reaches this, and lasts while the force exceeds half of it
_MIN_THRESHOLD = 0.08  # newtons
_MIN_TURN = 5e-3  # metres between a path and its chord
_BIAS_WINDOW = 31  # bins in the running median of the unloaded force
_REGRESSION_LAG = 10  # bins between the two samples of a difference
_SEGMENT_GAP = 1e4  # seconds inserted between segments, so that none shares another's bias
_INERTIA_MARGIN = 2.5  # times the predicted inertial force, whose peaks binning flattens
_PRIOR_SIGMAS = {"drift": 0.01, "weight": 10.0, "mass": 1.0}  # N/s, N and kg
_RELEASE_ROW_COUNT = 8  # at the end of a touch, over which a filter may lag
_MIN_TRAVEL = 3e-4  # metres that are more than a position's noise


def detect_contact(rows: pd.DataFrame, threshold: float | None) -> tuple[pd.DataFrame, float]:
    """Return one finger's `rows` with `contact` and unbiased forces, and the threshold in newtons.

    Every row must have a force. The result is decimated to about `_BIN_RATE`.
    """
    period = compute_period(rows.time.to_numpy()) or math.inf
    is_start = (rows.track.diff() != 0).to_numpy()
    clock = np.cumsum(np.where(is_start, _SEGMENT_GAP, rows.time.diff()))
    stride, size = max(round(1 / (_BIN_RATE * period)), 1), 2 * int(_DEBOUNCE / period) + 1
    size = min(size, len(rows))
    force = np.column_stack(
        [ndimage.median_filter(rows[axis].to_numpy(), size, mode="mirror") for axis in FORCE]
    )
    spikes = rows[FORCE].to_numpy() - force
    is_bin_start = (rows.groupby("track").cumcount() % stride == 0).to_numpy()
    filtered = rows.assign(time=clock, **dict(zip(FORCE, force.T, strict=True)))
    bins = _merge_rows(filtered, is_bin_start, ["time", *POSITION, *FORCE])

    def upsample(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(clock, bins.time, column) for column in values.T])

    static, inertial = _fit_payload(bins)
    force -= upsample(static)
    if threshold is None:
        threshold = max(_THRESHOLD_SIGMAS * _estimate_noise(force, 2 * stride), _MIN_THRESHOLD)
    margin = _INERTIA_MARGIN * ndimage.maximum_filter(np.linalg.norm(inertial, axis=1), 5)
    bias = _track_bias(bins, bins[FORCE] - static - inertial, threshold, margin)
    force -= upsample(bias)
    # A pulse that debouncing removed is an impact if the probe stops at it.
    is_spike = (
        np.linalg.norm(force + spikes, axis=1)
        > np.linalg.norm(force, axis=1) + threshold * size**0.5
    )
    force[is_spike] += spikes[is_spike] * _detect_stops(bins, clock[is_spike])[:, None]
    # Where the bias steps, as when the sensor is zeroed, its value within a bin is unknown.
    steps = np.linalg.norm(np.diff(bias, axis=0, prepend=bias[:1]), axis=1) * (
        bins.track.diff() == 0
    )
    margin += ndimage.convolve(steps.to_numpy(), np.ones(5))
    excess = np.linalg.norm(force, axis=1) - upsample(margin[:, None])[:, 0]
    is_contact = ndimage.binary_propagation(excess > threshold, mask=excess > threshold / 2)

    rows = rows.assign(contact=is_contact * 1.0, **dict(zip(FORCE, force.T, strict=True)))
    is_edge = np.diff(is_contact, prepend=False)
    is_after_onset = np.r_[False, (is_edge & is_contact)[:-1]]  # the onset keeps its own row
    # Positions are not averaged: each keeps the noise of the onset's, so one noise model fits all.
    return _merge_rows(rows, is_bin_start | is_edge | is_after_onset, FORCE), threshold


def _merge_rows(rows: pd.DataFrame, is_first: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Keep the rows that are `is_first`, with columns `names` averaged up to the next such row."""
    firsts = rows[is_first].reset_index(drop=True)
    firsts[names] = rows[names].groupby(np.cumsum(is_first)).mean().to_numpy()
    return firsts


def _estimate_noise(force: np.ndarray, lag: int) -> float:
    """Return the standard deviation of the noisiest axis, from differences `lag` samples apart."""
    differences = np.abs(force[lag:] - force[:-lag])
    return float(np.median(differences, axis=0).max()) / 0.954 if len(differences) else 0.0


def _detect_stops(bins: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """Return whether the probe moves steadily before each of `times`, and no farther after it."""
    queries = times + _STOP_WINDOW * np.c_[[-2, -1, 0, 1, 2]]
    path = np.stack([np.interp(queries, bins.time, bins[axis]) for axis in POSITION], axis=-1)
    earlier, before, _, after = np.diff(path, axis=0)
    length = np.linalg.norm(before, axis=1)
    is_steady = length > np.maximum(0.8 * np.linalg.norm(earlier, axis=1), _MIN_TRAVEL)
    return is_steady & (np.vecdot(after, before) < 0.2 * length**2)


def _fit_payload(bins: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 3) the force from drift and the tool's weight, and (n, 3) that from its inertia.

    Both are linear in time, orientation and acceleration, in either frame. Differencing removes the
    bias, and a Cauchy loss the touches.
    """
    time, track = bins.time.to_numpy(), bins.track.to_numpy()
    is_paired = track[_REGRESSION_LAG:] == track[:-_REGRESSION_LAG]
    if not is_paired.any():
        return np.zeros((len(bins), 3)), np.zeros((len(bins), 3))
    acceleration = np.gradient(np.gradient(bins[POSITION].to_numpy(), time, axis=0), time, axis=0)
    acceleration[ndimage.maximum_filter(track, 5) != ndimage.minimum_filter(track, 5)] = 0.0
    rotation = get_rotations(bins.reindex(columns=ROTATION).fillna(0.0))
    static = np.c_[
        _PRIOR_SIGMAS["drift"] * (time - bins.groupby("track").time.transform("first")),
        _PRIOR_SIGMAS["weight"] * rotation.as_matrix().reshape(-1, 9),
    ]
    inertial = _PRIOR_SIGMAS["mass"] * np.c_[acceleration, rotation.inv().apply(acceleration)]
    features, changes = (
        (values[_REGRESSION_LAG:] - values[:-_REGRESSION_LAG])[is_paired]
        for values in (np.c_[static, inertial], bins[FORCE].to_numpy())
    )
    scale = max(2 * _estimate_noise(bins[FORCE].to_numpy(), 1), _MIN_THRESHOLD / 4)
    coefficients = np.zeros((features.shape[1], 3))
    for _ in range(15):
        weighted = features.T / (
            scale**2 + np.sum((changes - features @ coefficients) ** 2, axis=1)
        )
        normal_matrix = weighted @ features + np.eye(len(weighted))
        coefficients = np.linalg.lstsq(normal_matrix, weighted @ changes)[0]
    return static @ coefficients[: static.shape[1]], inertial @ coefficients[static.shape[1] :]


def _track_bias(
    bins: pd.DataFrame, force: pd.DataFrame, threshold: float, margin: np.ndarray
) -> np.ndarray:
    """Return (n, 3) the reading of the unloaded sensor.

    A contact force changes when the probe turns, so a force that stays constant round a turn is the
    bias. So is the first force of a segment, and any force that agrees with the nearest of those.
    """
    is_start, values, starts = (bins.track.diff() != 0).tolist(), force.to_numpy().tolist(), [0]
    for index, tolerance in enumerate((threshold + margin).tolist()[1:], 1):
        if is_start[index] or math.dist(values[index], values[starts[-1]]) > tolerance:
            starts.append(index)
    position, is_unloaded = bins[POSITION].to_numpy(), np.zeros(len(bins), bool)
    for start, end in pairwise([*starts, len(bins)]):
        is_unloaded[start:end] = is_start[start] or _measure_turn(position[start:end]) > _MIN_TURN

    def smooth(is_included: np.ndarray) -> pd.DataFrame:
        included = force[is_included]
        is_step = np.linalg.norm(included.diff(), axis=1) > threshold + margin[is_included]
        runs = included.groupby(np.cumsum(is_step) + bins.track[is_included].to_numpy())
        medians = runs.rolling(_BIAS_WINDOW, 1, center=True).median()
        return medians.droplevel(0).reindex(force.index)

    known = smooth(is_unloaded)
    for candidate in (known.ffill(), known.bfill(), known.interpolate()):
        is_unloaded |= np.linalg.norm(force - candidate, axis=1) < threshold / 2
    return smooth(is_unloaded).set_axis(bins.time).interpolate("index").to_numpy()


def _measure_turn(path: np.ndarray) -> float:
    """Return the largest distance from `path` (n, 3) to the line segment between its ends."""
    offsets, chord = path - path[0], path[-1] - path[0]
    fraction = (offsets @ chord / max(chord @ chord, 1e-12)).clip(0, 1)
    return float(np.linalg.norm(offsets - np.outer(fraction, chord), axis=1).max())


def discard_release(rows: pd.DataFrame) -> pd.DataFrame:
    """Mark as unread the last contacts of a touch, if the probe has backed away along the force.

    They come from the lag of the sensor's filter. The forces must be in the base frame.
    """
    position, force = rows[POSITION].to_numpy(), rows[FORCE].to_numpy()
    contact = rows.contact.to_numpy(copy=True)
    touch = np.cumsum((rows.contact.diff() != 0) | (rows.track.diff() != 0)) * (contact == 1)
    for (span,) in filter(None, ndimage.find_objects(touch.to_numpy())):
        tail = np.arange(span.start, span.stop)[-_RELEASE_ROW_COUNT:]
        total = force[tail].sum(axis=0)
        height = position[tail] @ total / max(np.linalg.norm(total), 1e-12)
        contact[tail[height > np.minimum.accumulate(height) + _MIN_TRAVEL]] = np.nan
    return rows.assign(contact=contact)
