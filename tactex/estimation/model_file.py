"""An estimate as a model for a simulator: SDFormat, URDF or MJCF."""

import hashlib
from pathlib import Path

import jinja2
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from tactex.errors import InputError
from tactex.estimation.estimate import Estimate
from tactex.files import FilePath, make_folder, write_atomically
from tactex.mesh_file import format_obj
from tactex.scene import Object, Scene
from tactex.shapes import convex_parts, surface

MODEL_SUFFIXES = (".sdf", ".urdf", ".xml")
MESH_DIRECTORY = "tactex-meshes"
DENSITY = 1000.0  # kg/m³, when the scene gives no mass
_DIGITS = 5  # of a metre
_MIN_PART_VOLUME = 1e-10  # m³; simulators refuse a part that is flat
# In the order of MJCF's `fullinertia`.
_INERTIA_INDICES = {"ixx": 0, "iyy": 4, "izz": 8, "ixy": 1, "ixz": 2, "iyz": 5}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def write_model(estimate: Estimate, path: FilePath, scene: Scene | None = None) -> None:
    """Write a uniform free body at its current pose, with the scene's mass and table friction.

    The suffix selects SDFormat (`.sdf`), URDF (`.urdf`) or MJCF (`.xml`). The meshes go in a
    directory beside it, named by their content, so they replace nothing.
    """
    path, known = Path(path), scene.object if scene else Object()
    if (suffix := path.suffix.lower()) not in MODEL_SUFFIXES:
        raise InputError(f"{path}: the name must end in {' or '.join(MODEL_SUFFIXES)}")
    directory = make_folder(path.parent / MESH_DIRECTORY, parents=False)
    solid = surface(estimate.shape)
    mass = known.mass or DENSITY * solid.volume
    inertia = solid.moment_inertia * mass / solid.mass
    # Drake refuses a hull with a sliver of a face, and vertices on a grid cannot make one.
    hulls = [
        trimesh.convex.convex_hull(part.round(_DIGITS)) for part in convex_parts(estimate.shape)
    ]
    wxyz, position = np.split(np.asarray(estimate.pose.wxyz_xyz), [4])
    rotation = Rotation.from_quat(wxyz, scalar_first=True)
    text = _TEMPLATES.get_template(f"model{suffix}.jinja").render(
        status=estimate.status,
        known=known,
        density=DENSITY,
        position=position,
        wxyz=wxyz,
        rpy=rotation.as_euler("xyz", suppress_warnings=True),
        mass=mass,
        centre=solid.center_mass,
        world_centre=position + rotation.apply(np.array(solid.center_mass)),
        inertia={name: inertia.flat[index] for name, index in _INERTIA_INDICES.items()},
        visual=_write_asset(solid, directory),
        parts=[_write_asset(hull, directory) for hull in hulls if hull.volume > _MIN_PART_VOLUME],
    )
    write_atomically(path, text)


def _write_asset(mesh: trimesh.Trimesh, directory: Path) -> str:
    """Write an OBJ file, and return its path relative to the model."""
    mesh.unmerge_vertices()  # so that a renderer shades each face flat
    text = format_obj(mesh)
    name = f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.obj"
    write_atomically(directory / name, text)
    return f"{directory.name}/{name}"
