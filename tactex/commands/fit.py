"""`tactex fit`."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tactex.commands.options import make_option
from tactex.errors import InputError, unknown_name

if TYPE_CHECKING:
    from trimesh import Trimesh

    from tactex.estimation.estimate import Estimate

_MAX_PRIMITIVE_COUNT = 8  # that are printed


def fit(
    log: Annotated[
        Path, typer.Argument(help="A touch log (CSV), an RTDE table or a ROS bag.", metavar="LOG")
    ],
    scene: Annotated[Path, make_option("The scene (TOML).", "FILE")],
    shape: Annotated[str, make_option("auto, cuboid, polytope or union.", "NAME")] = "auto",
    known_mesh: Annotated[
        Path | None, make_option("The object's own model; estimate only its pose.", "FILE")
    ] = None,
    units: Annotated[str, make_option("Of --known-mesh: m, cm, mm, um or in.", "UNIT")] = "m",
    point_cloud: Annotated[
        Path | None, make_option("A camera's points, from before the first action.", "FILE")
    ] = None,
    mesh: Annotated[
        Path | None, make_option("Write the surface here (.obj, .stl).", "FILE")
    ] = None,
    model: Annotated[
        Path | None, make_option("Write a simulator's model here (.sdf, .urdf, MJCF .xml).", "FILE")
    ] = None,
    save: Annotated[
        Path | None, make_option("Write the whole estimate here (.json).", "FILE")
    ] = None,
    method: Annotated[str, make_option("default or paper.", "NAME")] = "default",
    seed: Annotated[int, make_option("Seeds the fit's random choices.", "N")] = 0,
) -> None:
    """Estimate shape and pose from a touch log."""
    from tactex.logs import read_log
    from tactex.scene import read_scene

    known = read_scene(scene)
    touches = read_log(log, known)
    if not touches.has_contact:
        cause = "no row has contact with the object, so the log does not show it."
        raise InputError(" ".join([f"{log}: {cause}", *touches.notes]))

    from tactex.estimation.estimate_file import write_estimate
    from tactex.estimation.model_file import DENSITY, MODEL_SUFFIXES, write_model
    from tactex.explorer import Explorer
    from tactex.mesh_file import write_mesh
    from tactex.point_cloud_file import read_point_cloud

    inputs = [path for path in (log, scene, known_mesh, point_cloud) if path and path.exists()]
    _check_output(mesh, (".obj", ".stl"), *inputs)
    _check_output(model, MODEL_SUFFIXES, *inputs)
    _check_output(save, (".json",), *inputs)
    if known_mesh and shape != "auto":
        raise InputError(f"--known-mesh is the shape, so --shape {shape} cannot be given with it")
    if units != "m" and not known_mesh:
        raise InputError(f"--units {units} is the unit of --known-mesh, which is not given")
    if method == "paper" and (known_mesh or point_cloud):
        raise InputError("--known-mesh and --point-cloud need --method default, got paper")
    prior = _read_known_mesh(known_mesh, units) if known_mesh else shape
    points = read_point_cloud(point_cloud) if point_cloud else None
    try:
        explorer = Explorer(known, prior, seed, method, point_cloud=points)
    except InputError as error:  # name the file, and not the Explorer's parameter
        raise InputError(str(error).replace("point_cloud:", f"{point_cloud}:", 1)) from None
    if sys.stderr.isatty():
        print(f"Fitting {len(touches)} actions.", file=sys.stderr)
    try:
        estimate = explorer.tell(touches)
    except InputError as error:
        raise InputError(f"{log}: {error}") from None
    notes = list(dict.fromkeys(touches.notes + estimate.notes))
    if model and known.object.mass is None:
        notes.append(f"The scene has no object.mass; the model assumes {DENSITY:g} kg/m³.")
    print(_format_summary(estimate, notes))
    if model:
        write_model(estimate, model, known)
    if mesh:
        write_mesh(estimate.mesh(), mesh)
    if save:
        write_estimate(estimate, save)


def _read_known_mesh(path: Path, units: str) -> Trimesh:
    """Return the model in metres, in the file's own frame."""
    from tactex.mesh_file import METRES_PER_UNIT, read_closed, validate_mesh

    if units not in METRES_PER_UNIT:
        raise unknown_name("unit", units, METRES_PER_UNIT)
    model = read_closed(path, "z").apply_scale(METRES_PER_UNIT[units])
    try:
        return validate_mesh(model, str(path))
    except InputError as error:
        raise InputError(f"{error} --units names the file's unit.") from None


def _check_output(path: Path | None, suffixes: tuple[str, ...], *inputs: Path) -> None:
    """Refuse before the fit, so that no time is lost and no input is overwritten."""
    if path is None:
        return
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f"{path}: this is an input, and will not be overwritten")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: must name a file in a folder that exists")


def _format_summary(estimate: Estimate, notes: list[str]) -> str:
    pose, bound = estimate.pose.wxyz_xyz.tolist(), estimate.error_bound(0.9)
    lines = {
        "shape": estimate.shape,
        "pose": "position {4:.5f} {5:.5f} {6:.5f} m, quaternion (wxyz) {0:.5f} {1:.5f} {2:.5f} "
        "{3:.5f}".format(*pose),
        "status": estimate.status,
        "error bound": f"{1000 * bound:.2f} mm, with probability 0.9"
        if math.isfinite(bound)
        else "infinite: this method gives none",
    }
    parts = [("primitive", part) for part in estimate.primitives[:_MAX_PRIMITIVE_COUNT]]
    entries = [*lines.items(), *parts, *(("note", note) for note in notes)]
    return "\n".join(f"{name + ':':13}{value}" for name, value in entries)
