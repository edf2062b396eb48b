# %% [markdown]
# # Information and its expected gain
#
# > **Takeaway.** The best touch is the one that measures what the earlier touches did not, and a
# > determinant says how much of that there is.
#
# ## A puzzle
#
# You have measured a box's length four times and its width never. You may take one more
# measurement: the length with a fine calliper, or the width with a rough ruler. Which?
#
# Take the ruler. What counts is not how precise a measurement is, but by what *factor* it shrinks
# the set of boxes that are still possible.
#
# We can now [fit a shape](envelope.py) to whatever touches we have. But touches are slow, and one
# chosen at random often lands on a face that is already known. To choose well we need two things: a
# measure of what is known, and a forecast of how a touch would change it.

# %% tags=["remove-cell"]
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

from book.kit import flipbook, say
from book.method.example import BOX, CENTRE, TOUR, gain_map, touched_box
from book.method.figures import gain_picture
from tactex import SO3
from tactex.contact.physics import Physics
from tactex.contact.violation import Model
from tactex.planning.information import expected_gain, information
from tactex.planning.paper import observed_information
from tactex.shapes import Cuboid

example = touched_box()
model = Model(Physics.of(example.scene, BOX))

# %% [markdown]
# ## What the readings have told us
#
# Collect the unknowns in $\omega = (\theta, q_T)$. For a cuboid these are nine numbers: three
# half-lengths, a position and a small rotation. Near its minimum $\hat\omega$, the [likelihood's
# loss](likelihood.py) is a bowl:
#
# $$ L(\omega) \approx L(\hat\omega) + \tfrac12\,(\omega - \hat\omega)^\top\,\mathcal I\,(\omega - \hat\omega). $$
#
# The matrix of second derivatives $\mathcal I$ is the *observed information*. Along a steep
# direction a small change would spoil the fit, so that direction is well known. Along a level one
# the readings have no opinion. Since the likelihood is $e^{-L}$, the bowl is a Gaussian with
# covariance $\mathcal I^{-1}$. In one dimension, information is one over the variance.
#
# Let us compute it, with $\nabla$ the gradient in $\omega$. By the chain rule, one flag's loss has
# the gradient $\alpha(c - p)\nabla\phi$. Differentiate again, using
# $\nabla p = -\alpha\,p(1 - p)\nabla\phi$:
#
# $$ \alpha^2 p(1-p)\,\nabla\phi\,\nabla\phi^\top + \alpha(c - p)\,\nabla^2\phi . $$
#
# The second part is zero on average, since $c$ averages to $p$, and the paper drops it. The
# normal's term, $\lVert n - \hat n\rVert^2/2\sigma^2$, goes the same way: one part is
# $\nabla n^\top\nabla n/\sigma^2$, and the other is proportional to the error $n - \hat n$, which
# averages to zero. A normal is read only in contact, so it counts with probability $p$. Summing
# over fingers and samples,
#
# $$ \mathcal I = \sum \alpha^2 p(1-p)\,\nabla\phi\,\nabla\phi^\top + \frac{p}{\sigma^2}\,\nabla n^\top\nabla n . $$
#
# Read the first term as "this sample measures the direction $\nabla\phi$, with precision
# $\alpha^2 p(1-p)$". That precision is largest at $p = \tfrac12$, on the surface. A finger far from
# the object confirms what was never in doubt, and adds nothing.
#
# One difficulty hides in $\nabla$. An old reading depends on the pose *then*, but $\omega$ holds
# the pose *now*. The paper supposes that if the object is 1 mm further left than we think, then it
# always was: $\partial q_t/\partial q_T$ is the identity matrix. This *identity Jacobian* is right
# for an object that hardly moves, and too hopeful for one that slides.
#
# Lengths and angles need a common unit. Here we measure them in 1 cm and 0.5 rad, about what is
# unknown of each at the start. This is the sum for one sample of two fingers:

# %%
fingers = CENTRE + np.array([[-0.035, 0.005, 0.0], [0.01, 0.031, 0.005]])


def readings(change):
    box = Cuboid(BOX.half_lengths + 0.01 * change[:3])
    centre, turn = CENTRE + 0.01 * change[3:6], SO3.exp(0.5 * change[6:])
    distance, normal = box.distance(turn.inverse() @ (fingers - centre))
    return distance - 0.01, turn @ normal


gap, _ = jax.jit(readings)(np.zeros(9))
d_gap, d_normal = jax.jit(jax.jacfwd(readings))(np.zeros(9))
alpha, variance = np.log(19) / 0.005, 0.0304
p = 1 / (1 + np.exp(alpha * gap))
by_hand = jnp.einsum("f,fi,fj->ij", alpha**2 * p * (1 - p), d_gap, d_gap)
by_hand += jnp.einsum("f,fxi,fxj->ij", p / variance, d_normal, d_normal)

pose, sensed = np.array([[1, 0, 0, 0, *CENTRE]]), np.ones((1, 2), bool)
np.testing.assert_allclose(by_hand, information(BOX, pose, fingers[None], sensed, model), atol=1e-9)

# %% [markdown]
# The authors' code has this form, with twice the normal term that their loss implies. We use one
# $\sigma^2$ for both.
#
# Here is $\mathcal I$ as a box is squeezed along $x$, squeezed along $y$, and touched on top. Watch
# the diagonal fill in. An entry off it means that the readings have measured a *combination* of two
# unknowns, as a touch on top measures the sum of $\theta_z$ and $z$.

# %% tags=["hide-input"]
names = ["θx", "θy", "θz", "x", "y", "z", "roll", "pitch", "yaw"]
observed = [observed_information(example.truth, example.log[:n], model) for n in (1, 2, 3)]
_, axes = plt.subplots(1, 3, figsize=(7, 2.9), sharey=True)
for count, (ax, matrix) in enumerate(zip(axes, observed, strict=True), 1):
    picture = ax.imshow(matrix, cmap="RdBu_r", vmin=-400, vmax=400)
    ax.set_xticks(range(9), names, rotation=90)
    ax.set(yticks=range(9), yticklabels=names, title=f"after action {count}")
    ax.grid(False)
plt.colorbar(picture, ax=axes, shrink=0.6, extend="both")
ranks = ", ".join(str(np.sum(np.linalg.eigvalsh(matrix) > 1)) for matrix in observed)
say(f"Of nine directions, the number known to better than one unit grows as {ranks}.")

# %% [markdown]
# $\mathcal I$ has no inverse: a face that was never touched has no information at all, and an
# infinite variance. So from here on we add the identity matrix $\mathrm{Id}$ to it. In these units
# that ridge is a Gaussian prior of 1 cm and 0.5 rad. The authors' code adds $10^{-3}$ in its own
# units. The choice matters, because it decides how much an untouched face is worth.
#
# ## What a touch would tell us
#
# To judge an action $a$, simulate it on the current estimate, and take the same sum along the
# imagined readings. That is its Fisher information $\mathcal F(a)$. The sum needs no measured
# values, only $p$, so there is nothing to average over.
#
# To rank actions we must boil a matrix down to one number. The plausible values of $\omega$ fill an
# ellipsoid whose volume is proportional to $1/\sqrt{\det\mathcal I}$, and the Gaussian's *entropy*
# is the logarithm of that volume, plus a constant. Losses add, so information adds, and the action
# would leave us with $\mathcal I + \mathcal F(a)$. The fall in entropy is the *expected information
# gain*:
#
# $$ \begin{aligned} \mathrm{EIG}(a) &= \tfrac12\ln\frac{\det(\mathcal I + \mathcal F(a))}{\det\mathcal I} \\ &= \tfrac12\ln\det\big(\mathcal F(a)\,\mathcal I^{-1} + \mathrm{Id}\big). \end{aligned} $$
#
# Its unit is the *nat*: a gain of one shrinks the volume by a factor of $e$. Only the ratio of new
# to old information matters, as the puzzle said. {cite:t}`rainforth2023modern` review this way of
# choosing experiments, far beyond the Gaussian case.

# %%
known = observed[0] + np.eye(9)
gain = np.linalg.slogdet(by_hand @ np.linalg.inv(known) + np.eye(9))[1] / 2
np.testing.assert_allclose(gain, expected_gain(observed[0], by_hand))

# %% [markdown]
# In the paper an action sends each of two fingers in a straight line towards the estimated
# centroid. So it is two angles a finger: the *azimuth*, round the object from that finger's own
# side, and the *elevation* above the table. The map below varies the left finger's; the right one
# comes in level from the opposite side. Crosses mark the actions already taken. Each one drains the
# gain from its own face, and the best choice moves on.

# %% tags=["hide-input"]
maps = [gain_map(example, count) for count in range(4)]


def draw(actions):
    ax = plt.gca()
    gain_picture(ax, *maps[actions], vmin=0, vmax=maps[actions][2].max())
    ax.plot(*np.degrees(TOUR[:actions, 0]).T, "X", color="white", mec="black", ms=12, clip_on=False)


flipbook(draw, {"actions": "actions so far"}, {"actions": 1}, actions=range(4))

# %% [markdown]
# The bright ridges are the box's edges and corners. There the normal swings quickly with position,
# so one touch measures two or three faces at once, *if* the estimate is right about where the edge
# is. EIG judges every action by a single guess, and cannot know when that guess is wrong.
#
# Drawing this map took a simulation for every cell, and it has only two of the four angles. The
# [next chapter](cem.py) finds a good action without drawing it.
#
# ## Exercises
#
# **1. The puzzle.** Both sides start with a spread of 10 mm. Each earlier measurement of the length
# had a spread of 1 mm. The calliper has 0.2 mm and the ruler 2 mm. Compute both gains.

# %% tags=["solution"]
so_far = np.diag([4 * 10.0**2, 0.0])  # in units of 10 mm
print(f"calliper: {expected_gain(so_far, np.diag([50.0**2, 0.0])):.2f} nats")
print(f"ruler:    {expected_gain(so_far, np.diag([0.0, 5.0**2])):.2f} nats")

# %% [markdown]
# **2. What touch cannot tell.** After all three actions one direction is still unknown. Which, and
# why does the *fit* know it all the same?

# %% [markdown] tags=["solution"]
# Making the box taller while lowering its centre leaves the top where it is, and moves only the
# underside. No finger can feel that. The fit knows it from the table, through the violation loss;
# but $\mathcal I$ counts only the likelihood. No action can add information in that direction
# either, so it cancels from the gain.

# %% tags=["solution"]
least_known = np.linalg.eigh(observed[-1])[1][:, 0]
print(
    {name: f"{part:.2f}" for name, part in zip(names, least_known, strict=True) if part**2 > 0.01}
)
