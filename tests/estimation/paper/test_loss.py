"""The loss and its gradient, at points that a real fit passes through."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from tactex.contact import cone
from tactex.contact.violation import Weights, assemble
from tactex.estimation.paper import PaperEstimator, Schedule
from tactex.estimation.paper.descent import descend
from tactex.estimation.paper.loss import (
    loss_and_gradient,
    loss_and_gradient_through,
    unpad,
    violation,
)
from tactex.estimation.paper.samples import gather
from tactex.experiments.settings import SETTINGS

solve = jax.jit(cone.solve)


def along_a_fit(log, shape, epochs):
    estimator = PaperEstimator(SETTINGS["paper"].scene, shape)
    guess, data = estimator.problems(estimator.guess, gather(log)[0])[1]
    return descend(guess, data, Schedule(epochs=epochs), jax.random.key(0)).guess, data


def perturb(guess, sigma):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda leaf: leaf + sigma * rng.normal(size=leaf.shape), guess)


@pytest.fixture
def reference():
    pytest.importorskip("cvxpylayers")
    from tactex.contact import reference

    return reference


@pytest.mark.parametrize("back_end", ["moreau", "diffcp"])
@pytest.mark.parametrize(
    ("shape", "epochs"), [("cuboid", 0), ("cuboid", 40), ("cuboid", 300), ("polytope", 200)]
)
def test_the_loss_agrees_with_cvxpylayers(steps, reference, shape, epochs, back_end):
    pytest.importorskip(back_end)
    guess, data = along_a_fit(steps[2].log, shape, epochs)
    length = int(data.length)
    problem = jax.tree.map(lambda part: part[:length], violation(guess, data).problem)
    ours, theirs = solve(problem), reference.solve(problem, back_end)
    np.testing.assert_allclose(
        problem.objective(ours), problem.objective(theirs), rtol=1e-5, atol=1e-6
    )


def test_both_solvers_give_the_same_total_and_gradient(steps, reference):
    guess, data = along_a_fit(steps[2].log, "cuboid", 100)
    loss, gradient = loss_and_gradient(guess, data)
    their_loss, theirs = loss_and_gradient_through(reference.solve, guess, data)
    assert loss == pytest.approx(float(their_loss), rel=1e-6)
    # Impulses, and so gradients, are good to about the root of the tolerance on the loss.
    for mine, other in zip(jax.tree.leaves(gradient), jax.tree.leaves(theirs), strict=True):
        assert np.linalg.norm(mine - other) < 1e-2 * np.linalg.norm(other)


@pytest.fixture(scope="module")
def dynamics(steps):
    """A point near a fit, with only the terms that pass through the solver.

    A fit itself leaves gaps of exactly zero, where the loss has a kink and rounding selects a side.
    """
    guess, data = along_a_fit(steps[1].log, "cuboid", 100)
    guess = perturb(guess, 1e-4)
    weights = Weights(contact=0.0, normal=0.0, position=0.0, penetration=0.0, resting=0.0)
    return guess, jax.device_put(data._replace(model=data.model._replace(weights=weights)))


# Each step moves a contact by about 0.1 µm or 1 µm/s: less, and the solver's tolerance shows.
@pytest.mark.parametrize(
    ("leaf", "step"),
    list(enumerate([1e-7, 1e-6, 1e-7, 1e-6, 1e-4])),
    ids=["shape", "wxyz", "xyz", "velocity", "spin"],
)
def test_envelope_gradients_agree_with_finite_differences(dynamics, leaf, step):
    guess, data = dynamics
    leaves, structure = jax.tree.flatten(guess)
    slope = jax.tree.leaves(loss_and_gradient(guess, data)[1])[leaf]
    direction = slope / np.linalg.norm(slope)

    def loss(distance):
        moved = [*leaves[:leaf], leaves[leaf] + distance * direction, *leaves[leaf + 1 :]]
        return loss_and_gradient(jax.tree.unflatten(structure, moved), data)[0]

    assert (loss(step) - loss(-step)) / (2 * step) == pytest.approx(np.linalg.norm(slope), rel=1e-2)


def test_envelope_gradients_agree_with_differentiating_through_cvxpylayers(dynamics, reference):
    padded, data = dynamics
    samples = jax.tree.map(lambda part: part[: int(data.length)], data.samples)

    def loss(guess):
        terms = assemble(*guess, samples, data.model)
        return jnp.sum(terms.loss(reference.solve(terms.problem)))

    theirs, _ = ravel_pytree(jax.jit(jax.grad(loss))(unpad(padded, data)))
    ours, _ = ravel_pytree(unpad(loss_and_gradient(padded, data)[1], data))
    assert np.linalg.norm(ours - theirs) < 1e-2 * np.linalg.norm(theirs)


@pytest.mark.parametrize("term", Weights._fields)
def test_each_term_counts_and_can_be_removed(steps, term):
    guess, data = along_a_fit(steps[1].log, "cuboid", 40)
    guess = perturb(guess, 2e-3)  # so that the object both hovers and penetrates at some steps
    weights = jax.device_put(Weights(**{term: 0.0}))
    loss, gradient = loss_and_gradient(
        guess, data._replace(model=data.model._replace(weights=weights))
    )
    assert loss < loss_and_gradient(guess, data)[0]
    assert all(map(np.all, jax.tree.leaves(jax.tree.map(np.isfinite, gradient))))


def test_padding_adds_nothing(steps):
    guess, data = along_a_fit(steps[2].log, "cuboid", 40)
    terms = violation(guess, data)
    by_term = terms.terms(solve(terms.problem))
    real = sum(map(partial(jnp.sum, where=np.arange(256) < data.length), by_term.values()))
    loss, gradient = loss_and_gradient(guess, data)
    assert loss == pytest.approx(float(real), rel=1e-6)
    assert not np.any(gradient.states.xyz[int(data.length) + 1 :])
