"""Fits ten scripted logs of a toppling box with each shape model, and stores the scores."""

import pandas as pd

from book.benchmarks.record import store
from book.beyond.shoving import Script
from book.kit import DATA
from tactex import Explorer
from tactex.experiments.tables import FIRST_SEED
from tactex.shapes.measures import exact_bch


def scores(seed):
    script = Script(seed).topple()
    truth = script.truths[-1]
    for shape in ("auto", "cuboid", "polytope"):
        estimate = Explorer(script.scene, shape).tell(script.log)
        yield {
            "shape": shape,
            "seed": seed,
            "exact_bch": exact_bch(estimate.mesh(), truth),
            "bound": estimate.error_bound(0.9),
            "status": str(estimate.status),
            "height": truth.bounds[1, 2],
        }


if __name__ == "__main__":
    table = pd.DataFrame(row for seed in range(10) for row in scores(FIRST_SEED + seed))
    store(table, DATA / "toppling", "scripted", "python -m book.beyond.scripted_falls", ())
