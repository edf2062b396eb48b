"""Contact in Drake between a probe's shaft and any mesh, convex or not."""

import numpy as np
import trimesh
from pydrake.geometry import (
    Capsule,
    CollisionFilterDeclaration,
    GeometrySet,
    ProximityProperties,
    SceneGraph,
    Sphere,
)
from pydrake.math import RigidTransform, RotationMatrix
from pydrake.multibody.plant import MultibodyPlant
from pydrake.multibody.tree import RigidBody
from pydrake.systems.framework import Context

_LENGTH = 2.0  # metres, the largest `object.size`
_ACTIVATION_DISTANCE = 1e-3  # metres of clearance under which the proxy follows the shaft
_PROXY = Sphere(2e-3)
_PARKED_POSE = RigidTransform([0.0, 0.0, -100.0])


class ShaftModel:
    """A capsule from one fingertip's centre along the unit `axis`, in the table's frame.

    It collides only with a proxy: a small sphere on the object, which `update` keeps tangent to
    the point of `mesh` that is nearest to the shaft. `mesh` is in the object's frame.
    """

    def __init__(self, mesh: trimesh.Trimesh, radius: float, axis: np.ndarray) -> None:
        self._mesh, self._radius, self._axis = mesh, radius, axis
        self._edges = np.asarray(mesh.vertices[mesh.edges_unique])
        self._is_active = False

    def register(
        self,
        plant: MultibodyPlant,
        geometry: SceneGraph,
        bodies: tuple[RigidBody, RigidBody],
        materials: tuple[ProximityProperties, ProximityProperties],
    ) -> None:
        """Add the capsule and the proxy. `bodies` and `materials` are (finger, object)."""
        self._geometry, self._source = geometry, plant.get_source_id()
        pose = RigidTransform(
            RotationMatrix.MakeFromOneVector(self._axis, 2), _LENGTH / 2 * self._axis
        )
        others = GeometrySet(geometry.model_inspector().GetAllGeometryIds())
        name, capsule = f"shaft {bodies[0].name()}", Capsule(self._radius, _LENGTH)
        self.id = plant.RegisterCollisionGeometry(bodies[0], pose, capsule, name, materials[0])
        self._proxy = plant.RegisterCollisionGeometry(
            bodies[1], _PARKED_POSE, _PROXY, name, materials[1]
        )
        self._filter = CollisionFilterDeclaration().ExcludeBetween(
            GeometrySet([self.id, self._proxy]), others
        )
        geometry.collision_filter_manager().Apply(self._filter)

    def update(self, context: Context, T_object_table: RigidTransform, centre: np.ndarray) -> float:
        """Move the proxy for a fingertip at `centre`, and return the shaft's clearance."""
        clearance, point, outward = self.find_nearest(T_object_table, centre)
        was_active, self._is_active = self._is_active, clearance < _ACTIVATION_DISTANCE
        if was_active or self._is_active:
            pose = RigidTransform(point - _PROXY.radius() * outward)
            self._geometry.ChangeShape(
                context,
                self._source,
                self._proxy,
                _PROXY,
                pose if self._is_active else _PARKED_POSE,
            )
            # Drake discards the collision filters of a shape that changes.
            self._geometry.collision_filter_manager(context).Apply(self._filter)
        return clearance

    def find_nearest(
        self, T_object_table: RigidTransform, centre: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the clearance, the nearest point, and the unit vector from it to the axis.

        Both vectors are in the object's frame. A line that misses a mesh is nearest to one of its
        edges, so this projects each edge along the axis, leaving out what is below `centre`.
        """
        origin, axis = T_object_table @ centre, T_object_table.rotation() @ self._axis
        edges = self._edges - origin
        heights = edges @ axis
        is_above = heights.max(axis=1) > 0
        if not is_above.any():
            return np.inf, origin, axis
        edges, heights = edges[is_above], heights[is_above]
        first, last = (edges - heights[..., None] * axis).swapaxes(0, 1)
        step = last - first
        fractions = -np.vecdot(first, step) / np.vecdot(step, step).clip(min=1e-18)
        length_below = -heights.clip(max=0) / np.ptp(heights, axis=1).clip(min=1e-18)[:, None]
        fractions = fractions.clip(length_below[:, 0], 1 - length_below[:, 1])
        offsets = first + fractions[:, None] * step
        distances = np.linalg.norm(offsets, axis=1).clip(min=1e-12)
        index = distances.argmin()
        point = origin + edges[index, 0] + fractions[index] * (edges[index, 1] - edges[index, 0])
        return float(distances[index] - self._radius), point, -offsets[index] / distances[index]

    def is_piercing(self, T_object_table: RigidTransform, centre: np.ndarray) -> bool:
        """Whether the axis passes through a face, which `find_nearest` does not detect."""
        origin, axis = T_object_table @ centre, T_object_table.rotation() @ self._axis
        return bool(self._mesh.ray.intersects_any([origin], [axis])[0])
