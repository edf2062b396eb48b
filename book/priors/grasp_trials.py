"""Trials from touch to grasp on generated objects, as jobs for a sweep. All are simulated."""

import numpy as np
import pandas as pd

from book.priors.grasping import compute_margins, sample_grasps, select_grasp
from book.priors.lifting import MIN_LIFTED_HEIGHT, simulate_lift
from tactex.errors import InputError
from tactex.experiments.objects import make_object
from tactex.experiments.sweep import Job, sweep
from tactex.experiments.trial import Trial, explore, modules_of
from tactex.shapes.measures import exact_bch

FAMILIES = ("part", "hull", "skew", "ell", "cuboid")  # in turn, as the seed counts up
ARMS = ("samples", "mean", "truth")
ACTION_COUNT = 5
SAMPLE_COUNT = 12


def make_trial(seed, action_count=ACTION_COUNT):
    family = FAMILIES[seed % len(FAMILIES)]
    return Trial(family, "fingers", "auto", actions=action_count, seed=seed, told_physics=False)


def score_grasps(seed, action_count):
    """Explore one object, then yield a row for each of `ARMS`. Only the last sees the truth.

    If the explorer stops with an error, the first two have no grasp, and count as failures.
    """
    trial, rng = make_trial(seed, action_count), np.random.default_rng(seed)
    shared, plans = {"seed": seed, "object": trial.object}, {}
    try:
        *_, step = explore(trial)
    except InputError:
        truth = make_object(trial.object, seed)
        shared["status"] = "stopped"
    else:
        mean, truth = step.estimate.mesh(), step.truth
        shared |= {"status": str(step.estimate.status), "exact_bch": exact_bch(mean, truth, 300)}
        candidates = sample_grasps(mean, rng)
        plans["samples"] = step.estimate.sample_meshes(SAMPLE_COUNT), candidates
        plans["mean"] = [mean], candidates
    plans["truth"] = [truth], sample_grasps(truth, rng)
    for arm in ARMS:
        outcome = try_best_grasp(*plans[arm], truth) if arm in plans else {"is_lifted": False}
        yield shared | {"arm": arm} | outcome


def try_best_grasp(meshes, grasps, truth):
    """Select one of `grasps` from `meshes` alone, and try it on `truth`."""
    margins = np.array([compute_margins(mesh, grasps) for mesh in meshes])
    best = select_grasp(margins)
    height, _ = simulate_lift(truth, grasps[best])
    return {
        "predicted": float(np.mean(margins[:, best] > 0)),
        "true_margin": float(compute_margins(truth, grasps[[best]])[0]),
        "height": float(height),
        "is_lifted": bool(height > MIN_LIFTED_HEIGHT),
    }


def run_trials(seeds, action_count=ACTION_COUNT, workers=None):
    """Return a row for each seed and arm. A trial that crashes raises, so none is left out."""
    function, modules = f"{__name__}:score_grasps", modules_of(make_trial(0))
    jobs = [
        Job(function, {"seed": seed, "action_count": action_count}, len(ARMS), modules)
        for seed in seeds
    ]
    results = dict(zip(seeds, sweep(jobs, workers=workers), strict=True))
    if failures := {seed: result.failure for seed, result in results.items() if result.failure}:
        raise RuntimeError(f"trials failed: {failures}")
    return pd.DataFrame(row for result in results.values() for row in result.rows)
