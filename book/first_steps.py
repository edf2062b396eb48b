# %% [markdown]
# # Ask, touch, tell
#
# > **Takeaway.** An `Explorer` proposes a touch and learns from its recording. It does not care
# > what robot made that recording.
#
# Before any theory, here is the whole job from the outside: describe the fingers, let them touch a
# hidden object four times, and read off its shape. The rest of the book explains what happens
# inside these few calls.
#
# ## The scene
#
# A *scene* says what is known before the first touch. Only the radius of the fingertips is
# required, in metres like every length in the code. Here we say nothing of mass, friction or noise.

# %%
from pathlib import Path
from tempfile import mkdtemp

import tactex

folder = Path(mkdtemp())
(folder / "scene.toml").write_text("[fingers]\nradius = 0.01")
scene = tactex.read_scene(folder / "scene.toml")

# %% [markdown]
# ## The loop
#
# Exploring is a conversation. `ask` returns an *approach*: a straight line for each finger to
# follow. The robot follows it, and records a *touch log*. `tell` takes that log and returns a
# better *estimate*. One such round is an *action*.
#
# A robot is anything with a method `execute(approach)` that returns a touch log. Ours runs in the
# Drake physics simulator, and hides a cuboid of random size. After each action we print the
# estimate and its *error bound*, which the error should stay under nine times in ten.

# %%
from tactex.experiments.trial import Trial, set_up

_, robot = set_up(Trial(object="cuboid", setting="paper", seed=1))

explorer = tactex.Explorer(scene, shape="cuboid")
for _ in range(4):
    approach = explorer.ask()  # a straight line for each finger
    estimate = explorer.tell(robot.execute(approach))
    print(f"{estimate.shape}; error under {1000 * estimate.error_bound(0.9):.2f} mm")

# %% [markdown]
# We told the explorer to look for a `"cuboid"`. Leave `shape` out, and it takes [any rigid
# shape](better/surface.py), curved or hollow, which needs about twenty actions. There are
# [other classes](better/named_shapes.py) too.
#
# ## What the robot felt
#
# This is all the data: the paths of the fingers' centres and, where they touched, the *normal*,
# which is the direction in which the surface faces. A log displays as a view from above, and
# converts to a table.

# %% tags=["remove-cell"]
import book.kit  # noqa: F401 (sets the plot style)

# %%
explorer.log

# %%
tactex.log_table(explorer.log).query("contact == 1").head().round(4)

# %% [markdown]
# ## What it concluded
#
# An estimate displays as its surface, coloured by how far from it the true surface may lie.

# %%
estimate

# %% [markdown]
# Read `status` before you trust it: `poor fit` means that the shape model cannot explain the data,
# and `lost` that the object has fallen or been moved and is not yet found.
# In simulation we also know the truth, and can score the estimate. The error is the [*exact
# bCH*](method/problem.py#how-wrong-is-an-estimate): the mean distance from the estimated surface to
# the true one, plus the mean distance back. That is the quantity that `error_bound` bounds.

# %%
from tactex.shapes.measures import exact_bch

print("status:  ", estimate.status)
print("position:", estimate.pose.translation().round(4), "m")
print(f"error:    {1000 * exact_bch(estimate.mesh(), robot.true_mesh()):.2f} mm")

# %% [markdown]
# ## From a file
#
# The touches need not be ones that `ask` proposed. Any [log](reference/file_formats.md) will do, as
# a CSV file or a DataFrame, and the same data, scene and seed give the same estimate.

# %%
tactex.write_log(explorer.log, folder / "touch.csv")
again = tactex.Explorer(scene, shape="cuboid").tell(tactex.read_log(folder / "touch.csv"))
assert exact_bch(again.mesh(), estimate.mesh()) < 1e-9

# %% [markdown]
# The [command line](reference/command_line.py) does the same:
#
# ```sh
# tactex fit touch.csv --scene scene.toml --shape cuboid --mesh estimate.obj
# ```
#
# Choosing those four approaches was half of the work. On the [next page](play.py) you can try it
# yourself.
#
# ## Exercises
#
# **1. Two touches.** Fit only the first two actions, `explorer.log[:2]`. Before you look, predict
# which faces will be uncertain.

# %% [markdown] tags=["solution"]
# Two fingers in two actions make four touches, and the table leaves five faces open. A
# finger on an edge tells of two faces, but a face that was never touched is known only from the
# prior and from the space that the fingers swept.

# %% tags=["solution"]
tactex.Explorer(scene, shape="cuboid").tell(explorer.log[:2])
