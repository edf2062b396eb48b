"""One simulated exploration, scored against the truth after every action."""

import pkgutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from time import perf_counter, process_time
from typing import Any

import numpy as np
import trimesh

from tactex.errors import InputError, unknown_name
from tactex.estimation.estimate import Estimate
from tactex.experiments.objects import make_object
from tactex.experiments.settings import find_setting
from tactex.explorer import ESTIMATORS, PLANNERS, Explorer
from tactex.planning.actions import Approach, outward
from tactex.robots.drake import DrakeRobot
from tactex.scene import Fingers, Scene
from tactex.shapes.measures import exact_bch, paper_bch, paper_floor
from tactex.touch_log import TouchLog

_FIRST_TOUCHES = ("asked", "aimed")


@dataclass(frozen=True)
class Trial:
    """Everything that decides a trial's result."""

    object: str = "cuboid"  # one of `objects.OBJECTS`, or a mesh file
    setting: str = "paper"
    shape: str = "cuboid"
    estimator: str = "default"  # a name, or "module:name" of your own, called (scene, shape, seed)
    planner: str = "default"  # likewise, called (scene, seed)
    actions: int = 5  # the first touch included
    seed: int = 0
    first_touch: str = "asked"  # "aimed" is the paper's: one finger, at the true position
    told_physics: bool = True  # otherwise only the finger radius, the shaft and the action bounds
    position_offset: float | None = None  # replaces the setting's own
    min_height: float | None = None  # likewise
    width: float | None = None  # a mesh file's longest side; without it, the file is in metres
    up: str | None = None  # a mesh file's up axis: x, y, z, -x, -y or -z

    def __post_init__(self) -> None:
        # Every field is stored as JSON, which has neither paths nor NumPy scalars.
        object.__setattr__(self, "object", str(self.object))
        for name, value in vars(self).items():
            if isinstance(value, np.generic):
                object.__setattr__(self, name, value.item())


@dataclass(frozen=True, eq=False)
class Step:
    """The state of a trial after one action."""

    approach: Approach
    log: TouchLog  # all actions so far
    estimate: Estimate
    truth: trimesh.Trimesh
    seconds: float  # spent planning this action and updating from it
    cpu_seconds: float = 0.0  # the same in processor time, which other work does not inflate
    peak_force: float | None = None  # newtons on one finger, if the robot is guarded
    shaft_clearance: float | None = None  # least distance to the object; negative after contact

    def scores(self) -> dict[str, Any]:
        """One row of a results table. Lengths are in metres."""
        mesh = self.estimate.mesh()
        safety = {"peak_force": self.peak_force, "shaft_clearance": self.shaft_clearance}
        return {
            "action": len(self.log),
            "exact_bch": exact_bch(mesh, self.truth),
            "paper_bch": paper_bch(mesh, self.truth),
            "paper_floor": paper_floor(self.truth),
            "bound": self.estimate.error_bound(0.9),
            "status": str(self.estimate.status),
            "contacts": int(self.log.actions[-1].contact.sum()),
            "seconds": self.seconds,
        } | {name: value for name, value in safety.items() if value is not None}


def set_up(trial: Trial) -> tuple[Scene, DrakeRobot]:
    """The scene that the explorer is told, and the simulated robot that holds the truth."""
    if trial.first_touch not in _FIRST_TOUCHES:
        raise unknown_name("first touch", trial.first_touch, _FIRST_TOUCHES)
    if trial.actions < 1:
        raise InputError(f"actions must be at least 1, not {trial.actions}")
    setting = find_setting(trial.setting)
    scene, noise = setting.scene, setting.noise
    if trial.position_offset is not None:
        noise = replace(noise, position_offset=trial.position_offset)
        sensor = scene.sensor.model_copy(update={"position_offset": trial.position_offset})
        scene = scene.model_copy(update={"sensor": sensor})
    if trial.min_height is not None:
        if not scene.fingers.radius <= trial.min_height < scene.actions.radius:
            raise InputError(
                f"min_height must be from the finger's radius, {scene.fingers.radius:g}, to below "
                f"{scene.actions.radius:g} metres, not {trial.min_height:g}"
            )
        actions = scene.actions.model_copy(update={"min_height": trial.min_height})
        scene = scene.model_copy(update={"actions": actions})
    body = make_object(trial.object, trial.seed, trial.width, trial.up)
    robot = DrakeRobot(scene, body, noise, trial.seed, patience=setting.settling_timeout)
    if not trial.told_physics:
        fingers = Fingers(radius=scene.fingers.radius)
        scene = Scene(fingers=fingers, actions=scene.actions, shaft=scene.shaft)
    return scene, robot


def explore(trial: Trial, explorer: Explorer | None = None) -> Iterator[Step]:
    """Run the loop. Pass an `explorer` to use parts that a `Trial` cannot name."""
    scene, robot = set_up(trial)
    yield from run_actions(trial, explorer or _explorer(trial, scene), robot)


def run_actions(
    trial: Trial, explorer: Explorer, robot: DrakeRobot, first_index: int = 0
) -> Iterator[Step]:
    """Run the trial's actions from `first_index` on, with `explorer` and `robot` as they stand."""
    for index in range(first_index, trial.actions):
        began = _clocks()
        aimed = index == 0 and trial.first_touch == "aimed"
        approach = _aimed_touch(explorer.scene, robot.true_mesh()) if aimed else explorer.ask()
        planning = _clocks() - began
        log = robot.execute(approach)
        began = _clocks()
        estimate = explorer.tell(log)
        seconds = planning + _clocks() - began
        step = Step(approach, explorer.log, estimate, robot.true_mesh(), *seconds.tolist())
        yield replace(
            step,
            peak_force=robot.peak_forces[-1] if robot.peak_forces else None,
            shaft_clearance=robot.shaft_clearances[-1] if robot.shaft_clearances else None,
        )


def scored_steps(**parameters: Any) -> Iterator[dict[str, Any]]:
    """What a sweep runs: a row of scores after each action, for as long as it asks."""
    trial = Trial(**parameters, actions=sys.maxsize)
    before = make_object(trial.object, trial.seed, trial.width, trial.up).center_mass
    for step in explore(trial):
        truth, centroid = step.truth, step.estimate.mesh().center_mass
        yield step.scores() | {
            "cpu_seconds": step.cpu_seconds,
            "moved": float(np.linalg.norm(truth.center_mass - before)),
            "centroid_inside": _encloses(truth, centroid),
        }
        before = truth.center_mass


def check(trial: Trial) -> None:
    """Raise whatever `InputError` the trial would, without running it."""
    _explorer(trial, set_up(trial)[0])


def modules_of(trial: Trial) -> tuple[str, ...]:
    """Where the trial's estimator and planner live."""
    homes = (
        ESTIMATORS.get(trial.estimator, trial.estimator),
        PLANNERS.get(trial.planner, trial.planner),
    )
    return tuple(home.partition(":")[0] for home in homes)


def _explorer(trial: Trial, scene: Scene) -> Explorer:
    estimator = _own(trial.estimator, scene, trial.shape, trial.seed)
    planner = _own(trial.planner, scene, trial.seed)
    return Explorer(scene, trial.shape, trial.seed, estimator=estimator, planner=planner)


def _own(name: str, *arguments: Any) -> Any:
    """Build a part given as "module:name". The Explorer knows the plain names."""
    if ":" not in name:
        return name
    try:
        build = pkgutil.resolve_name(name)
    except (AttributeError, ImportError, ValueError) as error:
        raise InputError(f"{name!r} cannot be loaded: {error}") from error
    return build(*arguments)


def _encloses(mesh: trimesh.Trimesh, point: np.ndarray) -> bool:
    """Seen from inside, a closed surface fills a solid angle of 4 pi; from outside, none."""
    a, b, c = (
        trimesh.unitize((mesh.triangles - point).reshape(-1, 3)).reshape(-1, 3, 3).swapaxes(0, 1)
    )
    halves = np.arctan2(np.vecdot(a, np.cross(b, c)), 1 + np.sum(a * b + b * c + c * a, axis=1))
    return bool(halves.sum() > np.pi)


def _clocks() -> np.ndarray:
    return np.array([perf_counter(), process_time()])


def _aimed_touch(scene: Scene, truth: trimesh.Trimesh) -> Approach:
    """The first finger comes in level at the true centre; the others stay idle."""
    level = np.zeros(len(scene.actions.sides))
    target = np.array([*truth.center_mass[:2], max(truth.center_mass[2], scene.actions.min_height)])
    start = target + scene.actions.radius * outward(scene.actions, level, level)
    return Approach(start, np.vstack([target, start[1:]]), scene.actions.duration)
