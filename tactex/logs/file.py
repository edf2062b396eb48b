"""Read a log from a CSV file, a bag or a DataFrame, and write one."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tactex.errors import InputError
from tactex.files import FilePath, read_text, write_atomically
from tactex.logs.actions import assemble_log
from tactex.logs.bag import is_bag, read_bag
from tactex.logs.rows import (
    FORCE,
    NORMAL,
    POSITION,
    check_row_count,
    define_columns,
    parse_rows,
    validate_rows,
)
from tactex.logs.rows import MAX_ROWS as MAX_ROWS
from tactex.logs.table import remove_table_touches
from tactex.scene import Recording, Scene
from tactex.spreadsheet import Source, read_cells
from tactex.touch_log import TouchLog

MAX_MEGABYTES = 500
_PLAIN_LABEL = re.compile(r"-?\d+|[^\W\d].*", re.DOTALL)


def read_log(source: FilePath | pd.DataFrame, scene: Scene | None = None) -> TouchLog:
    """Read a touch log or an arm's recording: a CSV file, an RTDE table, a ROS bag or a DataFrame.

    `scene` supplies `fingers.tip` and `[recording]`, and lets touches on the table be recognised.
    The log's `notes` say what was inferred. Raises `InputError` with the line and the cause.
    """
    if not isinstance(scene, Scene | None):
        raise InputError(f"scene must be a Scene, such as read_scene(path) returns, not {scene!r}")
    recording, tip = (scene.recording, scene.fingers.tip) if scene else (Recording(), (0, 0, 0))
    if isinstance(source, pd.DataFrame):
        origin = Source("DataFrame", "row")
        rows = _read_data_frame(source, recording, origin)
    elif is_bag(source):
        origin = Source(str(source), "message")
        rows = read_bag(source, recording, origin)
    else:
        origin = Source(str(source))
        rows = _read_csv(source, recording, origin)
    force_frame = rows.attrs.pop("force_frame", None)
    rows = validate_rows(rows, origin)
    log = assemble_log(rows, recording, tip, force_frame, origin)
    if scene:
        log = remove_table_touches(log, scene, origin)
    return replace(log, notes=tuple(dict.fromkeys(origin.notes)))


def _read_csv(path: FilePath, recording: Recording, source: Source) -> pd.DataFrame:
    text = read_text(path, MAX_MEGABYTES)
    check_row_count(max(text.count("\n"), text.count("\r")) - 1, source)
    return parse_rows(read_cells(text, define_columns(recording), source), recording, source)


def _read_data_frame(table: pd.DataFrame, recording: Recording, source: Source) -> pd.DataFrame:
    check_row_count(len(table), source)
    columns = define_columns(recording)
    if levels := [
        name for name in table.index.names if name not in table and columns.match([name])
    ]:
        table = table.reset_index(levels)
    indices, attributes = columns.locate(list(table.columns), source.name)
    cells = table.iloc[:, list(indices.values())].set_axis(list(indices), axis=1)
    cells.attrs = attributes
    return parse_rows([cells], recording, source)


def log_table(log: TouchLog) -> pd.DataFrame:
    """The log with one row for each finger and sample, in the file format's columns."""
    parts = []
    for number, action in enumerate(log.actions):
        sample, finger = np.nonzero(action.present)
        part = {"time": action.time[sample], "action": number}
        part["finger"] = np.array(log.fingers, object)[finger]
        part |= dict(zip(POSITION, action.position[sample, finger].T, strict=True))
        flags = np.where(action.sensed, action.contact, np.nan)
        part["contact"] = pd.array(flags[sample, finger], "Int8")
        for names, vectors in ((NORMAL, action.normal), (FORCE, action.force)):
            measured = np.where(vectors.any(axis=-1, keepdims=True), vectors, np.nan)
            part |= dict(zip(names, measured[sample, finger].T, strict=True))
        parts.append(pd.DataFrame(part))
    if not parts:
        return pd.DataFrame(columns=["time", "action", "finger", *POSITION, "contact", *NORMAL])
    table = pd.concat(parts, ignore_index=True)
    return table.drop(columns=FORCE) if table.fx.isna().all() else table


def write_log(log: TouchLog, path: FilePath) -> None:
    """Write a CSV file that `read_log` reads back as the same log."""
    table = log_table(log)
    # The apostrophe stops a spreadsheet from running a label such as =A1 as a formula.
    quoted = {label: f"'{label}" for label in log.fingers if not _PLAIN_LABEL.fullmatch(label)}
    table["finger"] = table.finger.map(lambda label: quoted.get(label, label))
    write_atomically(path, table.to_csv(index=False, lineterminator="\n"))
