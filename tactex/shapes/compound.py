"""A fixed body that need not be convex: convex parts, less any round hollows."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tactex.shapes.convex import Convex
from tactex.shapes.mesh import Mesh
from tactex.shapes.point_surface import PointSurface
from tactex.shapes.protocol import Shape, convex_parts

_COINCIDENT = 2e-5  # metres within which two parts share a face


@dataclass(frozen=True, eq=False)
class Compound:
    """It answers the same questions as `Convex`, so a posterior may hold both."""

    parts: tuple[Convex, ...]
    hollows: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # centre and radius

    @property
    def vertices(self) -> np.ndarray:
        return np.concatenate([part.vertices for part in self.parts])

    def moved(self, matrix: np.ndarray) -> Compound:
        centres = self.hollows[:, :3] @ matrix[:3, :3].T + matrix[:3, 3]
        hollows = np.column_stack([centres, self.hollows[:, 3]])
        return Compound(tuple(part.moved(matrix) for part in self.parts), hollows)

    def height(self, points: np.ndarray) -> np.ndarray:
        """As `Convex.height`, and too shallow inside, where parts meet."""
        return np.maximum(self._heights(points).min(axis=0), self._sunk(points)[0])

    def normals_at(self, points: np.ndarray) -> np.ndarray:
        heights, (sunk, inwards) = self._heights(points), self._sunk(points)
        normals = np.stack([part.normals_at(points) for part in self.parts])
        nearest = normals[heights.argmin(axis=0), np.arange(len(points))]
        return np.where((sunk > heights.min(axis=0))[:, None], inwards, nearest)

    def cast(
        self, points: np.ndarray, way_out: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `Convex.cast`. A ball that arrives inside a hollow goes on to its far wall."""
        casts = [part.cast(points, way_out, radius) for part in self.parts]
        contacts, normals = (np.stack(column) for column in zip(*casts, strict=True))
        first = np.nan_to_num(contacts, nan=-np.inf).argmax(axis=0), np.arange(len(points))
        contact, normal = contacts[first], normals[first]
        for *centre, size in self.hollows:
            touched = points + contact[:, None] * way_out - radius * normal
            offset = points - centre
            along = np.sum(offset * way_out, axis=-1)
            chord = along**2 - np.sum(offset**2, axis=-1) + max(size - radius, 0.0) ** 2
            wall = -along - np.sqrt(chord.clip(min=0))
            enters = (np.linalg.norm(touched - centre, axis=-1) < size) & (chord > 0)
            enters &= wall < contact
            inwards = -(offset + wall[:, None] * way_out) / max(size - radius, 1e-9)
            contact = np.where(enters, wall, contact)
            normal = np.where(enters[:, None], inwards, normal)
        return contact, normal

    @cached_property
    def surface_points(self) -> np.ndarray:
        """Points spread about evenly over the outer surface, the same on every call."""
        areas = np.array([part.area for part in self.parts])
        counts = np.ceil(len(self.parts[0].surface_points) * areas / areas.max()).astype(int)
        points = np.concatenate(
            [part.surface_points[:count] for part, count in zip(self.parts, counts, strict=True)]
        )
        owner = np.repeat(np.arange(len(counts)), counts)
        # A face that two parts share belongs to the earlier one.
        margin = _COINCIDENT * np.sign(owner - np.arange(len(counts))[:, None])
        exposed = ((self._heights(points) > margin) | (margin == 0)).all(axis=0)
        place = np.concatenate([np.arange(count) / count for count in counts])[exposed]
        points = points[exposed][np.argsort(place, kind="stable")][: counts.max()]
        if not len(self.hollows):
            return points
        # What a hollow removes is pushed back onto its wall, if there is a wall behind it.
        sunk, _ = self._sunk(points)
        lost = points[sunk > 0]
        normals = Compound(self.parts).normals_at(lost)
        nearest = self._hollow_depths(lost).argmax(axis=0)
        offset, size = lost - self.hollows[nearest, :3], self.hollows[nearest, 3]
        along = np.sum(offset * normals, axis=-1)
        depth = along + np.sqrt(along**2 + size**2 - np.sum(offset**2, axis=-1))
        pushed = points.copy()
        pushed[sunk > 0] = lost - depth[:, None] * normals
        kept = self._heights(pushed).min(axis=0) < _COINCIDENT
        return pushed[kept] if kept.any() else points

    def _heights(self, points: np.ndarray) -> np.ndarray:
        return np.stack([part.height(points) for part in self.parts])

    def _hollow_depths(self, points: np.ndarray) -> np.ndarray:
        return self.hollows[:, 3:] - np.linalg.norm(points - self.hollows[:, None, :3], axis=-1)

    def _sunk(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each point is inside the hollows, and the way to the middle of the nearest."""
        if not len(self.hollows):
            return np.full(len(points), -np.inf), points
        depths = self._hollow_depths(points)
        inwards = self.hollows[depths.argmax(axis=0), :3] - points
        return depths.max(axis=0), inwards / np.linalg.norm(inwards, axis=-1, keepdims=True)


Body = Convex | Compound | PointSurface


def body_of(shape: Shape) -> Body:
    """The shape as a fixed body, in its own frame."""
    if isinstance(shape, Mesh):
        return PointSurface.from_mesh(shape.to_trimesh())
    parts = tuple(map(Convex.around, convex_parts(shape)))
    return parts[0] if len(parts) == 1 else Compound(parts)


def quick_bch(first: Body, second: Body) -> float:
    """A stand-in for the exact bCH, built on `height`."""
    there, back = second.height(first.surface_points), first.height(second.surface_points)
    return float(np.abs(there).mean() + np.abs(back).mean())
