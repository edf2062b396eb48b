"""From the tracker's state to an `Estimate`: shape, samples, status and notes."""

from dataclasses import replace

import numpy as np

from tactex.estimation.default import diagnostics
from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.graph import Graph
from tactex.estimation.default.keyframes import select_rows
from tactex.estimation.default.posterior import collect_surface_data, place_samples
from tactex.estimation.default.relocation import Relocation
from tactex.estimation.default.search import sample_boxes
from tactex.estimation.default.shape_factors import refine_with_shape
from tactex.estimation.default.surface.data import ShapePosterior, SurfaceData
from tactex.estimation.default.surface.free_form import infer_free_form
from tactex.estimation.default.surface.priors import ShapePrior
from tactex.estimation.default.tracking import Path, Track
from tactex.estimation.estimate import Estimate, Status, Trajectory
from tactex.estimation.primitives import LabelledContacts
from tactex.poses import SE3
from tactex.scene import Scene
from tactex.touch_log import TouchLog


def summarise_search(
    track: Track, scene: Scene, prior: ShapePrior, config: EstimatorConfig, rng: np.random.Generator
) -> Estimate:
    """Return the prior's guess at the centre, with samples that every miss has left alone."""
    boxes = sample_boxes(scene, track.keyframes.free if track.keyframes else None, config, rng)
    rest = prior.rest or SE3.from_translation([0, 0, -np.min(prior.guess.vertices[:, 2])])
    pose = SE3.from_translation([*scene.actions.centre, 0.0]) @ rest
    return Estimate(prior.guess, pose, Status.NO_CONTACT, alternatives=boxes)


def summarise_track(
    track: Track, log: TouchLog, prior: ShapePrior, rng: np.random.Generator
) -> Estimate:
    """`statistics["contradiction"]` is 1 if no rigid solid of any class explains the touches."""
    graph = track.get_graph()
    config, data = graph.config, collect_surface_data(graph)
    posterior = prior.infer(data, config, rng)
    if posterior.model:
        graph = refine_with_shape(graph, posterior)
        track, data = replace(track, graph=graph), collect_surface_data(graph)
        posterior = prior.infer(data, config, rng)
    assert graph.solution is not None

    unexplained = diagnostics.compute_unexplained_share(data, posterior, config.fit_tolerance)
    chi_square = diagnostics.compute_reduced_chi_square(graph)
    is_poor = unexplained > config.max_unexplained_share
    is_poor |= chi_square > config.max_reduced_chi_square
    is_poor |= posterior.misfit > config.max_model_misfit * graph.base[2]
    misfit, notes, is_contradictory = posterior.misfit, tuple[str, ...](), False
    if is_poor:
        misfit, notes = graph.base[2], (f"The model cannot explain the touches. {prior.remedy}",)
        free_form = (
            posterior if prior.infer is infer_free_form else infer_free_form(data, config, rng)
        )
        share = diagnostics.compute_unexplained_share(data, free_form, config.fit_tolerance)
        is_contradictory = share > config.max_unexplained_share
    else:  # a solid that could not stand may roll, or lacks a part of about its own size
        unstable = diagnostics.compute_unstable_share(posterior, config.min_stability)
        misfit += 2 * max(unstable - config.chance_unstable_share, 0) * graph.base[2]
        if is_poor := unstable > config.max_unstable_share:
            notes = (
                "The estimate could barely stand: the object may roll, or a part was not found.",
            )
    status = Status.CONVERGED if graph.solution.has_converged else Status.ITERATION_LIMIT
    status = Status.POOR_FIT if is_poor else status
    placed = place_samples(graph, posterior, rng)
    assert placed.sample_frames is not None
    statistics = {
        "cost": graph.solution.cost,
        "reduced chi-square": chi_square,
        "unexplained share": unexplained,
        "tipping height": float(graph.base[2] / np.sqrt(graph.lean_share)),
        "point cloud": float(graph.has_cloud),
        "contradiction": float(is_contradictory),
    }
    return Estimate(
        placed.shape,
        placed.body_from_shape,
        status if log.has_contact else Status.NO_CONTACT,
        _build_trajectory(track.get_path(), posterior.body_from_shape, log),
        placed.samples,
        2 * float(misfit),  # bCH counts an error in both directions
        notes + (diagnostics.describe_coverage(log, data) if log.has_contact else ()),
        statistics | posterior.statistics,
        config.calibration * max(2 * chi_square / config.max_reduced_chi_square, 1),
        placed.sample_frames.wxyz_xyz,
        _label_contacts(graph, data, posterior),
    )


def summarise_relocation(
    relocation: Relocation, still: Track, log: TouchLog, prior: ShapePrior, rng: np.random.Generator
) -> Estimate:
    """Return the likelier hypothesis, with samples from all. `still` assumes no relocation."""
    if relocation.still_probability > 0.5:
        estimate, is_covered = (
            summarise_track(still, log, prior, rng),
            relocation.registration.is_still,
        )
    elif relocation.since.graph:
        estimate = summarise_track(relocation.merge(), log, prior, rng)
        is_covered = relocation.is_agreeing | (not relocation.is_matched)
    else:
        old, before = relocation.posterior, relocation.before
        trajectory = _build_trajectory(
            before.get_path(), before.get_pose().inverse() @ old.body_from_shape, log
        )
        estimate = Estimate(
            old.shape,
            relocation.best_motion @ old.body_from_shape,
            Status.LOST,
            trajectory,
            old.samples,
            alternative_frames=relocation.get_old_frames().wxyz_xyz,
        )
        is_covered = np.zeros_like(relocation.is_agreeing)
    note = (
        f"The object may have fallen or been moved at action {relocation.action_index + 1} "
        f"(probability {min(1 - relocation.still_probability, 0.99):.0%}). "
        "More touches will locate it."
    )
    samples, frames = relocation.mix_samples(estimate, is_covered)
    return replace(
        estimate,
        status=Status.LOST if is_covered.mean() < 0.5 else estimate.status,
        alternatives=samples,
        alternative_frames=frames,
        notes=(*estimate.notes, note),
    )


def _label_contacts(graph: Graph, data: SurfaceData, posterior: ShapePosterior) -> LabelledContacts:
    assert graph.patches is not None
    label = graph.patches.label if posterior.label is None else posterior.label
    (point, normal, *others), motion = data.observations, posterior.body_from_shape.inverse()
    return LabelledContacts._make([motion @ point, motion.rotation() @ normal, *others, label])


def _build_trajectory(path: Path, body_from_shape: SE3, log: TouchLog) -> Trajectory:
    path = select_rows(path, path.action >= 0)
    pairs = zip(path.action, path.sample, strict=True)
    time = np.array([log.actions[action].time[sample] for action, sample in pairs])
    return Trajectory(path.action, path.sample, time, path.rebase(body_from_shape).wxyz_xyz)
