"""Reduce an action to keyframes: the few samples at which the object needs a pose of its own.

Nothing moves while nothing touches, and a held contact repeats one measurement. So the number of
keyframes follows the fingers' travel in contact, whatever the sample rate.
"""

from typing import Any, NamedTuple

import numpy as np
from trimesh import unitize

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.touches import FingerTrack, track_finger
from tactex.estimation.noise import Noise
from tactex.scene import Scene
from tactex.touch_log import Action

_MIN_FREE_SPACING = 4e-3  # metres between free-space samples


class Contacts(NamedTuple):
    """A finger's mean reading at a keyframe. The rows of one touch are consecutive."""

    pose: np.ndarray  # (n,) index
    finger: np.ndarray  # (n,)
    is_first: np.ndarray  # (n,) of its touch
    is_inferred: np.ndarray  # (n,) not reported, so it shows a push but not the surface
    is_unoriented: np.ndarray  # (n,) a bare hit, whose normal is guessed from the other contacts
    centre: np.ndarray  # (n, 3) of the fingertip, in the world frame
    normal: np.ndarray  # (n, 3)
    position_sigma: np.ndarray  # (n,) metres
    normal_sigma: np.ndarray  # (n,) radians
    advance_sigma: np.ndarray  # (n,) metres along the normal since the previous row
    turn_sigma: np.ndarray  # (n, 3) radians of the normal's rotation since the previous row


_NO_CONTACTS = Contacts._make(
    [
        *np.zeros((2, 0), int),
        *np.zeros((3, 0), bool),
        *np.zeros((2, 0, 3)),
        *np.zeros((3, 0)),
        np.zeros((0, 3)),
    ]
)


class Pushes(NamedTuple):
    """What each finger did between a keyframe and the one before. Axes: (keyframes, fingers)."""

    centre: np.ndarray  # (k, f, 3) halfway
    normal: np.ndarray  # (k, f, 3) halfway; zero without a push
    travel: np.ndarray  # (k, f, 3)
    is_force: np.ndarray  # (k, f) `normal` includes friction
    direction_sigma: np.ndarray  # (k, f) radians
    advance: np.ndarray  # (k, f) metres of travel into the surface that noise does not explain
    touch_advance: np.ndarray  # (k, f) its total over the touch
    slide: np.ndarray  # (k, f) metres of travel along the surface
    impact_speed: np.ndarray  # (k, f) m/s, if the touch begins or ends in this step
    impact_limit: np.ndarray  # (k, f) metres that the object can move between two samples
    depth: np.ndarray  # (k, f) metres advanced since the touch began; zero once it has ended
    jump_sigma: np.ndarray  # (k, f) metres of motion that no finger caused; see `memory`


class FreeSamples(NamedTuple):
    """Positions at which a finger touched nothing."""

    pose: np.ndarray  # (m,) index of the last pose before it
    finger: np.ndarray  # (m,)
    centre: np.ndarray  # (m, 3)
    sigma: np.ndarray  # (m,) metres


class Keyframes(NamedTuple):
    """Pose 0 is the one before the first keyframe, and pose k + 1 is that of keyframe k."""

    action: np.ndarray  # (k,) index in the log
    sample: np.ndarray  # (k,) index in that action
    contacts: Contacts
    pushes: Pushes
    free: FreeSamples

    @classmethod
    def from_rest(cls, finger_count: int) -> Keyframes:
        """Return one keyframe before the first action, whose index is −1."""
        free = FreeSamples(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3)), np.zeros(0))
        return cls(np.array([-1]), np.array([0]), _NO_CONTACTS, _make_pushes(1, finger_count), free)

    def append(self, later: Keyframes) -> Keyframes:
        count = len(self.sample)
        contacts = later.contacts._replace(pose=later.contacts.pose + count)
        free = later.free._replace(pose=later.free.pose + count)
        return concatenate([self, later._replace(contacts=contacts, free=free)])

    def orient_hits(self) -> Keyframes:
        """Point the normal of each bare hit away from the middle of all contacts."""
        centre, is_unoriented = self.contacts.centre, self.contacts.is_unoriented
        if not is_unoriented.any():
            return self
        lower, upper = centre.min(axis=0) * [1, 1, 0], centre.max(axis=0)
        # Within the contacts' bounding box, the nearest face decides.
        offset = (2 * centre - lower - upper) / (upper - lower + _MIN_FREE_SPACING)
        guess = unitize(offset * np.abs(offset) + [0, 0, 1e-6])
        normal = np.where(is_unoriented[:, None], guess, self.contacts.normal)
        return self._replace(contacts=self.contacts._replace(normal=normal))


def concatenate[T](tables: list[T]) -> T:
    """Join the rows of equal named tuples of arrays, which may be nested."""
    parts: Any = tables
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)  # type: ignore[return-value]
    return type(parts[0])(*(concatenate(list(column)) for column in zip(*parts, strict=True)))


def select_rows[T](table: T, rows: np.ndarray | slice) -> T:
    columns: Any = table
    return type(columns)(*(column[rows] for column in columns))


def reduce_action(
    action: Action, action_index: int, scene: Scene, noise: Noise, config: EstimatorConfig
) -> Keyframes:
    """The last keyframe has no contact: it is the rest that follows the action."""
    friction = scene.object.finger_friction or config.friction
    tracks = [
        track_finger(action, finger, scene.fingers.radius, noise, friction, config)
        for finger in range(action.contact.shape[1])
    ]
    chosen = {
        int(track.sample[index])
        for track in tracks
        for touch in track.touches
        for index in _choose_keyframes(track, touch, noise, config)
    }
    keys = np.array([*sorted(chosen), len(action.time)])
    pushes = _make_pushes(len(keys), len(tracks))
    contacts = [_NO_CONTACTS]
    for finger, track in enumerate(tracks):
        for touch in track.touches:
            contacts.append(_reduce_touch(track, touch, finger, keys, pushes, noise, config))
    free = [
        _thin_free_samples(track, finger, keys, pushes, scene.fingers.radius, noise, config)
        for finger, track in enumerate(tracks)
    ]
    return Keyframes(
        np.full(len(keys), action_index),
        keys.clip(max=len(action.time) - 1),
        concatenate(contacts),
        pushes,
        concatenate(free),
    )


def _make_pushes(*shape: int) -> Pushes:
    return Pushes(*np.zeros((3, *shape, 3)), *np.zeros((len(Pushes._fields) - 3, *shape)))


def _choose_keyframes(
    track: FingerTrack, touch: np.ndarray, noise: Noise, config: EstimatorConfig
) -> list[int]:
    """Return the touch's ends, and a contact whenever the position or the normal has changed."""
    position, normal = track.position[touch], track.normal[touch]
    length = np.linalg.norm(np.ptp(position, axis=0))
    widest = min(length / config.keyframes_per_touch, config.max_keyframe_spacing)
    spacing = max(config.keyframe_spacing, 8 * noise.position, widest)
    angle_sigma = np.hypot(track.normal_noise[touch], track.normal_bias[touch]).max()
    features = np.hstack([position / spacing, normal / max(config.keyframe_turn, 6 * angle_sigma)])
    keys = [0, int(track.is_inferred[touch[0]])]
    while (
        is_changed := np.linalg.norm(features[keys[-1] :] - features[keys[-1]], axis=1) > 1
    ).any():
        keys.append(keys[-1] + is_changed.argmax())
    return list(touch[[*keys, -1 - int(track.is_inferred[touch[-1]]), -1]])


class _Means(NamedTuple):
    """A touch's mean readings at the keyframes that it spans."""

    key: np.ndarray  # (n,) the keyframe's index
    reading: np.ndarray  # (n,) the nearest reading's index in the track
    is_inferred: np.ndarray
    is_remote: np.ndarray  # inferred, and further along the surface than any gap in a touch
    centre: np.ndarray
    normal: np.ndarray
    force: np.ndarray  # the force's direction
    position_sigma: np.ndarray
    angle_noise: np.ndarray  # what averaging leaves of the normal's noise
    bias: np.ndarray  # and the error that it cannot reduce


def _average_readings(
    track: FingerTrack, touch: np.ndarray, keys: np.ndarray, noise: Noise, config: EstimatorConfig
) -> _Means:
    sample, position = track.sample[touch], track.position[touch]
    key = np.flatnonzero((keys >= sample[0]) & (keys <= sample[-1]))
    nearest = _find_nearest(sample, keys[key])
    index = touch[nearest]
    # At another finger's keyframe this one may have no reading, and its contact is inferred.
    is_inferred = track.is_inferred[index] | (sample[nearest] != keys[key])
    at_key = track.position[_find_nearest(track.sample, keys[key])]
    # A reading joins the nearest keyframe if it differs from it by no more than noise.
    owner = _find_nearest(keys[key], sample)
    distance = np.linalg.norm(position - at_key[owner], axis=1)
    is_member = (distance <= 6 * noise.position + config.position_floor) & ~track.is_inferred[touch]
    member = (is_member & (owner == np.c_[: len(key)])).astype(float)
    count = member.sum(axis=1)
    centre = np.where(count[:, None] > 0, member @ position / count.clip(min=1)[:, None], at_key)
    position_sigma = np.hypot(noise.position / np.sqrt(count.clip(min=1)), config.position_floor)
    member[count == 0, nearest[count == 0]] = 1.0
    is_repeat = np.r_[False, (np.diff(track.normal[touch], axis=0) == 0).all(axis=1)]
    precision = member / (track.normal_noise[touch] ** 2 + config.normal_floor**2)
    normal, force = (
        unitize(precision @ track.normal[touch]),
        unitize(precision @ track.force_direction[touch]),
    )
    angle_noise = np.maximum(precision @ ~is_repeat, precision.max(axis=1)) ** -0.5
    angle_noise = angle_noise.clip(min=config.normal_floor)
    # An inferred normal is that of the nearest reading, and may have turned since.
    offset = centre[:, None] - track.position[touch[~track.is_inferred[touch]]]
    slide = is_inferred * np.linalg.norm(np.cross(offset, normal[:, None]), axis=-1).min(axis=1)
    turn = config.surface_curvature * slide
    bias = np.maximum(track.normal_bias[index], is_inferred * turn.clip(config.keyframe_turn, 1))
    is_remote = slide > config.max_gap_length
    return _Means(
        key, index, is_inferred, is_remote, centre, normal, force, position_sigma, angle_noise, bias
    )


def _reduce_touch(
    track: FingerTrack,
    touch: np.ndarray,
    finger: int,
    keys: np.ndarray,
    pushes: Pushes,
    noise: Noise,
    config: EstimatorConfig,
) -> Contacts:
    """Return the touch's contacts, and write its rows of `pushes`."""
    means = _average_readings(track, touch, keys, noise, config)
    key, index, is_inferred, is_remote, centre, normal, force, position_sigma, angle_noise, bias = (
        means
    )
    travel, middle = np.diff(centre, axis=0), unitize(normal[1:] + normal[:-1])
    advance = -np.vecdot(travel, middle)
    slide = np.linalg.norm(travel + advance[:, None] * middle, axis=1)
    turn = np.linalg.norm(np.diff(normal, axis=0), axis=1)
    step_noise, step_bias = _hypot_pairs(angle_noise), np.maximum(bias[1:], bias[:-1])
    # The mean normal is exact on a circular arc. On other curves it errs by part of the turn.
    tilt = np.sqrt(step_noise**2 / 4 + (turn**2 - 2 * step_noise**2).clip(min=0) / 16)
    noise_sigma = np.hypot(_hypot_pairs(position_sigma), slide * tilt)
    is_unreported = is_inferred[:-1] | is_inferred[1:]
    bias_sigma = np.hypot(
        slide * step_bias, is_unreported * advance * np.hypot(1 / 8, step_bias**2)
    )
    advance_sigma = np.hypot(noise_sigma, bias_sigma)
    # The normal turns only as the finger slides, and rises little unless the finger does too.
    curvature = [*2 * [config.surface_curvature], config.vertical_curvature]
    turn_limit = np.outer(slide, curvature) + np.abs(travel) * [0, 0, config.surface_curvature]
    turn_sigma = np.hypot(np.hypot(step_noise, step_bias)[:, None], turn_limit)

    # Soft thresholding: an advance that noise explains is no evidence that the object moved.
    # Steps that press are tested together. In one that slides, the surface's shape may mimic it.
    least = np.minimum(-np.vecdot(travel, normal[1:]), -np.vecdot(travel, normal[:-1]))
    is_press = slide < np.maximum(2 * least, config.max_gap_length)
    is_press &= ~is_remote[1:] & ~is_remote[:-1]
    pressed = advance[is_press]
    total = pressed.clip(min=0).sum() if len(pressed) > 1 and not noise.position else pressed.sum()
    threshold = np.hypot(
        config.advance_threshold * np.linalg.norm(noise_sigma[is_press]),
        slide[is_press] @ step_bias[is_press],
    )
    share = _compute_shrinkage(total, threshold)
    shares = _compute_shrinkage(least * ~is_unreported, config.advance_threshold * advance_sigma)
    shares[is_press] = share
    depth = shares * np.hypot(advance, advance_sigma)
    scale = depth + config.slide_error * slide

    rows = np.s_[key[1:], finger]
    pushes.centre[rows], pushes.normal[rows] = (
        (centre[1:] + centre[:-1]) / 2,
        unitize(force[1:] + force[:-1]),
    )
    pushes.travel[rows], pushes.advance[rows], pushes.slide[rows] = (
        travel,
        scale,
        slide * (1 - shares),
    )
    pushes.touch_advance[rows], pushes.depth[rows] = scale.sum(), depth.cumsum()

    # The impact comes before the first keyframe, and the object may coast on after the last.
    speeds = (
        track.compute_closing_speed(max(touch[0] - 1, 0), normal[0], 1 + (noise.position > 0)),
        track.compute_closing_speed(touch[-1], normal[-1], 2) * share * (len(touch) > 1),
    )
    period = track.time[touch[0]] - track.time[max(touch[0] - 1, 0)]
    for row, end, speed in zip((key[-1] + 1, key[0]), (-1, 0), speeds[::-1], strict=True):
        speed *= np.linalg.norm(normal[end, :2])
        pushes.centre[row, finger], pushes.normal[row, finger] = centre[end], force[end]
        pushes.impact_speed[row, finger] = speed
        pushes.impact_limit[row, finger] = config.impact_share * speed * period
    pushes.depth[key[0] : key[-1] + 1, finger] += pushes.impact_limit[key[0], finger]
    rows = np.s_[key[0] : key[-1] + 2, finger]
    pushes.is_force[rows] = track.is_force[index[-1]]
    pushes.direction_sigma[rows] = np.median(np.hypot(angle_noise, bias * ~track.is_force[index]))
    return Contacts(
        key + 1,
        np.full(len(key), finger),
        np.arange(len(key)) == 0,
        is_inferred,
        ~normal.any(axis=1),
        centre,
        normal,
        position_sigma,
        np.hypot(angle_noise, bias * np.sqrt(len(key))),
        np.r_[np.inf, advance_sigma],
        np.vstack([np.full(3, np.inf), turn_sigma]),
    )


def _compute_shrinkage(value: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """Return the share of `value` that the non-negative garrote keeps."""
    return np.maximum(1 - (threshold / np.maximum(value, 1e-12)) ** 2, 0.0)


def _find_nearest(sorted_values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    return np.searchsorted((sorted_values[1:] + sorted_values[:-1]) / 2, queries)


def _hypot_pairs(sigma: np.ndarray) -> np.ndarray:
    return np.hypot(sigma[1:], sigma[:-1])


def _thin_free_samples(
    track: FingerTrack,
    finger: int,
    keys: np.ndarray,
    pushes: Pushes,
    radius: float,
    noise: Noise,
    config: EstimatorConfig,
) -> FreeSamples:
    """Keep the last free sample in each cell of a grid."""
    index = np.flatnonzero(track.is_free)[::-1]
    spacing = max(0.7 * radius, _MIN_FREE_SPACING)
    cell = np.floor((track.position[index] - track.position[index[:1]]) / spacing)
    index = index[np.unique(cell, axis=0, return_index=True)[1]]
    pose = np.searchsorted(keys, track.sample[index], side="right")
    motion = pushes.advance.sum(axis=1)[pose] * ~np.isin(track.sample[index], keys)
    sigma = np.sqrt(noise.position**2 + (3 * config.position_floor) ** 2 + motion**2)
    return FreeSamples(pose, np.full(len(index), finger), track.position[index], sigma)
