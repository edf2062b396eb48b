# %% [markdown]
# # Meshes in, models out
#
# > **Takeaway.** Any closed mesh can be explored, once you say how large it is. The estimate comes
# > back as a model that Drake simulates, hollows included, but only the hollows that a finger
# > could enter.
#
# ## A puzzle
#
# You load an L-shaped bracket into a simulator and roll a ball towards its inner corner. The ball
# stops in thin air, centimetres short. What did it hit?
#
# It hit the bracket's *convex hull*, the shape that a rubber sheet would take around it. Collision
# tests are fast for convex bodies, so simulators often swap a mesh for its hull. The objects so far
# came from our own generators, and the estimates stayed in Python. This chapter takes one object
# all the way round: from a file, through the fingers, and back into a simulator.

# %% tags=["parameters", "remove-cell"]
output = ""  # a folder for the result; if given, the bracket is explored afresh

# %% tags=["remove-cell"]
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import trimesh

import tactex
from book.benchmarks.record import markdown
from book.beyond.bracket import HOLE, bracket, cut, explored, roll_ball
from book.kit import flipbook, say
from tactex.experiments.settings import SETTINGS
from tactex.mesh_file import read_solid
from tactex.plots.style import ESTIMATE, FINGER, MUTED, TRUTH
from tactex.shapes import Polytope, convex_parts

scratch = TemporaryDirectory()
folder = Path(scratch.name)

# %% [markdown]
# ## When is a mesh a solid?
#
# A mesh file is only a list of triangles. A simulator needs an inside, to find the mass and to know
# which way to push. Join a triangle's corners $a$, $b$ and $c$ to the origin, and you have a
# tetrahedron of volume $a\cdot(b\times c)/6$. That number has a sign: it is positive if the
# corners run anticlockwise, seen from the side away from the origin. Let them all run anticlockwise
# seen from outside the object. Then the far side's tetrahedra count as positive, the near side's as
# negative, and what is left is the object:
#
# $$ V = \tfrac16 \sum_\text{triangles} a\cdot(b\times c) . $$
#
# Now move the mesh by $t$. Expanding the product, the sum gains
#
# $$ \tfrac16\ t\cdot\sum_\text{triangles} (a\times b + b\times c + c\times a) . $$
#
# Each term belongs to one edge. If a neighbouring triangle runs along that edge the other way, it
# adds $b\times a$, and the two cancel. So the volume is the same wherever we put the origin,
# provided that *every edge has a neighbour*. Such a mesh is *closed*, or watertight. If its $V$ is
# negative, it is merely inside out.
#
# Here is a bracket with a bolt hole, saved as a drawing program might: in millimetres, and inside
# out.


# %%
def volume(triangles):
    a, b, c = triangles.swapaxes(0, 1)
    return np.sum(a * np.cross(b, c)) / 6


drawn = bracket()
drawn.invert()
drawn.export(folder / "bracket.stl")
assert volume(drawn.triangles) < 0
assert np.isclose(volume(drawn.triangles + 500), volume(drawn.triangles))

solid = read_solid(folder / "bracket.stl", width=0.08)
assert np.isclose(solid.volume, -volume(drawn.triangles / 1000), rtol=1e-5, atol=0)

# %% [markdown]
# Triangles that face the wrong way have one right repair, so tactex makes it. So do repeated
# triangles, cracks, small holes and bodies that touch. A large hole could be closed in many ways,
# and an STL file does not state its unit. There tactex does not guess.

# %% tags=["hide-input"]
mistakes = {
    "In millimetres": drawn,
    "No underside": trimesh.Trimesh(solid.vertices, solid.faces[solid.face_normals[:, 2] > -0.5]),
    "Two objects": solid + solid.copy().apply_translation([0, 0, 0.05]),
}
messages = {}
for name, mesh in mistakes.items():
    mesh.export(folder / "thing.stl")
    try:
        read_solid(folder / "thing.stl")
    except tactex.InputError as error:
        messages[name] = str(error).split(": ", 1)[1]
assert messages.keys() == mistakes.keys()
say(markdown(["Mistake", "What tactex says"], messages.items()))

# %% [markdown]
# ## Exploring it
#
# ```sh
# tactex explore --object bracket.stl --units mm
# ```
#
# The object keeps the file's $z$ upwards if it can stand that way, and otherwise takes the nearest
# pose in which it can. A GLB file has $y$ upwards. The estimator is told nothing of its shape. The
# [command line](../reference/command_line.py) page has the other options.
#
# Our own simulation has the puzzle's problem too. The table can only ever touch the hull, so the
# hull will do for it. For each finger, every 5 ms, we find the nearest points of the true surface
# and lay a flat tile on each, fixed to the object. The finger collides with its tiles, at one
# point each. In a corner it touches two, and reports the mean of their normals, weighted by the
# load on each.

# %% tags=["hide-input"]
estimate, truth, scores, origin = explored(folder / "bracket.stl", output)
_, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.6))
cut(left, truth, color=TRUTH, lw=2.5, label="truth (simulated)")
cut(left, estimate.mesh(), color=ESTIMATE, lw=1.2, label="estimate")
left.legend(loc="upper center", bbox_to_anchor=(0.5, 1.14), ncols=2)
right.semilogy(scores.action, 1000 * scores.exact_bch, color=ESTIMATE, label="exact bCH")
right.semilogy(scores.action, 1000 * scores.bound, "--", color=MUTED, label="90% bound")
right.set(xlabel="actions", ylabel="mm")
right.legend()
plt.show()
last = scores.iloc[-1]
say(
    f"After {len(scores)} actions the estimate is a {estimate.shape}, cut here at a fingertip's "
    f"height. It is {1000 * last.exact_bch:.2f} mm from the truth, and claims "
    f"{1000 * last.bound:.2f} mm. This is one run, and no benchmark.\n\n{origin}"
)

# %% tags=["remove-input"]
say(f"""
**What it missed.** The bolt hole is {HOLE} mm across and a fingertip is
{2000 * SETTINGS["paper"].scene.fingers.radius:.0f} mm, so no finger can enter it, and the estimate
is solid there. Its walls count in the error, but no touch can warn the bound of them. The same goes
for a narrow slot, for the very tip of an inner corner, and for any hollow that faces the table. On
the way, the error was above its bound after {(scores.exact_bch > scores.bound).sum()} of the
{len(scores)} actions.
""")

# %% [markdown]
# ## Back into a simulator
#
# `tactex fit --mesh estimate.obj` saves the outer surface, which is what a CAD program or a renderer
# needs. For a simulator, write a model. The estimate is cut into convex parts, each with a collision
# mesh of its own, so that there is no hollow for a hull to fill.

# %%
scene = SETTINGS["paper"].scene
tactex.write_model(estimate, folder / "parts.sdf", scene)

# %% [markdown]
# From a log, `tactex fit touch.csv --scene scene.toml --model parts.sdf` does the
# same. The model starts at the estimated pose, and takes its mass and friction from the scene; see
# [file formats](../reference/file_formats.md#model). Load it as you would any other:
#
# ```python
# Parser(plant).AddModels("parts.sdf")
# ```
#
# A name that ends in `.urdf` gives URDF, and one in `.xml` gives MJCF for MuJoCo.
#
# Now the puzzle. Drake slides a ball at the model, and at the same estimate written as one hull.

# %% tags=["hide-input"]
hull = replace(estimate, shape=Polytope(estimate.shape.vertices))
tactex.write_model(hull, folder / "hull.sdf", scene)
mouth = truth.convex_hull.center_mass - truth.center_mass
mouth = mouth[:2] / np.linalg.norm(mouth[:2])
start = truth.center_mass[:2] + 0.075 * mouth
runs = {
    title: (model.mesh(), *roll_ball(folder / name, start, -0.15 * mouth))
    for title, model, name in [("One hull", hull, "hull.sdf"), ("Parts", estimate, "parts.sdf")]
}


def draw(time):
    _, axes = plt.subplots(1, 2, figsize=(7, 3.6), sharex=True, sharey=True)
    for ax, (title, (mesh, path, _)) in zip(axes, runs.items(), strict=True):
        cut(ax, truth, color=MUTED, lw=1)
        cut(ax, mesh, color=ESTIMATE)
        ax.plot(*1000 * path[: time // 10 + 1].T, ":", color=FINGER)
        ax.add_patch(plt.Circle(1000 * path[time // 10], 10, color=FINGER))
        ax.update_datalim(1000 * start + [[-12, -12], [12, 12]])
        ax.autoscale_view()
        ax.set_title(title)


flipbook(draw, {"time": "time (ms)"}, {"time": 500}, time=range(0, 501, 50))

# %% tags=["remove-input"]
depths = [((start - path) @ mouth).max() for _, path, _ in runs.values()]
assert depths[1] > depths[0] + 0.005
say(
    f"The ball goes {1000 * (depths[1] - depths[0]):.0f} mm further into the parts than into the "
    f"hull. Meanwhile the model rests: it moves by {1e6 * runs['Parts'][2]:.0f} µm."
)

# %% [markdown]
# The model is one best guess, and carries no error bound. It takes the object to be a uniform
# solid, which touch has not checked. Its underside was never felt either, so trust it for sliding
# and grasping before you trust it for rocking.
#
# ## Exercises
#
# **1. An open mesh.** Remove one triangle from the bracket. By how much does its "volume" change
# when you move it by $t$?

# %% [markdown] tags=["solution"]
# Three edges lose their neighbours. The missing triangle's $a\times b + b\times c + c\times a$ is
# twice its area $A$ times its normal $n$, so the sum changes by $-A\,n\cdot t/3$. Far enough from the
# origin, the smallest hole gives any volume at all.

# %% tags=["solution"]
t, rest = np.array([1.0, 2.0, 3.0]), solid.triangles[1:]
change = -solid.area_faces[0] * solid.face_normals[0] @ t / 3
assert np.isclose(volume(rest + t) - volume(rest), change, atol=1e-12)

# %% [markdown]
# **2. Adding up the parts.** Why does the model not give each part its own mass, and let Drake add
# them up?

# %% [markdown] tags=["solution"]
# The parts may overlap, and the overlap would count twice, which pulls the centre of mass towards
# it. The inertia comes from the outer surface instead, by sums over triangles like the one for $V$.

# %% tags=["solution"]
apart = sum(trimesh.convex.convex_hull(part).volume for part in convex_parts(estimate.shape))
print(f"parts {1e6 * apart:.0f} cm³, whole {1e6 * volume(estimate.mesh().triangles):.0f} cm³")
