"""`shape="union"`: the free-form solid, cut along its own planes into convex parts."""

import numpy as np
from manifold3d import Manifold, Mesh64

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.surface.data import ShapePosterior, SurfaceData
from tactex.estimation.default.surface.free_form import SurfaceField
from tactex.estimation.default.surface.patches import evaluate_quadrics
from tactex.poses import SE3
from tactex.shapes import Polytope, Union

MAX_PART_COUNT = 24
_MAX_PLANE_COUNT = 12


def infer_union(
    data: SurfaceData, config: EstimatorConfig, rng: np.random.Generator
) -> ShapePosterior:
    field = SurfaceField(data, config, rng)
    outline, mesh, patches = (
        field.extract_outline(),
        field.extract_mesh(refinement=2),
        field.patches,
    )
    solid = Manifold(Mesh64(np.ascontiguousarray(mesh.vertices), mesh.faces.astype(np.uint64)))
    tolerance = config.max_concavity * patches.radius
    # Each patch offers its tangent plane at its first contact.
    first = np.unique(patches.label, return_index=True)[1]
    points = data.observations.point[first]
    normals = evaluate_quadrics(patches.normalise(points), patches.coefficients)[1]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    planes = np.c_[normals, np.vecdot(normals, points) + tolerance]
    is_cutting = (mesh.vertices @ normals.T).max(axis=0) > planes[:, 3] + 5 * tolerance
    origin = outline.vertices.mean(axis=0)
    hulls = split_into_hulls(
        solid.simplify(tolerance / 2), planes[is_cutting][:_MAX_PLANE_COUNT], tolerance
    )
    shape = Union(tuple(Polytope(vertices - origin) for vertices in hulls))
    return ShapePosterior(
        shape, SE3.from_translation(origin), outline, field.sample_surfaces(), field.statistics
    )


def split_into_hulls(solid: Manifold, planes: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """Return the vertices of convex parts that exceed `solid` by a mean of about `tolerance`.

    The most concave part is cut through its middle, or by one of `planes` (k, 4: normal, offset).
    """

    def compute_excess(part: Manifold) -> float:
        return part.hull().volume() - part.volume()

    parts, limit = [(compute_excess(solid), solid)], tolerance * solid.surface_area()
    while sum(excess for excess, _ in parts) > limit and len(parts) < MAX_PART_COUNT:
        _, part = parts.pop()
        middle = np.reshape(part.bounding_box(), (2, 3)).mean(axis=0)
        halves = [
            part.split_by_plane(plane[:3], plane[3])
            for plane in np.vstack([planes, np.c_[np.eye(3), middle]])
        ]
        cuts = [
            [(compute_excess(half), half) for half in pair]
            for pair in halves
            if min(half.volume() for half in pair) > 0
        ]
        parts += min(cuts, key=lambda cut: sum(excess for excess, _ in cut))
        parts.sort(key=lambda entry: entry[0])
    # Parts that only abut could come apart when rounded, so each is grown by a thousandth.
    hulls = [
        np.array(part.hull().to_mesh64().vert_properties)
        for _, part in parts
        if part.volume() > limit / 100
    ]
    return [
        (hull + 1e-3 * (hull - hull.mean(axis=0))).clip(min=[-np.inf, -np.inf, 0]) for hull in hulls
    ]
