"""The violation-implicit loss: how far a trajectory is from the readings and from physics."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from tactex.contact.cone import ConeProblem
from tactex.contact.physics import Physics, State, coast, drift, find_contacts
from tactex.likelihood import Likelihood
from tactex.numerics import smooth_norm
from tactex.shapes import Polytope, Shape

RIDGE = 1e-5  # makes the impulses unique
_CREEP = 1e-4  # m/s; slower sliding is rounded off, so that its speed has a gradient at rest
_ABSENT_GAP = 1.0  # metres; stands in for a finger whose position is unknown


class Weights(NamedTuple):
    """The weight of each term; 0 removes it. The defaults are from the authors' late commits."""

    contact: float = 1.0
    normal: float = 1.0
    velocity: float = 100.0
    position: float = 100.0
    complementarity: float = 10.0
    dissipation: float = 300.0
    inelasticity: float = 1.0
    penetration: float = 1000.0
    resting: float = 100.0


class Model(NamedTuple):
    """Everything in the loss that is neither data nor fitted."""

    physics: Physics
    likelihood: Likelihood = Likelihood()
    weights: Weights = Weights()


class Samples(NamedTuple):
    """Readings at n instants. Each ends one time step of the object's motion."""

    step: Array  # (n,) that step's length in seconds
    from_rest: Array  # (n,) it is the first of its action
    position: Array  # (n, fingers, 3)
    velocity: Array  # (n, fingers, 3)
    present: Array  # (n, fingers)
    sensed: Array  # (n, fingers)
    contact: Array  # (n, fingers)
    normal: Array  # (n, fingers, 3)
    normal_trust: Array  # (n, fingers) 1 for a measured normal, less for a force, 0 for neither


class Violation(NamedTuple):
    """The loss of each step, still open in the impulses."""

    problem: ConeProblem  # the velocity term, and the sum of the `prices`
    prices: dict[str, Array]  # (n, contacts, 3) the terms that are linear in the impulses
    fixed: dict[str, Array]  # (n,) the terms that are free of them

    def loss(self, impulses: Array) -> Array:
        return sum(self.fixed.values(), self.problem.objective(impulses))

    def terms(self, impulses: Array) -> dict[str, Array]:
        """The loss term by term, weighted, without the ridge."""
        paid = {name: jnp.sum(price * impulses, (1, 2)) for name, price in self.prices.items()}
        velocity = jnp.sum(self.problem.residual(impulses) ** 2, axis=1) / 2
        return {**self.fixed, **paid, "velocity": velocity}


def assemble(shape: Shape, states: State, samples: Samples, model: Model) -> Violation:
    """The loss of n steps through n + 1 `states`. Terms are taken at the end of each step."""
    physics, likelihood, weights = model
    before = State(*(part[:-1] for part in states))
    after = State(*(part[1:] for part in states))
    moving, step = ~samples.from_rest[:, None], samples.step
    before = before._replace(velocity=moving * before.velocity, spin=moving * before.spin)

    fingers = samples.position.shape[1]
    contacts = find_contacts(shape, after, samples.position, physics, _table_contacts(shape))
    finger_gap = jnp.where(samples.present, contacts.gap[:, :fingers], _ABSENT_GAP)
    table_gap = contacts.gap[:, fingers:]
    gap = jnp.concatenate([finger_gap, table_gap], axis=1)
    twist = after.twist(after.velocity, after.spin)
    relative = contacts.velocity(twist, after.to_object(samples.velocity))
    separating, sliding = relative[..., :1], relative[..., 1:]

    def on_normal(price: Array) -> Array:
        return jnp.pad(price, ((0, 0), (0, 0), (0, 2)))

    prices = {
        "complementarity": on_normal(jnp.maximum(gap, 0.0)[..., None] / step[:, None, None]),
        "dissipation": jnp.concatenate([smooth_norm(sliding, _CREEP)[..., None], sliding], -1),
        "inelasticity": on_normal(jnp.maximum(separating, 0.0)),
    }
    prices = {name: getattr(weights, name) * price for name, price in prices.items()}
    masses = physics.masses[None]
    root = jnp.sqrt(weights.velocity * masses)
    problem = ConeProblem(
        effect=(root / masses)[None, None] * contacts.jacobian,
        target=root * (twist - after.twist(*coast(before, step, physics))),
        cost=sum(prices.values(), jnp.zeros(())),
        ridge=jnp.full(gap.shape, RIDGE),
    )

    expected = drift(before, after.velocity, after.spin, step)
    turn = (expected.rotation.inverse() @ after.rotation).log()
    jump = jnp.concatenate([after.xyz - expected.xyz, turn], axis=-1) / step[:, None]
    normal, measured = -contacts.frame[:, :fingers, 0], after.to_object(samples.normal)
    fixed = {
        "contact": samples.sensed * likelihood.contact_loss(finger_gap, samples.contact),
        "normal": samples.normal_trust * likelihood.normal_loss(normal, measured),
        "position": masses * jump**2,
        "penetration": jnp.maximum(-gap, 0.0),
        "resting": jnp.maximum(table_gap, 0.0),
    }
    fixed = {name: getattr(weights, name) * term.sum(axis=1) for name, term in fixed.items()}
    return Violation(problem, prices, fixed)


def _table_contacts(shape: Shape) -> int:
    return 3 if isinstance(shape, Polytope) else 4
