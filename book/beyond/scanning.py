"""Trials on the scanned objects, as jobs for a sweep."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from manifold3d import Manifold, Mesh64

from tactex.experiments.sweep import Job, sweep
from tactex.experiments.tables import FIRST_SEED
from tactex.experiments.trial import Trial, check, explore, modules_of
from tactex.shapes import Mesh
from tactex.shapes.measures import exact_bch

NAMES = (
    "banana",
    "foam_brick",
    "gelatin_box",
    "lemon",
    "mug",
    "mustard_bottle",
    "power_drill",
    "tomato_soup_can",
)
METHODS = {
    "auto": {"shape": "auto"},
    "paper": {
        "shape": "polytope",
        "estimator": "paper",
        "planner": "paper",
        "first_touch": "aimed",
    },
}
ACTIONS = 24
_STORED_TOLERANCE = 4e-4  # metres by which a stored surface is simplified
PROTOCOL = {"width": 0.1, "min_height": 0.0105, "actions": ACTIONS, "seed": FIRST_SEED}


def opening(mesh, truth):
    """How far below the true rim a plumb line through the true middle first meets `mesh`."""
    rim = truth.bounds[1, 2]
    hits = mesh.ray.intersects_location([[*truth.center_mass[:2], 1.0]], [[0, 0, -1.0]])[0]
    return float(rim - np.reshape(hits, (-1, 3))[:, 2].max(initial=0.0))


def steps(**parameters):
    for step in explore(Trial(**parameters)):
        mesh, truth = step.estimate.mesh(), step.truth
        row = step.scores() | {
            "opening": opening(mesh, truth),
            "true_opening": opening(truth, truth),
        }
        if len(step.log) == parameters["actions"]:
            row["hull_bch"] = exact_bch(truth.convex_hull, truth)
            solid = Manifold(Mesh64(np.array(mesh.vertices), mesh.faces.astype(np.uint64)))
            coarse = Mesh.from_manifold(solid.simplify(_STORED_TOLERANCE)).to_trimesh()
            row["surface"] = coarse.export(file_type="obj", digits=5, header=None)
        yield row


def run(folder, method, workers=None):
    """A row for each object and action. A failed trial raises, so that none is left out."""
    paths = [str(Path(folder, f"{name}.ply")) for name in NAMES]
    trials = [Trial(path, **METHODS[method], **PROTOCOL) for path in paths]
    for trial in trials:
        check(trial)
    jobs = [
        Job(f"{__name__}:steps", asdict(trial), ACTIONS, modules_of(trial), (trial.object,))
        for trial in trials
    ]
    results = dict(zip(NAMES, sweep(jobs, workers=workers), strict=True))
    if failures := {name: one.failure for name, one in results.items() if one.failure}:
        raise RuntimeError(f"trials failed: {failures}")
    return pd.DataFrame({"object": name} | row for name in NAMES for row in results[name].rows)
