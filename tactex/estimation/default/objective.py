"""The whole cost of a graph: which factors there are, and on which variables."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tactex.estimation.default import factors
from tactex.estimation.default.keyframes import select_rows
from tactex.estimation.default.solver import Factor
from tactex.estimation.default.surface.patches import Patches

if TYPE_CHECKING:
    from tactex.estimation.default.graph import Graph

_SCALE_SIGMA = 0.01  # of a patch's w along itself, which no residual depends on


def build_factors(graph: Graph, first_pose: int = 0) -> list[Factor]:
    """Return every term of the cost or, with `first_pose`, those on the poses from there on."""
    contacts, config, base = graph.keyframes.contacts, graph.config, graph.base
    step = np.arange(max(first_pose, 1), len(graph.values["poses"]))
    pushes = select_rows(graph.keyframes.pushes, step - 1)
    # An object that was tipped rocks as it falls back, and walks by an unobserved step.
    lean = np.linalg.norm(graph.values["poses"][step - 1, 3:], axis=1, keepdims=True)
    rocking = config.rocking_error * base[2] * lean * ~pushes.depth.any(axis=1, keepdims=True)
    pushes = pushes._replace(jump_sigma=pushes.jump_sigma + rocking)
    lengths = graph.scene.fingers.radius, config.support_radius * base[2]
    lean_sigma = factors.compute_lean_sigma(pushes, graph.lean_share, base[2], config)
    linked = np.flatnonzero(~contacts.is_first & (contacts.pose >= step[0]))
    earlier, later = select_rows(contacts, linked - 1), select_rows(contacts, linked)
    terms = [
        Factor(
            partial(factors.compute_pushing_residuals, pushes, *lengths, config),
            [("poses", step - 1), ("poses", step), ("physics", 0 * step)],
        ),
        Factor(lambda pose: pose[..., 3:] / lean_sigma, [("poses", step)], is_robust=False),
        Factor(
            partial(factors.compute_continuity_residuals, earlier, later, base),
            [("poses", earlier.pose), ("poses", later.pose)],
        ),
    ]
    if first_pose:
        return terms
    mean, sigma = compute_physics_prior(graph)
    offset_sigma = compute_offset_sigma(graph).clip(min=1e-9)
    terms += [
        Factor(lambda physics: (physics - mean) / sigma, [("physics", 0 * step[:1])], False),
        # An unstated offset is probably negligible but may be large, so its prior has heavy tails.
        Factor(
            lambda offset: offset / offset_sigma,
            [("offsets", np.arange(len(offset_sigma)))],
            is_robust=graph.scene.sensor.position_offset is None,
        ),
        *graph.shape_factors,
    ]
    if graph.has_cloud:  # a camera's calibration errs far less in yaw than a jump does
        yaw = graph.values["poses"][0, 2]
        keys = [("poses", step[:1])]
        terms.append(Factor(lambda pose: (pose[..., 2:3] - yaw) / config.cloud_yaw_sigma, keys))
    if graph.patches:
        terms += [
            _build_patch_factor(graph, graph.patches),
            _build_patch_prior(graph, graph.patches),
        ]
    return terms


def compute_physics_prior(graph: Graph) -> np.ndarray:
    """Return (2, 6) the mean and the standard deviation of `physics`."""
    config, (x, y, radius), friction = graph.config, graph.base, graph.scene.object.finger_friction
    medians = [
        config.support_radius * radius,
        friction or config.friction,
        config.impact_compliance,
    ]
    centre_sigma = radius * np.hypot(config.friction_centre_sigma, 1 / (1 + graph.touch_index[-1]))
    friction_sigma = config.log_friction_sigma / (3 if friction else 1)
    log_sigmas = [config.log_support_sigma, friction_sigma, config.log_compliance_sigma]
    mean = [x, y, *np.log(medians), config.creep]
    return np.array([mean, [centre_sigma, centre_sigma, *log_sigmas, config.creep_sigma]])


def compute_offset_sigma(graph: Graph) -> np.ndarray:
    """Return (fingers + 1, 3) metres. The last row lifts the memory, whose height is uncertain."""
    stated, config = graph.scene.sensor.position_offset, graph.config
    unstated = config.offset_per_jitter * max(graph.noise.position, config.position_floor)
    sigma = np.full(
        graph.values["offsets"].shape, unstated if stated is None else stated / np.sqrt(3)
    )
    # The poses of a fixed object cannot slide the memory, so this row does that too.
    sigma[-1] = graph.keyframes.pushes.jump_sigma[0, 0] * np.r_[2 * [graph.scene.object.fixed], 1]
    return sigma


def _build_patch_factor(graph: Graph, patches: Patches) -> Factor:
    config, rows = graph.config, graph.label >= 0
    contacts = select_rows(graph.keyframes.contacts, rows)
    # The contacts of one touch share its roughness, so each has a part of its weight.
    roughness = config.roughness * np.sqrt(np.bincount(graph.touch_index)[graph.touch_index[rows]])
    position_sigma = np.hypot(contacts.position_sigma / patches.radius, roughness)
    normal_sigma = np.hypot(contacts.normal_sigma, roughness / config.roughness_length)

    def compute_residuals(pose: np.ndarray, offset: np.ndarray, patch: np.ndarray) -> np.ndarray:
        centre, normal = factors.transform_to_body(
            contacts.centre - offset, contacts.normal, pose, graph.base
        )
        return factors.compute_patch_residuals(
            patches.normalise(centre), normal, patch, position_sigma, normal_sigma
        )

    keys = [("poses", contacts.pose), ("offsets", contacts.finger), ("patches", graph.label[rows])]
    return Factor(compute_residuals, keys)


def _build_patch_prior(graph: Graph, patches: Patches) -> Factor:
    rows = np.arange(len(graph.values["patches"]))
    start = patches.coefficients[rows]
    along = start / np.vecdot(start, start)[:, None] / _SCALE_SIGMA

    def compute_residuals(patch: np.ndarray) -> np.ndarray:
        change = patch - start
        return np.append(change / patches.prior_sigma, np.vecdot(change, along)[..., None], axis=-1)

    return Factor(compute_residuals, [("patches", rows)], is_robust=False)
