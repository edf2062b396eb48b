"""From validated rows, in any order, to actions in the order they happened."""

import unicodedata
from dataclasses import fields
from itertools import pairwise

import numpy as np
import pandas as pd

from tactex.errors import InputError
from tactex.logs.contact import detect_contact, discard_release
from tactex.logs.frames import APPROACH_LENGTH, apply_tip, infer_force_convention, transform_forces
from tactex.logs.rows import FORCE, NORMAL, POSITION
from tactex.logs.segments import (
    MAX_ACTIONS,
    MAX_FINGERS,
    check_count,
    compute_sample_period,
    split_segments,
)
from tactex.logs.streams import align_streams, drop_held_readings, resolve_repeated_times
from tactex.scene import Recording
from tactex.spreadsheet import Source
from tactex.touch_log import Action, TouchLog, sorted_labels

_MAX_SKEW = 1e-3  # seconds between different fingers' readings of one sample
_MAX_ACTION_DURATION = 60.0  # seconds; a longer segment without labels is a continuous recording
_MAX_BOUNCE_DURATION = 0.3  # seconds without contact that never end an action
_MIN_APPROACH_COSINE = 0.9  # between the last part of an approach and the earlier parts


def assemble_log(
    rows: pd.DataFrame,
    recording: Recording,
    tip: tuple[float, ...],
    format_frame: str | None,
    source: Source,
) -> TouchLog:
    """`format_frame` is the frame of the forces, if the file's format implies one."""
    if rows.empty:
        raise InputError(f"{source.name}: the log has no samples")
    fingers = sorted_labels(rows.finger.unique().tolist())
    check_count(len(fingers), MAX_FINGERS, "fingers", source)
    _check_spelling(fingers, rows, source)
    has_flags, has_labels = "contact" in rows, (rows.action != "").any()
    rows = rows.assign(finger=pd.Index(fingers).get_indexer(rows.finger), row=rows.index)
    rows = _sort_into_tracks(split_segments(rows.reset_index(drop=True), source))
    is_dense = rows.x.notna().all()
    rows = resolve_repeated_times(align_streams(rows, source), source)
    rows = apply_tip(drop_held_readings(rows, source), tip, source)
    if has_flags:
        rows = transform_forces(
            rows, recording.force_frame or "base", recording.force_sign or 1, recording, source
        )
    else:
        rows = _add_contact_flags(rows, is_dense, recording, source)
        frame, sign = infer_force_convention(rows, recording, format_frame, source)
        rows = discard_release(transform_forces(rows, frame, sign, recording, source))
    rows[NORMAL] = rows[NORMAL].where(rows.contact == 1, axis=0)
    actions = []
    for _, segment in rows.sort_values(["time", "finger"]).groupby("segment"):
        action = _merge_fingers(segment, len(fingers))
        is_continuous = not has_flags or np.ptp(action.time) > _MAX_ACTION_DURATION
        actions += _split_at_touches(action) if is_continuous and not has_labels else [action]
    check_count(len(actions), MAX_ACTIONS, "actions", source)
    return TouchLog(fingers, tuple(actions))


def _check_spelling(fingers: tuple[str, ...], rows: pd.DataFrame, source: Source) -> None:
    """A label typed in two ways would otherwise become two fingers."""
    spellings: dict[str, str] = {}
    for label in fingers:
        normalised = unicodedata.normalize("NFKC", label).casefold().rstrip(".\0")
        if (other := spellings.setdefault(normalised, label)) != label:
            first = (rows.finger == other).idxmax()
            raise source.make_error(first, f"finger {other!r} is elsewhere spelt {label!r}")


def _sort_into_tracks(segments: list[pd.DataFrame]) -> pd.DataFrame:
    """Number the segments and their fingers' tracks. `order` is each row's index in the file."""
    rows = pd.concat(segments).drop(columns="action")
    rows["segment"] = np.repeat(np.arange(len(segments)), list(map(len, segments)))
    rows["track"], rows["order"] = rows.finger * len(segments) + rows.segment, rows.index
    return rows.sort_values("track", kind="stable", ignore_index=True)


def _add_contact_flags(
    rows: pd.DataFrame, is_dense: bool, recording: Recording, source: Source
) -> pd.DataFrame:
    """`is_dense` says that every row of the file had a position."""
    is_empty = rows.fx.isna()
    run_lengths = is_empty.groupby((~is_empty).cumsum()).transform("sum")
    is_idle = is_empty & (run_lengths * compute_sample_period(rows) > _MAX_BOUNCE_DURATION)
    if is_dense and is_idle.mean() > 0.3:  # the force is written only during contact
        rows.loc[is_empty, FORCE] = 0.0
    parts = [rows[rows.fx.isna()].assign(contact=np.nan)]
    for _, readings in rows[rows.fx.notna()].groupby("finger"):
        flagged, threshold = detect_contact(readings, recording.contact_threshold)
        source.notes.append(
            f"Contact is a force above {threshold:.2g} N, once its bias is removed."
        )
        parts.append(flagged)
    return pd.concat(parts).sort_values(["track", "time"], ignore_index=True)


def _merge_fingers(rows: pd.DataFrame, finger_count: int) -> Action:
    """A finger with no row at a sample is interpolated between its rows, and senses nothing."""
    time, finger = rows.time.to_numpy(), rows.finger.to_numpy()
    step = np.diff(time, prepend=-np.inf)
    is_apart = step > min(_MAX_SKEW, compute_sample_period(rows) / (2 * finger_count))
    # Readings this close are one sample, unless that would merge two of the same finger.
    cluster = np.cumsum(is_apart)
    is_crowded = np.isin(cluster, cluster[pd.Index(cluster * finger_count + finger).duplicated()])
    is_first = is_apart | (is_crowded & (step > 0))
    clock, sample = time[is_first], np.cumsum(is_first) - 1

    def scatter(values: pd.DataFrame | pd.Series) -> np.ndarray:
        column = np.nan_to_num(values.to_numpy())
        grid = np.zeros((len(clock), finger_count, *column.shape[1:]), column.dtype)
        grid[sample, finger] = column
        return grid

    position, present = scatter(rows[POSITION]), scatter(rows.time.notna())
    for index in np.unique(finger):
        own = sample[finger == index]
        for axis in range(3):
            position[:, index, axis] = np.interp(clock, clock[own], position[own, index, axis])
        if len(own) > 1:
            spans = np.diff(clock[own])
            is_bridged = spans <= 3.5 * np.median(spans)
            present[own[0] : own[-1], index] |= np.repeat(is_bridged, np.diff(own))
    sensed, contact = scatter(rows.contact.notna()), scatter(rows.contact == 1)
    normal, force = scatter(rows[NORMAL]), scatter(rows[FORCE])
    return Action(clock, position, present, sensed, contact, normal, force)


def _split_at_touches(whole: Action) -> list[Action]:
    """Cut a continuous recording into touches, each with the straight approach before it.

    The travel between them is dropped, except where it passes among the contacts: that is a miss.
    """
    contacts = np.flatnonzero(whole.contact.any(axis=1)).tolist()
    if not contacts:
        return [whole]
    touches = [[contacts[0], contacts[0] + 1]]
    for previous, index in pairwise(contacts):
        travel = np.abs(whole.position[previous:index] - whole.position[previous]).max()
        if (
            whole.time[index] - whole.time[previous] > _MAX_BOUNCE_DURATION
            and travel > APPROACH_LENGTH
        ):
            touches.append([index, index + 1])
        touches[-1][1] = index + 1
    points = whole.position[whole.contact]
    is_near = (whole.position >= points.min(axis=0)) & (whole.position <= points.max(axis=0))
    visits = np.flatnonzero(np.diff(np.r_[False, is_near.all(axis=2).any(axis=1), False]))
    spans, release = [], 0
    for onset, end in touches:
        path = whole.position[release : onset + 1, whole.contact[onset].argmax()]
        spans.append((release + _find_approach_start(path), end))
        release = end
    is_used = np.zeros(len(whole.time), bool)
    for start, end in spans:
        is_used[start:end] = True
    spans += [(a, b) for a, b in visits.reshape(-1, 2) if not is_used[max(a - 1, 0) : b + 1].any()]
    arrays = [getattr(whole, field.name) for field in fields(Action)]
    return [Action(*(values[start:end] for values in arrays)) for start, end in sorted(spans)]


def _find_approach_start(path: np.ndarray) -> int:
    """Return the index from which `path` (n, 3) heads for its last point."""
    offsets = path[::-1] - path[-1]
    distance = np.linalg.norm(offsets, axis=1)
    reference = np.argmax(distance >= min(2 * APPROACH_LENGTH, distance.max()))
    is_aside = offsets @ offsets[reference] < _MIN_APPROACH_COSINE * distance * distance[reference]
    is_returning = distance < np.maximum.accumulate(distance) - APPROACH_LENGTH
    ends = np.flatnonzero((is_aside | is_returning)[reference:]) + reference
    return len(path) - 1 - int(distance[: ends[0] if len(ends) else None].argmax())
