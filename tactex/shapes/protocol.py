"""What a shape must provide to be fitted and planned with."""

from typing import Protocol, runtime_checkable

import numpy as np
import trimesh
from jax import Array
from manifold3d import Manifold, OpType

from tactex.shapes.mesh import Mesh
from tactex.shapes.union import Union


@runtime_checkable
class Shape(Protocol):
    """A convex body in its own frame, with the centre of mass near the origin.

    A shape is a JAX pytree, such as a frozen dataclass under `jax.tree_util.register_dataclass`.
    Its leaves are the parameters that get fitted, all in metres.
    """

    @property
    def vertices(self) -> Array:
        """(n, 3) points whose convex hull is the body; the lowest ones carry it on the table."""

    def distance(self, points: Array) -> tuple[Array, Array]:
        """Signed distances (n,) and outward unit normals (n, 3) at `points` (n, 3).

        Subtract a spherical finger's radius to get its gap to the surface.
        """


def convex_parts(shape: Shape) -> list[np.ndarray]:
    """The vertices (n, 3) of each convex piece; a `Mesh` is decomposed approximately."""
    if isinstance(shape, Mesh):
        return shape.decompose()
    parts = shape.parts if isinstance(shape, Union) else (shape,)
    return [np.asarray(part.vertices) for part in parts]


def surface(shape: Shape) -> trimesh.Trimesh:
    """The shape's watertight surface, in its own frame."""
    if isinstance(shape, Mesh):
        return shape.to_trimesh()
    if not isinstance(shape, Union):
        return trimesh.convex.convex_hull(np.asarray(shape.vertices))
    hulls = [Manifold.hull_points(np.array(vertices)) for vertices in convex_parts(shape)]
    # Parts share faces up to rounding, which would leave slivers.
    outer = Manifold.batch_boolean(hulls, OpType.Add).as_original().simplify(1e-6).to_mesh64()
    return trimesh.Trimesh(np.array(outer.vert_properties), outer.tri_verts, process=False)
