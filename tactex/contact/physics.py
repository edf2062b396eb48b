"""A rigid object on a table among spherical fingers: its constants, state and contacts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tactex.numerics import unit
from tactex.poses import SO3
from tactex.scene import Scene
from tactex.shapes import Shape, surface

GRAVITY = np.array([0.0, 0.0, -9.81])
SAMPLE_PERIOD = 1 / 30


class Physics(NamedTuple):
    """What the paper takes as given. Its simulation's values fill in what a scene leaves out."""

    finger_radius: float
    inertia: np.ndarray  # (3,) about the object's own axes
    mass: float = 0.5
    table_friction: float = 0.46
    finger_friction: float = 0.46
    finger_mass: float = 0.5
    finger_stiffness: float = 20.0
    finger_damping: float = 10.0

    @classmethod
    def of(cls, scene: Scene, shape: Shape) -> Physics:
        """The scene's values, with the inertia of `shape` as a uniform solid."""
        stated = dict(scene.object) | {f"finger_{key}": value for key, value in scene.fingers}
        known = {key: stated[key] for key in cls._fields if stated.get(key) is not None}
        physics, solid = cls(inertia=np.ones(3), **known), surface(shape)
        return physics._replace(inertia=np.diag(solid.moment_inertia) * physics.mass / solid.mass)

    @property
    def masses(self) -> Array:
        """(6,) the mass matrix's diagonal."""
        return jnp.concatenate([jnp.full(3, self.mass), self.inertia])


class State(NamedTuple):
    """A batch of the object's states."""

    wxyz: Array  # (n, 4) orientation, of any length
    xyz: Array  # (n, 3)
    velocity: Array  # (n, 3) in the world frame
    spin: Array  # (n, 3) angular velocity in the object's frame

    @classmethod
    def at_rest(cls, wxyz_xyz: np.ndarray) -> State:
        """From poses (n, 7)."""
        still = np.zeros((len(wxyz_xyz), 3))
        return cls(*map(jnp.asarray, (wxyz_xyz[:, :4], wxyz_xyz[:, 4:], still, still)))

    @property
    def rotation(self) -> SO3:
        return SO3(unit(self.wxyz))

    @property
    def wxyz_xyz(self) -> Array:
        return jnp.concatenate([unit(self.wxyz), self.xyz], axis=-1)

    def to_object(self, vectors: Array) -> Array:
        """World vectors (n, k, 3) along the object's axes."""
        return jnp.sum(self.rotation.as_matrix()[:, None] * vectors[..., None], axis=-2)

    def to_world(self, vectors: Array) -> Array:
        return jnp.sum(self.rotation.as_matrix()[:, None] * vectors[..., None, :], axis=-1)

    def twist(self, velocity: Array, spin: Array) -> Array:
        """(n, 6) a velocity and a spin, both along the object's axes."""
        return jnp.concatenate([self.to_object(velocity[:, None])[:, 0], spin], axis=-1)


class Contacts(NamedTuple):
    """Each finger's contact, then the table's. Vectors are along the object's axes."""

    gap: Array  # (n, contacts), negative in penetration
    frame: Array  # (n, contacts, 3, 3) the way that it pushes the object, then μ × two tangents
    jacobian: Array  # (n, contacts, 3, 6) from the object's twist to velocity along `frame`

    def velocity(self, twist: Array, finger_velocity: Array) -> Array:
        """(n, contacts, 3) separating speed, then μ × sliding velocity."""
        table = self.gap.shape[1] - finger_velocity.shape[1]
        other = jnp.pad(finger_velocity, ((0, 0), (0, table), (0, 0)))
        own = jnp.sum(self.jacobian * twist[:, None, None], axis=-1)
        return own - jnp.sum(self.frame * other[:, :, None], axis=-1)


def find_contacts(
    shape: Shape, state: State, fingers: Array, physics: Physics, table_contacts: int
) -> Contacts:
    """Contacts with `fingers` (n, fingers, 3), and between the table and the lowest vertices."""
    centres = state.to_object(fingers - state.xyz[:, None])
    distance, normal = shape.distance(centres.reshape(-1, 3))
    distance, normal = distance.reshape(centres.shape[:2]), normal.reshape(centres.shape)
    across = physics.finger_friction * _tangents(normal)
    finger_frames = jnp.concatenate([-normal[:, :, None], across], axis=2)

    east, north, up = state.rotation.as_matrix().swapaxes(0, 1)
    table_frame = jnp.stack([up, physics.table_friction * east, physics.table_friction * north], 1)
    table_frames = jnp.repeat(table_frame[:, None], table_contacts, axis=1)
    vertices = jnp.asarray(shape.vertices)
    feet = vertices[_lowest(jnp.sum(vertices[:, None] * up[None], axis=-1), table_contacts)]
    heights = state.xyz[:, 2:] + jnp.sum(feet * up[:, None], axis=-1)

    frame = jnp.concatenate([finger_frames, table_frames], axis=1)
    levers = jnp.concatenate([centres - distance[..., None] * normal, feet], axis=1)
    return Contacts(
        gap=jnp.concatenate([distance - physics.finger_radius, heights], axis=1),
        frame=frame,
        jacobian=jnp.concatenate([frame, jnp.cross(levers[:, :, None], frame)], axis=-1),
    )


def coast(state: State, step: Array, physics: Physics) -> tuple[Array, Array]:
    """Velocity and spin after `step` (n,) seconds without contact."""
    inertia = physics.inertia[None]
    wobble = jnp.cross(inertia * state.spin, state.spin) / inertia
    return state.velocity + step[:, None] * GRAVITY[None], state.spin + step[:, None] * wobble


def drift(state: State, velocity: Array, spin: Array, step: Array) -> State:
    """Where `state` gets to in `step` (n,) seconds at the given velocity and spin."""
    rotation = state.rotation @ SO3.exp(step[:, None] * spin)
    return State(rotation.wxyz, state.xyz + step[:, None] * velocity, velocity, spin)


def _lowest(heights: Array, count: int) -> Array:
    """(n, count) rows of the least `heights` (rows, n). Ranking beats XLA's sort at this size."""
    heights, row = jax.lax.stop_gradient(heights), np.arange(len(heights))
    earlier = (row[:, None] < row[None])[..., None]
    own, other = heights[None], heights[:, None]
    rank = jnp.sum(jnp.where(earlier, other <= own, other < own), axis=0)
    return jnp.sum(row[:, None, None] * (rank[:, None] == np.arange(count)[None, :, None]), 0).T


def _tangents(normal: Array) -> Array:
    """(..., 2, 3) unit vectors square to each other and to `normal`."""
    x, y, z = jnp.moveaxis(normal, -1, 0)
    side = jnp.where(z < 0, -1.0, 1.0)
    shrink = -1 / (side + z)
    first = jnp.stack([1 + side * x * x * shrink, side * x * y * shrink, -side * x], axis=-1)
    return jnp.stack([first, jnp.stack([x * y * shrink, side + y * y * shrink, -y], -1)], -2)
