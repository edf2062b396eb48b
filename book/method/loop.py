# %% [markdown]
# # The closed loop
#
# > **Takeaway.** Fit, plan, touch and repeat: each touch is chosen with the estimate that it is
# > about to correct.
#
# ## A puzzle
#
# The planner scores a touch by simulating it on the estimate. At the start, the estimate is a small
# box in the wrong place. How can plans made for the wrong object help to find the right one?
#
# The plan need not come true. It only has to send the fingers at a side that has no information yet,
# and the estimate knows *which* sides those are long before it knows *where* they are.

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from book.kit import flipbook, say
from book.method.figures import from_above, outline
from tactex import Approach, Explorer, TouchLog, plots
from tactex.estimation.paper import PaperEstimator
from tactex.experiments.trial import Step, Trial, set_up
from tactex.planning.paper import PaperPlanner
from tactex.plots.style import FINGER, PAPER, TRUTH

# %% [markdown]
# ## The loop
#
# Let $D_k$ be the readings of the first $k$ actions, and $\theta_k$ and $x_{0:T}$ the shape and the
# trajectory fitted to them. The robot chooses the action of most [expected gain](information.py),
# and runs it. That lengthens the record to $T'$ samples, and it minimises the [violation
# loss](violation.py) again. The whole method is these two lines:
#
# $$ a_{k+1} = \operatorname*{arg\,max}_a\ \mathrm{EIG}(a \mid \theta_k, x_{0:T}, D_k), $$
#
# $$ (\theta_{k+1}, x_{0:T'}) = \arg\min L_v(D_{k+1}). $$
#
# The first is solved by [CEM](cem.py), and the second by [gradient descent](envelope.py). Every fit
# revises the whole trajectory, so a late touch can change the meaning of an early one. Between
# actions the fingers withdraw, unrecorded, and the object rests.

# %%
scene, robot = set_up(Trial(object="cuboid", setting="paper", seed=0))
estimator, planner = PaperEstimator(scene, "cuboid"), PaperPlanner(scene)

log, steps = TouchLog(), []
estimate = estimator.update(log)
for _ in range(5):
    approach = planner.plan(estimate, log)
    log += robot.execute(approach)
    estimate = estimator.update(log)
    steps.append(Step(approach, log, estimate, robot.true_mesh(), seconds=0.0))

# %% [markdown]
# The `Explorer` of [the first pages](../first_steps.py) is this loop, with the robot left to you.
# Told the same readings, it reaches the same estimate and asks for the same next touch, however the
# readings are batched. The slider below steps through the run, with the paths of the fingertips'
# centres dotted. Watch which faces each action puts right.

# %%
explorer = Explorer(scene, "cuboid", method="paper")
explorer.tell(steps[1].log)
np.testing.assert_array_equal(explorer.estimate.mesh().vertices, steps[1].estimate.mesh().vertices)
np.testing.assert_array_equal(explorer.ask().start, steps[2].approach.start)


# %% tags=["hide-input"]
def draw(action):
    step = steps[action - 1]
    _, axes = plt.subplots(1, 2)
    for ax, plane in zip(axes, ([0, 1], [0, 2]), strict=True):
        outline(ax, step.truth.vertices[:, plane], TRUTH, lw=4, alpha=0.4, label="truth")
        outline(ax, step.estimate.mesh().vertices[:, plane], PAPER, lw=1.5, label="estimate")
        for path in 1000 * step.log.actions[-1].position[:, :, plane].swapaxes(0, 1):
            ax.plot(*path.T, ".-", color=FINGER, lw=0.8)
        from_above(ax, 65, 55)
    axes[0].set_title("from above")
    axes[1].set(title="from the front", ylim=(0, 110), ylabel="z (mm)")
    axes[1].legend(loc="upper center", ncols=2)


flipbook(draw, start={"action": 1}, action=range(1, len(steps) + 1))

# %% tags=["hide-input"]
scores = pd.DataFrame([step.scores() for step in steps])
plots.error_curve(scores)
say(
    f"After five actions the estimate is a {estimate.shape}, with an exact bCH of "
    f"{1000 * scores.exact_bch.iloc[-1]:.2f} mm."
)

# %% [markdown]
# This is one simulated trial. In the paper's experiments the first touch is aimed at the true
# position; here even that one is planned.
#
# ## Where it stops working
#
# | The method assumes | So |
# |---|---|
# | one best guess | it has no error bound, and can settle in a wrong minimum without knowing |
# | a convex object | a hollow is filled in |
# | the identity Jacobian | it trusts old touches too much after the object has slid or tipped |
# | a start near the true motion | an object that topples is lost, and the status is `poor fit` |
# | a centroid inside the object | a bad estimate makes both fingers miss |
# | a known table, mass and friction | where a scene omits them, it uses 0.5 kg and 0.46 |
# | that contact is always felt | a missed light touch pushes the surface away |
# | time to refit everything | each action costs more than the last, and a log's [length is limited](../reference/limits.py#sizes) |
#
# Nothing in the loss speaks for the parts that no finger can reach, such as a polytope's underside.
# They stay wherever the descent leaves them.
#
# Two questions follow. Does the method do what its paper says? The [next
# part](../experiments/scorecard.py) tests that on many objects. And can these weaknesses be
# removed? [Doing better](../better/pushing.py) builds a method that keeps several guesses, bounds
# its own error, and needs neither mass nor friction. [Later chapters](../better/surface.py) take it
# to objects that have hollows or fall over.
#
# ## Exercises
#
# **1. A miss.** After two actions, let both fingers pass 10 cm too high. What does the explorer do
# next?

# %% [markdown] tags=["solution"]
# It carries on. The authors' code starts each action's data at its first contact; here a miss keeps
# its last 12 samples, which rule out any shape that they would have hit. This miss rules out nothing
# new, and adds no information, so the next touch is aimed at the object again.

# %% tags=["solution"]
_, robot = set_up(Trial(object="cuboid", setting="paper", seed=0))
for step in steps[:2]:
    robot.execute(step.approach)
plan, up = explorer.ask(), [0, 0, 0.1]
for approach in (Approach(plan.start + up, plan.end + up, plan.duration), None):
    readings = robot.execute(approach or explorer.ask())
    print("contacts:", readings.actions[0].contact.sum(), "|", explorer.tell(readings).shape)

# %% [markdown]
# **2. The fewest touches.** How many actions of two fingers does a cuboid on a table need, at the
# least? Compare this run's errors, in millimetres.

# %% [markdown] tags=["solution"]
# Five faces can be reached, and the table gives the sixth. A touch on a face finds one, so three
# actions are enough. A touch on an edge or a corner finds two or three, so two actions can be, with
# luck in the aim. A planner that aims by a wrong estimate needs more.

# %% tags=["solution"]
print((1000 * scores.set_index("action").exact_bch).round(2).to_string())
