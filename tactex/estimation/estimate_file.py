"""Estimates as JSON files that reopen whole."""

from dataclasses import fields, replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from tactex.estimation.estimate import Estimate, Status, Trajectory
from tactex.estimation.primitives import LabelledContacts
from tactex.files import FilePath, reading_json, write_json
from tactex.mesh_file import write_mesh as write_mesh  # its public import path
from tactex.poses import SE3
from tactex.shapes import Cuboid, Mesh, Polytope, Shape, Union
from tactex.shapes.compound import Body, Compound
from tactex.shapes.convex import Convex
from tactex.shapes.point_surface import PointSurface

_FORMAT = "tactex estimate 1"
_SHAPES: dict[str, type] = {"cuboid": Cuboid, "polytope": Polytope, "mesh": Mesh}


def write_estimate(estimate: Estimate, path: FilePath) -> None:
    """Write a JSON file. A shape of your own is stored as the polytope of its vertices."""
    content = _fields(estimate) | {
        "shape": _stored_shape(estimate.shape),
        "pose": estimate.pose.wxyz_xyz,
        "trajectory": _fields(estimate.trajectory),
        "alternatives": [_stored_body(other) for other in estimate.alternatives],
        "contacts": estimate.contacts._asdict(),
    }
    write_json(path, _FORMAT, content)


def read_estimate(path: FilePath) -> Estimate:
    """Reopen what `write_estimate` wrote, error bound included."""
    with reading_json(path, _FORMAT) as content:
        poses, contacts = _arrays(content["trajectory"]), _arrays(content.get("contacts", {}))
        plain: dict[str, Any] = {
            key: tuple(item) if type(item) is list else item for key, item in content.items()
        }
        rebuilt: dict[str, Any] = {
            "shape": _shape(content["shape"]),
            "pose": SE3(np.array(content["pose"], float).reshape(7)),
            "status": Status(content["status"]),
            "trajectory": Trajectory(**poses) if len(poses["time"]) else Trajectory(),
            "alternatives": tuple(map(_body, content["alternatives"])),
            "alternative_frames": np.reshape(content.get("alternative_frames", []), (-1, 7)),
            "contacts": LabelledContacts(**contacts if len(contacts.get("point", [])) else {}),
        }
        return Estimate(**plain | rebuilt)


def _stored_shape(shape: Shape) -> dict[str, Any]:
    if isinstance(shape, Union):
        return {"union": [_stored_shape(part) for part in shape.parts]}
    if not isinstance(shape, tuple(_SHAPES.values())):
        shape = Polytope(shape.vertices)
    return {next(name for name, kind in _SHAPES.items() if isinstance(shape, kind)): _fields(shape)}


def _shape(stored: dict[str, Any]) -> Any:
    ((kind, parameters),) = stored.items()
    if kind == "mesh":
        return Mesh(**_arrays(parameters))
    if kind == "union":
        return Union(tuple(map(_shape, parameters)))
    return _SHAPES[kind](**{key: jnp.array(item) for key, item in parameters.items()})


def _stored_body(body: Body) -> dict[str, Any]:
    if isinstance(body, PointSurface):  # full precision would more than double the file
        return _fields(
            replace(body, vertices=body.vertices.round(6), normals=body.normals.round(4))
        )
    if isinstance(body, Compound):
        return {"parts": [_fields(part) for part in body.parts], "hollows": body.hollows}
    return _fields(body)


def _body(stored: dict[str, Any]) -> Any:
    if "spacing" in stored:
        return PointSurface(
            np.array(stored["vertices"]), np.array(stored["normals"]), stored["spacing"]
        )
    if "parts" not in stored:
        return Convex(**_arrays(stored))
    return Compound(tuple(map(_body, stored["parts"])), np.reshape(stored["hollows"], (-1, 4)))


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _arrays(lists: dict[str, list]) -> dict[str, np.ndarray]:
    return {name: np.array(values) for name, values in lists.items()}
