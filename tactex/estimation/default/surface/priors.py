"""What each value of `shape` assumes about the object."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.surface.convex import infer_polytope
from tactex.estimation.default.surface.data import ShapePosterior, SurfaceData
from tactex.estimation.default.surface.free_form import infer_free_form
from tactex.estimation.default.surface.known import infer_known_pose
from tactex.estimation.default.surface.known_model import KnownModel
from tactex.estimation.default.surface.parametric import infer_parameters
from tactex.estimation.default.surface.union import infer_union
from tactex.poses import SE3
from tactex.scene import Scene
from tactex.shapes import Cuboid, Mesh, Polytope, Shape, Union, surface

_OTHER_CLASS = 'The object may be of another shape: try the shape "auto".'
_OTHER_MODEL = 'The object is not this model, or the model is not to scale: try the shape "auto".'
_OTHER_CAUSE = "The object may have rolled, bent, or been moved by something else."


class ShapePrior(NamedTuple):
    infer: Callable[[SurfaceData, EstimatorConfig, np.random.Generator], ShapePosterior]
    guess: Shape  # the estimate before any contact
    may_be_curved: bool  # otherwise every patch is a plane
    remedy: str  # for a poor fit
    rest: SE3 | None = None  # stands `guess` at the origin, if its own frame is not upright


def select_prior(shape: str | Shape, scene: Scene, config: EstimatorConfig) -> ShapePrior:
    cube = Cuboid(np.full(3, np.sqrt(np.prod(scene.object.size)) / 2))
    hull = surface(cube)
    match shape:
        case "auto":
            return ShapePrior(infer_free_form, Mesh(hull.vertices, hull.faces), True, _OTHER_CAUSE)
        case "union":
            return ShapePrior(infer_union, Union((Polytope(cube.vertices),)), True, _OTHER_CAUSE)
        case "polytope":
            return ShapePrior(infer_polytope, Polytope(cube.vertices), False, _OTHER_CLASS)
        case Mesh():
            model = KnownModel.from_mesh(shape, scene.fingers.radius, config)
            rest = model.compute_poses(np.array(0), np.zeros(5))
            return ShapePrior(partial(infer_known_pose, model), shape, True, _OTHER_MODEL, rest)
        case str():
            return ShapePrior(partial(infer_parameters, cube), cube, False, _OTHER_CLASS)
    return ShapePrior(partial(infer_parameters, shape), shape, True, _OTHER_CLASS)
