"""The robot's frame, in which users work, and the table's, in which the table is z = 0."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from tactex.estimation.estimate import Estimate
from tactex.poses import SE3
from tactex.scene import Table
from tactex.touch_log import TouchLog


@dataclass(frozen=True, eq=False)
class Change:
    """A rigid change of frame. The identity hands back the very thing that it was given."""

    matrix: np.ndarray  # (4, 4)

    @classmethod
    def robot_from(cls, table: Table) -> Change:
        """The table's axes are the robot's, tipped by the least turn that takes z to the normal."""
        matrix = np.eye(4)
        if table.normal != Table().normal:
            matrix[:3, :3] = Rotation.align_vectors(table.normal, [0, 0, 1])[0].as_matrix()
        matrix[:3, 3] = table.origin
        return cls(matrix)

    @property
    def inverse(self) -> Change:
        return Change(np.linalg.inv(self.matrix))

    @property
    def is_identity(self) -> bool:
        return np.array_equal(self.matrix, np.eye(4))

    def vectors(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self.is_identity else vectors @ self.matrix[:3, :3].T

    def points(self, points: np.ndarray) -> np.ndarray:
        return points if self.is_identity else self.vectors(points) + self.matrix[:3, 3]

    def log(self, log: TouchLog) -> TouchLog:
        if self.is_identity:
            return log
        actions = (
            replace(
                action,
                position=self.points(action.position),
                normal=self.vectors(action.normal),
                force=self.vectors(action.force),
            )
            for action in log.actions
        )
        return replace(log, actions=tuple(actions))

    def estimate(self, estimate: Estimate) -> Estimate:
        if self.is_identity:
            return estimate
        transform, path = SE3.from_matrix(self.matrix), estimate.trajectory
        return replace(
            estimate,
            pose=transform @ estimate.pose,
            trajectory=replace(path, wxyz_xyz=(transform @ SE3(path.wxyz_xyz)).wxyz_xyz),
            alternatives=tuple(body.moved(self.matrix) for body in estimate.alternatives),
        )
