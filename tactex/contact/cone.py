"""Batches of small quadratic programs over friction cones, and a fast solver for them.

The solver is a primal-dual interior-point method with Nesterov–Todd scaling. The Hessian is a
rank-six matrix plus one block a contact, so each Newton step needs only a 6 × 6 inverse.
"""

from collections.abc import Iterable
from functools import reduce
from operator import add, mul
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

# On each problem's duality gap. The error of the impulses, and so of an envelope gradient, scales
# with its square root: this value keeps the velocity gradient's relative error under 0.3%.
TOLERANCE = 1e-8
_MOST_ITERATIONS = 60
_AXIS = np.array([1.0, 0.0, 0.0])[:, None, None]
_MIRROR = np.array([1.0, -1.0, -1.0])[:, None, None]


class ConeProblem(NamedTuple):
    """Minimise ½‖Σ effect·λ − target‖² + Σ (cost·λ + ½ ridge ‖λ‖²) over λ₀ ≥ ‖(λ₁, λ₂)‖.

    There is one λ a contact: the normal impulse, then the friction impulse divided by μ.
    """

    effect: Array  # (batch, contacts, 3, 6)
    target: Array  # (batch, 6)
    cost: Array  # (batch, contacts, 3)
    ridge: Array  # (batch, contacts), positive

    def residual(self, impulses: Array) -> Array:
        return jnp.sum(self.effect * impulses[..., None], axis=(1, 2)) - self.target

    def objective(self, impulses: Array) -> Array:
        each = impulses * (self.cost + self.ridge[..., None] * impulses / 2)
        return jnp.sum(self.residual(impulses) ** 2, axis=1) / 2 + jnp.sum(each, axis=(1, 2))


@jax.custom_jvp
def solve(problem: ConeProblem) -> Array:
    """The best impulses (batch, contacts, 3). Their derivatives are implicit."""
    return _interior_point(_BatchLast.of(problem))[0].T


@solve.defjvp
def _solve_jvp(primals: tuple[ConeProblem], tangents: tuple[ConeProblem]) -> tuple[Array, Array]:
    problem = _BatchLast.of(*primals)
    impulses, duals = _interior_point(problem)
    _, change = jax.jvp(lambda moved: _BatchLast.of(moved).gradient(impulses), primals, tangents)
    return impulses.T, -_newton_solve(problem, *_centred(impulses - duals), change).T


def _centred(difference: Array) -> tuple[Array, Array]:
    """Impulses and duals on the central path, where a Newton step is the exact derivative."""
    tilt = jnp.sqrt(difference[1] ** 2 + difference[2] ** 2 + 1e-30)
    smoothing = 1e-9 * (1 + _dot(difference, difference))
    upper, lower = (jnp.sqrt((difference[0] + side * tilt) ** 2 + smoothing) for side in (1, -1))
    across = difference[1:] * ((upper - lower) / tilt)[None]
    size = jnp.concatenate([(upper + lower)[None], across]) / 2
    return (size + difference) / 2, (size - difference) / 2


class _BatchLast(NamedTuple):
    """A `ConeProblem` laid out so that every inner loop runs along the batch."""

    effect: Array  # (3, contacts, 6, batch)
    target: Array  # (6, batch)
    cost: Array  # (3, contacts, batch), as are impulses and duals
    ridge: Array  # (contacts, batch)

    @classmethod
    def of(cls, problem: ConeProblem) -> _BatchLast:
        effect, target, cost, ridge = problem
        # The barrier makes XLA copy the arrays once, instead of striding in every iteration.
        rows = effect.transpose(2, 1, 3, 0).ravel()
        effect = jax.lax.optimization_barrier(rows).reshape(3, -1, 6, len(target))
        return cls(effect, target.T, cost.T, ridge.T)

    def gradient(self, impulses: Array) -> Array:
        own = self.cost + self.ridge[None] * impulses
        return _pull(self.effect, _push(self.effect, impulses) - self.target) + own


class _Iterate(NamedTuple):
    impulses: Array
    duals: Array
    gradient: Array  # of the objective; at the optimum it equals the duals
    mismatch: Array  # (batch,) what their difference may add to the duality gap
    step: Array  # (batch,) the last one's length, from 0 to 1
    unfinished: Array  # (batch,)
    iterations: int | Array


def _interior_point(problem: _BatchLast) -> tuple[Array, Array]:
    contacts, batch = problem.ridge.shape

    def advance(now: _Iterate) -> _Iterate:
        impulses, duals = now.impulses, now.duals
        # After a short step, aim nearer the centre of the cones.
        centring = jnp.clip((1 - now.step) ** 2, 0.03, 0.5)
        barrier = centring * _inner(impulses, duals) / contacts
        inward = (barrier[None] / _lorentz(impulses, impulses))[None] * _MIRROR * impulses
        move = _newton_solve(problem, impulses, duals, inward - now.gradient)
        gradient = problem.gradient(impulses + move)
        crowding = jnp.maximum(_crowding(impulses, move), _crowding(duals, gradient - duals))
        step = 1 / jnp.maximum(crowding.max(axis=0) / 0.95, 1.0)
        # Finished problems stand still, so that no answer depends on the rest of its batch.
        moving = now.unfinished & (step > 0)

        def towards(start: Array, end: Array) -> Array:
            return jnp.where(moving[None, None], start + step[None, None] * (end - start), start)

        impulses, duals = towards(impulses, impulses + move), towards(duals, gradient)
        gradient, mismatch = towards(now.gradient, gradient), now.mismatch * (1 - step)
        unfinished = moving & (_inner(impulses, duals) + mismatch > TOLERANCE)
        return _Iterate(impulses, duals, gradient, mismatch, step, unfinished, now.iterations + 1)

    reach = jnp.sqrt(jnp.sum(problem.effect**2, axis=(0, 1, 2)) + problem.ridge.sum(axis=0))
    size = jnp.linalg.norm(problem.target, axis=0) + 1e-3
    impulses = _AXIS * jnp.broadcast_to(size / reach, (1, contacts, batch))
    duals = _AXIS * (jnp.linalg.norm(problem.cost, axis=0) + 0.03 * (size * reach)[None])[None]
    gradient, ones = problem.gradient(impulses), jnp.ones(batch)
    last = jax.lax.while_loop(
        lambda now: now.unfinished.any() & (now.iterations < _MOST_ITERATIONS),
        advance,
        _Iterate(impulses, duals, gradient, _inner(impulses, duals), 0.7 * ones, ones > 0, 0),
    )
    return last.impulses, last.duals


def _newton_solve(problem: _BatchLast, impulses: Array, duals: Array, vector: Array) -> Array:
    """Divide `vector` by the Hessian plus the cones' scaling, with Woodbury's identity."""
    blocks = _inverse_blocks(impulses, duals, problem.ridge)
    scaled = _dot([row[:, :, None] for row in blocks], [part[None] for part in problem.effect])
    rows, scaled_rows = _flatten(problem.effect), _flatten(scaled)
    system = _dot([row[:, None] for row in rows], [row[None] for row in scaled_rows])
    system += np.eye(6)[..., None]
    wrench = jax.lax.custom_linear_solve(  # so that reverse mode can transpose the elimination
        lambda unknown: _dot(system, unknown[:, None]),
        _push(scaled, vector),
        lambda _, known: _eliminate(system, known),
        symmetric=True,
    )
    return _dot(blocks, [part[None] for part in vector]) - _pull(scaled, wrench)


def _inverse_blocks(impulses: Array, duals: Array, ridge: Array) -> Array:
    """(3, 3, contacts, batch) inverse of ridge + W², where W² takes impulses to duals."""
    impulse_size, dual_size = (jnp.sqrt(_lorentz(x, x)) for x in (impulses, duals))
    between = duals / dual_size[None] + _MIRROR * impulses / impulse_size[None]
    alignment = _dot(impulses, duals) / (impulse_size * dual_size)
    w0, w1, w2 = between / jnp.sqrt(2 + 2 * alignment)[None]
    ratio, tilt = dual_size / impulse_size, w1**2 + w2**2
    diagonal = ridge + ratio
    scale = 1 / (diagonal**2 + 4 * ratio * ridge * tilt)
    mixed, across = -2 * ratio * w0 * scale, 2 * ratio * (ratio - ridge) * scale / diagonal
    return jnp.array(
        [
            [(diagonal + 2 * ratio * tilt) * scale, mixed * w1, mixed * w2],
            [mixed * w1, 1 / diagonal + across * w1**2, across * w1 * w2],
            [mixed * w2, across * w1 * w2, 1 / diagonal + across * w2**2],
        ]
    )


def _eliminate(matrix: Array, vector: Array) -> Array:
    """Solve positive definite systems (n, n, batch) by Gauss–Jordan elimination."""
    table = jnp.concatenate([matrix, vector[:, None]], axis=1)
    for pivot, is_pivot in enumerate(np.eye(len(matrix))[..., None]):
        row = table[pivot, 1:] / table[pivot, 0][None]
        table = jnp.where(is_pivot[:, None], row[None], table[:, 1:] - table[:, :1] * row[None])
    return table[:, 0]


def _crowding(point: Array, move: Array) -> Array:
    """One over the step at which `point` would leave its cone."""
    size, along = _lorentz(point, point), _lorentz(point, move)
    return (jnp.sqrt(jnp.maximum(along**2 - size * _lorentz(move, move), 0.0)) - along) / size


def _lorentz(left: Array, right: Array) -> Array:
    return left[0] * right[0] - left[1] * right[1] - left[2] * right[2]


def _push(effect: Array, impulses: Array) -> Array:
    return _dot(_flatten(effect), [part[None] for part in _flatten(impulses)])


def _pull(effect: Array, wrench: Array) -> Array:
    return _dot([effect[:, :, axis] for axis in range(6)], [part[None, None] for part in wrench])


def _inner(impulses: Array, duals: Array) -> Array:
    return _dot(_flatten(impulses), _flatten(duals))


def _flatten(array: Array) -> Array:
    return array.reshape(-1, *array.shape[2:])


def _dot(left: Iterable[Array], right: Iterable[Array]) -> Array:
    """A short sum of products, unrolled: XLA vectorises that far better than a reduction."""
    return reduce(add, map(mul, left, right, strict=True))
