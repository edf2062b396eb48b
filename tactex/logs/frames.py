"""Express positions at the fingertip's centre, and forces on the finger in the base frame."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from tactex.errors import InputError
from tactex.logs.rows import FORCE, POSITION
from tactex.logs.streams import get_rotations
from tactex.scene import Recording
from tactex.spreadsheet import Source

APPROACH_LENGTH = 2e-3  # metres of free travel that give the direction of an approach
_ONSET_ROW_COUNT = 3  # whose forces give the direction of a touch
_MIN_AGREEMENT = 0.3  # mean cosine between the force and the reversed approach
_MIN_ADVANTAGE = 0.05  # of that mean, beyond two standard errors, that rejects a convention
_MIN_TOUCH_COUNT = 3  # that can reject every convention


def apply_tip(rows: pd.DataFrame, tip: tuple[float, ...], source: Source) -> pd.DataFrame:
    if any(tip) and "rotvec_x" in rows:
        rows[POSITION] += _get_orientations(rows, source).apply(tip)
    elif any(tip):
        source.notes.append(
            "fingers.tip is unused: the log has no orientation, so x, y, z are taken as the "
            "fingertip's centre. If they are not, set table.origin to match them."
        )
    return rows


def _get_orientations(rows: pd.DataFrame, source: Source) -> Rotation:
    if "rotvec_x" not in rows:
        raise InputError(f"{source.name}: a force in the tool's frame needs columns qx, qy, qz, qw")
    source.reject_rows(
        rows.rotvec_x.isna().set_axis(rows.row), lambda _: "the orientation is empty"
    )
    return get_rotations(rows)


def transform_forces(
    rows: pd.DataFrame, frame: str, sign: int, recording: Recording, source: Source
) -> pd.DataFrame:
    force = sign * rows[FORCE].to_numpy()
    if any(recording.force_rotation):
        force = Rotation.from_rotvec(recording.force_rotation).apply(force)
    if frame == "tool":
        force = _get_orientations(rows, source).apply(force)
    return rows.assign(**dict(zip(FORCE, force.T, strict=True)))


def infer_force_convention(
    rows: pd.DataFrame, recording: Recording, format_frame: str | None, source: Source
) -> tuple[str, int]:
    """Return the frame and sign in which the force at each first contact opposes the approach.

    The scene's values are binding. `format_frame`, which the file implies, only breaks a tie.
    """
    frames = ["base", "tool"] if "rotvec_x" in rows and rows.rotvec_x.notna().all() else ["base"]
    frames = [recording.force_frame] if recording.force_frame else frames
    signs = [recording.force_sign] if recording.force_sign else [1, -1]
    conventions = [(frame, sign) for frame in frames for sign in signs]
    onsets, retreats = _find_onsets(rows)
    if len(conventions) == 1 or not onsets:
        return format_frame if format_frame in frames else frames[0], signs[0]
    directions = {}
    for convention in conventions:
        force = transform_forces(rows, *convention, recording, source)[FORCE].fillna(0.0).to_numpy()
        total = np.array([force[onset : onset + _ONSET_ROW_COUNT].sum(axis=0) for onset in onsets])
        directions[convention] = total / np.linalg.norm(total, axis=1, keepdims=True).clip(1e-12)
    cosines = pd.DataFrame({key: np.vecdot(each, retreats) for key, each in directions.items()})
    best = cosines.mean().idxmax()
    deficits = cosines.rsub(cosines[best], axis=0)
    is_plausible = deficits.mean() <= 2 * deficits.sem().fillna(0.0) + _MIN_ADVANTAGE
    plausible = [each for each in conventions if is_plausible[each]]
    plausible = [each for each in plausible if each[0] == format_frame] or plausible
    frame, sign = plausible[0]
    is_unique = all(
        np.abs(directions[each] - directions[frame, sign]).max() < 0.05 for each in plausible
    )
    is_supported = cosines[best].mean() > _MIN_AGREEMENT or len(onsets) < _MIN_TOUCH_COUNT
    if not (is_unique and is_supported):
        scores = [f"{key[0]} frame, sign {key[1]:+d}: {cosines[key].mean():.2f}" for key in cosines]
        cause = "are ambiguous" if is_supported else "match the motion in no frame and sign"
        raise InputError(
            f"{source.name}: the forces {cause}. Over {len(onsets)} touches, the mean cosine with "
            f"the reversed approach is, for {'; '.join(scores)}. Set recording.force_frame and "
            "recording.force_sign in the scene, and recording.force_rotation for a rotated sensor."
        )
    if (frame, sign) != (recording.force_frame or format_frame or "base", signs[0]):
        source.notes.append(
            f'The forces oppose the motion with force_frame = "{frame}" and force_sign = {sign}, '
            "so they are read that way."
        )
    return frame, sign


def _find_onsets(rows: pd.DataFrame) -> tuple[list[int], np.ndarray]:
    """Return the first contacts that follow free travel, and (n, 3) that travel's reverse."""
    position, is_contact = rows[POSITION].to_numpy(), (rows.contact == 1).to_numpy()
    is_boundary = is_contact | (rows.track.diff() != 0).to_numpy()
    onsets, retreats, track = [], [], rows.track.to_numpy()
    for start, onset in pairwise(np.flatnonzero(is_boundary).tolist()):
        if is_contact[onset] and track[start] == track[onset]:
            offsets = position[start + is_contact[start] : onset] - position[onset]
            for offset in offsets[np.linalg.norm(offsets, axis=1) > APPROACH_LENGTH][-1:]:
                onsets.append(onset)
                retreats.append(offset / np.linalg.norm(offset))
    return onsets, np.array(retreats)
