# %% [markdown]
# # The problem
#
# > **Takeaway.** A touch gives one point of the surface and also moves the object, so the shape
# > cannot be found without finding the motion too.
#
# ## A puzzle
#
# Close your eyes and measure a box with one fingertip. You come from the left and meet it at
# $x = -25$ mm. You come from the right and meet it at $x = +46$ mm. Is the box 71 mm wide?
#
# Only if your first touch left it where it was. Here is that experiment in Drake, a physics
# simulator for robots, on a slippery table. One finger pokes the box from the left, and then
# another from the right. Drag the slider to follow them from above.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np

from book.kit import flipbook, say
from book.method.example import BOX, touched_box
from book.method.figures import draw_symbols, fingertip, from_above, outline
from tactex import Approach
from tactex.plots.style import CONTACT, FINGER, MUTED, TRUTH

# %%
home = np.array([[-0.12, 0.004, 0.022], [0.12, -0.003, 0.022]])
left_pokes = Approach(home, home * [[0, 1, 1], [1, 1, 1]], duration=1.0)
right_pokes = Approach(home, home * [[1, 1, 1], [0, 1, 1]], duration=1.0)
example = touched_box("slippery", [left_pokes, right_pokes])

# %% tags=["hide-input"]
radius = example.scene.fingers.radius
position, normal, contact = (
    np.concatenate([getattr(action, name) for action in example.log.actions])
    for name in ("position", "normal", "contact")
)
poses = np.concatenate(example.robot.true_poses)


def draw(sample):
    ax = plt.gca()
    outline(ax, BOX.vertices, MUTED, ls=":", label="where it began")
    now = BOX.vertices @ poses[sample, :3, :3].T + poses[sample, :3, 3]
    outline(ax, now, TRUTH, lw=2, label="where it is")
    for centre, touching in zip(position[sample], contact[sample], strict=True):
        fingertip(ax, centre, radius, CONTACT if touching else FINGER)
    so_far = (position - radius * normal)[: sample + 1][contact[: sample + 1]]
    ax.plot(*1000 * so_far[:, :2].T, ".", color=CONTACT, label="points touched")
    from_above(ax, 140, 50)
    ax.legend(loc="upper center", ncols=3)


flipbook(draw, sample=range(12, len(poses), 3), start={"sample": 63})

# %% [markdown]
# The touched points do not outline any box: some lie deep inside it. Each was on the surface *at
# the time*, and the box has moved since. A camera looks without disturbing; a finger cannot. That
# is the whole difficulty, and the rest of this chapter states it precisely.
#
# ## What is known, and what is not
#
# A convex, rigid object lies free on a known table. Its *shape* $\theta$ is a short list of
# numbers, such as a box's three half-lengths, in a frame that moves with the object. Its *pose*
# $q_t$ is the rotation and translation that place that frame in the world at time $t$. Both are
# unknown.
#
# The robot has spherical fingertips of radius $R$, and knows where their centres $r_t$ are. Thirty
# times a second each one takes a *sample*: a flag $c_t$, which is 1 in contact and 0 otherwise, and
# in contact the direction $\hat n_t$ in which the surface faces. There is no camera, and force is
# not used.

# %% tags=["remove-input"]
draw_symbols()

# %% [markdown]
#
# Samples come in *actions*. In one action each finger starts clear of the object and moves towards
# it in a straight line, for about a second. The fingers then withdraw, and the robot may think
# before the next one. We want the shape $\theta$ and the pose $q_T$ at the latest sample $T$, after
# as few actions as possible.
#
# ## One equation for each contact
#
# A sphere touches a surface along that surface's normal, so a contact gives its point outright:
# $r_t - R\,\hat n_t$. But that point is in the world's frame, and the shape lives in the object's.
# To compare them, undo the pose: $q_t^{-1} r_t$ is the fingertip's centre as the object sees it.
# Write $d_\theta$ for the distance from a point to the shape. A touching fingertip's centre is one
# radius away, so each contact says
#
# $$ d_\theta\big(q_t^{-1}\, r_t\big) = R. $$
#
# The equation has the pose $q_t$ *of that moment* in it. The simulator knows the true poses, so we
# can check that it holds:

# %%
sample, finger = np.nonzero(contact)
centres = np.column_stack([position[sample, finger], np.ones(len(sample))])
in_object_frame = np.linalg.solve(poses[sample], centres[..., None])[:, :3, 0]

distance, _ = BOX.distance(in_object_frame)
np.testing.assert_allclose(distance, radius, atol=5e-5)

# %% tags=["remove-input"]
touched = (position - radius * normal)[sample, finger, 0]
naive = touched[finger == 1][0] - touched[finger == 0][0]
say(
    f"Ignoring the motion, the two first contacts make the box {1000 * naive:.0f} mm wide. It is "
    f"{2000 * BOX.half_lengths[0]:.0f} mm. The {len(sample)} contacts give {3 * len(sample)} "
    f"numbers, a distance and two angles each, while their poses alone have {6 * len(sample)} "
    "unknowns."
)

# %% [markdown]
# Geometry alone will never catch up, because every new reading brings more unknowns than
# equations. What closes the gap is physics: an object moves only when pushed, and only as friction
# allows.
#
# ## How wrong is an estimate?
#
# To compare methods we need one number for the error. Comparing parameters will not do: a box
# turned by a quarter, with two sides swapped, has other parameters and is the same box. So we
# compare *surfaces*, where they lie in the world, which scores shape and pose together.
#
# With $A$ the estimated surface and $B$ the true one, the *bidirectional Chamfer distance* is
#
# $$ \mathrm{bCH} = \operatorname*{mean}_{a \in A}\ \operatorname{dist}(a, B) + \operatorname*{mean}_{b \in B}\ \operatorname{dist}(b, A). $$
#
# Both directions are needed. A speck on one true face would score zero on the first term, and only
# the second notices all that it leaves out. Because the two are added, an estimate that is 1 mm too
# large all round scores about 2 mm.
#
# The book uses two forms of it. The **exact bCH** measures from a point to the other surface
# itself. The **paper bCH** draws 1000 random points on each surface, and measures to the nearest of
# those. We use the second only to compare with the paper, for a reason that the last exercise
# shows.
#
# ## Three settings
#
# How hard the problem is depends on how far a touch moves the object, and on how good the sensor
# is. Most of the book's simulations are in one of three *settings*, whose
# [constants](../reference/command_line.py#tactex-explore) are in the reference.
#
# | Setting | A touch moves the object | The sensor |
# |---|---|---|
# | `paper` | very little: friction is high, as in the paper's simulations | is perfect |
# | `slippery` | by as much as you saw above | is perfect |
# | `rig` | as in `slippery` | has the faults of real hardware: wrong positions, noisy normals, missed and false contacts |
#
# ## The plan
#
# The method of {cite:t}`gordon2025active` has two halves, which take turns. An *estimator* fits a
# shape and a motion to all the samples so far. A *planner* then chooses the action that should
# teach the most. Each of the next chapters answers one question that they raise.
#
# | Half | Question | Chapters |
# |---|---|---|
# | Fit | How far is a fingertip from a guessed shape? | [Shapes and distances](shapes.py) |
# | | How probable is a reading? | [The likelihood](likelihood.py) |
# | | How does physics enter the fit? | [Why not a simulator](simulator.py), [the violation loss](violation.py) |
# | | How is it minimised? | [Envelope gradients](envelope.py) |
# | Plan | What would a touch teach? | [Information](information.py) |
# | | Which touch is best? | [The cross-entropy method](cem.py) |
#
# [The closed loop](loop.py) joins them. All use [one notation](../reference/notation.md).
#
# **Sources.** These chapters keep three sources apart. *The paper* means its opening and a summary
# of the rest, which is all that this project had. *The authors' code* means late versions of their
# public repositories, `DAIRLab/dair_pll` and `DAIRLab/dair_exploration`. Earlier commits, with
# [other constants](../experiments/constants.py), probably made the paper's figures. *Here* marks a choice of our own.
#
# ## Exercises
#
# **1. Squeeze.** Find one action that measures the width whatever the box does meanwhile. Check it.

# %% [markdown] tags=["solution"]
# Touch both sides at once. The two contacts then share one pose, which cancels.

# %% tags=["solution"]
squeeze = Approach(home, home * [0.15, 0, 1], duration=1.0)
(action,) = touched_box("slippery", [squeeze]).log.actions
left, right = (action.position - radius * action.normal)[-1]
print(f"{1000 * (right - left) @ action.normal[-1, 1]:.2f} mm")

# %% [markdown]
# **2. A perfect score.** What paper bCH does a perfect estimate of this box get?

# %% [markdown] tags=["solution"]
# Not zero, because the two sets of random points differ. Scatter $k$ points to each unit of area on
# a plane, and the nearest is $1/(2\sqrt k)$ away on average. Here $k = 1000/\text{area}$, so the
# two directions give $\sqrt{\text{area}/1000}$. Errors well below that *floor* are invisible in the
# paper's measure, so this book draws the floor wherever it uses it.

# %% tags=["solution"]
from tactex.shapes import surface
from tactex.shapes.measures import exact_bch, paper_bch, paper_floor

box = surface(BOX)
print(f"paper bCH {1000 * paper_bch(box, box):.2f} mm")
print(f"predicted {1000 * paper_floor(box):.2f} mm")
print(f"exact bCH {1000 * exact_bch(box, box):.2f} mm")
