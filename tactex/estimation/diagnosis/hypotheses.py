"""The table of causes: for each, the symptom that suggests it, its correction and its remedy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from tactex.estimation.diagnosis import symptoms
from tactex.estimation.diagnosis.features import FingerRecord, normalise
from tactex.estimation.diagnosis.symptoms import UNUSUAL, Evidence, Symptom
from tactex.estimation.estimate import Status
from tactex.touch_log import Action

_MIN_ROTATION = 0.3  # radians; friction alone turns a force by this much
_MIN_COMPONENT = 0.3  # of a unit direction, which shows the sign of that axis
_PARAMETER_COST, _MATRIX_COST = 2.0, 7.0  # nats, for fitting one number and a whole frame
_SCATTER_COST = (0.0, 0.4), (0.25, 1.5)  # one minus the cosine from an axis, and nats for it
_TIME_UNITS = {1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}


class Response(Enum):
    REFUSE = auto()  # raise `InputError`; on weaker evidence, distrust
    DISTRUST = auto()  # the status is not `converged`, and the bound grows by the object's width
    WIDEN = auto()  # the bound grows by `Correction.value`
    REPAIR = auto()  # the estimator is given the repaired action


class Correction(NamedTuple):
    evidence: Evidence  # as it would be without the fault
    value: float | str = 0.0  # the fault's parameter, for the message and the repair
    cost: float = 0.0  # nats, for having chosen that value


type Corrections = Iterator[Correction]


@dataclass(frozen=True, eq=False)
class Hypothesis:
    symptom: Symptom  # it is tested only if this is present
    correct: Callable[[Evidence], Corrections]
    response: Response
    message: str  # may use {value}, {vectors} and {scene}
    repair: Callable[[Action, float | str], Action] | None = None


def _scale_lengths(evidence: Evidence) -> Corrections:
    rows = evidence.rows
    for scale in (1e-3, 1e-2):
        corrected = evidence.edit_rows(span=scale * rows.span, centre=scale * rows.centre)
        yield Correction(corrected, rows.span.max())


def _scale_time(evidence: Evidence) -> Corrections:
    rows = evidence.rows
    for rank, (scale, unit) in enumerate(_TIME_UNITS.items()):
        yield Correction(evidence.edit_rows(speed=rows.speed / scale), unit, rank)


def _repair_time(action: Action, unit: float | str) -> Action:
    scale = next(scale for scale, name in _TIME_UNITS.items() if name == unit)
    return replace(action, time=scale * action.time)


def _raise_table(evidence: Evidence) -> Corrections:
    rows = evidence.rows
    height = rows.centre[rows.has_contact, 2].max()
    yield Correction(evidence.edit_rows(centre=rows.centre - [0, 0, height]), height)


def _lower_table(evidence: Evidence) -> Corrections:
    lowest = evidence.rows.lowest
    raised = lowest - lowest.min() + evidence.scene.fingers.radius
    yield Correction(evidence.edit_rows(lowest=raised), lowest.min())


def _discard_readings(evidence: Evidence, mask: np.ndarray) -> Evidence:
    """Assume that the rows of `mask` are faulty, and that the others refute the hypothesis."""
    rows = evidence.rows
    flags = ("has_contact", "has_false_run", "is_on_early", "is_unloaded")
    return evidence.edit_rows(
        **{name: getattr(rows, name) & ~mask for name in flags},
        span=rows.span * ~mask,
        lead=np.where(mask, np.nan, rows.lead),
        direction=rows.direction * ~mask[:, None],
        penalty=UNUSUAL * ~mask,
    )


def _invert_flag(evidence: Evidence) -> Corrections:
    rows = evidence.rows
    yield Correction(_discard_readings(evidence, rows.is_on_early & rows.has_free))


def _release_flag(evidence: Evidence) -> Corrections:
    rows = evidence.rows
    yield Correction(_discard_readings(evidence, rows.has_contact & ~rows.has_free))


def _discard_silence(evidence: Evidence) -> Corrections:
    yield Correction(_discard_readings(evidence, ~evidence.rows.has_contact))


def _discard_forces(evidence: Evidence) -> Corrections:
    rows = evidence.rows
    penalty = UNUSUAL * (rows.has_contact & ~rows.is_unloaded)
    yield Correction(evidence.edit_rows(is_unloaded=rows.is_unloaded & False, penalty=penalty))


def _discard_false_runs(evidence: Evidence) -> Corrections:
    yield Correction(evidence.edit_rows(has_false_run=evidence.rows.has_false_run & False))


def _repair_false_runs(action: Action, _: float | str) -> Action:
    contact = action.contact.copy()
    for finger in np.flatnonzero(contact.any(axis=0)):
        is_false = FingerRecord.from_action(action, finger).is_false
        contact[action.present[:, finger], finger] &= ~is_false
    return replace(action, contact=contact, normal=action.normal * contact[..., None])


def _shift_readings(evidence: Evidence) -> Corrections:
    """A bounce within the lag looks like a false run, so the lag explains that too."""
    rows = evidence.rows
    lag = np.nanmedian(rows.lead)
    is_near = np.abs(rows.lead - lag) < 1.5 * rows.period
    is_false = rows.has_false_run & ~is_near
    stream = (
        "positions lag the contact readings" if lag > 0 else "contact readings lag the positions"
    )
    corrected = evidence.edit_rows(lead=rows.lead - lag, has_false_run=is_false)
    if is_near.any():  # a contact is first reported half a period after it begins, on average
        milliseconds = 1000 * abs(np.mean((rows.lead + rows.period / 2)[is_near]))
        yield Correction(
            corrected, f"{stream} by about {round(milliseconds, -1):.0f} ms", _PARAMETER_COST
        )


def _name_axes(mask: np.ndarray) -> str:
    return " and ".join(", ".join(np.array(["x", "y", "z"])[mask]).rsplit(", ", 1))


def _negate_axes(evidence: Evidence) -> Corrections:
    """Negating all three is the commonest case. Others need evidence of their own."""
    rows = evidence.rows
    is_observed = np.abs(rows.direction).max(axis=0) > _MIN_COMPONENT
    for signs in map(np.array, product((-1, 1), repeat=3)):
        if (signs[~is_observed] > 0).any() or (signs[is_observed] > 0).all():
            continue
        text = f"negate their {_name_axes(is_observed & (signs < 0))}"
        if is_partial := signs.max() > 0:
            text += f", and keep their {_name_axes(signs > 0)}"
        if not is_observed.all():
            text += f" (no touch shows the sign of {_name_axes(~is_observed)})"
        corrected = evidence.edit_rows(direction=rows.direction * signs)
        yield Correction(corrected, text, _PARAMETER_COST * is_partial)


def _rotate_directions(evidence: Evidence) -> Corrections:
    """Solve the orthogonal Procrustes problem about z, and then about any axis."""
    rows = evidence.rows
    moments = rows.retreat.T @ rows.direction
    yaw = np.arctan2(moments[1, 0] - moments[0, 1], moments[0, 0] + moments[1, 1])
    if _MIN_ROTATION < abs(yaw) < np.pi - _MIN_ROTATION:  # a half turn is a change of sign
        turned = Rotation.from_rotvec([0, 0, yaw]).apply(rows.direction)
        text = f"rotating them by about {np.degrees(yaw):.0f}° about z"
        yield Correction(evidence.edit_rows(direction=turned), text)
    left, _, right = np.linalg.svd(moments + 0.1 * np.eye(3))  # unobserved axes stay as they are
    if np.trace(matrix := left @ right) < 1 + 2 * np.cos(_MIN_ROTATION):
        text = f"multiplying them by about {(matrix.round(1) + 0).tolist()}"
        yield Correction(
            evidence.edit_rows(direction=rows.direction @ matrix.T), text, _MATRIX_COST
        )


def _replace_directions(evidence: Evidence, mask: np.ndarray, cost: np.ndarray | float) -> Evidence:
    """Assume that the approaches of `mask` were head-on, at `cost` nats each."""
    rows, mask = evidence.rows, mask & evidence.rows.direction.any(axis=1)
    direction = np.where(mask[:, None], rows.retreat, rows.direction)
    return evidence.edit_rows(direction=direction, penalty=cost * mask)


def _discard_repeats(evidence: Evidence) -> Corrections:
    rows = evidence.rows
    is_same = np.abs(rows.direction[:, None] - rows.direction).max(axis=-1) < 1e-9
    is_next = np.abs(rows.action[:, None] - rows.action) == 1
    is_repeat = (is_same & is_next & (rows.finger[:, None] == rows.finger)).any(axis=1)
    yield Correction(_replace_directions(evidence, is_repeat, 0.0), cost=_PARAMETER_COST)


def _discard_directions(evidence: Evidence) -> Corrections:
    """In a frame that follows the approach, the directions cluster about one axis."""
    rows = evidence.rows
    scatter = 1 - rows.direction @ normalise(rows.direction.sum(axis=0))
    cost = np.interp(scatter, *_SCATTER_COST)
    yield Correction(
        _replace_directions(evidence, rows.has_contact, cost), cost=2 * _PARAMETER_COST
    )


def _set_radius(evidence: Evidence) -> Corrections:
    rows = evidence.rows
    radius = float(np.median(rows.rolling_radius.repeat(rows.rolling_count)))
    yield Correction(evidence.edit_scene("fingers", radius=radius), 1000 * radius)


def _lower_fingers(evidence: Evidence) -> Corrections:
    yield Correction(replace(evidence, clearance=0.0), evidence.clearance)


def _remove_object(evidence: Evidence) -> Corrections:
    yield Correction(evidence.edit_rows(has_contact=evidence.rows.has_contact & False))


def _reject_estimate(evidence: Evidence, bound_index: int) -> Corrections:
    assert evidence.estimate is not None
    rejected = replace(evidence.estimate, status=Status.POOR_FIT)
    yield Correction(replace(evidence, estimate=rejected), evidence.bounds[bound_index])


HYPOTHESES = (
    Hypothesis(
        symptoms.score_long_travel,
        _scale_lengths,
        Response.REFUSE,
        "a finger travels {value:.0f} m. Positions must be in metres; are these millimetres or "
        "centimetres? If so, set recording.length_unit.",
    ),
    Hypothesis(
        symptoms.score_slow_travel,
        _scale_time,
        Response.REPAIR,
        "the time column was read as {value}, since as seconds the fingers would barely move. "
        "Set recording.time_unit to confirm or correct that.",
        _repair_time,
    ),
    Hypothesis(
        symptoms.score_high_contact,
        _raise_table,
        Response.REFUSE,
        "contacts lie {value:.3g} m above the table, but object.size is at most "
        "{scene.object.size[1]:g} m. Check the table's height (table.origin), the tip's offset "
        "from the flange (fingers.tip), and that positions are in metres, or raise object.size.",
    ),
    Hypothesis(
        symptoms.score_table_penetration,
        _lower_table,
        Response.REFUSE,
        "a fingertip's centre is at z = {value:.4f} m, so with a radius of "
        "{scene.fingers.radius:g} m it is inside the table. Check the table's height "
        "(table.origin), the tip's offset (fingers.tip), and fingers.radius (is it the diameter?).",
    ),
    Hypothesis(
        symptoms.score_early_flag,
        _invert_flag,
        Response.REFUSE,
        "the contact flag is inverted: it is 1 during the approach, and 0 once the finger touches. "
        "Swap 0 and 1 in the contact column.",
    ),
    Hypothesis(
        symptoms.score_early_flag,
        _release_flag,
        Response.REFUSE,
        "the contact flag is stuck at 1, even during the approach. If it comes from a force "
        "threshold, remove the force's bias (tare the sensor) or leave out the contact column.",
    ),
    Hypothesis(
        symptoms.score_false_run,
        _discard_false_runs,
        Response.REPAIR,
        "a run of false contacts was ignored, since the finger went straight through it "
        "undisturbed. Check the sensor's threshold.",
        _repair_false_runs,
    ),
    Hypothesis(
        symptoms.score_silence,
        _discard_silence,
        Response.DISTRUST,
        "the sensor is dead: it gives no reading or no contact, while the finger may be pushing "
        "the object. Check the sensor and its threshold, and record these actions again.",
    ),
    Hypothesis(
        symptoms.score_unloaded_contact,
        _discard_forces,
        Response.DISTRUST,
        "the force is frozen: it is the same in contact as in free space. Check the sensor, or "
        "leave out fx, fy and fz to fit from the contact flag alone.",
    ),
    Hypothesis(
        symptoms.score_lead,
        _shift_readings,
        Response.DISTRUST,
        "the {value}, going by when the finger stops. Put both streams on one clock; if they "
        "are, make the robot stop sooner.",
    ),
    Hypothesis(
        symptoms.score_pulling,
        _negate_axes,
        Response.REFUSE,
        "the {vectors} point into the object, so their sign or frame is wrong. They must point "
        "into the finger, in the frame of the positions: {value}. For forces, "
        "recording.force_sign and recording.force_rotation can do that.",
    ),
    Hypothesis(
        symptoms.score_obliquity,
        _rotate_directions,
        Response.DISTRUST,
        "the {vectors} are in a rotated frame: {value} makes them oppose the motion. Express them "
        "in the frame of the positions; for forces, set recording.force_rotation.",
    ),
    Hypothesis(
        symptoms.score_pulling,
        _discard_repeats,
        Response.DISTRUST,
        "the {vectors} are frozen: they are the same whichever way the finger comes. Check the "
        "sensor, or leave out their columns to fit from the contact flag alone.",
    ),
    Hypothesis(
        symptoms.score_pulling,
        _discard_directions,
        Response.DISTRUST,
        "the {vectors} do not oppose the motion, and no fixed rotation makes them. They may be in "
        "the sensor's moving frame: express them in the frame of the positions.",
    ),
    Hypothesis(
        symptoms.score_rolling,
        _set_radius,
        Response.DISTRUST,
        "the fingertip rolls over edges as if its radius were {value:.1f} mm, but fingers.radius "
        "is {scene.fingers.radius:g} m. Correct it, unless it is the edges that are rounded.",
    ),
    Hypothesis(
        symptoms.score_clearance,
        _lower_fingers,
        Response.WIDEN,
        "no fingertip came within {value:.3f} m of the table, so the object's lower part is a "
        "guess. If the flange was logged and not the tip, subtract the tip's offset from z, or set "
        "fingers.tip for a log with orientations. Otherwise check table.origin, or touch lower.",
    ),
    Hypothesis(
        symptoms.score_absence,
        _remove_object,
        Response.DISTRUST,
        "the fingers pass where the object was, and touch nothing. It was removed, or has "
        "fallen or been moved away, or every sensor has failed. "
        "Put it back, or fit only the earlier actions.",
    ),
    Hypothesis(
        symptoms.score_size,
        lambda evidence: _reject_estimate(evidence, 0),
        Response.DISTRUST,
        "the estimate is {value:.3f} m across, outside object.size = {scene.object.size} m. "
        "Correct object.size, or check the positions' unit and fingers.radius.",
    ),
    Hypothesis(
        symptoms.score_support,
        lambda evidence: _reject_estimate(evidence, 1),
        Response.DISTRUST,
        "the estimate's lowest point is at z = {value:.3f} m, so it does not rest on the table. "
        "Check the table's height (table.origin).",
    ),
)
