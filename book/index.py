# %% [markdown]
# # Finding an object by touch alone
#
# > A robot with no camera can find the shape and pose of an unknown object in a handful of
# > touches, even though every touch moves it.
#
# Reach into a bag for your keys, and you will know them long before you see them. Here a robot does
# the same. Two fingers, in the Drake physics simulator, have been told that a cuboid lies on the table,
# with its mass and friction, but not its size or pose. They report where they are, whether they touch it, and the direction in which they are
# pressed. After each *action*, one reach with both fingers, the robot revises its estimate and
# chooses where to touch next.

# %% tags=["hide-input"]
import pandas as pd

from book.benchmarks.record import load, markdown
from book.experiments.running import stored
from book.kit import say
from tactex import plots
from tactex.experiments.settings import SETTINGS
from tactex.experiments.trial import Trial, explore

steps = list(explore(Trial(object="cuboid", setting="slippery", actions=5)))
plots.replay(steps, SETTINGS["slippery"].scene.fingers.radius, autoplay=True)

# %% tags=["remove-input"]
scores = pd.DataFrame(step.scores() for step in steps)
last = scores.iloc[-1]
say(
    "The dark outline is the truth, which the robot never sees. The solid is its estimate, red "
    "where it is still unsure, and the thin outlines are other objects that it thinks possible.\n\n"
    f"Drag the picture to turn it. After {last.action} actions this estimate lies "
    f"**{1000 * last.exact_bch:.2f} mm** from the truth, and the robot's own 90% bound is "
    f"{1000 * last.bound:.2f} mm. Like every figure here, it was computed when the book was built "
    "or comes from a stored result that one command regenerates."
)

# %% [markdown]
# ## Headline results
#
# The table gives the median [error](method/problem.py#how-wrong-is-an-estimate) over many
# **simulated** explorations, for the [method of the paper](method/problem.py) that this book starts
# from, and for the better one that the package uses by default. [How much
# better?](better/accuracy.py) has every trial and the worst cases.
#
# In the first rows the default method was told **no shape class**. For the stepped parts it was told
# nothing of the physics either. It was tuned on household scans that include five of [these
# eight](beyond/scans.py). In the other rows both methods were told the class (a cuboid, or a convex
# polytope) and the physics: masses, friction and sensor noise.

# %% tags=["remove-input"]
ARMS = {
    "paper, cuboid": "Cuboids, in the paper's setting",
    "paper, Platonic solids": "Platonic solids, in that setting",
    "slippery, random hulls": "Irregular solids, on a slippery table",
    "rig, box": "A box, with a noisy sensor",
}
table = stored("accuracy")
final = table[table.action == table.actions].groupby("arm")
medians, actions = 1000 * final.exact_bch.median(), final.actions.max()
scans = {method: load("scans", method)[0] for method in ("paper", "auto")}
rival, ours = (1000 * one[one.action == 24].exact_bch.median() for one in scans.values())
parts = "paper, stepped parts, auto"
rows = [
    [
        "Stepped parts, round or polygonal",
        actions[parts],
        "convex only",
        f"**{medians[parts]:.2f} mm**",
    ],
    ["Scanned household objects", 24, f"{rival:.2f} mm", f"**{ours:.2f} mm**"],
]
for arm, description in ARMS.items():
    rival = medians[f"{arm}; the paper's method"]
    rows.append([description, actions[arm], f"{rival:.2f} mm", f"**{medians[arm]:.2f} mm**"])
say(markdown(["Objects", "Actions", "The paper's method", "Default method"], rows))

# %% [markdown]
# ## Why it is hard
#
# A touch shows one point of the surface, and pushes the object while doing so. Where the next
# touch lands on the object depends on how the object moved; how it moved depends on its shape; and
# the shape is what we set out to find. Shape and motion must be estimated together, through
# contact, which switches on and off and so gives an optimiser little slope to follow.
#
# {cite:t}`gordon2025active` solve this with a loss that measures how far a guessed motion is from
# obeying the physics, and they choose each touch for the information it should bring. This book
# derives their method, tests their claims, and then builds a method that does better.
#
# ## Run it
#
# In a clone, with Python 3.14 or later:
#
# ```sh
# make demo   # explore a simulated object, and write a page like this one
# make lab    # open these chapters as notebooks
# ```
#
# ## How to read this book
#
# | Part | Read it to |
# |---|---|
# | See it work | [use the package](first_steps.py) in ten lines, and [play against the planner](play.py) |
# | [The method](method/problem.py) | derive the paper's method, one idea a chapter |
# | [Does it reproduce?](experiments/scorecard.py) | see which of the paper's claims hold |
# | [Doing better](better/pushing.py) | learn how the default method works, and what each step buys |
# | [Past the paper's limits](beyond/toppling.py) | explore objects that fall over, or come from a mesh file or a scan |
# | [Real sensors and robots](real/own_logs.py) | get from images, a rig or a log to an estimate |
# | [Measured performance](benchmarks/speed.py) | see how long each thing takes, and how that was measured |
# | Reference | look up the [API](reference/api.md), [commands](reference/command_line.py), [files](reference/file_formats.md) and [limits](reference/limits.py) |
#
# You need linear algebra, some probability and some Python; contact mechanics and experiment design
# are taught on the way. Each chapter opens with a puzzle, which is worth a minute before you read
# on. Each derivation ends in a few lines of code and an assertion that the package agrees, so a
# page that is wrong does not build. The code uses [JAX](https://docs.jax.dev), which is NumPy with
# two additions that matter here: `jax.grad` differentiates a function, and `jax.jit` compiles it.
# If a word or a symbol escapes you, it is in the [notation](reference/notation.md).
#
# The sliders work here, with nothing installed. Each chapter also downloads, from its top, as a
# notebook that carries its own helpers and data, with or without the exercises' solutions. To run
# those anywhere, install from a clone, with Python 3.14 and a C++ compiler:
#
# ```sh
# pip install ".[reference]" jupyterlab ipywidgets pooch
# ```
