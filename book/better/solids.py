"""Random solids with curved faces, edges and steps, and simulated touches on them at a known pose."""

import numpy as np
import trimesh

from tactex.estimation.default.surface.data import SurfaceData
from tactex.estimation.default.surface.observations import FreeSpace, Observations

FINGER_RADIUS = 0.01
MIN_HEIGHT = 0.018
POSITION_SIGMA, NORMAL_SIGMA = 1e-4, 0.02
KINDS = ("box", "can", "cup", "ball", "stepped shaft", "bracket")


def make_solid(kind: str, rng: np.random.Generator) -> trimesh.Trimesh:
    """Return a solid of one of `KINDS`, of random proportions, resting on z = 0."""
    radius, height = rng.uniform(0.025, 0.035), rng.uniform(0.04, 0.06)

    def make_box(*extents: float) -> trimesh.Trimesh:
        return trimesh.creation.box(bounds=[[0, 0, 0], extents])

    def revolve(*profile: tuple[float, float]) -> trimesh.Trimesh:
        closed = np.array([(0, 0), *profile, (0, profile[-1][1])]) * [radius, height]
        return trimesh.creation.revolve(closed, sections=64)

    match kind:
        case "box":
            solid = make_box(2 * radius, 1.5 * radius, height)
        case "can":
            solid = revolve((1, 0), (1, 1))
        case "cup":
            solid = revolve((1.2, 0), (0.7, 1))
        case "ball":
            solid = trimesh.creation.icosphere(3, radius).apply_scale([1.3, 1, 0.9])
        case "stepped shaft":
            solid = revolve((1.3, 0), (1.3, 0.6), (0.6, 0.6), (0.6, 1.2))
        case "bracket":
            solid = make_box(3 * radius, radius, height).union(
                make_box(radius, 2.5 * radius, height)
            )
        case _:
            raise ValueError(f"kind must be one of {KINDS}, got {kind!r}")
    solid.apply_transform(trimesh.transformations.rotation_matrix(rng.uniform(0, 6), [0, 0, 1]))
    return solid.apply_translation([*-solid.center_mass[:2], -solid.bounds[0, 2]])


def simulate_touches(solid: trimesh.Trimesh, count: int, rng: np.random.Generator) -> SurfaceData:
    """Return noisy contacts at `count` reachable points, each as far as possible from the others."""
    points, faces = trimesh.sample.sample_surface(solid, 600, seed=int(rng.integers(2**31)))
    normals = solid.face_normals[faces]
    centres = points + FINGER_RADIUS * normals
    clearance = trimesh.proximity.closest_point(solid, centres)[1]
    is_reachable = (centres[:, 2] >= MIN_HEIGHT) & (clearance > 0.99 * FINGER_RADIUS)
    distance, chosen = np.where(is_reachable, np.inf, 0.0), []
    for _ in range(count):
        chosen.append(distance.argmax())
        distance = np.minimum(distance, np.linalg.norm(centres - centres[chosen[-1]], axis=1))
    observations = Observations(
        rng.normal(points[chosen], POSITION_SIGMA),
        trimesh.unitize(rng.normal(normals[chosen], NORMAL_SIGMA)),
        np.full(count, POSITION_SIGMA),
        np.full(count, NORMAL_SIGMA),
        np.arange(count),
    )
    at_centres = observations._replace(
        point=observations.point + FINGER_RADIUS * observations.normal
    )
    free_space = FreeSpace(centres[chosen], np.full(count, 0.97 * FINGER_RADIUS))
    return SurfaceData(observations, at_centres, free_space, FINGER_RADIUS, (0.02, 0.2))
