"""What every shape prior is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tactex.estimation.default.surface.observations import FreeSpace, Observations
from tactex.poses import SE3
from tactex.shapes import Shape
from tactex.shapes.compound import Body


@dataclass(frozen=True, eq=False)
class SurfaceData:
    """All touches so far, in the body frame: it moves with the object, and the table is z = 0."""

    observations: Observations  # contact points, whose sigmas include the error of the poses
    centres: Observations  # the same contacts, at the fingertips' centres
    free_space: FreeSpace
    finger_radius: float  # metres
    width_range: tuple[float, float]  # metres; the scene's `object.size`
    has_cloud: bool = False  # a camera saw where the visible faces end

    @property
    def log_width(self) -> tuple[float, float]:
        """The prior mean and sigma of the log width. The stated range spans four sigmas."""
        low, high = np.log(self.width_range)
        return (low + high) / 2, max((high - low) / 4, 0.1)

    @property
    def prior_width(self) -> float:
        return float(np.exp(self.log_width[0]))


class ShapeModel(NamedTuple):
    """A solid with a few parameters, which the factor graph can refine."""

    parameters: np.ndarray  # (p,)
    sigma: np.ndarray  # (p,) of a prior about them
    # Maps parameters (k, p) and points (k, n, 3) to distances (k, n) and normals (k, n, 3).
    evaluate: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]
    roughness: float  # metres by which the object may differ from it
    normal_roughness: float  # radians, likewise


@dataclass(frozen=True, eq=False)
class ShapePosterior:
    """A point estimate of the solid, and equally probable samples."""

    shape: Shape  # in its own frame, with the centre of mass near the origin
    body_from_shape: SE3
    outline: Body  # `shape` in the body frame, perhaps coarser
    samples: tuple[Body, ...]  # in the body frame
    statistics: dict[str, float] = field(default_factory=dict)
    # (samples,) each sample's frame in that of `shape`; without it, all are fixed to the contacts
    sample_frames: SE3 | None = None
    model: ShapeModel | None = None
    misfit: float = 0.0  # metres by which the contacts miss a model, beyond their noise
    label: np.ndarray | None = None  # (observations,) each one's patch, if the solid has patches
