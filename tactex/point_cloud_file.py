"""Point cloud files from depth cameras and scanners, read as (n, 3) points in metres."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tactex.errors import InputError
from tactex.files import FilePath
from tactex.mesh_file import METRES_PER_UNIT, open_geometry, parse_ply

FORMATS = (".ply", ".pcd", ".npy", ".xyz", ".csv", ".tsv", ".txt", ".pts", ".asc")
MAX_POINTS = 5_000_000
MAX_SPREAD = 1.0  # metres: the median distance of the points from their median
_NUMBER = r"[-+]?(?:\d[\d.,]*(?:e[-+]?\d+)?|[.,]\d+|nan|inf)"
_DATA_LINE = re.compile(rf'(?:(?:^|[\s,;])"?{_NUMBER}"?(?=$|[\s,;]).*?){{3}}', re.IGNORECASE)
_HEADING = re.compile(r"\W*(?:\w+[_.])?([xyz])(?:[\W_]+(m|cm|mm|um|in))?\W*", re.IGNORECASE)


def read_point_cloud(path: FilePath) -> np.ndarray:
    """Return the valid points (n, 3) of a PLY, PCD, NPY or text file, in metres."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path}: a point cloud's name must end in one of {', '.join(FORMATS)}")
    with open_geometry(path) as content:
        parsers = {".pcd": _parse_pcd, ".npy": _parse_npy}
        parse = parsers.get(suffix, _parse_text)
        points = parse_ply(content)[0] if suffix == ".ply" else parse(content)
    return validate_point_cloud(points, str(path))


def validate_point_cloud(points: ArrayLike, name: str = "point_cloud") -> np.ndarray:
    """Return `points` (n, 3) without the NaN, infinite and zero rows of pixels with no depth."""
    try:
        array = np.asarray(points, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: expected an (n, 3) array of numbers ({error})") from error
    if array.size and (array.ndim < 2 or array.shape[-1] != 3):
        raise InputError(f"{name}: expected an (n, 3) array, got shape {array.shape}")
    array = array.reshape(-1, 3)
    valid = array[np.isfinite(array).all(axis=1) & array.any(axis=1)]
    if not len(valid):
        cause = f": all {len(array):,} points are NaN, infinite or zero" if len(array) else ""
        raise InputError(f"{name}: the point cloud is empty{cause}")
    if len(valid) > MAX_POINTS:
        raise InputError(
            f"{name}: the point cloud has {len(valid):,} points, and the limit is {MAX_POINTS:,}. "
            "Crop it to the object, or downsample it."
        )
    spread = np.median(np.linalg.norm(valid - np.median(valid, axis=0), axis=1))
    if spread > MAX_SPREAD:
        raise InputError(
            f"{name}: half the points are over {spread:.3g} from the centre, and the limit is "
            f"{MAX_SPREAD:g} m. Convert the unit to metres, or crop the cloud to the object."
        )
    return valid


def _parse_npy(content: bytes) -> np.ndarray:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.names:
        return np.stack([array[axis] for axis in "xyz"], axis=-1)
    # Up to seven more columns hold colours and normals.
    return array[..., :3] if array.ndim > 1 and array.shape[-1] <= 10 else array


def _parse_pcd(content: bytes) -> np.ndarray:
    if not (match := re.search(rb"DATA\s+(\w+)[ \t]*(?:\r\n|\r|\n|$)", content)):
        raise InputError("the file has no PCD header, which ends in a DATA line")
    lines = map(str.split, content[: match.start()].decode(errors="replace").splitlines())
    header = {words[0]: words[1:] for words in lines if words}
    counts = np.array(header.get("COUNT", [1] * len(header["FIELDS"])), int)
    columns = (counts.cumsum() - counts)[[header["FIELDS"].index(axis) for axis in "xyz"]]
    declared, data = int(header["POINTS"][0]), content[match.end() :]
    if not declared:
        return np.zeros((0, 3))
    if match[1] == b"ascii":
        points = np.loadtxt(data.replace(b",", b".").splitlines(), usecols=columns, ndmin=2)
    elif match[1] == b"binary":
        types = [f"<{a.lower()}{b}" for a, b in zip(header["TYPE"], header["SIZE"], strict=True)]
        record = np.dtype(",".join(np.repeat(types, counts)))
        rows = np.frombuffer(data, record, min(declared, len(data) // record.itemsize))
        points = np.stack([rows[f"f{column}"] for column in columns], axis=1)
    else:
        raise InputError(f"DATA {match[1].decode()} is not supported. Save it as binary or ascii.")
    if len(points) < declared:
        raise InputError(f"the file is truncated: it has {len(points):,} of {declared:,} points")
    return points


def _parse_text(content: bytes) -> np.ndarray:
    """Read the columns headed x, y and z, or else the first three."""
    lines = pd.Series(content.decode(errors="replace").splitlines())
    lines.index += 1
    lines = lines[lines.str.strip(' \t,;"') != ""]
    first = next((number for number, line in lines.items() if _DATA_LINE.search(line[:200])), None)
    if first is None:
        raise InputError("the point cloud is empty: no line has three numbers")
    separator = next((mark for mark in ";\t" if mark in lines[first].strip()), ",")
    if separator == "," and re.search(rf"(?i)[^\s,] +{_NUMBER} +{_NUMBER}", lines[first]):
        separator = " +"
    columns, scales = [0, 1, 2], [1.0] * 3
    for line in lines.loc[: first - 1]:
        line = re.sub(r"\s+(?=[(\[])", "", line.lstrip("#/% "))
        headings = map(_HEADING.fullmatch, re.split(separator, line))
        named = {
            match[1].lower(): (index, METRES_PER_UNIT[(match[2] or "m").lower()])
            for index, match in reversed(list(enumerate(headings)))
            if match
        }
        if len(named) == 3:
            columns, scales = map(list, zip(*(named[axis] for axis in "xyz"), strict=True))
    lines = lines.loc[first:].str.partition("#")[0].str.strip(" ")
    cells = lines[lines != ""].str.split(separator, expand=True)[columns]
    coordinates = []
    for column in columns:
        text = cells[column].fillna("(missing)").str.strip('" ').str.replace(",", ".")
        values = pd.to_numeric(text, errors="coerce")
        if len(invalid := text[values.isna() & ~text.str.lower().isin(["", "nan", "-nan"])]):
            raise InputError(
                f"line {invalid.index[0]}, column {column + 1}: {invalid.iloc[0]!r} is not a number"
            )
        coordinates.append(values)
    return np.stack(coordinates, axis=1) * scales
