"""Give each reading one row, with its own time and the position at that time.

Rows are sorted by `track` and `time`. A track is one finger in one segment of the log.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation, Slerp

from tactex.logs.rows import FORCE, NORMAL, POSITION, ROTATION
from tactex.spreadsheet import Source

_MAX_SKEW = 5e-3  # seconds between two streams' stamps of one sample
_MAX_GAP_PERIODS = 3.5  # between the samples of a stream that is interpolated
_MIN_MAX_GAP = 0.1  # seconds that are interpolated whatever the period
_MAX_HOLD = 0.12  # seconds for which a logger repeats a reading
_MIN_HOLD_COUNT = 10


def map_tracks(
    rows: pd.DataFrame, function: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    return pd.concat([function(track) for _, track in rows.groupby("track")], ignore_index=True)


def compute_period(time: np.ndarray) -> float:
    """Return the median step forward in `time`, or 0 if there is none."""
    steps = np.diff(time)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def align_streams(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Merge sparse rows, in which positions and readings have separate times."""
    if rows.x.notna().all():
        return rows
    aligned = map_tracks(rows, _align_track)
    has_reading = [table[_get_reading_column(rows)].notna().sum() for table in (rows, aligned)]
    if not has_reading[1]:
        spans = [
            f"{time.min():.3f} to {time.max():.3f} s" if len(time) else "no time"
            for time in (rows.time[rows.x.notna()], rows.time[rows.x.isna()])
        ]
        cause = f"no reading has a position: positions span {spans[0]}, and readings {spans[1]}"
        raise source.make_error(rows.row[rows.x.isna()].iloc[0], cause)
    if has_reading[1] < 0.95 * has_reading[0]:
        source.notes.append(
            f"{has_reading[0] - has_reading[1]} of {has_reading[0]} readings have no position near "
            "their time, and are unused."
        )
    return aligned


def _get_reading_column(rows: pd.DataFrame) -> str:
    return "contact" if "contact" in rows else "fx"


def _align_track(rows: pd.DataFrame) -> pd.DataFrame:
    poses = rows[rows.x.notna()].drop_duplicates("time")
    readings = rows[rows[_get_reading_column(rows)].notna()]
    if poses.empty or readings.empty:
        return poses
    pose_time, time = poses.time.to_numpy(), readings.time.to_numpy()
    pose_period, period = compute_period(pose_time), compute_period(time)
    for names in (NORMAL, FORCE):  # either may be a stream of its own
        stream = rows[rows[names[0]].notna()]
        if len(stream) and readings[names[0]].isna().all():
            nearest, delay = _find_nearest(stream.time.to_numpy(), time)
            is_recent = delay <= max(period, compute_period(stream.time.to_numpy()))
            readings[names] = np.where(is_recent[:, None], stream[names].iloc[nearest], np.nan)
    nearest, delay = _find_nearest(pose_time, time)
    is_same_sample = delay <= min(_MAX_SKEW, period / 4, pose_period / 4)
    time = np.where(is_same_sample, pose_time[nearest], time)
    gap = np.diff(pose_time, prepend=-np.inf, append=np.inf)[np.searchsorted(pose_time, time)]
    is_located = is_same_sample | (gap <= max(_MAX_GAP_PERIODS * pose_period, _MIN_MAX_GAP))
    readings = readings.assign(
        time=time, **{axis: np.interp(time, pose_time, poses[axis]) for axis in POSITION}
    )
    if "rotvec_x" in rows:
        known = rows[rows.rotvec_x.notna()].drop_duplicates("time")
        if len(known) > 1:
            slerp = Slerp(known.time, get_rotations(known))
            readings[ROTATION] = slerp(time.clip(known.time.min(), known.time.max())).as_rotvec()
    is_unread = _find_nearest(time, pose_time)[1] > max(period, _MAX_SKEW)
    return pd.concat([readings[is_located], poses[is_unread]]).sort_values("time", kind="stable")


def get_rotations(rows: pd.DataFrame) -> Rotation:
    return Rotation.from_rotvec(rows[ROTATION].to_numpy(copy=True))


def _find_nearest(times: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the entry of sorted `times` nearest to each query, and its distance."""
    index = np.searchsorted((times[1:] + times[:-1]) / 2, queries)
    return index, np.abs(times[index] - queries)


def resolve_repeated_times(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Leave one row for each track and time: restore a rounded clock, or else prefer contact."""
    keys = ["track", "time"]
    if not rows.duplicated(keys).any():
        return rows
    if _count_collisions(rows) > len(rows) / 10:
        rows = map_tracks(rows, _restore_rounded_clock)
        source.notes.append("The times are rounded more coarsely than the sample period.")
    repeats = rows.groupby(keys)[POSITION]
    spread = np.linalg.norm(repeats.transform("max") - repeats.transform("min"), axis=1)
    extent = np.linalg.norm(np.ptp(rows[POSITION].to_numpy(), axis=0))
    source.reject_rows(
        pd.Series(spread > max(0.02, extent / 10), rows.row),
        lambda row: (
            f"one finger is in two distant places at time {rows.time.iloc[row]}. Were the times "
            "rounded, or does the clock restart with no action column to say so?"
        ),
    )
    if (count := _count_collisions(rows)) > len(rows) / 100:
        source.notes.append(f"{count} rows repeat another's time, and are unused. Log more digits.")
    # Sorting on every value makes the choice independent of the rows' order.
    values = list(rows.columns.intersection(["contact"])) + POSITION + NORMAL + FORCE
    rows = rows.sort_values(keys + values, na_position="first")
    return rows.drop_duplicates(keys, keep="last", ignore_index=True)


def _count_collisions(rows: pd.DataFrame) -> int:
    """Count the rows that share a track and a time with another row, but not its position."""
    keys = ["track", "time"]
    return int(rows.duplicated(keys).sum() - rows.duplicated(keys + POSITION).sum())


def _restore_rounded_clock(track: pd.DataFrame) -> pd.DataFrame:
    if not track.order.is_monotonic_increasing:
        return track
    return _fit_uniform_clock(track, compute_period(track.time.to_numpy()))


def _fit_uniform_clock(track: pd.DataFrame, resolution: float) -> pd.DataFrame:
    """Space the rows evenly in time, if that moves none by more than `resolution` seconds."""
    time, index = track.time.to_numpy(), np.arange(len(track))
    if track.time.nunique() < 3:
        return track
    uniform = time[0] + np.polyval(np.polyfit(index, time - time[0], 1), index)
    return track.assign(time=uniform) if np.abs(uniform - time).max() <= resolution else track


def drop_held_readings(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Keep one row for each reading of a sensor that is slower than its logger.

    Such a sensor repeats nearly every value for the same number of rows. A finger at rest does not.
    """
    period, is_held = compute_period(rows.time.to_numpy()), np.zeros(len(rows), bool)
    for names in (POSITION, NORMAL, FORCE):
        values = rows[["track", *rows.columns.intersection(["contact"]), *names]].fillna(0.0)
        is_new = values.diff().ne(0).any(axis=1).to_numpy()
        starts, is_measured = np.flatnonzero(is_new), values[names].any(axis=1).to_numpy()
        lengths = np.diff(starts, append=len(rows))[is_measured[starts]]
        if len(lengths) < _MIN_HOLD_COUNT or np.mean(lengths > 1) < 0.5:
            continue
        typical = np.median(lengths)
        tolerance = 1 + typical // 10
        if np.mean(abs(lengths - typical) <= tolerance) > 0.7 and typical * period < _MAX_HOLD:
            age = np.arange(len(rows)) - starts[np.cumsum(is_new) - 1]
            is_held |= is_measured & (age % (typical + tolerance) > 0)
    if not is_held.any():
        return rows
    source.notes.append(f"{is_held.sum()} rows repeat the previous reading, and are unused.")
    return map_tracks(rows[~is_held], lambda track: _fit_uniform_clock(track, period))
