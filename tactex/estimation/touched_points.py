"""Where the points that the fingers have touched are now."""

import numpy as np
from trimesh import unitize

from tactex.estimation.estimate import Estimate
from tactex.poses import SE3
from tactex.touch_log import TouchLog


def compute_touched_points(estimate: Estimate, log: TouchLog, finger_radius: float) -> np.ndarray:
    """Return (n, 3) each contact point, moved with the object to its current pose."""
    trajectory, points = estimate.trajectory, [np.zeros((0, 3))]
    for index, action in enumerate(log.actions):
        is_known, (sample, finger) = trajectory.action == index, np.nonzero(action.contact)
        centre, direction = action.position[sample, finger], action.direction[sample, finger]
        # A bare contact flag is taken to be on the leading side of the fingertip.
        retreat = unitize(action.position[action.present.argmax(axis=0)[finger], finger] - centre)
        direction = np.where(direction.any(axis=1, keepdims=True), direction, retreat)
        touched = centre - finger_radius * direction
        if is_known.any() and len(sample):
            poses = trajectory.wxyz_xyz[is_known]
            nearest = np.interp(sample, trajectory.sample[is_known], np.arange(len(poses))).round()
            touched = estimate.pose @ (SE3(poses[nearest.astype(int)]).inverse() @ touched)
        points.append(touched)
    return np.concatenate(points)
