"""From the cells of a log to validated values in SI units."""

import math
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from tactex.errors import InputError
from tactex.scene import Recording
from tactex.spreadsheet import Columns, Source, numbers

MAX_ROWS = 2_000_000
POSITION, NORMAL, FORCE = ["x", "y", "z"], ["nx", "ny", "nz"], ["fx", "fy", "fz"]
QUATERNION, ROTATION = ["qx", "qy", "qz", "qw"], ["rotvec_x", "rotvec_y", "rotvec_z"]
MIN_HIT_INTERVAL = 0.2  # seconds between the rows of a list of hits
_MAX_PATH_ROUGHNESS = 3e-3  # metres: the median second difference of a sampled path

_TIME_UNITS = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "μs": 1e-6, "us": 1e-6, "ns": 1e-9}
_LENGTH_UNITS = {"m": 1, "meters": 1, "metres": 1, "cm": 1e-2, "mm": 1e-3, "μm": 1e-6, "um": 1e-6}
_UNITS = {
    "time": _TIME_UNITS | {"msec": 1e-3, "usec": 1e-6, "nsec": 1e-9, "min": 60},
    **dict.fromkeys(POSITION, _LENGTH_UNITS | {"in": 0.0254, "inch": 0.0254}),
    **dict.fromkeys(FORCE, {"n": 1, "newtons": 1, "mn": 1e-3, "kn": 1e3, "lbf": 4.4482216}),
    **dict.fromkeys(ROTATION, {"rad": 1, "deg": math.pi / 180}),
}
_RTDE_HEADINGS = {
    "time": "timestamp",
    **{name: f"actual_TCP_pose_{index}" for index, name in enumerate(POSITION + ROTATION)},
    **{name: f"actual_TCP_force_{index}" for index, name in enumerate(FORCE)},
}
_LIMITS = {"time": 1e11} | dict.fromkeys(POSITION, 1e4)
_LIMITS |= dict.fromkeys(FORCE + NORMAL + QUATERNION + ROTATION, 1e6)
_UNIX_SECONDS = (9e8, 4.2e9)  # the years 1998 to 2103
_INTEGER = re.compile(r"(-?\d+)[.,]0+")
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def define_columns(recording: Recording) -> Columns:
    """A heading that the scene names comes first, then the standard one, then RTDE's."""
    optional = [["time"], ["finger"], ["contact"], ["action"], NORMAL, FORCE, QUATERNION, ROTATION]
    headings = {
        name: [recording.columns.get(name, name), name, _RTDE_HEADINGS.get(name, name)]
        for group in (POSITION, *optional)
        for name in group
    }
    advice = 'Name other headings in the scene, under [recording.columns], as in x = "pose.x".'
    return Columns(
        [*dict.fromkeys([*POSITION, *recording.columns])], optional, _UNITS, headings, advice
    )


def check_row_count(row_count: int, source: Source) -> None:
    if row_count > MAX_ROWS:
        raise InputError(
            f"{source.name}: the log has {row_count:,} rows or messages; the limit is "
            f"{MAX_ROWS:,}. Split it, or keep fewer samples: 100 a second are enough."
        )


def parse_rows(
    chunks: Iterable[pd.DataFrame], recording: Recording, source: Source
) -> pd.DataFrame:
    """Return the file's columns as labels, or as floats in SI units that are NaN where empty."""
    parts, attributes = [], {}
    for cells in chunks:
        attributes, cells.attrs = cells.attrs, {}
        columns = {name: _parse_column(cells[name], source) for name in cells}
        parts.append(pd.DataFrame(columns, cells.index))
    if not sum(map(len, parts)):
        raise InputError(f"{source.name}: the log has no samples")
    rows = pd.concat(parts)
    factors = dict.fromkeys(POSITION, _UNITS["x"][recording.length_unit])
    if "time" in rows:
        factors["time"] = _TIME_UNITS.get(recording.time_unit or "") or _find_unix_unit(rows.time)
    for name, factor in (factors | attributes["factors"]).items():
        rows[name] *= factor
    if _is_hit_list(rows):
        if "contact" not in rows:
            source.notes.append("The log has no contact or force column, so each row is a hit.")
        defaults = {"time": np.arange(len(rows), dtype=float), "contact": 1.0}
        rows = rows.assign(**{name: value for name, value in defaults.items() if name not in rows})
    if "time" not in rows or ("contact" not in rows and "fx" not in rows):
        missing = "contact, and none named fx, fy, fz" if "time" in rows else "time"
        cause = define_columns(recording).describe_missing([missing], attributes["header"])
        raise InputError(f"{source.name}: {cause}")
    if "fx" in rows and "tcp" in str(attributes["headings"]["fx"]).casefold():
        rows.attrs["force_frame"] = "base"  # as RTDE defines it
    return rows


def _is_hit_list(rows: pd.DataFrame) -> bool:
    """Whether every row is a contact. Without a flag, the rows must not sample a smooth path."""
    if "contact" in rows or "fx" in rows:
        return "contact" in rows and bool((rows.contact == 1).all())
    if "time" in rows:
        return bool(rows.time.drop_duplicates().diff().abs().median() >= MIN_HIT_INTERVAL)
    path = rows.sort_values("finger", kind="stable") if "finger" in rows else rows
    return not path[POSITION].diff().diff().abs().max(axis=1).median() < _MAX_PATH_ROUGHNESS


def _parse_column(cells: pd.Series, source: Source) -> np.ndarray:
    if cells.name in ("finger", "action"):
        codes, distinct = pd.factorize(cells)  # an empty cell's code is -1
        return np.array([*map(_parse_label, distinct), ""], object)[codes]
    if cells.name == "contact":
        return numbers(cells, source, "1, 0, true, false or empty", _FLAGS)
    return _parse_times(cells, source) if cells.name == "time" else numbers(cells, source)


def _parse_label(cell: object) -> str:
    text = str(cell).strip()
    integer = _INTEGER.fullmatch(text)  # a spreadsheet or a DataFrame turns 1 into 1.0
    return integer[1] if integer else text.removeprefix("'")


def _parse_times(cells: pd.Series, source: Source) -> np.ndarray:
    expected, times = "a number, or a time like 2027-01-15 08:00:00.25", cells
    if cells.dtype.kind == "O" and ":" in "".join(map(str, cells.iloc[:10])):
        text = cells.astype(str).str.strip().str.replace(",", ".")
        text = text.str.replace(r"^(?=\d+:\d+:)", "1970-01-01 ", regex=True)  # a time of day
        times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        source.reject_rows(
            times.isna() & (text > ""),
            lambda row: f"time must be {expected}, not {cells.iloc[row]!r:.40}",
        )
    if times.dtype.kind == "M":
        times = times - pd.Timestamp(0, tz=times.dt.tz)
    return numbers(times.dt.total_seconds() if times.dtype.kind == "m" else times, source, expected)


def _find_unix_unit(time: pd.Series) -> float:
    """Return the seconds per unit in which `time` is a date, or 1 if there is no such unit."""
    first, last = time.min(), time.max()
    for factor in (1e-3, 1e-6, 1e-9):
        if _UNIX_SECONDS[0] < first * factor and last * factor < _UNIX_SECONDS[1]:
            return factor
    return 1.0


def validate_rows(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Return `rows` with labels, unit normals and the orientation as a rotation vector.

    Each vector is whole or NaN. `contact` and the orientation stay absent if they are.
    """
    if "contact" not in rows and rows.iloc[-1:].isna().any(axis=None):
        rows = rows.iloc[:-1]  # a recorder that is stopped leaves its last line incomplete
    rows = rows.dropna(how="all", subset=rows.columns.difference(["time", "finger", "action"]))
    defaults = {"finger": "0", "action": ""} | dict.fromkeys(NORMAL + FORCE, math.nan)
    rows = rows.assign(**{name: value for name, value in defaults.items() if name not in rows})
    for name in rows.columns.intersection(list(_LIMITS)):
        _check_range(rows[name], source)
    source.reject_rows(rows.finger == "", lambda _: "finger is empty")
    if "contact" in rows:
        flags = rows.contact
        source.reject_rows(
            flags.notna() & ~flags.isin([0, 1]),
            lambda row: f"contact must be 1, 0, true, false or empty, not {flags.iloc[row]:g}",
        )
        rows[NORMAL] = rows[NORMAL].mask(flags == 0, axis=0)
    for names in (POSITION, NORMAL, FORCE, QUATERNION, ROTATION):
        if names[0] in rows:
            _check_complete(rows[names], source)
    rows[NORMAL] = _normalise(rows[NORMAL], "normal", ". A force belongs in fx, fy, fz", source)
    if "qx" in rows:
        quaternions = _normalise(rows[QUATERNION], "quaternion", "", source)
        is_known = quaternions.qx.notna().to_numpy()
        rotation = np.full((len(rows), 3), math.nan)
        rotation[is_known] = Rotation.from_quat(
            quaternions[is_known].to_numpy(copy=True)
        ).as_rotvec()
        rows[ROTATION] = rotation
    return rows.drop(columns=QUATERNION, errors="ignore")


def _check_range(values: pd.Series, source: Source) -> None:
    name, limit = values.name, _LIMITS[str(values.name)]

    def describe(row: int) -> str:
        value = values.iloc[row]
        if math.isfinite(value):
            return f"{name} is {value:g}, beyond {limit:g}. State its unit, as in `time (ns)`"
        found = "empty or NaN" if math.isnan(value) else value
        return f"{name} must be a finite number, and is {found}"

    source.reject_rows((values.abs() > limit) | (values.isna() & (name == "time")), describe)


def _check_complete(vectors: pd.DataFrame, source: Source) -> None:
    is_absent = vectors.isna()
    source.reject_rows(
        is_absent.any(axis=1) & ~is_absent.all(axis=1),
        lambda row: (
            f"{is_absent.iloc[row].idxmax()} is empty or NaN; "
            f"{', '.join(vectors)} must be finite numbers, or all empty"
        ),
    )


def _normalise(vectors: pd.DataFrame, kind: str, advice: str, source: Source) -> pd.DataFrame:
    """Return unit vectors, and NaN for a zero vector."""
    length = pd.Series(np.linalg.norm(vectors, axis=1), vectors.index)
    source.reject_rows(
        (length > 0) & ~length.between(0.25, 4),
        lambda row: f"the {kind} has length {length.iloc[row]:.3g}, not 1{advice}",
    )
    # Those of unit length keep every digit, so that a saved log reads back the same.
    divisor = length.mask((length - 1).abs() <= 1e-12, 1.0).where(length > 0)
    return vectors / divisor.to_numpy()[:, None]
