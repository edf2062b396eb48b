"""The one measure of inconsistency: a sum of symptoms, each in nats for each row of `Features`.

A symptom is a negative log-likelihood under a sound log and scene, relative to a typical touch,
so it is never negative. It is capped, as every one has some rare innocent cause.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from tactex.estimation.diagnosis.features import Features, compute_norm
from tactex.estimation.estimate import Estimate, Status
from tactex.scene import Scene

IMPOSSIBLE, IMPLAUSIBLE, UNUSUAL = 20.0, 12.0, 4.0  # nats

_MIN_SPEED = 5e-4  # m/s, of an approach that lasts longer than `_MAX_SLOW_DURATION`
_MAX_SLOW_DURATION = 60.0  # seconds
_MAX_SPAN = 3.0  # metres that a finger could cover in one action, beyond ten object widths
_MIN_SPAN = 2e-3  # metres, below which a finger is idle
_TABLE_TOLERANCE = 1.5e-3  # metres, beyond the noise
_OFFSET_PER_JITTER = 8.0  # ratio of an unstated position offset to the noise
_MAX_CLEARANCE = 0.03  # metres between the table and the lowest fingertip of a whole log
_MISS_COST = 1.5  # nats, if one finger misses an object that another touches
_MAX_COASTING = 0.015  # metres that a pushed object stays ahead of the finger
_GRAZING_COSINE = 0.2  # between a direction and the retreat
_CONCENTRATION = 3.0, 5.0  # von Mises-Fisher, about the retreat: of a normal and of a force
_SAME_APPROACH = 0.17  # radians within which two approaches are not independent
_NEIGHBOUR_COSINE = 0.7  # between directions on one face or arc
_CHORD_SIGMA = 0.3  # radians between a chord and the surface
_PUSH_LENGTH = 4e-3  # metres that the object moves in an action
_MAX_OVERTRAVEL = 1e-3  # metres from a contact to the stop, which are harmless
_MAX_BOUNCE = 0.25  # seconds from an impact to the first reported contact
_RADIUS_TOLERANCE = 0.12  # relative
_MAX_RADIUS_RATIO = 2.2  # beyond which a finger is on a curved face, and not on an edge
_SIZE_TOLERANCE = 0.02  # relative
_SUPPORT_TOLERANCE = 0.01  # metres between the table and an estimate's lowest point


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a hypothesis corrects. `estimate` is `None` before the fit."""

    scene: Scene
    rows: Features
    clearance: float = 0.0  # metres between the table and the lowest fingertip so far
    estimate: Estimate | None = None

    def edit_rows(self, **columns: Any) -> Evidence:
        return replace(self, rows=self.rows._replace(**columns))

    def edit_scene(self, section: str, **values: Any) -> Evidence:
        edited = getattr(self.scene, section).model_copy(update=values)
        return replace(self, scene=self.scene.model_copy(update={section: edited}))

    @cached_property
    def costs(self) -> dict[Symptom, np.ndarray]:
        symptoms = FIT_SYMPTOMS if self.estimate else LOG_SYMPTOMS
        return {symptom: symptom(self) for symptom in symptoms}

    @cached_property
    def total_cost(self) -> np.ndarray:
        return sum(self.costs.values(), self.rows.penalty)

    @cached_property
    def cosine(self) -> np.ndarray:
        """Between each direction and the retreat; 1 if either is unknown."""
        is_known = self.rows.direction.any(axis=1) & self.rows.retreat.any(axis=1)
        return np.where(is_known, np.vecdot(self.rows.direction, self.rows.retreat), 1.0)

    @cached_property
    def bounds(self) -> np.ndarray:
        """The estimate's width and lowest z. Its mesh is built only if its samples leave doubt."""
        assert self.estimate is not None
        if samples := self.estimate.alternatives[:3]:
            bounds = np.median([_measure_bounds(sample.vertices) for sample in samples], axis=0)
            smallest, largest = self.scene.object.size
            if 1.1 * smallest < bounds[0] < largest / 1.1 and abs(bounds[1]) < _SUPPORT_TOLERANCE:
                return bounds
        return _measure_bounds(self.estimate.pose @ np.asarray(self.estimate.shape.vertices))


type Symptom = Callable[[Evidence], np.ndarray]


def _measure_bounds(vertices: np.ndarray) -> np.ndarray:
    """Return the side of the smallest upright cube around `vertices`, and their lowest z."""
    angle = np.linspace(0, np.pi, 36, endpoint=False)
    extents = np.ptp(np.c_[np.cos(angle), np.sin(angle)] @ vertices[:, :2].T, axis=1)
    width = max(extents.reshape(2, -1).max(axis=0).min(), np.ptp(vertices[:, 2]))
    return np.array([width, vertices[:, 2].min()])


def score_long_travel(evidence: Evidence) -> np.ndarray:
    return 2 * IMPOSSIBLE * (evidence.rows.span > _MAX_SPAN + 10 * evidence.scene.object.size[1])


def score_slow_travel(evidence: Evidence) -> np.ndarray:
    rows = evidence.rows
    is_slow = (rows.speed < _MIN_SPEED) & (rows.duration > _MAX_SLOW_DURATION)
    is_slow &= evidence.scene.recording.time_unit is None
    return IMPOSSIBLE * (is_slow & rows.has_free & (rows.span > _MIN_SPAN))


def score_high_contact(evidence: Evidence) -> np.ndarray:
    rows, scene = evidence.rows, evidence.scene
    limit = 1.5 * scene.object.size[1] + scene.fingers.radius
    return IMPOSSIBLE * (rows.has_contact & ~rows.is_on_early & (rows.centre[:, 2] > limit))


def score_table_penetration(evidence: Evidence) -> np.ndarray:
    rows, scene = evidence.rows, evidence.scene
    noise = np.maximum(np.median(rows.noise), scene.sensor.position_noise or 0.0).clip(max=2e-3)
    offset = scene.sensor.position_offset
    offset = _OFFSET_PER_JITTER * noise if offset is None else offset
    depth = scene.fingers.radius - rows.lowest
    return IMPOSSIBLE * (depth > _TABLE_TOLERANCE + 2 * offset + 3 * noise)


def score_early_flag(evidence: Evidence) -> np.ndarray:
    """One such approach among several may only have started in contact."""
    is_early = evidence.rows.is_on_early
    return IMPLAUSIBLE * is_early * (is_early.sum() > 1 or len(is_early) <= 2)


def score_false_run(evidence: Evidence) -> np.ndarray:
    """A robot that no contact ever slows may instead have pushed the object out of its way."""
    rows = evidence.rows
    is_certain = rows.has_force | rows.has_impact | (rows.has_impact.mean() > 0.25)
    return IMPOSSIBLE * (rows.has_false_run & (is_certain | (rows.false_gap > _MAX_COASTING)))


def score_silence(evidence: Evidence) -> np.ndarray:
    """The finger moves with no reading, or hits something with no contact."""
    rows = evidence.rows
    has_partner = (rows.action[:, None] == rows.action) @ rows.has_contact
    is_unread = ~rows.has_reading
    cost = np.where(rows.has_impact, UNUSUAL + is_unread * IMPOSSIBLE, is_unread * UNUSUAL)
    return np.maximum(cost, _MISS_COST * has_partner) * ~rows.has_contact * (rows.span > _MIN_SPAN)


def score_unloaded_contact(evidence: Evidence) -> np.ndarray:
    return 1.5 * UNUSUAL * evidence.rows.is_unloaded


def score_lead(evidence: Evidence) -> np.ndarray:
    """A contact begins within a sample of the impact, or after a bounce."""
    rows = evidence.rows
    excess = np.nan_to_num(rows.lead / rows.period - 0.5) / 1.5
    excess *= rows.lead * rows.speed > _MAX_OVERTRAVEL
    return UNUSUAL * np.where(rows.lead < -_MAX_BOUNCE, 1.0, excess.clip(0, 1))


def score_pulling(evidence: Evidence) -> np.ndarray:
    """A direction along the travel means that the object pulled, or caught up with the finger."""
    return 1.25 * UNUSUAL * (_GRAZING_COSINE - evidence.cosine).clip(min=0) / (1 + _GRAZING_COSINE)


def score_obliquity(evidence: Evidence) -> np.ndarray:
    """Most approaches are roughly head-on. Parallel ones count once between them."""
    rows = evidence.rows
    concentration = np.where(rows.has_force, _CONCENTRATION[1], _CONCENTRATION[0])
    similarity = np.exp((rows.retreat @ rows.retreat.T - 1) / _SAME_APPROACH**2)
    cost = np.minimum(concentration * (1 - evidence.cosine), 0.75 * UNUSUAL)
    return cost / (similarity @ rows.direction.any(axis=1)).clip(min=1)


def score_chord(evidence: Evidence) -> np.ndarray:
    """On a plane or an arc, the chord between two contacts is normal to their mean direction."""
    rows = evidence.rows
    cosine, projection = rows.direction @ rows.direction.T, rows.centre @ rows.direction.T
    offset = projection.diagonal()[:, None] + projection
    gap = (offset - offset.T) / 2  # the chord's component along the mean direction
    drift = _PUSH_LENGTH**2 * (1 + np.abs(rows.action[:, None] - rows.action))
    variance = _CHORD_SIGMA**2 * cdist(rows.centre, rows.centre, "sqeuclidean") + drift
    is_pair = cosine > _NEIGHBOUR_COSINE
    cost = np.minimum(gap**2 / variance / 2, UNUSUAL / 2)
    return np.vecdot(cost, is_pair) / is_pair.sum(axis=1).clip(min=1)


def score_rolling(evidence: Evidence) -> np.ndarray:
    ratio = evidence.rows.rolling_radius / evidence.scene.fingers.radius
    is_wrong = (np.abs(ratio - 1) > _RADIUS_TOLERANCE) & (ratio < _MAX_RADIUS_RATIO)
    return is_wrong * np.minimum(UNUSUAL * evidence.rows.rolling_count, IMPLAUSIBLE)


def score_clearance(evidence: Evidence) -> np.ndarray:
    return IMPLAUSIBLE * evidence.rows.has_contact * (evidence.clearance > _MAX_CLEARANCE)


def score_absence(evidence: Evidence) -> np.ndarray:
    """The last actions touch nothing, though one passes where the contacts were."""
    rows, estimate = evidence.rows, evidence.estimate
    assert estimate is not None
    is_later = rows.action > rows.action[rows.has_contact].max(initial=-1)
    if not is_later.any() or is_later.all() or estimate.status == Status.CONVERGED:
        return np.zeros(len(is_later))
    centres, travel = rows.centre[rows.has_contact], rows.end - rows.start
    offset, radius = centres.mean(axis=0) - rows.start, compute_norm(centres.std(axis=0))
    phase = np.vecdot(offset, travel) / np.vecdot(travel, travel).clip(min=1e-12)
    distance = compute_norm(offset - phase.clip(0, 1)[:, None] * travel)[is_later].min()
    cost = 1.5 * UNUSUAL * np.unique(rows.action[is_later]).size / is_later.sum()
    return cost * is_later * (distance < radius + evidence.scene.fingers.radius)


def score_size(evidence: Evidence) -> np.ndarray:
    if not _is_claimed(evidence):
        return np.zeros(len(evidence.rows.action))
    width, (smallest, largest) = evidence.bounds[0], evidence.scene.object.size
    is_wrong = max(width / largest, smallest / max(width, 1e-9)) > 1 + _SIZE_TOLERANCE
    return np.full(len(evidence.rows.action), IMPOSSIBLE * is_wrong)


def score_support(evidence: Evidence) -> np.ndarray:
    is_wrong = _is_claimed(evidence) and abs(evidence.bounds[1]) > _SUPPORT_TOLERANCE
    return np.full(len(evidence.rows.action), IMPOSSIBLE * is_wrong)


def _is_claimed(evidence: Evidence) -> bool:
    """Whether the estimator stands by its estimate."""
    assert evidence.estimate is not None
    return evidence.estimate.status in (Status.CONVERGED, Status.ITERATION_LIMIT)


LOG_SYMPTOMS: tuple[Symptom, ...] = (
    score_long_travel,
    score_slow_travel,
    score_high_contact,
    score_table_penetration,
    score_early_flag,
    score_false_run,
    score_silence,
    score_unloaded_contact,
    score_lead,
    score_pulling,
    score_obliquity,
    score_chord,
    score_rolling,
)
FIT_SYMPTOMS: tuple[Symptom, ...] = (score_clearance, score_absence, score_size, score_support)
