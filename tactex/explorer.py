"""Ask and tell: the only place that joins estimation and planning."""

from collections.abc import Callable
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np
import trimesh

from tactex.errors import InputError, unknown_name
from tactex.estimation.diagnosis import Diagnosis
from tactex.estimation.estimate import Estimate, Estimator
from tactex.frames import Change
from tactex.mesh_file import validate_mesh
from tactex.planning.actions import Planner, room
from tactex.planning.approach import Approach
from tactex.planning.limits import check_compliance
from tactex.point_cloud_file import validate_point_cloud
from tactex.scene import Scene
from tactex.shapes import Mesh, Shape
from tactex.touch_log import TouchLog

SHAPES = ("auto", "cuboid", "polytope", "union")
# Imported on use, so that one method never pays for loading the other.
ESTIMATORS = {
    "default": "tactex.estimation.default:DefaultEstimator",
    "paper": "tactex.estimation.paper:PaperEstimator",
}
PLANNERS = {
    "default": "tactex.planning.default:DefaultPlanner",
    "paper": "tactex.planning.paper:PaperPlanner",
    "random": "tactex.planning.paper:RandomPlanner",
}


class Explorer:
    """Chooses touches with `ask`, and learns from them with `tell`.

    Logs, approaches and the estimate are in the robot's frame. The estimator and the planner work
    in the table's, which is the same unless the scene has a `[table]`.

    Args:
        scene: what is known beforehand, as `read_scene` returns it.
        shape: "auto" (any rigid shape), "cuboid", "polytope" or "union"; a first guess of any
            `Shape`; or a `trimesh.Trimesh` in metres, in any frame: a known model, whose pose alone
            is estimated.
        seed: of all random choices; at least 0.
        method: "default" or "paper". It selects both an estimator and a planner.
        estimator: replaces the method's: "default", "paper" or an `Estimator`.
        planner: replaces the method's: "default", "paper", "random" or a `Planner`.
        point_cloud: (n, 3) points of the object before the first action, in metres.

    Attributes:
        log: every action that was told, as one `TouchLog`.
    """

    def __init__(
        self,
        scene: Scene,
        shape: str | Shape | trimesh.Trimesh = "auto",
        seed: int = 0,
        method: str = "default",
        estimator: str | Estimator | None = None,
        planner: str | Planner | None = None,
        point_cloud: np.ndarray | None = None,
    ) -> None:
        if not isinstance(scene, Scene):
            raise InputError("scene must be a Scene, such as tactex.read_scene(path) returns")
        if isinstance(shape, trimesh.Trimesh | Mesh):
            model = validate_mesh(shape.to_trimesh() if isinstance(shape, Mesh) else shape)
            shape = Mesh(np.array(model.vertices), np.array(model.faces))
        if not isinstance(shape, Shape) and shape not in SHAPES:
            raise unknown_name("shape", shape, SHAPES)
        if method not in ESTIMATORS:
            raise unknown_name("method", method, ESTIMATORS)
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}")
        estimator = method if estimator is None else estimator
        planner = method if planner is None else planner
        self._to_robot: Change = Change.robot_from(scene.table)
        if estimator != "default" and (
            point_cloud is not None or (isinstance(shape, Mesh) and estimator == "paper")
        ):
            raise InputError('a known model or a point_cloud needs the estimator "default"')
        if isinstance(estimator, str):
            priors = {}
            if point_cloud is not None:
                points = validate_point_cloud(point_cloud)
                priors["point_cloud"] = self._to_robot.inverse.points(points)
            estimator = _load("estimator", estimator, ESTIMATORS)(scene, shape, seed, **priors)
        if isinstance(planner, str):
            planner = _load("planner", planner, PLANNERS)(scene, seed)
        self.scene: Scene = scene
        self.estimator: Estimator = estimator
        self.planner: Planner = planner
        self.log: TouchLog = TouchLog()
        self._diagnosis: Diagnosis = Diagnosis(scene)
        self._table_estimate: Estimate | None = None
        self._estimate: Estimate | None = None

    @property
    def estimate(self) -> Estimate:
        """What is known now; before any contact, the prior."""
        if self._estimate is None:
            self._estimate = self._to_robot.estimate(self._on_table())
        return self._estimate

    def ask(self) -> Approach:
        """The approach to run next. Asking again before `tell` gives the same one.

        Raises `InputError` if the scene or the log shows a stiff robot whose motion is not guarded.
        """
        check_compliance(self.scene, self._diagnosis.log)
        approach = self.planner.plan(self._on_table(), self._diagnosis.log)
        if (room(self.scene, approach.waypoints) < 0).any():
            raise InputError("the planner's approach leaves the scene's workspace")
        if self.scene.workspace.lower and (approach.waypoints == approach.start).all():
            raise InputError(
                "the workspace leaves no finger room to start clear of the object. Move the object "
                "to the middle, or narrow object.size."
            )
        return approach.seen_through(self._to_robot)

    def tell(self, log: TouchLog) -> Estimate:
        """Append one action or many, and update the estimate. An error changes nothing."""
        if not isinstance(log, TouchLog):
            raise InputError("tell needs a TouchLog, such as tactex.read_log(path) returns")
        diagnosis = self._diagnosis.extend(self._to_robot.inverse.log(log))
        estimate = diagnosis.review(self.estimator.update(diagnosis.log))
        self._table_estimate, self._diagnosis = estimate, diagnosis
        self._estimate, self.log = None, self.log + log
        return self.estimate

    def _on_table(self) -> Estimate:
        if self._table_estimate is None:
            self._table_estimate = self.estimator.update(self._diagnosis.log)
        return self._table_estimate


def _load(kind: str, name: str, homes: dict[str, str]) -> Callable[..., Any]:
    if name not in homes:
        raise unknown_name(kind, name, homes)
    module, attribute = homes[name].split(":")
    return getattr(import_module(module), attribute)
