"""Fits the same simulated logs with one part of the default estimator switched off at a time."""

from dataclasses import replace

import pandas as pd
from joblib import Parallel, delayed

from book.benchmarks.record import store
from book.beyond.shoving import Script
from book.kit import DATA
from tactex.estimation.default import DefaultEstimator, EstimatorConfig
from tactex.experiments.tables import FIRST_SEED
from tactex.experiments.trial import Trial, explore, set_up
from tactex.shapes.measures import exact_bch

TRIAL_COUNT = 10
# For each kind of log: its trial (`None` for a scripted topple), the shape, and the switches.
CASES = {
    "Stepped parts": (
        Trial("part", "paper", "auto", actions=20, told_physics=False),
        "auto",
        ["patches", "quadrics", "gravity_alignment", "free_space", "landmarks"],
    ),
    "Platonic solids": (
        Trial("platonic", "paper", "polytope", actions=8),
        "polytope",
        ["symmetry"],
    ),
    "Toppled boxes": (None, "cuboid", ["relocation"]),
}


def score_switches(case, seed):
    trial, shape, switches = CASES[case]
    if trial:
        trial = replace(trial, seed=seed)
        *_, last = explore(trial)
        scene, log, truth = set_up(trial)[0], last.log, last.truth
    else:
        script = Script(seed).topple()
        scene, log, truth = script.scene, script.log, script.truths[-1]
    rows = []
    for switch in ["nothing", *switches]:
        config = EstimatorConfig(**{f"use_{switch}": False} if switch in switches else {})
        estimate = DefaultEstimator(scene, shape, seed, config).update(log)
        error = exact_bch(estimate.mesh(), truth, samples=1000)
        rows.append({"case": case, "without": switch, "seed": seed, "exact_bch": error})
    return rows


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + TRIAL_COUNT)
    results = Parallel(-1)(delayed(score_switches)(case, seed) for case in CASES for seed in seeds)
    table = pd.DataFrame(row for rows in results for row in rows)
    store(table, DATA / "ablation", "switches", "python -m book.better.ablation", ())
