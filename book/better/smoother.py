# %% [markdown]
# # A second-order fit in linear time
#
# > **Takeaway.** Eliminate the poses in order. It solves the normal equations in linear time, and
# > what is left at the end is exactly what the past says about the present.
#
# ## A puzzle
#
# You touch a block's left face, push the block a roughly known distance, and then touch its right
# face. Both touches are good to 0.1 mm, and the push to 2 mm. How well do you know the width?
#
# To 2 mm. The paper's [information matrix](../method/information.py) says 0.14 mm, because it takes
# past poses to move one for one with the current one, as if the push were known exactly. We want
# a fit that knows the difference, and it turns out to be the fast one too.
#
# The [last chapter](pushing.py) left us a least-squares problem in a chain of poses and a shape.
# Gradient descent would creep along its long, level valleys, as it did in the paper's fit. The
# *Gauss–Newton* method instead replaces each residual by its tangent, and jumps to the bottom of
# the resulting bowl. With $e$ the residuals and $J$ their derivatives (here not the contact
# Jacobian), the jump $\delta$ solves the *normal equations*
#
# $$ J^\top J\,\delta = -J^\top e . $$
#
# Solving them blindly costs the cube of the number of unknowns. This chapter does it in linear
# time.

# %% tags=["remove-cell"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

from book.better.example import scripted
from book.kit import flipbook, say
from tactex.estimation.default import DefaultEstimator
from tactex.plots.style import ESTIMATE, PAPER

# %% [markdown]
# ## The puzzle as least squares
#
# The unknowns are the left face's position before and after, $q_1$ and $q_2$, and the width
# $\theta$. The three readings measure $q_1$, $q_2 - q_1$ and $q_2 + \theta$. Each is a row of $J$,
# divided by its noise, and $\mathcal I = J^\top J$ is the information.
#
# We do not care about $q_1$, but may not pretend to know it. So split the unknowns into the past
# $a$ and the rest $b$. For any $b$, the best $a$ is $-\mathcal I_{aa}^{-1}\,\mathcal I_{ab}\,b$.
# Putting that back *eliminates* the past, or *marginalises* it. It leaves a bowl in $b$ alone,
# whose matrix is the *Schur complement*:
#
# $$ \mathcal I_{b} = \mathcal I_{bb} - \mathcal I_{ba}\,\mathcal I_{aa}^{-1}\,\mathcal I_{ab} . $$
#
# The first term is what we would know if the past were certain, and the second is the price of its
# not being so.


# %%
def information(push_sigma, touch_sigma=0.1):
    rows = np.array([[1, 0, 0], [-1, 1, 0], [0, 1, 1]])  # left touch, push, right touch
    jacobian = rows / np.array([[touch_sigma], [push_sigma], [touch_sigma]])
    return jacobian.T @ jacobian


def marginal(matrix, past):
    a, b = slice(past), slice(past, None)
    return matrix[b, b] - matrix[b, a] @ np.linalg.solve(matrix[a, a], matrix[a, b])


covariance = np.linalg.inv(marginal(information(2.0), past=1))
np.testing.assert_allclose(covariance, np.linalg.inv(information(2.0))[1:, 1:])
print(f"The width is known to {np.sqrt(covariance[1, 1]):.2f} mm.")

# %% [markdown]
# The ellipses below are one standard deviation wide. As the push grows less certain, the marginal one
# stretches along a diagonal: a block that moved further must be narrower, to end at the same
# place. The paper's identity Jacobian keeps its small ellipse whatever the push.


# %% tags=["hide-input"]
def ellipses(push_sigma):
    _, ax = plt.subplots(figsize=(5.5, 3.6), layout="constrained")
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 100))
    for sigma, colour, name in ((push_sigma, ESTIMATE, "marginal"), (1e-3, PAPER, "identity")):
        root = np.linalg.cholesky(np.linalg.inv(marginal(information(sigma), 1)))
        ax.plot(*root @ [circle.real, circle.imag], color=colour, label=name)
    ax.set(xlim=(-2.3, 2.3), ylim=(-2.3, 2.3), aspect="equal")
    ax.set(xlabel="error in position now (mm)", ylabel="error in width (mm)")
    ax.legend()


flipbook(
    ellipses, push_sigma=[0.02, 0.1, 0.25, 0.5, 1, 2], labels={"push_sigma": "push error (mm)"}
)

# %% [markdown]
# ## One sweep
#
# In the real problem each [residual](pushing.py) involves two neighbouring poses and a few *shared
# unknowns*: the shape, the fingers' offsets, the centre of friction. So $\mathcal I$ is zero but
# for a band of blocks along its diagonal, and a border for what is shared. Eliminating the oldest
# pose changes only what that pose was tied to: the next pose and the border. Slide through the
# eliminations below, where dark entries are those not zero, and pale ones are gone. No new ones appear, so each pose costs
# the same.


# %% tags=["hide-input"]
def elimination(eliminated):
    rng, poses, size, shared = np.random.default_rng(0), 8, 3, 4
    jacobian = np.zeros((poses, 8, size * (poses + 1) + shared))
    for pose in range(poses):
        jacobian[pose, :, size * pose : size * (pose + 2)] = rng.normal(size=(8, 2 * size))
        jacobian[pose, :, -shared:] = rng.normal(size=(8, shared))
    matrix = np.einsum("pri,prj->ij", jacobian, jacobian)
    past, pattern = size * eliminated, 0.2 * (matrix != 0)
    pattern[past:, past:] = np.abs(marginal(matrix, past)) > 1e-12
    _, ax = plt.subplots(figsize=(5.5, 3.4), layout="constrained")
    ax.imshow(pattern, cmap="Blues", vmax=1.2)
    ax.set(xticks=[1, 25, 28.5], xticklabels=["$q_0$", "$q_T$", "θ"], yticks=[])
    ax.grid(False)


flipbook(elimination, eliminated=range(9), labels={"eliminated": "poses eliminated"})

# %% [markdown]
# The last block is the information on $(q_T, \theta)$, with every past pose marginalised. Solving it
# and substituting backwards gives the Gauss–Newton step. The sweep is LAPACK's banded Cholesky
# factorisation, which is this same elimination. Each residual depends on a few unknowns, so its derivatives
# come from forward differences, for all residuals of one kind at once.
#
# ## The whole objective
#
# A cost that is a sum of terms, each on a few unknowns, is a *factor graph* {cite:p}`dellaert2017factor`.
# Ours has the poses $q_k$, the [pushing model's](pushing.py) six numbers $\theta$, each finger's constant
# offset $b_i$, and the coefficients $w_j$ of some *patches*: planes and quadrics $h_j(x) = 0$ that the
# [next chapter](surface.py) finds. They serve as landmarks. A contact on patch $j$ gives
#
# $$ e_\text{patch} = \Big(\frac{h_j(\tilde r)}{\sigma_p\lVert\nabla h_j\rVert},\ \
#    \frac{\nabla h_j / \lVert\nabla h_j\rVert - \tilde n}{\sigma_n}\Big), $$
#
# where $\tilde r$ is the reported centre less its offset, in the object's frame. The patch passes through
# the fingertips' *centres*, which lie on a plane or a cylinder whenever the surface does. So positions alone
# can carry the fit, when the normals are poor. The sigmas include the surface's `roughness`. Then
#
# $$ C = \sum_\text{steps} \Big[\varrho(e_\text{push}) + \tfrac12\lVert e_\text{lean}\rVert^2\Big]
#    + \sum_\text{contacts} \Big[\varrho(e_\text{gap}, e_\text{turn}) + \varrho(e_\text{patch})\Big]
#    + \text{priors on } \theta,\ b,\ w, $$
#
# $$ \varrho(e) = \frac{\nu + \dim e}{2}\,\ln\Big(1 + \frac{\lVert e\rVert^2}{\nu}\Big), \qquad \nu = 4 . $$
#
# $\varrho$ is the Student-t cost, which grows more slowly than a square, so that a bounce or a false reading
# costs a little and does not bend the fit. It is minimised by weighting each residual with
# $(\nu + \dim e)/(\nu + \lVert e\rVert^2)$ in each step. A step that raises the cost is damped and tried again,
# which is the *Levenberg–Marquardt* method. If `object.fixed` is set, the poses are not unknowns.
#
# After each action, the estimator does this:
#
# 1. Reduce the action to keyframes, and solve for their poses from pushing alone.
# 2. Treat the cost near its minimum as a Gaussian with information $J^\top J$: the *Laplace approximation*.
#    Sample it, to see how far each contact may be from its estimated place on the object.
# 3. Group all contacts into patches, with that error added to their noise.
# 4. Solve for everything.
#
# Here is step 4 on five hard pushes in the **simulated** `slippery` setting, from poses that we have
# made to drift by 2 mm.

# %%
scene, log, truths, _ = scripted(5, setting="slippery", seed=6)
estimator = DefaultEstimator(scene)
estimator.update(log)
best = estimator.graph

drift = np.outer(np.linspace(0, 0.002, len(best.values["poses"])), [1, 1, 0, 0, 0])
graph = replace(best, values=best.values | {"poses": best.values["poses"] + drift}).linearise()
costs = [graph.solution.cost]
while not graph.solution.has_converged:
    graph = graph.solve(iteration_count=1)
    costs.append(graph.solution.cost)
assert costs[-1] < best.solution.cost + 5

# %% tags=["hide-input"]
plt.figure(figsize=(6, 3), layout="constrained")
plt.semilogy(costs, "o-", color=ESTIMATE)
plt.gca().set(xlabel="Gauss–Newton steps", ylabel="cost (nats)")
plt.locator_params("x", integer=True)
say(f"It takes {len(costs) - 1} steps, where the paper allows 500 epochs for each start.")

# %% [markdown]
# ## Long logs
#
# Refitting everything after every action would make a whole log cost the square of its length. So when the
# graph passes `max_keyframe_count`, its oldest third is frozen: those contacts keep their places on the
# object, and near ones are averaged. An action then has a bounded cost. The estimate is a function of the
# data alone: telling ten actions at once gives the same bits as telling them one by one. The
# [speed benchmark](../benchmarks/speed.py) measures the result.
#
# ## Exercises
#
# **1. A squeeze.** Add a fourth reading to the puzzle: a second finger touches the left face
# *after* the push. How well is the width known now?

# %% tags=["solution"]
squeezed = information(2.0) + np.diag([0, 1 / 0.1**2, 0])
print(f"{np.sqrt(np.linalg.inv(squeezed)[2, 2]):.2f} mm")

# %% [markdown] tags=["solution"]
# Two faces touched at one pose need no motion model at all. That is why opposed fingers measure so
# well.

# %% [markdown]
# **2. The wrong order.** What happens to the pattern if the shared unknowns are eliminated first?

# %% tags=["solution"]
chain = np.eye(7) * 4 + np.eye(7, k=1) + np.eye(7, k=-1)
chain[0, 1:] = chain[1:, 0] = 0.5  # the shape comes first, and touches every pose
print((np.abs(marginal(chain, past=1)) > 0).astype(int))

# %% [markdown] tags=["solution"]
# Every pose becomes tied to every other, and the cost grows with the cube of their number.
