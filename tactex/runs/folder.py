"""A simulated exploration that saves each action as it ends, and can be reopened and continued."""

import fcntl
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import trimesh

from tactex.errors import InputError, unknown_name
from tactex.estimation.estimate_file import read_estimate, write_estimate, write_mesh
from tactex.estimation.model_file import write_model
from tactex.experiments.environment import get_versions
from tactex.experiments.objects import OBJECTS
from tactex.experiments.settings import find_setting
from tactex.experiments.trial import Step, Trial, run_actions, set_up
from tactex.explorer import Explorer
from tactex.files import (
    FilePath,
    make_folder,
    new_folder,
    read_text,
    reading_json,
    write_atomically,
    write_json,
)
from tactex.logs import log_table, read_log, write_log
from tactex.logs.file import MAX_MEGABYTES
from tactex.mesh_file import read_closed
from tactex.planning.actions import Approach
from tactex.robots.drake import DrakeRobot, count_samples
from tactex.runs.page import page_html
from tactex.scene import Scene, read_scene, write_scene
from tactex.touch_log import TouchLog

MAX_ACTIONS = 200
# For two fingers. One probe gets twice as many, which is the same number of touches.
_DEFAULT_ACTION_COUNTS = {"auto": 20, "cuboid": 5, "polytope": 8, "union": 24}
_UNTIL_ACTION_COUNT = 30
_RUN_FORMAT, _ACTION_FORMAT = "tactex run 1", "tactex action 1"
_LENGTH = re.compile(r"\s*(\d*\.?\d+(?:e-?\d+)?)\s*(um|mm|cm|m|in)\s*")
_METRES = {"um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "in": 0.0254}


@dataclass(eq=False)
class Run:
    """A run folder. Get one from `Run.start` or `Run.open`, then call `explore`."""

    folder: Path
    trial: Trial
    until: str | None = None  # stop once the 90% bound is within this length, such as "1mm"
    steps: list[Step] = field(default_factory=list, repr=False)
    _rows: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @classmethod
    def start(
        cls,
        object: str = "cuboid",
        setting: str = "paper",
        shape: str | None = None,
        method: str = "default",
        actions: int | None = None,
        seed: int = 0,
        until: str | None = None,
        folder: FilePath | None = None,
        width: str | None = None,
        units: str | None = None,
        min_height: str | None = None,
        up: str | None = None,
    ) -> Run:
        """Check the parameters, and record them in `folder`: by default a new one under `runs`.

        Lengths carry their unit, as in "10cm". A mesh file is scaled by `width` or by `units`,
        and its axis `up` points up.
        """
        if not _is_integer(seed) or seed < 0:
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}")
        lowest = None if min_height is None else _metres(min_height, "min_height")
        across = _width(str(object), width, units)
        shape = shape or "auto"
        trial = Trial(
            object,
            setting,
            shape,
            method,
            method,
            seed=seed,
            min_height=lowest,
            width=across,
            up=up,
        )
        trial = _set_action_count(trial, actions, until)
        scene, _ = set_up(trial)
        Explorer(scene, shape, seed, method)  # refuses a bad shape or method before any writing

        folder = Path(folder) if folder else new_folder("runs", "explore")
        if any(path.suffix != ".ipynb" for path in folder.glob("*")):
            raise InputError(f"{folder}: the folder is not empty, and a run overwrites nothing")
        make_folder(folder / "actions")
        if trial.object not in OBJECTS:  # a copy, so that the run can be continued anywhere
            name = f"object{Path(trial.object).suffix}"
            write_atomically(folder / name, Path(trial.object).read_bytes())
            trial = replace(trial, object=name)
        write_scene(scene, folder / "scene.toml")
        run = cls(folder, trial, until)
        run._save_parameters()
        return run

    @classmethod
    def open(cls, folder: FilePath, actions: int | None = None, until: str | None = None) -> Run:
        """Reopen a run. `actions` (in all) and `until` set where `explore` stops.

        Raises `InputError` if an action's file is missing, or if `touch.csv` is truncated.
        """
        folder = Path(folder)
        with reading_json(folder / "run.json", _RUN_FORMAT) as content:
            trial = Trial(**content["trial"])
            if actions is None and until is None:
                actions, until = trial.actions, content["until"]
            run = cls(folder, _set_action_count(trial, actions, until, trial.actions), until)
        run._load_steps()
        return run

    @property
    def scores(self) -> pd.DataFrame:
        """One row for each action; lengths are in metres."""
        return pd.DataFrame(self._rows)

    @property
    def scene(self) -> Scene:
        return read_scene(self.folder / "scene.toml")

    @property
    def finger_radius(self) -> float:
        return self.scene.fingers.radius

    def explore(self, explorer: Explorer | None = None) -> None:
        """Run the remaining actions, printing a line for each, then write the page.

        Raises `InputError` while another process is exploring the same run.
        """
        with _lock_directory(self.folder):
            if self._count_saved_actions() != len(self.steps):  # continued since it was opened
                self._load_steps()
            try:
                if not self._finished():
                    self._save_parameters()
                    self._continue(explorer)
            finally:
                if self.steps:
                    self._save_summary()
        if self.until:
            verdict = "is" if self._bound_met() else "is NOT"
            print(f"After {len(self.steps)} actions the 90% bound {verdict} within {self.until}.")

    def _count_saved_actions(self) -> int:
        """Return the number of saved actions, or raise if one of them has lost its file."""
        # A row of scores.csv is written after its action's file, so it is read before them.
        scores = self.folder / "scores.csv"
        row_count = len(read_text(scores, 1).splitlines()) - 1 if scores.exists() else 0
        count = max(row_count, len(list(self.folder.glob("actions/[0-9][0-9][0-9].json"))))
        for number in range(1, count + 1):
            if not (path := self._action_file(number)).exists():
                raise InputError(
                    f"{path}: missing, though the run has at least {count} actions. Restore it, or "
                    f"delete scores.csv and the later files in actions/ to repeat action {number}."
                )
        return count

    def _load_steps(self) -> None:
        count, log_path = self._count_saved_actions(), self.folder / "touch.csv"
        self.steps, self._rows = [], []
        if not count:
            return
        if not read_text(log_path, MAX_MEGABYTES).endswith(("\n", "\r")):
            raise InputError(f"{log_path}: the file is truncated: its last line is incomplete")
        log = read_log(log_path)
        row_counts = log_table(log).action.value_counts()
        for number in range(1, count + 1):
            with reading_json(self._action_file(number), _ACTION_FORMAT) as record:
                step = _parse_step(record, log[:number], self._action_file(number, "-estimate"))
                sample_count = record.get("sample_count", count_samples(step.approach.duration))
                expected, found = (
                    sample_count * len(step.approach.start),
                    row_counts.get(number - 1),
                )
                if found != expected:
                    raise InputError(
                        f"{log_path}: the file is truncated or edited: action {number} of {count} "
                        f"has {found or 0} rows, expected {expected}"
                    )
                self.steps.append(step)
                self._rows.append(record["scores"])

    def _continue(self, explorer: Explorer | None) -> None:
        trial = self.trial
        explorer = explorer or Explorer(
            self.scene, trial.shape, trial.seed, estimator=trial.estimator, planner=trial.planner
        )
        print(f"Simulated: {trial.object}, {trial.setting} setting, seed {trial.seed}")
        print("The first action takes longest, while code is loaded.", flush=True)
        for row in self._rows:
            print(_progress(row, trial.actions), flush=True)
        robot = self._restore_robot()
        if self.steps:
            explorer.tell(self.steps[-1].log)
        for step in run_actions(trial, explorer, robot, first_index=len(self.steps)):
            self._save(step)
            print(_progress(self._rows[-1], trial.actions), flush=True)
            if self._finished():
                break

    def _restore_robot(self) -> DrakeRobot:
        """Return the simulator as the last saved action left it.

        Replaying the saved approaches restores its clock and noise state. Another processor or
        library version may move the object differently, so the saved object takes precedence.
        """
        trial = self.trial
        if trial.object not in OBJECTS:
            trial = replace(trial, object=str(self.folder / trial.object))
        _, robot = set_up(trial)
        for step in self.steps:
            robot.execute(step.approach)
        if self.steps and not np.array_equal(
            robot.true_mesh().vertices, self.steps[-1].truth.vertices
        ):
            return robot.replace_object(self.steps[-1].truth)
        return robot

    def _bound_met(self) -> bool:
        return bool(self.until and self._rows and self._rows[-1]["bound"] <= _metres(self.until))

    def _finished(self) -> bool:
        return len(self.steps) >= self.trial.actions or self._bound_met()

    def _action_file(self, number: int, ending: str = "") -> Path:
        return self.folder / "actions" / f"{number:03}{ending}.json"

    def _save_parameters(self) -> None:
        content = {"simulated": True, "trial": asdict(self.trial), "until": self.until}
        write_json(self.folder / "run.json", _RUN_FORMAT, content | {"versions": _versions()})

    def _save(self, step: Step) -> None:
        number, scores = len(step.log), step.scores()
        write_log(step.log, self.folder / "touch.csv")
        write_estimate(step.estimate, self._action_file(number, "-estimate"))
        write_estimate(step.estimate, self.folder / "estimate.json")
        write_mesh(step.estimate.mesh(), self.folder / "estimate.obj")
        write_mesh(step.truth, self.folder / "truth.obj")
        # An action counts as saved once this file exists.
        record = {name: value for name, value in asdict(step.approach).items() if value is not None}
        record["truth"] = {"vertices": step.truth.vertices, "faces": step.truth.faces}
        record |= {"seconds": step.seconds, "scores": scores}
        record["sample_count"] = len(step.log.actions[-1].time)
        write_json(self._action_file(number), _ACTION_FORMAT, record)
        self.steps.append(step)
        self._rows.append(scores)
        self._save_scores()

    def _save_scores(self) -> None:
        write_atomically(self.folder / "scores.csv", self.scores.to_csv(index=False))

    def _save_summary(self) -> None:
        self._save_scores()
        write_model(self.steps[-1].estimate, self.folder / "estimate.sdf", self.scene)
        about = asdict(self.trial) | _versions()
        html = page_html(self.steps, self.scores, self.scene, about)
        write_atomically(self.folder / "index.html", html)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock, which the operating system releases if this process dies."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context((directory / ".lock").open("a"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{directory}: another process is exploring this run") from None
        except OSError as error:
            raise InputError(f"{directory}: cannot be locked: {error.strerror}") from error
        yield


def _parse_step(record: dict[str, Any], log: TouchLog, estimate_path: Path) -> Step:
    names = ("start", "end", "via_points", "via_phases")
    arrays = {name: np.array(record[name]) for name in names if record.get(name) is not None}
    return Step(
        Approach(duration=record["duration"], **arrays),
        log,
        read_estimate(estimate_path),
        trimesh.Trimesh(**record["truth"], process=False),
        record["seconds"],
        peak_force=record["scores"].get("peak_force"),
        shaft_clearance=record["scores"].get("shaft_clearance"),
    )


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _set_action_count(
    trial: Trial, actions: int | None, until: str | None, default: int | None = None
) -> Trial:
    """Return `trial` with `actions`, or with the default for its shape, setting and `until`."""
    if until is not None and _metres(until) and trial.estimator == "paper":
        raise InputError("until needs an error bound, and the paper's method has none")
    if actions is None:
        factor = 2 if len(find_setting(trial.setting).scene.actions.sides) == 1 else 1
        default = default or factor * _DEFAULT_ACTION_COUNTS.get(trial.shape, _UNTIL_ACTION_COUNT)
        actions = max(default, factor * _UNTIL_ACTION_COUNT) if until else default
    if not _is_integer(actions) or not 1 <= actions <= MAX_ACTIONS:
        raise InputError(f"actions must be a whole number from 1 to {MAX_ACTIONS}, not {actions!r}")
    return replace(trial, actions=actions)


def _width(object: str, width: str | None, units: str | None) -> float | None:
    if units is None:
        return None if width is None else _metres(width, "width")
    if width is not None or object in OBJECTS:
        raise InputError("units are for a mesh file whose width is not stated")
    if units not in _METRES:
        raise unknown_name("unit", units, _METRES)
    return float(read_closed(object).extents.max()) * _METRES[units]


def _metres(length: str, name: str = "until") -> float:
    match = _LENGTH.fullmatch(str(length).lower())
    if not match or float(match[1]) == 0:
        raise InputError(
            f"{name} must be a positive length with its unit, like 15mm, not {length!r}"
        )
    return float(match[1]) * _METRES[match[2]]


def _versions() -> dict[str, str]:
    return {"tactex": version("tactex")} | get_versions()


def _progress(scores: dict[str, Any], actions: int) -> str:
    bound = f"{1000 * scores['bound']:6.2f} mm" if np.isfinite(scores["bound"]) else "none"
    return (
        f"action {scores['action']:2} of {actions}   error {1000 * scores['exact_bch']:6.2f} mm   "
        f"90% bound {bound}   {scores['seconds']:5.1f} s   {scores['status']}"
    )
