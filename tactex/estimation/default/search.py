"""The estimate before any contact: an object of ordinary size, wherever no finger has passed."""

import numpy as np

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.keyframes import FreeSamples
from tactex.scene import Scene
from tactex.shapes.convex import Convex

_PLACEMENT_RADIUS = 0.02  # metres from `actions.centre`
_SEARCH_RADII = _PLACEMENT_RADIUS * 1.6 ** np.arange(12)
_ASPECT_SIGMA = 0.15  # of a side's logarithm
_CORNERS = np.array(np.meshgrid([-0.5, 0.5], [-0.5, 0.5], [0.0, 1.0])).reshape(3, -1).T


def sample_boxes(
    scene: Scene, free: FreeSamples | None, config: EstimatorConfig, rng: np.random.Generator
) -> tuple[Convex, ...]:
    """Return boxes that avoid `free`. Misses that rule out the centre move them outwards."""
    (low, high), count, radius = (
        np.log(scene.object.size),
        16 * config.sample_count,
        scene.fingers.radius,
    )
    centres, boxes = np.zeros((0, 3)) if free is None else free.centre[-2000:], list[Convex]()
    for reach in _SEARCH_RADII:
        widths = np.exp(rng.normal((low + high) / 2, (high - low) / 4, (count, 1)).clip(low, high))
        widths = widths * np.exp(_ASPECT_SIGMA * rng.normal(size=(count, 3)))
        if len(centres):  # an object that was missed may taper, and be narrow at a finger's height
            widths[:, :2] *= rng.uniform(0.3, 1.0, (count, 1))
        bearing, heading = np.exp(2j * np.pi * rng.random((2, count, 1)))
        middle = complex(*scene.actions.centre) + reach * np.sqrt(rng.random((count, 1))) * bearing
        level = (centres @ [1, 1j, 0] - middle) / heading
        local = np.dstack([level.real, level.imag, centres[:, 2] - widths[:, 2:] / 2])
        gap = np.linalg.norm((np.abs(local) - widths[:, None] / 2).clip(min=0), axis=-1)
        is_allowed = (gap > radius / 2).all(axis=1)
        is_allowed &= (widths[:, 2] + radius > scene.actions.min_height) | (reach > 0.2)
        for index in np.flatnonzero(is_allowed)[: config.sample_count - len(boxes)]:
            corners = _CORNERS * widths[index]
            level = middle[index] + heading[index] * (corners @ [1, 1j, 0])
            boxes.append(Convex.around(np.column_stack([level.real, level.imag, corners[:, 2]])))
        if len(boxes) >= config.sample_count // 2:
            break
    return tuple(boxes)
