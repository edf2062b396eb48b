"""Split rows, in any order, into segments by their action labels, clock restarts and pauses."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from tactex.errors import InputError
from tactex.logs.rows import MIN_HIT_INTERVAL, POSITION
from tactex.spreadsheet import Source

MAX_FINGERS = 8
MAX_ACTIONS = 2000
_MIN_PAUSE = 0.2  # seconds between actions
_MAX_DROPOUT = 1.0  # seconds without rows that a held contact bridges


def check_count(count: int, limit: int, noun: str, source: Source) -> None:
    if count > limit:
        raise InputError(f"{source.name}: the log has more {noun} than the limit of {limit}")


def split_segments(rows: pd.DataFrame, source: Source) -> list[pd.DataFrame]:
    """Return the segments in the order they happened, each sorted by time."""
    check_count(rows.action.nunique(), MAX_ACTIONS, "actions", source)
    is_unlabelled, segments = rows.action == "", []
    if not is_unlabelled.all():
        cause = "action is empty here, but not in other rows"
        source.reject_rows(is_unlabelled.set_axis(rows.row), lambda _: cause)
    for part in _split_at_restarts(rows, source):
        part = part.sort_values(["time", "finger"], kind="stable")
        segments += _split_at_pauses(part) if is_unlabelled.all() else _split_by_label(part, source)
        check_count(len(segments), MAX_ACTIONS, "actions", source)
    return segments


def _split_at(rows: pd.DataFrame, starts: list[int]) -> list[pd.DataFrame]:
    """Beyond `MAX_ACTIONS` the log is rejected, so the rest need not be split."""
    return [rows.iloc[start:end] for start, end in pairwise([0, *starts[:MAX_ACTIONS], len(rows)])]


def _split_at_restarts(rows: pd.DataFrame, source: Source) -> list[pd.DataFrame]:
    """Split recordings that were concatenated, each with its clock restarted.

    Mere disorder differs from that: sorting by time then shortens the fingers' paths.
    """
    poses = rows.loc[rows.x.notna(), ["action", "finger", "time", *POSITION]]
    is_backward = poses.groupby(["action", "finger"]).time.diff() < 0
    if not 0 < is_backward.mean() < 0.2:
        return [rows]
    if _measure_path(poses.sort_values("time", kind="stable")) < 2 * _measure_path(poses):
        return [rows]
    if 0 < (rows.finger.diff().abs() > 0).sum() < rows.finger.nunique():
        cause = "the clock restarts. Add an action column, to say which rows belong together"
        raise source.make_error(rows.row[is_backward.idxmax()], cause)
    starts, latest = [], dict[tuple[str, int], float]()
    for index, action, finger, time in poses[["action", "finger", "time"]].itertuples():
        if time < latest.get((action, finger), time):
            starts.append(index)
            latest.clear()
        latest[action, finger] = time
    return _split_at(rows, starts)


def _measure_path(poses: pd.DataFrame) -> float:
    steps = poses.groupby(["action", "finger"])[POSITION].diff()
    return float(np.nansum(np.linalg.norm(steps, axis=1)))


def compute_sample_period(rows: pd.DataFrame) -> float:
    """Return the upper quartile of the time between one finger's rows, which may be uneven."""
    time, finger = rows.time.to_numpy(), rows.finger.to_numpy()
    steps = np.concatenate([np.diff(np.unique(time[finger == one])) for one in np.unique(finger)])
    return float(np.quantile(steps, 0.75, method="lower")) if len(steps) else 0.0


def _split_at_pauses(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Split at pauses in time, but not where a few samples were lost during a touch."""
    gap, period = np.diff(rows.time), compute_sample_period(rows)
    if "contact" not in rows:
        return _split_at(rows, (np.flatnonzero(gap > max(_MAX_DROPOUT, 4.5 * period)) + 1).tolist())
    is_hit = (rows.contact == 1).to_numpy()
    if period >= MIN_HIT_INTERVAL and (is_hit.mean() > 0.8 or not (is_hit[1:] & is_hit[:-1]).any()):
        return _split_at(rows, (np.flatnonzero(is_hit[:-1] & (gap > period / 100)) + 1).tolist())
    pauses = np.flatnonzero(gap > max(_MIN_PAUSE, 4.5 * period))[: 2 * MAX_ACTIONS] + 1
    starts = [i for i in pauses.tolist() if gap[i - 1] > _MAX_DROPOUT or not _is_held(rows, i)]
    return _split_at(rows, starts)


def _is_held(rows: pd.DataFrame, index: int) -> bool:
    """Whether some finger touches nearly the same point just before and after row `index`."""
    before = rows.iloc[max(index - MAX_FINGERS, 0) : index].groupby("finger").tail(1)
    after = rows.iloc[index : index + MAX_FINGERS].groupby("finger").head(1)
    then, now = (side[side.contact == 1].set_index("finger")[POSITION] for side in (before, after))
    return bool((np.linalg.norm(now - then, axis=1) < 0.01).any())


def _split_by_label(rows: pd.DataFrame, source: Source) -> list[pd.DataFrame]:
    """Order actions by the clock if they share one, and otherwise by their labels."""
    actions = {str(label): group for label, group in rows.groupby("action")}
    labels = sorted(actions, key=lambda label: actions[label].index.min())
    is_contiguous = all(np.ptp(group.index) + 1 == len(group) for group in actions.values())
    if is_contiguous and labels == [str(number) for number in range(len(labels))]:
        return [actions[label] for label in labels]
    pieces = [piece for group in actions.values() for piece in _split_at_pauses(group)]
    pieces.sort(key=lambda piece: piece.time.iloc[0])
    if all(first.time.iloc[-1] <= second.time.iloc[0] for first, second in pairwise(pieces)):
        rows = pd.concat(pieces)  # a label that returns later is another action
        return [run for _, run in rows.groupby((rows.action != rows.action.shift()).cumsum())]
    if len({re.sub(r"\d+", "", label) for label in actions}) == 1:
        labels.sort(key=lambda label: [float(number) for number in re.findall(r"\d+", label)])
    elif not is_contiguous:
        raise InputError(
            f"{source.name}: the actions overlap in time, and their labels give no order. "
            "Number them."
        )
    return [actions[label] for label in labels]
