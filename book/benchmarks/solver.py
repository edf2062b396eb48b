# %% [markdown]
# # Solver benchmark
#
# The paper solves the [violation loss](../method/violation.py)'s inner problem with cvxpylayers.
# How much faster is this package's own solver, and does it give the same answer? The page shows
# the stored full-size results, then repeats the smallest case with Moreau. The full size also needs
# diffcp, which is compiled from source: `make solver-benchmark` installs it and runs this page.

# %% tags=["parameters"]
size = "quick"  # or "full"
output = ""  # a folder for the table

# %% [markdown]
# ## Method
#
# The paper's method explores an object in Drake. The fit that follows its last action is then
# replayed from the simulated start, epoch by epoch. At evenly spaced epochs, each solver computes
# the loss and its gradient at the very same point.
#
# All three share the code that assembles the problem and takes the
# [envelope gradient](../method/envelope.py), so cvxpylayers is never asked to differentiate. Its
# Moreau back end runs under `jit`; diffcp with Clarabel, which is the paper's choice, cannot. Times
# are CPU seconds without compilation. No solver is warm-started.

# %% tags=["hide-input"]
import time
from functools import partial
from importlib.util import find_spec

import jax
import pandas as pd

from book.benchmarks.record import load, markdown, store
from book.kit import say
from tactex import InputError
from tactex.contact import reference
from tactex.estimation.paper import PaperEstimator, Schedule, descent
from tactex.estimation.paper.loss import loss_and_gradient, loss_and_gradient_through
from tactex.estimation.paper.samples import gather
from tactex.experiments.settings import SETTINGS
from tactex.experiments.trial import Trial, explore

SEED = 1000
CASES, EPOCHS_APART = {
    "quick": ([("cuboid", "cuboid", 1)], 25),
    "full": (
        [
            ("cuboid", "cuboid", 1),
            ("cuboid", "cuboid", 6),
            ("cuboid", "cuboid", 16),
            ("icosahedron", "polytope", 1),
            ("icosahedron", "polytope", 9),
        ],
        10,
    ),
}[size]
BACK_ENDS = ("moreau", "diffcp") if size == "full" else ("moreau",)
if not all(map(find_spec, BACK_ENDS)):
    raise InputError(f"size {size!r} needs {' and '.join(BACK_ENDS)}: run `make solver-benchmark`")
SOLVERS = {"jax": loss_and_gradient} | {
    name: partial(loss_and_gradient_through, partial(reference.solve, back_end=name))
    for name in BACK_ENDS
}


def points_along_a_fit(thing, shape, actions):
    trial = Trial(thing, "paper", shape, "paper", "paper", actions, SEED, "aimed")
    *_, last = explore(trial)
    estimator = PaperEstimator(SETTINGS["paper"].scene, shape, SEED)
    guess, data = estimator.problems(estimator.guess, gather(last.log)[0])[1]
    now, schedule, key, points = descent.begin(guess), Schedule(), jax.random.key(SEED), []
    while descent.unfinished(now, schedule):
        points.append(now.guess)
        now = descent.step(now, *loss_and_gradient(now.guess, data), data, schedule, key)
    return points[::EPOCHS_APART], data


def measure(thing, shape, actions):
    points, data = points_along_a_fit(thing, shape, actions)
    row = {"shape": shape, "actions": actions, "steps": int(data.length), "points": len(points)}
    losses = {}
    for name, evaluate in SOLVERS.items():
        jax.block_until_ready(evaluate(points[0], data))
        began = time.process_time()
        results = [jax.block_until_ready(evaluate(point, data)) for point in points]
        row[f"{name}_ms"] = 1000 * (time.process_time() - began) / len(points)
        losses[name] = pd.Series([float(loss) for loss, _ in results])
    differences = [(losses["jax"] / losses[name] - 1).abs().max() for name in SOLVERS]
    return row | {"worst_difference": max(differences)}


def report(table):
    names = [name for name in ("moreau", "diffcp") if f"{name}_ms" in table]
    header = ["Shape", "Actions", "Time steps", "This solver", *names]
    rows = [
        [
            *row[["shape", "actions", "steps"]],
            f"{row.jax_ms:.2f} ms",
            *(
                f"{ms:.1f} ms (**{ms / row.jax_ms:.0f}×**)"
                for ms in row[[f"{n}_ms" for n in names]]
            ),
            f"{row.worst_difference:.0e}",
        ]
        for _, row in table.iterrows()
    ]
    return markdown([*header, "Worst relative difference in loss"], rows)


# %% [markdown]
# ## Results

# %% tags=["remove-input"]
stored, origin = load("solver", "speed")
say(f"{report(stored)}\n\n{origin}")

# %% [markdown]
# The largest difference comes from a single time step, at which this solver stops at its limit of 60
# iterations before it has converged. So the full size fails the assertion below, after it has written
# its table.
#
# ## This run

# %% tags=["hide-input"]
table = pd.DataFrame([measure(*case) for case in CASES])
command = f"tactex run solver -p size {size} -p output data/solver"
store(table, output, "speed", command, ("cvxpylayers", "clarabel", *BACK_ENDS))
say(report(table))
assert table.worst_difference.max() < 1e-5
