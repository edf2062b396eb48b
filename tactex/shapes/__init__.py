"""Shape models behind one small protocol, and the measures that compare two surfaces."""

import tactex.numerics  # noqa: F401 (double precision must be on before any array is made)
from tactex.shapes.cuboid import Cuboid
from tactex.shapes.mesh import Mesh
from tactex.shapes.polytope import Polytope
from tactex.shapes.protocol import Shape, convex_parts, surface
from tactex.shapes.union import Union

__all__ = ["Cuboid", "Mesh", "Polytope", "Shape", "Union", "convex_parts", "surface"]
