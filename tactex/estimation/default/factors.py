"""The residuals of the factor graph, whitened. Each broadcasts over leading axes.

A pose is (x, y, yaw, lean x, lean y). The lean is the angle, in the direction that the top moves,
by which the object tips about the rim of its base. `physics` is (friction centre x and y, log
support radius, log finger friction, log impact compliance, creep).
"""

import numpy as np

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.keyframes import Contacts, Pushes
from tactex.estimation.default.surface.patches import evaluate_quadrics

_LEAN_SOFTNESS = 1e-3  # radians over which the kink at zero lean is rounded


def compute_norm(vector: np.ndarray, softness: np.ndarray | float = 1e-12) -> np.ndarray:
    """Return the length along the last axis, kept as an axis, and rounded off near zero."""
    return np.sqrt(np.vecdot(vector, vector)[..., None] + softness**2)


def to_complex(vector: np.ndarray) -> np.ndarray:
    """Return x + iy, so that a rotation about z is a product."""
    return vector[..., 0] + 1j * vector[..., 1]


def transform_to_body(
    point: np.ndarray, normal: np.ndarray, pose: np.ndarray, base: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a world point and normal in the body frame. `base` is (centre x, y, radius)."""
    rotation, lean = np.exp(-1j * pose[..., 2]), to_complex(pose[..., 3:])
    angle = np.sqrt(lean.real**2 + lean.imag**2 + _LEAN_SOFTNESS**2)
    heading, sine, versine = lean / angle, np.sin(angle), 1 - np.cos(angle)

    def remove_lean(level: np.ndarray, z: np.ndarray, along: np.ndarray) -> np.ndarray:
        level = level - heading * (versine * along + sine * z)
        return np.stack([level.real, level.imag, z + sine * along - versine * z], axis=-1)

    level, direction = rotation * to_complex(point - pose[..., :3]), rotation * to_complex(normal)
    rim = base[2] * (1 - _LEAN_SOFTNESS / angle)
    along = ((level - to_complex(base)) * heading.conj()).real - rim
    return (
        remove_lean(level, point[..., 2], along),
        remove_lean(direction, normal[..., 2], (direction * heading.conj()).real),
    )


def compute_patch_residuals(
    centre: np.ndarray,
    normal: np.ndarray,
    coefficients: np.ndarray,
    position_sigma: np.ndarray,
    normal_sigma: np.ndarray,
) -> np.ndarray:
    """The fingertip's centre lies on its patch, and the normal is the patch's gradient."""
    value, gradient = evaluate_quadrics(centre, coefficients)
    slope = compute_norm(gradient, 1e-6)
    gap = value[..., None] / slope / position_sigma[:, None]
    return np.concatenate([gap, (gradient / slope - normal) / normal_sigma[:, None]], axis=-1)


def compute_continuity_residuals(
    earlier: Contacts, later: Contacts, base: np.ndarray, *poses: np.ndarray
) -> np.ndarray:
    """Within a touch the finger moves along the surface, whose normal turns only as it slides."""
    first, first_normal = transform_to_body(earlier.centre, earlier.normal, poses[0], base)
    second, second_normal = transform_to_body(later.centre, later.normal, poses[1], base)
    advance = np.vecdot(second - first, first_normal + second_normal) / 2 / later.advance_sigma
    turn = (second_normal - first_normal) / later.turn_sigma
    return np.concatenate([advance[..., None], turn], axis=-1)


def compute_twist(
    arm: np.ndarray, force: np.ndarray, support_radius: np.ndarray | float, length: float
) -> np.ndarray:
    """Return (dx, dy, `length` × dθ), up to scale, for a force on an ellipsoidal limit surface.

    `arm`, from the centre of friction, and `force` are complex.
    """
    spin = (arm.conj() * force).imag / support_radius**2
    return np.stack(np.broadcast_arrays(force.real, force.imag, length * spin), axis=-1)


def compute_pushing_residuals(
    pushes: Pushes,
    finger_radius: float,
    length: float,
    config: EstimatorConfig,
    before: np.ndarray,
    after: np.ndarray,
    physics: np.ndarray,
) -> np.ndarray:
    """Quasi-static pushing: the object moves along the twists of the fingers' forces."""
    first, second = (
        to_complex(pose) + np.exp(1j * pose[..., 2]) * to_complex(physics)
        for pose in (before, after)
    )
    shift, spin = (second - first)[..., None], after[..., 2:3] - before[..., 2:3]
    support, friction, compliance = np.exp(np.unstack(physics[..., 2:5, None], axis=-2))
    arm = (
        to_complex(pushes.centre - finger_radius * pushes.normal) - (first + second)[..., None] / 2
    )
    impact = compliance * pushes.impact_speed**2
    impact = impact * pushes.impact_limit / (np.hypot(impact, pushes.impact_limit) + 1e-12)

    # Coulomb friction drags the object along the finger's slip. Sticking is its steep middle.
    carried = shift + 1j * spin * arm
    slip = pushes.travel - np.stack([carried.real, carried.imag, np.zeros(arm.shape)], axis=-1)
    slip -= pushes.normal * np.vecdot(slip, pushes.normal)[..., None]
    drag = to_complex(slip / compute_norm(slip, pushes.advance[..., None] / 4 + config.rest_sigma))
    drag *= (pushes.advance > 0) * (1 - pushes.is_force)
    twists = compute_twist(arm, friction * drag - to_complex(pushes.normal), support, length)
    creep = physics[..., 5:] * np.vecmat(pushes.slide, twists)
    twists /= compute_norm(twists, 0.2)
    # How far the contact gives way, for a unit of each twist.
    yielding = np.vecdot(twists, compute_twist(arm, -to_complex(pushes.normal), length, length))

    twist = np.concatenate([shift.real, shift.imag, length * spin], axis=-1)
    twist -= creep + np.vecmat(impact * yielding / (yielding**2 + 0.1), twists)

    # Errors persist through a touch, so a step's variance is its advance times the touch's.
    nominal = config.impact_compliance * pushes.impact_speed**2
    nominal = np.minimum(nominal, pushes.impact_limit)
    variance = pushes.advance * pushes.touch_advance + nominal**2
    sigma = np.sqrt(np.sum(variance * (config.push_error**2 + pushes.direction_sigma**2), axis=1))
    loose = twists * np.hypot(2 * pushes.advance, config.impact_error * nominal)[..., None]
    yaw_error = np.where(pushes.is_force, config.force_yaw_error, config.yaw_error)
    yaw = np.sqrt(np.sum(variance * yaw_error**2, axis=1))[:, None] * [0.0, 0.0, 1.0]
    sigma += pushes.jump_sigma[:, 0] + config.rest_sigma
    return _whiten_vector(twist, [yaw, *np.unstack(loose, axis=-2)], sigma[:, None])


def _whiten_vector(vector: np.ndarray, axes: list[np.ndarray], sigma: np.ndarray) -> np.ndarray:
    """Whiten a vector whose covariance is sigma² I plus the outer product of each of `axes`."""
    vector, *axes = (part / sigma for part in (vector, *axes))
    while axes:  # each pass applies the inverse square root of I + a aᵀ
        axis, *axes = axes
        root = compute_norm(axis, 1.0)
        shrink = axis / (root * (root + 1))
        vector, *axes = (
            part - shrink * np.vecdot(axis, part)[..., None] for part in (vector, *axes)
        )
    return vector


def compute_lean_sigma(
    pushes: Pushes, lean_share: float, base_radius: float, config: EstimatorConfig
) -> np.ndarray:
    """Return (k, 1) the prior lean. A high push on a small base tips the object the most."""
    height = pushes.centre[..., 2].clip(min=1e-3)
    share = (lean_share * (height / base_radius) ** 2).clip(max=1)
    return (share * pushes.depth / height).max(
        axis=1, keepdims=True
    ) + config.rest_sigma / base_radius
