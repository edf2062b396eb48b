# %% [markdown]
# # Eight household objects
#
# > **Takeaway.** On scans of real things, with no shape class, touch finds the curve of a banana and
# > the waist of a drill. It is worst on thin walls, on undersides, and on whatever rolls.
#
# ## A puzzle
#
# Suppose that a convex model were fitted perfectly, so that it came out as the object's convex hull.
# For which of a banana, a drill, a mug and a lemon would that be good enough? The column "Its own
# hull" below gives the answer, and it is the score that [a free-form surface](../better/surface.py) has to beat.
#
# Blocks were kind to us: their faces are flat, so two touches can confirm each other. Here are eight
# scans from the YCB set {cite:p}`calli2015ycb` (CC BY 4.0, [as distributed
# here](https://github.com/elpis-lab/YCB_Dataset)), with curves, dents and a scanner's roughness. The
# shapes are real, but every touch is **simulated**, in Drake's `paper` setting. Each is scaled so that
# the longest side of its file's bounding box is 10 cm, and stands as it was scanned. Fingers may come
# down to 10.5 mm, just above their radius. Each method gets 24 actions on the same pose, from a seed
# that it was not tuned on. The default method was tuned on convex decompositions of household scans,
# which include five of these objects, so expect somewhat larger errors on yours.
#
# The scans are not part of this book. To rerun the trials, set `TACTEX_SCANS` to a folder that holds
# `banana.ply` and the rest, and give `size = "full"`. Otherwise the page shows the stored results.

# %% tags=["parameters", "remove-cell"]
size = "quick"  # or "full"
methods = "auto paper"
workers = None  # one a core
output = ""  # a folder for the tables

# %% tags=["hide-input"]
import io
import os
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import trimesh

from book.benchmarks.record import load, markdown, store
from book.beyond.scanning import ACTIONS, METHODS, NAMES, run
from book.beyond.slices import draw_slice
from book.kit import DATA, flipbook, say
from tactex.errors import InputError, unknown_name
from tactex.plots.style import ESTIMATE, PAPER

SHOWN = ("banana", "power_drill", "mug")
if size not in ("quick", "full"):
    raise unknown_name("size", size, ("quick", "full"))
if size == "full" and not os.environ.get("TACTEX_SCANS"):
    raise InputError("set TACTEX_SCANS to the folder that holds the scans")
tables = {}
for method in methods.split() if size == "full" else ():
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    table = run(os.environ["TACTEX_SCANS"], method, workers)
    command = f"tactex run scans -p size full -p methods {method} -p output data/scans"
    tables[method] = table.drop(columns="surface")
    store(tables[method], output, method, command, packages=())
    if output and method == "auto":
        for name, text in (
            table[table.action == ACTIONS].set_index("object").surface[[*SHOWN]].items()
        ):
            Path(output, f"{name}.obj").write_text(text)
stored = [method for method in METHODS if method not in tables]
tables |= {method: load("scans", method)[0] for method in stored}
last = {key: one[one.action == ACTIONS].set_index("object") for key, one in tables.items()}
auto = last["auto"]

# %% [markdown]
# ## Results
#
# [Exact bCH](../method/problem.py#how-wrong-is-an-estimate) in millimetres, after the last action.
# The paper's method is told to fit a polytope.

# %% tags=["remove-input"]
columns = {
    "Default method": auto.exact_bch,
    "Its 90% bound": auto.bound,
    "The paper's method": last["paper"].exact_bch,
    "Its own hull": auto.hull_bch,
}
scores = 1000 * pd.DataFrame(columns)
scores.loc["**median**"] = scores.median()
rows = [[name.replace("_", " "), *row.map("{:.2f}".format)] for name, row in scores.iterrows()]
steps, mug = tables["auto"], auto.loc["mug"]
say(
    markdown(["Object", *columns], rows)
    + f"\n\nThe bound held after {(steps.exact_bch <= steps.bound).mean():.0%} of all {len(steps)} "
    f"actions, and for {(auto.exact_bch <= auto.bound).sum()} of the {len(auto)} final estimates.\n\n"
    f"A plumb line dropped down the middle of the mug falls {1000 * mug.true_opening:.0f} mm below the "
    f"rim. On the last estimate it falls {1000 * mug.opening:.0f} mm.\n\n"
    + (load("scans", "auto")[1] if stored else "")
)

# %% tags=["hide-input"]
figure, axes = plt.subplots(2, 4, figsize=(8, 4.6), sharex=True, sharey=True, layout="constrained")
colours = {"paper": PAPER, "auto": ESTIMATE}
for ax, name in zip(axes.flat, NAMES, strict=True):
    for method, colour in colours.items():
        own = tables[method][tables[method].object == name]
        ax.semilogy(own.action, 1000 * own.exact_bch, color=colour, label=method)
    ax.semilogy(own.action, 1000 * own.bound, color=ESTIMATE, ls=":", label="its 90% bound")
    ax.set_title(name.replace("_", " "), fontsize=9)
    ax.set_yticks([1, 3, 10, 30, 100], [1, 3, 10, 30, 100])
figure.supxlabel("actions (simulated)", fontsize=10)
figure.supylabel("exact bCH (mm)", fontsize=10)
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)

# %% [markdown]
# ## What the fingers found
#
# These are the default method's final estimates, cut through at the height that you choose.


# %% tags=["hide-input"]
def slices(height):
    _, axes = plt.subplots(1, 3, figsize=(7.5, 2.9), layout="constrained")
    for ax, (name, mesh) in zip(axes, estimates.items(), strict=True):
        x, y, _ = 1000 * mesh.bounds.mean(axis=0)
        draw_slice(ax, mesh, height / 100 * mesh.bounds[1, 2], color=ESTIMATE)
        ax.set(xlim=(x - 65, x + 65), ylim=(y - 65, y + 65), title=name.replace("_", " "))
    axes[0].set(xlabel="x (mm)", ylabel="y (mm)")


texts = {name: (DATA / "scans" / f"{name}.obj").read_text() for name in SHOWN}
estimates = {name: trimesh.load_mesh(io.StringIO(text), "obj") for name, text in texts.items()}
flipbook(slices, {"height": "height (% of the top)"}, {"height": 60}, height=range(10, 100, 10))

# %% [markdown]
# ## Failures
#
# - **A round object rolls.** The [pushing model](../better/pushing.py) knows sliding, rocking and
#   [falling onto a face](toppling.py). A lemon rolls a little at every touch and does not come back, so
#   the touches smear. They may still fit a smooth shape, and then nothing warns the estimator. If it is
#   declared lost instead, the sweeps of the search roll it out of reach, as they did here.
# - **A thin wall comes out thick.** The surface is sampled on a grid of a few millimetres, and the
#   inside of a mug is touched only from above.
# - **The underside is a guess,** and it is about half of the surface.
# - **Holes narrower than a finger**, such as the foam brick's, appear only as dimples.
# - **The estimate can get worse** from one action to the next, because the contacts are grouped afresh
#   each time.
#
# ## Exercises
#
# **1. When to stop.** For each object, after how many actions did the estimate first beat the object's
# own hull?

# %% tags=["solution"]
beaten = steps[steps.exact_bch < steps.object.map(auto.hull_bch)]
first = beaten.groupby("object").action.min()
for name in NAMES:
    print(f"{name:16} {first.get(name, 'never')}")

# %% [markdown] tags=["solution"]
# A nearly convex object's hull is hard to beat, since the hull is given the underside for free.
