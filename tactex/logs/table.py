"""Recognise touches on the table, and check the scene's table height against them."""

from dataclasses import replace

import numpy as np

from tactex.errors import InputError
from tactex.scene import Scene
from tactex.spreadsheet import Source
from tactex.touch_log import TouchLog

_HEIGHT_TOLERANCE = 1e-3  # metres, besides the scene's position errors
_DESCENT_LAG = 5  # samples before a contact, at which a descending probe is higher
_MIN_UPWARD_COSINE = 0.7  # between a force and the table's normal, for friction up to 1


def remove_table_touches(log: TouchLog, scene: Scene, source: Source) -> TouchLog:
    """Clear the contacts with the table. Raises if they put it at another height than `scene`."""
    if not log.has_contact:
        return log
    up = np.divide(scene.table.normal, np.linalg.norm(scene.table.normal))
    position, is_present, is_contact, direction = (
        np.concatenate([getattr(action, name) for action in log.actions])
        for name in ("position", "present", "contact", "direction")
    )
    clearance = (position - scene.table.origin) @ up - scene.fingers.radius
    tolerance = _HEIGHT_TOLERANCE + (scene.sensor.position_offset or 0.0)
    tolerance += 3 * (scene.sensor.position_noise or 0.0)
    is_upward = is_contact & (direction @ up > _MIN_UPWARD_COSINE)
    is_onset = np.roll(is_present & ~is_contact, 1, axis=0)
    is_landing = is_upward & is_onset & (clearance < np.roll(clearance, _DESCENT_LAG, axis=0))
    is_lowest = is_landing & (clearance < clearance[is_present].min() + 2 * tolerance)
    if is_lowest.any() and abs(height := float(np.median(clearance[is_lowest]))) > tolerance:
        is_sideways = is_contact & ~is_upward
        if not _is_beside(position[is_lowest], position[is_sideways], up, scene.fingers.radius):
            return log
        origin = (scene.table.origin + height * up).round(4).tolist()
        cause = (
            f"the lowest touches, beside the object, meet a level surface {1000 * abs(height):.1f} "
            f"mm {'above' if height > 0 else 'below'} the scene's table. If that is the table, set "
            f"table.origin = {origin}, or correct fingers.tip or fingers.radius."
        )
        if height < 0 or "origin" not in scene.table.model_fields_set:
            advice = " If it is part of the object, state table.origin." if height > 0 else ""
            raise InputError(f"{source.name}: {cause}{advice}")
        source.notes.append(f"T{cause[1:]}")
        return log
    is_table = (is_upward | is_contact & ~direction.any(axis=-1)) & (np.abs(clearance) <= tolerance)
    if not is_table.any():
        return log
    masks = np.split(is_table, np.cumsum([len(action.time) for action in log.actions])[:-1])
    numbers = [str(number) for number, mask in enumerate(masks, 1) if mask.any()]
    source.notes.append(
        f"The table is touched in action {', '.join(numbers)}, at a height of "
        f"{1000 * np.median(clearance[is_table]):+.1f} mm. Those contacts are not fitted."
    )
    actions = (
        replace(
            action,
            contact=action.contact & ~mask,
            normal=action.normal * ~mask[..., None],
            force=action.force * ~mask[..., None],
        )
        for action, mask in zip(log.actions, masks, strict=True)
    )
    return replace(log, actions=tuple(actions))


def _is_beside(points: np.ndarray, others: np.ndarray, up: np.ndarray, margin: float) -> bool:
    """Whether, seen from above, one of `points` lies farther out than all `others` by `margin`."""
    if not len(others):
        return False
    offsets = points - others.mean(axis=0)
    offsets -= np.outer(offsets @ up, up)
    distance = np.linalg.norm(offsets, axis=1)
    outward = offsets[distance.argmax()] / max(distance.max(), 1e-12)
    return bool(distance.max() > ((others - others.mean(axis=0)) @ outward).max() + margin)
