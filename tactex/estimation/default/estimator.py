"""The default estimator: track each action, and decide whether the object has jumped."""

from dataclasses import dataclass, replace

import numpy as np

from tactex.errors import InputError
from tactex.estimation.default.cloud import convert_cloud
from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.graph import Graph
from tactex.estimation.default.keyframes import Keyframes, reduce_action
from tactex.estimation.default.memory import prepend_memory
from tactex.estimation.default.relocation import Relocation
from tactex.estimation.default.summary import (
    summarise_relocation,
    summarise_search,
    summarise_track,
)
from tactex.estimation.default.surface.priors import select_prior
from tactex.estimation.default.tracking import Track
from tactex.estimation.estimate import Estimate, Status
from tactex.estimation.noise import assess_noise
from tactex.numerics import on_one_thread
from tactex.progress import progress
from tactex.scene import Scene
from tactex.shapes import Shape
from tactex.touch_log import TouchLog

MAX_ACTIONS = 1000


@dataclass(frozen=True, eq=False)
class _State:
    """A function of the actions seen, however they were split among calls."""

    fingers: tuple[str, ...] = ()
    action_count: int = 0
    track: Track = Track()  # assumes that `relocation` did not happen
    relocation: Relocation | None = None  # one that is still undecided
    notes: tuple[str, ...] = ()  # on the relocations that were accepted


class DefaultEstimator:
    """Estimates any rigid object. `shape` is the prior: a name, or a first guess of a `Shape`.

    A `Mesh` is a known model, whose pose alone is estimated. `point_cloud` (n, 3) is a view of the
    object before the first action, in the table's frame.
    """

    def __init__(
        self,
        scene: Scene,
        shape: str | Shape = "auto",
        seed: int = 0,
        config: EstimatorConfig | None = None,
        point_cloud: np.ndarray | None = None,
    ) -> None:
        config = config or EstimatorConfig()
        self._scene, self._seed, self._prior = scene, seed, select_prior(shape, scene, config)
        self._cloud = None if point_cloud is None else convert_cloud(point_cloud, scene, config)
        if not self._prior.may_be_curved:
            config = replace(
                config, use_quadrics=False, surface_curvature=config.vertical_curvature
            )
        self._config = config
        self._state, self._restarts = self._make_state(()), dict[int, _State]()

    @property
    def graph(self) -> Graph | None:
        """The factor graph of the log so far; `None` before any contact."""
        return self._state.track.graph

    @on_one_thread
    def update(self, log: TouchLog) -> Estimate:
        if len(log) > MAX_ACTIONS:
            raise InputError(f"the log has {len(log)} actions; at most {MAX_ACTIONS} can be fitted")
        if self._state.fingers != log.fingers:
            self._state, self._restarts = self._make_state(log.fingers), {}
        self._state = self._add_new_actions(self._state, log)
        estimate = self._summarise_state(self._state, log)
        if estimate.statistics.get("contradiction") and self._may_relocate:
            return self._fit_recent_actions(log) or estimate
        return estimate

    @property
    def _may_relocate(self) -> bool:
        return self._config.use_relocation and not self._scene.object.fixed

    def _make_state(self, fingers: tuple[str, ...]) -> _State:
        """Return the state before the first action."""
        if self._cloud is None:
            return _State(fingers)
        scene, config, rest = self._scene, self._config, Keyframes.from_rest(max(len(fingers), 1))
        keyframes = prepend_memory(rest, self._cloud, config.cloud_calibration_sigma)
        graph = Graph.from_keyframes(
            scene, config, keyframes, assess_noise(scene.sensor, TouchLog())
        )
        return _State(fingers, track=Track(graph=graph))

    def _add_new_actions(self, state: _State, log: TouchLog) -> _State:
        for count in progress(range(state.action_count + 1, len(log) + 1), "actions"):
            state = self._add_action(state, log[:count])
        return state

    def _add_action(self, state: _State, log: TouchLog) -> _State:
        """Take in the last action of `log`."""
        scene, config, index = self._scene, self._config, len(log) - 1
        noise, rng = (
            assess_noise(scene.sensor, log),
            np.random.default_rng([self._seed, len(log), 3]),
        )
        keyframes = reduce_action(log.actions[-1], index, scene, noise, config)

        def extend_track(track: Track) -> Track:
            return track.extend(keyframes, scene, noise, config)

        new, pending = (
            replace(state, action_count=len(log), track=extend_track(state.track)),
            state.relocation,
        )
        latest = extend_track(pending.since) if pending else new.track
        lean = latest.find_lean(index)
        is_surprising = latest.surprise > config.surprise_threshold / (1 + log.trailing_miss_count)
        if not self._may_relocate or (lean is None and not is_surprising):
            return (
                _decide_relocation(replace(new, relocation=pending.register(latest, rng)))
                if pending
                else new
            )
        if pending:  # only one is undecided at a time, so the earlier one is decided now
            state = _decide_relocation(state, is_forced=True)
            new = replace(new, notes=state.notes, track=extend_track(state.track))
        # A surprise shows a move before this action, and a lean shows one during it.
        before = state.track if state.track.graph else new.track
        since = extend_track(Track()) if lean is None else Track()
        relocation = Relocation.from_tracks(index, before, since, lean, self._prior, rng)
        return _decide_relocation(replace(new, relocation=relocation))

    def _summarise_state(self, state: _State, log: TouchLog) -> Estimate:
        rng = np.random.default_rng([self._seed, len(log)])
        if state.track.graph is None:
            return summarise_search(state.track, self._scene, self._prior, self._config, rng)
        if state.relocation:
            estimate = summarise_relocation(state.relocation, state.track, log, self._prior, rng)
        else:
            estimate = summarise_track(state.track, log, self._prior, rng)
        return replace(estimate, notes=estimate.notes + state.notes)

    def _fit_recent_actions(self, log: TouchLog) -> Estimate | None:
        """Fit ever shorter ends of a log that contradicts itself: the object moved unnoticed."""
        stride = 2 ** max(len(log).bit_length() - 3, 0)  # so that few starts change as it grows
        starts = sorted({len(log) * quarter // 4 // stride * stride for quarter in (1, 2, 3)} - {0})
        self._restarts = {
            start: self._restarts.get(start, _State(log.fingers, start)) for start in starts
        }
        for start in starts:
            self._restarts[start] = self._add_new_actions(self._restarts[start], log)
            estimate = self._summarise_state(self._restarts[start], log)
            if estimate.status == Status.CONVERGED:
                note = (
                    f"The touches up to action {start} contradict the later ones, and are unused. "
                    "The object may have been moved."
                )
                return replace(estimate, notes=(*estimate.notes, note))
        return None


def _decide_relocation(state: _State, is_forced: bool = False) -> _State:
    """Drop or accept the undecided relocation, if the touches since then are clear."""
    relocation = state.relocation
    assert relocation is not None
    graph, config = relocation.since.graph, relocation.config
    is_forced |= bool(graph and graph.touch_index[-1] >= config.max_pending_touches)
    if relocation.still_probability > (0.5 if is_forced else config.decision_probability):
        return replace(state, relocation=None)
    certainty = min(relocation.is_agreeing.mean(), 1 - relocation.still_probability)
    if graph is None or not (is_forced or certainty > config.decision_probability):
        return state
    event = "fell onto another face" if relocation.has_toppled else "was moved"
    note = f"The object {event} at action {relocation.action_index + 1}."
    if not relocation.is_matched:
        note += " The touches before that match no pose, and are unused."
    return replace(state, track=relocation.merge(), relocation=None, notes=(*state.notes, note))
