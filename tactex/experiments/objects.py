"""The objects that simulated trials explore, each resting near the centre of the table."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import manifold3d
import numpy as np
import trimesh
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from tactex.errors import InputError, unknown_name
from tactex.mesh_file import read_solid

PLACEMENT_RADIUS = 0.02
_PLATONIC_RADIUS = 0.02
_NUDGE = 0.1  # radians
_GOLDEN = (1 + 5**0.5) / 2


def _signed_cycles(*triple: float) -> np.ndarray:
    signed = np.array(list(product((-1, 1), repeat=3))) * triple
    return np.concatenate([np.roll(signed, shift, axis=1) for shift in range(3)])


_PLATONIC = {
    "tetrahedron": np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]),
    "cube": _signed_cycles(1, 1, 1),
    "octahedron": _signed_cycles(1, 0, 0),
    "dodecahedron": np.vstack([_signed_cycles(1, 1, 1), _signed_cycles(0, 1 / _GOLDEN, _GOLDEN)]),
    "icosahedron": _signed_cycles(0, 1, _GOLDEN),
}


def _random_hull(rng: np.random.Generator) -> trimesh.Trimesh:
    points = rng.normal(size=(rng.integers(10, 21), 3))
    points *= rng.uniform(0.7, 1.0, 3) / np.linalg.norm(points, axis=1, keepdims=True)
    return trimesh.convex.convex_hull(points * rng.uniform(0.05, 0.07) / pdist(points).max())


def _block(rng: np.random.Generator, tee: bool, skew: bool = False) -> trimesh.Trimesh:
    """A bar along x with a stem at its end or near its middle, 15 to 30 degrees askew or square."""
    typical = np.array([0.074, 0.074, 0.026, 0.026, 0.035])
    length, depth, bar, stem, height = typical * rng.uniform(0.8, 1.2, 5)
    left = (length - stem) * rng.uniform(0.4, 0.6) if tee else 0.0
    right = left + stem
    outline = [(0, 0), (length, 0), (length, bar), (right, bar), (right, depth), (left, depth)]
    outline += [(left, bar), (0, bar)] if tee else []
    lean = np.tan(np.radians(rng.choice([-1, 1]) * rng.uniform(15, 30))) if skew else 0.0
    section = manifold3d.CrossSection([np.array(outline) @ [[1, 0], [lean, 1]]])
    solid = section.extrude(height).to_mesh64()
    return trimesh.Trimesh(np.array(solid.vert_properties), np.array(solid.tri_verts))


def _make_part(rng: np.random.Generator) -> trimesh.Trimesh:
    """Return a base with a narrower step on it. Each is round or polygonal, and may taper."""
    radius, height, solid = (
        rng.uniform(0.03, 0.04),
        rng.uniform(0.025, 0.035),
        manifold3d.Manifold(),
    )
    for scale, rise in ((1.0, height), (rng.uniform(0.45, 0.65), height + rng.uniform(0.02, 0.03))):
        taper, side_count = rng.choice([1.0, rng.uniform(0.7, 1.0)]), rng.choice([4, 6, 32, 32])
        tier = manifold3d.Manifold.cylinder(
            rise, scale * radius, taper * scale * radius, side_count
        )
        shift = (1 - scale) * radius * rng.uniform(0, 0.4)
        solid += tier.translate((shift, 0, 0)).rotate((0, 0, rng.uniform(0, 360)))
    mesh = solid.to_mesh64()
    return trimesh.Trimesh(np.array(mesh.vert_properties), np.array(mesh.tri_verts))


def _make_cup(rng: np.random.Generator) -> trimesh.Trimesh:
    """Return an open cup whose wall leans outwards, so that its rim overhangs its base."""
    base, flare, height = rng.uniform((0.024, 0.008, 0.05), (0.03, 0.014, 0.07))
    wall, rim = 0.004, base + flare
    outside = [(0, 0), (base, 0), (rim, height)]
    inside = [(rim - wall, height), (base - wall + flare * wall / height, wall), (0, wall)]
    return trimesh.creation.revolve(outside + inside, sections=48)


_FAMILIES: dict[str, Callable[[np.random.Generator], trimesh.Trimesh]] = {
    "cuboid": lambda rng: trimesh.creation.box(rng.uniform(0.03, 0.06, 3)),
    "box": lambda _: trimesh.creation.box((0.058, 0.049, 0.053)),
    "hull": _random_hull,
    "tower": lambda rng: trimesh.creation.box(
        rng.uniform((0.027, 0.027, 0.07), (0.036, 0.036, 0.09))
    ),
    "ell": lambda rng: _block(rng, tee=False),
    "tee": lambda rng: _block(rng, tee=True),
    "skew": lambda rng: _block(rng, tee=rng.random() < 0.5, skew=True),
    "part": _make_part,
    "cup": _make_cup,
}
OBJECTS = (*_FAMILIES, "platonic", *_PLATONIC)


def make_object(
    name: str, seed: int, width: float | None = None, up: str | None = None
) -> trimesh.Trimesh:
    """One of `OBJECTS`, or a mesh file, at a random resting pose.

    A file is scaled to `width`, or else is in metres. Its axis `up` (see `read_solid`) stays up if
    it stands that way. `"platonic"` takes the five solids in turn as the seed counts up.
    """
    rng = np.random.default_rng([seed, 0])
    if width is not None and name in OBJECTS:
        raise InputError(f"width scales a mesh file, and {name!r} has a size of its own")
    if up is not None and name in OBJECTS:
        raise InputError(f"up orients a mesh file, and {name!r} is a built-in object")
    if name == "platonic":
        name = list(_PLATONIC)[seed % len(_PLATONIC)]
    if name in _PLATONIC:
        points = _PLATONIC[name] * _PLATONIC_RADIUS / np.linalg.norm(_PLATONIC[name][0])
        body = _lay_down(trimesh.convex.convex_hull(points))
    elif name == "hull":
        body = _lay_down(_random_hull(rng))
    elif name in _FAMILIES:
        body = _FAMILIES[name](rng)
    elif Path(name).suffix:
        body = _stand(read_solid(name, width, up))
    else:
        raise unknown_name("object", name, [*OBJECTS, "a mesh file"])
    turn, bearing = rng.uniform(-np.pi, np.pi, 2)
    body.vertices = Rotation.from_euler("z", turn).apply(body.vertices - body.center_mass)
    x, y = PLACEMENT_RADIUS * np.sqrt(rng.random()) * np.array([np.cos(bearing), np.sin(bearing)])
    return body.apply_translation([x, y, -body.bounds[0, 2]])


def _lay_down(body: trimesh.Trimesh) -> trimesh.Trimesh:
    """Turn a convex body onto the face nearest its centre of mass, which is the most stable."""
    depth = np.einsum("fx,fx->f", body.face_normals, body.triangles_center - body.center_mass)
    down = body.face_normals[depth.round(9).argmin()]
    return body.apply_transform(trimesh.geometry.align_vectors(down, [0, 0, -1]))


def _stand(body: trimesh.Trimesh) -> trimesh.Trimesh:
    """Turn a body by the least angle that lets it rest, which is none if it stands already."""
    hull, centre = body.convex_hull, body.center_mass
    solid = hull.area_faces > 1e-12
    triangles, normals = hull.triangles[solid], hull.face_normals[solid]
    weights = trimesh.triangles.points_to_barycentric(triangles, np.tile(centre, (solid.sum(), 1)))
    height = np.vecdot(normals, triangles[:, 0] - centre)
    stable = np.flatnonzero(weights.min(axis=1) > -1e-6)
    # A scan of a round thing balances on tiny facets, from which the least nudge rolls it.
    down = next(
        normals[face]
        for face in stable[normals[stable, 2].argsort()]
        if height[face] < height[normals @ normals[face] > np.cos(_NUDGE)].min() + 1e-9
    )
    return body.apply_transform(trimesh.geometry.align_vectors(down, [0, 0, -1]))
