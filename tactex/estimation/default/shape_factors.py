"""A parametric shape as the graph's landmark, in place of the patches."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from tactex.estimation.default import factors
from tactex.estimation.default.graph import Graph
from tactex.estimation.default.keyframes import select_rows
from tactex.estimation.default.objective import compute_offset_sigma
from tactex.estimation.default.solver import Factor
from tactex.estimation.default.surface.data import ShapePosterior


def refine_with_shape(graph: Graph, posterior: ShapePosterior) -> Graph:
    """Solve for the poses, the offsets and the shape together, starting from `posterior`."""
    assert posterior.model is not None
    (start, sigma, evaluate, roughness, normal_roughness) = posterior.model
    radius = graph.scene.fingers.radius
    contacts = select_rows(graph.keyframes.contacts, ~graph.keyframes.contacts.is_inferred)
    free = graph.keyframes.free
    is_near = posterior.outline.height(graph.get_free_samples().centre) < radius + graph.base[2] / 4
    free = select_rows(free, is_near)

    def measure_gap(
        centre: np.ndarray, normal: np.ndarray, pose: np.ndarray, shape: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a fingertip's gap to the shape, and the error of its normal."""
        centre, normal = factors.transform_to_body(centre, normal, pose, graph.base)
        rows = shape[..., 0, :].reshape(-1, len(start))
        distance, gradient, *_ = evaluate(rows, centre.reshape(len(rows), -1, 3))
        return distance.reshape(centre.shape[:-1])[..., None] - radius, gradient.reshape(
            normal.shape
        ) - normal

    def compute_contact_residuals(
        pose: np.ndarray, offset: np.ndarray, shape: np.ndarray
    ) -> np.ndarray:
        gap, error = measure_gap(contacts.centre - offset, contacts.normal, pose, shape)
        angle_sigma = np.hypot(contacts.normal_sigma, normal_roughness)
        position_sigma = np.hypot(contacts.position_sigma, roughness)
        return np.concatenate(
            [gap / position_sigma[:, None], error / angle_sigma[:, None]], axis=-1
        )

    def compute_free_residuals(
        pose: np.ndarray, offset: np.ndarray, shape: np.ndarray
    ) -> np.ndarray:
        gap, _ = measure_gap(free.centre - offset, free.centre, pose, shape)
        return gap.clip(max=0) / np.hypot(free.sigma, graph.config.free_ball_sigma)[:, None]

    terms = [Factor(lambda shape: (shape - start) / sigma, [("shape", np.zeros(1, int))], False)]
    for function, table in ((compute_contact_residuals, contacts), (compute_free_residuals, free)):
        if len(table.pose):
            terms.append(
                Factor(
                    function,
                    [("poses", table.pose), ("offsets", table.finger), ("shape", 0 * table.pose)],
                )
            )
    values = graph.values | {"shape": start[None]}
    graph = replace(
        graph, values=values, label=np.full_like(graph.label, -1), shape_factors=tuple(terms)
    )
    return _choose_offset_prior(graph)


def _choose_offset_prior(graph: Graph) -> Graph:
    """Solve. If no offset is stated, also solve with large ones, and keep the likelier."""
    solved, sensor = graph.solve(), graph.scene.sensor
    if sensor.position_offset is not None:
        return solved
    sensor = sensor.model_copy(update={"position_offset": graph.config.large_offset})
    offset = replace(graph, scene=graph.scene.model_copy(update={"sensor": sensor})).solve()
    log_odds = _compute_log_evidence(offset) - _compute_log_evidence(solved)
    probability = float(expit(log_odds + logit(graph.config.offset_probability)))
    # Fingers that show no offset from one another probably share none either.
    solved = replace(solved, config=replace(solved.config, offset_probability=probability))
    return offset if probability > 0.5 else solved


def _compute_log_evidence(graph: Graph) -> float:
    """Return the Laplace approximation, up to a constant common to both priors."""
    assert graph.solution is not None
    log_volume = np.log(compute_offset_sigma(graph)[:-1]).sum()
    return -graph.solution.cost - graph.solution.hessian.log_determinant / 2 - log_volume
