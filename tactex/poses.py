"""Rotations and rigid transforms, in batches of any shape.

Both types are JAX pytrees. They compute with JAX if any operand is a JAX array, and otherwise with
NumPy, so a pose outside `jit` costs no compilation. Derivatives are finite at the identity.
"""

from dataclasses import dataclass
from typing import Any, overload

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

import tactex.numerics  # noqa: F401 (double precision must be on before any array is made)

type Array = Any  # a NumPy or a JAX array

_TAYLOR_THRESHOLD = 1e-8  # rad²; below it a Taylor series replaces a quotient of the form 0/0


def _convert_arrays(*values: ArrayLike) -> tuple[Any, ...]:
    """Return the array library for `values`, followed by each value as its float array."""
    library = jnp if any(isinstance(value, jax.Array) for value in values) else np
    return library, *(library.asarray(value, float) for value in values)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SO3:
    """A rotation. `a @ b` composes two, and `a @ points` rotates points (..., 3)."""

    wxyz: Array  # (..., 4) unit quaternion, scalar first

    @classmethod
    def identity(cls) -> SO3:
        """Return the rotation by zero."""
        return cls(np.array([1.0, 0.0, 0.0, 0.0]))

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> SO3:
        """Convert rotation matrices (..., 3, 3). Not available under a JAX transformation."""
        return cls(Rotation.from_matrix(np.array(matrix)).as_quat(scalar_first=True))

    @classmethod
    def from_z_radians(cls, angle: ArrayLike) -> SO3:
        """Return the anticlockwise rotation by `angle` (...) about the z axis."""
        xp, yaw = _convert_arrays(angle)
        return cls.exp(xp.stack([0 * yaw, 0 * yaw, yaw], axis=-1))

    @classmethod
    def exp(cls, rotation_vector: ArrayLike) -> SO3:
        """Convert rotation vectors (..., 3): the axis times the angle in radians."""
        xp, vector = _convert_arrays(rotation_vector)
        square = xp.sum(vector**2, axis=-1, keepdims=True)
        is_small = square < _TAYLOR_THRESHOLD
        angle = xp.sqrt(xp.where(is_small, 1.0, square))
        real = xp.where(is_small, 1 - square / 8, xp.cos(angle / 2))
        scale = xp.where(is_small, 1 / 2 - square / 48, xp.sin(angle / 2) / angle)
        return cls(xp.concatenate([real, scale * vector], axis=-1))

    def log(self) -> Array:
        """Return the rotation vectors (..., 3), of length at most π."""
        xp, wxyz = _convert_arrays(self.wxyz)
        wxyz = xp.where(wxyz[..., :1] < 0, -wxyz, wxyz)
        real, imaginary = wxyz[..., :1], wxyz[..., 1:]
        square = xp.sum(imaginary**2, axis=-1, keepdims=True)
        is_small = square < _TAYLOR_THRESHOLD
        sine = xp.sqrt(xp.where(is_small, 1.0, square))
        return 2 * imaginary * xp.where(is_small, 1 + square / 6, xp.arctan2(sine, real) / sine)

    def as_matrix(self) -> Array:
        """Return the rotation matrices (..., 3, 3)."""
        xp, wxyz = _convert_arrays(self.wxyz)
        w, x, y, z = xp.unstack(wxyz, axis=-1)
        scale = 2 / xp.sum(wxyz**2, axis=-1)
        entries = [
            *(1 - scale * (y * y + z * z), scale * (x * y - z * w), scale * (x * z + y * w)),
            *(scale * (x * y + z * w), 1 - scale * (x * x + z * z), scale * (y * z - x * w)),
            *(scale * (x * z - y * w), scale * (y * z + x * w), 1 - scale * (x * x + y * y)),
        ]
        return xp.stack(entries, axis=-1).reshape(*wxyz.shape[:-1], 3, 3)

    def inverse(self) -> SO3:
        """Return the opposite rotation."""
        return SO3(self.wxyz * np.array([1.0, -1.0, -1.0, -1.0]))

    def apply(self, points: ArrayLike) -> Array:
        """Rotate `points` (..., 3), whose leading axes broadcast against the batch."""
        xp, matrix, vectors = _convert_arrays(self.as_matrix(), points)
        return xp.sum(matrix * vectors[..., None, :], axis=-1)

    @overload
    def __matmul__(self, other: SO3) -> SO3: ...
    @overload
    def __matmul__(self, other: ArrayLike) -> Array: ...
    def __matmul__(self, other: SO3 | ArrayLike) -> SO3 | Array:
        if not isinstance(other, SO3):
            return self.apply(other)
        xp, left, right = _convert_arrays(self.wxyz, other.wxyz)
        (a, b, c, d), (w, x, y, z) = xp.unstack(left, axis=-1), xp.unstack(right, axis=-1)
        product = [
            a * w - b * x - c * y - d * z,
            a * x + b * w + c * z - d * y,
            a * y - b * z + c * w + d * x,
            a * z + b * y - c * x + d * w,
        ]
        return SO3(xp.stack(product, axis=-1))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SE3:
    """A rigid transform: a rotation, then a translation in metres.

    `a @ b` composes two, and `a @ points` transforms points (..., 3).
    """

    wxyz_xyz: Array  # (..., 7) unit quaternion, scalar first, then the translation

    @classmethod
    def identity(cls) -> SE3:
        """Return the transform that changes nothing."""
        return cls.from_translation(np.zeros(3))

    @classmethod
    def from_rotation_and_translation(cls, rotation: SO3, translation: ArrayLike) -> SE3:
        """Combine `rotation` with `translation` (..., 3). Their batch shapes broadcast."""
        xp, *parts = _convert_arrays(rotation.wxyz, translation)
        batch_shape = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
        parts = [xp.broadcast_to(part, (*batch_shape, part.shape[-1])) for part in parts]
        return cls(xp.concatenate(parts, axis=-1))

    @classmethod
    def from_translation(cls, translation: ArrayLike) -> SE3:
        """Return the shift by `translation` (..., 3), with no rotation."""
        return cls.from_rotation_and_translation(SO3.identity(), translation)

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> SE3:
        """Convert homogeneous matrices (..., 4, 4). Not available under a JAX transformation."""
        rows = np.asarray(matrix)[..., :3, :]
        return cls.from_rotation_and_translation(SO3.from_matrix(rows[..., :3]), rows[..., 3])

    def rotation(self) -> SO3:
        """Return the rotation."""
        return SO3(_convert_arrays(self.wxyz_xyz)[1][..., :4])

    def translation(self) -> Array:
        """Return the translation (..., 3)."""
        return _convert_arrays(self.wxyz_xyz)[1][..., 4:]

    def as_matrix(self) -> Array:
        """Return the homogeneous matrices (..., 4, 4)."""
        xp, rotation, translation = _convert_arrays(self.rotation().as_matrix(), self.translation())
        rows = xp.concatenate([rotation, translation[..., None]], axis=-1)
        last_row = xp.broadcast_to(xp.eye(4)[3], (*rows.shape[:-2], 1, 4))
        return xp.concatenate([rows, last_row], axis=-2)

    def inverse(self) -> SE3:
        """Return the transform that undoes this one."""
        rotation = self.rotation().inverse()
        return SE3.from_rotation_and_translation(rotation, -rotation.apply(self.translation()))

    def apply(self, points: ArrayLike) -> Array:
        """Transform `points` (..., 3), whose leading axes broadcast against the batch."""
        return self.rotation().apply(points) + self.translation()

    @overload
    def __matmul__(self, other: SE3) -> SE3: ...
    @overload
    def __matmul__(self, other: ArrayLike) -> Array: ...
    def __matmul__(self, other: SE3 | ArrayLike) -> SE3 | Array:
        if not isinstance(other, SE3):
            return self.apply(other)
        rotation = self.rotation() @ other.rotation()
        return SE3.from_rotation_and_translation(rotation, self.apply(other.translation()))
