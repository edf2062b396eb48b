"""The paper's estimator: after each action, descend from each start and keep the lowest loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jax import Array

from tactex.contact.cone import ConeProblem
from tactex.contact.physics import Physics
from tactex.contact.violation import Model, Samples, Weights
from tactex.errors import InputError, unknown_name
from tactex.estimation.estimate import Estimate, Status, Trajectory
from tactex.estimation.paper import starts
from tactex.estimation.paper.descent import Descent, Schedule, descend
from tactex.estimation.paper.loss import Data, Guess, pad, unpad, violation
from tactex.estimation.paper.samples import gather
from tactex.likelihood import Likelihood
from tactex.poses import SE3
from tactex.progress import progress
from tactex.scene import Scene
from tactex.shapes import Polytope, Shape
from tactex.shapes.polytope import MOST_FITTED_VERTICES
from tactex.shapes.union import Union
from tactex.touch_log import TouchLog

STARTS = ("warm", "simulated")
SOLVERS = ("jax", "moreau", "diffcp")
MOST_SAMPLES = 4096  # about 200 actions; every action refits them all
_UNEXPLAINED = 4.0  # a finger's loss from a reading that the fit gives one chance in fifty
_POOR_SHARE = 0.1  # of the samples unexplained


@dataclass(frozen=True)
class FitSettings:
    """Everything that an ablation may change."""

    weights: Weights = Weights()
    likelihood: Likelihood | None = None  # by default, chosen by the scene's noise
    schedule: Schedule = Schedule()
    starts: tuple[str, ...] = STARTS
    solver: str = "jax"  # or cvxpylayers on "moreau", its fastest, or on "diffcp" with Clarabel

    def __post_init__(self) -> None:
        for start in self.starts or ("",):
            if start not in STARTS:
                raise unknown_name("start", start, STARTS)
        if self.solver not in SOLVERS:
            raise unknown_name("solver", self.solver, SOLVERS)


class PaperEstimator:
    """Fits `"cuboid"`, `"polytope"` or any convex `Shape`, which is then the first guess."""

    def __init__(
        self,
        scene: Scene,
        shape: str | Shape = "polytope",
        seed: int = 0,
        settings: FitSettings | None = None,
    ) -> None:
        if isinstance(shape, Union) or shape == "union":
            raise InputError("the paper's method fits only convex shapes. Use the default method.")
        if isinstance(shape, Polytope) and len(shape.vertices) > MOST_FITTED_VERTICES:
            raise InputError(f"the paper's method fits at most {MOST_FITTED_VERTICES} vertices")
        self.scene, self.seed, self.settings = scene, seed, settings or FitSettings()
        self._solve = _reference_solver(self.settings.solver)
        self._first = starts.first_guess(scene, shape, np.random.default_rng([seed, 2]))
        self.guess = self._first  # the last fit, with velocities
        self._estimate = Estimate(self.guess.shape, _last_pose(self.guess), Status.NO_CONTACT)
        self._actions_seen = 0

    def update(self, log: TouchLog) -> Estimate:
        """Fit once for each new action, so that it does not matter how many come at a time."""
        if log.has_contact:
            _check_length(len(gather(log)[0].step))
        guess, estimate = self.guess, self._estimate
        for count in progress(range(self._actions_seen + 1, len(log) + 1), "actions"):
            if log[:count].has_contact:
                guess, estimate = self._fit(guess, log[:count])
        self.guess, self._estimate, self._actions_seen = guess, estimate, len(log)
        return estimate

    def problems(self, previous: Guess, samples: Samples) -> list[tuple[Guess, Data]]:
        """What `descend` needs for each start. They share one model, so their losses compare."""
        likelihood = self.settings.likelihood or Likelihood.for_scene(self.scene)
        model = Model(Physics.of(self.scene, previous.shape), likelihood, self.settings.weights)
        if len(previous.states.xyz) == 1:
            previous = starts.within_reach(previous, samples, self.scene)
        make = {
            "warm": partial(starts.held, previous, samples),
            "simulated": partial(starts.simulated, self._first, previous, samples, self.scene),
        }
        return [pad(make[name](), samples, model) for name in self.settings.starts]

    def _fit(self, previous: Guess, log: TouchLog) -> tuple[Guess, Estimate]:
        samples, action, sample = gather(log)
        problems = self.problems(previous, samples)
        key = jax.random.key(np.random.default_rng([self.seed, 4, len(log)]).integers(2**31))
        descents = [descend(*each, self.settings.schedule, key, self._solve) for each in problems]
        winner = int(np.argmin([descent.best_loss for descent in descents]))
        best, data = descents[winner], problems[winner][1]
        guess = unpad(best.best, data)
        time = np.array([log.actions[a].time[s] for a, s in zip(action, sample, strict=True)])
        return guess, Estimate(
            guess.shape,
            _last_pose(guess),
            self._status(best, data),
            Trajectory(action, sample, time, guess.poses[1:]),
            statistics={
                "loss": float(best.best_loss),
                "epochs": sum(int(descent.epoch) for descent in descents),
                "samples": len(time),
                "winning start": winner,
            },
        )

    def _status(self, descent: Descent, data: Data) -> Status:
        terms = jax.tree.map(np.asarray, violation(descent.best, data).fixed)
        surprise = (terms["contact"] + terms["normal"] + terms["penetration"])[: int(data.length)]
        unexplained = np.mean(surprise > _UNEXPLAINED * data.samples.sensed.shape[1])
        if unexplained > _POOR_SHARE or not np.isfinite(descent.best_loss):
            return Status.POOR_FIT
        out_of_epochs = descent.epoch >= self.settings.schedule.epochs
        return Status.ITERATION_LIMIT if out_of_epochs else Status.CONVERGED


def _last_pose(guess: Guess) -> SE3:
    return SE3(guess.poses[-1])


def _check_length(samples: int) -> None:
    if samples > MOST_SAMPLES:
        raise InputError(
            f"the log has {samples} samples in and near contact at 30 Hz, and the paper's method "
            f"fits at most {MOST_SAMPLES}. Use the default method."
        )


def _reference_solver(name: str) -> Callable[[ConeProblem], Array] | None:
    if name == "jax":
        return None
    from tactex.contact import reference

    return partial(reference.solve, back_end=name)
