"""A fixed convex body, light enough to make by the hundred: one draw from a posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull
from scipy.stats import qmc

_PICK, _DEPTH, _ACROSS = qmc.Halton(3, seed=0).random(256).T  # a triangle, and a place on it
_BARYCENTRIC = np.c_[1 - _DEPTH**0.5, _DEPTH**0.5 * (1 - _ACROSS), _DEPTH**0.5 * _ACROSS]
_FAR = 100.0  # metres: beyond any body
_NEXT, _PREVIOUS = np.array([[1, 2, 0], [2, 0, 1]])


@dataclass(frozen=True, eq=False)
class Convex:
    vertices: np.ndarray  # (v, 3)
    triangles: np.ndarray  # (t, 3, 3)
    normals: np.ndarray  # (f, 3); the body is where normals @ x <= offsets
    offsets: np.ndarray  # (f,)

    @classmethod
    def around(cls, points: np.ndarray) -> Convex:
        """The convex hull of `points` (n, 3)."""
        hull = ConvexHull(points, qhull_options="Q12 Pp")
        planes = _distinct(hull.equations)
        corners = hull.points
        return cls(corners[hull.vertices], corners[hull.simplices], planes[:, :3], -planes[:, 3])

    @classmethod
    def within(cls, normals: np.ndarray, offsets: np.ndarray, inside: np.ndarray) -> Convex:
        """The intersection of half-spaces, given a point strictly `inside` them all.

        Its faces are the corners of its polar body, and its corners are that body's faces.
        """
        polar = ConvexHull(normals / (offsets - normals @ inside)[:, None], qhull_options="Q12 Pp")
        corners = inside - polar.equations[:, :3] / polar.equations[:, 3:]
        # Each face is a fan from one of its corners to each of its edges.
        hub = np.full(len(normals), -1)
        hub[polar.simplices] = index = np.arange(len(corners))[:, None]
        end, slot = np.nonzero(index < polar.neighbors)
        fans = np.empty((2, len(end), 3), int)
        fans[..., 0] = hub[polar.simplices[end, [_NEXT[slot], _PREVIOUS[slot]]]]
        fans[..., 1], fans[..., 2] = end, polar.neighbors[end, slot]
        fans = fans[(fans[..., 0] != fans[..., 1]) & (fans[..., 0] != fans[..., 2])]
        return cls(_distinct(corners), corners[fans], normals[hub >= 0], offsets[hub >= 0])

    def moved(self, matrix: np.ndarray) -> Convex:
        """The same body after a rigid motion (3 or 4, 4)."""
        turn, shift = matrix[:3, :3].T, matrix[:3, 3]
        normals = self.normals @ turn
        corners = self.vertices @ turn + shift, self.triangles @ turn + shift
        return Convex(*corners, normals, self.offsets + normals @ shift)

    def height(self, points: np.ndarray) -> np.ndarray:
        """Height above the highest face: the signed distance, but too low outside an edge."""
        # NumPy reduces a first axis many times faster than a short last one.
        return (np.inner(self.normals, points).T - self.offsets).T.max(axis=0)

    def normals_at(self, points: np.ndarray) -> np.ndarray:
        """The highest face's normal at each point."""
        return self.normals[(points @ self.normals.T - self.offsets).argmax(axis=-1)]

    def support(self, directions: np.ndarray) -> np.ndarray:
        """How far the body reaches along each unit direction."""
        return np.inner(self.vertices, directions).max(axis=0)

    def exit_distance(self, inside: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """How far each unit ray runs from a point before it leaves the body."""
        room = np.maximum(self.offsets - self.normals @ inside, 1e-9)
        return 1 / np.inner(self.normals / room[:, None], rays).max(axis=0)

    def cast(
        self, points: np.ndarray, way_out: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where a ball, coming in along each line `points + s * way_out`, first touches.

        Returns s, which is NaN for a miss, and the normal. Edges and corners are bevelled.
        """
        planes, lines = self._bevelled + [0, 0, 0, radius], np.ones((len(points), 4))
        lines[:, :3] = -points - _FAR * way_out
        # From far out, the last plane to be crossed inwards is the one that is touched, if any is.
        crossing, rate = lines @ planes.T, way_out @ planes[:, :3].T
        crossing /= np.maximum(rate, 1e-12, out=rate)
        touched = crossing.argmin(axis=1)
        contact = _FAR + crossing[np.arange(len(points)), touched]
        lines[:, :3] = -points - contact[:, None] * way_out
        hit = (planes @ lines.T).min(axis=0) > -1e-9
        return np.where(hit, contact, np.nan), planes[touched, :3]

    @property
    def area(self) -> float:
        return float(self._areas[-1])

    @cached_property
    def surface_points(self) -> np.ndarray:
        """Points spread evenly over the surface, the same on every call."""
        chosen = self.triangles[self._areas.searchsorted(_PICK * self.area)]
        return np.einsum("nc,ncx->nx", _BARYCENTRIC, chosen)

    @property
    def _bevelled(self) -> np.ndarray:
        """Normal and offset of a supporting plane at every face, edge and corner."""
        meets = (self.vertices @ self.normals.T > self.offsets - 1e-7).astype(float)
        first, second = np.nonzero(meets.T @ meets >= 2)
        kept = first <= second  # a face paired with itself gives its own normal
        edges = self.normals[first[kept]] + self.normals[second[kept]]
        normals = np.concatenate([edges, meets @ self.normals])
        normals /= np.sqrt(np.einsum("nx,nx->n", normals, normals) + 1e-24)[:, None]
        return np.column_stack([normals, self.support(normals)])

    @cached_property
    def _areas(self) -> np.ndarray:
        """The running total over the triangles."""
        first, second = (self.triangles[:, 1:] - self.triangles[:, :1]).transpose(1, 2, 0)
        cross = first[_NEXT] * second[_PREVIOUS] - first[_PREVIOUS] * second[_NEXT]
        return np.sqrt(np.einsum("xt,xt->t", cross, cross)).cumsum() / 2


def _distinct(rows: np.ndarray) -> np.ndarray:
    """The rows without repeats, to within rounding."""
    keys = (rows.round(7) + 0.0).view(f"V{rows[0].nbytes}").ravel().tolist()
    return rows[list(dict(zip(keys, range(len(keys)), strict=True)).values())]


def spread_directions(count: int) -> np.ndarray:
    """(count, 3) unit vectors that cover the sphere evenly, along a Fibonacci spiral."""
    z = 1 - (2 * np.arange(count) + 1) / count
    turn = np.pi * (3 - np.sqrt(5)) * np.arange(count)
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z])
