# %% [markdown]
# # How much better?
#
# > **Takeaway.** On seeds that it was not tuned on, the default method has less error than the
# > paper's in every setting, needs no shape class, and has an error bound that can be believed.
#
# Every trial is a closed loop in Drake, so every figure here is **simulated**. The default method was
# tuned in another simulator on seeds below 1000, and these start at 1000. It chooses all of its own
# touches. The paper's method is always told the mass, the friction and the shape class, and its first
# touch is aimed at the true position, as in its protocol. Errors are
# [exact bCH](../method/problem.py#how-wrong-is-an-estimate), and the worlds are
# [the three settings](../method/problem.py#three-settings).

# %% tags=["parameters", "remove-cell"]
size = "quick"  # or "full"
trials = None  # for each arm, instead of the size's
actions = None  # likewise
first_seed = 1000
workers = None  # one a core
cluster = ""  # a Dask scheduler's address
keep_stored = False  # keep stored trials, if samples of them reproduce
output = ""  # a folder for the table

# %% tags=["hide-input"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

from book.benchmarks.record import load, markdown
from book.experiments.running import run_experiment
from book.kit import say
from tactex.experiments.tables import Arm
from tactex.experiments.trial import Trial
from tactex.plots.style import ESTIMATE, PAPER

TOLD = {
    "paper, cuboid": Trial("cuboid", "paper"),
    "slippery, cuboid": Trial("cuboid", "slippery"),
    "paper, Platonic solids": Trial("platonic", "paper", "polytope", actions=8),
    "slippery, random hulls": Trial("hull", "slippery", "polytope", actions=8),
    "rig, box": Trial("box", "rig"),
}
UNTOLD = {
    "slippery, cuboid, auto": Trial("cuboid", "slippery", "auto", actions=8, told_physics=False),
    "paper, stepped parts, auto": Trial("part", "paper", "auto", actions=20, told_physics=False),
    "paper, T blocks, auto": Trial("tee", "paper", "auto", actions=20, told_physics=False),
}


def name_baseline(name):
    return f"{name}; the paper's method"


arms = {name: Arm(trial, 10) for name, trial in UNTOLD.items()}
for name, trial in TOLD.items():
    arms[name] = Arm(trial, 20)
    arms[name_baseline(name)] = Arm(
        replace(trial, estimator="paper", planner="paper", first_touch="aimed"), 10
    )
table = run_experiment("accuracy", arms, globals(), rehearse=["slippery, cuboid"])
table[["exact_bch", "bound"]] *= 1000
final = table[table.action == table.actions].set_index(["arm", "seed"]).sort_index()


def describe_errors(name):
    rows = final.loc[name]
    return [
        name,
        rows.actions.max(),
        len(rows),
        f"{rows.exact_bch.median():.2f}",
        f"{rows.exact_bch.max():.2f}",
    ]


def draw_errors(names, height):
    figure, axes = plt.subplots(
        -(-len(names) // 3), 3, figsize=(8, height), sharey=True, layout="constrained"
    )
    for ax, name in zip(axes.flat, names, strict=False):
        for arm, colour, label in (
            (name_baseline(name), PAPER, "the paper's"),
            (name, ESTIMATE, "default"),
        ):
            if arm in arms:
                curves = table[table.arm == arm].pivot(
                    index="action", columns="seed", values="exact_bch"
                )
                ax.semilogy(curves, color=colour, alpha=0.2, lw=0.7)
                ax.semilogy(
                    curves.median(axis=1), color=colour, lw=2.2, label=f"{label} method, median"
                )
        ax.set_title(name, fontsize=9)
        ax.locator_params("x", integer=True)
    for ax in axes.flat[len(names) :]:
        ax.set_visible(False)
    figure.supxlabel("actions (every simulated trial is drawn)", fontsize=10)
    figure.supylabel("exact bCH (mm)", fontsize=10)
    figure.legend(*axes.flat[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)


# %% [markdown]
# ## Told nothing
#
# These are the defaults: no shape class, and a scene with only the finger radius and the action bounds.
# A stepped part is a base with a narrower step on it, each round or polygonal and perhaps tapered.
# Errors are in millimetres.

# %% tags=["remove-input"]
HEADER = ["Setting, object", "Actions", "Trials", "Median", "Worst"]
say(markdown(HEADER, map(describe_errors, UNTOLD)))
draw_errors(UNTOLD, 3.2)

# %% [markdown]
# ## Told the class and the physics
#
# The last two columns use only the objects that both methods explored.

# %% tags=["remove-input"]
rows = []
for name in TOLD:
    ours, theirs = final.exact_bch[name], final.exact_bch[name_baseline(name)]
    ratio = ours[theirs.index].median() / theirs.median()
    rows.append([*describe_errors(name), f"{theirs.median():.2f}", f"{ratio:.2f}"])
say(markdown([*HEADER, "Paper's median", "Ratio"], rows))
draw_errors(TOLD, 5.2)

# %% [markdown]
# The hulls and the rig level off for different reasons. Much of a hull's surface overhangs the table,
# out of any finger's reach. On the rig, the [offset that both fingers share](sensors.py) cannot be seen.
#
# ## Is the bound honest?
#
# A 90% bound should hold about nine times in ten, and be no more than a few times the error. Both are
# pooled over every action of every trial, with errors under 0.1 mm counted as 0.1 mm. An estimate is
# *confidently wrong* if it says `converged`, and its error exceeds both 1 mm and twice its bound.

# %% tags=["remove-input"]
ours = table[table.estimator == "default"]
rows = []
for name, steps in ours.groupby("arm", sort=False):
    is_wrong = (steps.status == "converged") & (steps.exact_bch > (2 * steps.bound).clip(lower=1))
    slack = (steps.bound / steps.exact_bch.clip(lower=0.1)).median()
    holds = (steps.exact_bch <= steps.bound).mean()
    rows.append([name, f"{holds:.0%}", f"{slack:.1f}", f"{is_wrong.sum()} of {len(steps)}"])
say(markdown(["Setting, object", "Holds", "Bound over error", "Confidently wrong"], rows))

# %% tags=["hide-input"]
_, ax = plt.subplots(figsize=(5, 4), layout="constrained")
ax.loglog(ours.bound, ours.exact_bch, ".", color=ESTIMATE, alpha=0.35, ms=4)
ax.axline((1, 1), (10, 10), color=PAPER, label="error = bound")
ax.set(xlabel="90% bound (mm)", ylabel="exact bCH (mm, simulated)")
ax.legend()

# %% [markdown]
# With no shape class the bound stays at a millimetre or more, even on a box that is known far better.
# It must allow for a feature that no finger has met, and its samples come from a coarse grid.
#
# ## What each part is worth
#
# Ten logs of each kind were recorded with the whole method, and fitted again with one
# [switch](../reference/parameters.md) off. The ratio is the geometric mean of each log's error to the
# whole method's. These touches are gentle and free of noise, so pushing alone tracks them about as well as
# the landmarks do.

# %% tags=["remove-input"]
switches, origin = load("ablation", "switches")
rows = []
for case, own in switches.groupby("case", sort=False):
    errors = 1000 * own.pivot(index="seed", columns="without", values="exact_bch")
    for name in own.without.unique():
        ratio = np.exp(np.log(errors[name] / errors.nothing).mean())
        rows.append([case, name.replace("_", " "), f"{errors[name].median():.2f}", f"{ratio:.2f}"])
say(markdown(["Logs", "Without", "Median (mm)", "Ratio"], rows) + f"\n\n{origin}")
