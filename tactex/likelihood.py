"""How probable a finger's reading is, given the object's shape and pose."""

from math import log
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import tactex.numerics  # noqa: F401 (double precision must be on before any array is made)
from tactex.scene import Scene


class Likelihood(NamedTuple):
    """The sensor model. The defaults are the authors' values for simulation."""

    width: float = 0.005  # metres of gap at which contact is reported one time in twenty
    normal_variance: float = 0.0304  # of a measured normal, along each tangent

    @classmethod
    def for_scene(cls, scene: Scene) -> Likelihood:
        """The authors' values for hardware if the scene states any noise."""
        noisy = any(noise for _, noise in scene.sensor)
        return cls(width=0.002, normal_variance=0.0608) if noisy else cls()

    @property
    def sharpness(self) -> float:
        return log(19) / self.width

    def contact_probability(self, gap: Array) -> Array:
        return jax.nn.sigmoid(-self.sharpness * gap)

    def contact_loss(self, gap: Array, contact: Array) -> Array:
        """Negative log-probability of a contact flag."""
        return jax.nn.softplus(jnp.where(contact, 1.0, -1.0) * self.sharpness * gap)

    def normal_loss(self, predicted: Array, measured: Array) -> Array:
        """Negative log-density of a measured normal, up to a constant."""
        return jnp.sum((predicted - measured) ** 2, axis=-1) / (2 * self.normal_variance)

    def precision(self, gap: Array) -> Array:
        """(..., 4) Fisher information of one reading about its gap and its normal's components."""
        touching = self.contact_probability(gap)
        about_gap = self.sharpness**2 * touching * (1 - touching)
        return jnp.stack([about_gap, *3 * [touching / self.normal_variance]], axis=-1)
