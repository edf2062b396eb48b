"""Keep approaches within `workspace.max_speed` and `workspace.max_force`."""

import numpy as np

from tactex.errors import InputError
from tactex.scene import Scene
from tactex.touch_log import Action, TouchLog

PEAK_SPEED_RATIO = 1.5  # of a cubic rest-to-rest line, to its mean speed
_MAX_PENETRATION = 0.04  # metres inside an object that is larger than expected
_ARM_STIFFNESS, _ARM_MASS = 2e4, 1.0  # N/m and kg at the fingertip, where the scene has none
_STOP_LATENCY = 0.01  # seconds from contact until a guarded robot stops its target
_RESPONSE_TIME = 0.06  # seconds after contact at which the apparent stiffness is measured
_GUARDED_TOUCH_DURATION = 0.15  # seconds; a compliant press lasts longer
_MIN_TOUCH_COUNT = 3  # that show how a robot behaves
_RECENT_ACTION_COUNT = 8  # keeps the cost of an action constant


def compute_speed_limit(scene: Scene, log: TouchLog | None = None) -> float:
    """Return the highest speed, in m/s, that any point of an approach may have.

    A guarded fingertip of stiffness k and mass m that meets a rigid, clamped object at speed v
    peaks at a force of at most Z v, with the impedance Z = k × latency + √(k m). A larger ratio of
    force to speed in `log` replaces Z.
    """
    if scene.actions.motion != "guarded":
        return scene.workspace.max_speed
    stiffness, mass = scene.fingers.stiffness or _ARM_STIFFNESS, scene.fingers.mass or _ARM_MASS
    impedances = [stiffness * _STOP_LATENCY + np.sqrt(stiffness * mass)]
    impedances += [force.max() / speed for _, force, speed, _ in _list_touches(log or TouchLog())]
    return min(scene.workspace.max_speed, scene.workspace.max_force / max(impedances))


def compute_max_length(scene: Scene, log: TouchLog | None = None) -> float:
    """Return the length, in metres, of the longest line that keeps to the speed limit."""
    return compute_speed_limit(scene, log) * scene.actions.duration / PEAK_SPEED_RATIO


def check_compliance(scene: Scene, log: TouchLog) -> None:
    """Raise `InputError` if the robot must yield at contact, and the scene or `log` denies it."""
    if scene.actions.motion != "guarded" and (evidence := _find_stiffness_evidence(scene, log)):
        raise InputError(
            f'{evidence}, but actions.motion = "{scene.actions.motion}" ends inside the object and '
            f"needs a compliant robot to keep within workspace.max_force "
            f'({scene.workspace.max_force:g} N). Set actions.motion = "guarded", and make the '
            "robot stop at contact."
        )


def _find_stiffness_evidence(scene: Scene, log: TouchLog) -> str | None:
    limit, stated = scene.workspace.max_force / _MAX_PENETRATION, scene.fingers.stiffness
    if stated and stated > limit:
        return f"fingers.stiffness is {stated:g} N/m, above {limit:g} N/m"
    touches = _list_touches(log)
    # The median over three readings ignores the spike of an impact.
    held = max((np.median(np.sort(force)[-3:]) for _, force, _, _ in touches), default=0.0)
    if held > scene.workspace.max_force:
        return f"the log shows a force of {held:.0f} N"
    if stated or not touches:
        return None
    if (apparent := np.median([stiffness for *_, stiffness in touches])) > limit:
        return f"the log shows a stiffness of about {apparent:.0f} N/m"
    is_brief = all(duration < _GUARDED_TOUCH_DURATION for duration, *_ in touches)
    has_normal = any(action.has_normal.any() for action in log.actions[-_RECENT_ACTION_COUNT:])
    if is_brief and not has_normal and len(touches) >= _MIN_TOUCH_COUNT:
        return "the log shows a probe that stops at contact"
    return None


def _list_touches(log: TouchLog) -> list[tuple[float, np.ndarray, float, float]]:
    return [
        _measure_touch(action, finger)
        for action in log.actions[-_RECENT_ACTION_COUNT:]
        for finger in np.flatnonzero(action.contact.any(axis=0))
    ]


def _measure_touch(action: Action, finger: int) -> tuple[float, np.ndarray, float, float]:
    """Return its duration, forces (n,), the speed before it, and the apparent stiffness.

    That is the force `_RESPONSE_TIME` after contact, over how far the finger then lags behind the
    motion that it had. Without forces, or without a sample before the contact, the results are 0.
    """
    is_present = action.present[:, finger]
    time, position, force, is_contact, is_sensed = (
        action.time[is_present],
        *(
            each[is_present, finger]
            for each in (action.position, action.force, action.contact, action.sensed)
        ),
    )
    onset, duration = time[is_contact.argmax()], np.ptp(time[is_contact]) if is_contact.any() else 0
    is_unloaded = is_sensed & (time < onset)
    if not is_unloaded.any() or not is_contact.any():
        return duration, np.zeros(1), np.inf, 0.0
    force = force - np.median(force[is_unloaded], axis=0)
    magnitude = np.linalg.norm(force, axis=1)
    times = onset + _RESPONSE_TIME * np.array([-3, 0, 1])
    before, at, after = np.transpose([np.interp(times, time, each) for each in position.T])
    travel = (at - before) / 3
    lag = np.linalg.norm(at + travel - after)
    is_response = is_contact & (np.abs(time - times[-1]) < _RESPONSE_TIME / 2)
    response = np.median(magnitude[is_response]) if is_response.any() else 0.0
    speed = np.linalg.norm(travel) / _RESPONSE_TIME
    return duration, magnitude[is_contact], max(speed, 1e-3), response / max(lag, 1e-4)
