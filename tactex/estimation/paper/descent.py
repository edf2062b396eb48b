"""Gradient descent on shape and trajectory together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tactex.contact.cone import ConeProblem
from tactex.contact.physics import State
from tactex.estimation.paper.loss import Data, Guess, loss_and_gradient, loss_and_gradient_through
from tactex.shapes import Cuboid, Polytope, Shape

_MOMENTUM, _MEMORY = 0.9, 0.999
_THINNEST = 0.002  # a cuboid's least half-length
_BURIED = 2e-4  # a vertex this far inside the hull is put back on it
_REPLACEMENT_PERIOD = 10  # epochs


class Schedule(NamedTuple):
    """How far AMSGrad may move each kind of variable in one epoch, and when it stops.

    The loss charges very little for an object that drifts to meet the fingers. So the defaults
    first move all poses as one and grow the shape, and only then let single poses loose.
    """

    epochs: int = 500
    patience: int = 50  # epochs without a new lowest loss before stopping
    shape_rate: float = 2e-4
    position_rate: float = 5e-5  # of a single pose
    turn_rate: float = 3e-4  # of its quaternion
    velocity_rate: float = 1e-3
    warm_up: int = 150  # epochs over which the rates of single poses rise from zero
    shift_rate: float = 3e-4  # of all poses as one
    yaw_rate: float = 1e-2  # likewise
    growth_rate: float = 2e-2  # of the whole shape, as a fraction of its size
    # AMSGrad takes full steps along even the faintest gradient, which would erode what no finger
    # has touched. These two prevent that.
    faint_gradient: float = 10.0  # per metre and sample; the shape follows fainter ones slowly
    whole_vertices: bool = True  # a vertex's three coordinates share one step size


# Plain AMSGrad, at the rates that the authors' late commits use for a cuboid.
AUTHORS_SCHEDULE = Schedule(
    position_rate=1e-3,
    turn_rate=1e-3,
    warm_up=1,
    shift_rate=0.0,
    yaw_rate=0.0,
    growth_rate=0.0,
    faint_gradient=0.0,
    whole_vertices=False,
)


class _Variables(NamedTuple):
    """One number for each thing that the optimiser moves."""

    shape: Shape
    states: State
    as_one: Array  # (5,) see `_move_as_one`


class Descent(NamedTuple):
    """The optimiser's state."""

    best: Guess
    best_loss: Array
    best_epoch: Array
    epoch: Array
    guess: Guess
    moments: tuple[_Variables, ...]  # the gradient's mean, mean square and highest mean square


def descend(
    guess: Guess,
    data: Data,
    schedule: Schedule,
    key: Array,
    solve: Callable[[ConeProblem], Array] | None = None,
) -> Descent:
    """Run to the end: compiled whole on the JAX solver, or epoch by epoch on another `solve`."""
    if solve is None:
        return _descend(guess, data, schedule, key)
    now = begin(guess)
    while unfinished(now, schedule):
        now = step(now, *loss_and_gradient_through(solve, now.guess, data), data, schedule, key)
    return now


@jax.jit
def _descend(guess: Guess, data: Data, schedule: Schedule, key: Array) -> Descent:
    return jax.lax.while_loop(
        lambda now: unfinished(now, schedule),
        lambda now: step(now, *loss_and_gradient(now.guess, data), data, schedule, key),
        begin(guess),
    )


def begin(guess: Guess) -> Descent:
    zero = jnp.zeros((), int)
    zeros = jax.tree.map(jnp.zeros_like, _Variables(*guess, jnp.zeros(5)))
    return Descent(guess, jnp.full((), jnp.inf, float), zero, zero, guess, (zeros, zeros, zeros))


def unfinished(now: Descent, schedule: Schedule) -> Array:
    return (now.epoch < schedule.epochs) & (now.epoch - now.best_epoch <= schedule.patience)


@jax.jit
def step(
    now: Descent, loss: Array, gradient: Guess, data: Data, schedule: Schedule, key: Array
) -> Descent:
    """One epoch of AMSGrad, given the loss and gradient at `now.guess`."""
    epoch = now.epoch + 1
    _, pull_back = jax.vjp(partial(_move_as_one, now.guess), jnp.zeros(5))
    slope = _Variables(*gradient, *pull_back(gradient))
    direction, moments = _amsgrad(slope, now.moments, epoch, data.length, schedule)

    looseness = jnp.minimum(epoch / schedule.warm_up, 1.0) ** 2
    pose_rates = looseness * schedule.turn_rate, looseness * schedule.position_rate
    rates = _Variables(
        jax.tree.map(lambda _: schedule.shape_rate, slope.shape),
        State(*pose_rates, *jnp.full(2, schedule.velocity_rate)),
        jnp.array([*3 * [schedule.shift_rate], schedule.yaw_rate, schedule.growth_rate]),
    )
    *own, as_one = jax.tree.map(lambda rate, uphill: -rate * uphill, rates, direction)
    shape, states = _move_as_one(jax.tree.map(jnp.add, now.guess, Guess(*own)), as_one)

    best, best_loss, best_epoch = jax.tree.map(
        partial(jnp.where, loss < now.best_loss),
        (now.guess, loss, now.epoch),
        (now.best, now.best_loss, now.best_epoch),
    )
    guess = Guess(_repair(shape, epoch, key), states)
    return Descent(best, best_loss, best_epoch, epoch, guess, moments)


def _amsgrad(
    slope: _Variables,
    moments: tuple[_Variables, ...],
    epoch: Array,
    samples: int | Array,
    schedule: Schedule,
) -> tuple[_Variables, tuple[_Variables, ...]]:
    """PyTorch's AMSGrad, which the authors use. Optax's never forgets its first gradient."""

    def pooled(power: Array) -> Array:
        if power.ndim != 2:
            return power
        return jnp.where(schedule.whole_vertices, power.mean(axis=1, keepdims=True), power)

    power = jax.tree.map(jnp.square, slope)
    power = power._replace(shape=jax.tree.map(pooled, power.shape))
    mean, square, peak = moments
    mean = jax.tree.map(lambda old, new: _MOMENTUM * old + (1 - _MOMENTUM) * new, mean, slope)
    square = jax.tree.map(lambda old, new: _MEMORY * old + (1 - _MEMORY) * new, square, power)
    peak = jax.tree.map(jnp.maximum, peak, square)

    size = jax.tree.map(lambda peak: jnp.sqrt(peak / (1 - _MEMORY**epoch)) + 1e-8, peak)
    faint = schedule.faint_gradient * samples
    size = size._replace(shape=jax.tree.map(lambda size: size + faint, size.shape))
    direction = jax.tree.map(lambda mean, size: mean / (1 - _MOMENTUM**epoch) / size, mean, size)
    return direction, (mean, square, peak)


def _move_as_one(guess: Guess, change: Array) -> Guess:
    """Shift (3) and yaw (1) every pose alike, and grow (1) the shape up from the table."""
    shift, yaw, growth = change[:3], change[3], 1 + change[4]
    wxyz, xyz = guess.states.wxyz, guess.states.xyz
    turned = jnp.cos(yaw / 2) * wxyz + jnp.sin(yaw / 2) * wxyz[:, ::-1] * np.array([[-1, -1, 1, 1]])
    moved = xyz * jnp.array([[1.0, 1.0, growth]]) + shift[None]
    shape = jax.tree.map(lambda length: growth * length, guess.shape)
    return Guess(shape, guess.states._replace(wxyz=turned, xyz=moved))


def _repair(shape: Shape, epoch: Array, key: Array) -> Shape:
    if isinstance(shape, Cuboid):
        return Cuboid(jnp.maximum(shape.half_lengths, _THINNEST))
    if isinstance(shape, Polytope):
        return jax.lax.cond(
            epoch % _REPLACEMENT_PERIOD == 0,
            lambda: replace_buried_vertices(shape, jax.random.fold_in(key, epoch)),
            lambda: shape,
        )
    return shape


def replace_buried_vertices(shape: Polytope, key: Array) -> Polytope:
    """Put each vertex inside the hull, where it has no gradient, at random on the surface."""
    count = len(shape.vertices)
    mix = jax.random.uniform(key, (count, count)) ** 16
    inside = mix / mix.sum(axis=1, keepdims=True) @ shape.vertices
    distance, normal = shape.distance(jnp.concatenate([shape.vertices, inside]))
    on_surface = inside - distance[count:, None] * normal[count:]
    return Polytope(jnp.where(distance[:count, None] < -_BURIED, on_surface, shape.vertices))
