"""Top-down grasps for a parallel-jaw gripper: candidates, margins, and the choice among them.

A grasp is (x, y, z, yaw): the point midway between the jaws' tips, and the heading of the axis
along which they close. Lengths are in metres.
"""

import numpy as np
import trimesh

OPENING = 0.07  # between the open jaws
JAW_SIZE = np.array([0.008, 0.018, 0.04])  # along the closing axis, across it, and tip to palm
GRIP_FORCE = 5.0  # newtons from each jaw
FRICTION = 0.5  # between a jaw and the object
MASS = 0.3  # kilograms, of the object
WEIGHT = 9.81 * MASS
MIN_TIP_HEIGHT = 0.002
CONTACT_DEPTH = 1e-3  # over which a point's share of a contact falls by a factor of e
TILT = 0.3  # radians that a grasp below the centre of mass must withstand
FULL_CLEARANCE = 0.01  # that counts as a margin of 1
_POINT_COUNT = 1800


def sample_grasps(mesh, rng, count=400):
    """Return (count, 4) grasps, each of which closes along the normal at a point of `mesh`."""
    weight = mesh.area_faces * np.hypot(*mesh.face_normals[:, :2].T) ** 4  # favours upright faces
    points, faces = trimesh.sample.sample_surface(mesh, count, weight, seed=rng.integers(2**31))
    axes = trimesh.unitize(mesh.face_normals[faces, :2])
    centres = points[:, :2] - axes * rng.uniform(0.1, 0.5, (count, 1)) * OPENING
    heights = points[:, 2] - rng.uniform(0, JAW_SIZE[2], count)
    return np.c_[centres, heights.clip(min=MIN_TIP_HEIGHT), np.arctan2(axes[:, 1], axes[:, 0])]


def compute_margins(mesh, grasps):
    """Return (grasps,) margins from -1 to 1. A grasp holds `mesh` if its margin is positive."""
    points, faces = trimesh.sample.sample_surface(mesh, _POINT_COUNT, seed=0)
    cosine, sine = np.cos(grasps[:, 3]), np.sin(grasps[:, 3])
    axes = np.array([[cosine, sine], [-sine, cosine]]).transpose(2, 0, 1)
    origins = np.matvec(axes, grasps[:, :2])
    # Only the points that the gripper can meet matter: `index` is the grasp that each is for.
    across = axes[:, 1] @ points[:, :2].T - origins[:, 1:]
    index, point = np.nonzero((np.abs(across) < JAW_SIZE[1] / 2) & (points[:, 2] > grasps[:, 2:3]))
    u = np.vecdot(axes[index, 0], points[point, :2]) - origins[index, 0]
    v, w = across[index, point], points[point, 2] - grasps[index, 2]
    normals = mesh.face_normals[faces[point]]
    normal_u, normal_v = np.matvec(axes[index], normals[:, :2]).T

    def compute_minimum(values, initial):
        minimum = np.full(len(grasps), initial)
        np.minimum.at(minimum, index, values)
        return minimum

    to_jaw = np.abs(np.abs(u) - (OPENING + JAW_SIZE[0]) / 2) - JAW_SIZE[0] / 2
    to_palm = np.maximum(JAW_SIZE[2] - w, np.abs(u) - OPENING / 2)
    clearance = compute_minimum(np.minimum(to_jaw, to_palm), FULL_CLEARANCE)

    is_between = np.abs(u) < OPENING / 2
    reach = -compute_minimum(-w * is_between, 0.0)  # of the object, beyond the tips

    contacts = []
    for sign in (1, -1):
        travel = np.where(is_between, OPENING / 2 - sign * u, 1.0)
        depth = travel - compute_minimum(travel, OPENING)[index]
        share = (sign * normal_u).clip(min=0) * np.exp(-depth / CONTACT_DEPTH)
        terms = 1, v, w, v**2, w**2, normal_v, normals[:, 2], sign * normal_u
        total, *sums = (np.bincount(index, share * term, len(grasps)) for term in terms)
        with np.errstate(all="ignore"):  # NaN if the jaw touches nothing
            means = np.array(sums) / total
            spread = np.sqrt((means[2:4] - means[:2] ** 2).clip(min=0))
            contacts.append([means[:2], spread, means[4:6] / means[6]])
    # Each is (jaws, 2, grasps), with the components along v and w.
    centre, spread, slope = np.swapaxes(contacts, 0, 1)

    mass_centre = (
        axes[:, 1] @ mesh.center_mass[:2] - origins[:, 1],
        mesh.center_mass[2] - grasps[:, 2],
    )
    offset, rise = mass_centre - centre.mean(axis=0)
    radius = np.linalg.norm(spread, axis=1).mean(axis=0) + CONTACT_DEPTH
    skew = (np.abs(centre[0] - centre[1]) - spread.max(axis=0)).clip(min=0)
    loads = GRIP_FORCE * (np.abs(slope).sum(axis=0) + 4 * skew / OPENING) + [[0], [WEIGHT]]
    twist = WEIGHT * (np.abs(offset) + TILT * rise.clip(min=0)) / radius
    slip_margin = 1 - np.linalg.norm([*loads, twist], axis=0) / (2 * FRICTION * GRIP_FORCE)
    margin = np.min([slip_margin, clearance / FULL_CLEARANCE, reach / FULL_CLEARANCE - 1], axis=0)
    return np.nan_to_num(margin, nan=-1).clip(min=-1)


def select_grasp(margins):
    """Return the index of the grasp that holds on most rows of `margins` (meshes, grasps).

    The mean margin breaks ties, so with one mesh this is the grasp of the largest margin.
    """
    return np.lexsort([margins.mean(axis=0), (margins > 0).sum(axis=0)])[-1]
