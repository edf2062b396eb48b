"""Routes that go round the object, and the checks that every command must pass.

Points are in the robot's frame, a row for each finger. `parked` are the fingers not in use.
"""

from dataclasses import replace
from itertools import combinations, pairwise, permutations, product

import numpy as np

from tactex.errors import InputError
from tactex.frames import Change
from tactex.planning.actions import FINGER_SPACING, Approach, advance, closest, room
from tactex.planning.limits import PEAK_SPEED_RATIO, compute_speed_limit
from tactex.scene import Scene

_LEAST_SPACING = 2.2  # radii: under the planners' own, which a measured position may miss
_SAMPLES_PER_SEGMENT = 32  # at which a path is checked; even, to include the peak of a cubic
_RELEASE_DURATION = 0.25  # least seconds in which a retreat rejoins its path
_NEGLIGIBLE = 1e-3  # metres
_ROUNDING = 1e-9
_FASTEST_DURATION = 0.05  # seconds a move, in the public configuration of dairlib's controller
_TEST_MOVE_LENGTH = 0.008  # metres


def require_workspace(scene: Scene) -> None:
    """Raise unless `scene` limits where the fingers may go."""
    if scene.workspace.lower is None:
        raise InputError(
            "refused: a robot moves only within limits. Give the scene a [workspace] with lower "
            "and upper."
        )


def compute_min_duration(scene: Scene, origin: np.ndarray, target: np.ndarray) -> float:
    """Seconds that a rest-to-rest cubic needs to stay within `compute_speed_limit`."""
    distance = float(np.linalg.norm(target - origin, axis=1).max())
    return PEAK_SPEED_RATIO * distance / compute_speed_limit(scene)


def compute_safe_distance(scene: Scene) -> float:
    """The longest move that stays within `workspace.max_speed` even if it takes only 50 ms."""
    return (
        scene.workspace.max_speed
        * min(_FASTEST_DURATION, scene.actions.duration)
        / PEAK_SPEED_RATIO
    )


def check_move(scene: Scene, origin: np.ndarray, target: np.ndarray, parked: np.ndarray) -> None:
    """Raise unless the fingers may move straight from `origin` to `target`."""
    require_workspace(scene)
    speeds = PEAK_SPEED_RATIO * np.linalg.norm(target - origin, axis=1) / scene.actions.duration
    _check_targets(scene, target[None], speeds[None])
    _check_spacing(scene, np.array([origin, target]), parked)


def check_approach(scene: Scene, approach: Approach, parked: np.ndarray) -> None:
    """Raise unless every point of `approach`, forwards or backwards, is within the limits."""
    require_workspace(scene)
    if approach.via_points is not None and scene.actions.motion != "path":
        raise InputError(
            f'refused: the approach has via points, but actions.motion is "{scene.actions.motion}"'
        )
    if not (np.diff(approach.times) > 0).all() or len(approach.times) != len(approach.waypoints):
        raise InputError(
            "refused: approach.times must increase, with one for each waypoint, got "
            f"{approach.times.tolist()}"
        )
    positions, velocities = approach.at(_sample_times(approach))
    speeds = np.linalg.norm(velocities, axis=-1)
    _check_targets(scene, positions, speeds * approach.duration / scene.actions.duration)
    speed_limit = compute_speed_limit(scene)
    min_duration = approach.duration * speeds.max() / speed_limit
    if approach.duration < min_duration - _ROUNDING:
        key = "max_force" if speed_limit < scene.workspace.max_speed else "max_speed"
        raise InputError(
            f"refused: approach.duration ({approach.duration:g} s) is under the "
            f"{min_duration:.3g} s that workspace.{key} requires"
        )
    _check_spacing(scene, positions, parked)
    if scene.actions.motion == "guarded":
        # Each finger may stop anywhere on its line, while the others continue.
        length = np.linalg.norm(approach.end - approach.start, axis=1).max()
        stops = np.linspace(
            approach.start, approach.end, 2 + int(4 * length / scene.fingers.radius)
        )
        for stopped, finger in product(stops, range(len(approach.start))):
            lines = approach.waypoints
            lines[:, finger] = stopped[finger]
            _check_spacing(scene, lines, parked)


def plan_retreat(scene: Scene, approach: Approach, positions: np.ndarray) -> Approach:
    """Return the path from `positions` to the nearest point of `approach`, and back along it."""
    times = _sample_times(approach)
    path = approach.at(times)[0]
    index = int(np.sum((path - positions) ** 2, axis=(1, 2)).argmin())
    release = max(_RELEASE_DURATION, compute_min_duration(scene, positions, path[index]))
    retreat = Approach.from_waypoints(
        np.array([positions, *path[index::-1]]), np.r_[0, release + times[index] - times[index::-1]]
    )
    peak_speed = np.linalg.norm(retreat.at(_sample_times(retreat))[1], axis=-1).max()
    slowdown = max(1.0, peak_speed / scene.workspace.max_speed)
    return replace(retreat, duration=slowdown * retreat.duration)


def route(
    scene: Scene, here: np.ndarray, approach: Approach, parked: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Checked waypoints from `here` to the approach's start, and back out afterwards.

    The fingers rise, cross above the object, descend well outside it, and come in along the
    approach's first segment. If they would meet on the way, they cross at different heights. The
    way out begins at the end of a `"line"`. Other motions first return to their start.
    """
    check_approach(scene, approach, parked)
    last = approach.end if scene.actions.motion == "line" else approach.start
    radius, limits = scene.fingers.radius, scene.workspace
    to_robot = Change.robot_from(scene.table)
    height = limits.travel_height or scene.object.size[1] + FINGER_SPACING * radius

    def above(points: np.ndarray, levels: tuple[int, ...]) -> np.ndarray:
        heights = height + FINGER_SPACING * radius * np.array(levels)
        lifted = to_robot.points(np.c_[to_robot.inverse.points(points)[:, :2], heights])
        # Rising from a tilted table must not drift through a wall.
        return np.c_[np.clip(lifted, limits.lower, limits.upper)[:, :2], lifted[:, 2]]

    faults = []
    gates = _gate(scene, approach.seen_through(to_robot.inverse))
    stacks = [(0,) * len(here), *permutations(range(len(here)))]
    for gate, levels in product([to_robot.points(gates), approach.start], stacks):
        over = [above(here, levels), above(gate, levels)]
        way_in = _paced(scene, [here, *over, gate, approach.start])
        way_out = _paced(scene, [last, gate])
        try:
            for origin, target in [*pairwise([here, *way_in]), *pairwise([last, *way_out])]:
                check_move(scene, origin, target, parked)
            return way_in, way_out
        except InputError as fault:
            faults.append(fault)
    raise InputError(
        f"{faults[0]}, on the way over the object at a workspace.travel_height of {height:.3f} m"
    )


def plan_test_move(
    scene: Scene, positions: np.ndarray, parked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Checked start and end of a move that is short enough to be safe at an unknown speed.

    The start is `positions`, clipped to the workspace and `actions.min_height`. The end is above
    it or, where that is refused, to the side and no nearer to the object.
    """
    require_workspace(scene)
    to_robot, limits = Change.robot_from(scene.table), scene.workspace
    safe_distance = compute_safe_distance(scene)
    on_table = to_robot.inverse.points(positions)
    raised = np.maximum(on_table, [-np.inf, -np.inf, scene.actions.min_height])
    start = np.clip(to_robot.points(raised), limits.lower, limits.upper)
    distances = np.linalg.norm(start - positions, axis=1)
    if distances.max() > safe_distance:
        raise InputError(
            f"refused: finger {distances.argmax()} is {1000 * distances.max():.0f} mm outside the "
            "workspace or under actions.min_height. Move it inside before arming."
        )
    check_move(scene, positions, start, parked)

    length, candidates = min(_TEST_MOVE_LENGTH, 0.75 * safe_distance), []
    assert limits.upper
    for point, (x, y) in zip(start, on_table[:, :2] - scene.actions.centre, strict=True):
        # At the ceiling, a finger is above the object and may move towards the centre too.
        turns = (0, 0.25, -0.25, 0.5) if point[2] + length > limits.upper[2] else (0, 0.25, -0.25)
        azimuths = np.arctan2(y, x) + 2 * np.pi * np.array(turns)
        sideways = np.c_[np.cos(azimuths), np.sin(azimuths), 0 * azimuths]
        candidates.append(point + length * to_robot.vectors(np.vstack([[0, 0, 1], sideways])))
    errors = []
    for end in map(np.array, product(*candidates)):
        try:
            check_move(scene, start, end, parked)
            return start, end
        except InputError as error:
            errors.append(error)
    raise InputError(f"{errors[0]}, in the test move that measures the rig's move duration")


def _sample_times(approach: Approach) -> np.ndarray:
    times = approach.times
    return np.unique(np.linspace(times[:-1], times[1:], _SAMPLES_PER_SEGMENT + 1))


def _check_targets(scene: Scene, targets: np.ndarray, speeds: np.ndarray) -> None:
    """Check `targets` (n, fingers, 3) and their `speeds` (n, fingers), and name the worst one."""
    on_table = Change.robot_from(scene.table).inverse.points(targets)
    violations = {
        "leave the workspace": -room(scene, on_table).min(axis=-1),
        "be under actions.min_height": scene.actions.min_height - on_table[..., 2],
        f"reach {speeds.max():.2f} m/s, which is over workspace.max_speed": (
            speeds - scene.workspace.max_speed
        ),
    }
    for description, excess in violations.items():
        if not (excess <= _ROUNDING).all():
            index, finger = np.unravel_index(excess.argmax(), excess.shape)
            point = targets[index, finger].round(4).tolist()
            raise InputError(f"refused: finger {finger}, going to {point}, would {description}")


def _check_spacing(scene: Scene, path: np.ndarray, parked: np.ndarray) -> None:
    """Check fingertips and shafts along the polyline `path` (n, fingers, 3)."""
    points = np.concatenate([path, np.broadcast_to(parked, (len(path), *parked.shape))], axis=1)
    radius, shaft = scene.fingers.radius, scene.shaft
    limits = [("centres", points, radius)]
    if shaft.radius:
        axis = np.divide(shaft.axis, np.linalg.norm(shaft.axis))
        projected = points - (points @ axis)[..., None] * axis
        limits.append(("shafts", projected, (shaft.radius + max(shaft.radius, radius)) / 2))
    pairs = combinations(range(points.shape[1]), 2)
    for (one, other), (name, centres, mean_radius) in product(pairs, limits):
        separations = centres[:, one] - centres[:, other]
        gap = closest(separations[:-1], separations[1:]).min()
        if one < path.shape[1] and gap < _LEAST_SPACING * mean_radius:
            raise InputError(
                f"refused: the {name} of fingers {one} and {other} would come within "
                f"{1000 * gap:.0f} mm of each other"
            )


def _gate(scene: Scene, approach: Approach) -> np.ndarray:
    """Each first segment, extended backwards to a length of `actions.radius` if there is room."""
    offsets = approach.start - approach.waypoints
    has_left = np.linalg.norm(offsets, axis=-1) > _NEGLIGIBLE
    has_left[-1] = True
    back = offsets[has_left.argmax(axis=0), np.arange(len(approach.start))]
    spare = approach.start[:, 2:] - scene.actions.min_height + _ROUNDING / 2
    length = np.linalg.norm(back, axis=1, keepdims=True).clip(min=_NEGLIGIBLE)
    share = np.minimum(scene.actions.radius / length - 1, spare / (-back[:, 2:]).clip(min=1e-12))
    return advance(scene, approach.start, approach.start + share.clip(min=0) * back)


def _paced(scene: Scene, corners: list[np.ndarray]) -> list[np.ndarray]:
    """Every move takes the same time, so a long leg is split to keep it slow."""
    longest = scene.workspace.max_speed * scene.actions.duration / PEAK_SPEED_RATIO
    waypoints: list[np.ndarray] = []
    for origin, target in pairwise(corners):
        steps = int(np.ceil(np.linalg.norm(target - origin, axis=1).max() / longest))
        waypoints += list(np.linspace(origin, target, steps + 1)[1:])
    return waypoints
