# %% [markdown]
# # Why fitting through a simulator fails
#
# > **Takeaway.** Contact makes a simulator's output flat in some places and sheer in others.
# > Measure the distance to its graph instead, and both become slopes.
#
# ## A puzzle
#
# You drop a marble at $x$, near the edge of a table, and see at what height $y$ it ends up: 1 on the
# table, 0 on the floor. The edge is at an unknown $\theta$. The simulator is one line,
#
# $$ y = f_\theta(x) = \begin{cases} 1 & x < \theta \\ 0 & \text{otherwise.} \end{cases} $$
#
# A marble dropped at $x = 0.3$ stayed on the table, but you guessed $\theta = 0.1$. Your squared
# error is 1. What is its derivative in $\theta$?
#
# Zero. Move the edge a little either way, and the marble still falls. The error is flat for every
# guess but one, where it jumps. Gradient descent learns nothing from either.
#
# This matters because a simulator is the obvious way to bring physics into the
# [likelihood](likelihood.py): guess the shape and the first pose, simulate the fingers' pushes, and
# compare the predicted readings with the real ones. But contact is a table's edge. A finger either
# reaches the object or does not, and what follows is wholly different. We find the cure on the
# marble first, and then try it on a push.

# %% tags=["remove-cell"]
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

from book.kit import flipbook, say
from tactex import Approach
from tactex.contact import cone
from tactex.contact.physics import Physics, State
from tactex.contact.rollout import Fingers, rollout
from tactex.contact.violation import Model, Samples, assemble
from tactex.experiments.settings import SETTINGS
from tactex.plots.style import ESTIMATE, PAPER, TRUTH
from tactex.shapes import Cuboid

# %% [markdown]
# ## Measure sideways too
#
# Draw the simulator's *graph*: all the pairs $(x, y)$ that it allows, with the vertical cliff
# joining its two levels. The usual loss, $(y - f_\theta(x))^2$, measures only vertically from a
# data point to that graph. But the point $(0.3, 1)$ is *near* the graph: a small move sideways
# would put it there. So let the model explain each point by any point $(\xi, \eta)$ of its graph,
# the cliff included, and charge for the nearest:
#
# $$ \ell(\theta) = \min_{(\xi, \eta)\ \in\ \text{graph of } f_\theta} (x - \xi)^2 + (y - \eta)^2 . $$
#
# This is the paper's motivating idea. It measures by how much the data *violate* the model, where
# the usual loss measures how badly the model predicts the data. Both are zero for the same models,
# if we count the cliff's two ends. They differ in what they say about *wrong* ones. A marble on the
# wrong level is either $|x - \theta|$ from the cliff or 1 from the other level, and pays for the
# nearer:

# %%
x = np.array([-0.8, -0.5, -0.15, 0.3, 0.45, 0.8])
y = np.where(x < 0.38, 1.0, 0.0)


def simulator_loss(edge):
    return np.sum((y - (x < edge)) ** 2)


def graph_loss(edge):
    wrong = y != (x < edge)
    return np.sum(wrong * np.minimum((x - edge) ** 2, 1.0))


# %% tags=["hide-input"]
edges = np.linspace(-1, 1, 401)
curves = {"simulator loss": (simulator_loss, PAPER), "violation loss": (graph_loss, ESTIMATE)}


def draw(edge):
    _, (left, right) = plt.subplots(1, 2)
    left.plot([-1, edge, edge, 1], [1, 1, 0, 0], color=TRUTH)
    for at, height in zip(x[y != (x < edge)], y[y != (x < edge)], strict=True):
        left.plot([at, at], [0, 1], ":", color=PAPER)
        left.plot([at, edge], [height, height], color=ESTIMATE, lw=3, alpha=0.6)
    left.plot(x, y, "ko")
    left.set(xlabel="dropped at x", ylabel="ends at height y", ylim=(-0.15, 1.15))
    for name, (loss, colour) in curves.items():
        right.plot(edges, [loss(each) for each in edges], color=colour, label=name)
        right.plot(edge, loss(edge), "o", color=colour)
    right.set(xlabel="guessed edge θ", ylabel="loss")
    right.legend()


flipbook(draw, {"edge": "guessed edge θ"}, {"edge": -0.4}, edge=np.arange(-9, 10) / 10)

# %% [markdown]
# The dotted lines are what the simulator's loss measures, and the solid ones what the violation
# loss does. As the edge moves, the first keep their length and then vanish, which makes a
# staircase. The second shrink steadily, which makes a bowl. {cite:t}`bianchini2022generalization`
# study this contrast in general.
#
# ## The same with a push
#
# Now let a simulated finger nudge a box, and suppose for the moment that we saw the whole motion.
# Can we recover the box's length? The first function below simulates the push again with a guessed
# length, and compares the two motions. The second keeps the motion that we saw, and asks how far it
# is from obeying the laws of contact; take it on trust until the next chapter. Both are written in
# JAX, so we can ask each for its gradient.

# %% tags=["hide-input"]
STEPS = np.full(38, 1 / 30)
start, end = np.array([[[-0.12, 0, 0.022]], [[-0.028, 0, 0.022]]])
targets = Fingers(*np.array(Approach(start, end, 1.0).at(STEPS.cumsum()))[:, :, None])
resting = State.at_rest(np.array([[1.0, 0, 0, 0, 0, 0, 0.022]]))
physics = Physics.of(SETTINGS["slippery"].scene, Cuboid(np.array([0.025, 0.02, 0.022])))


def box(half_length):
    return Cuboid(jnp.array([half_length, 0.02, 0.022]))


def push(half_length):
    """The box's states and the finger's, at each step."""
    finger = Fingers(start[None], 0 * start[None])
    paths = rollout(box(half_length), resting, finger, targets, STEPS, physics)
    return jax.tree.map(lambda path: path[:, 0], paths)


seen, finger = push(0.025)
states = jax.tree.map(lambda *parts: jnp.concatenate(parts), resting, seen)
yes, no = np.ones((38, 1), bool), np.zeros((38, 1), bool)
# Only the motion counts here: the finger reports neither contact nor normals.
samples = Samples(STEPS, no[:, 0], *finger, yes, no, no, 0 * finger.position, 0.0 * no)


# %%
@jax.jit
def through_the_simulator(half_length):
    predicted, _ = push(half_length)
    return jnp.sum((predicted.xyz - seen.xyz) ** 2) / jnp.sum((seen.xyz - resting.xyz) ** 2)


@jax.jit
def by_violation(half_length):
    step_losses = assemble(box(half_length), states, samples, Model(physics))
    impulses = cone.solve(jax.lax.stop_gradient(step_losses.problem))
    return step_losses.loss(impulses).sum()


too_short = 0.008
assert abs(jax.jacfwd(through_the_simulator)(too_short)) < 0.1  # no hint at all
assert jax.jacfwd(by_violation)(too_short) < -1  # "make it longer"

# %% tags=["hide-input"]
guesses = np.linspace(0.005, 0.03, 126)
_, axes = plt.subplots(1, 2)
for ax, loss, (name, (_, colour)) in zip(
    axes, (through_the_simulator, by_violation), curves.items(), strict=True
):
    values = np.array([loss(guess) for guess in guesses])
    ax.plot(1000 * guesses, values, color=colour)
    ax.axvline(25, color=TRUTH, ls=":", lw=1)
    ax.set(xlabel="guessed half-length (mm)", title=name, ylim=(0, 2.5 * values[0]))
    assert abs(guesses[values.argmin()] - 0.025) < 0.001
say(f"The true box, marked by the dotted line, moved {1000 * seen.xyz[-1, 0]:.1f} mm.")

# %% [markdown]
# A box that is too short is never reached, so it stays where it is, however short it is. The
# simulator's loss is flat there, and the paper's first guesses, 1 to 3 cm wide, start on just such a
# plateau. Where the box is reached, the loss is jagged, because the first touch jumps from one time
# step to another; there the gradient often points the wrong way. A finger that grazes a corner is
# worse still: a hair's change in shape decides whether the box spins away.
#
# The violation loss asks a different question. *Given* that the box moved like this, what is the
# least that we must bend the laws of contact? A short box must have been pushed across a gap, and
# the smaller the gap, the smaller the offence. A long box overlaps the finger, which costs far
# more. So the loss slopes towards the truth from both sides. (Its minimum is not zero, because
# a simulator with finite steps bends the laws too.) The [next chapter](violation.py)
# builds this loss.
#
# A robot does not see the motion, of course. It must be guessed along with the shape, and the
# [likelihood](likelihood.py) ties both to the readings.
#
# ## Exercises
#
# **1. Soften the simulator.** Replace the step by $1/(1 + e^{(x - \theta)/s})$. Does that cure the
# puzzle's zero gradient?

# %% [markdown] tags=["solution"]
# Only within a few $s$ of the edge: beyond that the gradient dies exponentially. A large $s$ reaches
# further, but then the model is wrong about marbles that it should get right. The violation loss
# keeps the rigid model, and has no such dial.

# %% tags=["solution"]
for s in (0.1, 0.01, 0.001):
    slope = jax.grad(lambda edge, s=s: (1 - jax.nn.sigmoid((edge - 0.3) / s)) ** 2)(0.1)
    print(f"s = {s}: slope {slope:.1e}")

# %% [markdown]
# **2. The violation loss has plateaus too.** In the marble problem, where?

# %% [markdown] tags=["solution"]
# Once the cliff is more than one unit from a point, the nearest part of the graph is straight above
# or below it, and the loss stops changing. In the real loss, too, a large enough gap makes it cheaper
# to say that the box moved for no reason. The basin is wide, not endless.

# %% tags=["solution"]
print([float(graph_loss(edge)) for edge in (-2.0, -3.0, -4.0)])
