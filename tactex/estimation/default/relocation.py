"""The hypothesis that the object has fallen or been moved, until later touches decide it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.graph import Graph
from tactex.estimation.default.keyframes import concatenate, select_rows
from tactex.estimation.default.memory import Memory, attach_memory
from tactex.estimation.default.posterior import collect_surface_data, place_samples
from tactex.estimation.default.registration import KnownSurface, Registration, register_surface
from tactex.estimation.default.resting import Moves, build_moves
from tactex.estimation.default.surface.data import ShapePosterior
from tactex.estimation.default.surface.observations import Observations
from tactex.estimation.default.surface.priors import ShapePrior
from tactex.estimation.default.tracking import Track
from tactex.estimation.estimate import Estimate
from tactex.poses import SE3
from tactex.shapes import surface
from tactex.shapes.compound import Body

_PROBE_COUNT = 48  # surface points on which two motions are compared
_UPRIGHT_COSINE = 0.95


@dataclass(frozen=True, eq=False)
class Relocation:
    """Surfaces are in the world frame, where the object last rested before the event."""

    action_index: int  # of the action in which, or before which, it happened
    before: Track
    posterior: ShapePosterior  # from `before`
    known: KnownSurface
    moves: Moves
    since: Track  # of the touches since then, as if on a new object
    registration: Registration

    @classmethod
    def from_tracks(
        cls,
        action_index: int,
        before: Track,
        since: Track,
        lean: np.ndarray | None,
        prior: ShapePrior,
        rng: np.random.Generator,
    ) -> Relocation:
        """`lean` is what `Track.find_lean` returned."""
        graph, pose = before.get_graph(), before.get_pose()
        data = collect_surface_data(graph)
        posterior = place_samples(graph, prior.infer(data, graph.config, rng), rng)
        mesh = surface(posterior.shape).apply_transform(posterior.body_from_shape.as_matrix())
        known = KnownSurface.from_samples(mesh, posterior.samples, pose @ data.observations.point)
        heading = None if lean is None else (pose.rotation() @ np.append(lean, 0.0))[:2]
        moves = build_moves(known.surface.vertices, heading, *before.measure_push(), graph.config)
        registration = _register_track(graph, known, moves, since, rng)
        return cls(action_index, before, posterior, known, moves, since, registration)

    def register(self, since: Track, rng: np.random.Generator) -> Relocation:
        registration = _register_track(self.before.get_graph(), self.known, self.moves, since, rng)
        return replace(self, since=since, registration=registration)

    @property
    def config(self) -> EstimatorConfig:
        return self.before.get_graph().config

    @property
    def best_motion(self) -> SE3:
        return SE3(self.registration.motions.wxyz_xyz[0])

    @property
    def still_probability(self) -> float:
        return float(self.registration.is_still[1:].mean())

    @property
    def has_toppled(self) -> bool:
        return bool(self.best_motion.as_matrix()[2, 2] < _UPRIGHT_COSINE)

    @cached_property
    def is_agreeing(self) -> np.ndarray:
        """(particles,) whether a motion leaves the surface where the best does, within noise."""
        matrix = (self.best_motion.inverse() @ self.registration.motions).as_matrix()
        probes = self.known.surface.vertices[:_PROBE_COUNT]
        distance, _, _ = self.known.measure_distance(
            probes @ matrix[:, :3, :3].mT + matrix[:, None, :3, 3]
        )
        return (
            np.abs(distance).mean(axis=1) < self.known.sigma.mean() + self.config.agreement_distance
        )

    @property
    def is_matched(self) -> bool:
        """Whether the best motion explains the new touches, and they single it out."""
        is_explained = self.registration.mean_cost < self.config.new_surface_cost - 0.5
        return bool(is_explained and self.is_agreeing.mean() > self.config.min_agreement)

    def merge(self) -> Track:
        """Return the track since the event, with the earlier touches as memory if they match."""
        graph, old = self.since.get_graph(), self.before.get_graph()
        new_from_old = graph.compute_poses(0).inverse() @ self.best_motion @ self.before.get_pose()
        history = concatenate(
            [self.before.get_path().rebase(new_from_old.inverse()), self.since.history]
        )
        if self.is_matched:
            memory = Memory.from_graph(old)
            if self.has_toppled:
                memory = memory._replace(centres=concatenate([memory.centres, _touch_base(old)]))
            sigma = self.config.registration_sigma + float(np.median(self.known.sigma)) / 2
            graph = attach_memory(graph, memory.transform(new_from_old), sigma)
        return replace(self.since, graph=graph, history=history)

    def get_old_frames(self) -> SE3:
        assert self.posterior.sample_frames is not None
        return self.posterior.sample_frames

    def mix_samples(
        self, estimate: Estimate, is_covered: np.ndarray
    ) -> tuple[tuple[Body, ...], np.ndarray]:
        """Return `estimate`'s alternatives and their frames, as the particles require.

        The earlier surface, moved, replaces one for each particle that is not `is_covered`.
        """
        count = min(len(estimate.alternatives), len(self.posterior.samples))
        motions, is_kept = (
            SE3(self.registration.motions.wxyz_xyz[1:][:count]),
            is_covered[1:][:count],
        )
        if self.since.graph:
            motions = self.since.get_pose() @ self.since.graph.compute_poses(0).inverse() @ motions
        rows = zip(
            estimate.alternatives,
            self.posterior.samples,
            motions.as_matrix(),
            is_kept,
            strict=False,
        )
        samples = tuple(new if keep else old.moved(matrix) for new, old, matrix, keep in rows)
        old = self.posterior.body_from_shape @ SE3(self.get_old_frames().wxyz_xyz[:count])
        moved = (estimate.pose.inverse() @ motions @ old).wxyz_xyz
        return samples, np.where(is_kept[:, None], estimate.alternative_frames[:count], moved)


def _register_track(
    old: Graph, known: KnownSurface, moves: Moves, since: Track, rng: np.random.Generator
) -> Registration:
    if since.graph:
        touches = Memory.from_graph(since.graph).transform(since.graph.compute_poses(0))
    else:
        free = (
            since.keyframes.free if since.keyframes else select_rows(old.keyframes.free, np.s_[:0])
        )
        touches = Memory(select_rows(old.get_observations(), np.s_[:0]), free)
    return register_surface(known, moves, touches, old.scene.fingers.radius, old.config, rng)


def _touch_base(graph: Graph) -> Observations:
    """The table touched the object too. Return two such contacts near the centre of its base."""
    (x, y, radius), config = graph.base, graph.config
    centre = [x, y, -graph.scene.fingers.radius] + np.outer([-0.2, 0.2], [radius, 0, 0])
    sigmas = np.full(2, config.position_floor), np.full(2, config.normal_floor)
    return Observations(
        centre, np.tile([0, 0, -1.0], (2, 1)), *sigmas, graph.touch_index[-1] + [1, 2]
    )
