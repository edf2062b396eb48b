# %% [markdown]
# # Speed of the default method
#
# > **Takeaway.** The next touch is chosen in a fraction of the time that a touch takes, and
# > the time grows about in step with the log.
#
# This page times update plus plan against the paper's recipe, from a cold start, and on logs ten
# times the usual size. All logs are **simulated**.

# %% tags=["parameters"]
size = "quick"  # or "full"
parts = "loop start growth"
output = ""  # a folder for the tables

# %% tags=["hide-input"]
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from book.benchmarks.record import load, markdown, store
from book.better.example import scripted
from book.kit import say
from tactex import Explorer, write_log, write_scene
from tactex.estimation.paper import FitSettings, PaperEstimator
from tactex.experiments.trial import Trial, explore, set_up

SEED = 1000
FULL = size == "full"
CASES = {
    "auto": Trial("part", "slippery", "auto", actions=8, seed=SEED),
    "cuboid": Trial("cuboid", "slippery", "cuboid", actions=5, seed=SEED),
    "polytope": Trial("hull", "slippery", "polytope", actions=8, seed=SEED),
}


def replayed(explorer, log):
    seconds = []
    for number in range(len(log)):
        began = time.perf_counter()
        explorer.tell(log[number : number + 1]), explorer.ask()
        seconds.append(time.perf_counter() - began)
    return np.mean(seconds[1:])


def show(name, rows, report):
    """Measure and store a part at full size; otherwise show the stored one."""
    if name not in parts.split():
        return
    if FULL:
        table, origin = pd.DataFrame(list(rows)), ""
        command = f"tactex run speed -p size full -p parts {name} -p output data/speed"
        store(table, output, name, command)
    else:
        table, origin = load("speed", name)
    say(f"{report(table)}\n\n{origin}")


# %% [markdown]
# ## Update and plan
#
# These are wall-clock seconds for `tell` plus `ask` in a closed loop, after compilation. The paper's
# recipe is cvxpylayers on its fastest back end, AMSGrad from two starts, and its CEM counts. It reads
# the same log, action by action, and takes `auto` as a polytope. Times are means over every action but the first, which compiles it.


# %% tags=["hide-input"]
def loop(shape):
    trial = CASES[shape] if FULL else replace(CASES[shape], actions=2)
    list(explore(replace(trial, actions=1)))
    steps = list(explore(trial))
    ours = [step.seconds for step in steps[1:]]
    row = {"shape": shape, "mean": np.mean(ours), "worst": max(ours), "paper": np.nan}
    if FULL:
        scene, log = set_up(trial)[0], steps[-1].log
        estimator = PaperEstimator(scene, shape, SEED, FitSettings(solver="moreau"))
        row["paper"] = replayed(Explorer(scene, estimator=estimator, planner="paper"), log)
    yield row


def report_loop(table):
    header = ["Shape", "Mean (s)", "Slowest (s)", "Paper's recipe (s)", "Times faster"]
    rows = [
        [
            row.shape,
            f"{row.mean:.2f}",
            f"{row.worst:.2f}",
            f"{row.paper:.1f}",
            round(row.paper / row.mean),
        ]
        for row in table.itertuples()
    ]
    return markdown(header, rows)


show("loop", chain(*map(loop, CASES)), report_loop)
assert FULL or next(loop("cuboid"))["mean"] > 0  # the method above still runs

# %% [markdown]
# The recipe is a strong rival. It shares this package's compiled distances, loss and planner, and its
# descent often stops early, so only its cone programs are slow. The default method divides its time about evenly
# between [Gauss–Newton steps](../better/smoother.py), drawing alternatives, and casting strokes against
# them. With `auto`, the estimate's fine mesh is built only when it is read. The planner never reads it, so
# it is not in these times; it adds a few tenths of a second. A cuboid is slower, because it is sampled twice, and
# because JAX compiles its distance again whenever the number of points passes a multiple of 32.
#
# ## The first result
#
# A new process runs `tactex fit` on a usual log: once with an empty compilation cache, and once more
# with the cache that this leaves. The last column only imports JAX, pandas, SciPy and trimesh.


# %% tags=["hide-input"]
def logged(shape, factor=1):
    trial = CASES[shape]
    return scripted(factor * trial.actions, object=trial.object, setting="slippery", seed=SEED)[:2]


def in_new_process(scene, log, arguments, environment=None):
    with tempfile.TemporaryDirectory() as folder:
        write_scene(scene, f"{folder}/scene.toml"), write_log(log, f"{folder}/touch.csv")
        options = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
        began = time.perf_counter()
        printed = subprocess.run([sys.executable, *arguments], check=True, **options).stdout
        return time.perf_counter() - began, printed


def start(shape):
    fit = ["-c", "from tactex.cli import app; app()", "fit", "touch.csv", "--scene", "scene.toml"]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"XDG_CACHE_HOME": cache}
        cold, warm = (
            in_new_process(*logged(shape), [*fit, "--shape", shape], environment)[0] for _ in "12"
        )
    imports = in_new_process(*logged(shape), ["-c", "import jax, pandas, scipy, trimesh"])[0]
    yield {"shape": shape, "cold": cold, "warm": warm, "imports": imports}


def report_start(table):
    rows = [[shape, *map("{:.1f}".format, times)] for shape, *times in table.to_numpy()]
    return markdown(["Shape", "Cold cache (s)", "Warm cache (s)", "Imports (s)"], rows)


show("start", chain(*map(start, CASES)), report_start)

# %% [markdown]
# ## Longer logs
#
# Seconds and peak memory of one `tell` with a whole log, after compilation: a usual log, one with ten
# times the actions, and one interpolated to ten times the sample rate.

# %% tags=["hide-input"]
TIMED_FIT = """
import sys, time, tactex
scene, log = tactex.read_scene("scene.toml"), tactex.read_log("touch.csv")
for _ in range(2):
    began = time.perf_counter()
    tactex.Explorer(scene, sys.argv[1]).tell(log)
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print(time.perf_counter() - began, int(peak) / 1e6)
"""


def resampled(action):
    clock = np.linspace(action.time[0], action.time[-1], 10 * len(action.time) - 9)
    held = {name: value[np.arange(len(clock)) // 10] for name, value in vars(action).items()}
    position = np.apply_along_axis(lambda x: np.interp(clock, action.time, x), 0, action.position)
    return replace(action, **held | {"time": clock, "position": position})


def growth(shape):
    scene, long = logged(shape, 10)
    usual = long[: CASES[shape].actions]
    dense = replace(usual, actions=tuple(map(resampled, usual.actions)))
    for name, log in {"usual": usual, "10 × actions": long, "10 × rate": dense}.items():
        took, peak = map(float, in_new_process(scene, log, ["-c", TIMED_FIT, shape])[1].split())
        yield {"shape": shape, "log": name, "actions": len(log), "seconds": took, "gigabytes": peak}


def report_growth(table):
    usual = table[table.log == "usual"].set_index("shape").seconds
    rows = [
        [
            row.shape,
            row.log,
            row.actions,
            f"{row.seconds:.1f}",
            f"{row.seconds / usual[row.shape]:.1f}",
            f"{row.gigabytes:.2f}",
        ]
        for row in table.itertuples()
    ]
    return markdown(["Shape", "Log", "Actions", "Seconds", "Times the usual", "Peak GB"], rows)


show("growth", chain(*map(growth, CASES)), report_growth)
