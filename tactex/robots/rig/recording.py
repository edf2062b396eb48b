"""Streams of different rates, brought to one clock: from a live rig, or from an LCM log."""

import warnings
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation, Slerp

from tactex.errors import InputError
from tactex.files import FilePath, read_bytes
from tactex.logs import read_log
from tactex.robots.rig.channels import (
    POSES,
    REFERENCE,
    TOUCHES,
    ChannelOverrides,
    resolve_channel_names,
)
from tactex.robots.rig.event_log import parse_events
from tactex.robots.rig.wire import FINGERS, RECORDS, decode
from tactex.touch_log import TouchLog

MAX_MEGABYTES = 500  # about 25 minutes
LAGS = (-0.02, 0.15)  # seconds by which a touch's stamp may trail the newest pose's on arrival
_MAX_POSE_GAP = 0.05  # seconds between two poses that are interpolated
_ACTION_GAP = 1.0  # seconds without contact that end an action
_SETTLING_TIME = 0.1  # seconds kept after the last contact
_MAX_DAMAGED_FRACTION = 0.2  # of the messages on one channel
# A message is corrupt if it is this far from the median of its neighbours.
_MAX_TIME_JUMP = 1.0  # seconds
_MAX_POSITION_JUMP = 0.005  # metres, beyond what _MAX_SPEED allows
_MAX_SPEED = 2.0  # m/s
_NORMAL_LENGTHS = (0.25, 4.0)


@dataclass(eq=False)
class Recording:
    """What a rig sent. Times are seconds on the clock of its poses."""

    fingers: int = 2
    clock_offset: float = 0.0  # by which the touch sensors' clock is ahead
    normal_sign: int = 1  # -1 if their normals point into the object
    now: float = field(default=-np.inf, init=False)
    counts: Counter[str] = field(default_factory=Counter, init=False)

    def __post_init__(self) -> None:
        if self.fingers not in range(1, FINGERS + 1):
            raise InputError(f"the rig has 1 to {FINGERS} fingers, not {self.fingers!r}")
        if self.normal_sign not in (1, -1):
            raise InputError(f"normal_sign must be 1 or -1, not {self.normal_sign!r}")
        if not isinstance(self.clock_offset, int | float) or not np.isfinite(self.clock_offset):
            raise InputError(f"clock_offset must be in seconds, not {self.clock_offset!r}")
        self._streams = {channel: bytearray() for channel in (POSES, TOUCHES, REFERENCE)}
        self._pose_counts: list[int] = []  # when each touch message arrived

    def add(self, channel: str, data: bytes) -> None:
        rows = decode(channel, data)
        if channel == POSES:
            self.now = max(self.now, rows["utime"][0] / 1e6)
        if channel == TOUCHES:
            if len(rows) < self.fingers:
                raise InputError(f"{TOUCHES} has {len(rows)} sensors for {self.fingers} fingers")
            rows = rows[: self.fingers]
            self._pose_counts.append(self.counts[POSES])
        self._streams[channel] += rows.tobytes()
        self.counts[channel] += 1

    def rows(self, channel: str, last: int = 0) -> np.ndarray:
        """A stream's records as they arrived, or its `last` few; touches are (n, fingers)."""
        shape = (self.fingers,) if channel == TOUCHES else ()
        record = np.dtype((RECORDS[channel], shape))
        return np.frombuffer(self._streams[channel][-last * record.itemsize :], record)

    def touch_times(self, last: int = 0) -> np.ndarray:
        return self.rows(TOUCHES, last)["utime"] / 1e6 - self.clock_offset

    def check_clocks(self) -> np.ndarray:
        """Each sensor's lag: its delay, less any offset of its clock. An impossible one raises."""
        clock = np.maximum.accumulate(self.rows(POSES)["utime"]) / 1e6
        arrivals = clock[np.maximum(np.array(self._pose_counts, int) - 1, 0)]
        lag = np.median(arrivals[:, None] - self.touch_times(), axis=0)
        for finger, seconds in enumerate(lag):
            if not LAGS[0] <= seconds <= LAGS[1]:
                raise InputError(
                    f"touch sensor {finger} is stamped {abs(seconds):.3f} s "
                    f"{'behind' if seconds > 0 else 'ahead of'} the poses. Synchronise the clocks, "
                    f"or set clock_offset to {self.clock_offset - seconds:.3f}."
                )
        return lag

    def remove_outliers(self) -> int:
        """Replace each message with an impossible value by an intact neighbour; return the count.

        LCM has no checksum, so only the values can show that a message's bytes have changed.
        """
        outlier_count = 0
        for channel in (name for name in self._streams if self.counts[name] >= 5):
            rows = self.rows(channel).copy()
            times = rows["utime"].reshape(len(rows), -1) / 1e6
            period = np.median(np.abs(np.diff(times, axis=0)))
            is_outlier = _is_spike(times, _MAX_TIME_JUMP + 3 * period)
            if channel == POSES:
                # In order of time, a slightly wrong stamp shows as a wrong position too.
                order = np.argsort(times[:, 0], kind="stable")
                positions = rows["position"][order, : self.fingers].reshape(len(rows), -1)
                is_outlier[order] |= _is_spike(positions, _MAX_POSITION_JUMP + _MAX_SPEED * period)
            if channel == TOUCHES:
                with np.errstate(all="ignore"):
                    lengths = np.linalg.norm(rows["frame"][..., :3, 2], axis=-1)
                is_scaled = (lengths > 0) & (lengths != lengths.clip(*_NORMAL_LENGTHS))
                if is_scaled.sum() < _MAX_DAMAGED_FRACTION * rows["contact"].sum():
                    is_outlier |= (is_scaled & rows["contact"]).any(axis=1)
            if is_outlier.any() and len(intact := np.flatnonzero(~is_outlier)):
                previous = np.searchsorted(intact, np.arange(len(rows)), "right") - 1
                self._streams[channel] = bytearray(rows[intact[previous.clip(0)]].tobytes())
                outlier_count += int(is_outlier.sum())
        self.now = max(self.rows(POSES)["utime"], default=-np.inf) / 1e6
        return outlier_count

    def table(self) -> pd.DataFrame:
        """A touch log's rows: each reading, with the fingertip's pose at the time of its stamp."""
        poses, touches, parts = _sort_by_time(self.rows(POSES)), self.rows(TOUCHES), []
        clock = poses["utime"] / 1e6
        for finger, time in enumerate(self.touch_times().T):
            position, wxyz = (poses[name][:, finger].astype(float) for name in ("position", "wxyz"))
            valid = _is_valid_pose(wxyz, position)
            if valid.sum() < 2:
                raise InputError(f"{POSES} holds no valid position and quaternion for {finger=}")
            known = clock[valid]
            gap = np.diff(np.r_[-np.inf, known, np.inf])[np.searchsorted(known, time)]
            time, readings = time[gap <= _MAX_POSE_GAP], touches[gap <= _MAX_POSE_GAP, finger]
            rotation = Slerp(known, Rotation.from_quat(wxyz[valid], scalar_first=True))(time)
            normal = self.normal_sign * rotation.apply(readings["frame"][:, :3, 2].astype(float))
            has_normal = readings["contact"] & np.isfinite(normal).all(axis=1) & normal.any(axis=1)
            normal[~has_normal] = np.nan
            values = np.c_[make_interp_spline(known, position[valid], k=1)(time), normal]
            part = pd.DataFrame(values, columns=["x", "y", "z", "nx", "ny", "nz"])
            parts.append(part.assign(time=time, finger=finger, contact=readings["contact"]))
        return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)

    def action(self, began: float, ended: float) -> TouchLog:
        """One action, which lasts past `ended` for as long as a finger still touches."""
        rows = self.table().query("time >= @began")
        ended = max([ended, *(rows.time[rows.contact] + _SETTLING_TIME)])
        rows = rows[rows.time <= ended]
        return read_log(rows.assign(action=0)) if len(rows) else TouchLog()

    def touch_log(self) -> TouchLog:
        """Every reading. An action ends where a held contact is followed by a second with none."""
        rows = self.table()
        held = rows.time[rows.contact & rows.groupby("finger").contact.shift(fill_value=False)]
        ends = held[held.diff(-1) < -_ACTION_GAP] + _SETTLING_TIME
        return read_log(rows.assign(action=np.searchsorted(ends, rows.time)))

    def reference(self) -> tuple[np.ndarray, np.ndarray]:
        """Times (n,) and poses (n, 7) of the object, as tracked by other means. Often empty."""
        rows = _sort_by_time(self.rows(REFERENCE))
        poses = rows["wxyz_xyz"].astype(float)
        valid = _is_valid_pose(poses[:, :4], poses[:, 4:])
        return rows["utime"][valid] / 1e6, poses[valid]


def _is_valid_pose(wxyz: np.ndarray, position: np.ndarray) -> np.ndarray:
    size = np.abs(wxyz).max(axis=1)
    return (size > 0.1) & (size < 10) & (np.abs(position) < 1e3).all(axis=1)


def _is_spike(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Which rows of `values` (n, k) are over `tolerance` from the median of the nearest five."""
    values = np.nan_to_num(values.astype(float)).clip(-1e15, 1e15)
    return (np.abs(values - median_filter(values, (5, 1), mode="mirror")) > tolerance).any(axis=1)


def _sort_by_time(rows: np.ndarray) -> np.ndarray:
    return rows[np.unique(rows["utime"], return_index=True)[1]]


def read_lcm_log(
    path: FilePath,
    fingers: int = 2,
    clock_offset: float = 0.0,
    normal_sign: int = 1,
    channels: ChannelOverrides = None,
) -> Recording:
    """Read what `lcm-logger`, or a `Rig` with a directory, wrote. One that was cut short is fine.

    Damaged messages are skipped with a warning. `channels` maps a default channel name to the exact
    name in the log. The other channels must all have the `_SIMULATION` suffix, or all lack it.
    """
    recording, seen_names = Recording(fingers, clock_offset, normal_sign), set()
    real, simulated = (resolve_channel_names(flag, channels) for flag in (False, True))
    streams = (POSES, TOUCHES, REFERENCE)
    default_names = {names[channel]: channel for names in (real, simulated) for channel in streams}
    content = read_bytes(path, MAX_MEGABYTES)
    damaged_offsets: list[int] = []
    errors: dict[str, list[str]] = {channel: [] for channel in streams}
    for offset, name, data in parse_events(content):
        if name is None or not name.isprintable() or "\ufffd" in name:
            damaged_offsets.append(offset)
        elif channel := default_names.get(name):
            seen_names.add(name)
            try:
                recording.add(channel, data)
            except InputError as error:
                damaged_offsets.append(offset)
                errors[channel].append(f"byte {offset:,}: {error}")
    try:
        for channel, messages in errors.items():
            if len(messages) > _MAX_DAMAGED_FRACTION * recording.counts[channel]:
                raise InputError(messages[0])
        if not any(seen_names <= set(names.values()) for names in (real, simulated)):
            raise InputError(
                f"real and simulated channels are mixed: {', '.join(sorted(seen_names))}. Select "
                "the names with the channels parameter, or split the log with lcm-logfilter."
            )
        if missing := [real[name] for name in (POSES, TOUCHES) if recording.counts[name] < 2]:
            raise InputError(f"not an LCM log with messages on {' and '.join(missing)}")
        outlier_count = recording.remove_outliers()
        if np.diff(recording.rows(POSES)["utime"] / 1e6).min() < -_MAX_TIME_JUMP:
            raise InputError("the rig's clock restarts, so this is more than one recording")
        recording.check_clocks()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if damaged_offsets or outlier_count:
        location = f", the first at byte {damaged_offsets[0]:,}" if damaged_offsets else ""
        warnings.warn(
            f"{path}: the log is damaged. Skipped {len(damaged_offsets):,} unreadable spans"
            f"{location}, and {outlier_count:,} messages with an impossible time, position or "
            f"normal; kept {recording.counts.total() - outlier_count:,} messages.",
            stacklevel=2,
        )
    return recording
