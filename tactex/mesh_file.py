"""Mesh files, read as one closed solid and written in metres."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from tactex.errors import InputError, unknown_name
from tactex.files import FilePath, read_bytes, write_atomically
from tactex.mesh_repair import MAX_TRIANGLES as MAX_TRIANGLES
from tactex.mesh_repair import repair_mesh

FORMATS = (".obj", ".stl", ".ply", ".off", ".glb")
MAX_MEGABYTES = 300
WIDTHS = (0.005, 0.2)  # metres; what fits between the simulated fingers' start positions
METRES_PER_UNIT = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254}
# The rotation vector, in quarter turns, that takes each axis to +z.
UP_AXES = {
    "x": (0, -1, 0),
    "y": (1, 0, 0),
    "z": (0, 0, 0),
    "-x": (0, 1, 0),
    "-y": (-1, 0, 0),
    "-z": (2, 0, 0),
}
_STL_FACET = np.dtype([("normal", "<f4", 3), ("vertices", "<f4", (3, 3)), ("attribute", "<u2")])


def read_solid(
    path: FilePath, width: float | None = None, up: str | None = None
) -> trimesh.Trimesh:
    """Read and repair a mesh, scaled so that its longest side is `width`, or else in metres.

    The file's axis `up` becomes +z. It defaults to `"y"` for GLB, and otherwise to `"z"`.
    """
    mesh = read_closed(path, up)
    size = mesh.extents.max()
    if not WIDTHS[0] <= (size if width is None else width) <= WIDTHS[1]:
        found = f"is {size:g} wide" if width is None else f"would be {width:g} m wide"
        raise InputError(
            f"{path}: the mesh {found}, and must be {WIDTHS[0]} to {WIDTHS[1]} metres. "
            "State its width or its units."
        )
    return mesh if width is None else mesh.apply_scale(width / size)


def read_closed(path: FilePath, up: str | None = None) -> trimesh.Trimesh:
    """Read and repair a mesh in the file's own unit and frame, rotated so that `up` is +z."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path}: a mesh file's name must end in one of {', '.join(FORMATS)}")
    up = (up or ("y" if suffix == ".glb" else "z")).lower().removeprefix("+")
    if up not in UP_AXES:
        raise unknown_name("up axis", up, UP_AXES)
    with open_geometry(path) as content:
        parsers = {".obj": _parse_obj, ".stl": _parse_stl, ".ply": parse_ply}
        vertices, faces = (parsers | {".off": _parse_off, ".glb": _parse_glb})[suffix](content)
        if not len(faces):
            raise InputError(f"the file has {len(vertices):,} vertices and no triangles")
        mesh = repair_mesh(trimesh.Trimesh(vertices, faces, process=False))
    rotation = Rotation.from_rotvec(np.pi / 2 * np.array(UP_AXES[up])).as_matrix().round()
    return trimesh.Trimesh(mesh.vertices @ rotation.T, mesh.faces, process=False)


def validate_mesh(
    mesh: trimesh.Trimesh, name: str = "shape", width_range: tuple[float, float] = (0.005, 1.0)
) -> trimesh.Trimesh:
    """Return a repaired copy of `mesh`, whose longest side must be in `width_range`, in metres."""
    try:
        mesh = repair_mesh(mesh)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    width, (low, high) = mesh.extents.max(), width_range
    if not low <= width <= high:
        hints = [
            f" If its unit is {unit}, scale it by {METRES_PER_UNIT[unit]:g}."
            for unit in ("mm", "cm", "in", "um")
            if low <= METRES_PER_UNIT[unit] * width <= high
        ]
        raise InputError(
            f"{name}: the mesh is {width:g} wide, and must be {low:g} to {high:g} metres. "
            f"Its unit is probably not the metre.{''.join(hints)}"
        )
    return mesh


def write_mesh(mesh: trimesh.Trimesh, path: FilePath) -> None:
    """Write OBJ (with normals) or STL, according to the name, in metres."""
    file_type = Path(path).suffix.lower()[1:]
    try:
        content = format_obj(mesh) if file_type == "obj" else mesh.export(file_type=file_type)
    except ValueError as error:
        raise InputError(f"{path}: the name must end in .obj or .stl") from error
    assert isinstance(content, str | bytes)
    write_atomically(path, content)


def format_obj(mesh: trimesh.Trimesh) -> str:
    """Return OBJ text with a normal for each vertex, so that readers keep it watertight."""
    return trimesh.exchange.obj.export_obj(mesh, include_normals=True)


def is_convex(mesh: trimesh.Trimesh) -> bool:
    """Whether it fills its hull, to within the rounding of a file's coordinates."""
    return bool(abs(mesh.volume) > (1 - 1e-5) * mesh.convex_hull.volume)


@contextmanager
def open_geometry(path: FilePath) -> Iterator[bytes]:
    """Yield a file's bytes. An error inside the block becomes an `InputError` that names `path`."""
    content = read_bytes(path, MAX_MEGABYTES).removeprefix(codecs.BOM_UTF8)
    try:
        if not content.strip():
            raise InputError("the file is empty")
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError("the file is UTF-16 text. Save it as UTF-8.")
        with np.errstate(all="ignore"):
            yield content
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # trimesh raises a different type for each format
        file_type = Path(path).suffix[1:].upper()
        raise InputError(f"{path}: cannot be read as {file_type} ({error})") from error


def parse_ply(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and triangles of a text or binary PLY file."""
    header, *body = re.split(rb"end_header[ \t]*(?:\r\n|\r|\n|$)", content, maxsplit=1)
    if not body:
        raise InputError("the file has no PLY header, which ends in end_header")
    data = body[0]
    if re.search(rb"format\s+ascii", header):
        data = _normalise_text(data)
        declared = sum(map(int, re.findall(rb"(?m)^\s*element\s+\w+\s+(\d+)", header)))
        if (found := data.count(b"\n")) < declared:
            raise InputError(f"the file is truncated: it has {found:,} of {declared:,} data lines")
    stream = io.BytesIO(_normalise_text(header + b"end_header") + data)
    loaded = trimesh.exchange.ply.load_ply(stream, fix_texture=False, skip_materials=True)
    faces = trimesh.geometry.triangulate_quads(loaded.get("faces", []))
    return loaded.get("vertices", np.zeros((0, 3))), faces


def _parse_off(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    loaded = trimesh.exchange.off.load_off(io.BytesIO(_normalise_text(content)))
    return loaded["vertices"], loaded["faces"]


def _parse_glb(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    if re.search(rb'"extensionsRequired":[^\]]*(draco_mesh|meshopt)_compression', content):
        raise InputError("the mesh is compressed (Draco or meshopt). Export it uncompressed.")
    # From memory, so that trimesh opens no other file that this one names.
    mesh = trimesh.load_mesh(io.BytesIO(content), "glb", process=False, skip_materials=True)
    return mesh.vertices, mesh.faces


def _parse_stl(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    if b"\0" not in content[:84]:  # the top byte of a binary file's triangle count is zero
        return _parse_obj(content.lower().replace(b"endloop", b"f -3 -2 -1"), "vertex")
    declared, found = int.from_bytes(content[80:84], "little"), max(len(content) - 84, 0) // 50
    if found < declared or not found:
        raise InputError(f"the file is truncated: it has {found:,} of {declared:,} triangles")
    vertices = np.frombuffer(content, _STL_FACET, declared or found, 84)["vertices"].reshape(-1, 3)
    return vertices, np.arange(len(vertices)).reshape(-1, 3)


def _parse_obj(content: bytes, vertex_keyword: str = "v") -> tuple[np.ndarray, np.ndarray]:
    """trimesh's parser misreads indents, tabs, trailing comments and relative indices."""
    vertices: list[tuple[float, float, float]] = []
    faces = []
    text = re.sub(r"\\(\r\n|\r|\n)", " ", content.decode(errors="replace"))
    for number, line in enumerate(text.splitlines(), 1):
        keyword, *fields = line.partition("#")[0].split() or [""]
        try:
            if keyword == vertex_keyword:
                x, y, z = (float(field.rstrip(",").replace(",", ".")) for field in fields[:3])
                vertices.append((x, y, z))
            elif keyword == "f":
                indices = [int(field.partition("/")[0]) for field in fields]
                faces.append([i - 1 if i >= 0 else i + len(vertices) for i in indices])
        except ValueError:
            raise InputError(f"line {number}: malformed numbers in {line[:80]!r}") from None
    triangles = trimesh.geometry.triangulate_quads(faces)
    if len(invalid := triangles[(triangles < 0) | (triangles >= len(vertices))]):
        raise InputError(f"a face uses vertex {invalid[0] + 1}, but there are {len(vertices):,}")
    return np.array(vertices), triangles


def _normalise_text(content: bytes) -> bytes:
    """Return ASCII lines that end in LF, without blank lines or decimal commas."""
    lines = content.decode("ascii", errors="ignore").replace(",", ".").splitlines()
    return "".join(f"{line.strip()}\n" for line in lines if line.strip()).encode()
