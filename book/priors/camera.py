"""A simulated depth camera, which looks down at the table from one side."""

import numpy as np
import trimesh

POSITION = np.array([0.0, -0.4, 0.3])  # metres
DEPTH_NOISE = 1e-3  # metres, along each ray
_HALF_VIEW = 0.13  # metres at the table's centre


def capture_cloud(mesh, seed=0, offset=(0, 0, 0), outlier_share=0.02, pixel_count=110):
    """Return (n, 3) points of `mesh` and the table, all shifted by a calibration error `offset`.

    The image is `pixel_count` square, and `outlier_share` of its pixels have a random depth.
    """
    rng, forward = np.random.default_rng(seed), -trimesh.unitize(POSITION)
    axes = np.array([[1.0, 0, 0], np.cross([1.0, 0, 0], forward)])
    pixels = 2 * np.indices((pixel_count, pixel_count)).reshape(2, -1).T / pixel_count - 1
    rays = trimesh.unitize(_HALF_VIEW * pixels @ axes - POSITION)
    depth = -POSITION[2] / rays[:, 2]
    hits, index, _ = mesh.ray.intersects_location(
        np.tile(POSITION, (len(rays), 1)), rays, multiple_hits=False
    )
    depth[index.astype(int)] = np.linalg.norm(hits.reshape(-1, 3) - POSITION, axis=1)
    depth += rng.normal(0, DEPTH_NOISE, len(depth))
    is_outlier = rng.random(len(depth)) < outlier_share
    depth[is_outlier] -= rng.uniform(0, 0.1, is_outlier.sum())
    return POSITION + depth[:, None] * rays + offset
