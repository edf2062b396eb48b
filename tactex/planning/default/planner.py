"""Choose one candidate for each finger, greedily by expected gain."""

import numpy as np

from tactex.estimation.default.keyframes import select_rows
from tactex.estimation.estimate import Estimate
from tactex.numerics import on_one_thread
from tactex.planning.actions import FINGER_SPACING, closest
from tactex.planning.approach import Approach
from tactex.planning.default.belief import Belief
from tactex.planning.default.config import PlannerConfig
from tactex.planning.default.gain import Probes, compute_expected_gain
from tactex.planning.default.paths import trace_paths
from tactex.planning.default.shaft import get_shaft_axis
from tactex.planning.default.strokes import INSET, Strokes, propose_strokes
from tactex.planning.limits import PEAK_SPEED_RATIO, compute_speed_limit
from tactex.scene import Scene
from tactex.touch_log import TouchLog


class DefaultPlanner:
    """Plans lines, guarded moves or paths, as `scene.actions.motion` says."""

    def __init__(self, scene: Scene, seed: int = 0, config: PlannerConfig | None = None) -> None:
        self._scene, self._seed, self._config = scene, seed, config or PlannerConfig()

    @on_one_thread
    def plan(self, estimate: Estimate, log: TouchLog) -> Approach:
        scene, config = self._scene, self._config
        belief, probes, strokes, explained, rng = self._evaluate_strokes(estimate, log)
        sigma, duration = np.sqrt(probes.variance), scene.actions.duration
        waypoints = np.stack([strokes.start, strokes.end], axis=1)
        if scene.actions.motion == "path" and belief.is_found:
            strokes = _select_best(strokes, compute_expected_gain(explained, sigma), config)
            waypoints, point, normal, spread, is_contact = trace_paths(belief, strokes, rng)
            shares = np.zeros((*is_contact.shape, len(sigma)))
            shares[is_contact] = probes.compute_explained_share(
                belief, point[is_contact], normal[is_contact], spread[is_contact]
            )
            explained = shares.max(axis=1)
            strokes = strokes._replace(weight=np.sqrt(strokes.weight))
        chosen = _select_candidates(strokes, waypoints, explained, sigma, scene)
        if scene.actions.motion == "guarded":
            length = np.linalg.norm(chosen[-1] - chosen[0], axis=1).max()
            speed = min(config.guarded_speed, compute_speed_limit(scene, log))
            duration = min(duration, PEAK_SPEED_RATIO * max(length, config.standoff) / speed)
        return Approach.from_waypoints(chosen, np.linspace(0, duration, len(chosen)))

    def score_strokes(
        self, estimate: Estimate, log: TouchLog
    ) -> tuple[Strokes, np.ndarray, np.ndarray]:
        """Return lines, the share (n, probes) of the variance that each explains, and it."""
        _, probes, strokes, explained, _ = self._evaluate_strokes(estimate, log)
        return strokes, explained, probes.variance

    def _evaluate_strokes(
        self, estimate: Estimate, log: TouchLog
    ) -> tuple[Belief, Probes, Strokes, np.ndarray, np.random.Generator]:
        rng = np.random.default_rng([self._seed, len(log), 2])
        belief = Belief.from_estimate(estimate, log, self._scene, self._config, rng)
        strokes, probes = propose_strokes(belief, rng), Probes.from_belief(belief, rng)
        spread = strokes.depth.var(axis=1)
        explained = probes.compute_explained_share(belief, strokes.point, strokes.normal, spread)
        return belief, probes, strokes, explained, rng


def _select_best(strokes: Strokes, gain: np.ndarray, config: PlannerConfig) -> Strokes:
    """Return the `config.path_count` most valuable strokes of each finger."""
    order = np.argsort(-strokes.weight * gain, kind="stable")
    rows = [order[strokes.finger[order] == finger] for finger in np.unique(strokes.finger)]
    return select_rows(strokes, np.concatenate([each[: config.path_count] for each in rows]))


def _select_candidates(
    strokes: Strokes, waypoints: np.ndarray, explained: np.ndarray, sigma: np.ndarray, scene: Scene
) -> np.ndarray:
    """Return (w, fingers, 3) from the candidates' `waypoints` (n, w, 3), with the fingers apart."""
    chosen = np.zeros((waypoints.shape[1], strokes.finger.max() + 1, 3))
    spacing = FINGER_SPACING * max(scene.fingers.radius, scene.shaft.radius or 0) + INSET
    is_pending, motions = np.ones(len(waypoints), bool), np.array([waypoints, waypoints])
    motions[1] = waypoints[:, :1]  # each candidate, and the same finger idle at its start
    gaps = np.full(motions.shape[:2], np.inf)  # to the chosen fingers
    while True:
        value = strokes.weight * compute_expected_gain(explained, sigma)
        is_safe = is_pending & (gaps[0] > spacing)
        if is_safe.any():
            best = np.where(is_safe, value, -np.inf).argmax()
            motion, sigma = waypoints[best], sigma * np.sqrt(1 - explained[best])
        else:
            best = np.where(is_pending, gaps[1], -np.inf).argmax()
            motion = motions[1, best]
        chosen[:, strokes.finger[best]] = motion
        is_pending &= strokes.finger != strokes.finger[best]
        if not is_pending.any():
            return chosen
        gaps = np.minimum(gaps, _compute_gaps(motions, motion, scene))


def _compute_gaps(motions: np.ndarray, other: np.ndarray, scene: Scene) -> np.ndarray:
    """Return (...) the least distance between each of `motions` (..., w, 3) and `other` (w, 3)."""
    if scene.actions.motion == "guarded":  # either finger may stop anywhere on its line
        count = 2 + int(4 * np.linalg.norm(other[-1] - other[0]) / scene.fingers.radius)
        other = np.linspace(other[:1], other[-1:], count)
    separation = motions[..., None, :, :] - other
    if scene.shaft.radius:  # parallel shafts meet whatever their heights
        axis = get_shaft_axis(scene)
        separation -= (separation @ axis)[..., None] * axis
    pairs = separation[..., :-1, :].reshape(-1, 3), separation[..., 1:, :].reshape(-1, 3)
    return closest(*pairs).reshape(*motions.shape[:-2], -1).min(axis=-1)
