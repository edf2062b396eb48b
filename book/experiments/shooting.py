"""Fitting through the simulator, which the violation loss was made to replace.

Only the shape and the first pose are variables; the simulator gives every later pose. The samples,
the measurement terms, the optimiser and its budget are those of the paper's estimator.
"""

import jax
import jax.numpy as jnp
import numpy as np

from tactex import SE3
from tactex.contact.physics import Physics, State
from tactex.contact.rollout import Fingers, advance
from tactex.contact.violation import Model, assemble
from tactex.estimation.estimate import Estimate, Status, Trajectory
from tactex.estimation.paper import Schedule, descent, starts
from tactex.estimation.paper.loss import Guess, pad
from tactex.estimation.paper.samples import gather
from tactex.likelihood import Likelihood

# Without the last, a shape could raise the odds of every contact by swallowing the fingers.
_TERMS = ("contact", "normal", "penetration")


class ThroughSimulator:
    """Descends from the last fit and from the first guess, and keeps the lower loss."""

    def __init__(self, scene, shape, seed=0):
        self.scene, self.schedule, self.key = scene, Schedule(), jax.random.key(seed)
        self.guess = self.first = starts.first_guess(scene, shape, np.random.default_rng([seed, 2]))

    def update(self, log):
        if not log.has_contact:
            return Estimate(
                self.guess.shape, SE3(jnp.array(self.guess.poses[0])), Status.NO_CONTACT
            )
        samples, action, sample = gather(log)
        model = Model(Physics.of(self.scene, self.guess.shape), Likelihood.for_scene(self.scene))
        data = pad(self.guess, samples, model)[1]
        guesses = [self.guess] if self.guess is self.first else [self.guess, self.first]
        descents = [_descend(guess, data, self.schedule, self.key) for guess in guesses]
        best = min(descents, key=lambda each: each.best_loss)
        self.guess = best.best
        poses = np.asarray(simulate(self.guess, data)[1])[: len(action)]
        time = np.array([log.actions[a].time[s] for a, s in zip(action, sample, strict=True)])
        status = Status.CONVERGED if best.epoch < self.schedule.epochs else Status.ITERATION_LIMIT
        path = Trajectory(action, sample, time, poses)
        return Estimate(self.guess.shape, SE3(jnp.array(poses[-1])), status, path)


@jax.jit
def simulate(guess, data):
    """The loss and the poses when the recorded fingers push `guess`, which starts upright."""
    shape, given = guess
    height = -jnp.min(shape.vertices[:, 2])
    upright = given.wxyz * np.array([[1, 0, 0, 1]])
    first = State(upright, given.xyz.at[:, 2].set(height), *jnp.zeros((2, 1, 3)))

    def step(state, sample):
        moving, period = ~sample.from_rest[0], sample.step[0]
        state = state._replace(velocity=moving * state.velocity, spin=moving * state.spin)
        fingers = Fingers(sample.position - period * sample.velocity, sample.velocity)
        target = Fingers(sample.position, sample.velocity)
        after, _ = advance(shape, state, fingers, target, period, data.model.physics)
        both = jax.tree.map(lambda *ends: jnp.concatenate(ends), state, after)
        terms = assemble(shape, both, sample, data.model).fixed
        return after, sum(terms[name][0] for name in _TERMS)

    def unless_padding(state, index):
        sample = jax.tree.map(lambda rows: rows[index][None], data.samples)
        after, loss = jax.lax.cond(
            index < data.length, step, lambda state, _: (state, jnp.zeros(())), state, sample
        )
        return after, (loss, after.wxyz_xyz[0])

    losses, poses = jax.lax.scan(unless_padding, first, jnp.arange(len(data.samples.step)))[1]
    return losses.sum(), poses


def loss_and_gradient(guess, data):
    """In forward mode, which suits so few variables and stores no trajectory."""

    def twice(shape, wxyz, xyz):
        loss, _ = simulate(Guess(shape, guess.states._replace(wxyz=wxyz, xyz=xyz)), data)
        return loss, loss

    slopes, loss = jax.jacfwd(twice, (0, 1, 2), has_aux=True)(guess.shape, *guess.states[:2])
    return loss, Guess(slopes[0], State(*slopes[1:], *jnp.zeros((2, 1, 3))))


@jax.jit
def _descend(guess, data, schedule, key):
    def epoch(now):
        return descent.step(now, *loss_and_gradient(now.guess, data), data, schedule, key)

    return jax.lax.while_loop(
        lambda now: descent.unfinished(now, schedule), epoch, descent.begin(guess)
    )
